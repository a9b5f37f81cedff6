# Types that the Azure kinds share.
types:
  AzureOperations:
    .: list of object | Work that Azure has accepted and not finished, kept so that it is followed after a restart.
    type!: string | The request that started it, PUT or DELETE.
    serviceName!: string | The sort of resource that it acts on.
    name!: string | The name of that resource.
    resourceGroup: string | The group that holds it.
    data@v1alpha4-: string | The addresses to poll, as JSON in URL-safe base64.
    data!@v1beta1+: string | The addresses to poll, as JSON in URL-safe base64.

  AzureTags: map of string | Tags for the resource in Azure. Changing them replaces nothing, and tags from other writers stay.
  AzureProviderIDs: list of string | Written by drover. The provider ID of each instance, in order.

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
  AzureVM:
    .: What a virtual machine is made from.
    vmSize!: string | The size of each virtual machine, such as Standard_D4ds_v5.
    image: Image | The image to boot. By default, the reference image for the Kubernetes version.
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
  AzureVMIdentity:
    .: A managed identity.
    identity: enum=None,SystemAssigned,UserAssigned default=None | The sort of managed identity that instances have.
    userAssignedIdentities:
      .: list of object | The identities, when identity is UserAssigned.
      providerID!: string | Its resource ID, with or without azure:// before it.
    systemAssignedIdentityRole@v1beta1+:
      .: The role that a SystemAssigned identity is given.
      name: string | The assignment's UUID. It cannot change once set.
      definitionID: string | The role's resource ID; by default Contributor.
      scope: string | Where the role holds; by default the instances' resource group.
    roleAssignmentName: string | The older place for systemAssignedIdentityRole.name.
  AzureMachineSpec:
    <: AzureVM AzureVMIdentity
    .: The virtual machine that is wanted. Of an AzureMachine, only the tags can change.
    providerID: string | Written by drover. The ID that its Node has too.
    failureDomain: string | Its availability zone, unless its Machine names one.
    additionalTags: AzureTags
    allocatePublicIP: bool | Whether it gets a public address, which then is its way out too.
    enableIPForwarding: bool | Whether it may send packets from other addresses, as some Pod networks need.
    dnsServers@v1beta1+: list of string | The DNS servers of its first interface, in place of the network's.
    disableExtensionOperations@v1beta1+: bool | Forbids all extensions on it.
    capacityReservationGroupID@v1beta1+: string | The resource ID of the capacity reservation group to draw on.
    virtualMachineScaleSetID@v1beta1+: string | The resource ID of a Flexible scale set to join.
    location@v1alpha3: string | Ignored, as the cluster's location holds.
    availabilityZone@v1alpha3: object open | Ignored. Use failureDomain.
