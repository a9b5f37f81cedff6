about: Keeps a number of Machines, and replaces them within set limits when their template changes.
uses: [machine_parts]
scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
columns:
  Cluster: .spec.clusterName
  # Two columns have this heading, as in Cluster API: the condition, then the count.
  Available@v1beta2: .status.conditions[?(@.type=="Available")].status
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
  After: time | Once this time has passed, machines of sets made before it are replaced, though nothing changed.
  Remediation:
    .: 1..@v1beta2+ | How unhealthy machines are replaced.
    maxInFlight: int-or-string | How many may be replaced at once, as a number or a percentage of replicas. No limit if absent.
  Strategy:
    .: 1..@v1beta2+ | How old machines make way for new ones.
    type@v1beta1-: StrategyType
    type!@v1beta2+: StrategyType
    rollingUpdate:
      .: 1..@v1beta2+ | The limits of a rolling update. They cannot both be 0.
      maxSurge: int-or-string | How many machines there may be above replicas, as a number or a percentage that rounds up. 1 if absent.
      maxUnavailable: int-or-string | How far the available machines may fall below replicas, as a number or a percentage that rounds down. 0 if absent.
      deletePolicy@v1beta1-: DeleteOrder
    remediation@v1beta1: Remediation
  StrategyType: enum=RollingUpdate,OnDelete | RollingUpdate, the default, replaces machines by itself. OnDelete replaces one when you delete it.
  Spec:
    .: What the deployment should be.
    clusterName!: ClusterName
    replicas: Replicas
    selector!: Selector | Picks the deployment's sets and Machines, and must match the template's labels. If empty, it is filled in from the deployment's name.
    template!: MachineTemplate
    paused: bool | Holds rollouts. Resizing and changes in place go on.
    strategy@v1beta1-: Strategy
    minReadySeconds@v1beta1-: MinReady
    progressDeadlineSeconds@v1beta1-: int32 1.. | Seconds without progress after which a rollout is reported as failed. 600 if absent. In v1beta2 it is the annotation drover/progress-deadline-seconds.
    revisionHistoryLimit@v1beta1-: int32 0.. | How many empty old sets to keep for rollbacks. 1 if absent. In v1beta2 it is the annotation drover/revision-history-limit, and 0 if absent.
    rolloutAfter@v1beta1: After
    machineNamingStrategy@v1beta1: MachineNaming
    rollout@v1beta2+:
      .: 1.. | When and how machines are replaced.
      after: After
      strategy: Strategy
    remediation@v1beta2+: Remediation
    machineNaming@v1beta2+: MachineNaming
    deletion@v1beta2+:
      .: 1.. | How machines are removed.
      order: DeleteOrder
  Updated: int32 | Machines of the current set.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | What was last seen of the deployment.
    <: GroupStatus
    phase: string enum=ScalingUp,ScalingDown,Running,Failed,Unknown@v1beta1+ | A one-word summary. Failed means that a rollout passed its progress deadline.
    selector: SelectorText
    updatedReplicas@v1beta1-: Updated
    unavailableReplicas@v1beta1-: UnavailableCount
    deprecated@v1beta2+:
      .: What clients of older versions read.
      v1beta1:
        <: OldGroupStatus
        updatedReplicas: Updated
        unavailableReplicas: UnavailableCount
