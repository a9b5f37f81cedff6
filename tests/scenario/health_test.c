#include "api/names.h"
#include "web.h"

#define CHECK "mhc/web"
#define REQUESTS "LabRemediation." INFRASTRUCTURE_GROUP

static fixture *checked_fleet(int replicas, const char *deployment, const char *check)
{
    fixture *f = web_deployed(replicas, deployment);
    web_add_health_check(f, check);
    fixture_settle(f);
    g_assert_cmpint(tree_int(fixture_get(f, CHECK), "status.currentHealthy", -1), ==, replicas);
    return f;
}

static void only_a_lasting_fault_is_remediated(void)
{
    g_autoptr(fixture) f = checked_fleet(3, "", "");
    const char *blip = web_machine(f, 0), *sick = web_machine(f, 1);
    const web_extremes *seen = web_trace(f);
    web_set_node_ready(f, blip, "False");
    web_set_node_ready(f, sick, "False");
    fixture_run_for(f, SECONDS(55));
    web_set_node_ready(f, blip, "True");
    fixture_settle(f);
    g_assert_null(fixture_get(f, sick));
    g_assert_cmpint(seen->deleted, ==, 1);
    g_assert_cmpint(seen->most, ==, 3);
}

static void mass_failure_found_at_start_deletes_nothing(void)
{
    g_autoptr(fixture) f =
        checked_fleet(4, "", "remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 50%}}");
    const web_extremes *seen = web_trace(f);
    simulation_stop(fixture_simulation(f));
    for (size_t i = 0; i < 3; i++)
        web_set_node_ready(f, web_machine(f, i), "False");
    fixture_run_for(f, MINUTES(10));
    store_link_set_faults(fixture_simulation(f)->objects_link, (faults){.jitter = SECONDS(2)});
    simulation_start(fixture_simulation(f));
    fixture_run(f);
    g_assert_cmpint(seen->deleted, ==, 0);
    g_assert_cmpstr(web_condition(f, CHECK, "RemediationAllowed", "reason"), ==,
                    "TooManyUnhealthy");

    web_set_node_ready(f, web_machine(f, 0), "True");
    fixture_settle(f);
    g_assert_cmpint(seen->deleted, ==, 2);
}

static void check_one_deleting(fixture *f, G_GNUC_UNUSED void *data)
{
    int deleting = 0;
    tree_each(machine, fixture_list(f, "machines"))
        deleting += tree_get(machine, "metadata.deletionTimestamp") != NULL;
    g_assert_cmpint(deleting, <=, 1);
}

static void max_in_flight_paces_remediation(void)
{
    g_autoptr(fixture) f = checked_fleet(3, "remediation: {maxInFlight: 1}", "");
    const json_t *before = fixture_list(f, "machines");
    fixture_on_change(f, check_one_deleting, NULL);
    tree_each(machine, before)
        web_annotate(f, fixture_name(f, machine), ANNOTATION_REMEDIATE_MACHINE, "");
    fixture_run(f);
    tree_each(machine, before)
        g_assert_null(fixture_get(f, fixture_name(f, machine)));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 3);
}

static void unreachable_cluster_is_not_unhealthy(void)
{
    g_autoptr(fixture) f = checked_fleet(2, "", "");
    const web_extremes *seen = web_trace(f);
    store_link_cut(fixture_simulation(f)->nodes_link, ERROR_UNAUTHORIZED);
    fixture_run_for(f, MINUTES(4));
    g_assert_cmpstr(web_condition(f, web_machine(f, 0), "NodeReady", "status"), ==, "True");
    fixture_run_for(f, MINUTES(60));
    g_assert_cmpstr(web_condition(f, web_machine(f, 0), "NodeReady", "reason"), ==,
                    "ConnectionDown");
    store_link_restore(fixture_simulation(f)->nodes_link);
    fixture_settle(f);
    g_assert_cmpint(seen->deleted + seen->created, ==, 0);
}

static void deleted_node_is_remediated_unless_exempt(void)
{
    g_autoptr(fixture) f = checked_fleet(2, "", "");
    const char *exempt = web_machine(f, 0), *other = web_machine(f, 1);
    web_annotate(f, exempt, ANNOTATION_SKIP_REMEDIATION, "");
    fixture_delete(f, web_node(f, exempt));
    fixture_delete(f, web_node(f, other));
    fixture_run(f);
    g_assert_nonnull(fixture_get(f, exempt));
    g_assert_null(fixture_get(f, other));
}

static void external_remediation_is_requested_and_withdrawn(void)
{
    g_autoptr(fixture) f =
        checked_fleet(1, "",
                      "remediation: {templateRef: {apiVersion: " INFRASTRUCTURE_GROUP
                      "/v1beta2, kind: LabRemediationTemplate, name: reboot}}");
    fixture_apply(f, "{apiVersion: " INFRASTRUCTURE_GROUP
                     "/v1beta2, kind: LabRemediationTemplate, metadata: {name: reboot},"
                     " spec: {template: {spec: {how: reboot}}}}");
    const char *machine = web_machine(f, 0);
    web_set_node_ready(f, machine, "False");
    fixture_run(f);
    g_assert_cmpstr(tree_string(json_array_get(fixture_list(f, REQUESTS), 0), "spec.how"), ==,
                    "reboot");
    g_assert_cmpstr(web_condition(f, machine, "ExternallyRemediated", "status"), ==, "False");
    web_set_node_ready(f, machine, "True");
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, REQUESTS), ==, 0);
    g_assert_nonnull(fixture_get(f, machine));
}

static void machines_that_never_get_ready_are_replaced_ever_more_slowly(void)
{
    g_autoptr(fixture) f = checked_fleet(1, "", "");
    const web_extremes *seen = web_trace(f);
    web_roll(f, "broken");
    fixture_run_for(f, MINUTES(6 * 60));
    /* Every 95 s, it would have been over 200. */
    g_assert_cmpint(seen->created, >=, 8);
    g_assert_cmpint(seen->created, <=, 11);
    g_assert_cmpint(seen->fewest_serving, ==, 1);
    g_assert_true(g_regex_match_simple("failed to join \\d+ times",
                                       web_condition(f, WEB, "Settled", "message"), 0, 0));

    web_roll(f, "v2");
    fixture_run_for(f, MINUTES(2));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 1);
}

static void check_that_its_cluster_orphans_stays_so(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    web_add_health_check(f, "");
    fixture_settle(f);
    fixture_delete_cascading(f, "cluster/lab", CASCADE_ORPHAN);
    fixture_run_for(f, MINUTES(5));
    g_assert_null(fixture_get(f, "cluster/lab"));
    const json_t *check = json_array_get(fixture_list(f, "machinehealthchecks"), 0);
    g_assert_nonnull(check);
    g_assert_cmpuint(json_array_size(tree_get(check, "metadata.ownerReferences")), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(only_a_lasting_fault_is_remediated);
    ADD_TEST(mass_failure_found_at_start_deletes_nothing);
    ADD_TEST(max_in_flight_paces_remediation);
    ADD_TEST(unreachable_cluster_is_not_unhealthy);
    ADD_TEST(deleted_node_is_remediated_unless_exempt);
    ADD_TEST(external_remediation_is_requested_and_withdrawn);
    ADD_TEST(machines_that_never_get_ready_are_replaced_ever_more_slowly);
    ADD_TEST(check_that_its_cluster_orphans_stays_so);
    return g_test_run();
}
