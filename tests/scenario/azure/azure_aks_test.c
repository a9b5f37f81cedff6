/* AKS agent pools from creation to deletion. */
#include "azure_fixture.h"
#include "providers/azure/client/call.h"
#include "providers/azure/client/service.h"
#include "store/call.h"

#define WEB POOL_ID("web")

static azure_fixture *running_pool(int replicas, const char *spec)
{
    azure_fixture *a = azure_fixture_new(1, true);
    azure_add_aks_pool(a, "web", replicas, spec);
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
    return a;
}

static json_t *in_aks(azure_fixture *a)
{
    return tree_get(azure_call_arm(a, "GET", WEB, NULL), "properties");
}

/* Settles, and says how many writes that took. */
static size_t writes_for(azure_fixture *a, const char *object, const char *patch)
{
    size_t before = json_array_size(fixture_mutations(a->f));
    fixture_patch(a->f, object, "%s", patch);
    azure_settle(a);
    fixture_run_for(a->f, MINUTES(30));
    return json_array_size(fixture_mutations(a->f)) - before;
}

static void test_creation_and_scaling(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "osDiskSizeGB: 0");
    assert_holds(in_aks(a), "{count: 2, mode: User, vmSize: Standard_D2s_v3, osDiskSizeGB: 128,"
                            " orchestratorVersion: 1.33.0, vnetSubnetID: null}");
    assert_holds(fixture_get(a->f, "ammp/web"),
                 "status: {ready: true, replicas: 2, errorReason: null}");
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 4}"), ==, 1);
    assert_holds(fixture_get(a->f, "mp/web"), "status: {readyReplicas: 4}");
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 0}"), ==, 1);
    assert_holds(fixture_get(a->f, "ammp/web"),
                 "{spec: {providerIDList: null}, status: {replicas: 0}}");
    g_assert_cmpuint(fixture_count(a->f, "nodes"), ==, 0);
}

static void test_every_field(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    fixture_patch(
        a->f, "amcp/shop",
        "spec: {virtualNetwork: {name: net, resourceGroup: wires, subnet: {name: nodes}}}");
    azure_add_aks_pool(
        a, "named-otherwise", 1,
        "name: web, osDiskSizeGB: 64, osDiskType: Ephemeral, osType: Windows, maxPods: 30,"
        " availabilityZones: ['2', '1'], scaleDownMode: Deallocate, scaleSetPriority: Spot,"
        " spotMaxPrice: 50m, enableNodePublicIP: true, nodePublicIPPrefixID: /prefix, "
        "enableUltraSSD: true,"
        " enableFIPS: true, enableEncryptionAtHost: true, kubeletDiskType: Temporary,"
        " additionalTags: {team: a}, nodeLabels: {a: b}, taints: [{key: k, value: '', effect: "
        "NoExecute}],"
        " scaling: {minSize: 2, maxSize: 3}, kubeletConfig: {failSwapOn: false, podMaxPids: 9},"
        " linuxOSConfig: {swapFileSizeMB: 5, sysctls: {netIpv4TCPkeepaliveIntvl: 7, vmSwappiness: "
        "0,"
        " netIpv4IPLocalPortRange: 32768 60999}}");
    azure_settle(a);
    assert_holds(
        in_aks(a),
        "{type: VirtualMachineScaleSets, osDiskSizeGB: 64, osDiskType: Ephemeral, osType: Windows,"
        " maxPods: 30, availabilityZones: ['2', '1'], scaleDownMode: Deallocate, scaleSetPriority: "
        "Spot,"
        " spotMaxPrice: 0.05, enableNodePublicIP: true, nodePublicIPPrefixID: /prefix, "
        "enableUltraSSD: true,"
        " enableFIPS: true, enableEncryptionAtHost: true, kubeletDiskType: Temporary, tags: {team: "
        "a},"
        " nodeLabels: {a: b}, nodeTaints: ['k=:NoExecute', "
        "'kubernetes.azure.com/scalesetpriority=spot:NoSchedule'],"
        " enableAutoScaling: true, minCount: 2, maxCount: 3, count: 2,"
        " kubeletConfig: {failSwapOn: false, podMaxPids: 9}, linuxOSConfig: {swapFileSizeMB: 5, "
        "sysctls: {"
        " netIpv4TcpkeepaliveIntvl: 7, vmSwappiness: 0, netIpv4IpLocalPortRange: 32768 60999}},"
        " vnetSubnetID: "
        "/subscriptions/sub/resourceGroups/wires/providers/Microsoft.Network/virtualNetworks/net/"
        "subnets/nodes}");
    assert_holds(fixture_get(a->f, "ammp/named-otherwise"), "spec: {subnetName: nodes}");
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
}

static void test_idle_cost(const void *size)
{
    g_autoptr(azure_fixture) a = running_pool(GPOINTER_TO_INT(size), "");
    sim_azure_faults before = *a->faults;
    guint64 writes = fixture_writes(a->f);
    fixture_run_for(a->f, 10 * MINUTES(2));
    g_assert_cmpint(a->faults->reads - before.reads, ==,
                    10 * (2 + 1)); /* The 1 is the tenant's read. */
    g_assert_cmpint(a->faults->writes, ==, before.writes);
    g_assert_cmpuint(fixture_writes(a->f), ==, writes);
}

static void test_others_changes_stay(void)
{
    g_autoptr(azure_fixture) a = running_pool(
        2, "scaleSetPriority: Spot, spotMaxPrice: -1, scaling: {minSize: 0, maxSize: 9}");
    json_auto_t *body =
        json_pack("{s{si sO}}", "properties", "count", 5, "tags", tree_get(in_aks(a), "tags"));
    tree_set_string(body, "properties.tags.policy", "added");
    g_autofree char *text = tree_dump(body);
    azure_call_arm(a, "PUT", WEB, text);
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
    assert_holds(fixture_get(a->f, "mp/web"),
                 "{metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: 'true'}},"
                 " spec: {replicas: 5}, status: {readyReplicas: 5}}");

    g_assert_cmpuint(writes_for(a, "ammp/web", "spec: {nodeLabels: {a: b}}"), ==, 1);
    assert_holds(in_aks(a),
                 "{count: 5, tags: {policy: added}, nodeLabels: {a: b, "
                 "kubernetes.azure.com/scalesetpriority: spot},"
                 " nodeTaints: ['kubernetes.azure.com/scalesetpriority=spot:NoSchedule']}");
    g_assert_cmpuint(writes_for(a, "ammp/web", "spec: {scaling: null}"), ==, 1);
    assert_holds(in_aks(a), "{count: 5, enableAutoScaling: false, minCount: null}");
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 1}"), ==, 1);
    assert_holds(in_aks(a), "count: 1");
}

static void test_removal_settles(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "nodeLabels: {a: b}, additionalTags: {team: a}, "
                                                 "taints: [{key: k, value: v, effect: NoSchedule},"
                                                 " {key: l, value: v, effect: NoSchedule}]");
    g_assert_cmpuint(writes_for(a, "ammp/web",
                                "spec: {taints: [{key: l, value: v, effect: NoSchedule},"
                                " {key: k, value: v, effect: NoSchedule}]}"),
                     ==, 0);
    g_assert_cmpuint(writes_for(a, "ammp/web", "spec: {nodeLabels: null}"), ==, 1);
    g_assert_cmpuint(writes_for(a, "ammp/web", "spec: {taints: null}"), ==, 1);
    g_assert_cmpuint(writes_for(a, "ammp/web", "spec: {additionalTags: null}"), ==, 1);
    assert_holds(in_aks(a), "{nodeLabels: null, nodeTaints: null, tags: {team: null}}");
}

static void test_versions(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {template: {spec: {version: v1.33.10}}}"), ==,
                     1);
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {template: {spec: {version: v1.33.9}}}"), ==,
                     0);
    fixture_patch_status(a->f, "amcp/shop", "autoUpgradeVersion: v1.34.2");
    azure_settle(a);
    assert_holds(in_aks(a), "currentOrchestratorVersion: 1.34.2");

    fixture_patch(a->f, "mp/web", "spec: {replicas: 3, template: {spec: {version: v1.35.0}}}");
    fixture_run(a->f);
    g_assert_cmpstr(fixture_waiting_reason(a->f, "ammp/web"), ==, "WaitingForControlPlane");
    assert_holds(in_aks(a), "{count: 3, orchestratorVersion: 1.34.2}");
    g_assert_cmpuint(writes_for(a, "amcp/shop", "spec: {version: v1.35.0}"), ==, 1);
    g_assert_cmpuint(fixture_count(a->f, "nodes"), ==, 3);
}

static void test_window(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "");
    fixture_patch(a->f, "mp/web",
                  "{metadata: {annotations: {drover/maintenance-window: '03:00-05:00'}},"
                  " spec: {replicas: 2, template: {spec: {version: v1.34.0}}}}");
    fixture_run_for(a->f, MINUTES(120));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "ammp/web"), ==, "OutsideMaintenanceWindow");
    assert_holds(in_aks(a), "{count: 2, orchestratorVersion: 1.33.0}");
    assert_holds(fixture_get(a->f, "ammp/web"), "status: {ready: true}");
    fixture_settle(a->f);
    assert_holds(in_aks(a), "currentOrchestratorVersion: 1.34.0");
}

static void test_policies_are_refused(void)
{
    static const char *const policies[] = {"canary: 1h", "max-machine-age: 24h",
                                           "auto-rollback: 'true'", "spread: 'true'",
                                           "revision-history-limit: '2'"};
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        g_autofree char *pool = g_strdup_printf(
            "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: web,"
            " annotations: {drover/%s}}, spec: {clusterName: shop, template: {spec: {"
            " clusterName: shop, bootstrap: {dataSecretName: ''}, infrastructureRef: {name: web,"
            " apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedMachinePool}}}}}",
            policies[i]);
        g_assert_nonnull(strstr(fixture_refusal(a->f, pool), "cannot be honoured"));
    }
}

static void test_pause_holds_failed_upgrade(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    a->faults->failures = 1;
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.34.0}}}");
    fixture_run_for(a->f, SECONDS(30));
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/rollout-paused: 'true'}}");
    fixture_run_for(a->f, MINUTES(60));
    assert_holds(in_aks(a), "{provisioningState: Failed, currentOrchestratorVersion: 1.33.0}");
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/rollout-paused: null}}");
    azure_settle(a);
    assert_holds(in_aks(a), "{provisioningState: Succeeded, currentOrchestratorVersion: 1.34.0}");
}

static void test_refusal(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_add_aks_pool(a, "web", 1, "sku: Huge");
    fixture_run_for(a->f, MINUTES(60));
    const json_t *status = tree_get(fixture_get(a->f, "ammp/web"), "status");
    assert_holds(status, "{ready: false, errorReason: AzureRefused}");
    g_assert_nonnull(strstr(tree_string(status, "errorMessage"), "InvalidParameter: vmSize"));
    g_assert_cmpint(a->faults->writes, <, 12);
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpuint(fixture_count(a->f, "ammp"), ==, 0);
}

static void test_failure_and_conflict(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "");
    a->faults->conflicts = 2;
    a->faults->failures = 1;
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 2}"), ==, 4);
    assert_holds(in_aks(a), "{count: 2, provisioningState: Succeeded}");
    g_assert_cmpint(azure_serving(a), ==, 2);
}

static void test_take_over(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_call_arm(a, "PUT", WEB,
                   "properties: {count: 2, vmSize: Standard_D2s_v3, mode: System, upgradeSettings: "
                   "{maxSurge: 33%}}");
    azure_add_aks_pool(a, "other", 2, "name: web, sku: Standard_D4s_v3");
    fixture_run(a->f);
    assert_holds(fixture_get(a->f, "ammp/other"), "status: {errorReason: ImmutableFieldDiffers}");
    fixture_delete(a->f, "mp/other");
    azure_add_aks_pool(a, "web", 2, "mode: System");
    azure_settle(a);
    assert_holds(in_aks(a),
                 "{count: 2, upgradeSettings: {maxSurge: 33%}, tags: {drover-owner: default/web}}");
    g_assert_cmpint(a->launched, ==, 2);
    g_assert_cmpint(a->ended, ==, 0);

    azure_add_aks_pool(a, "twin", 0, "name: web");
    fixture_run(a->f);
    assert_holds(fixture_get(a->f, "ammp/twin"), "status: {errorReason: OwnedElsewhere}");
    fixture_delete(a->f, "mp/twin");
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 0);
}

static void test_two_pools(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "");
    azure_add_aks_pool(a, "api", 1, "");
    azure_settle(a);
    tree_each(pool, fixture_list(a->f, "mp")) {
        g_autofree char *prefix = g_strdup_printf("aks-%s-", tree_string(pool, "metadata.name"));
        const json_t *nodes = tree_get(pool, "status.nodeRefs");
        g_assert_cmpuint(json_array_size(nodes), ==, 1);
        g_assert_true(g_str_has_prefix(tree_string(json_array_get(nodes, 0), "name"), prefix));
    }
    fixture_delete(a->f, "mp/api");
    azure_settle(a);
    g_assert_null(azure_call_arm(a, "GET", POOL_ID("api"), NULL));
    g_assert_cmpuint(fixture_count(a->f, "nodes"), ==, 1);
}

static void test_deleting_drains(const void *object)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    fixture_add_pod(a->f, "db",
                    tree_string(json_array_get(fixture_list(a->f, "nodes"), 0), "metadata.name"),
                    "db");
    fixture_add_budget(a->f, "db", 1);
    fixture_delete(a->f, object);
    fixture_delete(a->f, "mp/web");
    fixture_run_for(a->f, MINUTES(20));
    g_assert_cmpint(a->ended, ==, 0);
    fixture_add_budget(a->f, "db", 0);
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 2);
}

static const struct budget_case {
    const char *name, *spec, *edit;
    int nodes_left;
} budget_cases[] = {
    {"/aks/budget/scale-down", "", "spec: {replicas: 1}", 1},
    {"/aks/budget/deallocation", "scaleDownMode: Deallocate", "spec: {replicas: 1}", 1},
    {"/aks/budget/upgrade", "", "spec: {template: {spec: {version: v1.33.9}}}", 2},
};

static bool has_drain_failure(fixture *f, G_GNUC_UNUSED void *unused)
{
    g_autofree char *status = tree_dump(tree_get(fixture_get(f, "ammp/web"), "status"));
    return strstr(status, "PodDrainFailure") != NULL;
}

static void test_budget_holds_aks(const void *row)
{
    const struct budget_case *c = row;
    g_autoptr(azure_fixture) a = running_pool(2, c->spec);
    const json_t *newest = json_array_get(fixture_list(a->f, "nodes"), 1);
    fixture_add_pod(a->f, "db", tree_string(newest, "metadata.name"), "db");
    fixture_add_budget(a->f, "db", 1);
    fixture_patch(a->f, "mp/web", "%s", c->edit);
    fixture_run_until(a->f, has_drain_failure, NULL);
    fixture_run_for(a->f, MINUTES(90));
    g_assert_nonnull(fixture_get(a->f, "pod/db"));
    assert_holds(
        tree_find(tree_get(fixture_get(a->f, fixture_name(a->f, newest)), "status.conditions"),
                  "type", "Ready"),
        "status: 'True'");
    g_assert_nonnull(fixture_waiting_reason(a->f, "mp/web"));

    fixture_add_budget(a->f, "db", 0);
    azure_settle(a);
    g_assert_null(fixture_get(a->f, "pod/db"));
    g_assert_cmpint(azure_serving(a), ==, c->nodes_left);
}

/* The autoscaler has added a node since the pool was last read. */
static void test_deleting_drains_newest(void)
{
    g_autoptr(azure_fixture) a = running_pool(0, "scaling: {minSize: 0, maxSize: 3}");
    a->faults->operation_seconds = 1;
    fixture_run_for(a->f, MINUTES(2) - fixture_now(a->f) % MINUTES(2) + SECONDS(10));
    azure_call_arm(a, "PUT", WEB, "properties: {count: 1}");
    fixture_run_for(a->f, SECONDS(20));
    g_assert_cmpint(azure_serving(a), ==, 1);
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 1);
}

static void test_shrinking_unseen(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    store *nodes = fixture_simulation(a->f)->nodes_link;
    store_link_cut(nodes, ERROR_UNAUTHORIZED);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 1}");
    fixture_run_for(a->f, MINUTES(10));
    assert_holds(in_aks(a), "count: 2");
    store_link_restore(nodes);
    azure_settle(a);
    assert_holds(in_aks(a), "count: 1");
}

static void test_last_system_pool(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "mode: System");
    const char *refusal =
        fixture_refusal(a->f, "{apiVersion: infrastructure.cluster.x-k8s.io/v1alpha4,"
                              " kind: AzureManagedMachinePool, metadata: {name: web},"
                              " spec: {mode: User, sku: Standard_D2s_v3}}");
    g_assert_nonnull(strstr(refusal, "last System pool"));
    fixture_delete(a->f, "mp/web");
    fixture_run_for(a->f, MINUTES(10));
    assert_holds(fixture_get(a->f, "ammp/web"), "metadata: {name: web, deletionTimestamp: null}");

    azure_add_aks_pool(a, "next", 1, "mode: System");
    azure_settle(a);
    g_assert_null(azure_call_arm(a, "GET", WEB, NULL));

    /* AKS keeps its last System pool, and that must not hold up the Cluster. */
    azure_add_aks_pool(a, "user", 1, "");
    azure_settle(a);
    fixture_delete(a->f, "cluster/shop");
    azure_settle(a);
    g_assert_cmpuint(fixture_count(a->f, "ammp") + fixture_count(a->f, "clusters"), ==, 0);
    g_assert_cmpint(a->launched - a->ended, ==, 1);
    g_assert_cmpint(azure_serving(a), ==, 1);
}

static void test_scale_set_joins_aks(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_add_set(a, "web", 1, "");
    azure_settle(a);
    const json_t *set =
        azure_call_arm(a, "GET",
                       "/subscriptions/sub/resourceGroups/MC_Shop_shop_westeurope/providers/"
                       "Microsoft.Compute/virtualMachineScaleSets/web",
                       NULL);
    g_autofree char *text = tree_dump(set);
    g_assert_nonnull(
        strstr(text, "/loadBalancers/kubernetes/backendAddressPools/aksOutboundBackendPool"));
    g_assert_cmpint(azure_serving(a), ==, 1);
}

static void test_no_downgrade(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_add_aks_pool(a, "web", 1, "");
    azure_settle(a);
    g_assert_null(azure_condition_reason(a, "ammp/web", "VersionApplied"));
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.32.0}}}");
    azure_settle(a);
    g_assert_cmpstr(azure_condition_reason(a, "ammp/web", "VersionApplied"), ==, "NoDowngrade");
    g_assert_cmpint(a->launched, ==, 1);
}

static const struct misfit {
    const char *spec, *words;
} misfits[] = {
    {"enableFIPS: true", "enableFIPS is false"},
    {"enableEncryptionAtHost: true", "enableEncryptionAtHost is false"},
    {"osDiskType: Ephemeral", "osDiskType is Managed"},
    {"subnetName: other", "vnetSubnetID is unset"},
    {"enableNodePublicIP: true", "enableNodePublicIP is false"},
    {"kubeletConfig: {podMaxPids: 8}", "kubeletConfig is {\"podMaxPids\":9}"},
    {"linuxOSConfig: {sysctls: {netIpv4TCPFinTimeout: 9}}", "linuxOSConfig is unset"},
    {"availabilityZones: ['1']", "availabilityZones is [\"1\",\"2\"]"},
    {"availabilityZones: ['2', '1'], enableUltraSSD: false, kubeletConfig: {podMaxPids: 9}", NULL},
};

static void test_immutable_fields_are_compared(void)
{
    for (const struct misfit *c = misfits; c < misfits + G_N_ELEMENTS(misfits); c++) {
        g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
        azure_call_arm(a, "PUT", WEB,
                       "properties: {vmSize: Standard_D2s_v3, availabilityZones: ['1', '2'],"
                       " kubeletConfig: {podMaxPids: 9}}");
        azure_add_aks_pool(a, "web", 1, c->spec);
        fixture_run(a->f);
        const char *message = tree_string(fixture_get(a->f, "ammp/web"), "status.errorMessage");
        if (c->words != NULL)
            assert_mentions(message, c->words);
        g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, c->words == NULL);
    }
}

/* Release 0.1.0 admitted a new price, and took over pools that differ in such fields. */
static void test_managed_misfit_still_scales(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "scaleSetPriority: Spot, spotMaxPrice: '0.05'");
    json_auto_t *edited = tree_copy(fixture_get(a->f, "ammp/web"));
    tree_set_string(edited, "spec.spotMaxPrice", "0.07");
    embedded_import(fixture_simulation(a->f)->objects, edited);
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 2}"), ==, 1);
    assert_mentions(azure_condition_message(a, "ammp/web", "SpecApplied"), "spotMaxPrice is 0.05");
}

static void test_scales_or_upgrades(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "");
    g_assert_cmpuint(
        writes_for(a, "mp/web", "spec: {replicas: 2, template: {spec: {version: v1.34.0}}}"), ==,
        2);
    assert_holds(in_aks(a), "{count: 2, currentOrchestratorVersion: 1.34.0}");
    g_assert_cmpint(a->ended, ==, 1);
    fixture_patch(a->f, "amcp/shop", "spec: {version: v1.34.1}");
    g_assert_cmpuint(
        writes_for(a, "mp/web", "spec: {replicas: 1, template: {spec: {version: v1.34.1}}}"), ==,
        2);
    g_assert_cmpint(a->launched, ==, 4);
}

static void test_real_control_plane(void)
{
    const char *cluster = GROUP_ID "/Microsoft.ContainerService/managedClusters/shop";
    g_autoptr(azure_fixture) a = running_pool(1, "");
    azure_call_arm(a, "PUT", cluster, "properties: {kubernetesVersion: 1.33.0}");
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.34.0}}}");
    fixture_run_for(a->f, MINUTES(5));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "ammp/web"), ==, "WaitingForControlPlane");
    g_assert_cmpint(a->faults->writes, ==, 2);
    azure_call_arm(a, "PUT", cluster, "properties: {kubernetesVersion: 1.34.0}");
    azure_settle(a);
    assert_holds(in_aks(a), "currentOrchestratorVersion: 1.34.0");
}

static void test_cluster_may_not_be_read(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "");
    a->denied_action = "Microsoft.ContainerService/managedClusters/read";
    fixture_restart(a->f);
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {template: {spec: {version: v1.34.0}}}"), ==,
                     1);
}

static void test_no_such_cluster(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    fixture_apply(a->f, "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1,"
                        " kind: AzureManagedControlPlane, metadata: {name: missing},"
                        " spec: {subscriptionID: sub, resourceGroupName: Shop}}");
    fixture_patch(a->f, "cluster/shop", "spec: {controlPlaneRef: {name: missing}}");
    azure_add_aks_pool(a, "web", 1, "");
    fixture_run_for(a->f, MINUTES(1));
    assert_holds(fixture_get(a->f, "ammp/web"), "status: {errorReason: NotAnAKSCluster}");
    g_assert_cmpint(a->faults->writes, ==, 0);
}

static void test_abort_is_respected(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.34.0}}}");
    fixture_run_for(a->f, SECONDS(30));
    azure_call_arm(a, "POST", WEB "/abort", NULL);
    fixture_run_for(a->f, MINUTES(30));
    fixture_restart(a->f);
    fixture_run_for(a->f, MINUTES(30));
    assert_holds(in_aks(a), "{provisioningState: Canceled, currentOrchestratorVersion: 1.33.0}");
    assert_holds(fixture_get(a->f, "ammp/web"), "status: {errorReason: OperationCanceled}");
    g_assert_cmpuint(writes_for(a, "mp/web",
                                "spec: {template: {spec: {version: v1.33.0}},"
                                " replicas: 3}"),
                     ==, 1);
}

#define SUBNETS GROUP_ID "/Microsoft.Network/virtualNetworks/net/subnets"

static void test_pod_subnet(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_call_arm(a, "PUT", POOL_ID("system"),
                   "properties: {mode: System, vmSize: Standard_D2s_v3,"
                   " vnetSubnetID: " SUBNETS "/nodes, podSubnetID: " SUBNETS "/pods}");
    azure_add_aks_pool(a, "web", 1, "");
    azure_settle(a);
    assert_holds(in_aks(a), "{vnetSubnetID: " SUBNETS "/nodes, podSubnetID: " SUBNETS "/pods}");
}

static void test_deallocating_scale_down(void)
{
    g_autoptr(azure_fixture) a = running_pool(4, "scaleDownMode: Deallocate");
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 2}"), ==, 1);
    assert_holds(fixture_get(a->f, "mp/web"), "status: {replicas: 2, readyReplicas: 2}");
    g_assert_cmpuint(fixture_count(a->f, "nodes"), ==, 4);
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 3}"), ==, 1);
    assert_holds(fixture_get(a->f, "mp/web"), "status: {replicas: 3, readyReplicas: 3}");
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 4);
}

static void test_write_without_effect(void)
{
    g_autoptr(azure_fixture) a = running_pool(1, "");
    a->faults->ignores_tags = true;
    fixture_patch(a->f, "ammp/web", "spec: {additionalTags: {team: a}}");
    fixture_run_for(a->f, MINUTES(120));
    g_assert_cmpint(a->faults->writes, <, 15);
    assert_mentions(azure_condition_message(a, "ammp/web", "Ready"), "does not show");
}

/* Restarts and patches */

#define PATCHES(...) "asoManagedClustersAgentPoolPatches: ['" __VA_ARGS__ "']"
#define AZURE_LINUX PATCHES("{\"spec\": {\"osSKU\": \"AzureLinux\"}}")
#define PAUSED(value) "metadata: {annotations: {drover/rollout-paused: " value "}}"

static void restart(azure_fixture *a)
{
    fixture_patch(a->f, "mp/web", "metadata: {annotations: {drover/restarted-at: '%s'}}",
                  instant_format(fixture_now(a->f)).text);
}

static void test_restart_upgrades_the_image_once(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    restart(a);
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);

    a->faults->node_image_releases++;
    fixture_restart(a->f);
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 0);
    restart(a);
    fixture_run_for(a->f, SECONDS(30));
    fixture_restart(a->f);
    azure_settle(a);
    assert_holds(fixture_mutations(a->f), "[CreateAgentPool web, UpgradeNodeImage web]");
    assert_holds(in_aks(a), "nodeImageVersion: AKSUbuntu-202601.02.0");
    g_assert_cmpint(a->ended, ==, 2);
}

static void test_restart_comes_before_growth(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    a->faults->node_image_releases++;
    restart(a);
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 5}"), ==, 2);
    g_assert_cmpint(a->ended, ==, 2);
}

static void test_restart_without_the_role(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    a->denied_action = "Microsoft.ContainerService/managedClusters/agentPools/upgradeProfiles/read";
    restart(a);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    fixture_run(a->f);
    assert_mentions(azure_condition_message(a, "ammp/web", "Settled"), a->denied_action);
    assert_holds(in_aks(a), "count: 3");
}

/* Neither starts while the pool is paused, nor is it resumed then after a failure. */
static void test_replacement_is_held(const void *patch)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    a->faults->node_image_releases++;
    fixture_patch(a->f, "mp/web", PAUSED("'true'"));
    if (patch != NULL)
        fixture_patch(a->f, "ammp/web", "spec: {%s}", (const char *)patch);
    else
        restart(a);
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    fixture_run(a->f);
    assert_holds(in_aks(a), "{count: 3, nodeImageVersion: AKSUbuntu-202601.01.0}");

    a->faults->failures = 1;
    fixture_patch(a->f, "mp/web", PAUSED("null"));
    fixture_run_for(a->f, SECONDS(30));
    fixture_patch(a->f, "mp/web", PAUSED("'true'"));
    fixture_run_for(a->f, MINUTES(30));
    assert_holds(in_aks(a), "provisioningState: Failed");
    g_assert_cmpint(a->ended, ==, 0);
    g_assert_cmpuint(writes_for(a, "mp/web", PAUSED("null")), ==, 1);
    g_assert_cmpint(a->ended, >=, 3);
}

static void test_patches_reach_a_new_pool(void)
{
    g_autoptr(azure_fixture) a =
        running_pool(2, "kubeletConfig: {podMaxPids: 100}, " PATCHES(
                            "{\"spec\": {\"osSKU\": \"AzureLinux\", \"gpuInstanceProfile\": "
                            "\"MIG1g\", \"upgradeSettings\": {\"maxSurge\": \"3\"}}}', '"
                            "{metadata: {labels: {a: b}}, spec: {gpuInstanceProfile: null, "
                            "kubeletConfig: {failSwapOn: false},"
                            " podSubnetReference: {armId: " GROUP_ID
                            "/Microsoft.Network/virtualNetworks/net/subnets/pods},"
                            " networkProfile: {allowedHostPorts: [{portStart: 80}], "
                            "applicationSecurityGroupsReferences: [{armId: /asg}]}}}"));
    assert_holds(in_aks(a),
                 "{osSKU: AzureLinux, gpuInstanceProfile: null, upgradeSettings: {maxSurge: '3'}, "
                 "kubeletConfig: {podMaxPids: 100, failSwapOn: false},"
                 " podSubnetID: " GROUP_ID
                 "/Microsoft.Network/virtualNetworks/net/subnets/pods, networkProfile: "
                 "{allowedHostPorts: [{portStart: 80}], applicationSecurityGroups: [/asg]}}");
    g_assert_cmpuint(writes_for(a, "mp/web", "spec: {replicas: 3}"), ==, 1);
    g_assert_cmpint(a->ended, ==, 0);
}

static void test_patches_reach_a_running_pool(void)
{
    g_autoptr(azure_fixture) a =
        running_pool(2, PATCHES("spec: {upgradeSettings: {drainTimeoutInMinutes: 5}}"));
    g_assert_cmpuint(writes_for(a, "ammp/web",
                                "spec: {" PATCHES("spec: {upgradeSettings: {maxSurge: 50%}}") "}"),
                     ==, 1);
    assert_holds(in_aks(a), "upgradeSettings: {maxSurge: 50%, drainTimeoutInMinutes: 5}");
    g_assert_cmpint(a->ended, ==, 0);
    g_assert_cmpuint(writes_for(a, "ammp/web", "spec: {" AZURE_LINUX "}"), ==, 1);
    g_assert_cmpint(a->ended, ==, 2);

    g_assert_cmpuint(
        writes_for(a, "ammp/web",
                   "spec: {" PATCHES("spec: {podSubnetReference: {armId: /pods}}") "}"),
        ==, 0);
    assert_mentions(azure_condition_message(a, "ammp/web", "SpecApplied"), "podSubnetID");
    assert_holds(in_aks(a), "osSKU: AzureLinux");
}

static void test_a_misspelt_patch_stops_no_scaling(void)
{
    g_autoptr(azure_fixture) a = running_pool(2, "");
    fixture_patch(a->f, "ammp/web", "spec: {" PATCHES("spec: {osSKUs: AzureLinux}") "}");
    fixture_patch(a->f, "mp/web", "spec: {replicas: 3}");
    fixture_run_for(a->f, MINUTES(10));
    assert_mentions(azure_condition_message(a, "ammp/web", "Settled"), "osSKUs");
    assert_holds(in_aks(a), "count: 3");
}

/* The fixture checks the request against the documented role. */
static void test_credentials(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    simulation *sim = fixture_simulation(a->f);
    service *client =
        azure_service_new(&(azure_options){sim->events, sim->network, .token = "simulated"});
    azure_call call = {
        .reading = READ_KUBECONFIG,
        .method = "POST",
        .path = GROUP_ID
        "/Microsoft.ContainerService/managedClusters/shop/listClusterUserCredential?api-version=1"};
    json_auto_t *request = record_to_tree(&azure_call_record, &call);
    awaited reply = {.events = sim->events};
    client->read(client, request, awaited_completion(&reply));
    json_auto_t *found = awaited_result(&reply, NULL);
    g_assert_cmpstr(tree_string(found, "server"), ==, "https://127.0.0.1:9");
    g_assert_null(tree_get(found, "kubeconfig")); /* It would have drover run kubelogin. */
    client->free(client);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/aks/creation-and-scaling", test_creation_and_scaling);
    g_test_add_func("/aks/every-field", test_every_field);
    g_test_add_data_func("/aks/idle/3", GINT_TO_POINTER(3), test_idle_cost);
    g_test_add_data_func("/aks/idle/100", GINT_TO_POINTER(100), test_idle_cost);
    g_test_add_func("/aks/others-changes-stay", test_others_changes_stay);
    g_test_add_func("/aks/removal-settles", test_removal_settles);
    g_test_add_func("/aks/versions", test_versions);
    g_test_add_func("/aks/window", test_window);
    g_test_add_func("/aks/policies-are-refused", test_policies_are_refused);
    g_test_add_func("/aks/pause-holds-failed-upgrade", test_pause_holds_failed_upgrade);
    g_test_add_func("/aks/refusal", test_refusal);
    g_test_add_func("/aks/failure-and-conflict", test_failure_and_conflict);
    g_test_add_func("/aks/take-over", test_take_over);
    g_test_add_func("/aks/two-pools", test_two_pools);
    g_test_add_data_func("/aks/drains/pool-first", "ammp/web", test_deleting_drains);
    g_test_add_data_func("/aks/drains/control-plane-first", "amcp/shop", test_deleting_drains);
    g_test_add_data_func("/aks/drains/cluster-first", "cluster/shop", test_deleting_drains);
    g_test_add_func("/aks/drains/newest", test_deleting_drains_newest);
    g_test_add_func("/aks/shrinking-unseen", test_shrinking_unseen);
    g_test_add_func("/aks/last-system-pool", test_last_system_pool);
    g_test_add_func("/aks/scale-set-joins", test_scale_set_joins_aks);
    g_test_add_func("/aks/no-downgrade", test_no_downgrade);
    g_test_add_func("/aks/immutable/compared", test_immutable_fields_are_compared);
    g_test_add_func("/aks/immutable/still-scales", test_managed_misfit_still_scales);
    g_test_add_func("/aks/scales-or-upgrades", test_scales_or_upgrades);
    g_test_add_func("/aks/cluster/real-version", test_real_control_plane);
    g_test_add_func("/aks/cluster/may-not-be-read", test_cluster_may_not_be_read);
    g_test_add_func("/aks/cluster/missing", test_no_such_cluster);
    g_test_add_func("/aks/abort-is-respected", test_abort_is_respected);
    g_test_add_func("/aks/credentials", test_credentials);
    g_test_add_func("/aks/pod-subnet", test_pod_subnet);
    g_test_add_func("/aks/deallocating-scale-down", test_deallocating_scale_down);
    g_test_add_func("/aks/write-without-effect", test_write_without_effect);
    g_test_add_func("/aks/restart/once", test_restart_upgrades_the_image_once);
    g_test_add_func("/aks/restart/before-growth", test_restart_comes_before_growth);
    g_test_add_func("/aks/restart/without-the-role", test_restart_without_the_role);
    g_test_add_data_func("/aks/restart/held", NULL, test_replacement_is_held);
    g_test_add_data_func("/aks/patches/held", AZURE_LINUX, test_replacement_is_held);
    g_test_add_func("/aks/patches/new-pool", test_patches_reach_a_new_pool);
    g_test_add_func("/aks/patches/running-pool", test_patches_reach_a_running_pool);
    g_test_add_func("/aks/patches/misspelt", test_a_misspelt_patch_stops_no_scaling);
    for (size_t i = 0; i < G_N_ELEMENTS(budget_cases); i++)
        g_test_add_data_func(budget_cases[i].name, &budget_cases[i], test_budget_holds_aks);
    return g_test_run();
}
