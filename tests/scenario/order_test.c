/* The order of a rollout: after other groups, zone by zone, and with a soak. */
#include <string.h>

#include "api/names.h"
#include "aws_fixture.h"

#define SYSTEM "md/system"

static void roll(fixture *f, const char *group, const char *template)
{
    fixture_patch(f, group, "spec: {template: {spec: {infrastructureRef: {name: %s}}}}", template);
}

/* "web" comes after "system". Each has two machines. */
static fixture *two_groups(void)
{
    fixture *f = web_deployed(2, "");
    web_create(f, "system", 2, "");
    web_annotate(f, WEB, ANNOTATION_AFTER, SYSTEM);
    fixture_settle(f);
    return f;
}

static void assert_web_waits(fixture *f, const char *reason, const char *text)
{
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, reason);
    g_assert_nonnull(strstr(web_condition(f, WEB, "Settled", "message"), text));
    g_assert_cmpint(web_count_from(f, "v3"), ==, 0);
}

static void assert_web_comes_last(fixture *f, G_GNUC_UNUSED void *data)
{
    if (web_count_from(f, "v3") > 0)
        g_assert_cmpint(web_count_from(f, "v2"), ==, 2);
}

static void waits_although_its_edit_comes_first(void)
{
    g_autoptr(fixture) f = two_groups();
    fixture_on_change(f, assert_web_comes_last, NULL);
    web_roll(f, "v3");
    fixture_run_for(f, SECONDS(5));
    roll(f, SYSTEM, "v2");
    fixture_run_for(f, SECONDS(20));
    assert_web_waits(f, "WaitingForGroup", "MachineDeployment default/system");
    fixture_restart(f);
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v3"), ==, 2);
}

static void failure_stops_it_but_not_its_scaling(void)
{
    g_autoptr(fixture) f = two_groups();
    web_annotate(f, SYSTEM, ANNOTATION_AUTO_ROLLBACK, "true");
    roll(f, SYSTEM, "broken");
    web_roll(f, "v3");
    fixture_run_for(f, MINUTES(60));
    fixture_patch(f, WEB, "spec: {replicas: 4}");
    fixture_run_for(f, MINUTES(5));
    assert_web_waits(f, "EarlierGroupFailed", "default/system");
    g_assert_cmpint(web_count_from(f, "v1"), ==, 6);
    g_assert_cmpstr(web_condition(f, WEB, "Progressing", "reason"), ==, "OnHold");

    roll(f, SYSTEM, "v2");
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v3"), ==, 4);
}

static void waits_through_a_group_that_does_not_change(void)
{
    g_autoptr(fixture) f = two_groups();
    web_create(f, "middle", 0, "");
    web_annotate(f, "md/middle", ANNOTATION_AFTER, SYSTEM);
    web_annotate(f, WEB, ANNOTATION_AFTER, "md/default/middle");
    web_annotate(f, SYSTEM, ANNOTATION_CANARY, "1h");
    roll(f, SYSTEM, "v2");
    web_roll(f, "v3");
    fixture_run_for(f, MINUTES(30));
    assert_web_waits(f, "WaitingForGroup", "default/system");
}

static void scaling_of_the_earlier_group_holds_nothing(void)
{
    g_autoptr(fixture) f = two_groups();
    web_roll(f, "v3");
    fixture_patch(f, SYSTEM, "spec: {replicas: 3}");
    fixture_run_for(f, SECONDS(15));
    g_assert_cmpint(web_count_from(f, "v3"), ==, 1);
}

static const struct mistake_case {
    const char *name, *web_after, *system_after, *reason, *text;
} mistake_cases[] = {
    {"/mistake/missing", "md/sytsem", NULL, "UnknownGroup", "default/sytsem, which does not exist"},
    {"/mistake/other-namespace", "md/staging/system", NULL, "UnknownGroup", "staging/system"},
    {"/mistake/itself", WEB, NULL, "CircularOrder", "default/web comes after itself"},
    {"/mistake/circle", SYSTEM, WEB, "CircularOrder", "comes after itself"},
};

static void test_mistake(const void *row)
{
    const struct mistake_case *c = row;
    g_autoptr(fixture) f = two_groups();
    web_annotate(f, WEB, ANNOTATION_AFTER, c->web_after);
    web_annotate(f, SYSTEM, ANNOTATION_AFTER, c->system_after);
    web_roll(f, "v3");
    fixture_run_for(f, MINUTES(20));
    assert_web_waits(f, c->reason, c->text);
}

static void assert_pool_comes_first(G_GNUC_UNUSED fixture *f, void *data)
{
    aws_fixture *aws = data;
    if (tree_find(fixture_list(aws->fixture, "machines"), "spec.version", "v1.34.1") != NULL)
        g_assert_cmpint(aws_count_alive(aws, "imageId", "ami-new"), ==, 2);
}

/* The edit is to the provider's object, and not to the MachinePool that is named. */
static void deployment_waits_for_a_pool(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    fixture *f = aws->fixture;
    aws_add_pool(aws, "system", 2, "");
    aws_add_deployment(aws, 1, "");
    web_annotate(f, WEB, ANNOTATION_AFTER, "mp/system");
    aws_settle(aws);
    fixture_on_change(f, assert_pool_comes_first, aws);
    fixture_patch(f, WEB, "spec: {template: {spec: {version: v1.34.1}}}");
    fixture_patch(f, "awsmp/system", "spec: {awsLaunchTemplate: {ami: {id: ami-new}}}");
    aws_settle(aws);
    g_assert_nonnull(tree_find(fixture_list(f, "machines"), "spec.version", "v1.34.1"));
}

/* Notes each zone as its turn comes, and that none loses capacity. */
static void follow_zones(fixture *f, void *data)
{
    GString *turns = data;
    int serving[3] = {0};
    tree_each(machine, fixture_list(f, "machines")) {
        char zone = *tree_string(machine, "spec.failureDomain");
        if (tree_get(machine, "metadata.deletionTimestamp") == NULL)
            serving[zone - 'a'] += tree_get(machine, "status.nodeRef") != NULL;
        else if (turns->len == 0 || turns->str[turns->len - 1] != zone)
            g_string_append_c(turns, zone);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(serving); i++)
        g_assert_cmpint(serving[i], >=, 3);
}

static void zones_take_turns_and_keep_their_capacity(void)
{
    g_autoptr(GString) turns = g_string_new(NULL);
    g_autoptr(fixture) f = web_deployed(0, ROLLING("2", "0"));
    web_annotate(f, WEB, ANNOTATION_SPREAD, "true");
    web_annotate(f, WEB, ANNOTATION_ZONE_BY_ZONE, "true");
    fixture_patch(f, WEB, "spec: {replicas: 9}");
    fixture_settle(f);
    fixture_on_change(f, follow_zones, turns);
    web_roll(f, "v2");
    fixture_settle(f);
    g_assert_cmpint(web_count_from(f, "v2"), ==, 9);
    g_assert_cmpstr(turns->str, ==, "abc");
}

static void soak_rests_with_no_surge_and_no_deadline(void)
{
    g_autoptr(fixture) f = web_deployed(4, ROLLING("2", "0"));
    web_annotate(f, WEB, ANNOTATION_SOAK, "2h");
    web_roll(f, "v2");
    fixture_run_for(f, MINUTES(60));
    fixture_restart(f);
    fixture_run_for(f, MINUTES(59));
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "Soaking");
    g_assert_cmpint(web_count_from(f, "v2"), ==, 2);
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 4);
    fixture_run_for(f, MINUTES(5));
    g_assert_cmpint(web_count_from(f, "v2"), ==, 4);
    g_assert_null(fixture_waiting_reason(f, WEB));
}

static void scaling_goes_on_during_a_soak(void)
{
    g_autoptr(fixture) f = web_deployed(4, "");
    web_annotate(f, WEB, ANNOTATION_SOAK, "2h");
    web_roll(f, "v2");
    fixture_run_for(f, MINUTES(10));
    fixture_patch(f, WEB, "spec: {replicas: 6}");
    fixture_run_for(f, MINUTES(10));
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 6);
    fixture_patch(f, WEB, "spec: {replicas: 5}");
    fixture_run_for(f, MINUTES(10));
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 5);
    g_assert_cmpstr(fixture_waiting_reason(f, WEB), ==, "Soaking");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(waits_although_its_edit_comes_first);
    ADD_TEST(failure_stops_it_but_not_its_scaling);
    ADD_TEST(waits_through_a_group_that_does_not_change);
    ADD_TEST(scaling_of_the_earlier_group_holds_nothing);
    for (size_t i = 0; i < G_N_ELEMENTS(mistake_cases); i++)
        g_test_add_data_func(mistake_cases[i].name, &mistake_cases[i], test_mistake);
    ADD_TEST(deployment_waits_for_a_pool);
    ADD_TEST(zones_take_turns_and_keep_their_capacity);
    ADD_TEST(soak_rests_with_no_surge_and_no_deadline);
    ADD_TEST(scaling_goes_on_during_a_soak);
    return g_test_run();
}
