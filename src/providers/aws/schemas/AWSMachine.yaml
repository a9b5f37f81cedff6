about: One EC2 instance, for a Machine.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  State: .status.instanceState
  Ready: .status.ready boolean
  InstanceID: .spec.providerID
  Type: .spec.instanceType wide
  Age: .metadata.creationTimestamp date
fields:
  spec: AWSMachineSpec
  status:
    .: What was last seen.
    ready: bool | Whether the instance is running.
    instanceState: string | Its state in EC2.
    interruptible: bool | Whether it is a spot instance.
    addresses: Addresses
    dedicatedHost:
      .: Never set by drover.
      id: string | A dedicated host that another controller allocated.
    failureReason: string | Set once the instance has ended unasked.
    failureMessage: string | What happened to it.
    conditions: OldConditions
