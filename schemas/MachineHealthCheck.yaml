about: Watches Machines, and has those replaced that stay unhealthy.
uses: [machine_parts]
columns:
  Cluster: .spec.clusterName
  Replicas: .status.expectedMachines integer
  Healthy: .status.currentHealthy integer
  Paused@v1beta2+: .status.conditions[?(@.type=="Paused")].status wide
  Age: .metadata.creationTimestamp date
types:
  Test:
    timeout!@v1beta1-: duration | How long it must last.
    timeoutSeconds!@v1beta2+: int32 0.. | How long it must last.
  NodeTests:
    .: list ..100@v1beta1+ 1..@v1beta2+ atomic@v1beta2+ of object | Conditions of a Node, any of which makes its machine unhealthy.
    <: Test
    type!: string 1.. | The condition's type, such as Ready.
    status!: string 1.. | The status that is bad, in quotes, such as "False" or "Unknown".
  MachineTests:
    .: list 1..100 atomic of object | Conditions of a Machine, any of which makes it unhealthy.
    <: Test
    type!: label-key 1..316 | The condition's type. It cannot be one that health checks themselves feed, such as Ready.
    status!: enum=True,False,Unknown | The status that is bad, in quotes.
  Threshold: int-or-string | Replace nothing while more than this many are unhealthy, as a number or a percentage.
  Range: string 1..32@v1beta1+ pattern=^\[[0-9]+-[0-9]+\]$ | Replace only while the number of unhealthy machines is in this range, such as [1-3]. It overrides the other threshold.
  Spec:
    .: What to watch, and what to do.
    clusterName!: ClusterName
    selector!: Selector | Picks the Machines to watch. It cannot be empty.
    unhealthyConditions@v1beta1-: NodeTests
    unhealthyMachineConditions@v1beta1: MachineTests
    nodeStartupTimeout@v1beta1-: duration | How long a machine may go without a Node. 10m if absent; 0 turns the check off; otherwise at least 30s.
    maxUnhealthy@v1beta1-: Threshold
    unhealthyRange@v1beta1-: Range
    remediationTemplate@v1beta1-: ObjectReference | A template to copy for each unhealthy machine, for another controller to act on. The machine is then not replaced.
    checks@v1beta2+:
      .: 1.. | What counts as unhealthy.
      nodeStartupTimeoutSeconds: int32 0.. | How long a machine may go without a Node. 600 if absent; 0 turns the check off; otherwise at least 30.
      unhealthyNodeConditions: NodeTests
      unhealthyMachineConditions: MachineTests
    remediation@v1beta2+:
      .: 1.. | What is done about unhealthy machines.
      triggerIf:
        .: 1.. | Stops replacement when too many fail together, which points to another cause.
        unhealthyLessThanOrEqualTo: Threshold
        unhealthyInRange: Range
      templateRef:
        .: A template to copy for each unhealthy machine, for another controller to act on. The machine is then not replaced.
        apiVersion!: string 1..317 pattern=^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/[a-z]([-a-z0-9]*[a-z0-9])?$ | Its API group and version.
        kind!: kind-name 1..63 | Its kind.
        name!: subdomain 1..253 | Its name.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | What the check last found.
    <: ConditionsByVersion
    expectedMachines: int32 0.. | The machines being watched.
    currentHealthy: int32 0.. | Those that are healthy.
    remediationsAllowed: int32 0.. | How many more may fail before replacement stops.
    targets: list ..10000@v1beta1+ atomic@v1beta2+ of string 1..253@v1beta1+ | The names of the machines being watched.
    observedGeneration: Generation
