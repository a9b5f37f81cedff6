/* No machine ends undrained, whatever the cache shows and in whatever order its objects go. */
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "aws_rig.h"
#include "store/call.h"

#define INSTANCES "LabMachine." INFRASTRUCTURE_GROUP

static void guard_nodes(rig *r)
{
    int pods = 0;
    tree_each(node, rig_list(r, "nodes")) {
        g_autofree char *name = g_strdup_printf("db-%d", pods++);
        rig_add_pod(r, name, tree_string(node, "metadata.name"), "db");
    }
    rig_add_budget(r, "db", pods);
}

static void lift_budget(rig *r)
{
    rig_patch(r, "pdb/db", "spec: {minAvailable: 0}");
}

static void a_node_that_a_silent_watch_missed_is_drained(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    store_link_silence_watches(rig_simulation(r)->nodes_link);
    rig_patch(r, WEB, "spec: {replicas: 3}");
    rig_run_for(r, SECONDS(45));
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 3);
    guard_nodes(r);
    rig_patch(r, WEB, "spec: {replicas: 0}");
    rig_run_for(r, MINUTES(10));
    g_assert_cmpuint(rig_count(r, INSTANCES), ==, 3);
    lift_budget(r);
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, INSTANCES) + rig_count(r, "nodes"), ==, 0);
}

static void a_list_from_just_before_is_no_live_read(void)
{
    g_autoptr(rig) r = web_deployed(0, "");
    rig_patch(r, WEB, "spec: {replicas: 1}");
    rig_run_for(r, SECONDS(29));
    rig_restart(r);
    rig_run_for(r, MILLISECONDS(200));
    store_link_silence_watches(rig_simulation(r)->nodes_link);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 0);
    while (rig_count(r, "nodes") == 0)
        rig_run_for(r, MILLISECONDS(100));
    guard_nodes(r);
    rig_patch(r, WEB, "spec: {replicas: 0}");
    rig_run_for(r, MINUTES(10));
    g_assert_cmpuint(rig_count(r, INSTANCES), ==, 1);
}

static void a_node_that_recovers_behind_a_silent_watch_is_not_remediated(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    const char *sick = web_machine(r, 0);
    web_add_health_check(r, "");
    web_set_node_ready(r, sick, "Unknown");
    rig_run_for(r, SECONDS(30));
    store_link_silence_watches(rig_simulation(r)->nodes_link);
    web_set_node_ready(r, sick, "True");
    rig_run_for(r, MINUTES(20));
    g_assert_nonnull(rig_get(r, sick));
    g_assert_null(tree_get(rig_get(r, sick), "metadata.deletionTimestamp"));
}

static void a_node_that_its_machine_has_not_heard_of_is_not_remediated(void)
{
    g_autoptr(rig) r = web_new();
    web_create(r, "web", 1, "");
    web_add_health_check(r, "");
    rig_run_for(r, SECONDS(5));
    const char *late = web_machine(r, 0);
    const json_t *instance = json_array_get(rig_list(r, "LabMachine." INFRASTRUCTURE_GROUP), 0);
    /* Its provider will not report it ready for a day. */
    web_annotate(r, rig_name(r, instance), "drover/simulated-launch", "2030-01-08T00:00:00Z");
    world_join(rig_simulation(r)->shared,
               &(world_instance){.node_name = "early",
                                 .provider_id = tree_string(instance, "spec.providerID")});
    rig_run_for(r, MINUTES(20));
    g_assert_cmpstr(web_condition(r, late, "HealthCheckSucceeded", "reason"), ==,
                    "NodeStartupTimeout");
    g_assert_null(tree_get(rig_get(r, late), "metadata.deletionTimestamp"));
}

static void a_node_that_is_uncordoned_after_its_drain_is_drained_again(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    const char *leaving = web_machine(r, 0);
    web_annotate(r, leaving, HOOK_PRE_TERMINATE "/backup", "");
    rig_patch(r, WEB, "spec: {replicas: 0}");
    rig_run_for(r, SECONDS(1));
    guard_nodes(r);
    rig_patch(r, web_node(r, leaving), "spec: {unschedulable: false}");
    rig_run_for(r, SECONDS(5));
    web_annotate(r, leaving, HOOK_PRE_TERMINATE "/backup", NULL);
    rig_run_for(r, MINUTES(10));
    g_assert_cmpuint(rig_count(r, INSTANCES), ==, 1);
    lift_budget(r);
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, INSTANCES), ==, 0);
}

static void a_cluster_that_is_forced_away_gives_no_leave_to_skip_a_drain(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    guard_nodes(r);
    rig_patch(r, "cluster/lab", "spec: {paused: true}");
    rig_run(r);
    rig_delete(r, "cluster/lab");
    rig_patch(r, "cluster/lab", "metadata: {finalizers: null}");
    store_link_cut(rig_simulation(r)->nodes_link, ERROR_UNCERTAIN);
    rig_run_for(r, G_TIME_SPAN_HOUR);
    g_assert_null(rig_get(r, "cluster/lab"));
    g_assert_cmpuint(rig_count(r, INSTANCES), ==, 2);
}

static void add_identity(rig *r)
{
    rig_apply(r, "{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: drover-system},"
                 " stringData: {AccessKeyID: STATIC, SecretAccessKey: s}}\n---\n"
                 "{apiVersion: v1, kind: Secret, metadata: {name: shop-kubeconfig}, stringData: "
                 "{value: v}}\n---\n"
                 "{" AWS_VERSION ", kind: AWSClusterStaticIdentity, metadata: {name: keys},"
                 " spec: {secretRef: keys, allowedNamespaces: {}}}");
    rig_patch(r, "awsc/shop", "spec: {identityRef: {kind: AWSClusterStaticIdentity, name: keys}}");
}

static const char *const needed[] = {"secret/drover-system/keys", "AWSClusterStaticIdentity/keys",
                                     "secret/shop-kubeconfig", "awsc/shop"};

static void what_the_clean_up_needs_outlives_the_last_machine(const void *last)
{
    g_autoptr(aws_rig) aws = aws_rig_new(1);
    rig *r = aws->rig;
    add_identity(r);
    aws_add_deployment(aws, 2, "");
    aws_settle(aws);
    guard_nodes(r);
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        rig_delete(r, needed[i]);
    rig_run_for(r, MINUTES(2));
    g_assert_cmpstr(web_condition(r, "cluster/shop", "DeletionDelayed", "reason"), ==, "InUse");
    rig_restart(r);
    rig_delete(r, last);
    rig_run_for(r, MINUTES(20));
    g_assert_cmpint(aws->ended, ==, 0);

    lift_budget(r);
    rig_run_for(r, MINUTES(20));
    g_assert_cmpint(aws->ended, ==, 2);
    g_assert_cmpint(aws->undrained, ==, 0);
    g_assert_null(rig_get(r, last));
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        g_assert_null(rig_get(r, needed[i]));
}

static bool is_protected(rig *r, const char *object)
{
    return tree_contains(tree_get(rig_get(r, object), "metadata.finalizers"), FINALIZER_IN_USE);
}

static void shared_credentials_are_let_go_by_their_last_user(const void *together)
{
    g_autoptr(aws_rig) aws = aws_rig_new(1);
    rig *r = aws->rig;
    add_identity(r);
    rig_apply(r, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: b, "
                 "namespace: other},"
                 " spec: {infrastructureRef: {apiGroup: " INFRASTRUCTURE_GROUP
                 ", kind: AWSCluster, name: b}}}\n---\n"
                 "{" AWS_VERSION ", kind: AWSCluster, metadata: {name: b, namespace: other},"
                 " spec: {region: " AWS_REGION
                 ", identityRef: {kind: AWSClusterStaticIdentity, name: keys}}}");
    rig_settle(r);
    rig_delete(r, "cluster/shop");
    if (together == NULL) {
        rig_settle(r);
        g_assert_true(is_protected(r, needed[0]) && is_protected(r, needed[1]));
    }
    rig_delete(r, "cluster/other/b");
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "clusters"), ==, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        g_assert_false(is_protected(r, needed[i]));
}

static void credentials_that_are_replaced_are_let_go(void)
{
    g_autoptr(aws_rig) aws = aws_rig_new(1);
    add_identity(aws->rig);
    aws_add_deployment(aws, 1, "");
    aws_settle(aws);
    g_assert_true(is_protected(aws->rig, needed[0]));
    rig_patch(aws->rig, "awsc/shop", "spec: {identityRef: null}");
    aws_settle(aws);
    g_assert_false(is_protected(aws->rig, needed[0]) || is_protected(aws->rig, needed[1]));
}

static void an_instance_whose_machine_is_forced_away_is_still_drained(void)
{
    g_autoptr(aws_rig) aws = aws_rig_new(1);
    rig *r = aws->rig;
    aws_add_deployment(aws, 1, "");
    aws_settle(aws);
    guard_nodes(r);
    const char *leaving = web_machine(r, 0);
    simulation_stop(rig_simulation(r));
    rig_delete(r, leaving);
    rig_patch(r, leaving, "metadata: {finalizers: null}");
    simulation_start(rig_simulation(r));
    rig_run_for(r, MINUTES(20));
    g_assert_cmpint(aws->ended, ==, 0);
    lift_budget(r);
    aws_settle(aws);
    g_assert_cmpint(aws->ended, ==, 1);
    g_assert_cmpint(aws->undrained, ==, 0);
}

static void a_pool_whose_namespace_is_going_drains_a_late_instance_itself(void)
{
    g_autoptr(aws_rig) aws = aws_rig_with_pool(1, "");
    rig *r = aws->rig;
    simulation_stop(rig_simulation(r));
    aws_meddle_scaling(aws, "UpdateAutoScalingGroup&AutoScalingGroupName=web&DesiredCapacity=2");
    rig_run_for(r, MINUTES(2));
    guard_nodes(r);
    json_auto_t *namespace = json_pack("{s{ss s[s]}}", "metadata", "name", "default", "finalizers",
                                       "example.com/content");
    simulation *sim = rig_simulation(r);
    json_decref(store_call(
        sim->events, sim->objects,
        &(store_request){STORE_CREATE, &namespace_kind, "", "default", namespace}, NULL));
    store_call(sim->events, sim->objects,
               &(store_request){STORE_DELETE, &namespace_kind, "", "default"}, NULL);
    rig_delete(r, "mp/web");
    rig_delete(r, AWS_POOL);
    simulation_start(rig_simulation(r));
    rig_run_for(r, MINUTES(20));
    g_assert_cmpuint(json_array_size(aws_alive(aws)), ==, 2);
    g_assert_cmpuint(rig_count(r, "machines"), ==, 1);

    lift_budget(r);
    rig_run_for(r, MINUTES(20));
    g_assert_cmpuint(json_array_size(aws_alive(aws)) + rig_count(r, "machinepools"), ==, 0);
    g_assert_cmpint(aws->undrained, ==, 0);
}

static void a_lost_instance_is_replaced_though_a_budget_covers_its_pods(void)
{
    g_autoptr(aws_rig) aws = aws_rig_new(1);
    aws_add_deployment(aws, 2, "");
    aws_settle(aws);
    guard_nodes(aws->rig);
    aws_meddle_ec2(
        aws, "TerminateInstances&InstanceId.1=%s",
        tree_string(json_array_get(rig_list(aws->rig, "awsmachines"), 0), "spec.instanceID"));
    rig_run_for(aws->rig, MINUTES(30));
    g_assert_cmpuint(json_array_size(aws_alive(aws)), ==, 2);
    g_assert_cmpuint(rig_count(aws->rig, "machines"), ==, 2);
    g_assert_cmpuint(rig_count(aws->rig, "nodes"), ==, 2);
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
