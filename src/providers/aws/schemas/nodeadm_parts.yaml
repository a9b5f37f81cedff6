about: What NodeadmConfig and its template share.
uses: [bootstrap_parts]
types:
  NodeadmConfigSpec:
    .: What a node does at its first boot. drover adds the cluster's endpoint, CA and range of Services.
    kubelet:
      .: Settings for the kubelet.
      config: object open | A KubeletConfiguration, which is merged into the image's.
      flags: list of string | Further flags, such as --node-labels=team=a.
    containerd:
      .: Settings for containerd.
      config: string | TOML, which is merged into the image's.
      baseRuntimeSpec: object open | The OCI runtime specification that every container starts from.
    featureGates: >-
      map of bool | Features of nodeadm, such as FastImagePull. InstanceIdNodeName needs an access entry
      of the type EC2.
    preNodeadmCommands: list of string | Bash commands to run before the kubelet starts. The first that fails ends them.
    files: Files
    users: Users
    ntp: NTP
    diskSetup: DiskSetup
    mounts: Mounts
