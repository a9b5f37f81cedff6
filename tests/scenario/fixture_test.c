/* The faults and mistakes that the rig offers are what they claim to be. drover is stopped. */
#include "api/kubernetes/kinds.h"
#include "store/call.h"
#include "web.h"

static fixture *fixture_without_drover(void)
{
    fixture *f = fixture_new(1);
    simulation_stop(fixture_simulation(f));
    return f;
}

static void add_secret(fixture *f, const char *name, const char *owner)
{
    g_autofree char *self = g_strconcat("secret/", name, NULL);
    fixture_apply(f, "{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {a: Yg==}}", name);
    if (owner != NULL)
        fixture_patch(f, self,
                      "metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: any,"
                      " uid: '%s', blockOwnerDeletion: true}]}",
                      tree_string(fixture_get(f, owner), "metadata.uid"));
}

static fixture *three_generations(void)
{
    fixture *f = fixture_without_drover();
    add_secret(f, "parent", NULL);
    add_secret(f, "child", "secret/parent");
    add_secret(f, "grandchild", "secret/child");
    fixture_patch(f, "secret/grandchild", "metadata: {finalizers: [example.com/hold]}");
    return f;
}

static void foreground_cascade_waits_for_the_last_dependent(void)
{
    g_autoptr(fixture) f = three_generations();
    fixture_delete_cascading(f, "secret/parent", CASCADE_FOREGROUND);
    fixture_run_for(f, MINUTES(1));
    g_assert_cmpuint(fixture_count(f, "secrets"), ==, 3);
    g_assert_nonnull(tree_get(fixture_get(f, "secret/grandchild"), "metadata.deletionTimestamp"));
    fixture_patch(f, "secret/grandchild", "metadata: {finalizers: null}");
    fixture_run_for(f, SECONDS(1));
    g_assert_cmpuint(fixture_count(f, "secrets"), ==, 0);
}

static void orphan_cascade_leaves_dependents(void)
{
    g_autoptr(fixture) f = three_generations();
    fixture_delete_cascading(f, "secret/parent", CASCADE_ORPHAN);
    fixture_run_for(f, SECONDS(1));
    g_assert_cmpuint(fixture_count(f, "secrets"), ==, 2);
    g_assert_null(tree_get(fixture_get(f, "secret/child"), "metadata.ownerReferences"));
}

static void restoring_brings_back_the_copy_and_nothing_else(void)
{
    g_autoptr(fixture) f = fixture_without_drover();
    add_secret(f, "old", NULL);
    const json_t *old = fixture_get(f, "secret/old"), *backup = fixture_back_up(f);
    fixture_delete(f, "secret/old");
    add_secret(f, "new", NULL);
    fixture_restore(f, backup);
    g_assert_null(fixture_get(f, "secret/new"));
    g_assert_true(
        tree_is(fixture_get(f, "secret/old"), "metadata.uid", tree_string(old, "metadata.uid")));
    g_assert_true(tree_is(fixture_get(f, "secret/old"), "data.a", "Yg=="));
}

static void assert_answered_by(fixture *f, const char *uid)
{
    simulation *sim = fixture_simulation(f);
    store_request request = {.verb = STORE_GET, .kind = &namespace_kind, .name = "kube-system"};
    json_auto_t *system = store_call(sim->events, sim->nodes_link, &request, NULL);
    g_assert_cmpstr(tree_string(system, "metadata.uid"), ==, uid);
}

static void another_cluster_answers_until_swapped_back(void)
{
    g_autoptr(fixture) f = fixture_without_drover();
    assert_answered_by(f, SIMULATED_CLUSTER_UID);
    fixture_swap_workload_cluster(f, true);
    assert_answered_by(f, OTHER_CLUSTER_UID);
    fixture_swap_workload_cluster(f, false);
    assert_answered_by(f, SIMULATED_CLUSTER_UID);
}

static void count_change(void *count, G_GNUC_UNUSED json_t *object, G_GNUC_UNUSED bool gone)
{
    ++*(int *)count;
}

static void only_open_watches_go_silent_and_they_catch_up(void)
{
    g_autoptr(fixture) f = fixture_without_drover();
    store *link = fixture_simulation(f)->objects_link;
    int silenced = 0, later = 0;
    store_start_watch(
        link, &(store_watcher){.kind = &secret_kind, .changed = count_change, .data = &silenced});
    fixture_run_for(f, SECONDS(1));
    store_link_silence_watches(link);
    store_start_watch(
        link, &(store_watcher){.kind = &secret_kind, .changed = count_change, .data = &later});
    add_secret(f, "news", NULL);
    fixture_run_for(f, SECONDS(89));
    g_assert_cmpint(silenced, ==, 0);
    g_assert_cmpint(later, ==, 1);
    fixture_run_for(f, SECONDS(2));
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
