#include "trial.h"

#include "api/names.h"
#include "base/log.h"
#include "chaos.h"
#include "web.h"

enum {
    LARGEST_GROUP = 50
};

int draw(const trial *t, int below)
{
    return g_rand_int_range(t->random, 0, below);
}

bool one_in(const trial *t, int odds)
{
    return draw(t, odds) == 0;
}

group_shape draw_shape(const trial *t)
{
    int most = one_in(t, 60) ? LARGEST_GROUP : one_in(t, 15) ? 10 : 3;
    group_shape shape = {.replicas = 1 + draw(t, most)};
    shape.surge = one_in(t, 4) ? 0 : 1 + shape.replicas / 8 + draw(t, 2);
    shape.unavailable = shape.surge == 0 ? 1 + shape.replicas / 8 : one_in(t, 3);
    return shape;
}

member *draw_serving_member(const trial *t)
{
    const fleet_model *fleet = t->checker.fleet;
    int serving = fleet_count_serving(fleet, 0), place = draw(t, MAX(serving, 1));
    fleet_each(each, fleet) {
        if (is_serving(fleet, each, 0) && place-- == 0)
            return each->is_running ? each : NULL;
    }
    return NULL;
}

void narrate(const trial *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *step = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_line(LEVEL_INFO, NULL, "=== %s: %s", instant_format(fixture_now(t->f)).text, step);
}

void trial_start(trial *t, group_shape shape)
{
    t->shape = shape;
    t->f = t->about->create(t->seed, shape, &t->setup);
    t->sim = fixture_simulation(t->f);
    narrate(t, "%d replicas, surge %d, unavailable %d", shape.replicas, shape.surge,
            shape.unavailable);
    t->about->revise(t->f, 0, false);
    /* By default a Node that cannot be deleted within 10 s is left, and here none may be. */
    fixture_patch(t->f, t->about->group,
                  "spec: {template: {spec: {deletion: {nodeDeletionTimeoutSeconds: 0}}}}");
    if (t->about->add_identity != NULL)
        t->about->add_identity(t->f);
    t->pods = scheduler_new(t->sim->nodes);
    checker_start(&t->checker, t->about, t->f, shape);
}

void trial_end(trial *t)
{
    checker_stop(&t->checker);
    scheduler_free(t->pods);
    t->about->free(t->setup);
}

/* The operator's edits */

void revise(trial *t, int revision, bool broken)
{
    narrate(t, "revision %d%s", revision, broken ? ", which is broken" : "");
    t->revision = revision;
    t->is_broken = broken && scenario_has(t->about, HAS_PACING);
    rollout_note_edit(&t->checker.rollout, t->is_broken ? REVISION_BROKEN : revision);
    t->about->revise(t->f, revision, broken);
}

void revise_anew(trial *t, bool broken)
{
    revise(t, ++t->newest_revision, broken);
}

void resize(trial *t, int replicas)
{
    narrate(t, "%d replicas", replicas);
    t->shape.replicas = replicas;
    checker_note_resize(&t->checker, t->shape);
    fixture_patch(t->f, t->about->group, "spec: {replicas: %d}", replicas);
}

void resize_at_random(trial *t)
{
    int replicas = t->shape.replicas + draw(t, 5) - 2;
    resize(t, CLAMP(replicas, 0, LARGEST_GROUP));
}

/* As `drover rollout pause` and `resume` do. */
void set_paused(trial *t, bool is_paused)
{
    narrate(t, is_paused ? "pause" : "resume");
    t->is_paused = is_paused;
    t->checker.rollout.pauses += is_paused;
    t->checker.rollout.paused = is_paused ? fleet_now(t->checker.fleet) : NEVER;
    if (t->about->cloud_pool == NULL)
        fixture_patch(t->f, t->about->group, "spec: {paused: %s}", is_paused ? "true" : "false");
    else
        web_annotate(t->f, t->about->group, "drover/rollout-paused", is_paused ? "true" : NULL);
}

/* As `drover rollout restart` does. */
void restart_rollout(trial *t)
{
    narrate(t, "rollout restart");
    if (t->about->release_image != NULL)
        t->about->release_image(t->setup);
    rollout_note_restart(&t->checker.rollout);
    time_text now = instant_format(fixture_now(t->f));
    if (t->about->cloud_pool == NULL)
        fixture_patch(t->f, t->about->group, "spec: {rollout: {after: '%s'}}", now.text);
    else
        web_annotate(t->f, t->about->group, "drover/restarted-at", now.text);
}

/* As `drover replace` does. */
void replace_machine(trial *t, member *chosen)
{
    narrate(t, "replace %s", chosen->provider_id);
    const json_t *its =
        tree_find(fixture_list(t->f, "machines"), "spec.providerID", chosen->provider_id);
    g_autofree char *name = g_strconcat("machine/", tree_string(its, "metadata.name"), NULL);
    checker_note_replace(&t->checker, chosen);
    web_annotate(t->f, name, ANNOTATION_REPLACE, REPLACE_NOW);
}

static json_t *seconds_or_null(GTimeSpan duration, const char *unit)
{
    return duration > 0 ? json_sprintf("%d%s", (int)(duration / SECONDS(1)), unit) : json_null();
}

static json_t *true_or_null(bool is_set)
{
    return is_set ? json_string("true") : json_null();
}

static json_t *window_of(group_policies policies)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int hour = 0; hour < 24 && policies.window_lasts > 0; hour++) {
        int closes = hour * 60 + policies.window_opens + policies.window_lasts;
        g_string_append_printf(text, "%s%02d:%02d-%02d:%02d", hour > 0 ? ";" : "", hour,
                               policies.window_opens, closes / 60 % 24, closes % 60);
    }
    return text->len > 0 ? json_string(text->str) : json_null();
}

void set_policies(trial *t, group_policies policies)
{
    json_auto_t *annotations =
        json_pack("{so so so so so so}", ANNOTATION_CANARY, seconds_or_null(policies.canary, "s"),
                  ANNOTATION_MAX_AGE, seconds_or_null(policies.max_age, "s"),
                  ANNOTATION_PROGRESS_DEADLINE, seconds_or_null(policies.deadline, ""),
                  ANNOTATION_AUTO_ROLLBACK, true_or_null(policies.auto_rollback), ANNOTATION_SPREAD,
                  true_or_null(policies.spread), ANNOTATION_WINDOW, window_of(policies));
    if (policies.history_limit > 0)
        json_object_set_new(annotations, ANNOTATION_HISTORY_LIMIT,
                            json_sprintf("%d", policies.history_limit));
    g_autofree char *text = tree_dump(annotations);
    int min_ready = (int)(policies.min_ready / SECONDS(1));
    narrate(t, "minReadySeconds %d, %.260s", min_ready, text);
    t->checker.rollout.policies = policies;
    fixture_patch(t->f, t->about->group,
                  "{metadata: {annotations: %s}, spec: {template: {spec: {minReadySeconds: %d}}}}",
                  text, min_ready);
}

/* Waiting */

static guint64 count_effects(fixture *f)
{
    return fixture_writes(f) + json_array_size(fixture_mutations(f));
}

typedef struct {
    guint64 effects;
    instant latest;
} effects_goal;

static bool has_had_effects(fixture *f, void *data)
{
    const effects_goal *goal = data;
    return count_effects(f) >= goal->effects || fixture_now(f) >= goal->latest;
}

void run_to_next_effects(trial *t)
{
    effects_goal goal = {.effects = count_effects(t->f) + 1 + (guint64)draw(t, 8),
                         .latest = fixture_now(t->f) + SECONDS(30)};
    fixture_run_until(t->f, has_had_effects, &goal);
}

void run_a_while(trial *t)
{
    fixture_run_for(t->f, MILLISECONDS(draw(t, 2) ? draw(t, 200) : draw(t, 90000)));
}

void settle(trial *t)
{
    narrate(t, "no more faults");
    end_faults(t);
    forbid_evictions(t->f, false);
    for (guint64 seen = G_MAXUINT64; seen != count_effects(t->f);) {
        fixture_settle(t->f);
        seen = count_effects(t->f);
        fixture_run_for(t->f, MINUTES(11)); /* Longer than any cloud read goes unrefreshed. */
    }
}

void assert_converges(trial *t)
{
    if (t->is_broken)
        revise_anew(t, false);
    if (t->is_paused)
        set_paused(t, false);
    settle(t);
    checker_check_at_rest(&t->checker, t->shape);
}

void assert_nothing_is_left(trial *t)
{
    const scenario *about = t->about;
    int running = fleet_count_running(t->checker.fleet);
    require(running == 0, "%d instances outlive the fleet's objects", running);
    g_assert_null(fixture_get(t->f, about->group));
    g_assert_cmpuint(fixture_count(t->f, "machines"), ==, 0);
    if (about->provider_machine != NULL)
        g_assert_cmpuint(fixture_count(t->f, about->provider_machine), ==, 0);
    if (about->count_resources != NULL &&
        !(t->checker.has_lost_objects && about->cloud_pool == NULL))
        g_assert_cmpuint(about->count_resources(t->setup), ==, 0);
}

void delete_group(trial *t)
{
    if (t->is_paused)
        set_paused(t, false);
    narrate(t, "the group is deleted");
    t->checker.least_serving = 0;
    t->checker.rollout.is_checked = false;
    begin_faults(t);
    /* Until drover has written to a pool, the cloud's is the user's to delete. */
    bool is_unclaimed = t->about->cloud_pool != NULL &&
                        tree_get(fixture_get(t->f, t->about->group), "metadata.finalizers") == NULL;
    fixture_delete(t->f, t->about->group);
    if (is_unclaimed)
        fixture_delete(t->f, t->about->cloud_pool);
    crash(t);
    settle(t);
    assert_nothing_is_left(t);
}
