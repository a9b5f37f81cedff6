about: The AzureMachine that each Machine of a deployment gets.
uses: [azure_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1}
columns:
  VM Size: .spec.template.spec.vmSize
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: It cannot be changed. To roll out new settings, refer to a template with a new name.
    template!:
      .: The AzureMachine to make.
      metadata@v1beta1+: TemplateMeta
      spec!: AzureMachineSpec
  status:
    .: What the autoscaler needs to grow a deployment from zero.
    capacity: map of quantity | The processors, memory and GPUs of one virtual machine.
    nodeInfo:
      .: What its Node will report.
      architecture: enum=amd64,arm64 | The processor architecture.
      operatingSystem: enum=linux,windows | The operating system.
    conditions: OldConditions
