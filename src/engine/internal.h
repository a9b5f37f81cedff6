/* What the engine's own files share. */
#pragma once
#include "engine/cluster_cache.h"
#include "engine/engine.h"

typedef struct effect_batch effect_batch;
typedef struct fence fence;

/* An object with a controller, and where it stands with the queue. */
struct queue_item {
    engine *engine;
    cache_entry *object; /* NULL once the object is gone; the task then ends with its run. */
    const controller *controller;
    watch_key *subscriptions; /* Sorted. */
    guint subscription_count;

    GList in_queue, in_deferred; /* `data` is set while it is a member. */
    effect_batch *batch;         /* Effects under way, or waiting for the cache to show them. */
    timer *alarm;
    GTimeSpan alarm_at;
    GTimeSpan rests_until;     /* Coalesces the passes of an object that scans many. */
    GTimeSpan status_due;      /* Of a deferred status; 0 when there is none. */
    GTimeSpan live_read_asked; /* By the first of the passes that have been pending since; or 0. */
    bool woken, pending, flush_status;
    bool counted_active;

    reconcile_result last; /* Its strings are interned. */
    char *failure;
    int failures, failed_generation;
    GTimeSpan retry_at;
    bool is_held; /* No pass at all until `retry_at`, as not even a status can be written. */
    json_t *scratch;
    GHashTable *replies;
    fence *fence; /* Of a Cluster. */
};

struct engine {
    engine_options options;
    GPtrArray *controllers;
    cluster_cache *home;
    queries *queries;
    multimap *subscribers;
    multimap *barriers;
    GHashTable *workloads;     /* By "namespace/name". */
    GHashTable *shared_caches; /* By the store that `workload_for` gave. */
    bool is_fenced;
    GQueue batches;

    GQueue queue, deferred;
    timer *turn, *lull, *sweep;
    GTimeSpan last_busy;
    guint writes_in_flight; /* To the home store. */
    guint workload_writes, paused_at_writes;
    timer *pause; /* No pass runs while it is set. */
    size_t active;
    engine_stats stats;
};

typedef enum {
    EFFECT_STORE,
    EFFECT_MUTATION,
    EFFECT_EVENT,
} effect_type;

typedef struct effect {
    effect_type type;
    guint parallel_group; /* Neighbours with the same one run side by side. */
    bool tolerant;
    bool is_own_status;
    const char *reply_key;
    const char *description;

    cluster_cache *cache;
    store_request request;
    guint64 version; /* Of the object as the pass saw it. */
    bool guarded;    /* The patch holds only at that version, or at what `after` left. */
    const struct effect *after;

    service *service;
    const char *action; /* Interned. */
    watch_key outdates[3];

    effect_batch *batch;
    int attempts;
    GError *error;
} effect;

struct reconcile_context {
    engine *engine;
    queue_item *item;
    arena *memory;
    instant now;
    object_meta *obj;
    const object_meta *obj_as_read;
    const json_t *obj_written; /* The object as of the last checkpoint. */
    const effect *obj_patch;

    GArray *subscriptions;
    GHashTable *caches; /* Of the records that it has read. */
    size_t scanned;
    instant alarm;
    bool pending;
    reconcile_result refusal; /* Unless it is settled, the pass writes only its own status. */
    json_t *permits;
    fence *fence; /* Around its object, if there is one. */
    bool read_replies;

    GArray *intents;
    guint parallel_group;
    bool independent;
    GTimeSpan status_delay;
};

/* engine.c */
informer_listener engine_listener(engine *self);
void engine_publish(void *self, watch_key changed);
bool engine_has_subscribers(void *self, watch_key wanted);
const controller *controller_of(const engine *self, const api_kind *kind);
service *engine_service(const engine *self, const char *name);
void engine_close_cache(engine *self, cluster_cache *cache);

/* task.c */
queue_item *queue_item_new(engine *owner, cache_entry *object, const controller *by);
void queue_item_free(queue_item *self);
void queue_item_wake(queue_item *self);
void queue_item_keep_reply(queue_item *self, const char *key, query_result reply);
void engine_resume(engine *self);

/* Around each request of a run to a store. Passes wait while too many are unanswered. */
void engine_note_request(engine *self, const cluster_cache *to);
void engine_note_reply(engine *self, const cluster_cache *from);

typedef struct {
    const effect *failed; /* NULL if all went well. */
    bool was_stale;       /* It failed because the pass saw an old state, which is over now. */
    bool changed_nothing;
    bool only_status;
} batch_outcome;

void queue_item_batch_ended(queue_item *self, batch_outcome outcome);

/* pass.c */
reconcile_result result_write_failed(const char *message);
void ctx_refuse(reconcile_context *ctx, reconcile_result why);
void ctx_subscribe(reconcile_context *ctx, watch_key wanted);
informer *ctx_informer(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind);
const summary *ctx_peek_at(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                           const char *name);
summary_list ctx_scan_key_at(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                             const char *key);
query_result ctx_read_live(reconcile_context *ctx, cluster_cache *cache, live_read wanted,
                           GTimeSpan period, bool optional);
const void *ctx_decode(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                       json_t *tree);
const char *secret_value(reconcile_context *ctx, const json_t *secret, const char *key,
                         size_t *length);

/* intent.c */
GArray *intents_new(void);
void ctx_add_effect(reconcile_context *ctx, effect wanted);

/* Appends the pass's effects to `effects`, and returns the patch of its own status, if any. */
effect *ctx_compile(reconcile_context *ctx, bool only_status, GPtrArray *effects);

/* run.c: takes over `effects`, sets the task's `batch`, and ends with queue_item_batch_ended. */
void effect_batch_start(queue_item *by, GPtrArray *effects);
queue_item *effect_batch_item(const effect_batch *self);
writes_under_way effect_batch_writes(const effect_batch *self);
void effect_batch_abandon(effect_batch *self);
void effect_free(void *data);

/* barrier.c: holds a run until the cache shows a write. */
typedef struct {
    informer *informer;
    const char *namespace, *name;
    guint64 version;  /* Wait for this version, */
    const char *uid;  /* or if set, for that object to go, */
    bool or_deleting; /* or to be on its way. */
} expectation;

typedef struct barrier barrier;

/* NULL if it holds already. Otherwise effect_batch_barrier_lifted follows, unless the barrier is
 * freed. */
barrier *barrier_raise(engine *owner, effect_batch *held, expectation expected);
void barrier_free(barrier *self);
void barriers_check(engine *owner, const cache_entry *changed);

/* For a table that has been listed again, or with `force`, one that is going. */
void barriers_check_informer(engine *owner, const informer *source, bool force);
void effect_batch_barrier_lifted(effect_batch *self, barrier *lifted);

/* fence.c */
void fence_free(fence *self);

/* False if the pass must wait. A closed fence lets it run, and refuses it. */
bool fence_enter(reconcile_context *ctx);

/* Before anything is created, deleted, or changed in a cloud. */
void fence_check_change(reconcile_context *ctx);

/* For a pass that writes more than its status. False if it must wait. */
bool fence_admits_effects(reconcile_context *ctx);

/* workload.c */
GHashTable *workloads_new(void);
void workloads_sweep(engine *self);
