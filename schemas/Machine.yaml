about: One worker, from its cloud instance to its Node. Deleting it drains the Node and ends the instance.
uses: [machine_parts]
columns:
  Cluster: .spec.clusterName
  Node Name: .status.nodeRef.name
  Provider ID: .spec.providerID wide
  Failure domain@v1beta2+: .status.failureDomain
  Ready@v1beta2+: .status.conditions[?(@.type=="Ready")].status
  Available@v1beta2+: .status.conditions[?(@.type=="Available")].status
  Up-to-date@v1beta2+: .status.conditions[?(@.type=="UpToDate")].status
  Internal-IP: .status.addresses[?(@.type=="InternalIP")].address wide
  External-IP: .status.addresses[?(@.type=="ExternalIP")].address wide
  OS-Image: .status.nodeInfo.osImage wide
  Paused@v1beta2+: .status.conditions[?(@.type=="Paused")].status wide
  Phase: .status.phase
  Age: .metadata.creationTimestamp date
  Version: .spec.version
fields:
  spec@v1beta1-: MachineSpec
  spec!@v1beta2+: MachineSpec
  status:
    .: 1..@v1beta2+ | What was last seen of the machine.
    phase: >-
      string enum=Pending,Provisioning,Provisioned,Running,Deleting,Deleted,Failed,Unknown@v1beta1
      enum=Pending,Provisioning,Provisioned,Running,Updating,Deleting,Deleted,Failed,Unknown@v1beta2+
      | The stage of its life. A Running machine can still be unhealthy.
    conditions: OldConditions@v1beta1- Conditions@v1beta2+
    observedGeneration: Generation
    lastUpdated: time | When the phase last changed.
    addresses: Addresses ..256@v1beta2+ atomic@v1beta2+
    failureDomain@v1beta2+: string 1..256 | The zone that it runs in.
    certificatesExpiryDate@v1beta1+: time | When the certificates of a control-plane machine expire.
    nodeRef@v1beta1-: ObjectReference | Its Node, once that has joined.
    nodeRef@v1beta2+:
      .: Its Node, once that has joined.
      name!: subdomain 1..253 | The Node's name.
    nodeInfo@v1alpha4+:
      .: What the Node reports about itself.
      architecture!: string | The processor's architecture.
      bootID!: string | Changes at each boot.
      containerRuntimeVersion!: string | The container runtime and its version.
      kernelVersion!: string | The kernel's version.
      kubeProxyVersion!: string | The version of kube-proxy; empty on recent Nodes.
      kubeletVersion!: string | The kubelet's version.
      machineID!: string | The operating system's ID for the host.
      operatingSystem!: string | linux or windows.
      osImage!: string | The distribution and its release.
      systemUUID!: string | The firmware's ID for the host.
      swap:
        .: The Node's swap space.
        capacity: int64 | Its size in bytes.
    deletion@v1beta1+:
      .: When the steps of deletion began. Their time limits count from here.
      nodeDrainStartTime: time | When the drain began.
      waitForNodeVolumeDetachStartTime: time | When the wait for volumes began.
    initialization@v1beta2+: Initialization
    deprecated@v1beta2+: DeprecatedWithFailure
    bootstrapReady@v1beta1-: bool | Whether the user data exists.
    infrastructureReady@v1beta1-: bool | Whether the instance exists.
    failureReason@v1beta1-: FailureReason
    failureMessage@v1beta1-: FailureMessage
    version@v1alpha4-: string | Not set; see nodeInfo.
    v1beta2@v1beta1:
      .: The status as v1beta2 reports it.
      conditions: Conditions
