about: What the AWS kinds share.
types:
  AWSTags: map of string | Tags for the AWS resources, beside those that drover sets.
  AWSReference:
    .: An AWS resource, by ID or by search.
    id: string | Its ID.
    filters:
      .: list of object | EC2 search filters, all of which must match.
      name!: string | The filter, such as tag:Tier or vpc-id.
      values!: list of string | Any of these matches.
  AWSVolume:
    .: An EBS volume, which is deleted with its instance.
    size!: int64 8.. | Its size in GiB.
    deviceName: string | The device it appears as. For a root volume this is the image's own.
    type: string | The EBS type, such as gp3.
    iops: int64 | Provisioned operations a second. Required for io1 and io2.
    throughput: int64 | Provisioned MiB a second, for gp3 only.
    encrypted: bool | Encrypts it, with the account's EBS key unless another is named.
    encryptionKey: string | The ID or ARN of a KMS key. Naming one turns encryption on.
  AWSLifecycleHook:
    .: A lifecycle hook of an Auto Scaling group.
    name!: string | Its name within the group.
    lifecycleTransition!: >-
      enum=autoscaling:EC2_INSTANCE_LAUNCHING,autoscaling:EC2_INSTANCE_TERMINATING |
      The step at which instances wait.
    heartbeatTimeout: duration | How long they wait, from 30s to 2h; 1h when absent.
    defaultResult: enum=CONTINUE,ABANDON | What happens after that; ABANDON when absent.
    notificationTargetARN: string | An SNS topic or SQS queue to tell.
    roleARN: string | The role with which the group tells it.
    notificationMetadata: string | Text to include in each notification.
  AWSIgnition:
    .: How bootstrap data in Ignition format reaches the instance.
    version: enum=2.3,3.0,3.1,3.2,3.3,3.4 | The Ignition version that the data is written for.
    storageType: >-
      enum=ClusterObjectStore,UnencryptedUserData default=ClusterObjectStore |
      drover supports only UnencryptedUserData, which passes the data as plain user data.
    proxy:
      .: Refused. It concerns data kept in S3.
      httpProxy: string | A proxy for HTTP.
      httpsProxy: string | A proxy for HTTPS.
      noProxy: list ..64 of string | Hosts to reach directly.
    tls:
      .: Refused. It concerns data kept in S3.
      certificateAuthorities: list ..64 of string | Further roots to trust.
  AWSInstance:
    .: An instance's settings.
    ami:
      .: The image. Without one, it is looked up by the Kubernetes version.
      id: string | An image ID. It overrides every look-up.
      eksLookupType: >-
        enum=AmazonLinux,AmazonLinuxGPU,AmazonLinux2023,AmazonLinux2023GPU |
        Uses the EKS-optimised image of this family that SSM recommends.
    imageLookupFormat: >-
      string | The name of the image to look for, in which {{.BaseOS}} and {{.K8sVersion}} are filled
      in and * and ? match anything. The newest match is used.
    imageLookupOrg: string | The AWS account that owns the image to look for.
    imageLookupBaseOS: >-
      string | What {{.BaseOS}} stands for; ubuntu-24.04 if the cluster names none. With no format or
      owner, al2023[-nvidia] and bottlerocket[-nvidia or -fips] name EKS's own images, and a suffix
      such as -v20250915 or -1.47.0 pins a release.
    iamInstanceProfile: string | The instance profile, by name or ARN.
    sshKeyName: string | An EC2 key pair. Empty means none, and absent means the cluster's.
    additionalSecurityGroups: list of AWSReference | Security groups beside the cluster's.
    rootVolume: AWSVolume | The boot volume, if not as the image has it.
    nonRootVolumes: list of AWSVolume | Further volumes, each with a deviceName.
    spotMarketOptions:
      .: Its presence asks for spot instances.
      maxPrice: string | The most to pay an hour, in US dollars. Empty means the on-demand price.
    marketType: enum=OnDemand,Spot,CapacityBlock | How the capacity is bought.
    capacityReservationId: string | The capacity reservation or block to launch into.
    capacityReservationPreference: >-
      enum=,None,CapacityReservationsOnly,Open | Whether to use, avoid or insist on reserved capacity.
    instanceMetadataOptions:
      .: The instance metadata service.
      httpEndpoint: enum=enabled,disabled default=enabled | Whether it answers at all.
      httpProtocolIpv6: enum=enabled,disabled default=disabled | Whether it answers over IPv6.
      httpPutResponseHopLimit: >-
        int64 1..64 default=1 | How many hops its session tokens may travel. Pods need 2.
      httpTokens: enum=optional,required default=optional | With required, only IMDSv2 is served.
      instanceMetadataTags: >-
        enum=enabled,disabled default=disabled | Whether it serves the instance's tags. Slashes and
        spaces in their keys then become colons.
    privateDnsName:
      .: The instance's host name.
      hostnameType: enum=ip-name,resource-name | Whether it is made from the address or the ID.
      enableResourceNameDnsARecord: bool | Gives the name made from the ID an A record.
      enableResourceNameDnsAAAARecord: bool | Gives the name made from the ID an AAAA record.
  AWSMachineSpec:
    .: The instance that is wanted.
    <: AWSInstance
    instanceType!: string 2.. | The EC2 instance type, such as m6i.large.
    providerID: string | Set by drover to the ID that the instance's Node reports.
    instanceID: string | Set by drover to the instance's ID.
    additionalTags: AWSTags
    subnet: AWSReference | The subnet. By default, a private one of the cluster in the Machine's zone.
    publicIP: bool | Gives the instance a public address, and picks a public subnet.
    assignPrimaryIPv6: enum=enabled,disabled | Whether it gets a lasting IPv6 address where it can.
    securityGroupOverrides: map of string | Security group IDs that replace the cluster's, by role.
    networkInterfaces: list ..2 of string | Existing interfaces to attach instead of a new one.
    networkInterfaceType: enum=interface,efa | The type of the new interface.
    tenancy: enum=default,dedicated,host | Whether it may share hardware with other accounts.
    hostID: string ..19 pattern=^h-[0-9a-f]{17}$ | The dedicated host to run on.
    hostAffinity: enum=default,host default=default | With host, it restarts on the same host.
    placementGroupName: string | The placement group to launch into.
    placementGroupPartition: int64 1..7 | The partition of that group.
    cpuOptions:
      .: object 1.. | Processor features.
      confidentialCompute: >-
        enum=Disabled,AMDEncryptedVirtualizationNestedPaging | Turns AMD SEV-SNP off or on.
      nestedVirtualization: enum=enabled,disabled | Whether it can run virtual machines.
    uncompressedUserData: bool | When false, plain user data for cloud-init is gzipped.
    cloudInit:
      .: How bootstrap data for cloud-init reaches the instance.
      insecureSkipSecretsManager: >-
        bool | Passes it as plain user data, which anybody who may describe the instance can read.
      secureSecretsBackend: >-
        enum=secrets-manager,ssm-parameter-store | Where it waits for the instance; Secrets Manager
        by default.
      secretPrefix: string | Set by drover while the data is waiting there.
      secretCount: int32 | Set by drover to the number of pieces.
    ignition: AWSIgnition
    elasticIpPool:
      .: Refused. drover allocates no Elastic IP addresses.
      publicIpv4Pool: string ..30 | A pool of the account's own addresses.
      publicIpv4PoolFallbackOrder: enum=amazon-pool,none | What to use when that pool is empty.
    dynamicHostAllocation:
      .: Refused. drover allocates no dedicated hosts.
      tags: map of string | Tags for the host.
  AWSIdentityReference:
    .: The identity with which to call AWS.
    kind!: >-
      enum=AWSClusterControllerIdentity,AWSClusterRoleIdentity,AWSClusterStaticIdentity | Its kind.
    name!: string 1.. | Its name.
  AWSAllowedNamespaces:
    .: Who may use the identity. Absent means nobody, and {} means everybody.
    list: list of string | Namespaces by name.
    selector: Selector | Namespaces by label.
  AWSClusterSpec:
    .: What workers take from their cluster.
    region: string pattern=^[a-z0-9-]*$ | The AWS region.
    identityRef: AWSIdentityReference | How to call AWS; with drover's own credentials when absent.
    sshKeyName: string | The key pair of workers that name none.
    additionalTags: AWSTags | Tags for all workers.
    imageLookupFormat: string | The image name pattern of workers that give none.
    imageLookupOrg: string | The image owner of workers that give none.
    imageLookupBaseOS: string | The base operating system of workers that give none.
    network:
      .: object open | The network that exists.
      vpc:
        .: object open | The VPC.
        id: string | Its ID. Subnets found by filter are preferred if they are in it.
      subnets:
        .: list of object open | Its subnets.
        id: string | The subnet's ID, unless resourceID has that.
        resourceID: string | The subnet's ID, where id is only a name.
        availabilityZone: string | Its zone; asked of AWS when absent.
        isPublic: bool | Whether it routes to an internet gateway.
        isIpv6: bool | Whether it has IPv6 addresses.
        zoneType: enum=availability-zone,local-zone,wavelength-zone | Only the first is used unasked.
        tags: map of string | Its tags.
      securityGroupOverrides: >-
        map of string | Security group IDs by role. Workers get those of node and lb, or on EKS of
        node and node-eks-additional.
