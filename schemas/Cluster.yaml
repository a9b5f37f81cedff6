about: The cluster that workers join. drover builds neither its network nor its control plane.
uses: [machine_parts]
columns:
  ClusterClass@v1beta1: .spec.topology.class
  ClusterClass@v1beta2+: .spec.topology.classRef.name
  Available@v1beta2+: .status.conditions[?(@.type=="Available")].status
  CP Desired@v1beta2+: .status.controlPlane.desiredReplicas integer
  CP Current@v1beta2+: .status.controlPlane.replicas integer wide
  CP Ready@v1beta2+: .status.controlPlane.readyReplicas integer wide
  CP Available@v1beta2+: .status.controlPlane.availableReplicas integer
  CP Up-to-date@v1beta2+: .status.controlPlane.upToDateReplicas integer
  W Desired@v1beta2+: .status.workers.desiredReplicas integer
  W Current@v1beta2+: .status.workers.replicas integer wide
  W Ready@v1beta2+: .status.workers.readyReplicas integer wide
  W Available@v1beta2+: .status.workers.availableReplicas integer
  W Up-to-date@v1beta2+: .status.workers.upToDateReplicas integer
  Paused@v1beta2+: .status.conditions[?(@.type=="Paused")].status wide
  Phase: .status.phase
  Age: .metadata.creationTimestamp date
  Version@v1alpha4+: .spec.topology.version
types:
  Ranges:
    cidrBlocks!: list ..100@v1beta1+ 1..@v1beta2+ atomic@v1beta2+ of string 1..43@v1beta1+ | Address ranges, such as 192.168.0.0/16.
  Variables:
    .: list keys=name of object open | Values for the class's variables.
    name!: string | The variable's name.
    value!: any | Its value.
  Overrides:
    .: Variables that differ for this part of the cluster.
    overrides: Variables
  Part:
    variables@v1beta1+: Overrides
    readinessGates@v1beta1+: Gates
    taints@v1beta1+: Taints
  Workers:
    .: list keys=name of object open | Groups of workers.
    <: Part
    name!: string | The group's name.
    class!: string | Its class within the ClusterClass.
  Topology:
    .: open | Builds the cluster from a ClusterClass. drover has no ClusterClass controller, so it refuses a file that has a topology, and any edit that sets or changes one. A topology that is stored already is kept.
    class!@v1beta1-: string | The ClusterClass.
    classRef!@v1beta2+:
      .: The ClusterClass.
      name!: string 1..253 | Its name.
      namespace: string 1..63 | Its namespace.
    version!: string | The Kubernetes version.
    variables@v1beta1+: Variables
    controlPlane:
      .: open | The control plane.
      <: Part
    workers:
      .: The workers.
      machineDeployments: Workers
      machinePools@v1beta1+: Workers
  Spec:
    .: 1..@v1beta2+ | What the cluster is.
    paused: bool | Stops all work on the cluster's objects.
    infrastructureRef: Reference | The provider's object for the cluster's network. Workers wait until it is ready.
    controlPlaneRef: Reference | The provider's object for the control plane.
    controlPlaneEndpoint:
      .: 1..@v1beta2+ | Where the API server is reached.
      host@v1beta1+: string ..512 1..@v1beta2+ | Its name or address.
      port@v1beta1+: int32 1..65535@v1beta2+ | Its port.
      host!@v1alpha4-: string | Its name or address.
      port!@v1alpha4-: int32 | Its port.
    clusterNetwork:
      .: 1..@v1beta2+ | The cluster's own network, for providers to read.
      apiServerPort: int32 1..65535@v1beta2+ | The port that the API server listens on.
      serviceDomain: string 1..253@v1beta1+ | The DNS domain of Services.
      pods: Ranges | The addresses of Pods.
      services: Ranges | The addresses of Services.
    availabilityGates@v1beta1+: Gates | Further conditions of the Cluster that must be met before it is available.
    topology@v1alpha4+: Topology
  Counts:
    desiredReplicas: int32 | The machines that are wanted.
    replicas: int32 | The machines that exist.
    readyReplicas: ReadyCount
    availableReplicas: AvailableCount
    upToDateReplicas: UpToDateCount
  Domain:
    controlPlane: bool | Whether control-plane machines may run there.
    attributes: map of string | What else the provider says of it.
fields:
  spec@v1beta1-: Spec
  spec!@v1beta2+: Spec
  status:
    .: 1..@v1beta2+ | What was last seen of the cluster.
    phase: string enum=Pending,Provisioning,Provisioned,Deleting,Failed,Unknown@v1beta1+ | A one-word summary.
    conditions: OldConditions@v1beta1- Conditions@v1beta2+
    observedGeneration: Generation
    failureDomains@v1beta1-: map of Domain | The zones that machines can run in, by name.
    failureDomains@v1beta2+:
      .: list 1..100 keys=name of object | The zones that machines can run in.
      <: Domain
      name!: string 1..256 | The zone's name.
    initialization@v1beta2+:
      .: 1.. | The steps of first provisioning that are done. They never go back to false.
      infrastructureProvisioned: bool | Whether the network exists.
      controlPlaneInitialized: bool | Whether the API server has answered.
    controlPlane@v1beta2+: Counts | The control plane's machines.
    workers@v1beta2+: Counts | The workers.
    deprecated@v1beta2+: DeprecatedWithFailure
    infrastructureReady@v1beta1-: bool | Whether the network exists.
    controlPlaneReady@v1beta1-: bool | Whether the API server has answered.
    controlPlaneInitialized@v1alpha3: bool | Not set; see controlPlaneReady.
    failureReason@v1beta1-: FailureReason
    failureMessage@v1beta1-: FailureMessage
    v1beta2@v1beta1:
      .: The status as v1beta2 reports it.
      conditions: Conditions
      controlPlane: Counts | The control plane's machines.
      workers: Counts | The workers.
