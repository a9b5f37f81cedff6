about: One virtual machine, for a Machine.
uses: [azure_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1}
columns:
  Ready: .status.conditions[?(@.type=='Ready')].status
  Reason: .status.conditions[?(@.type=='Ready')].reason
  State: .status.vmState
  Cluster: .metadata.labels.cluster\.x-k8s\.io/cluster-name wide
  VM ID: .spec.providerID wide
  VM Size: .spec.vmSize wide
  Age: .metadata.creationTimestamp date
fields:
  spec: AzureMachineSpec
  status:
    .: What was last seen of the virtual machine.
    ready: bool | Whether it runs, and has its role and its extensions.
    vmState: string | Azure's word for its state, such as Creating, Succeeded or Failed.
    addresses: Addresses
    failureReason: string | Set once Azure has failed to create it, or has deleted or evicted it.
    failureMessage: string | What happened to it.
    conditions: OldConditions
    longRunningOperationStates@v1alpha4+: AzureOperations
