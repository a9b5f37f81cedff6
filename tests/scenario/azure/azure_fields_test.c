/* What each field of the Azure kinds does: in Azure, in the status, or at admission. */
#include "api/admission.h"
#include "azure_fixture.h"
#include "base/patch.h"
#include "base/yaml.h"

#define WEB SET_ID("web")
#define PROFILE(yaml) "properties: {virtualMachineProfile: {" yaml "}}"
#define IMAGE(yaml) PROFILE("storageProfile: {imageReference: " yaml "}")
#define SUBNET(name) \
    "subnet: {id: " GROUP_ID "/Microsoft.Network/virtualNetworks/net/subnets/" name "}"
#define PRIVATE_GALLERY                                                                            \
    "{id: "                                                                                        \
    "/subscriptions/s/resourceGroups/r/providers/Microsoft.Compute/galleries/g/images/n/versions/" \
    "v}"
#define PLAN "plan: {publisher: p, product: o, name: k}, "

static const struct mapping {
    const char *name, *spec, *in_azure;
    const char *object, *patch; /* Optional. */
} mappings[] = {
    {"defaults", "",
     "location: westeurope, sku: {name: Standard_D2s_v3, tier: Standard, capacity: 1}, zones: "
     "null, identity: null,"
     " tags: {Name: web, sigs.k8s.io_cluster-api-provider-azure_role: node, "
     "kubernetes.io_cluster_shop: owned,"
     " sigs.k8s.io_cluster-api-provider-azure_cluster_shop: owned},"
     " properties: {singlePlacementGroup: false, overprovision: false, upgradePolicy: {mode: "
     "Manual},"
     " virtualMachineProfile: {priority: null, extensionProfile: null, diagnosticsProfile: "
     "{bootDiagnostics: {enabled: true}},"
     " storageProfile: {osDisk: {createOption: FromImage, osType: Linux, caching: None}, "
     "imageReference: {communityGalleryImageId:"
     " /CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/Images/capi-ubun2-2404/"
     "Versions/1.33.0}},"
     " osProfile: {adminUsername: capi, computerNamePrefix: web, linuxConfiguration: "
     "{disablePasswordAuthentication: true,"
     " ssh: {publicKeys: [{path: /home/capi/.ssh/authorized_keys, keyData: ssh-ed25519 "
     "AAAAtest}]}}}}}"},
    /* A release that changes this digest replaces every instance of every pool. */
    {"digest", "", "tags: {drover-model: 04ffeb9f16313ee2}"},
    {"no-key", "template: {sshPublicKey: ''}", "sku: {capacity: 1}"},
    {"flexible", "orchestrationMode: Flexible",
     "properties: {orchestrationMode: Flexible, platformFaultDomainCount: 1, overprovision: null, "
     "upgradePolicy: null,"
     " virtualMachineProfile: {networkProfile: {networkApiVersion: '2020-11-01'}}}"},
    {"zones", "zoneBalance: true, platformFaultDomainCount: 5",
     "zones: ['1', '3'], properties: {zoneBalance: true, platformFaultDomainCount: 5}", "mp/web",
     "spec: {failureDomains: ['3', '1']}"},
    {"one-zone", "zoneBalance: true", "properties: {zoneBalance: null}", "mp/web",
     "spec: {failureDomains: ['3']}"},
    {"marketplace-default", "", IMAGE("{publisher: cncf-upstream, version: 130.1.20240717}"),
     "mp/web", "spec: {template: {spec: {version: v1.30.1}}}"},
    {"marketplace",
     "template: {image: {marketplace: {publisher: p, offer: o, sku: k, version: v, "
     "thirdPartyImage: true}}}",
     PLAN IMAGE("{publisher: p, offer: o, sku: k, version: v}")},
    {"shared-gallery",
     "template: {image: {sharedGallery: {subscriptionID: s, resourceGroup: r, gallery: g, name: "
     "'n', version: v,"
     " publisher: p, offer: o, sku: k}}}",
     PLAN IMAGE(PRIVATE_GALLERY)},
    {"private-gallery",
     "template: {image: {computeGallery: {subscriptionID: s, resourceGroup: r, gallery: g, name: "
     "'n', version: v}}}",
     "plan: null, " IMAGE(PRIVATE_GALLERY)},
    {"community-gallery",
     "template: {image: {computeGallery: {gallery: g, name: 'n', version: v, plan: {publisher: p, "
     "offer: o, sku: k}}}}",
     PLAN IMAGE("{communityGalleryImageId: /CommunityGalleries/g/Images/n/Versions/v}")},
    {"os-disk",
     "template: {osDisk: {diskSizeGB: 40, cachingType: ReadOnly, managedDisk: {storageAccountType: "
     "Premium_LRS,"
     " diskEncryptionSet: {id: /key}, securityProfile: {securityEncryptionType: "
     "VMGuestStateOnly}}}}",
     PROFILE("storageProfile: {osDisk: {diskSizeGB: 40, caching: ReadOnly, managedDisk: "
             "{storageAccountType: Premium_LRS,"
             " diskEncryptionSet: {id: /key}, securityProfile: {securityEncryptionType: "
             "VMGuestStateOnly}}}}")},
    {"data-disks",
     "template: {dataDisks: [{nameSuffix: a, diskSizeGB: 8, cachingType: None},"
     " {nameSuffix: b, diskSizeGB: 9, lun: 0, managedDisk: {storageAccountType: UltraSSD_LRS}}]}",
     "properties: {additionalCapabilities: {ultraSSDEnabled: true}, virtualMachineProfile: "
     "{storageProfile: {dataDisks: ["
     " {name: null, lun: 1, diskSizeGB: 8, createOption: Empty, caching: None}, {"
     "lun: 0}]}}}"},
    {"interfaces",
     "template: {networkInterfaces: [{privateIPConfigs: 2}, {subnetName: back, "
     "acceleratedNetworking: false}]}",
     PROFILE("networkProfile: {networkInterfaceConfigurations: [{name: web-nic-0, properties: "
             "{primary: true, enableIPForwarding: true,"
             " enableAcceleratedNetworking: true, ipConfigurations: [{name: ipConfig0, properties: "
             "{primary: true, " SUBNET(
                 "nodes") ","
                          " loadBalancerBackendAddressPools: [{id: " GROUP_ID
                          "/Microsoft.Network/loadBalancers/out/backendAddressPools/all}]}},"
                          " {name: ipConfig1, properties: {primary: false, "
                          "loadBalancerBackendAddressPools: null}},"
                          " {name: ipConfigv6, properties: {privateIPAddressVersion: IPv6}}]}},"
                          " {name: web-nic-1, properties: {primary: false, "
                          "enableAcceleratedNetworking: false,"
                          " ipConfigurations: [{properties: {" SUBNET(
                              "back") "}}, {name: ipConfigv6}]}}]}"),
     "azurecluster/shop",
     "spec: {networkSpec: {vnet: {cidrBlocks: [10.0.0.0/8, 'fd00::/48']}, nodeOutboundLB: {name: "
     "out, backendPool: {name: all}}}}"},
    {"unnamed-balancer", "",
     "tags: {drover-model: 04ffeb9f16313ee2}, " PROFILE(
         "networkProfile: {networkInterfaceConfigurations: [{properties: {ipConfigurations: [{"
         "properties: {loadBalancerBackendAddressPools: [{id: " GROUP_ID
         "/Microsoft.Network/loadBalancers/shop/backendAddressPools/"
         "shop-outboundBackendPool}]}}]}}]}"),
     "azurecluster/shop", "spec: {networkSpec: {nodeOutboundLB: {frontendIPsCount: 1}}}"},
    {"slow-size", "template: {vmSize: Standard_B2s}",
     PROFILE("networkProfile: {networkInterfaceConfigurations: [{properties: "
             "{enableAcceleratedNetworking: false}}]}")},
    {"user-identity",
     "identity: UserAssigned, userAssignedIdentities: [{providerID: 'azure://" GROUP_ID
     "/Microsoft.ManagedIdentity/userAssignedIdentities/a'}]",
     "identity: {type: UserAssigned, userAssignedIdentities: {" GROUP_ID
     "/Microsoft.ManagedIdentity/userAssignedIdentities/a: {}}}"},
    {"spot", "template: {spotVMOptions: {}}",
     PROFILE("priority: Spot, evictionPolicy: null, billingProfile: null")},
    {"ephemeral-spot",
     "template: {spotVMOptions: {maxPrice: '0.04'}, osDisk: {diffDiskSettings: {option: Local, "
     "placement: ResourceDisk}}}",
     PROFILE("evictionPolicy: Delete, billingProfile: {maxPrice: 0.04}, storageProfile: {osDisk: "
             "{caching: ReadOnly, diffDiskSettings: {option: Local, placement: ResourceDisk}}}")},
    {"no-diagnostics", "template: {diagnostics: {boot: {storageAccountType: Disabled}}}",
     PROFILE("diagnosticsProfile: {bootDiagnostics: {enabled: false}}")},
    {"own-diagnostics",
     "template: {diagnostics: {boot: {storageAccountType: UserManaged, userManaged: "
     "{storageAccountURI: 'https://s'}}}}",
     PROFILE("diagnosticsProfile: {bootDiagnostics: {enabled: true, storageUri: 'https://s'}}")},
    {"tags", "additionalTags: {a: pool}", "tags: {a: pool, b: cluster}", "azurecluster/shop",
     "spec: {additionalTags: {a: cluster, b: cluster}}"},
    {"notice", "template: {terminateNotificationTimeout: 7}",
     PROFILE("scheduledEventsProfile: {terminateNotificationProfile: {enable: true, "
             "notBeforeTimeout: PT7M}}")},
    {"extensions",
     "template: {disableVMBootstrapExtension: false, vmExtensions: [{name: E, publisher: P, "
     "version: '2.1', settings: {a: b}}]}",
     PROFILE("extensionProfile: {extensions: [{name: E, properties: {type: E, publisher: P, "
             "typeHandlerVersion: '2.1', settings: {a: b}}},"
             " {name: CAPZ.Linux.Bootstrapping, properties: {publisher: "
             "Microsoft.Azure.ContainerUpstream, typeHandlerVersion: '1.0'}}]}")},
    {"security",
     "template: {image: {id: /images/two},"
     " securityProfile: {encryptionAtHost: true, securityType: TrustedLaunch, "
     "uefiSettings: {secureBootEnabled: true, vTpmEnabled: false}}}",
     PROFILE("securityProfile: {encryptionAtHost: true, securityType: TrustedLaunch, uefiSettings: "
             "{secureBootEnabled: true, vTpmEnabled: false}}")},
    {"windows", "template: {osDisk: {osType: Windows}}",
     PROFILE("osProfile: {linuxConfiguration: null, windowsConfiguration: {enableAutomaticUpdates: "
             "false}}, storageProfile: {imageReference: {"
             "communityGalleryImageId: "
             "/CommunityGalleries/ClusterAPI-f72ceb4f-5159-4c26-a0fe-2ea738f0d019/Images/"
             "capi-win-2019-containerd/Versions/1.33.0}}"),
     "amp/web", "metadata: {annotations: {windowsServerVersion: windows-2019}}"},
};

static azure_fixture *pool_with(const char *spec, const char *object, const char *patch)
{
    azure_fixture *a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 1, spec);
    if (object != NULL)
        fixture_patch(a->f, object, "%s", patch);
    fixture_run(a->f);
    return a;
}

static void test_mapping(const void *row)
{
    const struct mapping *c = row;
    g_autoptr(azure_fixture) a = pool_with(c->spec, c->object, c->patch);
    fixture_settle(a->f);
    g_autofree char *wanted = g_strdup_printf("{%s}", c->in_azure);
    assert_holds(azure_call_arm(a, "GET", WEB, NULL), wanted);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
}

static void test_features_switch_off(void)
{
    g_autoptr(azure_fixture) a =
        pool_with("identity: SystemAssigned, template: {terminateNotificationTimeout: 7, "
                  "dataDisks: [{nameSuffix: a, diskSizeGB: 8}],"
                  " vmExtensions: [{name: E, publisher: P, version: '1'}]}",
                  NULL, NULL);
    fixture_restart(a->f);
    azure_settle(a);
    g_assert_cmpuint(
        fixture_count_mutations(
            a->f, "AssignRole "
                  "/subscriptions/sub/providers/Microsoft.Authorization/roleDefinitions/b24988ac"),
        ==, 1);
    fixture_patch(
        a->f, "amp/web",
        "spec: {identity: None, template: {terminateNotificationTimeout: null, dataDisks: "
        "null, vmExtensions: null}}");
    azure_settle(a);
    assert_holds(
        azure_call_arm(a, "GET", WEB, NULL),
        "{identity: null, " PROFILE(
            "storageProfile: {dataDisks: []}, extensionProfile: {extensions: []},"
            " scheduledEventsProfile: {terminateNotificationProfile: {enable: false}}") "}");
}

/* What only the cloud or the other objects can show to be wrong. */
static const struct mapping failures[] = {
    {"small-size", "template: {vmSize: Standard_B1s}",
     "spec.template.vmSize: in westeurope, Standard_B1s lacks the 2 vCPUs"},
    {"no-ephemeral-disk",
     "template: {vmSize: Standard_B2s, osDisk: {diffDiskSettings: {option: Local}}}",
     "osDisk.diffDiskSettings"},
    {"no-host-encryption",
     "template: {vmSize: Standard_B2s, securityProfile: {encryptionAtHost: true}}",
     "encryptionAtHost"},
    {"no-ultra-disk",
     "template: {vmSize: Standard_B2s, additionalCapabilities: {ultraSSDEnabled: true}}",
     "Ultra disks"},
    {"arm-on-default-image", "template: {vmSize: Standard_D2ps_v5}", "set spec.template.image"},
    {"generation-2-on-default-image", "template: {vmSize: Standard_D2ds_v6}",
     "lacks Hyper-V generation 1, which the default image needs; set spec.template.image"},
    {"no-such-zone", "", "failureDomains", "mp/web", "spec: {failureDomains: ['7']}"},
    {"unknown-size", "template: {vmSize: Huge}", "InvalidParameter: sku.name"},
    {"old-flexible", "orchestrationMode: Flexible", "1.26", "mp/web",
     "spec: {template: {spec: {version: v1.25.9}}}"},
    {"which-subnet", "", "networkInterfaces[0].subnetName", "azurecluster/shop",
     "spec: {networkSpec: {subnets: [{name: a, role: node}, {name: b, role: cluster}]}}"},
    {"unknown-cloud", "", "spec.azureEnvironment", "azurecluster/shop",
     "spec: {azureEnvironment: Mars}"},
    {"no-subscription", "", "spec.subscriptionID", "azurecluster/shop",
     "spec: {subscriptionID: null}"},
    {"slash-in-name", "", "cannot be a name", "azurecluster/shop", "spec: {resourceGroup: a/b}"},
};

static void test_failure(const void *row)
{
    const struct mapping *c = row;
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 1, c->spec);
    if (c->object != NULL)
        fixture_patch(a->f, c->object, "%s", c->patch);
    fixture_run_for(a->f, SECONDS(10));
    const char *message = tree_string(fixture_get(a->f, "amp/web"), "status.failureMessage");
    g_assert_nonnull(message);
    g_assert_nonnull(strstr(message, c->in_azure));
    g_assert_cmpint(a->launched, ==, 0);
}

static void test_refused_change_takes_nothing(void)
{
    g_autoptr(azure_fixture) a =
        pool_with("strategy: {rollingUpdate: {maxUnavailable: 1}}", NULL, NULL);
    fixture_patch(a->f, "amp/web", "spec: {platformFaultDomainCount: 3}");
    fixture_run_for(a->f, MINUTES(50));
    g_assert_nonnull(strstr(tree_string(fixture_get(a->f, "amp/web"), "status.failureMessage"),
                            "PropertyChangeNotAllowed"));
    fixture_patch(a->f, "amp/web", "spec: {platformFaultDomainCount: null}");
    azure_settle(a);
    assert_holds(fixture_get(a->f, "amp/web"), "status: {failureReason: null}");
    g_assert_cmpint(a->ended, ==, 0);
}

#define SET                                                                                \
    "{kind: AzureMachinePool, spec: {location: a, template: {vmSize: b, osDisk: {osType: " \
    "Linux}}}}"
#define LIVE_SET_WITH(status)                                                                      \
    "{kind: AzureMachinePool, status: {" status "}, spec: {providerID: 'azure:///a', location: a," \
    " platformFaultDomainCount: 1, template: {vmSize: b, spotVMOptions: {evictionPolicy: Delete}," \
    " osDisk: {osType: Linux, managedDisk: {storageAccountType: Premium_LRS}}, dataDisks: ["       \
    " {nameSuffix: a, diskSizeGB: 4, managedDisk: {storageAccountType: Premium_LRS}}]}}}"
#define LIVE_SET LIVE_SET_WITH("")
#define STUCK_SET                                                              \
    LIVE_SET_WITH("conditions: [{type: ScaleSetModelUpdated, status: 'False'," \
                  " lastTransitionTime: '2030-01-07T00:00:00Z'}]")
#define AKS "{kind: AzureManagedMachinePool, spec: {mode: User, sku: a}}"

static const struct admission {
    const char *base;
    bool is_update;
    const char *spec, *refused; /* The field that is named, or NULL if all is well. */
} admissions[] = {
    {SET, false, "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0}}",
     "spec.strategy.rollingUpdate:"},
    {SET, false, "strategy: {rollingUpdate: {maxSurge: half}}", "maxSurge"},
    {SET, false, "template: {terminateNotificationTimeout: 4}", "terminateNotificationTimeout"},
    {SET, false, "template: {osDisk: {diskSizeGB: 2049}}", "diskSizeGB"},
    {SET, false,
     "template: {osDisk: {diffDiskSettings: {option: Local}, managedDisk: {diskEncryptionSet: {id: "
     "a}}}}",
     "diskEncryptionSet"},
    {SET, false, "template: {subnetName: a, networkInterfaces: [{}]}", "subnetName"},
    {SET, false, "template: {image: {}}", "spec.template.image"},
    {SET, false, "template: {image: {id: /a, computeGallery: {gallery: a, name: b, version: c}}}",
     "spec.template.image"},
    {SET, false, "template: {sshPublicKey: ssh-rsa AAAA}", "sshPublicKey"},
    {SET, false, "template: {spotVMOptions: {maxPrice: 1Gi}}", "maxPrice"},
    {SET, false,
     "template: {dataDisks: [{nameSuffix: a, diskSizeGB: 4}, {nameSuffix: a, diskSizeGB: 4}]}",
     "dataDisks[1]"},
    {SET, false, "template: {diagnostics: {boot: {storageAccountType: UserManaged}}}",
     "userManaged"},
    {SET, false, "identity: UserAssigned", "userAssignedIdentities"},
    {SET, false, "identity: UserAssigned, userAssignedIdentities: [{providerID: a}]",
     "[0].providerID"},
    {SET, false, "systemAssignedIdentityRole: {scope: /a}", "systemAssignedIdentityRole"},
    {SET, false, "additionalTags: {drover-store: a}", "additionalTags"},
    {SET, true, "location: b", "spec.location"},
    {SET, true, "orchestrationMode: Flexible", "orchestrationMode"},
    {SET, true, "template: {vmSize: c}", NULL},
    {SET, false, "orchestrationMode: Flexible, identity: SystemAssigned", "spec.identity"},
    {SET, true, "template: {spotVMOptions: {}}", NULL},
    {LIVE_SET, true, "template: {spotVMOptions: null}", "spotVMOptions: Azure cannot change"},
    {LIVE_SET, true, "template: {spotVMOptions: {evictionPolicy: Deallocate}}", "evictionPolicy"},
    {LIVE_SET, true, "template: {spotVMOptions: {maxPrice: '0.1'}}", NULL},
    {LIVE_SET, true, "platformFaultDomainCount: 2", "platformFaultDomainCount"},
    {LIVE_SET, true, "template: {osDisk: {managedDisk: {storageAccountType: Standard_LRS}}}",
     "osDisk.managedDisk.storageAccountType"},
    {LIVE_SET, true,
     "template: {dataDisks: [{nameSuffix: a, diskSizeGB: 4,"
     " managedDisk: {storageAccountType: Standard_LRS}}]}",
     "dataDisks[0].managedDisk.storageAccountType"},
    {STUCK_SET, true, "template: {spotVMOptions: null}", NULL},
    {"{kind: AzureManagedMachinePool, spec: {mode: User, sku: a, scaleSetPriority: Spot}}", true,
     "spotMaxPrice: '0.05'", "spotMaxPrice"},
    {AKS, false, "name: Has-Dash", "spec.name"},
    {AKS, false, "name: toolong, osType: Windows", "spec.name"},
    {AKS, false, "mode: System, osType: Windows", "spec.osType"},
    {AKS, false, "mode: System, scaleSetPriority: Spot", "scaleSetPriority"},
    {AKS, false, "mode: System, scaling: {minSize: 0, maxSize: 1}", "minSize"},
    {AKS, false, "scaling: {minSize: 2, maxSize: 1}", "maxSize"},
    {AKS, false, "maxPods: 9", "maxPods"},
    {AKS, false, "nodeLabels: {kubernetes.azure.com/a: b}", "nodeLabels"},
    {AKS, false, "nodePublicIPPrefixID: /a", "nodePublicIPPrefixID"},
    {AKS, false, "kubeletConfig: {cpuCfsQuotaPeriod: 1s}", "cpuCfsQuotaPeriod"},
    {AKS, false, "kubeletConfig: {imageGcLowThreshold: 9, imageGcHighThreshold: 8}",
     "imageGcLowThreshold"},
    {AKS, false, "kubeletConfig: {allowedUnsafeSysctls: [vm.swappiness]}", "allowedUnsafeSysctls"},
    {AKS, false, "linuxOSConfig: {swapFileSizeMB: 1}", "swapFileSizeMB"},
    {AKS, false, "linuxOSConfig: {sysctls: {netIpv4IPLocalPortRange: 50000 40000}}",
     "netIpv4IPLocalPortRange"},
    {AKS, false, "asoManagedClustersAgentPoolPatches: ['{']", "must be a merge patch"},
    {AKS, false, "asoManagedClustersAgentPoolPatches: ['osSKU: AzureLinux']",
     "must be a merge patch"},
    {AKS, false, "asoManagedClustersAgentPoolPatches: ['spec: {cOunt: 0}']", "spec.replicas"},
    {AKS, false, "asoManagedClustersAgentPoolPatches: ['spec: {podSubnetReference: {name: pods}}']",
     "needs an armId"},
    {AKS, false, "asoManagedClustersAgentPoolPatches: ['spec: {upgradeSettings: {maxSurge: 3}}']",
     "must be a string"},
    {AKS, true, "sku: b", "spec.sku"},
    {AKS, true, "name: other", "spec.name"},
    {AKS, true, "osDiskSizeGB: 30", "osDiskSizeGB"},
    {AKS, true, "availabilityZones: ['1']", "availabilityZones"},
    {AKS, true, "kubeletConfig: {podMaxPids: 9}", "kubeletConfig"},
    {AKS, true,
     "osDiskSizeGB: 0, enableFIPS: false, scaleSetPriority: Regular, availabilityZones: []", NULL},
    {AKS, true, "mode: System, subnetName: a, nodeLabels: {a: b}", NULL},
};

static void test_admission(void)
{
    for (const struct admission *c = admissions; c < admissions + G_N_ELEMENTS(admissions); c++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *yaml = g_strdup_printf("spec: {%s}", c->spec);
        json_auto_t *patch = yaml_parse(yaml, strlen(yaml), NULL);
        json_auto_t *old = yaml_parse(c->base, strlen(c->base), NULL);
        tree_set_string(old, "apiVersion", INFRASTRUCTURE_GROUP "/v1beta1");
        tree_set_string(old, "metadata.name", "web");
        g_assert_true(api_admit(old, NULL, &(admission_context){0}, NULL));
        json_auto_t *object = json_deep_copy(old);
        patch_apply(object, patch);
        api_admit(object, c->is_update ? old : NULL, &(admission_context){0}, &error);
        if (c->refused == NULL)
            g_assert_no_error(error);
        else if (error == NULL || strstr(error->message, c->refused) == NULL)
            g_error("%s: %s", c->spec, error != NULL ? error->message : "admitted");
    }
}

/* The specified schemas: every field must be seen with a value, at the specified version. */

static void note_paths(json_t *seen, const char *path, const json_t *value)
{
    json_object_set_new(seen, path, json_true());
    tree_each(item, value)
        note_paths(seen, path, item);
    tree_each_member(key, member, value) {
        g_autofree char *below = g_strconcat(path, ".", key, NULL);
        note_paths(seen, below, member);
    }
}

typedef struct {
    const char *kind, *version;
    json_t *seen;
} walk;

static void note_objects(fixture *f, void *data)
{
    walk *w = data;
    tree_each(object, fixture_list(f, w->kind)) {
        json_auto_t *old = api_convert(object, w->version, &(admission_context){0}, NULL);
        note_paths(w->seen, "", old);
    }
}

static void assert_all_seen(const json_t *schema, const char *path, const json_t *seen)
{
    /* These are in every object reference, and mean nothing in one to a Node. */
    static const char *const meaningless[] = {".status.nodeRef.fieldPath",
                                              ".status.nodeRef.namespace",
                                              ".status.nodeRef.resourceVersion", NULL};
    if (json_object_get(seen, path) == NULL && !g_strv_contains(meaningless, path))
        g_error("%s never had a value", path);
    const json_t *items = tree_get(schema, "items");
    tree_each_member(key, field, tree_get(items != NULL ? items : schema, "properties")) {
        g_autofree char *below = g_strconcat(path, ".", key, NULL);
        assert_all_seen(field, below, seen);
    }
}

static json_t *specification(const char *name)
{
    g_autofree char *path = g_test_build_filename(G_TEST_DIST, "..", "shared", "spec", name, NULL);
    g_autofree char *text = NULL;
    gsize length = 0;
    if (g_file_get_contents(path, &text, &length, NULL))
        return yaml_parse(text, length, NULL);
    g_test_skip("the specified schemas are not beside the repository");
    return NULL;
}

static void test_walk_pool_machine(void)
{
    json_auto_t *schema = specification("azuremachinepoolmachine.json");
    if (schema == NULL)
        return;
    json_auto_t *seen = json_object();
    walk w = {"ampm", "v1alpha4", seen};
    g_autoptr(azure_fixture) a = pool_with("", NULL, NULL);
    fixture_on_change(a->f, note_objects, &w);
    sim_azure_set_state(a->cloud, INSTANCE("web", "0"), "Failed");
    azure_settle(a);
    assert_all_seen(schema, "", seen);
}

static void test_walk_managed_pool(void)
{
    json_auto_t *definition = specification("azuremanagedmachinepool.yaml");
    tree_each(version, tree_get(definition, "spec.versions")) {
        json_auto_t *seen = json_object();
        walk w = {"ammp", tree_string(version, "name"), seen};
        g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
        azure_add_aks_pool(a, "web", 1, "osDiskSizeGB: 0");
        fixture_on_change(a->f, note_objects, &w);
        azure_settle(a);
        fixture_apply(a->f,
                      "{apiVersion: " INFRASTRUCTURE_GROUP
                      "/%s, kind: AzureManagedMachinePool, metadata: {name: web},"
                      " spec: {mode: System, sku: Standard_D2s_v3, osDiskSizeGB: 0}}",
                      w.version);
        azure_settle(a);
        assert_holds(azure_call_arm(a, "GET", POOL_ID("web"), NULL),
                     "properties: {mode: System, vmSize: Standard_D2s_v3, osDiskSizeGB: 128}");
        fixture_patch(a->f, "mp/web", "spec: {replicas: 0}");
        fixture_run(a->f);
        assert_all_seen(tree_get(version, "schema.openAPIV3Schema"), "", seen);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(mappings); i++) {
        g_autofree char *name = g_strconcat("/mapping/", mappings[i].name, NULL);
        g_test_add_data_func(name, &mappings[i], test_mapping);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
        g_autofree char *name = g_strconcat("/failure/", failures[i].name, NULL);
        g_test_add_data_func(name, &failures[i], test_failure);
    }
    g_test_add_func("/features-switch-off", test_features_switch_off);
    g_test_add_func("/refused-change-takes-nothing", test_refused_change_takes_nothing);
    g_test_add_func("/admission", test_admission);
    g_test_add_func("/specified/pool-machine", test_walk_pool_machine);
    g_test_add_func("/specified/managed-pool", test_walk_managed_pool);
    return g_test_run();
}
