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
