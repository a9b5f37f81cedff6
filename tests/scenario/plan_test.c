/* For random fleets and edits, a plan's counts are what applying the edit then does, and its bounds
 * hold. The apply has other dice, and is measured here from the cloud's instances and the Nodes. */
#include <string.h>

#include "api/core/kinds.h"
#include "app/converge.h"
#include "app/plan/plan.h"
#include "fixture.h"

#define CORE "apiVersion: cluster.x-k8s.io/v1beta2"
#define INFRA "infrastructure.cluster.x-k8s.io"
#define AWS_CLUSTER "{region: eu-west-1}"
#define AZURE_PLACE "subscriptionID: sub, location: westeurope"

/* In `spec`, SIZE, SURGE and SLACK stand for what is drawn. */
static const struct family {
    const char *kind, *version, *spec;
    const char *sizes[2];
    const char *cluster_role, *cluster_kind, *cluster_spec;
} families[] = {
    {"AWSMachineTemplate",
     "v1beta2",
     "{template: {spec: {instanceType: SIZE, ami: {id: ami-0123456789abcdef0},"
     " cloudInit: {insecureSkipSecretsManager: true}}}}",
     {"m5.large", "m5.xlarge"},
     "infrastructureRef",
     "AWSCluster",
     AWS_CLUSTER},
    {"AWSMachinePool",
     "v1beta2",
     "{minSize: 1, maxSize: 20, awsLaunchTemplate: {instanceType: SIZE,"
     " ami: {eksLookupType: AmazonLinux2023}}}",
     {"m5.large", "m5.xlarge"},
     "infrastructureRef",
     "AWSCluster",
     AWS_CLUSTER},
    {"AzureMachinePool",
     "v1beta1",
     "{location: westeurope, template: {vmSize: SIZE, osDisk: {osType: Linux},"
     " sshPublicKey: c3NoLWVkMjU1MTkgQUFBQXRlc3Q=}, strategy: {type: RollingUpdate,"
     " rollingUpdate: {maxSurge: SURGE, maxUnavailable: SLACK}}}",
     {"Standard_D2s_v3", "Standard_D4s_v3"},
     "infrastructureRef",
     "AzureCluster",
     "{" AZURE_PLACE ", resourceGroup: shop, networkSpec: {vnet: {name: net}, subnets: [{name: "
     "nodes, role: node}]}}"},
    {"AzureManagedMachinePool",
     "v1beta1",
     "{mode: User, sku: SIZE}",
     {"Standard_D2s_v3", "Standard_D2s_v3"},
     "controlPlaneRef",
     "AzureManagedControlPlane",
     "{" AZURE_PLACE ", resourceGroupName: shop, version: v1.34.0}"},
};

typedef struct {
    int replicas, minor, size, surge, slack;
} shape;

static shape draw(GRand *dice)
{
    int surge = g_rand_int_range(dice, 0, 4);
    return (shape){g_rand_int_range(dice, 1, 7), g_rand_int_range(dice, 33, 35),
                   g_rand_int_range(dice, 0, 2), surge, g_rand_int_range(dice, surge == 0, 3)};
}

static char *manifests_of(const struct family *of, shape drawn)
{
    bool is_deployment = g_str_has_suffix(of->kind, "Template");
    GString *text = g_string_new(NULL);
    g_string_append_printf(
        text,
        "{" CORE ", kind: Cluster, metadata: {name: shop}, spec: {%s: {apiGroup: " INFRA
        ", kind: %s, name: shop}}}\n---\n"
        "{apiVersion: " INFRA "/%s, kind: %s, metadata: {name: shop}, spec: %s}\n---\n"
        "{apiVersion: v1, kind: Secret, metadata: {name: join}, stringData: {value: "
        "'#!token'}}\n---\n"
        "{apiVersion: " INFRA "/%s, kind: %s, metadata: {name: NAME}, spec: %s}\n---\n",
        of->cluster_role, of->cluster_kind, of->version, of->cluster_kind, of->cluster_spec,
        of->version, of->kind, of->spec);
    g_string_append_printf(
        text,
        "{" CORE ", kind: %s, metadata: {name: web}, spec: {clusterName: shop, replicas: %d, %s"
        " template: {spec: {clusterName: shop, version: v1.%d.0, bootstrap: {dataSecretName: join},"
        " infrastructureRef: {apiGroup: " INFRA ", kind: %s, name: NAME}}}}}",
        is_deployment ? "MachineDeployment" : "MachinePool", drawn.replicas,
        is_deployment ? "selector: {}, rollout: {strategy: {type: RollingUpdate, rollingUpdate: "
                        "{maxSurge: SURGE, maxUnavailable: SLACK}}},"
                      : "",
        drawn.minor, of->kind);
    g_string_replace(text, "NAME", is_deployment ? "SIZE" : "web", 0);
    g_string_replace(text, "SIZE", of->sizes[drawn.size], 0);
    g_string_replace(text, "SURGE", (char[]){(char)('0' + drawn.surge), '\0'}, 0);
    g_string_replace(text, "SLACK", (char[]){(char)('0' + drawn.slack), '\0'}, 0);
    return g_string_free(text, false);
}

static change *change_of(const char *yaml)
{
    manifest_set *set = manifests_new((manifest_options){.no_substitution = true});
    manifests_load_text(set, "test", yaml);
    change *made = change_from_manifests(set, STEP_APPLY, NULL, NULL);
    g_assert_nonnull(made);
    return made;
}

typedef struct {
    json_t *fresh; /* The provider IDs of new instances that still run. */
    int running, removed, peak, least_serving;
} measure;

static void on_launched(void *data, G_GNUC_UNUSED const char *group, const char *provider_id)
{
    measure *seen = data;
    json_object_set_new(seen->fresh, provider_id, json_true());
    seen->running++;
    seen->peak = MAX(seen->peak, seen->running);
}

static void on_ended(void *data, G_GNUC_UNUSED const char *group, const char *provider_id,
                     G_GNUC_UNUSED bool by_request)
{
    measure *seen = data;
    seen->removed += json_object_del(seen->fresh, provider_id) != 0;
    seen->running--;
}

static int count_serving(fixture *f)
{
    int serving = 0;
    tree_each(node, fixture_list(f, "nodes")) {
        const json_t *ready = tree_find(tree_get(node, "status.conditions"), "type", "Ready");
        serving += tree_is(ready, "status", "True") && !tree_bool(node, "spec.unschedulable");
    }
    return serving;
}

static void note_serving(fixture *f, void *data)
{
    measure *seen = data;
    seen->least_serving = MIN(seen->least_serving, count_serving(f));
}

/* Takes over `made`. */
static json_t *as_json(change_plan *made)
{
    g_autoptr(change_plan) plan = made;
    g_assert_nonnull(plan);
    g_assert_cmpstr(plan->problem, ==, NULL);
    return plan_to_json(plan);
}

static void assert_foretold(const json_t *plan, const measure *seen)
{
    int added = (int)json_object_size(seen->fresh), replaced = MIN(added, seen->removed);
    g_assert_cmpint(tree_int(plan, "summary.replace", -1), ==, replaced);
    g_assert_cmpint(tree_int(plan, "summary.create", -1), ==, added - replaced);
    g_assert_cmpint(tree_int(plan, "summary.delete", -1), ==, seen->removed - replaced);
    tree_each(group, tree_get(plan, "groups")) {
        g_assert_cmpint(seen->peak, <=, tree_int(group, "peakMachines", -1));
        g_assert_cmpint(seen->least_serving, >=, tree_int(group, "minAvailable", -1));
        g_assert_cmpint(json_array_size(tree_get(group, "causes")) > 0, ==, replaced > 0);
    }
}

static void test_seed(const void *data)
{
    guint32 seed = GPOINTER_TO_UINT(data);
    const struct family *of = &families[seed % G_N_ELEMENTS(families)];
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    shape before = draw(dice), after = draw(dice);
    g_autofree char *old_text = manifests_of(of, before), *new_text = manifests_of(of, after);
    g_autoptr(change) earlier = change_of(old_text), edit = change_of(new_text);
    g_random_set_seed(seed); /* The plans' dice. */

    g_autoptr(fixture) f = fixture_new(seed);
    simulation *sim = fixture_simulation(f);
    fixture_apply(f, "%s", old_text);
    fixture_run(f);
    json_auto_t *from_files = as_json(plan_from_files(earlier, edit, false, NULL));
    json_auto_t *from_store = as_json(plan_from_server(sim->events, sim->objects, edit, NULL));

    json_auto_t *fresh = json_object();
    measure seen = {fresh, before.replicas, 0, before.replicas, count_serving(f)};
    world_observe(sim->shared, &(world_observer){on_launched, on_ended, &seen});
    fixture_on_change(f, note_serving, &seen);
    fixture_apply(f, "%s", new_text);
    fixture_run(f);
    fixture_settle(f);
    fixture_on_change(f, NULL, NULL);

    g_assert_cmpint(count_serving(f), ==, after.replicas);
    assert_foretold(from_files, &seen);
    assert_foretold(from_store, &seen);
}

static reconcile_result reconcile_for_ever(G_GNUC_UNUSED reconcile_context *ctx, void *record)
{
    meta_set_int_annotation(record, "turns", meta_int_annotation(record, "turns", 0) + 1);
    return result_settled();
}

static void test_spinning(void)
{
    const controller spinner = {
        .name = "spinner", .kind = kind_of("example.com", "Top"), .reconcile = reconcile_for_ever};
    g_autoptr(GError) error = NULL;
    g_autoptr(session) run =
        session_open(state_file_new(), (session_options){.simulated = true}, &error);
    json_auto_t *top =
        json_pack("{ss ss s{ss ss ss}}", "apiVersion", "example.com/v1", "kind", "Top", "metadata",
                  "namespace", "default", "name", "top", "uid", "1");
    embedded_import(run->objects, top);
    session_start(run);
    engine_add_controller(run->running, &spinner);
    g_assert_false(run_until_converged(run, (converge_options){0}, &error));
    g_assert_nonnull(strstr(error->message, "keep undoing each other's writes"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (guint seed = 0; seed < (g_test_thorough() ? 200 : 8); seed++) {
        g_autofree char *name =
            g_strdup_printf("/plan/%s/%u", families[seed % G_N_ELEMENTS(families)].kind, seed);
        g_test_add_data_func(name, GUINT_TO_POINTER(seed), test_seed);
    }
    g_test_add_func("/plan/ends-when-a-controller-spins", test_spinning);
    return g_test_run();
}
