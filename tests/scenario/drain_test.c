#include <string.h>

#include "api/names.h"
#include "web.h"

typedef struct {
    fixture *f;
    const char *machine, *node;
} scene;

static scene one_machine(void)
{
    fixture *f = web_deployed(1, "");
    return (scene){f, web_machine(f, 0), web_node_name(f, web_machine(f, 0))};
}

static void end_scene(scene *s)
{
    fixture_free(s->f);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scene, end_scene)

static void scale_to_zero(const scene *s)
{
    fixture_patch(s->f, WEB, "spec: {replicas: 0}");
    fixture_run_for(s->f, MINUTES(5));
}

static void assert_held(const scene *s, const char *reason, const char *mention)
{
    g_assert_cmpstr(web_condition(s->f, s->machine, "Deleting", "reason"), ==, reason);
    g_assert_nonnull(strstr(web_condition(s->f, s->machine, "Deleting", "message"), mention));
    const json_t *instance =
        json_array_get(fixture_list(s->f, "LabMachine." INFRASTRUCTURE_GROUP), 0);
    g_assert_nonnull(instance);
    g_assert_null(tree_get(instance, "metadata.deletionTimestamp"));
}

static void assert_goes(const scene *s)
{
    fixture_settle(s->f);
    g_assert_null(fixture_get(s->f, s->machine));
    g_assert_cmpuint(fixture_count(s->f, "nodes"), ==, 0);
}

static void add_guarded_pod(const scene *s)
{
    fixture_add_pod(s->f, "db-0", s->node, "db");
    fixture_add_budget(s->f, "db", 1);
}

static void attach_volume(const scene *s)
{
    fixture_apply(s->f,
                  "{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: va},"
                  " spec: {nodeName: %s, source: {persistentVolumeName: data}}, status: {attached: "
                  "true}}\n---\n"
                  "{apiVersion: v1, kind: PersistentVolume, metadata: {name: data},"
                  " spec: {claimRef: {namespace: default, name: claim}, csi: {driver: disk, "
                  "volumeHandle: d1}}}",
                  s->node);
    fixture_patch_status(s->f, web_node(s->f, s->machine),
                         "volumesAttached: [{name: 'kubernetes.io/csi/disk^d1'}]");
}

static void budget_holds_the_drain_and_is_named(void)
{
    g_auto(scene) s = one_machine();
    add_guarded_pod(&s);
    scale_to_zero(&s);
    assert_held(&s, "DrainingNode", "blocked by budget default/db, which keeps Pod default/db-0");
    fixture_patch(s.f, "pdb/db", "spec: {minAvailable: 0}");
    assert_goes(&s);
}

static void timeout_added_late_frees_a_drain_across_a_restart(void)
{
    g_auto(scene) s = one_machine();
    add_guarded_pod(&s);
    scale_to_zero(&s);
    fixture_restart(s.f);
    fixture_patch(s.f, WEB, "spec: {template: {spec: {deletion: {nodeDrainTimeoutSeconds: 420}}}}");
    fixture_run_for(s.f, SECONDS(110));
    assert_held(&s, "DrainingNode", "db-0");
    fixture_run_for(s.f, SECONDS(40));
    g_assert_null(fixture_get(s.f, s.machine));
}

static void finished_drain_stays_finished(void)
{
    g_auto(scene) s = one_machine();
    web_annotate(s.f, s.machine, HOOK_PRE_TERMINATE "/backup", "");
    scale_to_zero(&s);
    assert_held(&s, "WaitingForPreTerminateHook", "/backup");
    add_guarded_pod(&s);
    fixture_restart(s.f);
    web_annotate(s.f, s.machine, HOOK_PRE_TERMINATE "/backup", NULL);
    assert_goes(&s);
}

static void drain_is_not_skipped_when_the_instance_was_deleted_first(void)
{
    g_auto(scene) s = one_machine();
    const char *instance =
        fixture_name(s.f, json_array_get(fixture_list(s.f, "LabMachine." INFRASTRUCTURE_GROUP), 0));
    add_guarded_pod(&s);
    fixture_delete(s.f, instance);
    fixture_delete(s.f, s.machine);
    fixture_run_for(s.f, SECONDS(2));
    g_assert_cmpstr(web_condition(s.f, s.machine, "Deleting", "reason"), ==, "DrainingNode");
}

static void attached_volume_holds_until_detached(void)
{
    g_auto(scene) s = one_machine();
    attach_volume(&s);
    scale_to_zero(&s);
    assert_held(&s, "WaitingForVolumeDetach", "volume data");
    fixture_delete(s.f, "volumeattachment/va");
    fixture_run_for(s.f, MINUTES(1));
    assert_held(&s, "WaitingForVolumeDetach", "disk^d1");
    fixture_patch_status(s.f, web_node(s.f, s.machine), "volumesAttached: null");
    assert_goes(&s);
}

static void volume_of_a_skipped_pod_is_ignored(void)
{
    g_auto(scene) s = one_machine();
    attach_volume(&s);
    add_guarded_pod(&s);
    fixture_patch(
        s.f, "pod/db-0",
        "{metadata: {labels: {" LABEL_DRAIN
        ": Skip}}, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: claim}}]}}");
    scale_to_zero(&s);
    assert_goes(&s);
}

static void unreachable_node_with_a_stuck_pod_and_a_volume_goes(void)
{
    g_auto(scene) s = one_machine();
    attach_volume(&s);
    fixture_add_pod(s.f, "stuck", s.node, "app");
    fixture_patch(s.f, "pod/stuck", "metadata: {finalizers: [example.com/never]}");
    web_set_node_ready(s.f, s.machine, "Unknown");
    scale_to_zero(&s);
    assert_goes(&s);
    g_assert_nonnull(tree_get(fixture_get(s.f, "pod/stuck"), "metadata.deletionTimestamp"));
}

static void unreachable_cluster_ends_no_instance(void)
{
    g_auto(scene) s = one_machine();
    store_link_cut(fixture_simulation(s.f)->nodes_link, ERROR_UNAUTHORIZED);
    scale_to_zero(&s);
    assert_held(&s, "DrainingNode", "cannot see the Nodes");
    store_link_restore(fixture_simulation(s.f)->nodes_link);
    assert_goes(&s);
}

static void rules_order_skip_and_wait(void)
{
    static const char *const rules[][2] = {{"last", "behavior: Drain, order: 10"},
                                           {"kept", "behavior: Skip"},
                                           {"job", "behavior: WaitCompleted"}};
    g_auto(scene) s = one_machine();
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        fixture_add_pod(s.f, rules[i][0], s.node, rules[i][0]);
        fixture_apply(
            s.f,
            "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDrainRule, metadata: {name: %s},"
            " spec: {drain: {%s}, pods: [{selector: {matchLabels: {app: %s}}}]}}",
            rules[i][0], rules[i][1], rules[i][0]);
    }
    fixture_add_pod(s.f, "first", s.node, "first");
    scale_to_zero(&s);
    assert_held(&s, "DrainingNode", "Pod default/job must run to completion");
    g_assert_null(fixture_get(s.f, "pod/first"));
    g_assert_nonnull(fixture_get(s.f, "pod/last"));

    web_annotate(s.f, s.machine, HOOK_PRE_TERMINATE "/look", "");
    fixture_patch_status(s.f, "pod/job", "phase: Succeeded");
    fixture_run_for(s.f, MINUTES(5));
    assert_held(&s, "WaitingForPreTerminateHook", "/look");
    g_assert_null(fixture_get(s.f, "pod/last"));
    g_assert_nonnull(fixture_get(s.f, "pod/kept"));
}

static void node_name_taken_by_another_instance_is_left_alone(void)
{
    g_auto(scene) s = one_machine();
    const char *node = web_node(s.f, s.machine);
    fixture_delete(s.f, node);
    fixture_apply(
        s.f, "{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: 'other:///1'}}",
        s.node);
    scale_to_zero(&s);
    g_assert_null(fixture_get(s.f, s.machine));
    g_assert_nonnull(fixture_get(s.f, node));
    g_assert_false(tree_bool(fixture_get(s.f, node), "spec.unschedulable"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(budget_holds_the_drain_and_is_named);
    ADD_TEST(timeout_added_late_frees_a_drain_across_a_restart);
    ADD_TEST(finished_drain_stays_finished);
    ADD_TEST(drain_is_not_skipped_when_the_instance_was_deleted_first);
    ADD_TEST(attached_volume_holds_until_detached);
    ADD_TEST(volume_of_a_skipped_pod_is_ignored);
    ADD_TEST(unreachable_node_with_a_stuck_pod_and_a_volume_goes);
    ADD_TEST(unreachable_cluster_ends_no_instance);
    ADD_TEST(rules_order_skip_and_wait);
    ADD_TEST(node_name_taken_by_another_instance_is_left_alone);
    return g_test_run();
}
