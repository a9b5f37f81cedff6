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

static const char *phase(fixture *f)
{
    return tree_string(fixture_get(f, WEB), "status.phase");
}

static void deadline_starts_afresh_with_the_process_and_progress_clears_it(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_roll(f, "broken");
    fixture_run_for(f, MINUTES(6));
    fixture_restart(f);
    fixture_run_for(f, SECONDS(595));
    g_assert_cmpstr(phase(f), !=, "Failed");
    fixture_run_for(f, SECONDS(10));
    g_assert_cmpstr(phase(f), ==, "Failed");
    fixture_restart(f);
    fixture_run_for(f, SECONDS(10));
    g_assert_cmpstr(phase(f), ==, "Failed");
    g_assert_cmpstr(web_condition(f, WEB, "Progressing", "reason"), ==, "ProgressDeadlineExceeded");
    const json_t *stuck = json_array_get(web_made_from(f, "broken"), 0);
    g_assert_nonnull(strstr(web_condition(f, WEB, "Progressing", "message"),
                            tree_string(stuck, "metadata.name")));

    web_set_node_ready(f, fixture_name(f, stuck), "True");
    fixture_run_for(f, MINUTES(1));
    g_assert_cmpstr(web_condition(f, WEB, "Progressing", "status"), ==, "True");
    g_assert_cmpstr(phase(f), !=, "Failed");
}

static void paused_time_does_not_count(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_roll(f, "broken");
    fixture_run_for(f, MINUTES(2));
    fixture_patch(f, WEB, "spec: {paused: true}");
    fixture_run_for(f, HOURS(1));
    fixture_patch(f, WEB, "spec: {paused: false}");
    fixture_run_for(f, MINUTES(2));
    fixture_patch(f, "cluster/lab", "spec: {paused: true}");
    fixture_run_for(f, HOURS(1));
    fixture_patch(f, "cluster/lab", "spec: {paused: false}");
    fixture_run_for(f, MINUTES(5));
    g_assert_cmpstr(phase(f), !=, "Failed");
    fixture_run_for(f, MINUTES(6));
    g_assert_cmpstr(phase(f), ==, "Failed");
}

static void history_keeps_the_newest_empty_sets(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    web_annotate(f, WEB, ANNOTATION_HISTORY_LIMIT, "1");
    web_roll(f, "v2");
    fixture_settle(f);
    web_roll(f, "v3");
    fixture_settle(f);
    const json_t *sets = fixture_list(f, "machinesets");
    g_assert_cmpuint(json_array_size(sets), ==, 2);
    const char *kept =
        fixture_name(f, tree_find(sets, "spec.template.spec.infrastructureRef.name", "v2"));
    web_roll(f, "v2");
    fixture_settle(f);
    g_assert_cmpstr(web_annotation(f, kept, ANNOTATION_REVISION), ==, "4");
    g_assert_cmpstr(web_annotation(f, kept, ANNOTATION_REVISION_HISTORY), ==, "2");
}

static void history_outlasts_the_sets(void)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(fixture) f = web_deployed(1, "");
    web_roll(f, "v2");
    fixture_settle(f);
    web_roll(f, "v3");
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "machinesets"), ==, 1);
    revision_history history = revision_history_read(
        memory, object_decode(memory, kind_by_alias("md"), fixture_get(f, WEB)));
    g_assert_cmpuint(history.count, ==, 2);
    g_assert_cmpint(history.entries[1].number, ==, 2);
    g_assert_true(tree_is(json_object_get(history.entries[1].group_fields, "spec.template"),
                          "spec.infrastructureRef.name", "v2"));
}

static void forget_state(fixture *f)
{
    simulation_stop(fixture_simulation(f));
    web_annotate(f, WEB, ANNOTATION_ROLLOUT_STATE, NULL);
    web_annotate(f, WEB, ANNOTATION_REVISIONS, NULL);
    simulation_start(fixture_simulation(f));
}

/* Version 0.1.0 recorded a rollback only on the set that failed. */
static void rollback_holds_without_the_stored_state(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_annotate(f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_roll(f, "broken");
    fixture_run_for(f, MINUTES(15));
    const web_extremes *seen = web_trace(f);
    forget_state(f);
    fixture_run_for(f, HOURS(1));
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "RolledBack");
    g_assert_cmpint(seen->created + seen->deleted, ==, 0);
}

static void canary_goes_alone_for_its_whole_trial(void)
{
    g_autoptr(fixture) f = web_deployed(4, ROLLING("2", "1"));
    web_annotate(f, WEB, ANNOTATION_CANARY, "30m");
    const web_extremes *seen = web_trace(f);
    web_roll(f, "v2");
    fixture_run_for(f, MINUTES(15));
    fixture_restart(f);
    fixture_run_for(f, MINUTES(15));
    g_assert_cmpint(seen->created, ==, 1);
    g_assert_cmpint(seen->deleted, ==, 0);
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "CanaryOnTrial");
    fixture_run_for(f, MINUTES(5));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 4);
}

static void growth_does_not_pass_the_canary(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    web_annotate(f, WEB, ANNOTATION_CANARY, "2h");
    fixture_patch(f, WEB, "spec: {replicas: 5, template: {spec: {infrastructureRef: {name: v2}}}}");
    fixture_run_for(f, HOURS(1));
    fixture_patch(f, WEB, "spec: {replicas: 7}");
    fixture_run_for(f, HOURS(1));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 1);
    g_assert_cmpint(web_count_from(f, "v1"), >=, 6);
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 7);
}

static void growth_outside_the_window_does_not_pass_the_canary(void)
{
    g_autoptr(fixture) f = web_deployed(6, "");
    web_annotate(f, WEB, ANNOTATION_CANARY, "2h");
    web_annotate(f, WEB, ANNOTATION_WINDOW, "03:00-09:00");
    fixture_patch(f, WEB, "spec: {replicas: 8, template: {spec: {infrastructureRef: {name: v2}}}}");
    fixture_run_for(f, HOURS(2));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 8);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 0);
    fixture_run_for(f, MINUTES(175));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 1);
    fixture_run_for(f, MINUTES(30));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 8);
}

static bool has_two_of_v2(fixture *f, G_GNUC_UNUSED void *data)
{
    return web_count_from(f, "v2") == 2;
}

static void canary_that_has_passed_is_not_tried_again(void)
{
    g_autoptr(fixture) f = web_deployed(4, "");
    web_annotate(f, WEB, ANNOTATION_CANARY, "2h");
    web_roll(f, "v2");
    fixture_run_until(f, has_two_of_v2, NULL);
    tree_each(machine, web_made_from(f, "v2"))
        fixture_delete(f, fixture_name(f, machine));
    fixture_restart(f);
    fixture_run_for(f, MINUTES(15));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 4);
}

static void fail_on_overdue(fixture *f, G_GNUC_UNUSED void *data)
{
    g_assert_cmpstr(web_condition(f, WEB, "Progressing", "status"), !=, "False");
}

/* Machines that were made one by one expire one by one, so that one is always left to replace. */
static void maximum_age_is_no_reason_to_roll_back(void)
{
    g_autoptr(fixture) f = web_deployed(25, "");
    web_annotate(f, WEB, ANNOTATION_MAX_AGE, "2h");
    web_annotate(f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_annotate(f, WEB, ANNOTATION_HISTORY_LIMIT, "3");
    web_roll(f, "v2");
    fixture_settle(f);
    const json_t *upgraded = fixture_list(f, "machines");
    fixture_on_change(f, fail_on_overdue, NULL);
    fixture_run_for(f, MINUTES(150));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 25);
    tree_each(machine, upgraded)
        g_assert_null(fixture_get(f, fixture_name(f, machine)));
}

static void revision_that_has_completed_is_never_rolled_back(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_annotate(f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_annotate(f, WEB, ANNOTATION_HISTORY_LIMIT, "3");
    web_roll(f, "v2");
    fixture_settle(f);
    fixture_patch(f, "LabMachineTemplate." INFRASTRUCTURE_GROUP "/v2",
                  "spec: {template: {spec: {image: broken}}}");
    fixture_patch(f, WEB, "spec: {replicas: 3}");
    fixture_run_for(f, HOURS(1));
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "ProgressDeadlineExceeded");
    g_assert_cmpint(web_count_from(f, "v1"), ==, 0);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 2);
}

static void going_back_from_a_bad_image_replaces_only_the_bad_machines(void)
{
    g_autoptr(fixture) f = web_deployed(6, ROLLING("2", "0"));
    web_annotate(f, WEB, ANNOTATION_CANARY, "1h");
    const json_t *healthy = fixture_list(f, "machines");
    const web_extremes *seen = web_trace(f);
    web_roll(f, "broken");
    fixture_run_for(f, HOURS(1));
    web_roll(f, "v1");
    fixture_run_for(f, MINUTES(2));
    g_assert_null(fixture_waiting_reason(f, WEB));
    g_assert_cmpint(seen->created, ==, 1);
    tree_each(machine, healthy)
        g_assert_nonnull(fixture_get(f, fixture_name(f, machine)));
}

static void min_ready_seconds_do_not_count_against_the_deadline(void)
{
    g_autoptr(fixture) f = web_deployed(0, "");
    fixture_on_change(f, fail_on_overdue, NULL);
    fixture_patch(f, WEB, "spec: {replicas: 2, template: {spec: {minReadySeconds: 900}}}");
    fixture_settle(f);
    web_roll(f, "v2");
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 2);
}

static void min_ready_seconds_do_not_hide_a_bad_image(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    fixture_patch(
        f, WEB,
        "spec: {template: {spec: {minReadySeconds: 900, infrastructureRef: {name: broken}}}}");
    fixture_run_for(f, MINUTES(30));
    g_assert_cmpstr(phase(f), ==, "Failed");
}

static void hold_with_hook(const char *key)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    const char *held = web_machine(f, 0);
    web_annotate(f, held, key, "backup");
    fixture_on_change(f, fail_on_overdue, NULL);
    web_roll(f, "v2");
    fixture_run_for(f, HOURS(1));
    web_annotate(f, held, key, NULL);
    fixture_settle(f);
    g_assert_null(fixture_get(f, held));
}

static void hooks_do_not_count_against_the_deadline(void)
{
    hold_with_hook(HOOK_PRE_DRAIN "/backup");
    hold_with_hook(HOOK_PRE_TERMINATE "/backup");
}

static void drain_timeout_does_not_count_against_the_deadline(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    fixture_add_pod(f, "db", web_node_name(f, web_machine(f, 0)), "db");
    fixture_add_budget(f, "db", 1);
    fixture_on_change(f, fail_on_overdue, NULL);
    fixture_patch(f, WEB,
                  "spec: {template: {spec: {deletion: {nodeDrainTimeoutSeconds: 1800},"
                  " infrastructureRef: {name: v2}}}}");
    fixture_settle(f);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 1);
}

/* Somebody else deletes each Machine soon after it appears. Returns how many were made. */
static int fight_for_hours(fixture *f, int hours)
{
    const web_extremes *seen = web_trace(f);
    for (int i = 0; i < hours * 180; i++) {
        tree_each(machine, fixture_list(f, "machines"))
            fixture_delete(f, fixture_name(f, machine));
        fixture_run_for(f, SECONDS(20));
    }
    return seen->created;
}

static void deployment_that_never_converges_backs_off(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    g_assert_cmpint(fight_for_hours(f, 3), <, 60);
    g_assert_cmpstr(web_condition(f, WEB, "Settled", "reason"), ==, "LaunchBackOff");
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 3);
}

static void bare_set_that_never_converges_backs_off(void)
{
    g_autoptr(fixture) f = web_deployed(3, "");
    const char *set = fixture_name(f, json_array_get(fixture_list(f, "machinesets"), 0));
    fixture_delete_cascading(f, WEB, CASCADE_ORPHAN);
    fixture_settle(f);
    g_assert_cmpint(fight_for_hours(f, 3), <, 60);
    fixture_restart(f);
    fixture_run_for(f, SECONDS(1));
    g_assert_cmpstr(fixture_waiting_reason(f, set), ==, "LaunchBackOff");
}

static void rollback_does_not_flap_and_a_restart_tries_again(void)
{
    g_autoptr(fixture) f = web_deployed(3, ROLLING("1", "1"));
    web_annotate(f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    const web_extremes *seen = web_trace(f);
    web_roll(f, "broken");
    fixture_run_for(f, MINUTES(15));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 3);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 3);
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "RolledBack");
    g_assert_cmpint(seen->fewest_serving, ==, 2);

    int created = seen->created;
    web_roll(f, "broken");
    fixture_restart(f);
    fixture_patch(f, WEB, "spec: {replicas: 4}");
    fixture_run_for(f, HOURS(1));
    g_assert_cmpint(seen->created, ==, created + 1);
    g_assert_cmpint(web_count_from(f, "v1"), ==, 4);

    fixture_patch(f, WEB, "spec: {rollout: {after: '%s'}}", instant_format(fixture_now(f)).text);
    fixture_run_for(f, MINUTES(2));
    g_assert_cmpint(web_count_from(f, "broken"), >, 0);
    web_roll(f, "v2");
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 4);
    g_assert_cmpstr(phase(f), ==, "Running");
}

/* The health check has taken the bad machine, and the back-off holds the next one. */
static void machines_that_fail_to_join_are_a_reason_to_roll_back(void)
{
    g_autoptr(fixture) f = web_deployed(2, "");
    web_add_health_check(f, "");
    web_roll(f, "broken");
    fixture_run_for(f, HOURS(3));
    g_assert_cmpint(web_count_from(f, "broken"), ==, 0);
    web_annotate(f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    fixture_run_for(f, MINUTES(1));
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "RolledBack");
}

static void blocked_drain_is_no_reason_to_roll_back(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    web_annotate(f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    fixture_add_pod(f, "db", web_node_name(f, web_machine(f, 0)), "db");
    fixture_add_budget(f, "db", 1);
    web_roll(f, "v2");
    fixture_run_for(f, MINUTES(20));
    g_assert_cmpstr(phase(f), ==, "Failed");
    g_assert_cmpint(web_count_from(f, "v2"), ==, 1);
}

static void expire(const char *strategy, int most, int fewest)
{
    g_autoptr(fixture) f = web_deployed(3, strategy);
    fixture_run_for(f, HOURS(1));
    fixture_patch(f, WEB, "spec: {replicas: 4}");
    web_annotate(f, WEB, ANNOTATION_MAX_AGE, "2h");
    fixture_settle(f);
    const web_extremes *seen = web_trace(f);
    fixture_run_for(f, MINUTES(55));
    g_assert_cmpint(seen->created, ==, 0);
    fixture_run_for(f, MINUTES(30));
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
    g_autoptr(fixture) f = web_deployed(3, ROLLING("1", "0"));
    const char *annotated = web_machine(f, 2);
    const web_extremes *seen = web_trace(f);
    web_annotate(f, annotated, ANNOTATION_REPLACE, "true");
    fixture_settle(f);
    g_assert_null(fixture_get(f, annotated));
    g_assert_cmpint(seen->created, ==, 1);
    g_assert_cmpint(seen->fewest_serving, ==, 3);
}

static void closed_window_holds_replacement_but_not_scaling_or_repair(void)
{
    g_autoptr(fixture) f = web_deployed(2, ROLLING("1", "1"));
    web_add_health_check(f, "");
    web_annotate(f, WEB, ANNOTATION_WINDOW, "Mon 04:00-05:00 Europe/Berlin");
    web_roll(f, "v2");
    fixture_run_for(f, HOURS(1));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 2);
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "OutsideMaintenanceWindow");

    const char *sick = web_machine(f, 0);
    web_set_node_ready(f, sick, "False");
    fixture_patch(f, WEB, "spec: {replicas: 3}");
    fixture_run_for(f, HOURS(1));
    g_assert_null(fixture_get(f, sick));
    g_assert_cmpint(web_count_from(f, "v1"), ==, 3);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 0);
    fixture_run_for(f, MINUTES(65));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 3);
}

static void window_opens_by_local_time_when_the_clocks_change(void)
{
    g_autoptr(fixture) f = web_deployed(1, "");
    virtual_loop_jump(fixture_simulation(f)->events,
                      instant_parse("2030-03-30T22:00:00Z") - fixture_now(f));
    web_annotate(f, WEB, ANNOTATION_WINDOW, "04:00-05:00 Europe/Berlin");
    web_roll(f, "v2");
    fixture_run_for(f, HOURS(4) - SECONDS(1));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 0);
    fixture_run_for(f, SECONDS(5));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 1);
}

static void assert_even(fixture *f)
{
    int in_domain[3] = {0}, total = (int)fixture_count(f, "machines");
    tree_each(machine, fixture_list(f, "machines"))
        in_domain[*tree_string(machine, "spec.failureDomain") - 'a']++;
    for (size_t i = 0; i < G_N_ELEMENTS(in_domain); i++) {
        g_assert_cmpint(in_domain[i], >=, total / 3);
        g_assert_cmpint(in_domain[i], <=, (total + 2) / 3);
    }
}

static void spread_is_even_at_every_size(void)
{
    static const int sizes[] = {7, 9, 4, 3, 8};
    g_autoptr(fixture) f = web_deployed(0, "deletion: {order: Oldest}");
    web_annotate(f, WEB, ANNOTATION_SPREAD, "true");
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        fixture_patch(f, WEB, "spec: {replicas: %d}", sizes[i]);
        fixture_settle(f);
        assert_even(f);
    }
    web_roll(f, "v2");
    fixture_settle(f);
    assert_even(f);
}

static void spread_is_kept_while_machines_expire(void)
{
    g_autoptr(fixture) f = web_deployed(0, ROLLING("2", "0"));
    web_annotate(f, WEB, ANNOTATION_SPREAD, "true");
    web_annotate(f, WEB, ANNOTATION_MAX_AGE, "2h");
    fixture_patch(f, WEB, "spec: {replicas: 3}");
    fixture_run_for(f, MINUTES(150));
    assert_even(f);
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
