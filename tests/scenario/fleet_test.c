/* A fleet knows which workload cluster it is in, and whether its state is the latest. */
#include <string.h>

#include "api/core/cluster.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "store/call.h"
#include "web.h"

#define CLUSTER "cluster/lab"

static const char *refusal(fixture *f, const char *field)
{
    return web_condition(f, CLUSTER, CONDITION_FLEET_VERIFIED, field);
}

/* Does what the refusal's last words say. */
static void accept_as_told(fixture *f)
{
    g_autoptr(GRegex) advice = g_regex_new("with (\\S+): \"(.+)\"$", 0, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    g_assert_true(g_regex_match(advice, refusal(f, "message"), 0, &found));
    g_auto(GStrv) parts = g_match_info_fetch_all(found);
    web_annotate(f, CLUSTER, parts[1], parts[2]);
}

/* A health check, a drain timeout and a new size would each end or make machines. */
static void assert_frozen(fixture *f, const char *reason, size_t machines)
{
    size_t mutations = json_array_size(fixture_mutations(f));
    web_add_health_check(f, "");
    fixture_patch(
        f, WEB, "spec: {replicas: 9, template: {spec: {deletion: {nodeDrainTimeoutSeconds: 1}}}}");
    fixture_delete(f, web_machine(f, 0));
    fixture_run_for(f, G_TIME_SPAN_HOUR);
    g_assert_cmpstr(refusal(f, "status"), ==, "False");
    g_assert_cmpstr(refusal(f, "reason"), ==, reason);
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, reason);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, machines);
    g_assert_cmpuint(json_array_size(fixture_mutations(f)), ==, mutations);
}

static size_t count_leases(store *cluster)
{
    json_auto_t *leases = embedded_list(cluster, &lease_kind, NULL);
    return json_array_size(leases);
}

static void a_new_fleet_records_where_it_is(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    g_assert_cmpstr(web_annotation(f, CLUSTER, ANNOTATION_WORKLOAD_UID), ==, SIMULATED_CLUSTER_UID);
    g_assert_cmpstr(refusal(f, "status"), ==, "True");
    g_assert_cmpuint(count_leases(fixture_simulation(f)->nodes), ==, 1);

    fixture_delete(f, CLUSTER);
    fixture_settle(f);
    g_assert_null(fixture_get(f, CLUSTER));
    g_assert_cmpuint(count_leases(fixture_simulation(f)->nodes), ==, 0);
}

static void another_cluster_freezes_the_fleet_until_the_right_one_is_back(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    fixture_swap_workload_cluster(f, true);
    fixture_run_for(f, SECONDS(2));
    assert_frozen(f, REASON_WRONG_CLUSTER, 3);
    g_assert_cmpuint(count_leases(fixture_other_workload_cluster(f)), ==, 0);

    fixture_swap_workload_cluster(f, false);
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 9);
}

static void another_cluster_that_is_at_first_out_of_reach_ends_nothing(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    store *link = fixture_simulation(f)->nodes_link;
    store_link_cut(link, ERROR_UNCERTAIN);
    fixture_swap_workload_cluster(f, true);
    fixture_restart(f);
    fixture_delete(f, WEB);
    fixture_run_for(f, MINUTES(2));
    store_link_restore(link);
    fixture_run_for(f, G_TIME_SPAN_HOUR);
    g_assert_cmpstr(refusal(f, "reason"), ==, REASON_WRONG_CLUSTER);
    g_assert_cmpuint(fixture_count(f, "LabMachine." INFRASTRUCTURE_GROUP), ==, 3);
}

static void another_cluster_can_be_accepted(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    fixture_swap_workload_cluster(f, true);
    fixture_delete(f, WEB);
    fixture_run(f);
    accept_as_told(f);
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 0);
}

static void forget_records(fixture *f)
{
    simulation_stop(fixture_simulation(f));
    web_annotate(f, CLUSTER, ANNOTATION_WORKLOAD_UID, NULL);
}

static void a_fleet_with_no_record_takes_only_a_cluster_that_has_its_nodes(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    forget_records(f);
    fixture_swap_workload_cluster(f, true);
    simulation_start(fixture_simulation(f));
    assert_frozen(f, REASON_WRONG_CLUSTER, 3);
    g_assert_null(web_annotation(f, CLUSTER, ANNOTATION_WORKLOAD_UID));

    fixture_swap_workload_cluster(f, false);
    fixture_settle(f);
    g_assert_cmpstr(web_annotation(f, CLUSTER, ANNOTATION_WORKLOAD_UID), ==, SIMULATED_CLUSTER_UID);
}

static void resize(fixture *f, int replicas)
{
    fixture_patch(f, WEB, "spec: {replicas: %d}", replicas);
    fixture_settle(f);
}

static void an_old_state_is_refused(const void *later_size)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    const json_t *old = fixture_back_up(f);
    resize(f, GPOINTER_TO_INT(later_size));
    const json_t *latest = fixture_back_up(f);
    fixture_restore(f, old);
    assert_frozen(f, REASON_STATE_OUTDATED, 3);

    fixture_restore(f, latest);
    resize(f, 4);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 4);
}

static void a_copy_taken_in_the_middle_of_a_rollout_is_refused(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    web_roll(f, "v2");
    fixture_run_for(f, SECONDS(45));
    const json_t *old = fixture_back_up(f);
    size_t machines = fixture_count(f, "machines");
    fixture_settle(f);
    fixture_restore(f, old);
    assert_frozen(f, REASON_STATE_OUTDATED, machines);
}

static void a_copy_is_outdated_before_the_other_first_acts(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    const json_t *old = fixture_back_up(f);
    fixture_run_for(f, SECONDS(10));
    fixture_patch(f, WEB, "spec: {replicas: 4}");
    while (fixture_count(f, "machines") == 3)
        virtual_loop_step(fixture_simulation(f)->events, G_MAXINT64);
    fixture_restore(f, old);
    assert_frozen(f, REASON_STATE_OUTDATED, 3);
}

static void a_running_process_does_not_act_after_another_copy_has(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    fixture_run_for(f, SECONDS(10));
    json_auto_t *leases = embedded_list(fixture_simulation(f)->nodes, &lease_kind, NULL);
    const json_t *lease = json_array_get(leases, 0);
    json_auto_t *patch =
        json_pack("{s{ss sI}}", "spec", "holderIdentity", "another", "leaseTransitions",
                  tree_int(lease, "spec.leaseTransitions", 0) + 1);
    store_request request = {STORE_PATCH, &lease_kind, "kube-system",
                             tree_string(lease, "metadata.name"), patch};
    json_decref(
        store_call(fixture_simulation(f)->events, fixture_simulation(f)->nodes, &request, NULL));
    assert_frozen(f, REASON_STATE_OUTDATED, 3);
}

static void a_copy_of_a_deleted_fleet_is_refused(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    const json_t *old = fixture_back_up(f);
    fixture_delete(f, CLUSTER);
    fixture_settle(f);
    fixture_restore(f, old);
    assert_frozen(f, REASON_STATE_OUTDATED, 3);
    accept_as_told(f);
    fixture_run_for(f, MINUTES(1));
    g_assert_cmpstr(refusal(f, "status"), ==, "True");
}

static void a_run_that_changes_nothing_outdates_no_backup(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    const json_t *backup = fixture_back_up(f);
    guint64 writes = fixture_writes(f);
    fixture_restart(f);
    fixture_run_for(f, G_TIME_SPAN_HOUR);
    g_assert_cmpuint(fixture_writes(f), ==, writes);
    fixture_restore(f, backup);
    resize(f, 4);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 4);
}

static void accepting_an_old_state_accepts_no_later_one(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    const json_t *old = fixture_back_up(f);
    web_annotate(f, WEB, "example.com/note", "changed");
    fixture_settle(f);
    fixture_restore(f, old);
    fixture_run(f);
    accept_as_told(f);
    const json_t *accepted = fixture_back_up(f);
    resize(f, 4);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 4);

    fixture_restore(f, accepted);
    assert_frozen(f, REASON_STATE_OUTDATED, 3);
}

static void a_state_that_cannot_be_checked_changes_no_machine(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    store *link = fixture_simulation(f)->nodes_link;
    store_link_cut(link, ERROR_UNAUTHORIZED);
    fixture_restart(f);
    fixture_patch(f, WEB, "spec: {replicas: 5}");
    fixture_run_for(f, MINUTES(30));
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 3);
    g_assert_cmpstr(refusal(f, "status"), ==, "Unknown");
    fixture_patch(f, WEB, "spec: {replicas: 0}");
    fixture_run_for(f, MINUTES(30));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 3);

    fixture_patch(f, WEB, "spec: {replicas: 5}");
    store_link_restore(link);
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 5);
}

static void a_timeout_frees_a_fleet_whose_cluster_has_died(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    store_link_cut(fixture_simulation(f)->nodes_link, ERROR_UNCERTAIN);
    fixture_restart(f);
    fixture_patch(f, WEB,
                  "spec: {template: {spec: {deletion: {nodeDrainTimeoutSeconds: 1, "
                  "nodeVolumeDetachTimeoutSeconds: 1}}}}");
    fixture_run(f);
    fixture_delete(f, "cluster/lab");
    fixture_run_for(f, MINUTES(30));
    g_assert_null(fixture_get(f, CLUSTER));
    g_assert_cmpuint(fixture_count(f, "LabMachine." INFRASTRUCTURE_GROUP), ==, 0);
}

static void replacing_the_cluster_under_a_manager_is_no_old_state(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    fixture_patch(f, CLUSTER, "metadata: {annotations: null}");
    resize(f, 4);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 4);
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
