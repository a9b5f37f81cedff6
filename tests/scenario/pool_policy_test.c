/* What the controller of pools does alike for each cloud's pool. */
#include <string.h>

#include "api/names.h"
#include "aws_fixture.h"
#include "azure_fixture.h"

#define POOL "mp/web"
#define HOURS(n) MINUTES(60 * (n))

typedef struct {
    bool is_aws;
    void *owner;
    fixture *f;
    const char *provider;
    const web_extremes *seen;
} pool_fixture;

static void set_image(pool_fixture *f, const char *image)
{
    if (f->is_aws)
        fixture_patch(f->f, f->provider, "spec: {awsLaunchTemplate: {ami: {id: ami-%s}}}", image);
    else
        fixture_patch(f->f, f->provider,
                      "spec: {template: {image: {id: '" GROUP_ID "/Microsoft.Compute/images/%s'}}}",
                      image);
}

static void settle(pool_fixture *f)
{
    fixture_run_for(f->f, MINUTES(3));
    fixture_settle(f->f);
}

/* Three machines, a surge of 1, and 1 that may be unavailable. */
static void set_up(pool_fixture *f, const void *is_aws)
{
    f->is_aws = is_aws != NULL;
    if (f->is_aws) {
        aws_fixture *aws = f->owner = aws_fixture_new(1);
        aws_add_pool(aws, "web", 3,
                     "refreshPreferences: {minHealthyPercentage: 60, maxHealthyPercentage: 110, "
                     "instanceWarmup: 10}");
        f->f = aws->fixture;
        f->provider = AWS_POOL;
    } else {
        azure_fixture *azure = f->owner = azure_fixture_new(1, false);
        azure_add_set(azure, "web", 3,
                      "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}");
        f->f = azure->f;
        f->provider = "amp/web";
    }
    set_image(f, "one");
    settle(f);
    f->seen = web_trace(f->f);
}

static void tear_down(pool_fixture *f, const void *is_aws)
{
    if (is_aws != NULL) {
        g_assert_cmpint(((aws_fixture *)f->owner)->undrained, ==, 0);
        aws_fixture_free(f->owner);
    } else {
        azure_fixture_free(f->owner);
    }
}

static void assert_counts(pool_fixture *f, int available, int up_to_date)
{
    const json_t *pool = fixture_get(f->f, POOL);
    g_assert_cmpint(tree_int(pool, "status.replicas", 0), ==, available);
    g_assert_cmpint(tree_int(pool, "status.availableReplicas", 0), ==, available);
    g_assert_cmpint(tree_int(pool, "status.upToDateReplicas", 0), ==, up_to_date);
}

static void growth_stays_on_the_last_good_revision_during_a_trial(pool_fixture *f,
                                                                  const void *row G_GNUC_UNUSED)
{
    web_annotate(f->f, POOL, ANNOTATION_CANARY, "2h");
    set_image(f, "two");
    fixture_patch(f->f, POOL, "spec: {replicas: 4}");
    fixture_run_for(f->f, HOURS(1));
    fixture_restart(f->f);
    fixture_patch(f->f, POOL, "spec: {replicas: 5}");
    fixture_run_for(f->f, MINUTES(55));
    g_assert_cmpstr(fixture_waiting_reason(f->f, POOL), ==, "CanaryOnTrial");
    g_assert_cmpint(f->seen->deleted, ==, 0);
    assert_counts(f, 6, 1);
    settle(f);
    assert_counts(f, 5, 5);
}

static void closed_window_holds_replacement_but_not_growth(pool_fixture *f,
                                                           const void *row G_GNUC_UNUSED)
{
    web_annotate(f->f, POOL, ANNOTATION_WINDOW, "04:00-06:00");
    set_image(f, "two");
    fixture_patch(f->f, POOL, "spec: {replicas: 4}");
    fixture_run_for(f->f, HOURS(2));
    g_assert_cmpstr(fixture_waiting_reason(f->f, POOL), ==, "OutsideMaintenanceWindow");
    assert_counts(f, 4, 0);
    settle(f);
    assert_counts(f, 4, 4);
}

static void
lost_bootstrap_data_of_the_last_good_revision_stops_no_growth(pool_fixture *f,
                                                              const void *row G_GNUC_UNUSED)
{
    const char *old =
        tree_string(fixture_get(f->f, POOL), "spec.template.spec.bootstrap.dataSecretName");
    g_autofree char *secret = g_strconcat("secret/", old, NULL);
    web_annotate(f->f, POOL, ANNOTATION_WINDOW, "04:00-06:00");
    fixture_apply(
        f->f, "{apiVersion: v1, kind: Secret, metadata: {name: next}, stringData: {value: '#!x'}}");
    fixture_delete(f->f, secret);
    fixture_patch(f->f, POOL,
                  "spec: {replicas: 4, template: {spec: {bootstrap: {dataSecretName: next}}}}");
    fixture_run_for(f->f, HOURS(1));
    assert_counts(f, 4, 1);
}

static void bad_image_costs_nothing_and_going_back_replaces_only_it(pool_fixture *f,
                                                                    const void *row G_GNUC_UNUSED)
{
    set_image(f, "broken");
    fixture_run_for(f->f, MINUTES(20));
    g_assert_cmpstr(tree_string(fixture_get(f->f, POOL), "status.phase"), ==, "Failed");
    set_image(f, "one");
    settle(f);
    g_assert_cmpint(f->seen->fewest_serving, ==, 3);
    g_assert_cmpint(f->seen->created, ==, 1);
    assert_counts(f, 3, 3);
}

static void rollback_lasts_until_a_restart_or_a_new_revision(pool_fixture *f,
                                                             const void *row G_GNUC_UNUSED)
{
    web_annotate(f->f, POOL, ANNOTATION_AUTO_ROLLBACK, "true");
    set_image(f, "broken");
    fixture_run_for(f->f, MINUTES(30));
    g_assert_cmpstr(fixture_waiting_reason(f->f, POOL), ==, "RolledBack");
    assert_counts(f, 3, 0);
    fixture_restart(f->f);
    fixture_patch(f->f, POOL, "spec: {replicas: 4}");
    fixture_run_for(f->f, HOURS(1));
    assert_counts(f, 4, 0);
    g_assert_cmpint(f->seen->created, ==, 2);

    /* The second try fails too, and the machines that serve stay. */
    web_annotate(f->f, POOL, ANNOTATION_RESTARTED_AT, instant_format(fixture_now(f->f)).text);
    fixture_run_for(f->f, HOURS(2));
    g_assert_cmpstr(fixture_waiting_reason(f->f, POOL), ==, "RolledBack");
    g_assert_cmpint(f->seen->created, ==, 3);
    set_image(f, "two");
    settle(f);
    assert_counts(f, 4, 4);
    g_assert_cmpstr(tree_string(fixture_get(f->f, POOL), "status.phase"), ==, "Running");
}

static void age_replaces_each_machine_once(pool_fixture *f, const void *row G_GNUC_UNUSED)
{
    web_annotate(f->f, POOL, ANNOTATION_MAX_AGE, "2h");
    fixture_run_for(f->f, HOURS(3));
    g_assert_cmpint(f->seen->created, ==, 3);
    g_assert_cmpint(f->seen->most, ==, 4);
    assert_counts(f, 3, 3);
}

static void min_ready_seconds_do_not_count_against_the_deadline(pool_fixture *f,
                                                                const void *row G_GNUC_UNUSED)
{
    web_annotate(f->f, POOL, ANNOTATION_AUTO_ROLLBACK, "true");
    fixture_run_for(f->f, MINUTES(20));
    fixture_patch(f->f, POOL, "spec: {template: {spec: {minReadySeconds: 900}}}");
    set_image(f, "two");
    for (int minute = 0; minute < 70; minute++) {
        fixture_run_for(f->f, MINUTES(1));
        g_assert_cmpstr(tree_string(fixture_get(f->f, POOL), "status.phase"), !=, "Failed");
    }
    assert_counts(f, 3, 3);
}

static void pause_stops_a_rollout_whose_drain_is_blocked(pool_fixture *f,
                                                         const void *row G_GNUC_UNUSED)
{
    for (size_t i = 0; i < 3; i++) {
        const char *node = web_node_name(f->f, web_machine(f->f, i));
        fixture_add_pod(f->f, (const char *[]){"db-0", "db-1", "db-2"}[i], node, "db");
    }
    fixture_add_budget(f->f, "db", 3);
    set_image(f, "two");
    fixture_run_for(f->f, MINUTES(8));
    web_annotate(f->f, POOL, ANNOTATION_ROLLOUT_PAUSED, "true");
    fixture_run_for(f->f, HOURS(3));
    g_assert_cmpuint(fixture_count(f->f, "pods"), ==, 3);
    g_assert_cmpuint(fixture_count(f->f, "nodes"), ==, 4);
    g_assert_cmpstr(tree_string(fixture_get(f->f, POOL), "status.phase"), !=, "Failed");
}

static void machines_that_keep_going_are_launched_ever_more_slowly(pool_fixture *f,
                                                                   const void *row G_GNUC_UNUSED)
{
    for (int minute = 0; minute < 7 * 60; minute += 2) {
        tree_each(each, fixture_list(f->f, "machines")) {
            if (tree_get(each, "metadata.deletionTimestamp") == NULL)
                fixture_delete(f->f, fixture_name(f->f, each));
        }
        fixture_run_for(f->f, MINUTES(2));
    }
    g_assert_cmpint(f->seen->created, <, 50);
    g_assert_cmpstr(fixture_waiting_reason(f->f, f->provider), ==, "LaunchBackOff");
    settle(f);
    assert_counts(f, 3, 3);
}

static void renamed_provider_that_gets_past_admission_is_refused(pool_fixture *f,
                                                                 const void *row G_GNUC_UNUSED)
{
    const json_t *former = fixture_get(f->f, f->provider);
    json_auto_t *copy = json_pack("{sO sO s{ss} so}", "apiVersion", tree_get(former, "apiVersion"),
                                  "kind", tree_get(former, "kind"), "metadata", "name", "other",
                                  "spec", tree_copy(tree_get(former, "spec")));
    tree_set(copy, "spec.providerID", NULL);
    tree_set(copy, "spec.providerIDList", NULL);
    g_autofree char *text = tree_dump(copy);
    fixture_apply(f->f, "%s", text);
    /* Admission lets the reference of a pool that has this reason change. */
    fixture_patch_status(
        f->f, POOL,
        "conditions: [{type: Settled, status: 'False', reason: InfrastructureRefChanged, "
        "message: '', lastTransitionTime: '2030-01-07T00:00:00Z'}]");
    fixture_patch(f->f, POOL, "spec: {template: {spec: {infrastructureRef: {name: other}}}}");
    fixture_run_for(f->f, HOURS(2));
    g_assert_cmpstr(fixture_waiting_reason(f->f, POOL), ==, "InfrastructureRefChanged");
    g_assert_nonnull(
        g_strrstr(web_condition(f->f, POOL, "Settled", "message"), "Pool web still runs"));

    fixture_patch(f->f, POOL, "spec: {template: {spec: {infrastructureRef: {name: web}}}}");
    fixture_run_for(f->f, HOURS(1));
    g_assert_null(fixture_waiting_reason(f->f, POOL));
    g_assert_cmpint(f->seen->created + f->seen->deleted, ==, 0);
    assert_counts(f, 3, 3);
}

static void labels_and_taints_reach_the_nodes_in_place(pool_fixture *f,
                                                       const void *row G_GNUC_UNUSED)
{
    web_check_labels_and_taints(f->f, POOL);
    g_assert_cmpint(f->seen->created + f->seen->deleted, ==, 0);
}

/* Its health check has failed it by the time that drover runs again. */
static void replacing_a_young_sick_machine_is_no_failed_join(pool_fixture *f,
                                                             const void *row G_GNUC_UNUSED)
{
    fixture_apply(f->f,
                  "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: "
                  "{name: web}, spec: {clusterName: shop, selector: {matchLabels: "
                  "{cluster.x-k8s.io/pool-name: web}}, checks: {unhealthyNodeConditions: "
                  "[{type: Ready, status: Unknown, timeoutSeconds: 60}]}}}");
    settle(f);
    simulation *sim = fixture_simulation(f->f);
    const char *sick = web_machine(f->f, 0);
    simulation_stop(sim);
    world_leave(sim->shared, web_node_name(f->f, sick));
    fixture_run_for(f->f, MINUTES(2));
    web_annotate(f->f, sick, ANNOTATION_REPLACE, REPLACE_NOW);
    simulation_start(sim);
    for (int i = 0; i < 60; i++) {
        fixture_run_for(f->f, SECONDS(2));
        g_assert_null(
            strstr(web_annotation(f->f, f->provider, ANNOTATION_ROLLOUT_STATE), "failedJoins"));
    }
    settle(f);
    g_assert_null(fixture_get(f->f, sick));
    assert_counts(f, 3, 3);
}

static void has_no_old_machine(fixture *f, void *unused G_GNUC_UNUSED)
{
    const json_t *pool = fixture_get(f, POOL);
    g_assert_cmpint(tree_int(pool, "status.upToDateReplicas", 0), ==,
                    tree_int(pool, "status.replicas", 0));
}

static void added_machines_never_count_as_old(pool_fixture *f, const void *row G_GNUC_UNUSED)
{
    fixture_on_change(f->f, has_no_old_machine, NULL);
    fixture_patch(f->f, POOL, "spec: {replicas: 6}");
    settle(f);
    assert_counts(f, 6, 6);
}

static void counts_only_launched_as_new(fixture *f, void *unused G_GNUC_UNUSED)
{
    const json_t *pool = fixture_get(f, POOL);
    if (tree_int(pool, "status.replicas", 0) == 4)
        g_assert_cmpint(tree_int(pool, "status.upToDateReplicas", 0), <, 4);
}

static void old_machines_do_not_count_as_new_beside_the_surge(pool_fixture *f,
                                                              const void *row G_GNUC_UNUSED)
{
    fixture_on_change(f->f, counts_only_launched_as_new, NULL);
    set_image(f, "broken");
    fixture_run_for(f->f, MINUTES(3));
    g_assert_cmpint(tree_int(fixture_get(f->f, POOL), "status.replicas", 0), ==, 4);
}

#define ADD_POOL_TEST(function)                                                   \
    g_test_add("/asg/" #function, pool_fixture, "", set_up, function, tear_down); \
    g_test_add("/scale-set/" #function, pool_fixture, NULL, set_up, function, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_POOL_TEST(growth_stays_on_the_last_good_revision_during_a_trial);
    ADD_POOL_TEST(closed_window_holds_replacement_but_not_growth);
    ADD_POOL_TEST(lost_bootstrap_data_of_the_last_good_revision_stops_no_growth);
    ADD_POOL_TEST(bad_image_costs_nothing_and_going_back_replaces_only_it);
    ADD_POOL_TEST(rollback_lasts_until_a_restart_or_a_new_revision);
    ADD_POOL_TEST(labels_and_taints_reach_the_nodes_in_place);
    ADD_POOL_TEST(replacing_a_young_sick_machine_is_no_failed_join);
    ADD_POOL_TEST(added_machines_never_count_as_old);
    ADD_POOL_TEST(old_machines_do_not_count_as_new_beside_the_surge);
    ADD_POOL_TEST(age_replaces_each_machine_once);
    ADD_POOL_TEST(min_ready_seconds_do_not_count_against_the_deadline);
    ADD_POOL_TEST(pause_stops_a_rollout_whose_drain_is_blocked);
    ADD_POOL_TEST(machines_that_keep_going_are_launched_ever_more_slowly);
    ADD_POOL_TEST(renamed_provider_that_gets_past_admission_is_refused);
    return g_test_run();
}
