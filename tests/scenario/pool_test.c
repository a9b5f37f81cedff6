/* MachinePool, with a provider that has no Machines. The clouds' tests cover those that do. */
#include "api/names.h"
#include "app/follow.h"
#include "web.h"

#define POOL "mp/pool"
#define INFRA "LabMachinePool." INFRASTRUCTURE_GROUP

static void add_pool(rig *r, const char *name, int replicas)
{
    rig_apply(r,
              "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: %s},"
              " spec: {clusterName: lab, replicas: %d, template: {spec: {clusterName: lab, "
              "version: v1.34.0,"
              "  bootstrap: {configRef: {apiGroup: " BOOTSTRAP_GROUP
              ", kind: LabConfig, name: pool}},"
              "  infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP
              ", kind: LabMachinePool, name: pool}}}}}",
              name, replicas);
}

static rig *pool_of(int replicas, const char *image)
{
    rig *r = web_new();
    rig_apply(r,
              "{apiVersion: " BOOTSTRAP_GROUP
              "/v1beta2, kind: LabConfig, metadata: {name: pool}}\n---\n"
              "{apiVersion: " INFRASTRUCTURE_GROUP
              "/v1beta2, kind: LabMachinePool, metadata: {name: pool}, spec: {image: %s}}",
              image);
    add_pool(r, "pool", replicas);
    return r;
}

static void assert_running(rig *r, size_t replicas)
{
    rig_settle(r);
    const json_t *pool = rig_get(r, POOL);
    g_assert_cmpstr(tree_string(pool, "status.phase"), ==, "Running");
    g_assert_cmpint(tree_int(pool, "status.availableReplicas", -1), ==, replicas);
    g_assert_cmpuint(json_array_size(tree_get(pool, "spec.providerIDList")), ==, replicas);
    g_assert_cmpuint(json_array_size(tree_get(pool, "status.nodeRefs")), ==, replicas);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, replicas);
}

static void nodes_are_claimed_retired_and_removed(void)
{
    g_autoptr(rig) r = pool_of(3, "v1");
    assert_running(r, 3);
    g_assert_cmpstr(tree_string(rig_get(r, POOL), "spec.template.spec.bootstrap.dataSecretName"),
                    ==, "pool");
    tree_each(node, rig_list(r, "nodes")) {
        g_assert_null(tree_get(node, "spec.taints"));
        g_assert_cmpstr(web_annotation(r, rig_name(r, node), NODE_ANNOTATION_OWNER_KIND), ==,
                        "MachinePool");
    }
    rig_patch(r, POOL, "spec: {replicas: 1}");
    assert_running(r, 1);
    rig_delete(r, POOL);
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "mp") + rig_count(r, INFRA) + rig_count(r, "nodes"), ==, 0);
}

static void ready_node_outside_the_list_is_kept(void)
{
    g_autoptr(rig) r = pool_of(1, "v1");
    assert_running(r, 1);
    rig_apply(r, "{apiVersion: v1, kind: Node, metadata: {name: unlisted}, status: {conditions: "
                 "[{type: Ready, status: 'True'}]}}");
    rig_patch_status(r, POOL, "nodeRefs: [{name: unlisted, uid: '%s'}]",
                     tree_string(rig_get(r, "node/unlisted"), "metadata.uid"));
    rig_run(r);
    g_assert_nonnull(rig_get(r, "node/unlisted"));
    rig_patch_status(r, "node/unlisted", "conditions: [{type: Ready, status: Unknown}]");
    assert_running(r, 1);
}

static void second_pool_cannot_take_or_delete_the_firsts_objects(void)
{
    g_autoptr(rig) r = pool_of(2, "v1");
    assert_running(r, 2);
    add_pool(r, "copy", 5);
    rig_run_for(r, MINUTES(1));
    g_assert_cmpstr(rig_waiting_reason(r, "mp/copy"), ==, "OwnedByAnother");
    rig_delete(r, "mp/copy");
    assert_running(r, 2);
}

static void nodes_that_never_get_ready_pass_the_deadline(void)
{
    g_autoptr(rig) r = pool_of(1, "broken");
    rig_run_for(r, MINUTES(15));
    g_assert_cmpstr(tree_string(rig_get(r, POOL), "status.phase"), ==, "Failed");
    g_assert_cmpstr(web_condition(r, POOL, "Progressing", "reason"), ==,
                    "ProgressDeadlineExceeded");
}

static const char *refusal_of_pool(rig *r, const char *annotations, const char *infrastructure)
{
    g_autofree char *yaml =
        g_strdup_printf("{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool,"
                        " metadata: {name: pool, annotations: {%s}},"
                        " spec: {clusterName: lab, template: {spec: {clusterName: lab,"
                        "  bootstrap: {dataSecretName: pool},"
                        "  infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP ", %s}}}}}",
                        annotations, infrastructure);
    return rig_refusal(r, yaml);
}

static void reference_cannot_change_while_there_are_instances(void)
{
    g_autoptr(rig) r = pool_of(2, "v1");
    assert_running(r, 2);
    const char *refusal = refusal_of_pool(r, "", "kind: LabMachinePool, name: pool-2");
    g_assert_nonnull(g_strrstr(refusal, "LabMachinePool pool has 2 instances"));
    assert_running(r, 2);
}

static void policy_that_cannot_be_honoured_is_refused(void)
{
    g_autoptr(rig) r = web_new();
    const char *refusal =
        refusal_of_pool(r, "drover/canary: 10m", "kind: LabMachinePool, name: pool");
    g_assert_nonnull(g_strrstr(refusal, "drover/canary]: cannot be honoured"));
}

static void show_nothing(progress *groups G_GNUC_UNUSED, GTimeSpan elapsed G_GNUC_UNUSED,
                         bool is_final G_GNUC_UNUSED)
{
}

/* As `apply --kubeconfig` does. */
static bool follow_pool(rig *r, GError **error)
{
    g_autoptr(change) made = change_new();
    change_add(made, (step){STEP_APPLY, kind_by_alias("mp"), "default", "pool"});
    simulation *sim = rig_simulation(r);
    return follow_change(&(connection){.events = sim->events, .objects = sim->objects}, made, 0,
                         &(reporter){.progress = show_nothing}, error);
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
    g_autoptr(rig) r = pool_of(2, "broken");
    churn edits = {rig_simulation(r), 40};
    store_link_delay_watches(edits.sim->objects_link, SECONDS(2));
    edit_spec_again(&edits);
    g_autoptr(GError) error = NULL;
    g_assert_false(follow_pool(r, &error));
    g_assert_nonnull(g_strrstr(error->message, "ProgressDeadlineExceeded"));
    g_assert_cmpint(edits.left, ==, 0);
}

static void following_gives_up_without_a_manager(void)
{
    g_autoptr(rig) r = pool_of(2, "v1");
    assert_running(r, 2);
    simulation_stop(rig_simulation(r));
    rig_patch(r, POOL, "spec: {replicas: 3}");
    g_autoptr(GError) error = NULL;
    g_assert_false(follow_pool(r, &error));
    g_assert_nonnull(g_strrstr(error->message, "no manager has taken notice"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(nodes_are_claimed_retired_and_removed);
    ADD_TEST(ready_node_outside_the_list_is_kept);
    ADD_TEST(second_pool_cannot_take_or_delete_the_firsts_objects);
    ADD_TEST(nodes_that_never_get_ready_pass_the_deadline);
    ADD_TEST(reference_cannot_change_while_there_are_instances);
    ADD_TEST(policy_that_cannot_be_honoured_is_refused);
    ADD_TEST(following_outlasts_a_spec_that_keeps_changing);
    ADD_TEST(following_gives_up_without_a_manager);
    return g_test_run();
}
