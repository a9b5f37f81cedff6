/* The faults and mistakes that the rig offers are what they claim to be. drover is stopped. */
#include "api/kubernetes/kinds.h"
#include "store/call.h"
#include "web.h"

static rig *rig_without_drover(void)
{
    rig *r = rig_new(1);
    simulation_stop(rig_simulation(r));
    return r;
}

static void add_secret(rig *r, const char *name, const char *owner)
{
    g_autofree char *self = g_strconcat("secret/", name, NULL);
    rig_apply(r, "{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {a: Yg==}}", name);
    if (owner != NULL)
        rig_patch(r, self,
                  "metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: any,"
                  " uid: '%s', blockOwnerDeletion: true}]}",
                  tree_string(rig_get(r, owner), "metadata.uid"));
}

static rig *three_generations(void)
{
    rig *r = rig_without_drover();
    add_secret(r, "parent", NULL);
    add_secret(r, "child", "secret/parent");
    add_secret(r, "grandchild", "secret/child");
    rig_patch(r, "secret/grandchild", "metadata: {finalizers: [example.com/hold]}");
    return r;
}

static void foreground_cascade_waits_for_the_last_dependent(void)
{
    g_autoptr(rig) r = three_generations();
    rig_delete_cascading(r, "secret/parent", CASCADE_FOREGROUND);
    rig_run_for(r, MINUTES(1));
    g_assert_cmpuint(rig_count(r, "secrets"), ==, 3);
    g_assert_nonnull(tree_get(rig_get(r, "secret/grandchild"), "metadata.deletionTimestamp"));
    rig_patch(r, "secret/grandchild", "metadata: {finalizers: null}");
    rig_run_for(r, SECONDS(1));
    g_assert_cmpuint(rig_count(r, "secrets"), ==, 0);
}

static void orphan_cascade_leaves_dependents(void)
{
    g_autoptr(rig) r = three_generations();
    rig_delete_cascading(r, "secret/parent", CASCADE_ORPHAN);
    rig_run_for(r, SECONDS(1));
    g_assert_cmpuint(rig_count(r, "secrets"), ==, 2);
    g_assert_null(tree_get(rig_get(r, "secret/child"), "metadata.ownerReferences"));
}

static void restoring_brings_back_the_copy_and_nothing_else(void)
{
    g_autoptr(rig) r = rig_without_drover();
    add_secret(r, "old", NULL);
    const json_t *old = rig_get(r, "secret/old"), *backup = rig_back_up(r);
    rig_delete(r, "secret/old");
    add_secret(r, "new", NULL);
    rig_restore(r, backup);
    g_assert_null(rig_get(r, "secret/new"));
    g_assert_true(
        tree_is(rig_get(r, "secret/old"), "metadata.uid", tree_string(old, "metadata.uid")));
    g_assert_true(tree_is(rig_get(r, "secret/old"), "data.a", "Yg=="));
}

static void assert_answered_by(rig *r, const char *uid)
{
    simulation *sim = rig_simulation(r);
    store_request request = {.verb = STORE_GET, .kind = &namespace_kind, .name = "kube-system"};
    json_auto_t *system = store_call(sim->events, sim->nodes_link, &request, NULL);
    g_assert_cmpstr(tree_string(system, "metadata.uid"), ==, uid);
}

static void another_cluster_answers_until_swapped_back(void)
{
    g_autoptr(rig) r = rig_without_drover();
    assert_answered_by(r, SIMULATED_CLUSTER_UID);
    rig_swap_workload_cluster(r, true);
    assert_answered_by(r, OTHER_CLUSTER_UID);
    rig_swap_workload_cluster(r, false);
    assert_answered_by(r, SIMULATED_CLUSTER_UID);
}

static void count_change(void *count, G_GNUC_UNUSED json_t *object, G_GNUC_UNUSED bool gone)
{
    ++*(int *)count;
}

static void only_open_watches_go_silent_and_they_catch_up(void)
{
    g_autoptr(rig) r = rig_without_drover();
    store *link = rig_simulation(r)->objects_link;
    int silenced = 0, later = 0;
    store_start_watch(
        link, &(store_watcher){.kind = &secret_kind, .changed = count_change, .data = &silenced});
    rig_run_for(r, SECONDS(1));
    store_link_silence_watches(link);
    store_start_watch(
        link, &(store_watcher){.kind = &secret_kind, .changed = count_change, .data = &later});
    add_secret(r, "news", NULL);
    rig_run_for(r, SECONDS(89));
    g_assert_cmpint(silenced, ==, 0);
    g_assert_cmpint(later, ==, 1);
    rig_run_for(r, SECONDS(2));
    g_assert_cmpint(silenced, ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(foreground_cascade_waits_for_the_last_dependent);
    ADD_TEST(orphan_cascade_leaves_dependents);
    ADD_TEST(restoring_brings_back_the_copy_and_nothing_else);
    ADD_TEST(another_cluster_answers_until_swapped_back);
    ADD_TEST(only_open_watches_go_silent_and_they_catch_up);
    return g_test_run();
}
