# Types that Cluster API's own kinds share.
types:
  ClusterName: string 1.. ..63@v1beta1+ | The Cluster, in the same namespace, that this belongs to. It cannot change.
  Generation: int64 1..@v1beta2+ | The generation of the spec that this status answers.
  FailureReason: string | A provider's word for a fault that it cannot recover from.
  FailureMessage: string 1..10240@v1beta1+ | A provider's account of a fault that it cannot recover from.
  SelectorText: string 1..4096@v1beta1+ | The selector as a query string, for the scale subresource.
  Replicas: int32 | How many machines there should be. If absent it is 1, or with the autoscaler's size annotations the present size held within them.
  MinReady: int32 | Seconds that a machine must stay ready before it counts as available.
  DeleteOrder: enum=Random,Newest,Oldest | Which healthy machines go first on a scale-down. Marked and unhealthy ones always go before them. Random, the default, goes by name.
  ReadyCount: int32 | Machines whose Ready condition is true.
  AvailableCount: int32 | Machines that have been ready for minReadySeconds.
  UpToDateCount: int32 | Machines that match the current template.
  ReadyNodeCount: int32 | Machines whose Node is Ready.
  UnavailableCount: int32 | Machines that are wanted but not yet available.

  GroupReference:
    .: Points at an object in the same namespace. Its API version is read from its CRD.
    apiGroup!: subdomain 1..253 | Its API group.
    kind!: kind-name 1..63 | Its kind.
    name!: subdomain 1..253 | Its name.
  Reference: ObjectReference@v1beta1- GroupReference@v1beta2+

  Gates:
    .: list ..32 1..@v1beta2+ keys=conditionType of object | Further conditions that must be met.
    conditionType!: label-key 1..316 | The condition's type.
    polarity: enum=Positive,Negative | Positive, the default, wants the condition true; Negative wants it false.

  Taints:
    .: list 1..64 keys=key,effect of object | Taints to put on the Node. A change reaches existing machines.
    key!: label-key 1..317 | The taint's key.
    value: label-value 1..63 | The taint's value.
    effect!: enum=NoSchedule,PreferNoSchedule,NoExecute | What happens to Pods that do not tolerate it.
    propagation!: enum=Always,OnInitialization | Always restores the taint if it is removed; OnInitialization sets it once.

  MachineSpec:
    .: What the machine should be.
    clusterName!: ClusterName
    version: string 1..256@v1beta1+ | The Kubernetes version, such as v1.34.0. In a template, a change replaces the machines.
    bootstrap!:
      .: How the machine joins its cluster. One of the fields is needed. In a template, a change replaces the machines.
      configRef: Reference | The bootstrap provider's object, or in a template the template to copy for each machine.
      dataSecretName: string 0..253@v1beta1+ | The Secret whose key "value" holds the user data. It is filled in when configRef is used.
    infrastructureRef!: Reference | The infrastructure provider's object, or in a template the template to copy for each machine. In a template, a change replaces the machines.
    failureDomain: string 1..256@v1beta1+ | The zone to run in, one of those in the Cluster's status. In a template, a change replaces the machines.
    providerID: string 1..512@v1beta1+ | The cloud's ID for the instance, copied from the infrastructure object. The Node with the same ID belongs to this machine.
    minReadySeconds@v1beta2+: MinReady 0..
    readinessGates@v1beta1+: Gates | Further conditions of the Machine that must be met before it is ready.
    taints@v1beta1+: Taints
    nodeDrainTimeout@v1beta1-: duration | How long to drain the Node before deleting the machine anyway. Absent or 0 means no limit.
    nodeVolumeDetachTimeout@v1beta1: duration | How long to wait for volumes to detach. Absent or 0 means no limit.
    nodeDeletionTimeout@v1beta1: duration | How long to keep trying to delete the Node. 10s if absent; 0 means no limit.
    deletion@v1beta2+:
      .: 1.. | Time limits on the steps of deletion. A change reaches machines that are already being deleted.
      nodeDrainTimeoutSeconds: int32 0.. | How long to drain the Node before deleting the machine anyway. Absent or 0 means no limit.
      nodeVolumeDetachTimeoutSeconds: int32 0.. | How long to wait for volumes to detach. Absent or 0 means no limit.
      nodeDeletionTimeoutSeconds: int32 0.. | How long to keep trying to delete the Node. 10 if absent; 0 means no limit.

  MachineTemplate:
    .: What each machine is made from.
    metadata: TemplateMeta 1..@v1beta2+
    spec@v1beta1-: MachineSpec
    spec!@v1beta2+: MachineSpec

  MachineNaming:
    .: 1..@v1beta2+ | How new machines are named.
    template: string 1..256 | Text with {{ .random }}, and {{ .machineSet.name }} or {{ .cluster.name }} if wanted. The default is {{ .machineSet.name }}-{{ .random }}.

  Initialization:
    .: 1.. | The steps of first provisioning that are done. They never go back to false.
    bootstrapDataSecretCreated: bool | Whether the user data exists.
    infrastructureProvisioned: bool | Whether the infrastructure exists.

  NewGroupStatus:
    .: The status as v1beta2 reports it.
    conditions: Conditions
    readyReplicas: ReadyCount
    availableReplicas: AvailableCount
    upToDateReplicas: UpToDateCount

  GroupStatus:
    replicas: int32 | The machines that exist, those being deleted included.
    readyReplicas: ReadyNodeCount@v1beta1- ReadyCount@v1beta2+
    availableReplicas: AvailableCount
    upToDateReplicas@v1beta2+: UpToDateCount
    conditions: OldConditions@v1beta1- Conditions@v1beta2+
    observedGeneration: Generation
    v1beta2@v1beta1: NewGroupStatus

  OldGroupStatus:
    .: The status as v1beta1 reports it.
    conditions: OldConditions
    readyReplicas: ReadyNodeCount
    availableReplicas: int32 | Machines whose Node has been Ready for minReadySeconds.

  DeprecatedWithFailure:
    .: What clients of older versions read.
    v1beta1:
      .: The status as v1beta1 reports it.
      conditions: OldConditions
      failureReason: FailureReason
      failureMessage: FailureMessage
