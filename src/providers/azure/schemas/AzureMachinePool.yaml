about: A virtual machine scale set. Its MachinePool gives the size, the zones, the version and the bootstrap data.
uses: [azure_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1}
columns:
  Replicas: .status.replicas integer
  Ready: .status.ready
  State: .status.provisioningState
  Cluster: .metadata.labels.cluster\.x-k8s\.io/cluster-name wide
  VMSS ID: .spec.providerID wide
  VM Size: .spec.template.vmSize wide
  Age: .metadata.creationTimestamp date
fields:
  spec:
    <: AzureVMIdentity
    .: The scale set that is wanted.
    location!: string | The Azure region. It cannot change.
    template!:
      <: AzureVM
      .: What each instance is made from. A change to any of it replaces every instance.
      terminateNotificationTimeout: int64 | Minutes of notice, from 5 to 15, that an instance gets before it is deleted.
    orchestrationMode@v1beta1+: enum=Flexible,Uniform default=Uniform | Flexible makes each instance an ordinary virtual machine. It cannot change.
    platformFaultDomainCount@v1beta1+: int32 | How many fault domains to spread over. It cannot change.
    zoneBalance@v1beta1+: bool | Whether Azure must keep zones even. It needs two zones or more.
    additionalTags: AzureTags
    strategy@v1alpha4+:
      .: default={"type":"RollingUpdate","rollingUpdate":{"maxSurge":1,"maxUnavailable":0,"deletePolicy":"Oldest"}} | How instances are replaced.
      type: enum=RollingUpdate default=RollingUpdate | Always RollingUpdate.
      rollingUpdate:
        .: The limits of a rollout.
        maxSurge: int-or-string default=1 | How many instances there may be above replicas. A percentage rounds up.
        maxUnavailable: int-or-string default=0 | How many fewer than replicas may be ready. A percentage rounds down.
        deletePolicy: enum=Random,Newest,Oldest default=Oldest | Which instances go first, after those that are not ready.
    nodeDrainTimeout@v1alpha4: duration | How long to drain a Node before deleting its instance anyway. Absent or 0 means no limit. The MachinePool's own limit holds too.
    providerID: string | Written by drover. The provider ID of the scale set.
    providerIDList: AzureProviderIDs
  status:
    .: What was last seen of the scale set.
    ready: bool | Whether the scale set has been provisioned.
    replicas: int32 | How many instances have a Ready Node.
    lastReconciledReplicas@v1beta1+: int32 | The last size that the pool reached.
    provisioningState: string | Azure's word for it, such as Creating, Succeeded or Failed.
    version: string | The Kubernetes version of the last finished rollout.
    image@v1alpha4+: Image | The image that new instances boot.
    infrastructureMachineKind@v1beta1+: string | The kind of the objects that stand for its instances.
    instances:
      .: list of object | Its instances, while there are at most 100. Each also has an AzureMachinePoolMachine.
      instanceID: string | The instance's number or name in the set.
      instanceName: string | Its host name.
      providerID: string | The ID that its Node has too.
      provisioningState: string | Azure's word for its state.
      version: string | The version of its kubelet.
      latestModelApplied!: bool | Whether it is made from what the pool now asks for.
    failureReason: string | Set while the pool cannot be reconciled until somebody changes something.
    failureMessage: string | The same, for people.
    conditions: OldConditions
    longRunningOperationStates@v1alpha4+: AzureOperations
    longRunningOperationState@v1alpha3: object open | No longer written.
