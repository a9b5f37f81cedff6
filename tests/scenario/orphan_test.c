/* Orphaning: the objects go, and the machines stay as they were, without drover's marks. */
#include <string.h>

#include "aws_fixture.h"
#include "azure_fixture.h"

static void orphan(fixture *f, const char *object)
{
    web_annotate(f, object, "drover/orphan", "true");
    fixture_run(f);
}

static void assert_forgotten(fixture *f, size_t nodes)
{
    static const char *const kinds[] = {"md",          "ms",   "mp",  "machines", "awsmp",
                                        "awsmachines", "ampm", "amp", "ammp"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        g_assert_cmpuint(fixture_count(f, kinds[i]), ==, 0);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, nodes);
    tree_each(node, fixture_list(f, "nodes")) {
        g_assert_false(tree_bool(node, "spec.unschedulable"));
        g_assert_cmpuint(json_array_size(tree_get(node, "spec.taints")), ==, 0);
    }
}

static void assert_unmarked(const json_t *map)
{
    tree_each_member(key, value, map)
        g_assert_cmpstr(strstr(key, "drover"), ==, NULL);
}

static void a_group_keeps_its_instances_and_its_template(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(
        3, "additionalTags: {team: shop}, lifecycleHooks: [{name: logs, lifecycleTransition: "
           "'autoscaling:EC2_INSTANCE_TERMINATING'}]");
    orphan(t->fixture, "mp/web");
    assert_forgotten(t->fixture, 3);
    const json_t *group = aws_resource(t, "group", "web");
    assert_unmarked(tree_get(group, "_tags"));
    assert_unmarked(tree_get(group, "_hooks"));
    assert_unmarked(tree_get(aws_resource(t, "template", "web"), "_tags"));
    g_assert_nonnull(tree_get(group, "_hooks.logs"));
    g_assert_cmpstr(tree_string(group, "_tags.team"), ==, "shop");

    aws_meddle_scaling(t, "SetDesiredCapacity&AutoScalingGroupName=web&DesiredCapacity=4");
    fixture_run(t->fixture);
    g_assert_cmpint(t->launched, ==, 4);
    g_assert_cmpint(t->ended, ==, 0);
}

static void an_orphaned_group_can_be_taken_over_again(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(2, "");
    orphan(t->fixture, "mp/web");
    aws_add_pool(t, "web", 2, "");
    aws_settle(t);
    g_assert_cmpuint(fixture_count(t->fixture, "machines"), ==, 2);
    g_assert_cmpint(t->launched, ==, 2);
}

static void a_blocked_rollout_is_left_with_every_node_open(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(2, "refreshPreferences: {instanceWarmup: 0}");
    fixture *f = t->fixture;
    for (size_t i = 0; i < 2; i++)
        fixture_add_pod(f, i == 0 ? "db-0" : "db-1", web_node_name(f, web_machine(f, i)), "db");
    fixture_add_budget(f, "db", 2);
    fixture_patch(f, AWS_POOL, "spec: {awsLaunchTemplate: {instanceType: m5.xlarge}}");
    fixture_run_for(f, MINUTES(8));
    g_assert_cmpuint(
        json_array_size(tree_get(aws_resource(t, "group", "web"), "SuspendedProcesses")), ==, 1);

    orphan(f, "mp/web");
    assert_forgotten(f, 3);
    g_assert_cmpuint(
        json_array_size(tree_get(aws_resource(t, "group", "web"), "SuspendedProcesses")), ==, 0);
    g_assert_cmpint(t->ended, ==, 0);
}

/* Whatever step a rollout was stopped at, no later call ends an instance. */
static void nothing_ends_whenever_a_rollout_is_orphaned(void)
{
    for (int seconds = 0; seconds < 90; seconds += 6) {
        g_autoptr(aws_fixture) t = aws_fixture_new((guint32)seconds);
        aws_add_deployment(t, 2, "");
        aws_settle(t);
        aws_add_template(t, "v2", "instanceType: m5.xlarge");
        web_roll(t->fixture, "v2");
        fixture_run_for(t->fixture, SECONDS(seconds));
        simulation_stop(fixture_simulation(t->fixture));
        fixture_run_for(t->fixture, SECONDS(2));
        size_t before = aws_count_calls(t, "TerminateInstances");
        web_annotate(t->fixture, WEB, "drover/orphan", "true");
        fixture_restart(t->fixture);
        fixture_run(t->fixture);
        g_assert_cmpuint(aws_count_calls(t, "TerminateInstances"), ==, before);
        g_assert_cmpuint(fixture_count(t->fixture, "awsmachines"), ==, 0);
        g_assert_null(fixture_get(t->fixture, WEB));
        tree_each(instance, aws_alive(t))
            assert_unmarked(tree_get(instance, "_tags"));
    }
}

static void a_cluster_takes_all_its_groups_along(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_new(1);
    web_annotate(t->fixture, "awsc/shop", "cluster.x-k8s.io/managed-by", "external");
    aws_add_pool(t, "batch", 2, "");
    aws_add_deployment(t, 2, "");
    aws_settle(t);
    orphan(t->fixture, "cluster/shop");
    assert_forgotten(t->fixture, 4);
    g_assert_null(fixture_get(t->fixture, "cluster/shop"));
    g_assert_cmpint(t->ended, ==, 0);
}

static void nothing_is_forgotten_in_the_wrong_account(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(2, "");
    aws_swap_account(t, true);
    orphan(t->fixture, "mp/web");
    g_assert_cmpstr(fixture_waiting_reason(t->fixture, "mp/web"), ==, "WrongCloudAccount");
    g_assert_cmpuint(fixture_count(t->fixture, "machines"), ==, 2);

    aws_swap_account(t, false);
    fixture_run(t->fixture);
    assert_forgotten(t->fixture, 2);
}

static void nothing_is_forgotten_in_the_wrong_cluster(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(2, "");
    fixture_swap_workload_cluster(t->fixture, true);
    fixture_restart(t->fixture);
    orphan(t->fixture, "mp/web");
    g_assert_cmpstr(fixture_waiting_reason(t->fixture, "mp/web"), ==, "WrongWorkloadCluster");
    g_assert_cmpuint(aws_count_calls(t, "DeleteTags"), ==, 0);
}

static void nothing_is_forgotten_with_an_old_state(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(2, "");
    fixture_run(t->fixture);
    const json_t *backup = fixture_back_up(t->fixture);
    fixture_patch(t->fixture, "mp/web", "spec: {replicas: 3}");
    fixture_run(t->fixture);
    fixture_restore(t->fixture, backup);
    orphan(t->fixture, "mp/web");
    g_assert_cmpstr(fixture_waiting_reason(t->fixture, "mp/web"), ==, "StateOutdated");
    g_assert_cmpuint(aws_count_calls(t, "DeleteTags"), ==, 0);
}

static void a_refusal_reaches_the_group_and_keeps_its_objects(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(2, "");
    t->faults->denied = (const char *const[]){"DeleteLifecycleHook", NULL};
    web_annotate(t->fixture, "mp/web", "drover/orphan", "true");
    aws_await_reason(t, "mp/web", "OrphanFailed");
    assert_mentions(web_condition(t->fixture, "mp/web", "Settled", "message"),
                    "DeleteLifecycleHook");
    g_assert_cmpuint(fixture_count(t->fixture, "machines"), ==, 2);
}

static void a_paused_group_waits(void)
{
    g_autoptr(aws_fixture) t = aws_fixture_with_pool(1, "");
    fixture_patch(t->fixture, "cluster/shop", "spec: {paused: true}");
    orphan(t->fixture, "mp/web");
    g_assert_cmpstr(fixture_waiting_reason(t->fixture, "mp/web"), ==, "Paused");
    g_assert_cmpuint(aws_count_calls(t, "DeleteTags"), ==, 0);
}

static void a_scale_set_keeps_its_instances_and_its_role(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, false);
    azure_add_set(t, "web", 2, "identity: SystemAssigned");
    azure_settle(t);
    orphan(t->f, "mp/web");
    assert_forgotten(t->f, 2);
    assert_unmarked(tree_get(azure_call_arm(t, "GET", SET_ID("web"), NULL), "tags"));
    g_assert_cmpuint(fixture_count_mutations(t->f, "AssignRole"), ==, 1);
    g_assert_cmpuint(fixture_count_mutations(t->f, "RemoveRole"), ==, 0);
    g_assert_cmpint(t->ended, ==, 0);
}

static void an_aks_pool_loses_only_its_tags(void)
{
    g_autoptr(azure_fixture) t = azure_fixture_new(1, true);
    azure_add_aks_pool(t, "web", 2, "mode: System, nodeLabels: {a: b}");
    azure_settle(t);
    orphan(t->f, "mp/web");
    assert_forgotten(t->f, 2);
    assert_holds(azure_call_arm(t, "GET", POOL_ID("web"), NULL),
                 "properties: {count: 2, nodeLabels: {a: b}, tags: null}");
    g_assert_cmpint(t->ended, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_group_keeps_its_instances_and_its_template);
    ADD_TEST(an_orphaned_group_can_be_taken_over_again);
    ADD_TEST(a_blocked_rollout_is_left_with_every_node_open);
    ADD_TEST(nothing_ends_whenever_a_rollout_is_orphaned);
    ADD_TEST(a_cluster_takes_all_its_groups_along);
    ADD_TEST(nothing_is_forgotten_in_the_wrong_account);
    ADD_TEST(nothing_is_forgotten_in_the_wrong_cluster);
    ADD_TEST(nothing_is_forgotten_with_an_old_state);
    ADD_TEST(a_refusal_reaches_the_group_and_keeps_its_objects);
    ADD_TEST(a_paused_group_waits);
    ADD_TEST(a_scale_set_keeps_its_instances_and_its_role);
    ADD_TEST(an_aks_pool_loses_only_its_tags);
    return g_test_run();
}
