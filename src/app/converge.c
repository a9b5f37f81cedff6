#include "app/converge.h"

#include <string.h>

#include "api/provider_table.h"
#include "app/reload.h"
#include "engine/removal_limit.h"
#include "store/call.h"

#define TICK MILLISECONDS(100)
#define LASTING MINUTES(1) /* How long a failure may last before the run ends. */
#define STALL MINUTES(30)  /* With nothing written, and nothing that waits for the clock. */
#define PROJECTION_LIMIT (90 * G_TIME_SPAN_DAY) /* Of simulated time. */

enum {
    CAUSES_SHOWN = 8,
    STEPS_PER_LOOK = 1024,

    /* Far more reconciles than correct controllers need between two ticks. */
    MOST_RECONCILES = 20000,
    MOST_RECONCILES_PER_OBJECT = 200,
};

/* Describing the objects that are not settled */

typedef struct {
    int rank; /* Failures come first, then groups, then the rest. */
    bool has_failed;
    const char *line, *message;
    const api_kind *kind;
    const char *name;
    const char *cloud_reason; /* The kind and the reason, if a cloud's provider reconciles it. */
} cause;

typedef struct {
    arena *memory;
    GPtrArray *causes;
} description;

static void describe(void *data, const summary *object, reconcile_result last)
{
    const description *all = data;
    const provider_table *provider = provider_table_of(object->kind);
    g_autofree char *title = object_title(object->kind, object->namespace, object->name);
    cause *found = arena_array(all->memory, cause, 1);
    *found = (cause){
        .rank = (last.state == RESULT_FAILED ? 0 : 2) + !is_group_kind(object->kind),
        .has_failed = last.state == RESULT_FAILED,
        .line = arena_printf(all->memory, "%s: %s: %s", title, last.reason, last.message),
        .message = arena_printf(all->memory, "%s", last.message),
        .kind = object->kind,
        .name = object->name,
    };
    if (provider != NULL && provider->client_new != NULL)
        found->cloud_reason = arena_printf(all->memory, "%s %s", object->kind->name, last.reason);
    g_ptr_array_add(all->causes, found);
}

static int compare_causes(const void *a, const void *b)
{
    const cause *first = *(const cause *const *)a, *second = *(const cause *const *)b;
    return first->rank != second->rank ? first->rank - second->rank
                                       : strcmp(first->line, second->line);
}

/* A deployment or a pool repeats the message of the part that it waits for, and names it. */
static bool is_repeated(const cause *part, const char *text)
{
    return part->kind != &machine_deployment_kind && part->kind != &machine_pool_kind &&
           strstr(text, part->message) != NULL && strstr(text, part->name) != NULL;
}

void describe_unsettled(const engine *running, unsettled_choice which, GString *text)
{
    g_autoptr(arena) memory = arena_new();
    GPtrArray *causes = arena_list(memory);
    engine_each_unsettled(running, describe, &(description){memory, causes});
    g_ptr_array_sort(causes, compare_causes);

    /* However many objects wait, each reason that a cloud's objects give is shown once. */
    g_autoptr(GHashTable) reasons = g_hash_table_new(g_str_hash, g_str_equal);
    int shown = 0, left_out = 0;
    array_each(const cause, each, causes) {
        if (is_repeated(each, text->str))
            continue;
        bool is_chosen = which == ALL_UNSETTLED || each->has_failed;
        bool is_news = each->cloud_reason != NULL &&
                       g_hash_table_add(reasons, (void *)each->cloud_reason) &&
                       strstr(text->str, each->message) == NULL;
        if (is_news || (is_chosen && shown < CAUSES_SHOWN)) {
            g_string_append_printf(text, "\n%s", each->line);
            shown++;
        } else {
            left_out += is_chosen;
        }
    }
    if (left_out > 0)
        g_string_append_printf(text, "\nand %d more", left_out);
}

typedef struct {
    arena *memory;
    const progress *groups;
    json_t *busy, *failing; /* Sets of group titles. */
    bool has_work;          /* Something is unsettled, and not because a person holds it. */
    bool awaits_clock;
} unsettled_counts;

static void count_unsettled(void *data, const summary *object, reconcile_result last)
{
    unsettled_counts *counted = data;
    object_key group = progress_group_of(counted->groups, counted->memory, object);
    bool is_in_held_group = is_group_kind(object->kind) && progress_is_held(counted->groups, group);
    if (last.state == RESULT_WAITING && (is_in_held_group || last.cause == CAUSE_PAUSED))
        return;
    counted->has_work = true;
    counted->awaits_clock |= last.cause == CAUSE_CLOCK;
    if (group.kind != NULL)
        json_object_set_new(last.state == RESULT_FAILED ? counted->failing : counted->busy,
                            group.title, json_true());
}

/* Watching the engine */

typedef struct {
    session *run;
    converge_options options;
    GTimeSpan began, last_activity, failing_since, last_count;
    guint64 activity, reconciles_at_tick;
    size_t most_objects;
    timer *tick;
    guint gone; /* How many steps are known to need no more waiting. */
    int calm_ticks;
    bool has_ended;
    GError *error;
} watch;

static bool deletions_are_done(watch *self)
{
    const GPtrArray *steps = self->options.until->steps;
    for (; self->gone < steps->len; self->gone++) {
        const step *next = steps->pdata[self->gone];
        if (next->stage != self->options.until->stage)
            continue;
        g_autoptr(GError) unknown = NULL;
        json_auto_t *left = session_get(self->run, next, &unknown);
        if (left != NULL || unknown != NULL)
            return false;
    }
    return true;
}

static bool give_up(watch *self, const char *why, unsettled_choice which)
{
    g_autoptr(GString) message = g_string_new(why);
    describe_unsettled(self->run->running, which, message);
    return !fail(&self->error, ERROR_FAILED, "%s", message->str);
}

/* For a deletion in which nothing is left for drover's controllers to do. */
static bool give_up_on_finalizers(watch *self)
{
    g_autoptr(GString) message = g_string_new("cannot finish, as nobody removes these finalizers:");
    array_each(const step, each, self->options.until->steps) {
        if (each->type != STEP_DELETE || each->stage != self->options.until->stage)
            continue;
        json_auto_t *left = session_get(self->run, each, NULL);
        tree_each(finalizer, tree_get(left, "metadata.finalizers"))
            g_string_append_printf(message, "\n%s: %s", each->title, json_string_value(finalizer));
    }
    return give_up(self, message->str, FAILURES);
}

/* Healthy groups get to finish before another's failure ends the run. */
static bool ends_after_count(watch *self, GTimeSpan now)
{
    json_auto_t *busy = json_object(), *failing = json_object();
    g_autoptr(arena) memory = arena_new();
    unsettled_counts counted = {
        .memory = memory, .groups = self->run->groups, .busy = busy, .failing = failing};
    engine_each_unsettled(self->run->running, count_unsettled, &counted);
    tree_each_member(title, value, failing)
        json_object_del(busy, title);

    if (!counted.has_work && self->options.until != NULL)
        return give_up(self, "cannot finish while paused:", ALL_UNSETTLED);
    if (!counted.has_work)
        return true;
    if (self->failing_since != 0 && now - self->failing_since >= LASTING &&
        json_object_size(busy) == 0)
        return give_up(self, "cannot finish:", FAILURES);
    if (now - self->last_activity >= STALL && !counted.awaits_clock)
        return give_up(self, "cannot finish, as nothing is happening:", ALL_UNSETTLED);
    if (self->run->sim != NULL && now - self->began >= PROJECTION_LIMIT)
        return give_up(self, "not finished after 90 simulated days:", ALL_UNSETTLED);
    return false;
}

static void note_activity(watch *self, engine_stats stats, GTimeSpan now)
{
    bool has_acted = stats.writes + stats.mutations != self->activity;
    self->activity = stats.writes + stats.mutations;
    self->last_activity = has_acted ? now : self->last_activity;
    self->calm_ticks = stats.quiet && !has_acted ? self->calm_ticks + 1 : 0;
    if (stats.failed == 0 || self->failing_since == 0)
        self->failing_since = stats.failed > 0 ? now : 0;
}

static bool has_ended(watch *self, GTimeSpan now)
{
    const GError *failure = session_failure(self->run);
    if (failure != NULL)
        return !fail(&self->error, ERROR_FAILED, "%s", failure->message);
    /* A watch has no limit of its own. One that another command has brought stops that command. */
    const char *excess = engine_exceeded_limit(self->run->running);
    if (excess != NULL && !self->options.for_ever)
        return !fail(&self->error, ERROR_LIMIT,
                     "stopped, as %s.\nRun the command again for a new plan.", excess);
    if (self->run->watches && is_reload_requested())
        return !fail(&self->error, ERROR_CANCELLED, "interrupted");
    if (is_interrupted(&self->error) || self->options.for_ever)
        return self->error != NULL;
    if (self->options.until != NULL && deletions_are_done(self))
        return true;

    engine_stats stats = engine_get_stats(self->run->running);
    note_activity(self, stats, now);

    /* One tick could fall between a change in the cloud or the store and the engine's seeing it. */
    bool is_calm = self->calm_ticks >= 2;
    bool has_stalled = now - self->last_activity >= STALL;
    if (is_calm && stats.unsettled == 0)
        return self->options.until == NULL || (has_stalled && give_up_on_finalizers(self));
    if (now - self->last_count < SECONDS(5) || !(is_calm || has_stalled || stats.failed > 0))
        return false;
    self->last_count = now;
    return ends_after_count(self, now);
}

static void look(watch *self)
{
    GTimeSpan now = loop_uptime(self->run->events);
    if (self->options.output != NULL && now - self->began > SECONDS(2))
        self->options.output->progress(self->run->groups, now - self->began, false);
    self->reconciles_at_tick = engine_get_stats(self->run->running).reconciles;
    self->has_ended = has_ended(self, now);
    if (!self->has_ended)
        mailbox_check(self->run->requests);
}

static void on_simulated_tick(void *data)
{
    watch *self = data;
    loop *events = self->run->events;
    look(self);
    GTimeSpan period =
        loop_uptime(events) - self->last_activity > MINUTES(5) ? MINUTES(1) : SECONDS(1);
    if (!self->has_ended)
        loop_schedule(events, &self->tick, self->options.for_ever ? TICK : period,
                      on_simulated_tick, self);
}

static bool is_spinning(watch *self)
{
    engine_stats stats = engine_get_stats(self->run->running);
    self->most_objects = MAX(self->most_objects, stats.objects);
    return stats.reconciles - self->reconciles_at_tick >
               MOST_RECONCILES + MOST_RECONCILES_PER_OBJECT * self->most_objects &&
           give_up(self, "cannot finish, as controllers keep undoing each other's writes:",
                   ALL_UNSETTLED);
}

/* Reconcilers that wake each other without pause stop the virtual clock, and with it the ticks. */
static void run_simulation(watch *self)
{
    loop_schedule(self->run->events, &self->tick, TICK, on_simulated_tick, self);
    for (guint steps = 1; !self->has_ended; steps++) {
        virtual_loop_step(self->run->events, G_MAXINT64);
        self->has_ended = self->has_ended || is_interrupted(&self->error) ||
                          (steps % STEPS_PER_LOOK == 0 && is_spinning(self));
    }
    loop_cancel(self->run->events, &self->tick);
}

bool run_until_converged(session *self, converge_options options, GError **error)
{
    GTimeSpan now = loop_uptime(self->events);
    watch watching = {self, options, now, now};
    session_start(self);
    watching.reconciles_at_tick = engine_get_stats(self->running).reconciles;
    if (self->sim != NULL)
        run_simulation(&watching);
    while (!watching.has_ended) {
        await_time(self->events, TICK);
        look(&watching);
    }

    if (options.output != NULL)
        options.output->progress(self->groups, loop_uptime(self->events) - now, true);
    if (watching.error != NULL)
        g_propagate_error(error, watching.error);
    return watching.error == NULL;
}

bool resume_change(session *self, change *made, const reporter *output, GError **error)
{
    converge_options options = {.output = output, .until = change_only_removes(made) ? made : NULL};
    if (!run_until_converged(self, options, error))
        return false;
    if (!change_has_later_stage(made))
        return true;
    if (!change_make(made, 1, self->events, self->objects, error))
        return false;
    if (output != NULL)
        output->stage_made(made, 1);
    /* Pruned groups take time to go, whereas the last objects of a deletion go at once. */
    options = (converge_options){.output = options.until == NULL ? output : NULL, .until = made};
    return run_until_converged(self, options, error);
}
