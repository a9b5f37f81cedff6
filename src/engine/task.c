/* When each object gets its pass, and the one place that owns retry policy. */
#include <stdlib.h>

#include "base/log.h"
#include "engine/internal.h"

enum {
    /* Beyond this, a pass would only queue writes that are stale by the time they are sent. */
    MOST_WRITES_IN_FLIGHT = 64,
    PASSES_PER_TURN = 64,
    QUIET_RETRIES = 5, /* Of a write that lost a race. */
};

#define LULL SECONDS(1)
#define WORKLOAD_PATIENCE SECONDS(1)
#define REST_PER_OBJECT_SCANNED 100 /* Microseconds. */
#define LONGEST_SLEEP MINUTES(10)   /* Bounds the harm of a jump in the wall clock. */

static GTimeSpan uptime(const engine *owner)
{
    return loop_uptime(owner->options.events);
}

static void join(GQueue *queue, GList *link, task *self)
{
    if (link->data == NULL) {
        link->data = self;
        g_queue_push_tail_link(queue, link);
    }
}

static void leave(GQueue *queue, GList *link)
{
    if (g_steal_pointer(&link->data) != NULL)
        g_queue_unlink(queue, link);
}

static void count_activity(task *self)
{
    bool is_active = self->run != NULL ||
                     (self->object != NULL &&
                      ((self->woken && !self->is_held) || self->pending || self->status_due != 0));
    self->engine->active += (size_t)is_active - (size_t)self->counted_active;
    self->counted_active = is_active;
}

static void set_verdict(task *self, verdict fresh)
{
    engine_stats *stats = &self->engine->stats;
    stats->unsettled +=
        (size_t)(fresh.state != VERDICT_SETTLED) - (size_t)(self->last.state != VERDICT_SETTLED);
    stats->failed +=
        (size_t)(fresh.state == VERDICT_FAILED) - (size_t)(self->last.state == VERDICT_FAILED);
    verdict old = self->last;
    self->last = fresh;
    self->last.reason = shared_text(fresh.reason);
    self->last.message = shared_text(fresh.message);
    shared_text_release(old.reason);
    shared_text_release(old.message);
}

static int compare_topics(const void *a, const void *b)
{
    topic first = *(const topic *)a, second = *(const topic *)b;
    return (first > second) - (first < second);
}

/* Touches only the difference, as thousands of objects can share one topic. */
static void resubscribe(task *self, topic *wanted, guint count)
{
    if (count > 0)
        qsort(wanted, count, sizeof *wanted, compare_topics);
    guint distinct = 0;
    for (guint i = 0; i < count; i++) {
        if (distinct == 0 || wanted[i] != wanted[distinct - 1])
            wanted[distinct++] = wanted[i];
    }

    multimap *subscribers = self->engine->subscribers;
    const topic *old = self->subscriptions;
    for (guint had = 0, has = 0; had < self->subscription_count || has < distinct;) {
        if (has == distinct || (had < self->subscription_count && old[had] < wanted[has])) {
            multimap_remove(subscribers, old[had++], self);
        } else if (had == self->subscription_count || wanted[has] < old[had]) {
            multimap_add(subscribers, wanted[has++], self);
        } else {
            had++;
            has++;
        }
    }
    g_free(self->subscriptions);
    self->subscriptions = g_memdup2(wanted, distinct * sizeof *wanted);
    self->subscription_count = distinct;
}

static void on_alarm(void *data)
{
    task *self = data;
    self->alarm = NULL;
    task_wake(self);
}

static void set_alarm(task *self, GTimeSpan at)
{
    if (self->alarm != NULL && self->alarm_at <= at)
        return;
    loop *events = self->engine->options.events;
    loop_cancel(events, &self->alarm);
    self->alarm_at = at;
    self->alarm = loop_after(events, MAX(at - loop_uptime(events), 0), on_alarm, self);
}

void task_wake(task *self)
{
    self->woken = true;
    count_activity(self);
    if (self->run != NULL || self->in_queue.data != NULL)
        return;
    GTimeSpan earliest = MAX(self->rests_until, self->is_held ? self->retry_at : 0);
    if (earliest > uptime(self->engine)) {
        set_alarm(self, earliest);
        return;
    }
    join(&self->engine->queue, &self->in_queue, self);
    engine_resume(self->engine);
}

static void on_lull(void *data)
{
    engine *owner = data;
    owner->lull = NULL;
    GTimeSpan left = owner->last_busy + LULL - uptime(owner);
    if (left > 0) {
        owner->lull = loop_after(owner->options.events, left, on_lull, owner);
        return;
    }
    while (owner->deferred.head != NULL) {
        task *self = owner->deferred.head->data;
        leave(&owner->deferred, &self->in_deferred);
        self->flush_status = true;
        task_wake(self);
    }
}

/* Whether this pass's status is left for a later one. */
static bool defers_status(task *self, GTimeSpan at_most)
{
    engine *owner = self->engine;
    GTimeSpan now = uptime(owner);
    GTimeSpan due = self->status_due != 0 ? MIN(self->status_due, now + at_most) : now + at_most;
    if (due <= now || self->flush_status)
        return false;

    self->status_due = due;
    set_alarm(self, due);
    join(&owner->deferred, &self->in_deferred, self);
    if (owner->lull == NULL)
        owner->lull = loop_after(owner->options.events, LULL, on_lull, owner);
    return true;
}

static void forget_failure(task *self)
{
    if (self->failure != NULL)
        self->woken = true; /* Its condition must go too. */
    g_clear_pointer(&self->failure, g_free);
    self->failures = 0;
    self->retry_at = 0;
}

static bool has_substance(const GPtrArray *effects)
{
    for (guint i = 0; i < effects->len; i++) {
        if (((const effect *)effects->pdata[i])->type != EFFECT_EVENT)
            return true;
    }
    return false;
}

static bool backs_off(task *self, const pass *p)
{
    int generation = p->own->generation + p->own->deleting;
    if (generation != self->failed_generation)
        self->retry_at = 0; /* An edit may be the fix. */
    self->failed_generation = generation;
    bool is_backing_off = self->retry_at > uptime(self->engine);
    if (is_backing_off)
        set_alarm(self, self->retry_at);
    return is_backing_off;
}

/* The effects to run, which may be none; or NULL if they must wait at the fence. */
static GPtrArray *choose_effects(task *self, pass *p)
{
    engine *owner = self->engine;
    bool is_backing_off = backs_off(self, p);
    GPtrArray *effects = g_ptr_array_new_with_free_func(effect_free);
    effect *status = pass_compile(p, is_backing_off || !pass_sure(p), effects);
    bool acts = has_substance(effects);
    if (acts && !fence_admits_effects(p)) {
        g_clear_pointer(&status, effect_free);
        g_ptr_array_unref(effects);
        return NULL;
    }
    if (acts)
        owner->last_busy = uptime(owner);
    else if (!is_backing_off && pass_sure(p) && (status == NULL || !self->is_held))
        forget_failure(self);

    if (status != NULL && defers_status(self, p->status_delay)) {
        effect_free(status);
    } else {
        if (status != NULL)
            g_ptr_array_add(effects, status);
        self->status_due = 0;
        leave(&owner->deferred, &self->in_deferred);
    }
    self->flush_status = false;
    if (!has_substance(effects))
        g_ptr_array_set_size(effects, 0);
    return effects;
}

static void conclude(task *self, pass *p, verdict result, GPtrArray *effects)
{
    engine *owner = self->engine;
    if (result.state == VERDICT_SETTLED && (effects->len > 0 || self->retry_at != 0))
        result = (verdict){
            .state = VERDICT_WAITING, .reason = "Writing", .message = "changes are being written"};
    if (result.state == VERDICT_SETTLED && !p->read_replies)
        g_clear_pointer(&self->replies, g_hash_table_unref);
    if (result.state == VERDICT_FAILED && g_strcmp0(result.reason, self->last.reason) != 0)
        log_line(LEVEL_INFO,
                 arena_text(p->memory, object_title(p->own->kind, p->own->namespace, p->own->name)),
                 "%s: %s", result.reason, result.message);

    set_verdict(self, result);
    if (owner->options.observer.passed != NULL)
        owner->options.observer.passed(owner->options.observer.data, p->own, result);
    if (effects->len > 0)
        run_start(self, effects);
    else
        g_ptr_array_unref(effects);
}

static void run_pass(task *self)
{
    engine *owner = self->engine;
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GArray) subscriptions = g_array_sized_new(false, false, sizeof(topic), 16);
    g_autoptr(GArray) intents = intents_new();
    g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
    const object_meta *stored = entry_open(memory, self->object);
    const api_kind *kind = self->controller->kind;
    pass p = {
        .engine = owner,
        .task = self,
        .memory = memory,
        .now = loop_now(owner->options.events),
        .own = object_draft(memory, stored),
        .own_as_read = stored,
        .own_written = stored->tree,
        .subscriptions = subscriptions,
        .sites = sites,
        .intents = intents,
    };
    self->woken = false;
    loop_cancel(owner->options.events, &self->alarm);
    owner->stats.passes++;

    verdict result = {VERDICT_PENDING};
    if (pass_table(&p, owner->home, kind) != NULL && fence_enter(&p))
        result = self->controller->reconcile(&p, p.own);
    else
        p.pending = true;
    /* A reconciler that has looked at the failure can say more about it than pass_conclude. */
    if (p.pending || result.state != VERDICT_FAILED)
        result = pass_conclude(&p, result);

    GPtrArray *effects = result.state != VERDICT_PENDING ? choose_effects(self, &p) : NULL;
    self->pending = effects == NULL;
    if (self->pending) /* It keeps the answers that it did not get as far as asking for. */
        g_array_append_vals(subscriptions, self->subscriptions, self->subscription_count);
    resubscribe(self, (topic *)(void *)subscriptions->data, subscriptions->len);
    if (p.alarm != 0)
        set_alarm(self, uptime(owner) + MIN(p.alarm - p.now, LONGEST_SLEEP));
    if (!self->pending) {
        self->live_read_asked = 0;
        self->rests_until =
            uptime(owner) + (GTimeSpan)(p.scanned / 8 * 8) * REST_PER_OBJECT_SCANNED;
        conclude(self, &p, result, effects);
    }
    if (self->woken)
        task_wake(self);
    count_activity(self);
}

static bool has_work(const engine *owner)
{
    return owner->queue.head != NULL && owner->writes_in_flight < MOST_WRITES_IN_FLIGHT &&
           owner->pause == NULL;
}

static void take_turn(void *data)
{
    engine *owner = data;
    for (int i = 0; i < PASSES_PER_TURN && has_work(owner); i++) {
        task *next = owner->queue.head->data;
        leave(&owner->queue, &next->in_queue);
        if (next->run == NULL) /* It may have woken itself just before its effects began. */
            run_pass(next);
    }
    owner->turn = NULL;
    engine_resume(owner);
}

void engine_resume(engine *self)
{
    if (self->turn == NULL && has_work(self))
        self->turn = loop_after(self->options.events, 0, take_turn, self);
}

static void end_pause(void *data)
{
    engine *owner = data;
    owner->pause = NULL;
    engine_resume(owner);
}

/* Workload clusters hold passes back too, but only briefly: one that hangs must not stop all. */
void engine_note_request(engine *self, const site *to)
{
    if (to == self->home) {
        self->writes_in_flight++;
    } else if (++self->workload_writes % MOST_WRITES_IN_FLIGHT == 0 && self->pause == NULL) {
        self->paused_at_writes = self->workload_writes;
        self->pause = loop_after(self->options.events, WORKLOAD_PATIENCE, end_pause, self);
    }
}

void engine_note_reply(engine *self, const site *from)
{
    if (from == self->home)
        self->writes_in_flight--;
    else if (--self->workload_writes < self->paused_at_writes)
        loop_cancel(self->options.events, &self->pause);
    engine_resume(self);
}

/* A race that was lost is no failure to report, so its object only waits. */
static void back_off(task *self, run_outcome outcome)
{
    GTimeSpan now = uptime(self->engine);
    self->failures++;
    self->is_held = outcome.failed->is_own_status;
    if (outcome.was_stale) {
        int repeats = self->failures - QUIET_RETRIES;
        self->retry_at =
            repeats > 0 ? now + backoff_after(repeats, MILLISECONDS(100), SECONDS(2)) : 0;
        self->is_held = repeats > 0;
        return;
    }
    self->retry_at = now + backoff_after(self->failures, MILLISECONDS(500), MINUTES(5));
    if (!self->is_held || self->failure == NULL) {
        g_free(self->failure);
        self->failure =
            g_strdup_printf("%s: %s", outcome.failed->description, outcome.failed->error->message);
    }
    if (self->is_held)
        set_verdict(self, verdict_write_failed(self->failure));
}

void task_run_ended(task *self, run_outcome outcome)
{
    self->run = NULL;
    if (self->object == NULL) {
        task_free(self);
        return;
    }
    if (outcome.failed != NULL) {
        back_off(self, outcome);
    } else {
        if (!outcome.only_status || self->is_held)
            forget_failure(self);
        self->is_held = false;
    }

    const summary *object = &self->object->summary;
    engine_publish(self->engine, table_topic(self->object->table, FACET_WRITING, object->namespace,
                                             object->name));
    /* A patch that the store ignores would otherwise be sent for ever. */
    if (!outcome.changed_nothing || self->woken)
        task_wake(self);
    /* Its objects are still at hand as trees, so it goes before those that have yet to begin. */
    if (self->in_queue.data != NULL && outcome.failed == NULL) {
        g_queue_unlink(&self->engine->queue, &self->in_queue);
        g_queue_push_head_link(&self->engine->queue, &self->in_queue);
    }
    count_activity(self);
}

static void free_reply(void *data)
{
    answer *reply = data;
    json_decref(reply->value);
    if (reply->error != NULL)
        g_error_free((GError *)reply->error);
    g_free(reply);
}

void task_keep_reply(task *self, const char *key, answer reply)
{
    if (self->replies == NULL)
        self->replies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_reply);
    json_incref(reply.value);
    reply.error = reply.error != NULL ? g_error_copy(reply.error) : NULL;
    g_hash_table_replace(self->replies, g_strdup(key), g_memdup2(&reply, sizeof reply));
}

task *task_new(engine *owner, entry *object, const controller *by)
{
    task *self = g_new(task, 1);
    *self = (task){.engine = owner, .object = object, .controller = by};
    set_verdict(self, (verdict){VERDICT_PENDING});
    owner->stats.objects++;
    return self;
}

void task_free(task *self)
{
    engine *owner = self->engine;
    owner->stats.objects -= self->object != NULL;
    self->object = NULL;
    resubscribe(self, NULL, 0);
    leave(&owner->queue, &self->in_queue);
    leave(&owner->deferred, &self->in_deferred);
    loop_cancel(owner->options.events, &self->alarm);
    set_verdict(self, verdict_settled());
    count_activity(self);
    if (self->run != NULL)
        return;

    g_clear_pointer(&self->replies, g_hash_table_unref);
    json_decref(self->notes);
    fence_free(self->fence);
    g_free(self->failure);
    g_free(self);
}
