about: Keeps a number of identical Machines. A MachineDeployment makes one for each revision of its template.
uses: [machine_parts]
scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
columns:
  Cluster: .spec.clusterName
  Desired: .spec.replicas integer
  Current: .status.replicas integer
  Ready: .status.readyReplicas integer
  Available: .status.availableReplicas integer
  Up-to-date@v1beta2+: .status.upToDateReplicas integer
  Paused@v1beta2+: .status.conditions[?(@.type=="Paused")].status wide
  Age: .metadata.creationTimestamp date
  Version: .spec.template.spec.version
types:
  Spec:
    .: What the set should be.
    clusterName!: ClusterName
    replicas: Replicas
    selector!: Selector | Picks the set's Machines, and must match the template's labels. If empty, it is filled in from the set's name.
    template@v1beta1-: MachineTemplate
    template!@v1beta2+: MachineTemplate
    minReadySeconds@v1beta1-: MinReady
    deletePolicy@v1beta1-: DeleteOrder
    machineNamingStrategy@v1beta1: MachineNaming
    machineNaming@v1beta2+: MachineNaming
    deletion@v1beta2+:
      .: 1.. | How machines are removed.
      order: DeleteOrder
  Labelled: int32 | Machines that carry every label of the template.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | What was last seen of the set.
    <: GroupStatus
    selector: SelectorText
    fullyLabeledReplicas@v1beta1-: Labelled
    failureReason@v1beta1-: FailureReason
    failureMessage@v1beta1-: FailureMessage
    deprecated@v1beta2+:
      .: What clients of older versions read.
      v1beta1:
        <: OldGroupStatus
        fullyLabeledReplicas: Labelled
        failureReason: FailureReason
        failureMessage: FailureMessage
