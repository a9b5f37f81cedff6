#include "api/names.h"
#include "web.h"

#define CHECK "mhc/web"
#define REQUESTS "LabRemediation." INFRASTRUCTURE_GROUP

static rig *checked_fleet(int replicas, const char *deployment, const char *check)
{
    rig *r = web_deployed(replicas, deployment);
    web_add_health_check(r, check);
    rig_settle(r);
    g_assert_cmpint(tree_int(rig_get(r, CHECK), "status.currentHealthy", -1), ==, replicas);
    return r;
}

static void only_a_lasting_fault_is_remediated(void)
{
    g_autoptr(rig) r = checked_fleet(3, "", "");
    const char *blip = web_machine(r, 0), *sick = web_machine(r, 1);
    const web_extremes *seen = web_trace(r);
    web_set_node_ready(r, blip, "False");
    web_set_node_ready(r, sick, "False");
    rig_run_for(r, SECONDS(55));
    web_set_node_ready(r, blip, "True");
    rig_settle(r);
    g_assert_null(rig_get(r, sick));
    g_assert_cmpint(seen->deleted, ==, 1);
    g_assert_cmpint(seen->most, ==, 3);
}

static void mass_failure_found_at_start_deletes_nothing(void)
{
    g_autoptr(rig) r =
        checked_fleet(4, "", "remediation: {triggerIf: {unhealthyLessThanOrEqualTo: 50%}}");
    const web_extremes *seen = web_trace(r);
    simulation_stop(rig_simulation(r));
    for (size_t i = 0; i < 3; i++)
        web_set_node_ready(r, web_machine(r, i), "False");
    rig_run_for(r, MINUTES(10));
    store_link_set_faults(rig_simulation(r)->objects_link, (faults){.jitter = SECONDS(2)});
    simulation_start(rig_simulation(r));
    rig_run(r);
    g_assert_cmpint(seen->deleted, ==, 0);
    g_assert_cmpstr(web_condition(r, CHECK, "RemediationAllowed", "reason"), ==,
                    "TooManyUnhealthy");

    web_set_node_ready(r, web_machine(r, 0), "True");
    rig_settle(r);
    g_assert_cmpint(seen->deleted, ==, 2);
}

static void check_one_deleting(rig *r, G_GNUC_UNUSED void *data)
{
    int deleting = 0;
    tree_each(machine, rig_list(r, "machines"))
        deleting += tree_get(machine, "metadata.deletionTimestamp") != NULL;
    g_assert_cmpint(deleting, <=, 1);
}

static void max_in_flight_paces_remediation(void)
{
    g_autoptr(rig) r = checked_fleet(3, "remediation: {maxInFlight: 1}", "");
    const json_t *before = rig_list(r, "machines");
    rig_on_change(r, check_one_deleting, NULL);
    tree_each(machine, before)
        web_annotate(r, rig_name(r, machine), ANNOTATION_REMEDIATE_MACHINE, "");
    rig_run(r);
    tree_each(machine, before)
        g_assert_null(rig_get(r, rig_name(r, machine)));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 3);
}

static void unreachable_cluster_is_not_unhealthy(void)
{
    g_autoptr(rig) r = checked_fleet(2, "", "");
    const web_extremes *seen = web_trace(r);
    store_link_cut(rig_simulation(r)->nodes_link, ERROR_UNAUTHORIZED);
    rig_run_for(r, MINUTES(4));
    g_assert_cmpstr(web_condition(r, web_machine(r, 0), "NodeReady", "status"), ==, "True");
    rig_run_for(r, MINUTES(60));
    g_assert_cmpstr(web_condition(r, web_machine(r, 0), "NodeReady", "reason"), ==,
                    "ConnectionDown");
    store_link_restore(rig_simulation(r)->nodes_link);
    rig_settle(r);
    g_assert_cmpint(seen->deleted + seen->created, ==, 0);
}

static void deleted_node_is_remediated_unless_exempt(void)
{
    g_autoptr(rig) r = checked_fleet(2, "", "");
    const char *exempt = web_machine(r, 0), *other = web_machine(r, 1);
    web_annotate(r, exempt, ANNOTATION_SKIP_REMEDIATION, "");
    rig_delete(r, web_node(r, exempt));
    rig_delete(r, web_node(r, other));
    rig_run(r);
    g_assert_nonnull(rig_get(r, exempt));
    g_assert_null(rig_get(r, other));
}

static void external_remediation_is_requested_and_withdrawn(void)
{
    g_autoptr(rig) r = checked_fleet(1, "",
                                     "remediation: {templateRef: {apiVersion: " INFRASTRUCTURE_GROUP
                                     "/v1beta2, kind: LabRemediationTemplate, name: reboot}}");
    rig_apply(r, "{apiVersion: " INFRASTRUCTURE_GROUP
                 "/v1beta2, kind: LabRemediationTemplate, metadata: {name: reboot},"
                 " spec: {template: {spec: {how: reboot}}}}");
    const char *machine = web_machine(r, 0);
    web_set_node_ready(r, machine, "False");
    rig_run(r);
    g_assert_cmpstr(tree_string(json_array_get(rig_list(r, REQUESTS), 0), "spec.how"), ==,
                    "reboot");
    g_assert_cmpstr(web_condition(r, machine, "ExternallyRemediated", "status"), ==, "False");
    web_set_node_ready(r, machine, "True");
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, REQUESTS), ==, 0);
    g_assert_nonnull(rig_get(r, machine));
}

static void machines_that_never_get_ready_are_replaced_ever_more_slowly(void)
{
    g_autoptr(rig) r = checked_fleet(1, "", "");
    const web_extremes *seen = web_trace(r);
    web_roll(r, "broken");
    rig_run_for(r, MINUTES(6 * 60));
    /* Every 95 s, it would have been over 200. */
    g_assert_cmpint(seen->created, >=, 8);
    g_assert_cmpint(seen->created, <=, 11);
    g_assert_cmpint(seen->fewest_serving, ==, 1);
    g_assert_true(g_regex_match_simple("failed to join \\d+ times",
                                       web_condition(r, WEB, "Settled", "message"), 0, 0));

    web_roll(r, "v2");
    rig_run_for(r, MINUTES(2));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 1);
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
    return g_test_run();
}
