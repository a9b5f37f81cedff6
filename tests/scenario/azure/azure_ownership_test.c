/* Whose a scale set is, who may reach it, and what outlives a restart or a take-over. */
#include "api/kubernetes/kinds.h"
#include "azure_fixture.h"
#include "base/nonempty.h"
#include "store/call.h"

#define WEB SET_ID("web")
#define INFRA "apiVersion: infrastructure.cluster.x-k8s.io/v1beta1"
#define OWNED "sigs.k8s.io_cluster-api-provider-azure_cluster_shop: owned"
#define OLD_IMAGE \
    "{publisher: cncf-upstream, offer: capi, sku: ubuntu-2204-gen1, version: 133.0.20250101}"

/* A set of three as another controller left it. */
static void make_set(azure_fixture *a, const char *tags)
{
    g_autofree char *body =
        g_strdup_printf("{location: westeurope, tags: {%s}, sku: {name: Standard_D2s_v3, capacity: "
                        "3}, properties: {"
                        " virtualMachineProfile: {osProfile: {computerNamePrefix: web, "
                        "adminUsername: capi, adminPassword: x},"
                        " storageProfile: {imageReference: " OLD_IMAGE "},"
                        " extensionProfile: {extensions: [{name: Theirs}]},"
                        " networkProfile: {networkInterfaceConfigurations: [{name: web-nic-0, "
                        "properties: {ipConfigurations: ["
                        " {name: ipConfig0, properties: {loadBalancerBackendAddressPools: [{id: "
                        "/service}]}}]}}]}}}}",
                        tags);
    azure_call_arm(a, "PUT", WEB, body);
    fixture_run_for(a->f, MINUTES(1));
}

static void add_inherited_pool(azure_fixture *a)
{
    simulation_stop(fixture_simulation(a->f));
    azure_add_set(a, "web", 3, "");
    fixture_patch_status(a->f, "amp/web", "image: {marketplace: " OLD_IMAGE "}");
}

static void test_take_over(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    make_set(a, OWNED);
    add_inherited_pool(a);
    fixture_patch(a->f, "amp/web",
                  "metadata: {finalizers: [machinepool.cluster.x-k8s.io],"
                  " annotations: {clusterctl.cluster.x-k8s.io/block-move: 'true'}}");
    fixture_apply(a->f,
                  "{" INFRA
                  ", kind: AzureMachinePoolMachine, metadata: {name: web-0, labels: {shop: owned,"
                  " cluster.x-k8s.io/cluster-name: shop, cluster.x-k8s.io/pool-name: web,"
                  " azuremachinepool.infrastructure.cluster.x-k8s.io/machine-pool: web}},"
                  " spec: {instanceID: '0', providerID: '" INSTANCE("web", "0") "'}}");
    const char *uid = tree_string(fixture_get(a->f, "ampm/web-0"), "metadata.uid");
    simulation_start(fixture_simulation(a->f));
    azure_settle(a);
    g_assert_cmpint(a->launched, ==, 3);
    g_assert_cmpint(a->ended, ==, 0);
    assert_holds(fixture_mutations(a->f), "[PatchScaleSet web]");
    g_assert_cmpstr(tree_string(fixture_get(a->f, "ampm/web-0"), "metadata.uid"), ==, uid);
    assert_holds(fixture_get(a->f, "amp/web"),
                 "metadata: {annotations: {clusterctl.cluster.x-k8s.io/block-move: null}}");

    /* Its first real change keeps what others put into the model. */
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.34.0}}}");
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 3);
    assert_holds(tree_get(azure_call_arm(a, "GET", WEB, NULL), "properties.virtualMachineProfile"),
                 "{extensionProfile: {extensions: [{name: Theirs}]}, networkProfile: "
                 "{networkInterfaceConfigurations: ["
                 " {properties: {ipConfigurations: [{properties: {loadBalancerBackendAddressPools: "
                 "[{id: /service}]}}]}}]}}");
}

#define NETWORK GROUP_ID "/Microsoft.Network"
#define IDENTITIES GROUP_ID "/Microsoft.ManagedIdentity/userAssignedIdentities"
#define THEIR_LOGIN                                                                     \
    "computerNamePrefix: theirs, adminUsername: azureuser, linuxConfiguration: {ssh: {" \
    " publicKeys: [{path: /home/azureuser/.ssh/authorized_keys, keyData: ssh-rsa AAAAold}]}}"
#define THEIR_ADDRESS                                                                              \
    "applicationSecurityGroups: [{id: " NETWORK "/applicationSecurityGroups/a}],"                  \
    " loadBalancerBackendAddressPools: [{id: " NETWORK "/loadBalancers/k/backendAddressPools/k}]," \
    " applicationGatewayBackendAddressPools: [{id: " NETWORK                                       \
    "/applicationGateways/g/backendAddressPools/g}]"
#define THEIR_INTERFACE                                                \
    "networkSecurityGroup: {id: " NETWORK "/networkSecurityGroups/f}," \
    " dnsSettings: {dnsServers: [10.0.0.4]}"

static void test_others_settings_stay(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_call_arm(
        a, "PUT", WEB,
        "{location: westeurope, sku: {name: Standard_D2s_v3, capacity: 1}, identity: {"
        " type: 'SystemAssigned, UserAssigned', userAssignedIdentities: {" IDENTITIES
        "/watch: {}}},"
        " properties: {virtualMachineProfile: {osProfile: {" THEIR_LOGIN "},"
        " securityProfile: {encryptionAtHost: true},"
        " storageProfile: {imageReference: {id: /old}, dataDisks: [{lun: 7, diskSizeGB: 9}]},"
        " networkProfile: {networkInterfaceConfigurations: [{name: front, properties: "
        "{" THEIR_INTERFACE ", ipConfigurations: [{name: ipconfig1, properties: {" THEIR_ADDRESS
        "}}]}},"
        " {name: back}]}}}}");
    azure_add_set(
        a, "web", 1,
        "identity: UserAssigned, userAssignedIdentities: [{providerID: " IDENTITIES
        "/ours}], template: {sshPublicKey: '', networkInterfaces: [{privateIPConfigs: 2}],"
        " dataDisks: [{nameSuffix: a, diskSizeGB: 8}]}");
    fixture_patch(a->f, "amp/web", "metadata: {annotations: {drover/adopt: 'true'}}");
    azure_settle(a);
    const json_t *set = azure_call_arm(a, "GET", WEB, NULL);
    g_assert_cmpuint(json_object_size(tree_get(set, "identity.userAssignedIdentities")), ==, 2);
    assert_holds(tree_get(set, "properties.virtualMachineProfile"),
                 "{storageProfile: {dataDisks: [{lun: 0}, {lun: 7}]}, networkProfile: {"
                 " networkInterfaceConfigurations: [{properties: {ipConfigurations: ["
                 " {name: ipconfig1}, {name: ipconfig1-1}]}}, {name: back}]}}");

    fixture_patch(a->f, "amp/web",
                  "spec: {identity: None, userAssignedIdentities: null,"
                  " template: {dataDisks: null, networkInterfaces: [{subnetName: other}]}}");
    azure_settle(a);
    assert_holds(
        azure_call_arm(a, "GET", WEB, NULL),
        "{identity: {type: 'SystemAssigned, UserAssigned', userAssignedIdentities: {" IDENTITIES
        "/watch: {}, " IDENTITIES "/ours: null}},"
        " properties: {virtualMachineProfile: {osProfile: {" THEIR_LOGIN "},"
        " securityProfile: {encryptionAtHost: true}, storageProfile: {dataDisks: [{lun: 7}]},"
        " networkProfile: {networkInterfaceConfigurations: [{name: front, properties: "
        "{" THEIR_INTERFACE ", ipConfigurations: [{name: ipconfig1, properties: {" THEIR_ADDRESS
        ", subnet: {id: " NETWORK "/virtualNetworks/net/subnets/other}}}]}}, {name: back}]}}}}");
}

/* Release 0.1.0 recorded only extensions, and the first run after it has an edit to apply. */
static void test_removal_without_a_record(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(
        a, "web", 1,
        "identity: SystemAssigned, template: {dataDisks: [{nameSuffix: a, diskSizeGB: 8}]}");
    azure_settle(a);
    simulation_stop(fixture_simulation(a->f));
    fixture_patch(a->f, "amp/web",
                  "{metadata: {annotations: {drover/azure-extensions: '{}'}},"
                  " spec: {identity: None, template: {dataDisks: null, sshPublicKey: null}}}");
    simulation_start(fixture_simulation(a->f));
    azure_settle(a);
    const json_t *set = azure_call_arm(a, "GET", WEB, NULL);
    assert_holds(set, "{identity: null,"
                      " properties: {virtualMachineProfile: {storageProfile: {dataDisks: []}}}}");
    g_autofree char *text = tree_dump(set);
    g_assert_null(strstr(text, "AAAAtest"));
}

static void test_take_over_mid_rollout(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    make_set(a, OWNED);
    azure_call_arm(a, "PATCH", WEB,
                   "{sku: {capacity: 4}, properties: {virtualMachineProfile: {storageProfile: {"
                   " imageReference: {id: /images/new}}}}}");
    azure_add_set(a, "web", 3,
                  "providerID: 'azure://" WEB "', template: {image: {id: /images/new}}");
    azure_watch(a);
    azure_settle(a);
    g_assert_nonnull(fixture_get(a->f, "ampm/web-3"));
    g_assert_cmpint(a->ended, ==, 3);
    g_assert_cmpint(a->least_serving, ==, 3);
}

static void test_not_ours(const void *tags)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    make_set(a, tags);
    azure_add_set(a, "web", 1, "");
    fixture_run(a->f);
    const json_t *status = tree_get(fixture_get(a->f, "amp/web"), "status");
    assert_holds(status, "failureReason: OwnedElsewhere");
    g_assert_nonnull(strstr(tree_string(status, "failureMessage"), "drover/adopt: \"true\""));
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 0);

    azure_add_set(a, "web", 3, "template: {image: {marketplace: " OLD_IMAGE "}}");
    fixture_patch(a->f, "amp/web", "metadata: {annotations: {drover/adopt: 'true'}}");
    azure_settle(a);
    fixture_patch(a->f, "amp/web", "metadata: {annotations: {drover/adopt: null}}");
    azure_settle(a);
    g_assert_cmpint(a->launched, ==, 3);
    g_assert_cmpint(a->ended, ==, 0);
}

static const char *failure_of(azure_fixture *a, const char *object)
{
    const json_t *status = tree_get(fixture_get(a->f, object), "status");
    return nonempty_or(tree_string(status, "failureMessage"), tree_string(status, "errorMessage"));
}

static void assert_refused(azure_fixture *a, const char *object, const char *words)
{
    g_assert_cmpstr(fixture_waiting_reason(a->f, object), ==, "OwnedElsewhere");
    if (strstr(failure_of(a, object), words) == NULL)
        g_error("\"%s\" is not in: %s", words, failure_of(a, object));
}

static const struct difference {
    const char *name;
    bool is_aks;
    int replicas;
    const char *spec, *words;
} differences[] = {
#define SAME_IMAGE "template: {image: {marketplace: " OLD_IMAGE "}"
#define SAME_LABELS "nodeLabels: {team: a}"
    {"set/none", false, 3, SAME_IMAGE "}, additionalTags: {a: b}", NULL},
    {"set/capacity", false, 1, SAME_IMAGE "}", "capacity is 3, and would be 1"},
    {"set/image", false, 3, "template: {image: {id: /new}}", "and would be /new"},
    {"set/size", false, 3, SAME_IMAGE ", vmSize: Standard_D4s_v3}", "vmSize is Standard_D2s_v3"},
    {"aks/none", true, 3, SAME_LABELS ", additionalTags: {a: b}", NULL},
    {"aks/count", true, 2, SAME_LABELS, "count is 3, and would be 2"},
    {"aks/labels", true, 3, "", "nodeLabels is {\"team\":\"a\"}, and would be {}"},
    {"aks/taints", true, 3, SAME_LABELS ", taints: [{key: k, value: v, effect: NoExecute}]",
     "nodeTaints is unset"},
    {"aks/autoscaler", true, 3, SAME_LABELS ", scaling: {minSize: 1, maxSize: 4}",
     "enableAutoScaling is false, and would be true"},
};

static void add_pool(azure_fixture *a, bool is_aks, int replicas, const char *spec)
{
    (is_aks ? azure_add_aks_pool : azure_add_set)(a, "web", replicas, spec);
}

static void test_somebody_elses(const void *row)
{
    const struct difference *c = row;
    const char *object = c->is_aks ? "ammp/web" : "amp/web";
    g_autoptr(azure_fixture) a = azure_fixture_new(1, c->is_aks);
    if (c->is_aks)
        azure_call_arm(a, "PUT", POOL_ID("web"),
                       "properties: {count: 3, vmSize: Standard_D2s_v3, " SAME_LABELS "}");
    else
        make_set(a, OWNED);
    add_pool(a, c->is_aks, c->replicas, c->spec);
    fixture_run(a->f);
    if (c->words == NULL) {
        fixture_settle(a->f);
        assert_holds(fixture_mutations(a->f),
                     c->is_aks ? "['UpdateAgentPool web: tags']" : "[PatchScaleSet web]");
        g_assert_null(sim_azure_custom_data_digest(a->cloud, c->is_aks ? POOL_ID("web") : WEB));
        return;
    }
    assert_refused(a, object, c->words);
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 0);
    g_assert_cmpint(azure_serving(a), ==, 3);

    add_pool(a, c->is_aks, c->replicas, c->spec);
    fixture_patch(a->f, object, "metadata: {annotations: {drover/adopt: 'true'}}");
    azure_settle(a);
    g_assert_cmpint(azure_serving(a), ==, c->replicas);
}

/* The object has its finalizer and its place by the time that somebody else makes the pool. */
static void test_made_by_another_meanwhile(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_add_aks_pool(a, "web", 1, "");
    fixture_patch(a->f, "mp/web", "spec: {template: {spec: {version: v1.35.0}}}");
    fixture_run(a->f);
    azure_call_arm(a, "PUT", POOL_ID("web"), "properties: {count: 3, vmSize: Standard_D2s_v3}");
    fixture_run_for(a->f, MINUTES(5));
    assert_refused(a, "ammp/web", "orchestratorVersion is 1.33.0, and would be 1.35.0");
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpint(azure_serving(a), ==, 3);
}

static void test_recorded_by_upstream(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_call_arm(a, "PUT", POOL_ID("web"), "properties: {count: 3, vmSize: Standard_D2s_v3}");
    fixture_run_for(a->f, MINUTES(2));
    g_autofree char *spec = g_strdup_printf(
        "providerIDList: ['%s']",
        tree_string(json_array_get(fixture_list(a->f, "nodes"), 2), "spec.providerID"));
    azure_add_aks_pool(a, "web", 4, spec);
    fixture_patch(a->f, "ammp/web", "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}");
    azure_add_aks_pool(a, "twin", 3, "name: web");
    fixture_run(a->f);
    assert_refused(a, "ammp/twin", "AzureManagedMachinePool default/web");
    fixture_delete(a->f, "mp/twin");
    fixture_patch(a->f, "ammp/web", "metadata: {annotations: {cluster.x-k8s.io/paused: null}}");
    azure_settle(a);
    g_assert_cmpint(azure_serving(a), ==, 4);
}

static void assert_rival_is_refused(azure_fixture *a, const char *kind, const char *rival,
                                    const char *owner)
{
    g_autofree char *object = g_strconcat(kind, "/", rival, NULL);
    g_autofree char *pool = g_strconcat("mp/", rival, NULL);
    fixture_patch(a->f, object, "metadata: {annotations: {drover/adopt: 'true'}}");
    fixture_run(a->f);
    assert_refused(a, object, owner);
    fixture_delete(a->f, pool);
    azure_settle(a);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
    g_assert_cmpint(azure_serving(a), ==, 2);
}

static void test_windows_names_collide(void)
{
    const char *windows = "template: {osDisk: {osType: Windows}}";
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "payroll-pool0", 2, windows);
    azure_settle(a);
    azure_add_set(a, "builds-pool0", 1, windows);
    assert_rival_is_refused(a, "amp", "builds-pool0", "AzureMachinePool default/payroll-pool0");
}

static void test_rival_in_another_namespace(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, true);
    azure_add_aks_pool(a, "web", 2, "");
    azure_settle(a);
    static const char *const objects[] = {"cluster/shop", "amcp/shop", "ammp/web", "mp/web"};
    for (size_t i = 0; i < G_N_ELEMENTS(objects); i++) {
        const json_t *original = fixture_get(a->f, objects[i]);
        json_auto_t *copy = json_pack(
            "{sO sO s{sO ss} so}", "apiVersion", tree_get(original, "apiVersion"), "kind",
            tree_get(original, "kind"), "metadata", "name", tree_get(original, "metadata.name"),
            "namespace", "other", "spec", tree_copy(tree_get(original, "spec")));
        g_autofree char *text = tree_dump(copy);
        fixture_apply(a->f, "%s", text);
    }
    fixture_patch(a->f, "mp/other/web", "spec: {providerIDList: null}");
    assert_rival_is_refused(a, "ammp", "other/web", "AzureManagedMachinePool default/web");
}

static void test_renamed(const void *is_aks)
{
    const char *kind = is_aks ? "AzureManagedMachinePool" : "AzureMachinePool";
    g_autoptr(azure_fixture) a = azure_fixture_new(1, is_aks != NULL);
    add_pool(a, is_aks != NULL, 2, "");
    azure_settle(a);
    fixture_apply(a->f, "{" INFRA ", kind: %s, metadata: {name: next}, spec: {%s}}", kind,
                  is_aks ? "name: web, mode: User, sku: Standard_D2s_v3"
                         : "location: westeurope, template: {vmSize: Standard_D2s_v3,"
                           " osDisk: {osType: Linux}}");
    json_auto_t *pool = tree_copy(fixture_get(a->f, "mp/web"));
    tree_set_string(pool, "spec.template.spec.infrastructureRef.name", "next");
    g_autofree char *text = tree_dump(pool);
    g_assert_nonnull(strstr(fixture_refusal(a->f, text), "web has 2 instances"));

    embedded_import(fixture_simulation(a->f)->objects, pool); /* As with no webhook. */
    fixture_run_for(a->f, MINUTES(60));
    g_assert_cmpstr(fixture_waiting_reason(a->f, "mp/web"), ==, "InfrastructureRefChanged");
    g_assert_cmpint(a->launched, ==, 2);
    g_assert_cmpint(azure_serving(a), ==, 2);
}

/* Leaves the objects as release 0.1.0 would have. */
static void forget_account(azure_fixture *a, const char *object)
{
    fixture_patch(a->f, object, "metadata: {annotations: {drover/cloud-account: null}}");
    fixture_patch(a->f, "cluster/shop", "metadata: {annotations: {drover/cloud-account: null}}");
}

static const struct mistake {
    const char *name;
    size_t fault;
    bool restarts, is_unrecorded;
} mistakes[] = {
    {"other", offsetof(sim_azure_faults, other_account), true},
    {"other-while-running", offsetof(sim_azure_faults, other_account), false},
    {"other-and-no-record", offsetof(sim_azure_faults, other_account), true, true},
    {"unknown-subscription", offsetof(sim_azure_faults, subscription_unknown), true, true},
    {"wrong-tenant", offsetof(sim_azure_faults, wrong_tenant), true, true},
};

static void test_wrong_account(const void *row)
{
    const struct mistake *c = row;
    for (int run = 0; run < 4; run++) {
        bool is_aks = run % 2, deletes = run / 2;
        g_autoptr(azure_fixture) a = azure_fixture_new(1, is_aks);
        bool *fault = (bool *)((char *)a->faults + c->fault);
        a->faults->subscription_forbidden = deletes;
        add_pool(a, is_aks, 2, "");
        azure_settle(a);
        if (c->restarts)
            simulation_stop(fixture_simulation(a->f));
        if (c->is_unrecorded)
            forget_account(a, is_aks ? "ammp/web" : "amp/web");
        *fault = true;
        if (c->restarts)
            simulation_start(fixture_simulation(a->f));
        fixture_run_for(a->f, MINUTES(3));
        if (deletes)
            fixture_delete(a->f, "mp/web");
        fixture_run_for(a->f, MINUTES(30));
        g_assert_cmpint(a->faults->writes_to_other_account, ==, 0);
        g_assert_cmpint(azure_serving(a), ==, 2);
        g_assert_cmpuint(fixture_count(a->f, is_aks ? "ammp" : "amp"), ==, 1);

        *fault = false;
        azure_settle(a);
        g_assert_cmpint(a->launched, ==, 2);
        g_assert_cmpint(a->ended, ==, deletes ? 2 : 0);
    }
}

#define ON_GROUP "[{properties: {scope: /subscriptions/sub/resourceGroups/Shop}}]"
#define ON_SUBSCRIPTION "[{properties: {scope: /subscriptions/sub}}]"
#define ROLE_NAME "name: 11111111-2222-3333-4444-555555555555"

static json_t *assignments(azure_fixture *a)
{
    const char *list = "/subscriptions/sub/providers/Microsoft.Authorization/roleAssignments";
    return tree_get(azure_call_arm(a, "GET", list, NULL), "value");
}

static void test_role_goes(const void *with_pool)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 1, "identity: SystemAssigned");
    azure_settle(a);
    assert_holds(assignments(a), ON_GROUP);
    if (with_pool != NULL)
        fixture_delete(a->f, "mp/web");
    else
        fixture_patch(a->f, "amp/web", "spec: {identity: None}");
    azure_settle(a);
    assert_holds(assignments(a), "[]");
}

/* A pool whose role is on the subscription, recorded as release 0.1.0 did, with drover stopped. */
static azure_fixture *pool_with_old_role(const char *name)
{
    azure_fixture *a = azure_fixture_new(1, false);
    g_autofree char *spec = g_strdup_printf(
        "identity: SystemAssigned, systemAssignedIdentityRole: {scope: /subscriptions/sub, %s}",
        name);
    azure_add_set(a, "web", 1, spec);
    azure_settle(a);
    simulation_stop(fixture_simulation(a->f));
    fixture_patch(a->f, "amp/web",
                  "{metadata: {annotations: {drover/azure-role: '%s'}},"
                  " spec: {systemAssignedIdentityRole: {scope: null}}}",
                  json_string_value(json_array_get(fixture_mutations(a->f), 1)));
    return a;
}

static void test_old_role_is_narrowed(const void *name)
{
    g_autoptr(azure_fixture) a = pool_with_old_role(name);
    simulation_start(fixture_simulation(a->f));
    azure_settle(a);
    assert_holds(assignments(a), ON_GROUP);
    g_assert_cmpint(a->launched, ==, 1);
}

static void test_old_role_is_kept(void)
{
    g_autoptr(azure_fixture) a = pool_with_old_role("");
    fixture_patch(a->f, "amp/web",
                  "spec: {systemAssignedIdentityRole: {scope: /subscriptions/SUB/}}");
    simulation_start(fixture_simulation(a->f));
    azure_settle(a);
    assert_holds(assignments(a), ON_SUBSCRIPTION);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 2);
}

static void test_role_cannot_be_removed(void)
{
    g_autoptr(azure_fixture) a = pool_with_old_role("");
    a->faults->role_removal_forbidden = true;
    simulation_start(fixture_simulation(a->f));
    fixture_patch(a->f, "mp/web", "spec: {replicas: 2}");
    azure_settle(a);
    g_assert_cmpstr(azure_condition_reason(a, "amp/web", "OldRolesRemoved"), ==, "AzureRefused");
    g_assert_cmpint(azure_serving(a), ==, 2);
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpuint(fixture_count(a->f, "amp"), ==, 0);
    g_assert_cmpuint(json_array_size(assignments(a)), ==, 2);
}

static void test_adopted_by_another(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 2, "");
    azure_settle(a);
    azure_call_arm(a, "PATCH", WEB,
                   "tags: {" OWNED ", drover-store: other, drover-owner: default/web}");
    fixture_run(a->f);
    fixture_add_pod(a->f, "app", "web000000", "app");
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpuint(fixture_count(a->f, "amp") + fixture_count(a->f, "ampm"), ==, 0);
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
    g_assert_cmpint(a->ended, ==, 0);
    g_assert_cmpint(azure_serving(a), ==, 2);
    g_assert_nonnull(fixture_get(a->f, "pod/app"));
}

static void test_cluster_points_elsewhere(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 1, "");
    azure_settle(a);
    fixture_patch(a->f, "azurecluster/shop", "spec: {resourceGroup: other}");
    fixture_run(a->f);
    g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), ==, "PlacementChanged");
    fixture_delete(a->f, "mp/web");
    azure_settle(a);
    g_assert_cmpint(a->launched, ==, 1);
    g_assert_cmpint(a->ended, ==, 1);
}

static void use_identity(azure_fixture *a, const char *namespace, const char *spec)
{
    fixture_apply(
        a->f,
        "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: %s}, stringData: "
        "{clientSecret: hush}}\n---\n"
        "{" INFRA ", kind: AzureClusterIdentity, metadata: {name: me, namespace: %s},"
        " spec: {tenantID: t, clientID: c, clientSecret: {name: login}, %s}}",
        namespace, namespace, spec);
    fixture_patch(a->f, "azurecluster/shop", "spec: {identityRef: {name: me, namespace: %s}}",
                  namespace);
}

static const struct identity_case {
    const char *name, *spec, *reason;
} identities[] = {
    {"for-all", "type: ServicePrincipal, allowedNamespaces: {}", NULL},
    {"listed", "type: WorkloadIdentity, allowedNamespaces: {list: [default]}", NULL},
    {"not-listed", "type: ServicePrincipal, allowedNamespaces: {list: [other]}",
     "IdentityNotAllowed"},
    {"for-none", "type: UserAssignedMSI", "IdentityNotAllowed"},
    {"unsupported", "type: UserAssignedIdentityCredential, allowedNamespaces: {}",
     "UnsupportedIdentity"},
};

static void test_identity(const void *row)
{
    const struct identity_case *c = row;
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    use_identity(a, "admin", c->spec);
    azure_add_set(a, "web", 1, "");
    fixture_run(a->f);
    g_assert_cmpstr(fixture_waiting_reason(a->f, "amp/web"), ==, c->reason);
    g_assert_cmpint(a->faults->reads > 0, ==, c->reason == NULL);
    g_autofree char *text = tree_dump(fixture_get(a->f, "amp/web"));
    g_assert_null(strstr(text, "hush"));
}

static void test_identity_reach(const void *namespace)
{
    static const char *const reaches[] = {"clientSecret: {name: login, namespace: vault}",
                                          "certPath: no.pem"};
    for (size_t i = 0; i < G_N_ELEMENTS(reaches); i++) {
        g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
        use_identity(a, "vault", "type: ServicePrincipal");
        fixture_apply(
            a->f,
            "{" INFRA ", kind: AzureClusterIdentity, metadata: {name: far, namespace: %s},"
            " spec: {type: ServicePrincipal, tenantID: t, clientID: c, allowedNamespaces: {}, %s}}",
            (const char *)namespace, reaches[i]);
        fixture_patch(a->f, "azurecluster/shop", "spec: {identityRef: {name: far, namespace: %s}}",
                      (const char *)namespace);
        azure_add_set(a, "web", 1, "");
        fixture_run(a->f);
        bool is_refused =
            g_strcmp0(fixture_waiting_reason(a->f, "amp/web"), "IdentityNotAllowed") == 0;
        g_assert_cmpint(is_refused, ==, g_str_equal(namespace, "default"));
        g_assert_cmpint(a->launched, ==, !is_refused && i == 0);
    }
}

static void test_deletion_in_any_order(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    use_identity(a, "default", "type: ServicePrincipal, allowedNamespaces: {}");
    azure_add_set(a, "web", 2, "");
    azure_settle(a);
    fixture_delete(a->f, "azurecluster/shop");
    fixture_delete(a->f, "azureclusteridentity/me");
    fixture_delete(a->f, "secret/join");
    fixture_delete(a->f, "secret/login");
    fixture_run(a->f);
    fixture_restart(a->f);
    fixture_delete(a->f, "cluster/shop");
    azure_settle(a);
    g_assert_cmpint(a->ended, ==, 2);
    g_assert_cmpuint(fixture_count(a->f, "amp") + fixture_count(a->f, "clusters"), ==, 0);
    g_assert_null(fixture_get(a->f, "azureclusteridentity/me"));
    g_assert_null(fixture_get(a->f, "secret/login"));
}

static json_t *cloud_config(azure_fixture *a)
{
    json_auto_t *secret =
        store_call(fixture_simulation(a->f)->events, fixture_simulation(a->f)->objects,
                   &(store_request){STORE_GET, &secret_kind, "default", "web-azure-json"}, NULL);
    const json_t *data = tree_get(secret, "data");
    gsize length = 0;
    g_autofree char *text = (char *)g_base64_decode(
        json_string_value(json_object_get(data, "worker-node-azure.json")), &length);
    json_t *config = tree_parse(text, length, NULL);
    g_test_queue_destroy(tree_release, config);
    return config;
}

static void test_cloud_config(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    use_identity(a, "default", "type: ServicePrincipal, allowedNamespaces: {}");
    azure_add_set(a, "web", 0, "");
    fixture_patch(a->f, "mp/web",
                  "spec: {template: {spec: {bootstrap: {dataSecretName: not-yet}}}}");
    fixture_run(a->f);
    assert_holds(cloud_config(a),
                 "{cloud: AzurePublicCloud, tenantId: t, subscriptionId: sub, resourceGroup: Shop, "
                 "location: westeurope,"
                 " vnetName: net, vnetResourceGroup: Shop, subnetName: nodes, securityGroupName: "
                 "shop-node-nsg,"
                 " routeTableName: shop-node-routetable, vmType: vmss, aadClientId: c, "
                 "aadClientSecret: hush,"
                 " useManagedIdentityExtension: false, useInstanceMetadata: true}");

    fixture_patch(
        a->f, "amp/web",
        "spec: {identity: UserAssigned, userAssignedIdentities: [{providerID: 'azure://" GROUP_ID
        "/Microsoft.ManagedIdentity/userAssignedIdentities/nodes'}]}");
    fixture_run(a->f);
    assert_holds(cloud_config(a), "{aadClientSecret: null, useManagedIdentityExtension: true}");
    g_assert_true(g_uuid_string_is_valid(tree_string(cloud_config(a), "userAssignedIdentityID")));

    fixture_patch(
        a->f, "secret/web-azure-json",
        "{metadata: {labels: {shop: null}}, stringData: {worker-node-azure.json: '{\"mine\": "
        "1}'}}");
    fixture_run(a->f);
    assert_holds(cloud_config(a), "mine: 1");
}

static void test_cloud_config_overrides(void)
{
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 0, "");
    fixture_patch(
        a->f, "azurecluster/shop",
        "spec: {cloudProviderConfigOverrides: {"
        "backOffs: {cloudProviderBackoff: true, cloudProviderBackoffJitter: 1200m},"
        "rateLimits: [{name: defaultRateLimit, config: {cloudProviderRateLimitBucket: 5}},"
        " {name: diskRateLimit, config: {cloudProviderRateLimitQPS: '0.5'}}]}}");
    fixture_run(a->f);
    assert_holds(
        cloud_config(a),
        "{cloudProviderBackoff: true, cloudProviderBackoffJitter: 1.2, vmType: vmss,"
        " cloudProviderRateLimitBucket: 5, diskRateLimit: {cloudProviderRateLimitQPS: 0.5}}");
    g_assert_true(g_uuid_string_is_valid(tree_string(cloud_config(a), "tenantId")));
}

static bool has_operation(fixture *f, void *object)
{
    return tree_get(fixture_get(f, object), "status.longRunningOperationStates") != NULL;
}

static void test_operation_resumes(const void *spec)
{
    bool is_flexible = *(const char *)spec != '\0';
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    azure_add_set(a, "web", 1, spec);
    fixture_run_until(a->f, has_operation, "amp/web");
    assert_holds(fixture_get(a->f, "amp/web"),
                 "status: {longRunningOperationStates: [{type: PUT, serviceName: scalesets,"
                 " name: web, resourceGroup: Shop}]}");
    fixture_restart(a->f);
    azure_settle(a);

    const char *object = fixture_name(a->f, json_array_get(fixture_list(a->f, "ampm"), 0));
    a->faults->operation_seconds = 200;
    fixture_delete(a->f, object);
    fixture_run_until(a->f, has_operation, (char *)object);
    const json_t *entry =
        json_array_get(tree_get(fixture_get(a->f, object), "status.longRunningOperationStates"), 0);
    assert_holds(entry, "{type: DELETE, serviceName: scalesetvms}");
    g_autofree char *standard =
        g_strdelimit(g_strdelimit(g_strdup(tree_string(entry, "data")), "-", '+'), "_", '/');
    gsize length = 0;
    g_autofree char *text = (char *)g_base64_decode(standard, &length);
    json_auto_t *data = tree_parse(text, length, NULL);
    g_assert_cmpstr(tree_string(data, "type"), ==,
                    is_flexible ? "VirtualMachinesClientDeleteResponse"
                                : "VirtualMachineScaleSetVMsClientDeleteResponse");
    assert_holds(data, "token: {method: DELETE, state: InProgress, finalState: ''}");
    g_assert_true(
        g_str_has_prefix(tree_string(data, "token.asyncURL"), "https://management.azure.com/"));

    fixture_restart(a->f);
    fixture_run_for(a->f, MINUTES(1));
    g_assert_true(has_operation(a->f, (char *)object));
    azure_settle(a);
    g_assert_cmpint(a->launched, ==, 2);
    g_assert_cmpuint(fixture_count_mutations(a->f, "CreateScaleSet"), ==, 1);
    g_assert_cmpuint(fixture_count_mutations(a->f, "DeleteInstance"), ==, 1);
}

static void fail_if_reached(G_GNUC_UNUSED void *data, const http_request *request,
                            G_GNUC_UNUSED http_response *response)
{
    g_error("another host was sent %s", request->url);
}

static void test_useless_operations_go(void)
{
    static const char *const entries[] = {
        "not even JSON",
        "{\"token\": {\"asyncURL\": \"https://other.test/op\"}}",
        "{\"pollingURI\": "
        "\"https://management.azure.com/subscriptions/s/providers/Microsoft.Compute/locations/l/"
        "operations/"
        "old?api-version=1\"}",
    };
    g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
    network_route(fixture_simulation(a->f)->network, "other.test", fail_if_reached, NULL);
    azure_add_set(a, "web", 1, "");
    azure_settle(a);
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        g_autofree char *data = g_base64_encode((const guchar *)entries[i], strlen(entries[i]));
        fixture_patch_status(
            a->f, "amp/web",
            "longRunningOperationStates: [{type: PUT, serviceName: scalesets, name: "
            "web, data: '%s'}]",
            data);
        azure_settle(a);
        g_assert_false(has_operation(a->f, "amp/web"));
    }
    g_assert_cmpuint(json_array_size(fixture_mutations(a->f)), ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/take-over/at-rest", test_take_over);
    g_test_add_func("/take-over/others-settings-stay", test_others_settings_stay);
    g_test_add_func("/take-over/removal-without-a-record", test_removal_without_a_record);
    g_test_add_func("/take-over/mid-rollout", test_take_over_mid_rollout);
    g_test_add_data_func("/not-ours/untagged", "", test_not_ours);
    g_test_add_data_func("/not-ours/other-store",
                         OWNED ", drover-store: other, drover-owner: default/web", test_not_ours);
    g_test_add_func("/not-ours/adopted-by-another", test_adopted_by_another);
    for (size_t i = 0; i < G_N_ELEMENTS(differences); i++) {
        g_autofree char *name = g_strconcat("/somebody-elses/", differences[i].name, NULL);
        g_test_add_data_func(name, &differences[i], test_somebody_elses);
    }
    g_test_add_func("/somebody-elses/made-meanwhile", test_made_by_another_meanwhile);
    g_test_add_func("/rival/recorded-by-upstream", test_recorded_by_upstream);
    g_test_add_func("/rival/windows-names", test_windows_names_collide);
    g_test_add_func("/rival/other-namespace", test_rival_in_another_namespace);
    g_test_add_data_func("/rival/renamed/set", NULL, test_renamed);
    g_test_add_data_func("/rival/renamed/aks", "", test_renamed);
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        g_autofree char *name = g_strconcat("/account/", mistakes[i].name, NULL);
        g_test_add_data_func(name, &mistakes[i], test_wrong_account);
    }
    g_test_add_data_func("/role/goes-with-pool", "", test_role_goes);
    g_test_add_data_func("/role/goes-with-identity", NULL, test_role_goes);
    g_test_add_data_func("/role/old/narrowed", "", test_old_role_is_narrowed);
    g_test_add_data_func("/role/old/narrowed-under-its-name", ROLE_NAME, test_old_role_is_narrowed);
    g_test_add_func("/role/old/kept", test_old_role_is_kept);
    g_test_add_func("/role/old/cannot-be-removed", test_role_cannot_be_removed);
    g_test_add_func("/place/cluster-points-elsewhere", test_cluster_points_elsewhere);
    g_test_add_func("/place/deletion-in-any-order", test_deletion_in_any_order);
    for (size_t i = 0; i < G_N_ELEMENTS(identities); i++) {
        g_autofree char *name = g_strconcat("/identity/", identities[i].name, NULL);
        g_test_add_data_func(name, &identities[i], test_identity);
    }
    g_test_add_func("/cloud-config", test_cloud_config);
    g_test_add_func("/cloud-config-overrides", test_cloud_config_overrides);
    g_test_add_data_func("/operation/uniform", "", test_operation_resumes);
    g_test_add_data_func("/operation/flexible", "orchestrationMode: Flexible",
                         test_operation_resumes);
    g_test_add_func("/operation/useless", test_useless_operations_go);
    g_test_add_data_func("/identity/reach/tenant", "default", test_identity_reach);
    g_test_add_data_func("/identity/reach/system", "drover-system", test_identity_reach);
    return g_test_run();
}
