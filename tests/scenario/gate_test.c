/* No machine ends undrained, whatever the cache shows and in whatever order its objects go. */
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "aws_fixture.h"
#include "store/call.h"

#define INSTANCES "LabMachine." INFRASTRUCTURE_GROUP

static void guard_nodes(fixture *f)
{
    int pods = 0;
    tree_each(node, fixture_list(f, "nodes")) {
        g_autofree char *name = g_strdup_printf("db-%d", pods++);
        fixture_add_pod(f, name, tree_string(node, "metadata.name"), "db");
    }
    fixture_add_budget(f, "db", pods);
}

static void lift_budget(fixture *f)
{
    fixture_patch(f, "pdb/db", "spec: {minAvailable: 0}");
}

static void a_node_that_a_silent_watch_missed_is_drained(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    store_link_silence_watches(fixture_simulation(f)->nodes_link);
    fixture_patch(f, WEB, "spec: {replicas: 3}");
    fixture_run_for(f, SECONDS(45));
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 3);
    guard_nodes(f);
    fixture_patch(f, WEB, "spec: {replicas: 0}");
    fixture_run_for(f, MINUTES(10));
    g_assert_cmpuint(fixture_count(f, INSTANCES), ==, 3);
    lift_budget(f);
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, INSTANCES) + fixture_count(f, "nodes"), ==, 0);
}

static void a_list_from_just_before_is_no_live_read(void)
{
    g_autoptr(fixture) f = web_deployed(0, "");
    fixture_patch(f, WEB, "spec: {replicas: 1}");
    fixture_run_for(f, SECONDS(29));
    fixture_restart(f);
    fixture_run_for(f, MILLISECONDS(200));
    store_link_silence_watches(fixture_simulation(f)->nodes_link);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 0);
    while (fixture_count(f, "nodes") == 0)
        fixture_run_for(f, MILLISECONDS(100));
    guard_nodes(f);
    fixture_patch(f, WEB, "spec: {replicas: 0}");
    fixture_run_for(f, MINUTES(10));
    g_assert_cmpuint(fixture_count(f, INSTANCES), ==, 1);
}

static void a_node_that_recovers_behind_a_silent_watch_is_not_remediated(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    const char *sick = web_machine(f, 0);
    web_add_health_check(f, "");
    web_set_node_ready(f, sick, "Unknown");
    fixture_run_for(f, SECONDS(30));
    store_link_silence_watches(fixture_simulation(f)->nodes_link);
    web_set_node_ready(f, sick, "True");
    fixture_run_for(f, MINUTES(20));
    g_assert_nonnull(fixture_get(f, sick));
    g_assert_null(tree_get(fixture_get(f, sick), "metadata.deletionTimestamp"));
}

static void a_node_that_its_machine_has_not_heard_of_is_not_remediated(void)
{
    g_autoptr(fixture) f = web_new();
    web_create(f, "web", 1, "");
    web_add_health_check(f, "");
    fixture_run_for(f, SECONDS(5));
    const char *late = web_machine(f, 0);
    const json_t *instance = json_array_get(fixture_list(f, "LabMachine." INFRASTRUCTURE_GROUP), 0);
    /* Its provider will not report it ready for a day. */
    web_annotate(f, fixture_name(f, instance), "drover/simulated-launch", "2030-01-08T00:00:00Z");
    world_join(fixture_simulation(f)->shared,
               &(world_instance){.node_name = "early",
                                 .provider_id = tree_string(instance, "spec.providerID")});
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpstr(web_condition(f, late, "HealthCheckSucceeded", "reason"), ==,
                    "NodeStartupTimeout");
    g_assert_null(tree_get(fixture_get(f, late), "metadata.deletionTimestamp"));
}

static void a_node_that_is_uncordoned_after_its_drain_is_drained_again(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    const char *leaving = web_machine(f, 0);
    web_annotate(f, leaving, HOOK_PRE_TERMINATE "/backup", "");
    fixture_patch(f, WEB, "spec: {replicas: 0}");
    fixture_run_for(f, SECONDS(1));
    guard_nodes(f);
    fixture_patch(f, web_node(f, leaving), "spec: {unschedulable: false}");
    fixture_run_for(f, SECONDS(5));
    web_annotate(f, leaving, HOOK_PRE_TERMINATE "/backup", NULL);
    fixture_run_for(f, MINUTES(10));
    g_assert_cmpuint(fixture_count(f, INSTANCES), ==, 1);
    lift_budget(f);
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, INSTANCES), ==, 0);
}

static void a_cluster_that_is_forced_away_gives_no_leave_to_skip_a_drain(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    guard_nodes(f);
    fixture_patch(f, "cluster/lab", "spec: {paused: true}");
    fixture_run(f);
    fixture_delete(f, "cluster/lab");
    fixture_patch(f, "cluster/lab", "metadata: {finalizers: null}");
    store_link_cut(fixture_simulation(f)->nodes_link, ERROR_UNCERTAIN);
    fixture_run_for(f, G_TIME_SPAN_HOUR);
    g_assert_null(fixture_get(f, "cluster/lab"));
    g_assert_cmpuint(fixture_count(f, INSTANCES), ==, 2);
}

static void add_identity(fixture *f)
{
    fixture_apply(f,
                  "{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: drover-system},"
                  " stringData: {AccessKeyID: STATIC, SecretAccessKey: s}}\n---\n"
                  "{apiVersion: v1, kind: Secret, metadata: {name: shop-kubeconfig}, stringData: "
                  "{value: v}}\n---\n"
                  "{" AWS_VERSION ", kind: AWSClusterStaticIdentity, metadata: {name: keys},"
                  " spec: {secretRef: keys, allowedNamespaces: {}}}");
    fixture_patch(f, "awsc/shop",
                  "spec: {identityRef: {kind: AWSClusterStaticIdentity, name: keys}}");
}

static const char *const needed[] = {"secret/drover-system/keys", "AWSClusterStaticIdentity/keys",
                                     "secret/shop-kubeconfig", "awsc/shop"};

static void what_the_clean_up_needs_outlives_the_last_machine(const void *last)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    fixture *f = aws->fixture;
    add_identity(f);
    aws_add_deployment(aws, 2, "");
    aws_settle(aws);
    guard_nodes(f);
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        fixture_delete(f, needed[i]);
    fixture_run_for(f, MINUTES(2));
    g_assert_cmpstr(web_condition(f, "cluster/shop", "DeletionDelayed", "reason"), ==, "InUse");
    fixture_restart(f);
    fixture_delete(f, last);
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpint(aws->ended, ==, 0);

    lift_budget(f);
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpint(aws->ended, ==, 2);
    g_assert_cmpint(aws->undrained, ==, 0);
    g_assert_null(fixture_get(f, last));
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        g_assert_null(fixture_get(f, needed[i]));
}

static bool is_protected(fixture *f, const char *object)
{
    return tree_contains(tree_get(fixture_get(f, object), "metadata.finalizers"), FINALIZER_IN_USE);
}

static void shared_credentials_are_let_go_by_their_last_user(const void *together)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    fixture *f = aws->fixture;
    add_identity(f);
    fixture_apply(f, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: b, "
                     "namespace: other},"
                     " spec: {infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP
                     ", kind: AWSCluster, name: b}}}\n---\n"
                     "{" AWS_VERSION ", kind: AWSCluster, metadata: {name: b, namespace: other},"
                     " spec: {region: " AWS_REGION
                     ", identityRef: {kind: AWSClusterStaticIdentity, name: keys}}}");
    fixture_settle(f);
    fixture_delete(f, "cluster/shop");
    if (together == NULL) {
        fixture_settle(f);
        g_assert_true(is_protected(f, needed[0]) && is_protected(f, needed[1]));
    }
    fixture_delete(f, "cluster/other/b");
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "clusters"), ==, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        g_assert_false(is_protected(f, needed[i]));
}

static void credentials_that_are_replaced_are_let_go(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    add_identity(aws->fixture);
    aws_add_deployment(aws, 1, "");
    aws_settle(aws);
    g_assert_true(is_protected(aws->fixture, needed[0]));
    fixture_patch(aws->fixture, "awsc/shop", "spec: {identityRef: null}");
    aws_settle(aws);
    g_assert_false(is_protected(aws->fixture, needed[0]) || is_protected(aws->fixture, needed[1]));
}

static void an_instance_whose_machine_is_forced_away_is_still_drained(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    fixture *f = aws->fixture;
    aws_add_deployment(aws, 1, "");
    aws_settle(aws);
    guard_nodes(f);
    const char *leaving = web_machine(f, 0);
    simulation_stop(fixture_simulation(f));
    fixture_delete(f, leaving);
    fixture_patch(f, leaving, "metadata: {finalizers: null}");
    simulation_start(fixture_simulation(f));
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpint(aws->ended, ==, 0);
    lift_budget(f);
    aws_settle(aws);
    g_assert_cmpint(aws->ended, ==, 1);
    g_assert_cmpint(aws->undrained, ==, 0);
}

static void a_pool_whose_namespace_is_going_drains_a_late_instance_itself(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(1, "");
    fixture *f = aws->fixture;
    simulation_stop(fixture_simulation(f));
    aws_meddle_scaling(aws, "UpdateAutoScalingGroup&AutoScalingGroupName=web&DesiredCapacity=2");
    fixture_run_for(f, MINUTES(2));
    guard_nodes(f);
    json_auto_t *namespace = json_pack("{s{ss s[s]}}", "metadata", "name", "default", "finalizers",
                                       "example.com/content");
    simulation *sim = fixture_simulation(f);
    json_decref(store_call(
        sim->events, sim->objects,
        &(store_request){STORE_CREATE, &namespace_kind, "", "default", namespace}, NULL));
    store_call(sim->events, sim->objects,
               &(store_request){STORE_DELETE, &namespace_kind, "", "default"}, NULL);
    fixture_delete(f, "mp/web");
    fixture_delete(f, AWS_POOL);
    simulation_start(fixture_simulation(f));
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpuint(json_array_size(aws_alive(aws)), ==, 2);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 1);

    lift_budget(f);
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpuint(json_array_size(aws_alive(aws)) + fixture_count(f, "machinepools"), ==, 0);
    g_assert_cmpint(aws->undrained, ==, 0);
}

static void a_lost_instance_is_replaced_though_a_budget_covers_its_pods(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_add_deployment(aws, 2, "");
    aws_settle(aws);
    guard_nodes(aws->fixture);
    aws_meddle_ec2(aws, "TerminateInstances&InstanceId.1=%s",
                   tree_string(json_array_get(fixture_list(aws->fixture, "awsmachines"), 0),
                               "spec.instanceID"));
    fixture_run_for(aws->fixture, MINUTES(30));
    g_assert_cmpuint(json_array_size(aws_alive(aws)), ==, 2);
    g_assert_cmpuint(fixture_count(aws->fixture, "machines"), ==, 2);
    g_assert_cmpuint(fixture_count(aws->fixture, "nodes"), ==, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_node_that_a_silent_watch_missed_is_drained);
    ADD_TEST(a_list_from_just_before_is_no_live_read);
    ADD_TEST(a_node_that_recovers_behind_a_silent_watch_is_not_remediated);
    ADD_TEST(a_node_that_its_machine_has_not_heard_of_is_not_remediated);
    ADD_TEST(a_node_that_is_uncordoned_after_its_drain_is_drained_again);
    ADD_TEST(a_cluster_that_is_forced_away_gives_no_leave_to_skip_a_drain);
    g_test_add_data_func("/clean-up/of-a-cluster", "cluster/shop",
                         what_the_clean_up_needs_outlives_the_last_machine);
    g_test_add_data_func("/clean-up/of-a-deployment", WEB,
                         what_the_clean_up_needs_outlives_the_last_machine);
    g_test_add_data_func("/shared-credentials/in-turn", NULL,
                         shared_credentials_are_let_go_by_their_last_user);
    g_test_add_data_func("/shared-credentials/together", "",
                         shared_credentials_are_let_go_by_their_last_user);
    ADD_TEST(credentials_that_are_replaced_are_let_go);
    ADD_TEST(an_instance_whose_machine_is_forced_away_is_still_drained);
    ADD_TEST(a_pool_whose_namespace_is_going_drains_a_late_instance_itself);
    ADD_TEST(a_lost_instance_is_replaced_though_a_budget_covers_its_pods);
    return g_test_run();
}
