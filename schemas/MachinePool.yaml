about: A group of workers that the cloud keeps, such as an Auto Scaling group or a scale set.
uses: [machine_parts]
scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
columns:
  Cluster: .spec.clusterName
  Desired: .spec.replicas integer
  Current: .status.replicas integer
  Ready: .status.readyReplicas integer
  Available: .status.availableReplicas integer
  Up-to-date@v1beta2+: .status.upToDateReplicas integer
  Paused@v1beta2+: .status.conditions[?(@.type=="Paused")].status wide
  Phase: .status.phase
  Age: .metadata.creationTimestamp date
  Version: .spec.template.spec.version
types:
  Spec:
    .: What the pool should be.
    clusterName!: ClusterName
    replicas: Replicas
    template!: MachineTemplate | What the pool's instances are made from. Its references name single objects, which are not copied.
    failureDomains: list ..100@v1beta1+ atomic@v1beta2+ of string 1..256@v1beta1+ | The zones to spread over.
    providerIDList: list ..10000@v1beta1+ atomic@v1beta2+ of string 1..512@v1beta1+ | The IDs of the instances, copied from the infrastructure object.
    minReadySeconds@v1beta1-: MinReady
    strategy@v1alpha3:
      .: Ignored; the infrastructure object says how a pool rolls.
      type: string | Ignored.
      rollingUpdate:
        .: Ignored.
        maxSurge: int-or-string | Ignored.
        maxUnavailable: int-or-string | Ignored.
        deletePolicy: DeleteOrder | Ignored.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | What was last seen of the pool.
    <: GroupStatus
    phase: >-
      string enum=Pending,Provisioning,Provisioned,Running,ScalingUp,ScalingDown,Scaling,Deleting,Failed,Unknown@v1beta1+
      | A one-word summary.
    nodeRefs: list ..10000@v1beta1+ atomic@v1beta2+ of ObjectReference | The Nodes that have joined.
    initialization@v1beta2+: Initialization
    bootstrapReady@v1beta1-: bool | Whether the user data exists.
    infrastructureReady@v1beta1-: bool | Whether the cloud's group exists.
    unavailableReplicas@v1beta1-: UnavailableCount
    failureReason@v1beta1-: FailureReason
    failureMessage@v1beta1-: FailureMessage
    deprecated@v1beta2+:
      .: What clients of older versions read.
      v1beta1:
        <: OldGroupStatus
        unavailableReplicas: UnavailableCount
        failureReason: FailureReason
        failureMessage: FailureMessage
