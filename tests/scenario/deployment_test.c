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
    g_autoptr(rig) r = web_deployed(c->replicas, c->strategy);
    const web_extremes *seen = web_trace(r);
    web_roll(r, "v2");
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v2"), ==, c->replicas);
    g_assert_cmpint(seen->most, ==, c->most);
    g_assert_cmpint(seen->fewest_serving, ==, c->fewest);
    g_assert_cmpint(seen->created, ==, c->replicas);
    g_assert_cmpuint(rig_count(r, "machinesets"), ==, 1);
    g_assert_cmpuint(rig_count(r, "nodes"), ==, c->replicas);
}

static void idle_writes_nothing(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    guint64 writes = rig_writes(r);
    rig_run_for(r, MINUTES(120));
    rig_restart(r);
    rig_run_for(r, MINUTES(120));
    g_assert_cmpuint(rig_writes(r), ==, writes);
}

static void late_watches_make_no_duplicates(void)
{
    g_autoptr(rig) r = web_new();
    store_link_delay_watches(rig_simulation(r)->objects_link, SECONDS(40));
    const web_extremes *seen = web_trace(r);
    web_create(r, "web", 2, "");
    rig_run(r);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 2);
    g_assert_cmpint(seen->created, ==, 2);
    g_assert_cmpint(seen->most_sets, ==, 1);
}

static void lost_replies_make_no_duplicates(void)
{
    g_autoptr(rig) r = web_new();
    store_link_set_faults(
        rig_simulation(r)->objects_link,
        (faults){.latency = MILLISECONDS(5), .lost_replies = 30, .server_errors = 10});
    const web_extremes *seen = web_trace(r);
    web_create(r, "web", 4, "");
    rig_run_for(r, MINUTES(30));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 4);
    g_assert_cmpint(seen->created, ==, 4);
    g_assert_cmpint(seen->most_sets, ==, 1);
}

/* The cache cannot say what became of a create, so only a live read can. */
static void lost_replies_with_late_watches_make_no_duplicates(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    const web_extremes *seen = web_trace(r);
    store *link = rig_simulation(r)->objects_link;
    store_link_delay_watches(link, SECONDS(20));
    store_link_set_faults(link, (faults){.lost_replies = 100});
    rig_patch(r, WEB, "spec: {replicas: 2}");
    rig_run_for(r, MINUTES(2));
    store_link_set_faults(link, (faults){0});
    rig_run(r);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 2);
    g_assert_cmpint(seen->most, ==, 2);
}

static void slow_workload_cluster_holds_up_others_only_briefly(void)
{
    g_autoptr(rig) r = web_new();
    web_create(r, "web", 70, "");
    rig_run_for(r, SECONDS(20));
    store_link_set_faults(rig_simulation(r)->nodes_link, (faults){.latency = MINUTES(1)});
    rig_run_for(r, MINUTES(3));
    /* All simulated Clusters share that workload cluster, so this object is of none. */
    rig_apply(
        r,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: other},"
        " spec: {clusterName: other, selector: {matchLabels: {a: b}}}}");
    rig_run_for(r, SECONDS(3));
    g_assert_cmpstr(web_condition(r, "mhc/other", "Paused", "status"), ==, "False");
}

static void machine_is_not_ready_while_its_node_cannot_be_opened(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    store_link_set_faults(rig_simulation(r)->nodes_link, (faults){.refused = 100});
    rig_patch(r, WEB, "spec: {replicas: 2}");
    rig_run_for(r, MINUTES(5));
    g_assert_cmpuint(rig_count(r, "nodes"), ==, 2);
    g_assert_cmpint(tree_int(rig_get(r, WEB), "status.availableReplicas", -1), ==, 1);
}

static void stripped_label_makes_no_more(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    const web_extremes *seen = web_trace(r);
    for (size_t i = 0; i < 10; i++) {
        rig_patch(r, web_machine(r, i % 2),
                  "metadata: {labels: {" LABEL_TEMPLATE_HASH ": null, " LABEL_SET ": null}}");
        rig_run_for(r, SECONDS(30));
    }
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
}

static void stored_selector_for_another_name_makes_no_more(void)
{
    g_autoptr(rig) r = web_deployed(0, "");
    json_auto_t *renamed = json_deep_copy(rig_get(r, WEB));
    tree_set_string(renamed, "metadata.name", "renamed");
    tree_set_string(renamed, "metadata.uid", "renamed-uid");
    tree_set(renamed, "spec.replicas", json_integer(2));
    g_autofree char *text = tree_dump(renamed);
    g_assert_nonnull(g_strrstr(rig_refusal(r, text), "spec.selector"));

    const web_extremes *seen = web_trace(r);
    embedded_import(rig_simulation(r)->objects, renamed);
    rig_run(r);
    g_assert_cmpint(seen->created, ==, 2);
    g_assert_cmpstr(web_condition(r, "md/renamed", "SelectorValid", "reason"), ==,
                    "SelectsAnotherName");
}

static void disown(rig *r, const char *kind)
{
    tree_each(object, rig_list(r, kind)) {
        rig_patch(r, rig_name(r, object), "metadata: {ownerReferences: null}");
        rig_patch_status(r, rig_name(r, object), "status: null");
    }
}

static void restore_with_overlapping_selectors_changes_no_machine(void)
{
    static const char *const names[] = {"a", "b", "c"};
    g_autoptr(rig) r = web_new();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        web_create(r, names[i], (int)i + 1, "");
    tree_each(deployment, rig_list(r, "md"))
        rig_patch(r, rig_name(r, deployment),
                  "spec: {selector: {matchLabels: {" LABEL_DEPLOYMENT ": null}}}");
    rig_settle(r);

    simulation_stop(rig_simulation(r));
    disown(r, "machines");
    disown(r, "machinesets");
    disown(r, "md");
    const web_extremes *seen = web_trace(r);
    simulation_start(rig_simulation(r));
    rig_settle(r);
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
    g_assert_cmpint(seen->most_sets, ==, 3);
    tree_each(set, rig_list(r, "machinesets")) {
        const char *owner =
            tree_string(json_array_get(tree_get(set, "metadata.ownerReferences"), 0), "name");
        g_assert_true(g_str_has_prefix(tree_string(set, "metadata.name"), owner));
    }
}

static bool has_two_new(rig *r, G_GNUC_UNUSED void *data)
{
    const json_t *machines = web_made_from(r, "v2");
    return json_array_size(machines) == 2 &&
           tree_is(json_array_get(machines, 0), "status.phase", "Running") &&
           tree_is(json_array_get(machines, 1), "status.phase", "Running");
}

static void autoscaler_picks_the_victim_mid_rollout(void)
{
    g_autoptr(rig) r = web_deployed(4, ROLLING("2", "0"));
    rig_patch(r, WEB,
              "spec: {template: {spec: {minReadySeconds: 20, infrastructureRef: {name: v2}}}}");
    rig_run_until(r, has_two_new, NULL);
    const char *victim = rig_name(r, json_array_get(web_made_from(r, "v2"), 1));
    const web_extremes *seen = web_trace(r);
    web_annotate(r, victim, ANNOTATION_DELETE_MACHINE, "yes");
    rig_patch(r, WEB, "spec: {replicas: 3}");
    rig_settle(r);
    g_assert_null(rig_get(r, victim));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 3);
    g_assert_cmpint(seen->fewest_serving, >=, 3);
}

static void rollout_after_ahead_of_the_servers_clock_makes_one_set(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    const web_extremes *seen = web_trace(r);
    /* The write is on its way for a second, in which the clock that stamps it falls back. */
    store_link_set_faults(rig_simulation(r)->objects_link, (faults){.latency = SECONDS(1)});
    instant after = rig_now(r);
    rig_patch(r, WEB, "spec: {rollout: {after: '%s'}}", instant_format(after).text);
    rig_run_for(r, MILLISECONDS(500));
    virtual_loop_jump(rig_simulation(r)->events, -SECONDS(3));
    rig_settle(r);
    const json_t *set = json_array_get(rig_list(r, "machinesets"), 0);
    g_assert_cmpint(instant_parse(tree_string(set, "metadata.creationTimestamp")), <,
                    after - SECONDS(1));
    g_assert_cmpint(seen->most_sets, ==, 2);
    g_assert_cmpint(seen->created, ==, 2);
}

static void paused_scales_on_the_old_template(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    rig_patch(r, WEB, "spec: {paused: true}");
    web_roll(r, "v2");
    rig_patch(r, WEB, "spec: {replicas: 4}");
    rig_run(r);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 4);
    g_assert_cmpuint(rig_count(r, "machinesets"), ==, 1);
}

static void crash_at_any_moment_strands_nothing(void)
{
    for (int moment = 1; moment < 16; moment++) {
        g_autoptr(rig) r = web_deployed(0, "");
        store_link_set_faults(rig_simulation(r)->objects_link,
                              (faults){.latency = MILLISECONDS(5)});
        rig_patch(r, WEB, "spec: {replicas: 2}");
        rig_run_for(r, MILLISECONDS(5 * moment));
        rig_restart(r);
        rig_settle(r);
        g_assert_cmpuint(rig_count(r, "machines"), ==, 2);
        g_assert_cmpuint(rig_count(r, INFRA), ==, 2);
        g_assert_cmpuint(rig_count(r, CONFIG), ==, 2);
    }
}

static const char *label_of(rig *r, const char *kind, const char *key)
{
    return json_string_value(
        json_object_get(tree_get(json_array_get(rig_list(r, kind), 0), "metadata.labels"), key));
}

static void dropped_label_goes_and_others_stay(void)
{
    static const char *const kinds[] = {"machinesets", "machines", INFRA, CONFIG, "nodes"};
    const char *role = "node-role.kubernetes.io/web";
    g_autoptr(rig) r = web_deployed(1, "");
    const web_extremes *seen = web_trace(r);
    rig_patch(r, WEB, "spec: {template: {metadata: {labels: {%s: x}}}}", role);
    rig_settle(r);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_assert_cmpstr(label_of(r, kinds[i], role), ==, "x");
        rig_patch(r, rig_name(r, json_array_get(rig_list(r, kinds[i]), 0)),
                  "metadata: {labels: {theirs: kept}}");
    }
    rig_patch(r, WEB, "spec: {template: {metadata: {labels: {%s: null}}}}", role);
    rig_settle(r);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_assert_null(label_of(r, kinds[i], role));
        g_assert_cmpstr(label_of(r, kinds[i], "theirs"), ==, "kept");
    }
    g_assert_cmpint(seen->created, ==, 0);
}

static const json_t *taints_of(rig *r, const char *machine)
{
    return tree_get(rig_get(r, web_node(r, machine)), "spec.taints");
}

static void taints_follow_the_template_and_the_revision(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    const char *machine = web_machine(r, 0);
    g_assert_cmpuint(json_array_size(taints_of(r, machine)), ==, 0);
    rig_patch(
        r, WEB,
        "spec: {template: {spec: {taints: [{key: gpu, effect: NoSchedule, propagation: Always},"
        " {key: late, effect: NoSchedule, propagation: OnInitialization}]}}}");
    rig_settle(r);
    g_assert_nonnull(tree_find(taints_of(r, machine), "key", "gpu"));
    g_assert_cmpuint(json_array_size(taints_of(r, machine)), ==, 1);

    rig_patch(r, WEB,
              "spec: {template: {spec: {taints: null, infrastructureRef: {name: broken}}}}");
    rig_run(r);
    g_assert_nonnull(tree_find(taints_of(r, machine), "key", TAINT_OUTDATED));
    web_roll(r, "v1");
    rig_settle(r);
    g_assert_cmpuint(json_array_size(taints_of(r, machine)), ==, 0);
    g_assert_cmpstr(web_annotation(r, WEB, ANNOTATION_REVISION), ==, "3");
}

static void match_expressions_select(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    const web_extremes *seen = web_trace(r);
    rig_patch(r, WEB,
              "spec: {selector: {matchExpressions: [{key: tier, operator: In, values: [a, b]}, "
              "{key: x, operator: DoesNotExist}]},"
              " template: {metadata: {labels: {tier: b}}}}");
    rig_settle(r);
    g_assert_true(
        g_str_has_suffix(tree_string(rig_get(r, WEB), "status.selector"), ",tier in (a,b),!x"));
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
}

static void missing_template_replaces_nothing(void)
{
    g_autoptr(rig) r = web_deployed(2, ROLLING("0", "1"));
    const web_extremes *seen = web_trace(r);
    web_roll(r, "absent");
    rig_run_for(r, MINUTES(2));
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
    g_assert_cmpstr(web_condition(r, WEB, "Settled", "message"), ==,
                    "LabMachineTemplate absent does not exist");
}

static void unreachable_cluster_freezes_the_rollout(void)
{
    g_autoptr(rig) r = web_deployed(3, ROLLING("1", "1"));
    const web_extremes *seen = web_trace(r);
    store_link_cut(rig_simulation(r)->nodes_link, ERROR_UNAUTHORIZED);
    web_roll(r, "v2");
    rig_run_for(r, MINUTES(30));
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
    store_link_restore(rig_simulation(r)->nodes_link);
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 3);
}

static void unlisted_failure_domain_gets_a_condition(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    rig_patch(r, WEB, "spec: {template: {spec: {failureDomain: z}}}");
    rig_settle(r);
    g_assert_cmpstr(web_condition(r, WEB, "FailureDomainKnown", "status"), ==, "False");
    g_assert_cmpstr(web_condition(r, web_machine(r, 0), "FailureDomainKnown", "status"), ==,
                    "False");
    rig_patch(r, WEB, "spec: {template: {spec: {failureDomain: b}}}");
    rig_settle(r);
    g_assert_null(web_condition(r, WEB, "FailureDomainKnown", "status"));
}

static void paused_cluster_stops_deletion_and_deleted_cluster_takes_all(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    rig_patch(r, "cluster/lab", "spec: {paused: true}");
    rig_delete(r, "cluster/lab");
    rig_run(r);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 2);
    g_assert_cmpstr(web_condition(r, web_machine(r, 0), "Paused", "status"), ==, "True");
    rig_patch(r, "cluster/lab", "spec: {paused: false}");
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "clusters") + rig_count(r, "md") + rig_count(r, "machines") +
                         rig_count(r, INFRA) + rig_count(r, "nodes"),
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
