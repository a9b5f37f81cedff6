/* Scale sets and AKS pools that somebody else made through Azure's own API: imported, adopted,
 * upgraded and orphaned. */
#include <string.h>

#include "azure_fixture.h"
#include "base/patch.h"
#include "base/yaml.h"
#include "importing.h"
#include "web.h"

#define NETWORK "/subscriptions/sub/resourceGroups/Net/providers/Microsoft.Network"
#define SUBNET NETWORK "/virtualNetworks/hub/subnets/nodes"
#define AKS GROUP_ID "/Microsoft.ContainerService/managedClusters/Prod_1"
#define PROFILE "properties.virtualMachineProfile"
#define IN_PROFILE(yaml) "properties: {virtualMachineProfile: {" yaml "}}"
#define ADDRESS(name, more) "{name: " name ", properties: {subnet: {id: " SUBNET "}" more "}}"

static const import_request own_cluster = {"Shop", "prod"};
static const import_request aks_cluster = {"Shop", "Prod_1", .is_managed = true};

static void merge(json_t *body, const char *yaml)
{
    g_autofree char *braced = g_strdup_printf("{%s}", yaml);
    g_autoptr(GError) error = NULL;
    json_auto_t *patch = yaml_parse(braced, strlen(braced), &error);
    g_assert_no_error(error);
    patch_apply(body, patch);
}

static void merge_some(GRand *dice, json_t *body, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (dice_chance(dice, 35))
            merge(body, choices[i]);
    }
}

static void put(azure_fixture *t, const char *id, const json_t *body)
{
    g_autofree char *text = tree_dump(body);
    azure_call_arm(t, "PUT", id, text);
    fixture_run_for(t->f, MINUTES(4));
}

/* A new tree, without what changes with every write, and without `changed`, which ends in NULL. */
static json_t *settings_of(const json_t *resource, const char *const *changed)
{
    json_t *copy = tree_copy(resource);
    tree_set(copy, "etag", NULL);
    tree_set(copy, "properties.eTag", NULL);
    for (; *changed != NULL; changed++)
        tree_set(copy, *changed, NULL);
    return copy;
}

static void assert_same_but(const json_t *before, const json_t *after, const char *const *changed)
{
    json_auto_t *old = settings_of(before, changed), *now = settings_of(after, changed);
    assert_unchanged(old, now);
}
#define ASSERT_SAME_BUT(before, after, ...) \
    assert_same_but(before, after, (const char *const[]){__VA_ARGS__, NULL})

static void orphan_all(azure_fixture *t, const char *cluster)
{
    int ended = t->ended;
    web_annotate(t->f, cluster, "drover/orphan", "true");
    fixture_run(t->f);
    g_assert_cmpuint(fixture_count(t->f, "mp") + fixture_count(t->f, "machines"), ==, 0);
    g_assert_cmpint(t->ended, ==, ended);
}

/* Scale sets */

static json_t *plain_set(int capacity)
{
    json_t *body = json_pack("{s{ss si}}", "sku", "name", "Standard_D2s_v3", "capacity", capacity);
    merge(
        body,
        "location: westeurope, tags: {kubernetes.io_cluster_prod: owned},"
        "properties: {overprovision: false, upgradePolicy: {mode: Manual}, virtualMachineProfile: {"
        " osProfile: {computerNamePrefix: host, adminUsername: ops, adminPassword: hunter2, "
        "customData: am9pbg==},"
        " diagnosticsProfile: {bootDiagnostics: {enabled: false}},"
        " storageProfile: {imageReference: {publisher: acme, offer: k8s, sku: node, version: "
        "1.0.0},"
        "  osDisk: {osType: Linux, createOption: FromImage, caching: ReadWrite}},"
        " networkProfile: {networkInterfaceConfigurations: [{name: eth, properties: {primary: true,"
        "  enableAcceleratedNetworking: false, ipConfigurations: [" ADDRESS("ip", "") "]}}]}}}");
    return body;
}

static const char *const set_choices[] = {
    "zones: ['1', '2'], properties: {zoneBalance: true}",
    "tags: {team: '${shop}', cluster-autoscaler-enabled: 'false'}",
    "identity: {type: UserAssigned, userAssignedIdentities: {" GROUP_ID
    "/Microsoft.ManagedIdentity/userAssignedIdentities/nodes: {}}}",
    "properties: {singlePlacementGroup: true, scaleInPolicy: {rules: [OldestVM]}}",
    "properties: {automaticRepairsPolicy: {enabled: true}, additionalCapabilities: "
    "{hibernationEnabled: false}}",
    "properties: {orchestrationMode: Flexible, platformFaultDomainCount: 1, overprovision: null, "
    "upgradePolicy: null}",
    IN_PROFILE("priority: Spot, evictionPolicy: Delete, billingProfile: {maxPrice: 0.125}"),
    IN_PROFILE("licenseType: RHEL_BYOS, userData: ZGF0YQ=="),
    IN_PROFILE("diagnosticsProfile: {bootDiagnostics: {enabled: true, storageUri: "
               "'https://logs.example'}}"),
    IN_PROFILE("securityProfile: {securityType: TrustedLaunch, uefiSettings: {secureBootEnabled: "
               "true, vTpmEnabled: false}}"),
    IN_PROFILE("scheduledEventsProfile: {terminateNotificationProfile: {enable: true, "
               "notBeforeTimeout: PT7M}}"),
    IN_PROFILE("extensionProfile: {extensions: [{name: agent, properties: {publisher: acme, type: "
               "Agent, settings: {level: 3}}}]}"),
    IN_PROFILE("osProfile: {linuxConfiguration: {provisionVMAgent: true, ssh: {publicKeys: [{path: "
               "/k, keyData: ssh-rsa AAAA}]}}}"),
    IN_PROFILE("storageProfile: {dataDisks: [{lun: 3, createOption: Empty, diskSizeGB: 32, "
               "diskIOPSReadWrite: 500}],"
               " osDisk: {diskSizeGB: 64, writeAcceleratorEnabled: false, managedDisk: "
               "{storageAccountType: Premium_LRS}}}"),
    IN_PROFILE(
        "networkProfile: {networkInterfaceConfigurations: [{name: eth, properties: {primary: true,"
        " enableAcceleratedNetworking: true, enableIPForwarding: false, networkSecurityGroup: "
        "{id: " NETWORK "/networkSecurityGroups/n},"
        " ipConfigurations: [" ADDRESS(
            "a",
            ", loadBalancerBackendAddressPools: [{id: " NETWORK
            "/loadBalancers/l/backendAddressPools/p}]") ", " ADDRESS("b", "") "]}}, {name: second, "
                                                                              "properties: "
                                                                              "{ipConfigurations: "
                                                                              "[" ADDRESS(
                                                                                  "c", "") "]}}]}"),
    "plan: {publisher: acme, product: k8s, name: node}",
};

static void random_scale_sets_keep_their_settings(const void *seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autoptr(azure_fixture) t = azure_fixture_new(GPOINTER_TO_UINT(seed), false);
    const char *id = dice_pick(dice, SET_ID("web"), SET_ID("Web_Nodes.1"));
    int machines = g_rand_int_range(dice, 0, 4);
    json_auto_t *body = plain_set(machines);
    merge_some(dice, body, set_choices, G_N_ELEMENTS(set_choices));
    put(t, id, body);
    if (dice_chance(dice, 30))
        azure_call_arm(t, "PATCH", id,
                       IN_PROFILE("storageProfile: {imageReference: {publisher: acme, offer: k8s, "
                                  "sku: node, version: 1.1.0}}"));
    fixture_run_for(t->f, MINUTES(1));
    const json_t *before = azure_call_arm(t, "GET", id, NULL);
    g_autofree char *custom_data = g_strdup(sim_azure_custom_data_digest(t->cloud, id));

    int writes = t->faults->writes;
    const import_result *imported = fixture_import(t->f, "azure", own_cluster);
    g_assert_cmpuint(imported->groups->len, ==, 1);
    g_assert_cmpint(t->faults->writes, ==, writes);
    fixture_adopt(t->f, imported, false, machines);
    ASSERT_SAME_BUT(before, azure_call_arm(t, "GET", id, NULL), "tags.drover-store",
                    "tags.drover-owner", "tags.drover-model");
    g_assert_cmpint(t->launched, ==, machines);

    fixture_patch(t->f, fixture_name(t->f, json_array_get(fixture_list(t->f, "amp"), 0)),
                  "spec: {template: {image: {marketplace: {version: 2.0.0}}}}");
    azure_settle(t);
    g_assert_cmpint(t->ended, ==, machines);
    orphan_all(t, "cluster/prod");
    const json_t *after = azure_call_arm(t, "GET", id, NULL);
    g_assert_cmpstr(tree_string(after, PROFILE ".storageProfile.imageReference.version"), ==,
                    "2.0.0");
    ASSERT_SAME_BUT(before, after, PROFILE ".storageProfile.imageReference.version");
    g_assert_cmpstr(sim_azure_custom_data_digest(t->cloud, id), ==, custom_data);
}

static const struct unsafe_case {
    const char *name, *settings, *reason;
} unsafe_sets[] = {
    {"untagged", "tags: null", "--group"},
    {"of-aks", "tags: {aks-managed-poolName: system}", "AKS runs it"},
    {"overprovisions", "properties: {overprovision: true}", "overprovisions"},
    {"upgrades-itself", "properties: {upgradePolicy: {mode: Rolling}}", "upgrade mode Rolling"},
    {"upgrades-its-os",
     "properties: {upgradePolicy: {automaticOSUpgradePolicy: {enableAutomaticOSUpgrade: true}}}",
     "OS upgrades"},
    {"managed-already", "tags: {drover-store: x, drover-owner: default/web}", "as default/web"},
};

static void an_unsafe_set_is_left_out(const void *row)
{
    const struct unsafe_case *c = row;
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    json_auto_t *body = plain_set(1);
    merge(body, c->settings);
    put(t, SET_ID("web"), body);
    const import_result *imported = fixture_import(t->f, "azure", own_cluster);
    g_assert_cmpuint(imported->groups->len, ==, 0);
    g_assert_nonnull(import_warning(imported, c->reason));
}

static void a_set_with_a_stopped_instance_is_left_out(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    json_auto_t *body = plain_set(2);
    put(t, SET_ID("web"), body);
    sim_azure_set_power(t->cloud, INSTANCE("web", "0"), "deallocated");
    g_assert_nonnull(import_warning(fixture_import(t->f, "azure", own_cluster), "would replace"));
}

static void azures_autoscale_keeps_the_size(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    json_auto_t *body = plain_set(1);
    put(t, SET_ID("web"), body);
    azure_call_arm(
        t, "PUT", GROUP_ID "/Microsoft.Insights/autoscalesettings/cpu",
        "properties: {enabled: true, profiles: [], targetResourceUri: " SET_ID("WEB") "}");
    fixture_adopt(t->f, fixture_import(t->f, "azure", own_cluster), false, 1);
    azure_call_arm(t, "PATCH", SET_ID("web"), "sku: {capacity: 3}");
    fixture_run(t->f);
    g_assert_cmpint(tree_int(fixture_get(t->f, "mp/web"), "spec.replicas", 0), ==, 3);
    g_assert_cmpint(t->ended, ==, 0);
}

/* AKS pools */

static const char *const pool_choices[] = {
    "enableAutoScaling: true, minCount: 1, maxCount: 5",
    "nodeLabels: {team: shop, kubernetes.azure.com/role: agent}",
    "nodeTaints: ['gpu=true:NoSchedule', 'bare:NoExecute', 'empty=:PreferNoSchedule']",
    "tags: {cost: '${centre}', Terraform: 'true'}",
    "availabilityZones: ['3', '1'], maxPods: 30",
    "osDiskType: Ephemeral, osDiskSizeGB: 48, kubeletDiskType: Temporary",
    "osSKU: AzureLinux, upgradeSettings: {maxSurge: 33%, drainTimeoutInMinutes: 45}",
    "scaleDownMode: Deallocate, enableFIPS: true, enableEncryptionAtHost: true",
    "kubeletConfig: {cpuManagerPolicy: static, podMaxPids: 4096}",
    "linuxOSConfig: {sysctls: {netIpv4TcpFinTimeout: 30, netIpv4IpLocalPortRange: 20000 60000}}",
    "networkProfile: {allowedHostPorts: [{portStart: 80}]}, workloadRuntime: KataVmIsolation",
};

static void random_aks_pools_keep_their_settings(const void *seed)
{
    static const char *const ids[] = {AKS "/agentPools/system", AKS "/agentPools/user1"};
    g_autoptr(GRand) dice = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    g_autoptr(azure_fixture) t = azure_fixture_new(GPOINTER_TO_UINT(seed), false);
    t->drains_by_itself = true;
    azure_call_arm(t, "PUT", AKS, "properties: {kubernetesVersion: 1.34.1}");
    const char *subnets = dice_pick(dice, "", "vnetSubnetID: " SUBNET,
                                    "vnetSubnetID: " SUBNET ", podSubnetID: " SUBNET "-pods");
    const json_t *before[G_N_ELEMENTS(ids)];
    int machines = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        int count = g_rand_int_range(dice, 1, 4);
        json_t *pool = json_pack("{ss ss si}", "vmSize", "Standard_D4ds_v5", "mode",
                                 i == 0 ? "System" : "User", "count", count);
        merge(pool, subnets);
        merge_some(dice, pool, pool_choices, G_N_ELEMENTS(pool_choices));
        if (i > 0 && dice_chance(dice, 40))
            merge(pool, dice_pick(dice, "scaleSetPriority: Spot, spotMaxPrice: -1",
                                  "scaleSetPriority: Spot, spotMaxPrice: 0.05"));
        json_auto_t *body = json_pack("{so}", "properties", pool);
        put(t, ids[i], body);
        before[i] = azure_call_arm(t, "GET", ids[i], NULL);
        machines += count;
    }

    const import_result *imported = fixture_import(t->f, "azure", aks_cluster);
    g_assert_cmpuint(imported->groups->len, ==, G_N_ELEMENTS(ids));
    fixture_adopt(t->f, imported, false, machines);
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ASSERT_SAME_BUT(before[i], azure_call_arm(t, "GET", ids[i], NULL),
                        "properties.tags.drover-store", "properties.tags.drover-owner");
    g_assert_cmpint(t->launched, ==, machines);

    tree_each(pool, fixture_list(t->f, "mp"))
        fixture_patch(t->f, fixture_name(t->f, pool),
                      "spec: {template: {spec: {version: v1.34.1}}}");
    azure_settle(t);
    g_assert_cmpint(t->ended, ==, machines);
    orphan_all(t, "cluster/prod-1");
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++)
        ASSERT_SAME_BUT(before[i], azure_call_arm(t, "GET", ids[i], NULL),
                        "properties.orchestratorVersion", "properties.currentOrchestratorVersion");
}

static void a_pool_whose_operation_was_aborted_is_left_out(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    azure_call_arm(t, "PUT", AKS "/agentPools/web", "properties: {vmSize: Standard_D4ds_v5}");
    azure_call_arm(t, "POST", AKS "/agentPools/web/abort", NULL);
    g_assert_nonnull(import_warning(fixture_import(t->f, "azure", aks_cluster), "Canceled"));
}

static void a_set_is_adopted_only_where_its_nodes_are(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    json_auto_t *body = plain_set(2);
    put(t, SET_ID("web"), body);
    fixture_adopt_through_wrong_cluster(t->f, fixture_import(t->f, "azure", own_cluster), 2);
}

static void a_pool_is_adopted_only_where_its_nodes_are(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    azure_call_arm(t, "PUT", AKS "/agentPools/web",
                   "properties: {vmSize: Standard_D4ds_v5, count: 2}");
    fixture_run_for(t->f, MINUTES(10));
    fixture_adopt_through_wrong_cluster(t->f, fixture_import(t->f, "azure", aks_cluster), 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_seeded_tests("random-sets", 16, random_scale_sets_keep_their_settings);
    add_seeded_tests("random-pools", 12, random_aks_pools_keep_their_settings);
    for (size_t i = 0; i < G_N_ELEMENTS(unsafe_sets); i++) {
        g_autofree char *name = g_strconcat("/left-out/", unsafe_sets[i].name, NULL);
        g_test_add_data_func(name, &unsafe_sets[i], an_unsafe_set_is_left_out);
    }
    ADD_TEST(a_set_with_a_stopped_instance_is_left_out);
    ADD_TEST(azures_autoscale_keeps_the_size);
    ADD_TEST(a_pool_whose_operation_was_aborted_is_left_out);
    ADD_TEST(a_set_is_adopted_only_where_its_nodes_are);
    ADD_TEST(a_pool_is_adopted_only_where_its_nodes_are);
    return g_test_run();
}
