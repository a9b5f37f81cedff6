about: How one Machine, or each instance of a MachinePool, is set up and joins a kubeadm cluster.
uses: [bootstrap_parts, kubeadm_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta2}
columns:
  Cluster: .metadata.labels['cluster\.x-k8s\.io/cluster-name']
  Data secret created@v1beta2+: .status.initialization.dataSecretCreated
  Age: .metadata.creationTimestamp date
fields:
  spec: KubeadmConfigSpec | What the machine does at its first boot. On a pool, an edit replaces the instances.
  status:
    .: Whether the bootstrap data has been made.
    dataSecretName: string 1..253@v1beta1+ | The Secret that holds the data.
    observedGeneration: int64 | The generation of the spec that this status answers.
    conditions: OldConditions@v1beta1- Conditions@v1beta2+
    ready@v1beta1-: bool | Whether the Secret exists.
    bootstrapData@v1alpha3: string | Never set by drover.
    failureReason@v1beta1-: string | Never set by drover.
    failureMessage@v1beta1-: string | Never set by drover.
    v1beta2@v1beta1:
      .: The status as v1beta2 reports it.
      conditions: Conditions
    initialization@v1beta2+:
      .: What has happened once and for all.
      dataSecretCreated: bool | Whether the Secret exists.
    deprecated@v1beta2+:
      .: What clients of older versions read.
      v1beta1:
        .: The status as v1beta1 reports it.
        conditions: OldConditions
        failureReason: string | Never set by drover.
        failureMessage: string | Never set by drover.
