/* The work queue: when each object is reconciled, and how failed writes are retried. */
#include <stdlib.h>

#include "base/log.h"
#include "engine/internal.h"

enum {
    /* With more, a reconcile would only queue writes that are stale when they are sent. */
    MOST_WRITES_IN_FLIGHT = 64,
    RECONCILES_PER_TURN = 64,
    QUIET_RETRIES = 5, /* Conflicts that are retried without a back-off. */
};

#define LULL SECONDS(1)
#define WORKLOAD_PATIENCE SECONDS(1)
#define REST_PER_OBJECT_SCANNED 100 /* Microseconds. */
#define LONGEST_SLEEP MINUTES(10)   /* Bounds the harm of a jump in the wall clock. */

static void resume(void *data);

static GTimeSpan uptime(const engine *owner)
{
    return loop_uptime(owner->options.events);
}

static void join(GQueue *queue, GList *link, queue_item *self)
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

static void count_activity(queue_item *self)
{
    bool is_active = self->batch != NULL ||
                     (self->object != NULL &&
                      ((self->woken && !self->is_held) || self->pending || self->status_due != 0));
    self->engine->active += (size_t)is_active - (size_t)self->counted_active;
    self->counted_active = is_active;
}

static void set_result(queue_item *self, reconcile_result result)
{
    engine_stats *stats = &self->engine->stats;
    stats->unsettled +=
        (size_t)(result.state != RESULT_SETTLED) - (size_t)(self->last.state != RESULT_SETTLED);
    stats->failed +=
        (size_t)(result.state == RESULT_FAILED) - (size_t)(self->last.state == RESULT_FAILED);
    result_intern(&self->last, result);
}

static int compare_watch_keys(const void *a, const void *b)
{
    watch_key first = *(const watch_key *)a, second = *(const watch_key *)b;
    return (first > second) - (first < second);
}

/* Touches only the difference, as thousands of objects can share one watch key. */
static void resubscribe(queue_item *self, watch_key *wanted, guint count)
{
    if (count > 0)
        qsort(wanted, count, sizeof *wanted, compare_watch_keys);
    guint distinct = 0;
    for (guint i = 0; i < count; i++) {
        if (distinct == 0 || wanted[i] != wanted[distinct - 1])
            wanted[distinct++] = wanted[i];
    }

    multimap *subscribers = self->engine->subscribers;
    const watch_key *old = self->subscriptions;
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

static void on_alarm(void *self)
{
    queue_item_wake(self);
}

static void set_alarm(queue_item *self, GTimeSpan at)
{
    if (self->alarm != NULL && self->alarm_at <= at)
        return;
    loop *events = self->engine->options.events;
    self->alarm_at = at;
    loop_schedule(events, &self->alarm, MAX(at - loop_uptime(events), 0), on_alarm, self);
}

void queue_item_wake(queue_item *self)
{
    self->woken = !self->is_stopped;
    count_activity(self);
    if (self->is_stopped || self->batch != NULL || self->in_queue.data != NULL)
        return;
    GTimeSpan earliest = MAX(self->rests_until, self->is_held ? self->retry_at : 0);
    if (earliest > uptime(self->engine)) {
        set_alarm(self, earliest);
        return;
    }
    join(&self->engine->queue, &self->in_queue, self);
    resume(self->engine);
}

static void on_lull(void *data)
{
    engine *owner = data;
    GTimeSpan left = owner->last_busy + LULL - uptime(owner);
    if (left > 0) {
        loop_schedule(owner->options.events, &owner->lull, left, on_lull, owner);
        return;
    }
    while (owner->deferred.head != NULL) {
        queue_item *self = owner->deferred.head->data;
        leave(&owner->deferred, &self->in_deferred);
        self->flush_status = true;
        queue_item_wake(self);
    }
}

/* Whether this status is left for a later reconcile to write. */
static bool defers_status(queue_item *self, GTimeSpan at_most)
{
    engine *owner = self->engine;
    GTimeSpan now = uptime(owner);
    GTimeSpan due = self->status_due != 0 ? MIN(self->status_due, now + at_most) : now + at_most;
    if (due <= now || self->flush_status || owner->options.rehearse != NULL)
        return false;

    self->status_due = due;
    set_alarm(self, due);
    join(&owner->deferred, &self->in_deferred, self);
    loop_ensure(owner->options.events, &owner->lull, LULL, on_lull, owner);
    return true;
}

static void forget_failure(queue_item *self)
{
    if (self->failure != NULL)
        self->woken = true; /* The failure must leave its conditions too. */
    g_clear_pointer(&self->failure, g_free);
    self->failures = 0;
    self->retry_at = 0;
}

static bool has_substance(const GPtrArray *effects)
{
    array_each(const effect, each, effects) {
        if (each->type != EFFECT_EVENT)
            return true;
    }
    return false;
}

static bool backs_off(queue_item *self, const reconcile_context *ctx)
{
    int generation = ctx->obj->generation + ctx->obj->deleting;
    if (generation != self->failed_generation)
        self->retry_at = 0; /* An edit may be the fix. */
    self->failed_generation = generation;
    bool is_backing_off = self->retry_at > uptime(self->engine);
    if (is_backing_off)
        set_alarm(self, self->retry_at);
    return is_backing_off;
}

/* The effects to run, which may be none; or NULL if they must wait at the fence. */
static GPtrArray *choose_effects(queue_item *self, reconcile_context *ctx)
{
    engine *owner = self->engine;
    bool is_backing_off = backs_off(self, ctx);
    GPtrArray *effects = g_ptr_array_new_with_free_func(effect_free);
    if (ctx->discards_effects)
        return effects;
    effect *status = ctx_compile(ctx, is_backing_off || !ctx_reads_complete(ctx), effects);
    bool acts = has_substance(effects);
    if (acts && !fence_admits_effects(ctx)) {
        g_clear_pointer(&status, effect_free);
        g_ptr_array_unref(effects);
        return NULL;
    }
    if (!is_backing_off && ctx_reads_complete(ctx))
        removal_limit_commit(ctx);
    if (acts)
        owner->last_busy = uptime(owner);
    else if (!is_backing_off && ctx_reads_complete(ctx) && (status == NULL || !self->is_held))
        forget_failure(self);

    if (status != NULL && defers_status(self, ctx->status_delay)) {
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

static void conclude(queue_item *self, reconcile_context *ctx, reconcile_result result,
                     GPtrArray *effects)
{
    engine *owner = self->engine;
    if (result.state == RESULT_SETTLED && (effects->len > 0 || self->retry_at != 0))
        result = (reconcile_result){
            .state = RESULT_WAITING, .reason = "Writing", .message = "changes are being written"};
    if (result.state == RESULT_SETTLED && !ctx->read_replies)
        g_clear_pointer(&self->replies, g_hash_table_unref);
    if (result.state == RESULT_FAILED && g_strcmp0(result.reason, self->last.reason) != 0)
        log_line(LEVEL_INFO,
                 arena_text(ctx->memory,
                            object_title(ctx->obj->kind, ctx->obj->namespace, ctx->obj->name)),
                 "%s: %s", result.reason, result.message);

    set_result(self, result);
    if (owner->options.observer.reconciled != NULL)
        owner->options.observer.reconciled(owner->options.observer.data, ctx->obj, result);
    if (effects->len > 0)
        effect_batch_start(self, effects);
    else
        g_ptr_array_unref(effects);
}

static void reconcile_item(queue_item *self)
{
    engine *owner = self->engine;
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GArray) subscriptions = g_array_sized_new(false, false, sizeof(watch_key), 16);
    g_autoptr(GArray) intents = intents_new();
    g_autoptr(GHashTable) caches = g_hash_table_new(NULL, NULL);
    const object_meta *stored = cache_entry_open(memory, self->object);
    const api_kind *kind = self->controller->kind;
    reconcile_context ctx = {
        .engine = owner,
        .item = self,
        .memory = memory,
        .now = loop_now(owner->options.events),
        .obj = object_draft(memory, stored),
        .obj_as_read = stored,
        .obj_written = stored->tree,
        .subscriptions = subscriptions,
        .caches = caches,
        .intents = intents,
    };
    self->woken = false;
    loop_cancel(owner->options.events, &self->alarm);
    owner->stats.reconciles++;

    reconcile_result result = {RESULT_PENDING};
    const engine_options *options = &owner->options;
    if (removal_limit_freezes(&ctx))
        result = result_settled();
    else if (ctx_informer(&ctx, owner->home, kind) == NULL || !fence_enter(&ctx))
        ctx.pending = true;
    else if (options->rehearse != NULL)
        result = options->rehearse(options->observer.data, &ctx, self->controller, ctx.obj);
    else if (asks_to_orphan(ctx.obj) && !self->controller->keeps_fence)
        result = orphan_reconcile(&ctx, self->controller);
    else
        result = self->controller->reconcile(&ctx, ctx.obj);
    /* A reconciler that has looked at the failure can say more about it than ctx_conclude. */
    if (ctx.pending || result.state != RESULT_FAILED)
        result = ctx_conclude(&ctx, result);

    GPtrArray *effects = result.state != RESULT_PENDING ? choose_effects(self, &ctx) : NULL;
    self->pending = effects == NULL;
    if (self->pending) /* Queries that it did not reach this time must stay subscribed. */
        g_array_append_vals(subscriptions, self->subscriptions, self->subscription_count);
    resubscribe(self, (watch_key *)(void *)subscriptions->data, subscriptions->len);
    if (ctx.alarm != 0)
        set_alarm(self, uptime(owner) + MIN(ctx.alarm - ctx.now, LONGEST_SLEEP));
    if (effects != NULL) {
        self->live_read_asked = 0;
        if (options->rehearse == NULL)
            self->rests_until =
                uptime(owner) + (GTimeSpan)(ctx.scanned / 8 * 8) * REST_PER_OBJECT_SCANNED;
        conclude(self, &ctx, result, effects);
    }
    if (self->woken)
        queue_item_wake(self);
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
    for (int i = 0; i < RECONCILES_PER_TURN && has_work(owner); i++) {
        queue_item *next = owner->queue.head->data;
        leave(&owner->queue, &next->in_queue);
        /* It may have woken itself just before its effects began. */
        if (next->batch == NULL && !next->is_stopped)
            reconcile_item(next);
    }
    owner->turn = NULL;
    resume(owner);
}

static void resume(void *data)
{
    engine *self = data;
    if (self->turn == NULL && has_work(self))
        self->turn = loop_after(self->options.events, 0, take_turn, self);
}

/* Requests to workload clusters also hold reconciles back, but only briefly, so that one cluster
 * that hangs does not stop the others. */
void engine_note_request(engine *self, const cluster_cache *to)
{
    if (to == self->home) {
        self->writes_in_flight++;
    } else if (++self->workload_writes % MOST_WRITES_IN_FLIGHT == 0 && self->pause == NULL) {
        self->paused_at_writes = self->workload_writes;
        loop_schedule(self->options.events, &self->pause, WORKLOAD_PATIENCE, resume, self);
    }
}

void engine_note_reply(engine *self, const cluster_cache *from)
{
    if (from == self->home)
        self->writes_in_flight--;
    else if (--self->workload_writes < self->paused_at_writes)
        loop_cancel(self->options.events, &self->pause);
    resume(self);
}

/* A write that failed on a stale read is retried, but not reported as a failure. */
static void back_off(queue_item *self, batch_outcome outcome)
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
        set_result(self, result_write_failed(self->failure));
}

void queue_item_batch_ended(queue_item *self, batch_outcome outcome)
{
    self->batch = NULL;
    if (self->object == NULL) {
        queue_item_free(self);
        return;
    }
    if (outcome.failed != NULL) {
        back_off(self, outcome);
    } else {
        if (!outcome.only_status || self->is_held)
            forget_failure(self);
        self->is_held = false;
    }

    engine_publish(self->engine, cache_entry_watch_key(self->object, INDEX_WRITING));
    /* A patch that the store ignores would otherwise be sent for ever. */
    if (!outcome.changed_nothing || self->woken)
        queue_item_wake(self);
    /* The objects that it read are still decoded, so it goes to the front of the queue. */
    if (self->in_queue.data != NULL && outcome.failed == NULL) {
        g_queue_unlink(&self->engine->queue, &self->in_queue);
        g_queue_push_head_link(&self->engine->queue, &self->in_queue);
    }
    count_activity(self);
}

static void free_reply(void *reply)
{
    query_result_clear(reply);
    g_free(reply);
}

void queue_item_keep_reply(queue_item *self, const char *key, query_result reply)
{
    if (self->replies == NULL)
        self->replies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_reply);
    reply = query_result_copy(reply);
    g_hash_table_replace(self->replies, g_strdup(key), g_memdup2(&reply, sizeof reply));
}

queue_item *queue_item_new(engine *owner, cache_entry *object, const controller *by)
{
    queue_item *self = g_new(queue_item, 1);
    *self = (queue_item){.engine = owner, .object = object, .controller = by};
    set_result(self, (reconcile_result){RESULT_PENDING});
    owner->stats.objects++;
    return self;
}

void queue_item_free(queue_item *self)
{
    engine *owner = self->engine;
    owner->stats.objects -= self->object != NULL;
    self->object = NULL;
    resubscribe(self, NULL, 0);
    leave(&owner->queue, &self->in_queue);
    leave(&owner->deferred, &self->in_deferred);
    loop_cancel(owner->options.events, &self->alarm);
    set_result(self, result_settled());
    count_activity(self);
    if (self->batch != NULL)
        return;

    g_clear_pointer(&self->replies, g_hash_table_unref);
    json_decref(self->scratch);
    fence_free(self->fence);
    g_free(self->failure);
    g_free(self);
}
