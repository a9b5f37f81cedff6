about: One instance of a scale set. drover makes these; deleting one drains its Node and deletes the instance.
uses: [azure_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1}
columns:
  Version: .status.version
  Ready: .status.ready
  State: .status.provisioningState
  Latest: .status.latestModelApplied boolean
  Cluster: .metadata.labels.cluster\.x-k8s\.io/cluster-name wide
  VMSS VM ID: .spec.providerID wide
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: Which instance this is.
    providerID!: string | The ID that the instance's Node has too. It cannot change.
    instanceID!@v1alpha4: string | Its number in a Uniform set, or its name in a Flexible one.
    instanceID@v1beta1+: string | Its number in a Uniform set, or its name in a Flexible one.
  status:
    .: What was last seen of the instance and its Node.
    ready: bool | Whether its Node is Ready.
    provisioningState: string | Azure's word for it, such as Creating, Succeeded or Failed.
    instanceName: string | The host name that Azure gave it.
    latestModelApplied!@v1alpha4: bool | False while it is made from anything but what the pool now asks for.
    latestModelApplied@v1beta1+: bool | False while it is made from anything but what the pool now asks for.
    version: string | The version of its kubelet.
    nodeRef: ObjectReference | Its Node, once that has registered.
    failureReason: string | Set once the instance is gone, or has been failed or stopped for too long.
    failureMessage: string | The same, for people.
    conditions: OldConditions
    longRunningOperationStates: AzureOperations
