# The spec that KubeadmConfig and its template share.
types:
  Seconds: int32 0.. | A time limit in seconds.

  KubeadmConfigSpec:
    .: What the machine does at its first boot.
    joinConfiguration: JoinConfiguration
    bootCommands@v1beta1+: Commands | Shell commands that run early in every boot.
    preKubeadmCommands: Commands | Shell commands that run before kubeadm join.
    postKubeadmCommands: Commands | Shell commands that run after kubeadm join, whether or not it succeeded.
    verbosity: int32 | How much kubeadm logs.
    files: Files
    users: Users
    ntp: NTP
    diskSetup: DiskSetup
    mounts: Mounts
    format: enum=cloud-config,ignition | drover makes only cloud-config, the default.
    ignition@v1beta1+:
      .: Settings for Ignition, which needs Cluster API's own bootstrap provider.
      containerLinuxConfig:
        .: A Container Linux Config to add.
        additionalConfig: string 1..32768 | Its text.
        strict: bool | Whether its warnings are errors.
    clusterConfiguration: object open | For a control plane. Workers ignore it, and drover does not check it.
    initConfiguration: object open | For a control plane. Workers ignore it, and drover does not check it.
    useExperimentalRetryJoin@v1beta1-: bool | Ignored.

  JoinConfiguration:
    .: Settings for kubeadm join. drover fills in the endpoint, the CA's hash and the token.
    apiVersion@v1beta1-: string | Ignored. The Kubernetes version decides.
    kind@v1beta1-: string | Ignored.
    caCertPath: LongText | Where kubeadm stores the cluster's CA certificate.
    controlPlane: object open | Joins the control plane, which needs Cluster API's own bootstrap provider.
    skipPhases@v1beta1+: list ..50@v1beta1 1..50@v1beta2+ atomic@v1beta2+ of Text | Phases of kubeadm join to leave out.
    patches@v1beta1+:
      .: Patches for the kubelet's configuration.
      directory: LongText | The folder on the machine that holds them.
    nodeRegistration:
      .: How the Node is registered.
      name: string 1..253@v1beta1+ | The Node's name; the host's by default. It may be a Jinja expression.
      criSocket: LongText | The container runtime's socket.
      kubeletExtraArgs@v1beta1-: map of string | Flags for the kubelet, without their dashes.
      kubeletExtraArgs@v1beta2+:
        .: list 1..100 keys=name,value of object | Flags for the kubelet. Each name may appear once.
        name!: string 1..256 | The flag, without its dashes.
        value!: string ..1024 | Its value.
      ignorePreflightErrors@v1alpha4+: list ..50@v1beta1 1..50@v1beta2+ atomic@v1beta2+ of LongText | Checks of kubeadm whose failure is only a warning.
      imagePullPolicy@v1beta1+: enum=Always,IfNotPresent,Never | When kubeadm pulls images.
      imagePullSerial@v1beta1+: bool | Whether it pulls one at a time. It has no effect before Kubernetes 1.31.
      taints:
        .: list ..100@v1beta1+ of object | Taints that the Node has from the start.
        key!: string | The taint's key.
        value: string | Its value.
        effect!: string | NoSchedule, PreferNoSchedule or NoExecute.
        timeAdded: time | When it was added.
    discovery:
      .: How the machine finds the cluster, and comes to trust it.
      timeout@v1beta1-: duration | How long to wait for the kubelet's certificate.
      tlsBootstrapToken: LongText | A token of your own with which the kubelet asks for its certificate. It is stored like any other field.
      bootstrapToken:
        .: Discovery with a token, which is the default.
        apiServerEndpoint: LongText | The API server as HOST:PORT. By default the Cluster's, or the one that the cluster publishes.
        caCertHashes: list ..100@v1beta1 1..100@v1beta2+ atomic@v1beta2+ of LongText | Hashes of the CA's public keys, as sha256:HEX. By default those of the cluster's CA.
        token: LongText | Leave it out. drover makes the tokens, and never writes one here.
        unsafeSkipCAVerification: bool | Ignored. The CA is always checked.
      file:
        .: Discovery with a kubeconfig on the machine. No token is made.
        kubeConfigPath!: LongText | Its path or URL.
        kubeConfig@v1beta1+:
          .: Has the kubeconfig written to that path.
          cluster:
            .: The cluster to join.
            server: LongText | Its URL. By default that of the cluster's endpoint.
            certificateAuthorityData: base64 | Its CA. By default the cluster's.
            tlsServerName: LongText | The name to expect in the server's certificate.
            proxyURL: LongText | A proxy to connect through.
            insecureSkipTLSVerify: bool | drover refuses true.
          user!:
            .: How to sign in. Set one of the two.
            authProvider:
              .: A plugin that is built into kubeadm.
              name!: Text | Its name.
              config: map of string | Its settings.
            exec:
              .: A program that prints credentials.
              command!: string 1..1024 | The program.
              args: list ..100 atomic@v1beta2+ of LongText | Its arguments.
              env:
                .: list ..100 atomic@v1beta2+ of object | Further environment variables for it.
                name!: LongText | The variable.
                value!: LongText | Its value.
              apiVersion: LongText | The version of its output; client.authentication.k8s.io/v1 by default.
              provideClusterInfo: bool | Whether it is told of the cluster.
    timeouts@v1beta2+:
      .: kubeadm's time limits. Before Kubernetes 1.31 only tlsBootstrapSeconds has an effect.
      discoverySeconds: Seconds | For finding the cluster.
      tlsBootstrapSeconds: Seconds | For getting the kubelet's certificate.
      kubeletHealthCheckSeconds: Seconds | For the kubelet to become healthy.
      kubernetesAPICallSeconds: Seconds | For each call to the API server.
      etcdAPICallSeconds: Seconds | For each call to etcd, on a control plane.
      controlPlaneComponentHealthCheckSeconds: Seconds | For a control plane's parts to become healthy.
