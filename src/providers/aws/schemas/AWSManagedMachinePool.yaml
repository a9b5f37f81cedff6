about: A managed node group of an EKS cluster, for a MachinePool.
uses: [aws_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta2}
columns:
  Ready: .status.ready boolean
  Replicas: .status.replicas integer
  Age: .metadata.creationTimestamp date
fields:
  spec:
    .: The node group that is wanted. Its size and its Kubernetes version are the MachinePool's.
    eksNodegroupName: string | Its name in EKS; NAMESPACE_NAME when absent. Fixed.
    subnetIDs: list of string | Where to launch. By default, the cluster's private subnets. Fixed.
    availabilityZones: list of string | Launches in the cluster's subnets in these zones. Fixed.
    availabilityZoneSubnetType: >-
      enum=public,private,all | Which subnets of those zones to use; the private ones when absent. Fixed.
    roleName: >-
      string | The nodes' IAM role, which must exist;
      eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io when absent. Fixed.
    rolePath: string | The path of that role, such as /platform/; / when absent. Fixed.
    roleAdditionalPolicies: list of string | Refused. drover changes nothing in IAM.
    rolePermissionsBoundary: string | Refused. drover changes nothing in IAM.
    amiType: >-
      enum=AL2023_x86_64_STANDARD,AL2023_ARM_64_STANDARD,AL2023_x86_64_NEURON,AL2023_x86_64_NVIDIA,AL2023_ARM_64_NVIDIA,AL2_x86_64,AL2_x86_64_GPU,AL2_ARM_64,BOTTLEROCKET_x86_64,BOTTLEROCKET_ARM_64,BOTTLEROCKET_x86_64_FIPS,BOTTLEROCKET_ARM_64_FIPS,BOTTLEROCKET_x86_64_NVIDIA,BOTTLEROCKET_ARM_64_NVIDIA,BOTTLEROCKET_x86_64_NVIDIA_FIPS,BOTTLEROCKET_ARM_64_NVIDIA_FIPS,WINDOWS_CORE_2019_x86_64,WINDOWS_FULL_2019_x86_64,WINDOWS_CORE_2022_x86_64,WINDOWS_FULL_2022_x86_64,WINDOWS_CORE_2025_x86_64,WINDOWS_FULL_2025_x86_64,CUSTOM
      | The family of EKS's images. When absent, the Amazon Linux 2023 that suits the instance type. It
      does nothing if the launch template has an image. Fixed.
    amiVersion: >-
      string 2.. | The release of that image, such as 1.33.5-20251029. A later one replaces the nodes.
      When absent, each update takes the newest.
    instanceType: string | The EC2 instance type; t3.medium when absent. Not beside a launch template. Fixed.
    capacityType: enum=onDemand,spot default=onDemand | How the instances are bought. Fixed.
    diskSize: int32 | The disk in GiB; 20 when absent, or 50 for Windows. Not beside a launch template. Fixed.
    remoteAccess:
      .: Opens the nodes to SSH. Not beside a launch template. Fixed.
      sshKeyName: string | An EC2 key pair; the cluster's when absent.
      sourceSecurityGroups: list of string | Who may connect, besides the cluster security group.
      public: bool | Lets the whole internet connect.
    awsLaunchTemplate:
      .: >-
        More settings of the instances. A change here replaces the nodes. It can be neither added nor
        removed. EKS chooses the image, unless ami, an image look-up or amiType CUSTOM is set.
      <: AWSInstance
      name: string | The template's name; CLUSTER-NODEGROUP when absent. Fixed.
      versionNumber: >-
        int64 | With only a name beside it, uses that version of a template that you keep yourself.
        Otherwise it does nothing.
      instanceType: string | The EC2 instance type; t3.medium when absent.
      sshKeyName: string | An EC2 key pair; none when absent.
      iamInstanceProfile: string | Refused. EKS makes the profile from roleName.
      enclaveOptions:
        .: Nitro Enclaves.
        enabled: bool | Lets the instances run enclaves.
    scaling:
      .: The bounds for an autoscaler. Without one, a bound that is absent follows the size.
      minSize: int32 | The least that the group may be scaled to.
      maxSize: int32 | The most that the group may be scaled to.
    labels: map of string | Labels for the Nodes. Any not listed are removed from the group.
    taints:
      .: list of object | Taints for the Nodes. Any not listed are removed from the group.
      key!: string | Its key.
      value!: string | Its value, which may be empty.
      effect!: enum=no-schedule,no-execute,prefer-no-schedule | What it does to Pods that do not tolerate it.
    updateConfig:
      .: How many nodes EKS replaces at once; one when absent. Set one of the two.
      maxUnavailable: int32 1..100 | A number of nodes.
      maxUnavailablePercentage: int32 1..100 | A share of the nodes.
    nodeRepairConfig:
      .: EKS's own repair of unhealthy nodes.
      enabled: bool default=false | Lets EKS reboot or replace them.
    additionalTags: AWSTags | Tags for the node group, its Auto Scaling group, instances and template.
    lifecycleHooks: list of AWSLifecycleHook | Hooks for other programs to serve. Those that others put stay.
    providerIDList: list of string | Set by drover to the provider IDs of the group's instances.
  status:
    .: What was last seen.
    ready: bool | Whether the node group has been created.
    replicas: int32 | How many instances it has.
    launchTemplateID: string | The ID of the launch template.
    launchTemplateVersion: string | The version from which instances are launched.
    failureReason: string | Set while the pool is refused, until somebody changes something.
    failureMessage: string | Why it is refused.
    conditions: OldConditions
