/* What the controller of pools does alike for each cloud's pool. */
#include "api/names.h"
#include "aws_rig.h"
#include "azure_rig.h"

#define POOL "mp/web"
#define HOURS(n) MINUTES(60 * (n))

typedef struct {
    bool is_aws;
    void *owner;
    rig *r;
    const char *provider;
    const web_extremes *seen;
} fixture;

static void set_image(fixture *f, const char *image)
{
    if (f->is_aws)
        rig_patch(f->r, f->provider, "spec: {awsLaunchTemplate: {ami: {id: ami-%s}}}", image);
    else
        rig_patch(f->r, f->provider,
                  "spec: {template: {image: {id: '" GROUP_ID "/Microsoft.Compute/images/%s'}}}",
                  image);
}

static void settle(fixture *f)
{
    rig_run_for(f->r, MINUTES(3));
    rig_settle(f->r);
}

/* Three machines, a surge of 1, and 1 that may be unavailable. */
static void set_up(fixture *f, const void *is_aws)
{
    f->is_aws = is_aws != NULL;
    if (f->is_aws) {
        aws_rig *aws = f->owner = aws_rig_new(1);
        aws_add_pool(aws, "web", 3,
                     "refreshPreferences: {minHealthyPercentage: 60, maxHealthyPercentage: 110, "
                     "instanceWarmup: 10}");
        f->r = aws->rig;
        f->provider = AWS_POOL;
    } else {
        azure_rig *azure = f->owner = azure_rig_new(1, false);
        azure_add_set(azure, "web", 3,
                      "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}");
        f->r = azure->r;
        f->provider = "amp/web";
    }
    set_image(f, "one");
    settle(f);
    f->seen = web_trace(f->r);
}

static void tear_down(fixture *f, const void *is_aws)
{
    if (is_aws != NULL) {
        g_assert_cmpint(((aws_rig *)f->owner)->undrained, ==, 0);
        aws_rig_free(f->owner);
    } else {
        azure_rig_free(f->owner);
    }
}

static void assert_counts(fixture *f, int available, int up_to_date)
{
    const json_t *pool = rig_get(f->r, POOL);
    g_assert_cmpint(tree_int(pool, "status.replicas", 0), ==, available);
    g_assert_cmpint(tree_int(pool, "status.availableReplicas", 0), ==, available);
    g_assert_cmpint(tree_int(pool, "status.upToDateReplicas", 0), ==, up_to_date);
}

static void growth_stays_on_the_last_good_revision_during_a_trial(fixture *f,
                                                                  const void *row G_GNUC_UNUSED)
{
    web_annotate(f->r, POOL, ANNOTATION_CANARY, "2h");
    set_image(f, "two");
    rig_patch(f->r, POOL, "spec: {replicas: 4}");
    rig_run_for(f->r, HOURS(1));
    rig_restart(f->r);
    rig_patch(f->r, POOL, "spec: {replicas: 5}");
    rig_run_for(f->r, MINUTES(55));
    g_assert_cmpstr(rig_waiting_reason(f->r, POOL), ==, "CanaryOnTrial");
    g_assert_cmpint(f->seen->deleted, ==, 0);
    assert_counts(f, 6, 1);
    settle(f);
    assert_counts(f, 5, 5);
}

static void closed_window_holds_replacement_but_not_growth(fixture *f,
                                                           const void *row G_GNUC_UNUSED)
{
    web_annotate(f->r, POOL, ANNOTATION_WINDOW, "04:00-06:00");
    set_image(f, "two");
    rig_patch(f->r, POOL, "spec: {replicas: 4}");
    rig_run_for(f->r, HOURS(2));
    g_assert_cmpstr(rig_waiting_reason(f->r, POOL), ==, "OutsideMaintenanceWindow");
    assert_counts(f, 4, 0);
    settle(f);
    assert_counts(f, 4, 4);
}

static void
lost_bootstrap_data_of_the_last_good_revision_stops_no_growth(fixture *f,
                                                              const void *row G_GNUC_UNUSED)
{
    const char *old =
        tree_string(rig_get(f->r, POOL), "spec.template.spec.bootstrap.dataSecretName");
    g_autofree char *secret = g_strconcat("secret/", old, NULL);
    web_annotate(f->r, POOL, ANNOTATION_WINDOW, "04:00-06:00");
    rig_apply(f->r,
              "{apiVersion: v1, kind: Secret, metadata: {name: next}, stringData: {value: x}}");
    rig_delete(f->r, secret);
    rig_patch(f->r, POOL,
              "spec: {replicas: 4, template: {spec: {bootstrap: {dataSecretName: next}}}}");
    rig_run_for(f->r, HOURS(1));
    assert_counts(f, 4, 1);
}

static void bad_image_costs_nothing_and_going_back_replaces_only_it(fixture *f,
                                                                    const void *row G_GNUC_UNUSED)
{
    set_image(f, "broken");
    rig_run_for(f->r, MINUTES(20));
    g_assert_cmpstr(tree_string(rig_get(f->r, POOL), "status.phase"), ==, "Failed");
    set_image(f, "one");
    settle(f);
    g_assert_cmpint(f->seen->fewest_serving, ==, 3);
    g_assert_cmpint(f->seen->created, ==, 1);
    assert_counts(f, 3, 3);
}

static void rollback_lasts_until_a_restart_or_a_new_revision(fixture *f,
                                                             const void *row G_GNUC_UNUSED)
{
    web_annotate(f->r, POOL, ANNOTATION_AUTO_ROLLBACK, "true");
    set_image(f, "broken");
    rig_run_for(f->r, MINUTES(30));
    g_assert_cmpstr(rig_waiting_reason(f->r, POOL), ==, "RolledBack");
    assert_counts(f, 3, 0);
    rig_restart(f->r);
    rig_patch(f->r, POOL, "spec: {replicas: 4}");
    rig_run_for(f->r, HOURS(1));
    assert_counts(f, 4, 0);
    g_assert_cmpint(f->seen->created, ==, 2);

    /* The second try fails too, and the machines that serve stay. */
    web_annotate(f->r, POOL, ANNOTATION_RESTARTED_AT, instant_format(rig_now(f->r)).text);
    rig_run_for(f->r, HOURS(2));
    g_assert_cmpstr(rig_waiting_reason(f->r, POOL), ==, "RolledBack");
    g_assert_cmpint(f->seen->created, ==, 3);
    set_image(f, "two");
    settle(f);
    assert_counts(f, 4, 4);
    g_assert_cmpstr(tree_string(rig_get(f->r, POOL), "status.phase"), ==, "Running");
}

static void age_replaces_each_machine_once(fixture *f, const void *row G_GNUC_UNUSED)
{
    web_annotate(f->r, POOL, ANNOTATION_MAX_AGE, "2h");
    rig_run_for(f->r, HOURS(3));
    g_assert_cmpint(f->seen->created, ==, 3);
    g_assert_cmpint(f->seen->most, ==, 4);
    assert_counts(f, 3, 3);
}

static void min_ready_seconds_do_not_count_against_the_deadline(fixture *f,
                                                                const void *row G_GNUC_UNUSED)
{
    web_annotate(f->r, POOL, ANNOTATION_AUTO_ROLLBACK, "true");
    rig_run_for(f->r, MINUTES(20));
    rig_patch(f->r, POOL, "spec: {template: {spec: {minReadySeconds: 900}}}");
    set_image(f, "two");
    for (int minute = 0; minute < 70; minute++) {
        rig_run_for(f->r, MINUTES(1));
        g_assert_cmpstr(tree_string(rig_get(f->r, POOL), "status.phase"), !=, "Failed");
    }
    assert_counts(f, 3, 3);
}

static void pause_stops_a_rollout_whose_drain_is_blocked(fixture *f, const void *row G_GNUC_UNUSED)
{
    for (size_t i = 0; i < 3; i++) {
        const char *node = web_node_name(f->r, web_machine(f->r, i));
        rig_add_pod(f->r, (const char *[]){"db-0", "db-1", "db-2"}[i], node, "db");
    }
    rig_add_budget(f->r, "db", 3);
    set_image(f, "two");
    rig_run_for(f->r, MINUTES(8));
    web_annotate(f->r, POOL, ANNOTATION_ROLLOUT_PAUSED, "true");
    rig_run_for(f->r, HOURS(3));
    g_assert_cmpuint(rig_count(f->r, "pods"), ==, 3);
    g_assert_cmpuint(rig_count(f->r, "nodes"), ==, 4);
    g_assert_cmpstr(tree_string(rig_get(f->r, POOL), "status.phase"), !=, "Failed");
}

static void machines_that_keep_going_are_launched_ever_more_slowly(fixture *f,
                                                                   const void *row G_GNUC_UNUSED)
{
    for (int minute = 0; minute < 7 * 60; minute += 2) {
        tree_each(each, rig_list(f->r, "machines")) {
            if (tree_get(each, "metadata.deletionTimestamp") == NULL)
                rig_delete(f->r, rig_name(f->r, each));
        }
        rig_run_for(f->r, MINUTES(2));
    }
    g_assert_cmpint(f->seen->created, <, 50);
    g_assert_cmpstr(rig_waiting_reason(f->r, f->provider), ==, "LaunchBackOff");
    settle(f);
    assert_counts(f, 3, 3);
}

static void renamed_provider_that_gets_past_admission_is_refused(fixture *f,
                                                                 const void *row G_GNUC_UNUSED)
{
    const json_t *former = rig_get(f->r, f->provider);
    json_auto_t *copy = json_pack("{sO sO s{ss} so}", "apiVersion", tree_get(former, "apiVersion"),
                                  "kind", tree_get(former, "kind"), "metadata", "name", "other",
                                  "spec", tree_copy(tree_get(former, "spec")));
    tree_set(copy, "spec.providerID", NULL);
    tree_set(copy, "spec.providerIDList", NULL);
    g_autofree char *text = tree_dump(copy);
    rig_apply(f->r, "%s", text);
    /* Admission lets the reference of a pool that has this reason change. */
    rig_patch_status(
        f->r, POOL,
        "conditions: [{type: Settled, status: 'False', reason: InfrastructureRefChanged, "
        "message: '', lastTransitionTime: '2030-01-07T00:00:00Z'}]");
    rig_patch(f->r, POOL, "spec: {template: {spec: {infrastructureRef: {name: other}}}}");
    rig_run_for(f->r, HOURS(2));
    g_assert_cmpstr(rig_waiting_reason(f->r, POOL), ==, "InfrastructureRefChanged");
    g_assert_nonnull(
        g_strrstr(web_condition(f->r, POOL, "Settled", "message"), "Pool web still runs"));

    rig_patch(f->r, POOL, "spec: {template: {spec: {infrastructureRef: {name: web}}}}");
    rig_run_for(f->r, HOURS(1));
    g_assert_null(rig_waiting_reason(f->r, POOL));
    g_assert_cmpint(f->seen->created + f->seen->deleted, ==, 0);
    assert_counts(f, 3, 3);
}

#define ADD_POOL_TEST(function)                                              \
    g_test_add("/asg/" #function, fixture, "", set_up, function, tear_down); \
    g_test_add("/scale-set/" #function, fixture, NULL, set_up, function, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_POOL_TEST(growth_stays_on_the_last_good_revision_during_a_trial);
    ADD_POOL_TEST(closed_window_holds_replacement_but_not_growth);
    ADD_POOL_TEST(lost_bootstrap_data_of_the_last_good_revision_stops_no_growth);
    ADD_POOL_TEST(bad_image_costs_nothing_and_going_back_replaces_only_it);
    ADD_POOL_TEST(rollback_lasts_until_a_restart_or_a_new_revision);
    ADD_POOL_TEST(age_replaces_each_machine_once);
    ADD_POOL_TEST(min_ready_seconds_do_not_count_against_the_deadline);
    ADD_POOL_TEST(pause_stops_a_rollout_whose_drain_is_blocked);
    ADD_POOL_TEST(machines_that_keep_going_are_launched_ever_more_slowly);
    ADD_POOL_TEST(renamed_provider_that_gets_past_admission_is_refused);
    return g_test_run();
}
