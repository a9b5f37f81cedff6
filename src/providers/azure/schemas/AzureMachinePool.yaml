about: A virtual machine scale set. Its MachinePool gives the size, the zones, the version and the bootstrap data.
uses: [azure_parts]
labels: {cluster.x-k8s.io/v1beta1: v1beta1}
columns:
  Replicas: .status.replicas integer
  Ready: .status.ready
  State: .status.provisioningState
  Cluster: .metadata.labels.cluster\.x-k8s\.io/cluster-name wide
  VMSS ID: .spec.providerID wide
  VM Size: .spec.template.vmSize wide
  Age: .metadata.creationTimestamp date
types:
  Plan:
    .: The marketplace terms under which the image is bought.
    publisher!: string 1.. | Who publishes it.
    offer!: string 1.. | The product.
    sku!: string 1.. | Its edition.
  Image:
    .: The image to boot, named in exactly one way.
    id: string | The resource ID of a managed image or of a gallery's image.
    marketplace:
      <: Plan
      .: An image from the Azure Marketplace.
      version!: string 1.. | Its version, or "latest".
      thirdPartyImage: bool default=false | Whether it is sold under a plan.
    sharedGallery:
      .: An image in a gallery of a subscription.
      subscriptionID!: string 1.. | The gallery's subscription.
      resourceGroup!: string 1.. | The gallery's group.
      gallery!: string 1.. | The gallery's name.
      name!: string 1.. | The image's name.
      version!: string 1.. | Its version, or "latest".
      publisher: string | With offer and sku, the plan of the marketplace image that it was built on.
      offer: string | The plan's product.
      sku: string | The plan's edition.
    computeGallery@v1beta1+:
      .: An image in a community gallery, or with a subscription and a group, in a private one.
      gallery!: string 1.. | The gallery's name.
      name!: string 1.. | The image's name.
      version!: string 1.. | Its version, or "latest".
      subscriptionID: string | A private gallery's subscription.
      resourceGroup: string | A private gallery's group.
      plan: Plan
  EncryptionSet:
    .: A key of your own to encrypt with.
    id: string | The resource ID of the disk encryption set.
  ManagedDisk:
    .: How the disk is stored.
    storageAccountType: string | Its tier, such as Premium_LRS. It cannot change.
    diskEncryptionSet: EncryptionSet
    securityProfile@v1beta1+:
      .: Encryption for a confidential virtual machine.
      securityEncryptionType: enum=VMGuestStateOnly,DiskWithVMGuestState | How much is encrypted.
      diskEncryptionSet: EncryptionSet
  Template:
    .: What each instance is made from. A change to any of it replaces every instance.
    vmSize!: string | The size of each virtual machine, such as Standard_D4ds_v5.
    image: Image | The image to boot. By default, the reference image for the MachinePool's version.
    sshPublicKey: string | A public key in base64, for the user "capi". Without one nobody can log in.
    osDisk!:
      .: The disk that holds the operating system.
      osType!: string default=Linux | Linux or Windows. It cannot change.
      diskSizeGB: int32 | Its size, from 1 to 2048; by default the image's.
      cachingType: enum=None,ReadOnly,ReadWrite default=None | How the host caches it.
      managedDisk: ManagedDisk
      diffDiskSettings:
        .: Makes the disk ephemeral, so that it lives on the host.
        option!: enum=Local | Always Local.
        placement@v1beta1+: enum=CacheDisk,NvmeDisk,ResourceDisk | Which of the host's disks holds it.
    dataDisks:
      .: list of object | Further disks, which start empty.
      nameSuffix!: string | Ends the disk's name.
      diskSizeGB!: int32 | Its size.
      lun: int32 | Its logical unit number; by default the lowest that is free.
      cachingType: enum=None,ReadOnly,ReadWrite | How the host caches it.
      managedDisk: ManagedDisk
    networkInterfaces@v1beta1+:
      .: list of object | The network interfaces; the first is primary. By default there is one.
      subnetName: string | Its subnet. Needed if the cluster has several for nodes.
      privateIPConfigs: int64 0..256 | How many IPv4 addresses it has; by default one.
      acceleratedNetworking: bool | Whether it bypasses the host's switch; by default, if the size can.
    subnetName@v1alpha4+: string | The subnet of the only interface, in place of networkInterfaces.
    acceleratedNetworking: bool | The same setting of the only interface, in place of networkInterfaces.
    spotVMOptions:
      .: Even if empty, makes the instances Spot, which cost less and can be evicted. It cannot be added or removed later.
      maxPrice: quantity | The most to pay, in US dollars an hour; -1 for no limit.
      evictionPolicy@v1beta1+: enum=Deallocate,Delete | What Azure does to an evicted instance.
    terminateNotificationTimeout: int64 | Minutes of notice, from 5 to 15, that an instance gets before it is deleted.
    securityProfile:
      .: Protection by the host.
      encryptionAtHost: bool | Whether the host encrypts disks and their caches.
      securityType@v1beta1+: enum=ConfidentialVM,TrustedLaunch | The sort of protected machine.
      uefiSettings@v1beta1+:
        .: Firmware settings of a protected machine.
        secureBootEnabled: bool | Whether only signed code boots.
        vTpmEnabled: bool | Whether it has a virtual TPM.
    diagnostics@v1beta1+:
      .: What Azure records for troubleshooting.
      boot:
        .: The serial log and a screenshot.
        storageAccountType!: enum=Managed,UserManaged,Disabled | Who stores them; by default Azure does.
        userManaged:
          .: Your own storage account.
          storageAccountURI!: string ..1024 pattern=^https:// | Its blob endpoint.
    additionalCapabilities@v1beta1+:
      .: Hardware features.
      ultraSSDEnabled: bool | Whether Ultra disks can be attached; by default, if a data disk is one.
    disableVMBootstrapExtension@v1beta1+: bool | False adds an extension that reports whether bootstrapping finished. It cannot change once set.
    vmExtensions@v1beta1+:
      .: list of object | Extensions to run on each instance.
      name!: string | Its name, which is also its type.
      publisher!: string | Who publishes it.
      version!: string | The version of its handler.
      settings: map of string | Its settings.
      protectedSettings: map of string | Settings that Azure encrypts and never shows.
fields:
  spec:
    .: The scale set that is wanted.
    location!: string | The Azure region. It cannot change.
    template!: Template
    orchestrationMode@v1beta1+: enum=Flexible,Uniform default=Uniform | Flexible makes each instance an ordinary virtual machine. It cannot change.
    platformFaultDomainCount@v1beta1+: int32 | How many fault domains to spread over. It cannot change.
    zoneBalance@v1beta1+: bool | Whether Azure must keep zones even. It needs two zones or more.
    additionalTags: AzureTags
    identity: enum=None,SystemAssigned,UserAssigned default=None | The sort of managed identity that instances have.
    userAssignedIdentities:
      .: list of object | The identities, when identity is UserAssigned.
      providerID!: string | Its resource ID, with or without azure:// before it.
    systemAssignedIdentityRole@v1beta1+:
      .: The role that a SystemAssigned identity is given.
      name: string | The assignment's UUID. It cannot change once set.
      definitionID: string | The role's resource ID; by default Contributor.
      scope: string | Where the role holds; by default the scale set's resource group.
    roleAssignmentName: string | The older place for systemAssignedIdentityRole.name.
    strategy@v1alpha4+:
      .: default={"type":"RollingUpdate","rollingUpdate":{"maxSurge":1,"maxUnavailable":0,"deletePolicy":"Oldest"}} | How instances are replaced.
      type: enum=RollingUpdate default=RollingUpdate | Always RollingUpdate.
      rollingUpdate:
        .: The limits of a rollout.
        maxSurge: int-or-string default=1 | How many instances there may be above replicas. A percentage rounds up.
        maxUnavailable: int-or-string default=0 | How many fewer than replicas may be ready. A percentage rounds down.
        deletePolicy: enum=Random,Newest,Oldest default=Oldest | Which instances go first, after those that are not ready.
    nodeDrainTimeout@v1alpha4: duration | How long to drain a Node before deleting its instance anyway. Absent or 0 means no limit. The MachinePool's own limit holds too.
    providerID: string | Written by drover. The provider ID of the scale set.
    providerIDList: AzureProviderIDs
  status:
    .: What was last seen of the scale set.
    ready: bool | Whether the scale set has been provisioned.
    replicas: int32 | How many instances have a Ready Node.
    lastReconciledReplicas@v1beta1+: int32 | The last size that the pool reached.
    provisioningState: string | Azure's word for it, such as Creating, Succeeded or Failed.
    version: string | The Kubernetes version of the last finished rollout.
    image@v1alpha4+: Image | The image that new instances boot.
    infrastructureMachineKind@v1beta1+: string | The kind of the objects that stand for its instances.
    instances:
      .: list of object | Its instances, while there are at most 100. Each also has an AzureMachinePoolMachine.
      instanceID: string | The instance's number or name in the set.
      instanceName: string | Its host name.
      providerID: string | The ID that its Node has too.
      provisioningState: string | Azure's word for its state.
      version: string | The version of its kubelet.
      latestModelApplied!: bool | Whether it is made from what the pool now asks for.
    failureReason: string | Set while the pool cannot be reconciled until somebody changes something.
    failureMessage: string | The same, for people.
    conditions: OldConditions
    longRunningOperationStates@v1alpha4+: AzureOperations
    longRunningOperationState@v1alpha3: object open | No longer written.
