about: An Auto Scaling group of workers and its launch template, for a MachinePool.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Ready: .status.ready boolean
  Replicas: .status.replicas integer
  MinSize: .spec.minSize integer
  MaxSize: .spec.maxSize integer
  LaunchTemplate ID: .status.launchTemplateID
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: The group that is wanted. Its size is the MachinePool's replicas.
    minSize!: int32 0.. default=1 | The least that the group may be scaled to.
    maxSize!: int32 1.. default=1 | The most that the group may be scaled to.
    subnets: list of AWSReference | Where to launch. By default, the cluster's private subnets.
    availabilityZones: list of string | Launches in the cluster's subnets in these zones.
    availabilityZoneSubnetType: >-
      enum=public,private,all | Which subnets of those zones to use; all of them when absent.
    additionalTags: AWSTags | Tags for the group, its template, instances and volumes.
    awsLaunchTemplate!:
      .: The instances. A change here replaces them.
      <: AWSInstance
      name: string | The name of a new pool's launch template; the pool's own when absent.
      instanceType: string | The EC2 instance type. Needed unless there are overrides.
      versionNumber: int64 | Does nothing. See status.launchTemplateVersion.
      enclaveOptions:
        .: Nitro Enclaves.
        enabled: bool | Lets the instances run enclaves.
    mixedInstancesPolicy:
      .: Mixes instance types and ways of buying. A change applies to later launches.
      overrides:
        .: list of object | The instance types to choose from, best first.
        instanceType!: string | An EC2 instance type.
      instancesDistribution:
        .: The split between on-demand and spot.
        onDemandAllocationStrategy: >-
          enum=prioritized,lowest-price default=prioritized | How on-demand types are chosen.
        onDemandBaseCapacity: int64 default=0 | How many instances are always on-demand.
        onDemandPercentageAboveBaseCapacity: int64 default=100 | The on-demand share of the rest.
        spotAllocationStrategy: >-
          enum=lowest-price,capacity-optimized,capacity-optimized-prioritized,price-capacity-optimized
          default=lowest-price | How spot types and zones are chosen.
    capacityRebalance: bool | Replaces spot instances that AWS expects to reclaim.
    defaultCoolDown: duration | The pause after a simple scaling policy acts; 5m when absent or zero.
    defaultInstanceWarmup: duration | How long a new instance takes to count; 5m when absent or zero.
    refreshPreferences:
      .: How outdated instances are replaced.
      disable: bool | Leaves them running. New instances still get the new settings.
      strategy: string | Only Rolling.
      instanceWarmup: int64 | Seconds that a new Node is Ready before the next step; else defaultInstanceWarmup.
      minHealthyPercentage: int64 | The share of the group to keep in service; 100 when absent.
      maxHealthyPercentage: >-
        int64 100..200 | How far the group may grow meanwhile, rounded up; 110 when absent. With a
        minimum of 100, it grows by at least one instance.
    suspendProcesses:
      .: Auto Scaling processes to keep suspended. All others are resumed.
      all: bool | Suspends every process that is not set to false.
      processes:
        .: Single processes.
        launch: bool | Adding instances.
        terminate: bool | Removing instances.
        addToLoadBalancer: bool | Registering new instances with load balancers.
        alarmNotification: bool | Acting on CloudWatch alarms.
        azRebalance: bool | Evening out the zones.
        healthCheck: bool | Marking instances unhealthy.
        instanceRefresh: bool | Replacing outdated instances.
        replaceUnhealthy: bool | Replacing unhealthy instances.
        scheduledActions: bool | Scaling on a schedule.
    lifecycleHooks: list of AWSLifecycleHook | Hooks for other programs to serve. Any not listed are removed.
    ignition: AWSIgnition
    providerID: string | Set by drover to the group's ARN.
    providerIDList: list of string | Set by drover to the provider IDs of the group's instances.
  status:
    .: What was last seen.
    ready: bool | Whether the group exists.
    replicas: int32 | How many instances it has.
    instances:
      .: list of object | Its instances.
      instanceID: string | The EC2 instance ID.
      version: string | The kubelet version of its Node.
    launchTemplateID: string | The ID of the launch template.
    launchTemplateVersion: string | The version from which instances are launched.
    asgStatus: string | The status that Auto Scaling reports, which it does only during deletion.
    infrastructureMachineKind: string | The kind of object that stands for each instance.
    failureReason: string | Set while the pool is refused, until somebody changes something.
    failureMessage: string | Why it is refused.
    conditions: OldConditions
