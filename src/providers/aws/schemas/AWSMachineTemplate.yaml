about: The AWSMachine that each Machine of a deployment gets.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Type: .spec.template.spec.instanceType
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: It cannot be changed. To roll out new settings, refer to a template with a new name.
    template!:
      .: The AWSMachine to make.
      metadata: TemplateMeta
      spec!: AWSMachineSpec
  status:
    .: What the autoscaler needs to grow a deployment from zero.
    capacity: map of quantity | The processors, memory and GPUs of one instance.
    nodeInfo:
      .: What its Node will report.
      architecture: enum=amd64,arm64 | The processor architecture.
      operatingSystem: enum=linux,windows | The operating system.
    conditions: OldConditions
