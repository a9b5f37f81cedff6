/* Rollouts and drains that mind the Pods. */
#include <string.h>

#include "api/names.h"
#include "aws_fixture.h"
#include "pod_controllers.h"

typedef struct {
    fixture *f;
    pod_controllers *pods;
    const char *crashing; /* On Nodes that are not of template "v1". */
} scene;

static bool crashes(void *data, const char *app, const json_t *node)
{
    const scene *s = data;
    bool is_old = tree_find(web_made_from(s->f, "v1"), "spec.providerID",
                            tree_string(node, "spec.providerID")) != NULL;
    return g_str_equal(app, "sick") ||
           (g_strcmp0(app, s->crashing) == 0 && !is_old && !tree_bool(node, "spec.unschedulable"));
}

/* Three machines, each with a Pod of "shop" and of the DaemonSet "agent". */
static void set_up(scene *s, const void *spec)
{
    s->f = web_deployed(3, spec != NULL ? spec : "");
    s->pods = pod_controllers_new(s->f);
    pod_controllers_crash(s->pods, crashes, s);
    add_daemon_set(s->f, "agent");
    add_deployment(s->f, "shop", 3);
    web_annotate(s->f, WEB, ANNOTATION_WAIT_FOR_WORKLOADS, "true");
    fixture_run_for(s->f, MINUTES(1));
}

static void tear_down(scene *s, G_GNUC_UNUSED const void *spec)
{
    pod_controllers_free(s->pods);
    fixture_free(s->f);
}

static void assert_waits_for(const scene *s, const char *text)
{
    const char *message = web_condition(s->f, WEB, "Settled", "message");
    if (message == NULL || strstr(message, text) == NULL)
        g_error("\"%s\" does not mention \"%s\"", message, text);
}

static void roll_out(const scene *s, const char *template)
{
    web_roll(s->f, template);
    fixture_settle(s->f);
    g_assert_cmpint(web_count_from(s->f, template), ==, 3);
}

static void crashing_pods_stop_the_rollout_and_are_named(scene *s, G_GNUC_UNUSED const void *spec)
{
    s->crashing = "shop";
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(5));
    fixture_restart(s->f);
    fixture_run_for(s->f, MINUTES(30));
    g_assert_cmpint(web_count_from(s->f, "v1"), ==, 2);
    assert_waits_for(s, "Deployment default/shop has 2 available Pods, and had 3");
    g_assert_cmpstr(web_condition(s->f, WEB, "Progressing", "status"), ==, "False");

    s->crashing = NULL;
    pod_controllers_crash(s->pods, crashes, s);
    roll_out(s, "v2");
    g_assert_null(web_annotation(s->f, WEB, ANNOTATION_LAST_BATCH));
}

static void crashing_daemon_set_costs_no_old_machine(scene *s, G_GNUC_UNUSED const void *spec)
{
    s->crashing = "agent";
    web_annotate(s->f, WEB, ANNOTATION_CANARY, "1h");
    web_annotate(s->f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    const web_extremes *seen = web_trace(s->f);
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(5));
    assert_waits_for(s, "DaemonSet default/agent has no Ready Pod on the new Node");
    fixture_run_for(s->f, MINUTES(15));
    g_assert_cmpstr(web_condition(s->f, WEB, "RolledBack", "status"), ==, "True");
    g_assert_cmpint(web_count_from(s->f, "v1"), ==, 3);
    g_assert_cmpint(seen->created, ==, 1);
    g_assert_cmpint(seen->deleted, ==, 1);
}

/* The surge is as large as the group, so the first batch is the last. */
static void last_batch_is_judged_too(scene *s, G_GNUC_UNUSED const void *spec)
{
    s->crashing = "shop";
    web_annotate(s->f, WEB, ANNOTATION_AUTO_ROLLBACK, "true");
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(5));
    g_assert_cmpint(web_count_from(s->f, "v1"), ==, 0);
    fixture_run_for(s->f, MINUTES(25));
    g_assert_cmpint(web_count_from(s->f, "v1"), ==, 3);
    g_assert_cmpint(count_ready_pods(s->f, "shop", NULL), ==, 3);
}

static void what_was_broken_holds_nothing_up(scene *s, G_GNUC_UNUSED const void *spec)
{
    add_daemon_set(s->f, "sick");
    add_deployment(s->f, "sick", 3);
    fixture_run_for(s->f, MINUTES(1));
    roll_out(s, "v2");
}

static void workload_that_shrinks_or_goes_holds_nothing_up(scene *s, G_GNUC_UNUSED const void *spec)
{
    s->crashing = "shop";
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(5));
    fixture_patch(s->f, "deploy/shop", "spec: {replicas: 2}");
    fixture_run_for(s->f, MINUTES(5));
    g_assert_cmpint(web_count_from(s->f, "v1"), ==, 1);
    fixture_delete(s->f, "deploy/shop");
    roll_out(s, "v2");
}

static void cure_waits_for_nothing_that_it_is_to_cure(scene *s, G_GNUC_UNUSED const void *spec)
{
    s->crashing = "shop";
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(5));
    roll_out(s, "v1");
    fixture_run_for(s->f, MINUTES(1));
    g_assert_cmpint(count_ready_pods(s->f, "shop", NULL), ==, 3);
}

static void scaling_goes_on_while_it_waits(scene *s, G_GNUC_UNUSED const void *spec)
{
    s->crashing = "shop";
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(5));
    fixture_patch(s->f, WEB, "spec: {replicas: 6}");
    fixture_run_for(s->f, MINUTES(3));
    g_assert_cmpuint(fixture_count(s->f, "machines"), ==, 7);
    fixture_patch(s->f, WEB, "spec: {replicas: 2}");
    fixture_run_for(s->f, MINUTES(3));
    g_assert_cmpuint(fixture_count(s->f, "machines"), ==, 3);
    g_assert_cmpint(web_count_from(s->f, "v1"), ==, 2);
}

/* Surge before evict */

static void assert_solo_serves(fixture *f, G_GNUC_UNUSED void *data)
{
    g_assert_cmpint(count_ready_pods(f, "solo", NULL), >, 0);
}

static void add_solo(const scene *s)
{
    add_deployment(s->f, "solo", 1);
    web_annotate(s->f, "deploy/solo", ANNOTATION_SURGE_BEFORE_EVICT, "true");
    fixture_add_budget(s->f, "solo", 1);
    fixture_run_for(s->f, MINUTES(1));
}

static bool has_released_pod(fixture *f, G_GNUC_UNUSED void *data)
{
    bool found = false;
    tree_each(pod, fixture_list(f, "pods"))
        found |= annotation_of(pod, ANNOTATION_RELEASED) != NULL;
    return found;
}

static void one_replica_serves_throughout(scene *s, G_GNUC_UNUSED const void *spec)
{
    add_solo(s);
    const json_t *before = fixture_get(s->f, "deploy/solo");
    fixture_on_change(s->f, assert_solo_serves, NULL);
    web_roll(s->f, "v2");
    fixture_run_until(s->f, has_released_pod, NULL);
    fixture_restart(s->f);
    roll_out(s, "v2");
    g_assert_false(has_released_pod(s->f, NULL));
    g_assert_cmpint(count_ready_pods(s->f, "solo", NULL), ==, 1);
    const json_t *after = fixture_get(s->f, "deploy/solo");
    g_assert_true(tree_equal(tree_get(before, "spec"), tree_get(after, "spec")));
    g_assert_true(tree_equal(tree_get(before, "metadata.annotations"),
                             tree_get(after, "metadata.annotations")));
}

static void pod_stays_while_its_replacement_fails(scene *s, G_GNUC_UNUSED const void *spec)
{
    add_solo(s);
    s->crashing = "solo";
    web_annotate(s->f, WEB, ANNOTATION_WAIT_FOR_WORKLOADS, NULL);
    fixture_on_change(s->f, assert_solo_serves, NULL);
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(60));
    assert_waits_for(s, "until Deployment solo has a Ready Pod in its place");
}

static void orphaning_takes_a_drain_back(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(1, "");
    fixture *f = aws->fixture;
    g_autoptr(pod_controllers) pods = pod_controllers_new(f);
    add_solo(&(scene){f, pods});
    fixture_patch(f, "mp/web", "spec: {replicas: 0}");
    fixture_run_until(f, has_released_pod, NULL);
    web_annotate(f, "mp/web", ANNOTATION_ORPHAN, "true");
    fixture_run_for(f, MINUTES(10));
    g_assert_cmpuint(fixture_count(f, "machines"), ==, 0);
    g_assert_false(has_released_pod(f, NULL));
    g_assert_cmpint(count_ready_pods(f, "solo", NULL), ==, 1);
    const json_t *labels = tree_get(json_array_get(fixture_list(f, "nodes"), 0), "metadata.labels");
    g_assert_null(json_object_get(labels, LABEL_EXCLUDE_FROM_LOAD_BALANCERS));
}

/* The choice of victims */

static const char *guard_machine(const scene *s, size_t index)
{
    const char *machine = web_machine(s->f, index);
    fixture_add_pod(s->f, "db-0", web_node_name(s->f, machine), "db");
    fixture_add_budget(s->f, "db", 1);
    fixture_run_for(s->f, SECONDS(5));
    return machine;
}

static void blocked_drain_goes_last(scene *s, G_GNUC_UNUSED const void *spec)
{
    const char *guarded = guard_machine(s, 0);
    web_roll(s->f, "v2");
    fixture_run_for(s->f, MINUTES(9));
    g_assert_cmpint(web_count_from(s->f, "v2"), ==, 3);
    g_assert_cmpuint(fixture_count(s->f, "machines"), ==, 4);
    g_assert_nonnull(tree_get(fixture_get(s->f, guarded), "metadata.deletionTimestamp"));
    const json_t *labels = tree_get(fixture_get(s->f, web_node(s->f, guarded)), "metadata.labels");
    g_assert_nonnull(json_object_get(labels, LABEL_EXCLUDE_FROM_LOAD_BALANCERS));
}

static void scale_down_spares_a_blocked_drain(scene *s, G_GNUC_UNUSED const void *spec)
{
    const char *guarded = guard_machine(s, 0);
    fixture_patch(s->f, WEB, "spec: {replicas: 1}");
    fixture_settle(s->f);
    g_assert_cmpstr(web_machine(s->f, 0), ==, guarded);
}

static void pod_that_a_rule_skips_blocks_nothing(scene *s, G_GNUC_UNUSED const void *spec)
{
    const char *guarded = guard_machine(s, 0);
    fixture_patch(s->f, "pod/db-0", "metadata: {labels: {" LABEL_DRAIN ": skip}}");
    fixture_patch(s->f, WEB, "spec: {replicas: 2}");
    fixture_settle(s->f);
    g_assert_null(fixture_get(s->f, guarded));
}

#define ADD_SCENE(function, variant, spec) \
    g_test_add("/" #function variant, scene, spec, set_up, function, tear_down)

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_SCENE(crashing_pods_stop_the_rollout_and_are_named, "", NULL);
    ADD_SCENE(crashing_daemon_set_costs_no_old_machine, "", NULL);
    ADD_SCENE(last_batch_is_judged_too, "", ROLLING("3", "0"));
    ADD_SCENE(what_was_broken_holds_nothing_up, "/surge", NULL);
    ADD_SCENE(what_was_broken_holds_nothing_up, "/all-at-once", ROLLING("0", "3"));
    ADD_SCENE(workload_that_shrinks_or_goes_holds_nothing_up, "", NULL);
    ADD_SCENE(cure_waits_for_nothing_that_it_is_to_cure, "", NULL);
    ADD_SCENE(scaling_goes_on_while_it_waits, "", NULL);
    ADD_SCENE(one_replica_serves_throughout, "", NULL);
    ADD_SCENE(pod_stays_while_its_replacement_fails, "", NULL);
    ADD_TEST(orphaning_takes_a_drain_back);
    ADD_SCENE(blocked_drain_goes_last, "", NULL);
    ADD_SCENE(scale_down_spares_a_blocked_drain, "", NULL);
    ADD_SCENE(pod_that_a_rule_skips_blocks_nothing, "", NULL);
    return g_test_run();
}
