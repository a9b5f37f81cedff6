/* MachinePool, with a provider that has no Machines. The clouds' tests cover those that do. */
#include "api/names.h"
#include "app/manager_limits.h"
#include "app/wait.h"
#include "web.h"

#define POOL "mp/pool"
#define INFRA "LabMachinePool." INFRASTRUCTURE_GROUP

static void add_pool(fixture *f, const char *name, int replicas)
{
    fixture_apply(f,
                  "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: %s},"
                  " spec: {clusterName: lab, replicas: %d, template: {spec: {clusterName: lab, "
                  "version: v1.34.0,"
                  "  bootstrap: {configRef: {apiGroup: " BOOTSTRAP_GROUP
                  ", kind: LabConfig, name: pool}},"
                  "  infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP
                  ", kind: LabMachinePool, name: pool}}}}}",
                  name, replicas);
}

static fixture *pool_of(int replicas, const char *image)
{
    fixture *f = web_new();
    fixture_apply(f,
                  "{apiVersion: " BOOTSTRAP_GROUP
                  "/v1beta2, kind: LabConfig, metadata: {name: pool}}\n---\n"
                  "{apiVersion: " INFRASTRUCTURE_GROUP
                  "/v1beta2, kind: LabMachinePool, metadata: {name: pool}, spec: {image: %s}}",
                  image);
    add_pool(f, "pool", replicas);
    return f;
}

static void assert_running(fixture *f, size_t replicas)
{
    fixture_settle(f);
    const json_t *pool = fixture_get(f, POOL);
    g_assert_cmpstr(tree_string(pool, "status.phase"), ==, "Running");
    g_assert_cmpint(tree_int(pool, "status.availableReplicas", -1), ==, replicas);
    g_assert_cmpuint(json_array_size(tree_get(pool, "spec.providerIDList")), ==, replicas);
    g_assert_cmpuint(json_array_size(tree_get(pool, "status.nodeRefs")), ==, replicas);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, replicas);
}

static void nodes_are_claimed_retired_and_removed(void)
{
    g_autoptr(fixture) f = pool_of(3, "v1");
    assert_running(f, 3);
    g_assert_cmpstr(
        tree_string(fixture_get(f, POOL), "spec.template.spec.bootstrap.dataSecretName"), ==,
        "pool");
    tree_each(node, fixture_list(f, "nodes")) {
        g_assert_null(tree_get(node, "spec.taints"));
        g_assert_cmpstr(web_annotation(f, fixture_name(f, node), NODE_ANNOTATION_OWNER_KIND), ==,
                        "MachinePool");
    }
    fixture_patch(f, POOL, "spec: {replicas: 1}");
    assert_running(f, 1);
    fixture_delete(f, POOL);
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "mp") + fixture_count(f, INFRA) + fixture_count(f, "nodes"),
                     ==, 0);
}

static void labels_and_taints_reach_nodes_that_have_no_machines(void)
{
    g_autoptr(fixture) f = pool_of(2, "v1");
    assert_running(f, 2);
    web_check_labels_and_taints(f, POOL);
}

static void ready_node_outside_the_list_is_kept(void)
{
    g_autoptr(fixture) f = pool_of(1, "v1");
    assert_running(f, 1);
    fixture_apply(f,
                  "{apiVersion: v1, kind: Node, metadata: {name: unlisted}, status: {conditions: "
                  "[{type: Ready, status: 'True'}]}}");
    fixture_patch_status(f, POOL, "nodeRefs: [{name: unlisted, uid: '%s'}]",
                         tree_string(fixture_get(f, "node/unlisted"), "metadata.uid"));
    fixture_run(f);
    g_assert_nonnull(fixture_get(f, "node/unlisted"));
    fixture_patch_status(f, "node/unlisted", "conditions: [{type: Ready, status: Unknown}]");
    assert_running(f, 1);
}

static void second_pool_cannot_take_or_delete_the_firsts_objects(void)
{
    g_autoptr(fixture) f = pool_of(2, "v1");
    assert_running(f, 2);
    add_pool(f, "copy", 5);
    fixture_run_for(f, MINUTES(1));
    g_assert_cmpstr(fixture_waiting_reason(f, "mp/copy"), ==, "OwnedByAnother");
    fixture_delete(f, "mp/copy");
    assert_running(f, 2);
}

static void nodes_that_never_get_ready_pass_the_deadline(void)
{
    g_autoptr(fixture) f = pool_of(1, "broken");
    fixture_run_for(f, MINUTES(15));
    g_assert_cmpstr(tree_string(fixture_get(f, POOL), "status.phase"), ==, "Failed");
    g_assert_cmpstr(web_condition(f, POOL, "Progressing", "reason"), ==,
                    "ProgressDeadlineExceeded");
}

static const char *refusal_of_pool(fixture *f, const char *annotations, const char *infrastructure)
{
    g_autofree char *yaml =
        g_strdup_printf("{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool,"
                        " metadata: {name: pool, annotations: {%s}},"
                        " spec: {clusterName: lab, template: {spec: {clusterName: lab,"
                        "  bootstrap: {dataSecretName: pool},"
                        "  infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP ", %s}}}}}",
                        annotations, infrastructure);
    return fixture_refusal(f, yaml);
}

static void reference_cannot_change_while_there_are_instances(void)
{
    g_autoptr(fixture) f = pool_of(2, "v1");
    assert_running(f, 2);
    const char *refusal = refusal_of_pool(f, "", "kind: LabMachinePool, name: pool-2");
    g_assert_nonnull(g_strrstr(refusal, "LabMachinePool pool has 2 instances"));
    assert_running(f, 2);
}

static void policy_that_cannot_be_honoured_is_refused(void)
{
    g_autoptr(fixture) f = web_new();
    const char *refusal =
        refusal_of_pool(f, "drover/canary: 10m", "kind: LabMachinePool, name: pool");
    g_assert_nonnull(g_strrstr(refusal, "drover/canary]: cannot be honoured"));
}

static void show_nothing(progress *groups G_GNUC_UNUSED, GTimeSpan elapsed G_GNUC_UNUSED,
                         bool is_final G_GNUC_UNUSED)
{
}

/* As `apply --kubeconfig` does. */
static bool follow_pool(fixture *f, GError **error)
{
    g_autoptr(change) made = change_new();
    change_add(made, (step){STEP_APPLY, kind_by_alias("mp"), "default", "pool"});
    GPtrArray *groups = manager_limits_of(made, &(change_plan){.groups = arena_list(made->memory)});
    simulation *sim = fixture_simulation(f);
    connection server = {.events = sim->events, .objects = sim->objects};
    return manager_limits_place(&server, groups, true, error) &&
           wait_for_change(&server, made, groups, &(reporter){.progress = show_nothing}, error);
}

typedef struct {
    simulation *sim;
    int left;
} churn;

static void edit_spec_again(void *data)
{
    churn *self = data;
    json_auto_t *patch = json_object();
    tree_set(patch, "spec.template.metadata.annotations.left", json_sprintf("%d", --self->left));
    store_send(self->sim->objects,
               &(store_request){STORE_PATCH, kind_by_alias("mp"), "default", "pool", patch},
               UNHEEDED);
    if (self->left > 0)
        loop_after(self->sim->events, SECONDS(7), edit_spec_again, self);
}

static void following_outlasts_a_spec_that_keeps_changing(void)
{
    g_autoptr(fixture) f = pool_of(2, "broken");
    churn edits = {fixture_simulation(f), 40};
    store_link_delay_watches(edits.sim->objects_link, SECONDS(2));
    edit_spec_again(&edits);
    g_autoptr(GError) error = NULL;
    g_assert_false(follow_pool(f, &error));
    g_assert_nonnull(g_strrstr(error->message, "ProgressDeadlineExceeded"));
    g_assert_cmpint(edits.left, ==, 0);
}

static void following_gives_up_without_a_manager(void)
{
    g_autoptr(fixture) f = pool_of(2, "v1");
    assert_running(f, 2);
    simulation_stop(fixture_simulation(f));
    fixture_patch(f, POOL, "spec: {replicas: 3}");
    g_autoptr(GError) error = NULL;
    g_assert_false(follow_pool(f, &error));
    g_assert_nonnull(g_strrstr(error->message, "no manager has taken notice"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(nodes_are_claimed_retired_and_removed);
    ADD_TEST(labels_and_taints_reach_nodes_that_have_no_machines);
    ADD_TEST(ready_node_outside_the_list_is_kept);
    ADD_TEST(second_pool_cannot_take_or_delete_the_firsts_objects);
    ADD_TEST(nodes_that_never_get_ready_pass_the_deadline);
    ADD_TEST(reference_cannot_change_while_there_are_instances);
    ADD_TEST(policy_that_cannot_be_honoured_is_refused);
    ADD_TEST(following_outlasts_a_spec_that_keeps_changing);
    ADD_TEST(following_gives_up_without_a_manager);
    return g_test_run();
}
