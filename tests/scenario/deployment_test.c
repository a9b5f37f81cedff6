#include "api/names.h"
#include "web.h"

#define INFRA "LabMachine." INFRASTRUCTURE_GROUP
#define CONFIG "LabConfig." BOOTSTRAP_GROUP

static const struct bounds_case {
    const char *name, *strategy;
    int replicas, most, fewest;
} bounds_cases[] = {
    {"/roll/surge", ROLLING("1", "0"), 3, 4, 3},
    {"/roll/no-surge", ROLLING("0", "1"), 3, 3, 2},
    {"/roll/percent", ROLLING("25%", "25%"), 6, 8, 5},
    {"/roll/percent-never-stalls", ROLLING("0", "10%"), 3, 3, 2},
};

static void test_bounds(const void *row)
{
    const struct bounds_case *c = row;
    g_autoptr(fixture) f = web_deployed(c->replicas, c->strategy);
    const web_extremes *seen = web_trace(f);
    web_roll(f, "v2");
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v2"), ==, c->replicas);
    g_assert_cmpint(seen->most, ==, c->most);
    g_assert_cmpint(seen->fewest_serving, ==, c->fewest);
    g_assert_cmpint(seen->created, ==, c->replicas);
    g_assert_cmpuint(fixture_count(f, "machinesets"), ==, 1);
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, c->replicas);
}

static void idle_writes_nothing(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    guint64 writes = fixture_writes(f);
    fixture_run_for(f, MINUTES(120));
    fixture_restart(f);
    fixture_run_for(f, MINUTES(120));
    g_assert_cmpuint(fixture_writes(f), ==, writes);
}

static void late_watches_make_no_duplicates(void)
{
    g_autoptr(fixture) f = web_new();
    store_link_delay_watches(fixture_simulation(f)->objects_link, SECONDS(40));
    const web_extremes *seen = web_trace(f);
    web_create(f, "web", 2, "");
    fixture_run(f);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 2);
    g_assert_cmpint(seen->created, ==, 2);
    g_assert_cmpint(seen->most_sets, ==, 1);
}

static void lost_replies_make_no_duplicates(void)
{
    g_autoptr(fixture) f = web_new();
    store_link_set_faults(
        fixture_simulation(f)->objects_link,
        (faults){.latency = MILLISECONDS(5), .lost_replies = 30, .server_errors = 10});
    const web_extremes *seen = web_trace(f);
    web_create(f, "web", 4, "");
    fixture_run_for(f, MINUTES(30));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 4);
    g_assert_cmpint(seen->created, ==, 4);
    g_assert_cmpint(seen->most_sets, ==, 1);
}

/* The cache cannot say what became of a create, so only a live read can. */
static void lost_replies_with_late_watches_make_no_duplicates(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    const web_extremes *seen = web_trace(f);
    store *link = fixture_simulation(f)->objects_link;
    store_link_delay_watches(link, SECONDS(20));
    store_link_set_faults(link, (faults){.lost_replies = 100});
    fixture_patch(f, WEB, "spec: {replicas: 2}");
    fixture_run_for(f, MINUTES(2));
    store_link_set_faults(link, (faults){0});
    fixture_run(f);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 2);
    g_assert_cmpint(seen->most, ==, 2);
}

static void slow_workload_cluster_holds_up_others_only_briefly(void)
{
    g_autoptr(fixture) f = web_new();
    web_create(f, "web", 70, "");
    fixture_run_for(f, SECONDS(20));
    store_link_set_faults(fixture_simulation(f)->nodes_link, (faults){.latency = MINUTES(1)});
    fixture_run_for(f, MINUTES(3));
    /* All simulated Clusters share that workload cluster, so this object is of none. */
    fixture_apply(
        f,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: other},"
        " spec: {clusterName: other, selector: {matchLabels: {a: b}}}}");
    fixture_run_for(f, SECONDS(3));
    g_assert_cmpstr(web_condition(f, "mhc/other", "Paused", "status"), ==, "False");
}

static void machine_is_not_ready_while_its_node_cannot_be_opened(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    store_link_set_faults(fixture_simulation(f)->nodes_link, (faults){.refused = 100});
    fixture_patch(f, WEB, "spec: {replicas: 2}");
    fixture_run_for(f, MINUTES(5));
    g_assert_cmpuint(fixture_count(f, "nodes"), ==, 2);
    g_assert_cmpint(tree_int(fixture_get(f, WEB), "status.availableReplicas", -1), ==, 1);
}

static void stripped_label_makes_no_more(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    const web_extremes *seen = web_trace(f);
    for (size_t i = 0; i < 10; i++) {
        fixture_patch(f, web_machine(f, i % 2),
                      "metadata: {labels: {" LABEL_TEMPLATE_HASH ": null, " LABEL_SET ": null}}");
        fixture_run_for(f, SECONDS(30));
    }
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
}

static void stored_selector_for_another_name_makes_no_more(void)
{
    g_autoptr(fixture) f = web_deployed(0, "");
    json_auto_t *renamed = json_deep_copy(fixture_get(f, WEB));
    tree_set_string(renamed, "metadata.name", "renamed");
    tree_set_string(renamed, "metadata.uid", "renamed-uid");
    tree_set(renamed, "spec.replicas", json_integer(2));
    g_autofree char *text = tree_dump(renamed);
    g_assert_nonnull(g_strrstr(fixture_refusal(f, text), "spec.selector"));

    const web_extremes *seen = web_trace(f);
    embedded_import(fixture_simulation(f)->objects, renamed);
    fixture_run(f);
    g_assert_cmpint(seen->created, ==, 2);
    g_assert_cmpstr(web_condition(f, "md/renamed", "SelectorValid", "reason"), ==,
                    "SelectsAnotherName");
}

static void disown(fixture *f, const char *kind)
{
    tree_each(object, fixture_list(f, kind)) {
        fixture_patch(f, fixture_name(f, object), "metadata: {ownerReferences: null}");
        fixture_patch_status(f, fixture_name(f, object), "status: null");
    }
}

static void restore_with_overlapping_selectors_changes_no_machine(void)
{
    static const char *const names[] = {"a", "b", "c"};
    g_autoptr(fixture) f = web_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        web_create(f, names[i], (int)i + 1, "");
    tree_each(deployment, fixture_list(f, "md"))
        fixture_patch(f, fixture_name(f, deployment),
                      "spec: {selector: {matchLabels: {" LABEL_DEPLOYMENT ": null}}}");
    fixture_settle(f);

    simulation_stop(fixture_simulation(f));
    disown(f, "machines");
    disown(f, "machinesets");
    disown(f, "md");
    const web_extremes *seen = web_trace(f);
    simulation_start(fixture_simulation(f));
    fixture_settle(f);
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
    g_assert_cmpint(seen->most_sets, ==, 3);
    tree_each(set, fixture_list(f, "machinesets")) {
        const char *owner =
            tree_string(json_array_get(tree_get(set, "metadata.ownerReferences"), 0), "name");
        g_assert_true(g_str_has_prefix(tree_string(set, "metadata.name"), owner));
    }
}

static bool has_two_new(fixture *f, G_GNUC_UNUSED void *data)
{
    const json_t *machines = web_made_from(f, "v2");
    return json_array_size(machines) == 2 &&
           tree_is(json_array_get(machines, 0), "status.phase", "Running") &&
           tree_is(json_array_get(machines, 1), "status.phase", "Running");
}

static void autoscaler_picks_the_victim_mid_rollout(void)
{
    g_autoptr(fixture) f = web_deployed(4, ROLLING("2", "0"));
    fixture_patch(f, WEB,
                  "spec: {template: {spec: {minReadySeconds: 20, infrastructureRef: {name: v2}}}}");
    fixture_run_until(f, has_two_new, NULL);
    const char *victim = fixture_name(f, json_array_get(web_made_from(f, "v2"), 1));
    const web_extremes *seen = web_trace(f);
    web_annotate(f, victim, ANNOTATION_DELETE_MACHINE, "yes");
    fixture_patch(f, WEB, "spec: {replicas: 3}");
    fixture_settle(f);
    g_assert_null(fixture_get(f, victim));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 3);
    g_assert_cmpint(seen->fewest_serving, >=, 3);
}

static void rollout_after_ahead_of_the_servers_clock_makes_one_set(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    const web_extremes *seen = web_trace(f);
    /* The write is on its way for a second, in which the clock that stamps it falls back. */
    store_link_set_faults(fixture_simulation(f)->objects_link, (faults){.latency = SECONDS(1)});
    instant after = fixture_now(f);
    fixture_patch(f, WEB, "spec: {rollout: {after: '%s'}}", instant_format(after).text);
    fixture_run_for(f, MILLISECONDS(500));
    virtual_loop_jump(fixture_simulation(f)->events, -SECONDS(3));
    fixture_settle(f);
    const json_t *set = json_array_get(fixture_list(f, "machinesets"), 0);
    g_assert_cmpint(instant_parse(tree_string(set, "metadata.creationTimestamp")), <,
                    after - SECONDS(1));
    g_assert_cmpint(seen->most_sets, ==, 2);
    g_assert_cmpint(seen->created, ==, 2);
}

static void paused_scales_on_the_old_template(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    fixture_patch(f, WEB, "spec: {paused: true}");
    web_roll(f, "v2");
    fixture_patch(f, WEB, "spec: {replicas: 4}");
    fixture_run(f);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 4);
    g_assert_cmpuint(fixture_count(f, "machinesets"), ==, 1);
}

static void crash_at_any_moment_strands_nothing(void)
{
    for (int moment = 1; moment < 16; moment++) {
        g_autoptr(fixture) f = web_deployed(0, "");
        store_link_set_faults(fixture_simulation(f)->objects_link,
                              (faults){.latency = MILLISECONDS(5)});
        fixture_patch(f, WEB, "spec: {replicas: 2}");
        fixture_run_for(f, MILLISECONDS(5 * moment));
        fixture_restart(f);
        fixture_settle(f);
        g_assert_cmpuint(fixture_count(f, "machines"), ==, 2);
        g_assert_cmpuint(fixture_count(f, INFRA), ==, 2);
        g_assert_cmpuint(fixture_count(f, CONFIG), ==, 2);
    }
}

static const char *label_of(fixture *f, const char *kind, const char *key)
{
    return json_string_value(json_object_get(
        tree_get(json_array_get(fixture_list(f, kind), 0), "metadata.labels"), key));
}

static void dropped_label_goes_and_others_stay(void)
{
    static const char *const kinds[] = {"machinesets", "machines", INFRA, CONFIG, "nodes"};
    const char *role = "node-role.kubernetes.io/web";
    g_autoptr(fixture) f = web_deployed(1, "");
    const web_extremes *seen = web_trace(f);
    fixture_patch(f, WEB, "spec: {template: {metadata: {labels: {%s: x}}}}", role);
    fixture_settle(f);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_assert_cmpstr(label_of(f, kinds[i], role), ==, "x");
        fixture_patch(f, fixture_name(f, json_array_get(fixture_list(f, kinds[i]), 0)),
                      "metadata: {labels: {theirs: kept}}");
    }
    fixture_patch(f, WEB, "spec: {template: {metadata: {labels: {%s: null}}}}", role);
    fixture_settle(f);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_assert_null(label_of(f, kinds[i], role));
        g_assert_cmpstr(label_of(f, kinds[i], "theirs"), ==, "kept");
    }
    g_assert_cmpint(seen->created, ==, 0);
}

static const json_t *taints_of(fixture *f, const char *machine)
{
    return tree_get(fixture_get(f, web_node(f, machine)), "spec.taints");
}

static void taints_follow_the_template_and_the_revision(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    const char *machine = web_machine(f, 0);
    g_assert_cmpuint(json_array_size(taints_of(f, machine)), ==, 0);
    fixture_patch(
        f, WEB,
        "spec: {template: {spec: {taints: [{key: gpu, effect: NoSchedule, propagation: Always},"
        " {key: late, effect: NoSchedule, propagation: OnInitialization}]}}}");
    fixture_settle(f);
    g_assert_nonnull(tree_find(taints_of(f, machine), "key", "gpu"));
    g_assert_cmpuint(json_array_size(taints_of(f, machine)), ==, 1);

    fixture_patch(f, WEB,
                  "spec: {template: {spec: {taints: null, infrastructureRef: {name: broken}}}}");
    fixture_run(f);
    g_assert_nonnull(tree_find(taints_of(f, machine), "key", TAINT_OUTDATED));
    web_roll(f, "v1");
    fixture_settle(f);
    g_assert_cmpuint(json_array_size(taints_of(f, machine)), ==, 0);
    g_assert_cmpstr(web_annotation(f, WEB, ANNOTATION_REVISION), ==, "3");
}

static void match_expressions_select(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    const web_extremes *seen = web_trace(f);
    fixture_patch(f, WEB,
                  "spec: {selector: {matchExpressions: [{key: tier, operator: In, values: [a, b]}, "
                  "{key: x, operator: DoesNotExist}]},"
                  " template: {metadata: {labels: {tier: b}}}}");
    fixture_settle(f);
    g_assert_true(
        g_str_has_suffix(tree_string(fixture_get(f, WEB), "status.selector"), ",tier in (a,b),!x"));
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
}

static void missing_template_replaces_nothing(void)
{
    g_autoptr(fixture) f = web_deployed(2, ROLLING("0", "1"));
    const web_extremes *seen = web_trace(f);
    web_roll(f, "absent");
    fixture_run_for(f, MINUTES(2));
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
    g_assert_cmpstr(web_condition(f, WEB, "Settled", "message"), ==,
                    "LabMachineTemplate absent does not exist");
}

static void unreachable_cluster_freezes_the_rollout(void)
{
    g_autoptr(fixture) f = web_deployed(3, ROLLING("1", "1"));
    const web_extremes *seen = web_trace(f);
    store_link_cut(fixture_simulation(f)->nodes_link, ERROR_UNAUTHORIZED);
    web_roll(f, "v2");
    fixture_run_for(f, MINUTES(30));
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
    store_link_restore(fixture_simulation(f)->nodes_link);
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 3);
}

static void unlisted_failure_domain_gets_a_condition(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    fixture_patch(f, WEB, "spec: {template: {spec: {failureDomain: z}}}");
    fixture_settle(f);
    g_assert_cmpstr(web_condition(f, WEB, "FailureDomainKnown", "status"), ==, "False");
    g_assert_cmpstr(web_condition(f, web_machine(f, 0), "FailureDomainKnown", "status"), ==,
                    "False");
    fixture_patch(f, WEB, "spec: {template: {spec: {failureDomain: b}}}");
    fixture_settle(f);
    g_assert_null(web_condition(f, WEB, "FailureDomainKnown", "status"));
}

static void paused_cluster_stops_deletion_and_deleted_cluster_takes_all(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    fixture_patch(f, "cluster/lab", "spec: {paused: true}");
    fixture_delete(f, "cluster/lab");
    fixture_run(f);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 2);
    g_assert_cmpstr(web_condition(f, web_machine(f, 0), "Paused", "status"), ==, "True");
    fixture_patch(f, "cluster/lab", "spec: {paused: false}");
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "clusters") + fixture_count(f, "md") +
                         fixture_count(f, "machines") + fixture_count(f, INFRA) +
                         fixture_count(f, "nodes"),
                     ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(bounds_cases); i++)
        g_test_add_data_func(bounds_cases[i].name, &bounds_cases[i], test_bounds);
    ADD_TEST(idle_writes_nothing);
    ADD_TEST(late_watches_make_no_duplicates);
    ADD_TEST(lost_replies_make_no_duplicates);
    ADD_TEST(lost_replies_with_late_watches_make_no_duplicates);
    ADD_TEST(slow_workload_cluster_holds_up_others_only_briefly);
    ADD_TEST(machine_is_not_ready_while_its_node_cannot_be_opened);
    ADD_TEST(stripped_label_makes_no_more);
    ADD_TEST(stored_selector_for_another_name_makes_no_more);
    ADD_TEST(restore_with_overlapping_selectors_changes_no_machine);
    ADD_TEST(autoscaler_picks_the_victim_mid_rollout);
    ADD_TEST(rollout_after_ahead_of_the_servers_clock_makes_one_set);
    ADD_TEST(paused_scales_on_the_old_template);
    ADD_TEST(crash_at_any_moment_strands_nothing);
    ADD_TEST(dropped_label_goes_and_others_stay);
    ADD_TEST(taints_follow_the_template_and_the_revision);
    ADD_TEST(match_expressions_select);
    ADD_TEST(missing_template_replaces_nothing);
    ADD_TEST(unreachable_cluster_freezes_the_rollout);
    ADD_TEST(unlisted_failure_domain_gets_a_condition);
    ADD_TEST(paused_cluster_stops_deletion_and_deleted_cluster_takes_all);
    return g_test_run();
}
