#include <string.h>

#include "api/core/revision_history.h"
#include "api/core/window.h"
#include "api/names.h"
#include "web.h"

#define HOURS(n) MINUTES(60 * (n))

static const struct window_case {
    const char *name, *window, *now;
    bool open;
    const char *until; /* NULL: the window is refused. */
} window_cases[] = {
    {"/window/before", "22:00-04:00", "2030-01-07T12:00:00Z", false, "2030-01-07T22:00:00Z"},
    {"/window/over-midnight", "Fri 22:00-04:00", "2030-01-12T03:00:00Z", true,
     "2030-01-12T04:00:00Z"},
    {"/window/next-week", "Fri 22:00-04:00", "2030-01-12T04:00:00Z", false, "2030-01-18T22:00:00Z"},
    {"/window/days-wrap", "Sat-Mon 00:00-24:00", "2030-01-07T12:00:00Z", true,
     "2030-01-08T00:00:00Z"},
    {"/window/several", "Wed 01:00-02:00; Tuesday,thu 9:00-10:00", "2030-01-07T12:00:00Z", false,
     "2030-01-08T09:00:00Z"},
    {"/window/winter", "Sat,Sun 04:00-05:00 Europe/Berlin", "2030-03-30T00:00:00Z", false,
     "2030-03-30T03:00:00Z"},
    {"/window/summer", "Sat,Sun 04:00-05:00 Europe/Berlin", "2030-03-30T12:00:00Z", false,
     "2030-03-31T02:00:00Z"},
    {"/window/opens-in-the-gap", "Sun 02:30-05:00 Europe/Berlin", "2030-03-30T12:00:00Z", false,
     "2030-03-31T01:00:00Z"},
    {"/window/date-line", "Mon 01:00-02:00 Pacific/Auckland", "2030-01-06T12:30:00Z", true,
     "2030-01-06T13:00:00Z"},
    {"/window/bad-day", "Mo 01:00-02:00", "2030-01-07T00:00:00Z"},
    {"/window/bad-hour", "01:00-25:00", "2030-01-07T00:00:00Z"},
    {"/window/bad-zone", "01:00-02:00 Europe/Berlim", "2030-01-07T00:00:00Z"},
    {"/window/ambiguous-zone", "01:00-02:00 UTC+2", "2030-01-07T00:00:00Z"},
};

static void test_window(const void *row)
{
    const struct window_case *c = row;
    window_state state = {0};
    g_assert_cmpint(window_at(c->window, instant_parse(c->now), &state, NULL), ==,
                    c->until != NULL);
    g_assert_cmpint(state.open, ==, c->open);
    g_assert_cmpint(state.until, ==, instant_parse(c->until));
}

static const char *phase(rig *r)
{
    return tree_string(rig_get(r, WEB), "status.phase");
}

static void deadline_starts_afresh_with_the_process_and_progress_clears_it(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    web_roll(r, "broken");
    rig_run_for(r, MINUTES(6));
    rig_restart(r);
    rig_run_for(r, SECONDS(595));
    g_assert_cmpstr(phase(r), !=, "Failed");
    rig_run_for(r, SECONDS(10));
    g_assert_cmpstr(phase(r), ==, "Failed");
    rig_restart(r);
    rig_run_for(r, SECONDS(10));
    g_assert_cmpstr(phase(r), ==, "Failed");
    g_assert_cmpstr(web_condition(r, WEB, "Progressing", "reason"), ==, "ProgressDeadlineExceeded");
    const json_t *stuck = json_array_get(web_made_from(r, "broken"), 0);
    g_assert_nonnull(strstr(web_condition(r, WEB, "Progressing", "message"),
                            tree_string(stuck, "metadata.name")));

    web_set_node_ready(r, rig_name(r, stuck), "True");
    rig_run_for(r, MINUTES(1));
    g_assert_cmpstr(web_condition(r, WEB, "Progressing", "status"), ==, "True");
    g_assert_cmpstr(phase(r), !=, "Failed");
}

static void paused_time_does_not_count(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    web_roll(r, "broken");
    rig_run_for(r, MINUTES(2));
    rig_patch(r, WEB, "spec: {paused: true}");
    rig_run_for(r, HOURS(1));
    rig_patch(r, WEB, "spec: {paused: false}");
    rig_run_for(r, MINUTES(2));
    rig_patch(r, "cluster/lab", "spec: {paused: true}");
    rig_run_for(r, HOURS(1));
    rig_patch(r, "cluster/lab", "spec: {paused: false}");
    rig_run_for(r, MINUTES(5));
    g_assert_cmpstr(phase(r), !=, "Failed");
    rig_run_for(r, MINUTES(6));
    g_assert_cmpstr(phase(r), ==, "Failed");
}

static void history_keeps_the_newest_empty_sets(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    web_annotate(r, WEB, ANNOTATION_HISTORY_LIMIT, "1");
    web_roll(r, "v2");
    rig_settle(r);
    web_roll(r, "v3");
    rig_settle(r);
    const json_t *sets = rig_list(r, "machinesets");
    g_assert_cmpuint(json_array_size(sets), ==, 2);
    const char *kept =
        rig_name(r, tree_find(sets, "spec.template.spec.infrastructureRef.name", "v2"));
    web_roll(r, "v2");
    rig_settle(r);
    g_assert_cmpstr(web_annotation(r, kept, ANNOTATION_REVISION), ==, "4");
    g_assert_cmpstr(web_annotation(r, kept, ANNOTATION_REVISION_HISTORY), ==, "2");
}

static void history_outlasts_the_sets(void)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(rig) r = web_deployed(1, "");
    web_roll(r, "v2");
    rig_settle(r);
    web_roll(r, "v3");
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "machinesets"), ==, 1);
    revision_history history =
        revision_history_read(memory, object_decode(memory, kind_by_alias("md"), rig_get(r, WEB)));
    g_assert_cmpuint(history.count, ==, 2);
    g_assert_cmpint(history.entries[1].number, ==, 2);
    g_assert_true(tree_is(json_object_get(history.entries[1].group_fields, "spec.template"),
                          "spec.infrastructureRef.name", "v2"));
}

static void forget_state(rig *r)
{
    simulation_stop(rig_simulation(r));
    web_annotate(r, WEB, ANNOTATION_ROLLOUT_STATE, NULL);
    web_annotate(r, WEB, ANNOTATION_REVISIONS, NULL);
    simulation_start(rig_simulation(r));
}

/* Version 0.1.0 recorded a rollback only on the set that failed. */
static void rollback_holds_without_the_stored_state(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    web_annotate(r, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_roll(r, "broken");
    rig_run_for(r, MINUTES(15));
    const web_extremes *seen = web_trace(r);
    forget_state(r);
    rig_run_for(r, HOURS(1));
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, "RolledBack");
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
}

static void canary_goes_alone_for_its_whole_trial(void)
{
    g_autoptr(rig) r = web_deployed(4, ROLLING("2", "1"));
    web_annotate(r, WEB, ANNOTATION_CANARY, "30m");
    const web_extremes *seen = web_trace(r);
    web_roll(r, "v2");
    rig_run_for(r, MINUTES(15));
    rig_restart(r);
    rig_run_for(r, MINUTES(15));
    g_assert_cmpint(seen->created, ==, 1);
    g_assert_cmpint(seen->deleted, ==, 0);
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, "CanaryOnTrial");
    rig_run_for(r, MINUTES(5));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 4);
}

static void growth_does_not_pass_the_canary(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    web_annotate(r, WEB, ANNOTATION_CANARY, "2h");
    rig_patch(r, WEB, "spec: {replicas: 5, template: {spec: {infrastructureRef: {name: v2}}}}");
    rig_run_for(r, HOURS(1));
    rig_patch(r, WEB, "spec: {replicas: 7}");
    rig_run_for(r, HOURS(1));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 1);
    g_assert_cmpint(web_count_from(r, "v1"), >=, 6);
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 7);
}

static void growth_outside_the_window_does_not_pass_the_canary(void)
{
    g_autoptr(rig) r = web_deployed(6, "");
    web_annotate(r, WEB, ANNOTATION_CANARY, "2h");
    web_annotate(r, WEB, ANNOTATION_WINDOW, "03:00-09:00");
    rig_patch(r, WEB, "spec: {replicas: 8, template: {spec: {infrastructureRef: {name: v2}}}}");
    rig_run_for(r, HOURS(2));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 8);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 0);
    rig_run_for(r, MINUTES(175));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 1);
    rig_run_for(r, MINUTES(30));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 8);
}

static bool has_two_of_v2(rig *r, G_GNUC_UNUSED void *data)
{
    return web_count_from(r, "v2") == 2;
}

static void canary_that_has_passed_is_not_tried_again(void)
{
    g_autoptr(rig) r = web_deployed(4, "");
    web_annotate(r, WEB, ANNOTATION_CANARY, "2h");
    web_roll(r, "v2");
    rig_run_until(r, has_two_of_v2, NULL);
    tree_each(machine, web_made_from(r, "v2"))
        rig_delete(r, rig_name(r, machine));
    rig_restart(r);
    rig_run_for(r, MINUTES(15));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 4);
}

static void fail_on_overdue(rig *r, G_GNUC_UNUSED void *data)
{
    g_assert_cmpstr(web_condition(r, WEB, "Progressing", "status"), !=, "False");
}

/* Machines that were made one by one expire one by one, so that one is always left to replace. */
static void maximum_age_is_no_reason_to_roll_back(void)
{
    g_autoptr(rig) r = web_deployed(25, "");
    web_annotate(r, WEB, ANNOTATION_MAX_AGE, "2h");
    web_annotate(r, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_annotate(r, WEB, ANNOTATION_HISTORY_LIMIT, "3");
    web_roll(r, "v2");
    rig_settle(r);
    const json_t *upgraded = rig_list(r, "machines");
    rig_on_change(r, fail_on_overdue, NULL);
    rig_run_for(r, MINUTES(150));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 25);
    tree_each(machine, upgraded)
        g_assert_null(rig_get(r, rig_name(r, machine)));
}

static void revision_that_has_completed_is_never_rolled_back(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    web_annotate(r, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_annotate(r, WEB, ANNOTATION_HISTORY_LIMIT, "3");
    web_roll(r, "v2");
    rig_settle(r);
    rig_patch(r, "LabMachineTemplate." INFRASTRUCTURE_GROUP "/v2",
              "spec: {template: {spec: {image: broken}}}");
    rig_patch(r, WEB, "spec: {replicas: 3}");
    rig_run_for(r, HOURS(1));
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, "ProgressDeadlineExceeded");
    g_assert_cmpint(web_count_from(r, "v1"), ==, 0);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 2);
}

static void going_back_from_a_bad_image_replaces_only_the_bad_machines(void)
{
    g_autoptr(rig) r = web_deployed(6, ROLLING("2", "0"));
    web_annotate(r, WEB, ANNOTATION_CANARY, "1h");
    const json_t *healthy = rig_list(r, "machines");
    const web_extremes *seen = web_trace(r);
    web_roll(r, "broken");
    rig_run_for(r, HOURS(1));
    web_roll(r, "v1");
    rig_run_for(r, MINUTES(2));
    g_assert_null(rig_waiting_reason(r, WEB));
    g_assert_cmpint(seen->created, ==, 1);
    tree_each(machine, healthy)
        g_assert_nonnull(rig_get(r, rig_name(r, machine)));
}

static void min_ready_seconds_do_not_count_against_the_deadline(void)
{
    g_autoptr(rig) r = web_deployed(0, "");
    rig_on_change(r, fail_on_overdue, NULL);
    rig_patch(r, WEB, "spec: {replicas: 2, template: {spec: {minReadySeconds: 900}}}");
    rig_settle(r);
    web_roll(r, "v2");
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 2);
}

static void min_ready_seconds_do_not_hide_a_bad_image(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    rig_patch(
        r, WEB,
        "spec: {template: {spec: {minReadySeconds: 900, infrastructureRef: {name: broken}}}}");
    rig_run_for(r, MINUTES(30));
    g_assert_cmpstr(phase(r), ==, "Failed");
}

static void hold_with_hook(const char *key)
{
    g_autoptr(rig) r = web_deployed(1, "");
    const char *held = web_machine(r, 0);
    web_annotate(r, held, key, "backup");
    rig_on_change(r, fail_on_overdue, NULL);
    web_roll(r, "v2");
    rig_run_for(r, HOURS(1));
    web_annotate(r, held, key, NULL);
    rig_settle(r);
    g_assert_null(rig_get(r, held));
}

static void hooks_do_not_count_against_the_deadline(void)
{
    hold_with_hook(HOOK_PRE_DRAIN "/backup");
    hold_with_hook(HOOK_PRE_TERMINATE "/backup");
}

static void drain_timeout_does_not_count_against_the_deadline(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    rig_add_pod(r, "db", web_node_name(r, web_machine(r, 0)), "db");
    rig_add_budget(r, "db", 1);
    rig_on_change(r, fail_on_overdue, NULL);
    rig_patch(r, WEB,
              "spec: {template: {spec: {deletion: {nodeDrainTimeoutSeconds: 1800},"
              " infrastructureRef: {name: v2}}}}");
    rig_settle(r);
    g_assert_cmpuint(rig_count(r, "machines"), ==, 1);
}

/* Somebody else deletes each Machine soon after it appears. Returns how many were made. */
static int fight_for_hours(rig *r, int hours)
{
    const web_extremes *seen = web_trace(r);
    for (int i = 0; i < hours * 180; i++) {
        tree_each(machine, rig_list(r, "machines"))
            rig_delete(r, rig_name(r, machine));
        rig_run_for(r, SECONDS(20));
    }
    return seen->created;
}

static void deployment_that_never_converges_backs_off(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    g_assert_cmpint(fight_for_hours(r, 3), <, 60);
    g_assert_cmpstr(web_condition(r, WEB, "Settled", "reason"), ==, "LaunchBackOff");
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 3);
}

static void bare_set_that_never_converges_backs_off(void)
{
    g_autoptr(rig) r = web_deployed(3, "");
    const char *set = rig_name(r, json_array_get(rig_list(r, "machinesets"), 0));
    rig_delete_cascading(r, WEB, CASCADE_ORPHAN);
    rig_settle(r);
    g_assert_cmpint(fight_for_hours(r, 3), <, 60);
    rig_restart(r);
    rig_run_for(r, SECONDS(1));
    g_assert_cmpstr(rig_waiting_reason(r, set), ==, "LaunchBackOff");
}

static void rollback_does_not_flap_and_a_restart_tries_again(void)
{
    g_autoptr(rig) r = web_deployed(3, ROLLING("1", "1"));
    web_annotate(r, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    const web_extremes *seen = web_trace(r);
    web_roll(r, "broken");
    rig_run_for(r, MINUTES(15));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 3);
    g_assert_cmpuint(rig_count(r, "machines"), ==, 3);
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, "RolledBack");
    g_assert_cmpint(seen->fewest_serving, ==, 2);

    int created = seen->created;
    web_roll(r, "broken");
    rig_restart(r);
    rig_patch(r, WEB, "spec: {replicas: 4}");
    rig_run_for(r, HOURS(1));
    g_assert_cmpint(seen->created, ==, created + 1);
    g_assert_cmpint(web_count_from(r, "v1"), ==, 4);

    rig_patch(r, WEB, "spec: {rollout: {after: '%s'}}", instant_format(rig_now(r)).text);
    rig_run_for(r, MINUTES(2));
    g_assert_cmpint(web_count_from(r, "broken"), >, 0);
    web_roll(r, "v2");
    rig_settle(r);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 4);
    g_assert_cmpstr(phase(r), ==, "Running");
}

/* The health check has taken the bad machine, and the back-off holds the next one. */
static void machines_that_fail_to_join_are_a_reason_to_roll_back(void)
{
    g_autoptr(rig) r = web_deployed(2, "");
    web_add_health_check(r, "");
    web_roll(r, "broken");
    rig_run_for(r, HOURS(3));
    g_assert_cmpint(web_count_from(r, "broken"), ==, 0);
    web_annotate(r, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    rig_run_for(r, MINUTES(1));
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, "RolledBack");
}

static void blocked_drain_is_no_reason_to_roll_back(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    web_annotate(r, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    rig_add_pod(r, "db", web_node_name(r, web_machine(r, 0)), "db");
    rig_add_budget(r, "db", 1);
    web_roll(r, "v2");
    rig_run_for(r, MINUTES(20));
    g_assert_cmpstr(phase(r), ==, "Failed");
    g_assert_cmpint(web_count_from(r, "v2"), ==, 1);
}

static void expire(const char *strategy, int most, int fewest)
{
    g_autoptr(rig) r = web_deployed(3, strategy);
    rig_run_for(r, HOURS(1));
    rig_patch(r, WEB, "spec: {replicas: 4}");
    web_annotate(r, WEB, ANNOTATION_MAX_AGE, "2h");
    rig_settle(r);
    const web_extremes *seen = web_trace(r);
    rig_run_for(r, MINUTES(55));
    g_assert_cmpint(seen->created, ==, 0);
    rig_run_for(r, MINUTES(30));
    g_assert_cmpint(seen->created, ==, 3);
    g_assert_cmpint(seen->deleted, ==, 3);
    g_assert_cmpint(seen->most, ==, most);
    g_assert_cmpint(seen->fewest_serving, ==, fewest);
}

static void only_expired_machines_are_replaced_within_the_limits(void)
{
    expire(ROLLING("1", "0"), 5, 4);
    expire(ROLLING("0", "1"), 4, 3);
    expire(ROLLING("2", "1"), 6, 3);
}

static void annotated_machine_is_replaced_within_the_limits(void)
{
    g_autoptr(rig) r = web_deployed(3, ROLLING("1", "0"));
    const char *annotated = web_machine(r, 2);
    const web_extremes *seen = web_trace(r);
    web_annotate(r, annotated, ANNOTATION_REPLACE, "true");
    rig_settle(r);
    g_assert_null(rig_get(r, annotated));
    g_assert_cmpint(seen->created, ==, 1);
    g_assert_cmpint(seen->fewest_serving, ==, 3);
}

static void closed_window_holds_replacement_but_not_scaling_or_repair(void)
{
    g_autoptr(rig) r = web_deployed(2, ROLLING("1", "1"));
    web_add_health_check(r, "");
    web_annotate(r, WEB, ANNOTATION_WINDOW, "Mon 04:00-05:00 Europe/Berlin");
    web_roll(r, "v2");
    rig_run_for(r, HOURS(1));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 2);
    g_assert_cmpstr(rig_waiting_reason(r, WEB), ==, "OutsideMaintenanceWindow");

    const char *sick = web_machine(r, 0);
    web_set_node_ready(r, sick, "False");
    rig_patch(r, WEB, "spec: {replicas: 3}");
    rig_run_for(r, HOURS(1));
    g_assert_null(rig_get(r, sick));
    g_assert_cmpint(web_count_from(r, "v1"), ==, 3);
    g_assert_cmpint(web_count_from(r, "v2"), ==, 0);
    rig_run_for(r, MINUTES(65));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 3);
}

static void window_opens_by_local_time_when_the_clocks_change(void)
{
    g_autoptr(rig) r = web_deployed(1, "");
    virtual_loop_jump(rig_simulation(r)->events,
                      instant_parse("2030-03-30T22:00:00Z") - rig_now(r));
    web_annotate(r, WEB, ANNOTATION_WINDOW, "04:00-05:00 Europe/Berlin");
    web_roll(r, "v2");
    rig_run_for(r, HOURS(4) - SECONDS(1));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 0);
    rig_run_for(r, SECONDS(5));
    g_assert_cmpint(web_count_from(r, "v2"), ==, 1);
}

static void assert_even(rig *r)
{
    int in_domain[3] = {0}, total = (int)rig_count(r, "machines");
    tree_each(machine, rig_list(r, "machines"))
        in_domain[*tree_string(machine, "spec.failureDomain") - 'a']++;
    for (size_t i = 0; i < G_N_ELEMENTS(in_domain); i++) {
        g_assert_cmpint(in_domain[i], >=, total / 3);
        g_assert_cmpint(in_domain[i], <=, (total + 2) / 3);
    }
}

static void spread_is_even_at_every_size(void)
{
    static const int sizes[] = {7, 9, 4, 3, 8};
    g_autoptr(rig) r = web_deployed(0, "deletion: {order: Oldest}");
    web_annotate(r, WEB, ANNOTATION_SPREAD, "true");
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        rig_patch(r, WEB, "spec: {replicas: %d}", sizes[i]);
        rig_settle(r);
        assert_even(r);
    }
    web_roll(r, "v2");
    rig_settle(r);
    assert_even(r);
}

static void spread_is_kept_while_machines_expire(void)
{
    g_autoptr(rig) r = web_deployed(0, ROLLING("2", "0"));
    web_annotate(r, WEB, ANNOTATION_SPREAD, "true");
    web_annotate(r, WEB, ANNOTATION_MAX_AGE, "2h");
    rig_patch(r, WEB, "spec: {replicas: 3}");
    rig_run_for(r, MINUTES(150));
    assert_even(r);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(window_cases); i++)
        g_test_add_data_func(window_cases[i].name, &window_cases[i], test_window);
    ADD_TEST(deadline_starts_afresh_with_the_process_and_progress_clears_it);
    ADD_TEST(paused_time_does_not_count);
    ADD_TEST(history_keeps_the_newest_empty_sets);
    ADD_TEST(history_outlasts_the_sets);
    ADD_TEST(rollback_holds_without_the_stored_state);
    ADD_TEST(canary_goes_alone_for_its_whole_trial);
    ADD_TEST(growth_does_not_pass_the_canary);
    ADD_TEST(growth_outside_the_window_does_not_pass_the_canary);
    ADD_TEST(canary_that_has_passed_is_not_tried_again);
    ADD_TEST(maximum_age_is_no_reason_to_roll_back);
    ADD_TEST(revision_that_has_completed_is_never_rolled_back);
    ADD_TEST(going_back_from_a_bad_image_replaces_only_the_bad_machines);
    ADD_TEST(min_ready_seconds_do_not_count_against_the_deadline);
    ADD_TEST(min_ready_seconds_do_not_hide_a_bad_image);
    ADD_TEST(hooks_do_not_count_against_the_deadline);
    ADD_TEST(drain_timeout_does_not_count_against_the_deadline);
    ADD_TEST(deployment_that_never_converges_backs_off);
    ADD_TEST(bare_set_that_never_converges_backs_off);
    ADD_TEST(rollback_does_not_flap_and_a_restart_tries_again);
    ADD_TEST(machines_that_fail_to_join_are_a_reason_to_roll_back);
    ADD_TEST(blocked_drain_is_no_reason_to_roll_back);
    ADD_TEST(only_expired_machines_are_replaced_within_the_limits);
    ADD_TEST(annotated_machine_is_replaced_within_the_limits);
    ADD_TEST(closed_window_holds_replacement_but_not_scaling_or_repair);
    ADD_TEST(window_opens_by_local_time_when_the_clocks_change);
    ADD_TEST(spread_is_even_at_every_size);
    ADD_TEST(spread_is_kept_while_machines_expire);
    return g_test_run();
}
