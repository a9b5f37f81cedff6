/* A fleet knows which workload cluster it is in, and whether its state is the latest. */
#include <string.h>

#include "api/core/cluster.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "store/call.h"
#include "web.h"

#define CLUSTER "cluster/lab"

static const char *refusal(rig *r, const char *field)
{
    return web_condition(r, CLUSTER, CONDITION_FLEET_VERIFIED, field);
}

/* Does what the refusal's last words say. */
static void accept_as_told(rig *r)
{
    g_autoptr(GRegex) advice = g_regex_new("with (\\S+): \"(.+)\"$", 0, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    g_assert_true(g_regex_match(advice, refusal(r, "message"), 0, &found));
    g_auto(GStrv) parts = g_match_info_fetch_all(found);
    web_annotate(r, CLUSTER, parts[1], parts[2]);
}

/* A health check, a drain timeout and a new size would each end or make machines. */
static void assert_frozen(rig *r, const char *reason, size_t machines)
{
    size_t mutations = json_array_size(rig_mutations(r));
    web_add_health_check(r, "");
    rig_patch(r, WEB,
              "spec: {replicas: 9, template: {spec: {deletion: {nodeDrainTimeoutSeconds: 1}}}}");
    rig_delete(r, web_machine(r, 0));
    rig_run_for(r, G_TIME_SPAN_HOUR);
    g_assert_cmpstr(refusal(r, "status"), ==, "False");
    g_assert_cmpstr(refusal(r, "reason"), ==, reason);
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, reason);
    g_assert_cmpuint(rig_count(r, "machines"), ==, machines);
    g_assert_cmpuint(json_array_size(rig_mutations(r)), ==, mutations);
}

static size_t count_leases(store *cluster)
{
    json_auto_t *leases = embedded_list(cluster, &lease_kind, NULL);
    return json_array_size(leases);
}

static void a_new_fleet_records_where_it_is(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    g_assert_cmpstr(web_annotation(r, CLUSTER, ANNOTATION_WORKLOAD_UID), ==, SIMULATED_CLUSTER_UID);
    g_assert_cmpstr(refusal(r, "status"), ==, "True");
    g_assert_cmpuint(count_leases(rig_simulation(r)->nodes), ==, 1);

    rig_delete(r, CLUSTER);
    rig_settle(r);
    g_assert_null(rig_get(r, CLUSTER));
    g_assert_cmpuint(count_leases(rig_simulation(r)->nodes), ==, 0);
}

static void another_cluster_freezes_the_fleet_until_the_right_one_is_back(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    rig_swap_workload_cluster(r, true);
    rig_run_for(r, SECONDS(2));
    assert_frozen(r, REASON_WRONG_CLUSTER, 3);
    g_assert_cmpuint(count_leases(rig_other_workload_cluster(r)), ==, 0);

    rig_swap_workload_cluster(r, false);
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 9);
}

static void another_cluster_that_is_at_first_out_of_reach_ends_nothing(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    store *link = rig_simulation(r)->nodes_link;
    store_link_cut(link, ERROR_UNCERTAIN);
    rig_swap_workload_cluster(r, true);
    rig_restart(r);
    rig_delete(r, WEB);
    rig_run_for(r, MINUTES(2));
    store_link_restore(link);
    rig_run_for(r, G_TIME_SPAN_HOUR);
    g_assert_cmpstr(refusal(r, "reason"), ==, REASON_WRONG_CLUSTER);
    g_assert_cmpuint(rig_count(r, "LabMachine." INFRASTRUCTURE_GROUP), ==, 3);
}

static void another_cluster_can_be_accepted(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    rig_swap_workload_cluster(r, true);
    rig_delete(r, WEB);
    rig_run(r);
    accept_as_told(r);
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "machines"), ==, 0);
}

static void forget_records(rig *r)
{
    simulation_stop(rig_simulation(r));
    web_annotate(r, CLUSTER, ANNOTATION_WORKLOAD_UID, NULL);
}

static void a_fleet_with_no_record_takes_only_a_cluster_that_has_its_nodes(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    forget_records(r);
    rig_swap_workload_cluster(r, true);
    simulation_start(rig_simulation(r));
    assert_frozen(r, REASON_WRONG_CLUSTER, 3);
    g_assert_null(web_annotation(r, CLUSTER, ANNOTATION_WORKLOAD_UID));

    rig_swap_workload_cluster(r, false);
    rig_settle(r);
    g_assert_cmpstr(web_annotation(r, CLUSTER, ANNOTATION_WORKLOAD_UID), ==, SIMULATED_CLUSTER_UID);
}

static void resize(rig *r, int replicas)
{
    rig_patch(r, WEB, "spec: {replicas: %d}", replicas);
    rig_settle(r);
}

static void an_old_state_is_refused(const void *later_size)
{
    g_autoptr(rig) r = web_deployed(3, "");
    const json_t *old = rig_back_up(r);
    resize(r, GPOINTER_TO_INT(later_size));
    const json_t *latest = rig_back_up(r);
    rig_restore(r, old);
    assert_frozen(r, REASON_STATE_OUTDATED, 3);

    rig_restore(r, latest);
    resize(r, 4);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 4);
}

static void a_copy_taken_in_the_middle_of_a_rollout_is_refused(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    web_roll(r, "v2");
    rig_run_for(r, SECONDS(45));
    const json_t *old = rig_back_up(r);
    size_t machines = rig_count(r, "machines");
    rig_settle(r);
    rig_restore(r, old);
    assert_frozen(r, REASON_STATE_OUTDATED, machines);
}

static void a_copy_is_outdated_before_the_other_first_acts(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    const json_t *old = rig_back_up(r);
    rig_run_for(r, SECONDS(10));
    rig_patch(r, WEB, "spec: {replicas: 4}");
    while (rig_count(r, "machines") == 3)
        virtual_loop_step(rig_simulation(r)->events, G_MAXINT64);
    rig_restore(r, old);
    assert_frozen(r, REASON_STATE_OUTDATED, 3);
}

static void a_running_process_does_not_act_after_another_copy_has(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    rig_run_for(r, SECONDS(10));
    json_auto_t *leases = embedded_list(rig_simulation(r)->nodes, &lease_kind, NULL);
    const json_t *lease = json_array_get(leases, 0);
    json_auto_t *patch =
        json_pack("{s{ss sI}}", "spec", "holderIdentity", "another", "leaseTransitions",
                  tree_int(lease, "spec.leaseTransitions", 0) + 1);
    store_request request = {STORE_PATCH, &lease_kind, "kube-system",
                             tree_string(lease, "metadata.name"), patch};
    json_decref(store_call(rig_simulation(r)->events, rig_simulation(r)->nodes, &request, NULL));
    assert_frozen(r, REASON_STATE_OUTDATED, 3);
}

static void a_copy_of_a_deleted_fleet_is_refused(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    const json_t *old = rig_back_up(r);
    rig_delete(r, CLUSTER);
    rig_settle(r);
    rig_restore(r, old);
    assert_frozen(r, REASON_STATE_OUTDATED, 3);
    accept_as_told(r);
    rig_run_for(r, MINUTES(1));
    g_assert_cmpstr(refusal(r, "status"), ==, "True");
}

static void a_run_that_changes_nothing_outdates_no_backup(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    const json_t *backup = rig_back_up(r);
    guint64 writes = rig_writes(r);
    rig_restart(r);
    rig_run_for(r, G_TIME_SPAN_HOUR);
    g_assert_cmpuint(rig_writes(r), ==, writes);
    rig_restore(r, backup);
    resize(r, 4);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 4);
}

static void accepting_an_old_state_accepts_no_later_one(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    const json_t *old = rig_back_up(r);
    web_annotate(r, WEB, "example.com/note", "changed");
    rig_settle(r);
    rig_restore(r, old);
    rig_run(r);
    accept_as_told(r);
    const json_t *accepted = rig_back_up(r);
    resize(r, 4);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 4);

    rig_restore(r, accepted);
    assert_frozen(r, REASON_STATE_OUTDATED, 3);
}

static void a_state_that_cannot_be_checked_changes_no_machine(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    store *link = rig_simulation(r)->nodes_link;
    store_link_cut(link, ERROR_UNAUTHORIZED);
    rig_restart(r);
    rig_patch(r, WEB, "spec: {replicas: 5}");
    rig_run_for(r, MINUTES(30));
    g_assert_cmpuint(rig_count(r, "machines"), ==, 3);
    g_assert_cmpstr(refusal(r, "status"), ==, "Unknown");
    rig_patch(r, WEB, "spec: {replicas: 0}");
    rig_run_for(r, MINUTES(30));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 3);

    rig_patch(r, WEB, "spec: {replicas: 5}");
    store_link_restore(link);
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 5);
}

static void a_timeout_frees_a_fleet_whose_cluster_has_died(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    store_link_cut(rig_simulation(r)->nodes_link, ERROR_UNCERTAIN);
    rig_restart(r);
    rig_patch(r, WEB,
              "spec: {template: {spec: {deletion: {nodeDrainTimeoutSeconds: 1, "
              "nodeVolumeDetachTimeoutSeconds: 1}}}}");
    rig_run(r);
    rig_delete(r, "cluster/lab");
    rig_run_for(r, MINUTES(30));
    g_assert_null(rig_get(r, CLUSTER));
    g_assert_cmpuint(rig_count(r, "LabMachine." INFRASTRUCTURE_GROUP), ==, 0);
}

static void replacing_the_cluster_under_a_manager_is_no_old_state(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    rig_patch(r, CLUSTER, "metadata: {annotations: null}");
    resize(r, 4);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 4);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_new_fleet_records_where_it_is);
    ADD_TEST(another_cluster_freezes_the_fleet_until_the_right_one_is_back);
    ADD_TEST(another_cluster_that_is_at_first_out_of_reach_ends_nothing);
    ADD_TEST(another_cluster_can_be_accepted);
    ADD_TEST(a_fleet_with_no_record_takes_only_a_cluster_that_has_its_nodes);
    g_test_add_data_func("/an_old_state_is_refused/after-growth", GINT_TO_POINTER(6),
                         an_old_state_is_refused);
    g_test_add_data_func("/an_old_state_is_refused/after-shrinking", GINT_TO_POINTER(1),
                         an_old_state_is_refused);
    ADD_TEST(a_copy_taken_in_the_middle_of_a_rollout_is_refused);
    ADD_TEST(a_copy_is_outdated_before_the_other_first_acts);
    ADD_TEST(a_running_process_does_not_act_after_another_copy_has);
    ADD_TEST(a_copy_of_a_deleted_fleet_is_refused);
    ADD_TEST(a_run_that_changes_nothing_outdates_no_backup);
    ADD_TEST(accepting_an_old_state_accepts_no_later_one);
    ADD_TEST(a_state_that_cannot_be_checked_changes_no_machine);
    ADD_TEST(a_timeout_frees_a_fleet_whose_cluster_has_died);
    ADD_TEST(replacing_the_cluster_under_a_manager_is_no_old_state);
    return g_test_run();
}
