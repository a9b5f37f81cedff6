about: How one Machine, or each instance of a MachinePool, joins an EKS cluster with Amazon Linux 2023.
uses: [nodeadm_parts, bootstrap_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Ready: .status.ready boolean
  Age: .metadata.creationTimestamp date
fields:
  spec: NodeadmConfigSpec | What a node does at its first boot. On a pool, an edit replaces the instances.
  status:
    .: Whether the bootstrap data has been made.
    ready: bool | Whether the Secret exists.
    dataSecretName: string | The Secret that holds the data.
    observedGeneration: int64 | The generation of the spec that this status answers.
    conditions: OldConditions
    initialization:
      .: The status as later versions of Cluster API read it.
      dataSecretCreated: bool | Whether the Secret exists.
    failureReason: string | Never set by drover.
    failureMessage: string | Never set by drover.
