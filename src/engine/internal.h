/* What the engine's files share. An informer's change requeues the items that subscribe to it
 * (work_queue.c). A reconcile reads (reconcile.c) and records intents, which are compiled into
 * effects (intent.c). These run as a batch (effect_batch.c), and the item is not reconciled again
 * until the cache shows them (barrier.c). */
#pragma once
#include "engine/cluster_cache.h"
#include "engine/engine.h"
#include "engine/rehearsal.h"
#include "engine/removal_limit.h"

typedef struct effect_batch effect_batch;
typedef struct fence fence;

/* The work queue's state for one object that has a controller. */
struct queue_item {
    engine *engine;
    cache_entry *object; /* NULL once the object is gone; the item then ends with its batch. */
    const controller *controller;
    watch_key *subscriptions; /* Sorted. */
    guint subscription_count;

    GList in_queue, in_deferred; /* `data` is set while it is a member. */
    effect_batch *batch;         /* Effects under way, or waiting for the cache to show them. */
    timer *alarm;
    GTimeSpan alarm_at;
    GTimeSpan rests_until;     /* Rate-limits an object that scans many others. */
    GTimeSpan status_due;      /* When a deferred status must be written; or 0. */
    GTimeSpan live_read_asked; /* When it began to wait for a live list of Nodes; or 0. */
    bool woken, pending, flush_status;
    bool counted_active;
    bool is_stopped; /* At a mutation that a read-only engine does not send. */

    reconcile_result last; /* Its strings are interned. */
    char *failure;
    int failures, failed_generation;
    GTimeSpan retry_at;
    bool is_held; /* Not reconciled until `retry_at`, as even its status cannot be written. */
    json_t *scratch;
    GHashTable *replies;
    fence *fence; /* Set for a Cluster. */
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
    GQueue batches; /* The items that have one. */
    removal_limits limits;
    json_t *removals; /* A ledger for each limited group, by UID. */
    char *exceeded_limit;

    GQueue queue, deferred;
    timer *turn, *lull, *sweep;
    GTimeSpan last_busy;
    guint writes_in_flight; /* To the home store. */
    guint workload_writes, paused_at_writes;
    timer *pause; /* Nothing is reconciled while it is set. */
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
    guint parallel_group; /* Adjacent effects of one group run concurrently. */
    bool tolerant;
    bool is_own_status;
    const char *reply_key;
    const char *description;

    cluster_cache *cache;
    store_request request;
    guint64 version; /* The resourceVersion that the reconcile read. */
    bool guarded;    /* The patch requires that version, or the one that `after` left. */
    const struct effect *after;

    service *service;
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
    GHashTable *caches; /* The cluster cache of each record from a workload cluster. */
    size_t scanned;
    instant alarm;
    bool pending;
    reconcile_result refusal; /* Unless it is settled, only the status is written. */
    json_t *permits;
    json_t *removals, *exempt;   /* See removal_limit.c. */
    reconcile_result over_limit; /* Unless it is settled, a removal has been left out. */
    fence *fence;                /* The fence of the object's Cluster, or NULL. */
    bool read_replies;

    GArray *intents;
    guint parallel_group;
    bool independent;
    GTimeSpan status_delay;

    group_observation *observation;
    bool discards_effects;
};

/* engine.c */
/* Requeues the items that subscribe to `changed`. */
void engine_publish(engine *self, watch_key changed);
bool engine_has_subscribers(const engine *self, watch_key wanted);

/* For informers. `tree` is NULL when only the version moved. A gone entry is freed afterwards. */
void engine_note_change(engine *self, cache_entry *object, const json_t *tree, bool gone);
void engine_note_synced(engine *self, const informer *source);

const controller *controller_of(const engine *self, const api_kind *kind);
service *engine_service(const engine *self, const char *name);
void engine_close_cache(engine *self, cluster_cache *cache);

/* work_queue.c */
queue_item *queue_item_new(engine *owner, cache_entry *object, const controller *by);
void queue_item_free(queue_item *self);
void queue_item_wake(queue_item *self);
void queue_item_keep_reply(queue_item *self, const char *key, query_result reply);

/* Count a batch's requests to a store. Reconciles wait while too many are in flight. */
void engine_note_request(engine *self, const cluster_cache *to);
void engine_note_reply(engine *self, const cluster_cache *from);

typedef struct {
    const effect *failed; /* NULL if all went well. */
    bool was_stale;       /* It failed on a stale read, and the cache has caught up since. */
    bool changed_nothing;
    bool only_status;
} batch_outcome;

void queue_item_batch_ended(queue_item *self, batch_outcome outcome);

/* reconcile.c */
reconcile_result result_write_failed(const char *message);

/* Replaces `*held` with a copy of `result` whose strings are interned. */
void result_intern(reconcile_result *held, reconcile_result result);

void ctx_refuse(reconcile_context *ctx, reconcile_result why);
void ctx_subscribe(reconcile_context *ctx, watch_key wanted);
informer *ctx_informer(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind);
const summary *ctx_peek_at(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                           const char *name);
summary_list ctx_scan_index(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                            informer_index about, const char *value);
query_result ctx_read_live(reconcile_context *ctx, cluster_cache *cache, live_read wanted,
                           GTimeSpan period, bool optional);
const void *ctx_decode(reconcile_context *ctx, cluster_cache *cache, const api_kind *kind,
                       json_t *tree);

/* intent.c */
GArray *intents_new(void);
void ctx_add_effect(reconcile_context *ctx, effect wanted);

/* Appends the reconcile's effects to `effects`, and returns the patch of its own status, if any. */
effect *ctx_compile(reconcile_context *ctx, bool only_status, GPtrArray *effects);

/* effect_batch.c: takes over `effects`, sets the item's `batch`, and ends by calling
 * queue_item_batch_ended. */
void effect_batch_start(queue_item *item, GPtrArray *effects);
writes_under_way effect_batch_writes(const effect_batch *self);
void effect_batch_abandon(effect_batch *self);
void effect_free(void *data);

/* barrier.c: keeps a batch from ending until the cache shows a write. */
typedef struct {
    informer *informer;
    const char *namespace, *name;
    guint64 version;  /* Wait for this version, */
    const char *uid;  /* or if set, for that object to go, */
    bool or_deleting; /* or to be on its way. */
} expectation;

typedef struct barrier barrier;

/* NULL if the expectation is met already. Otherwise effect_batch_barrier_lifted is called when it
 * is, unless the barrier is freed first. */
barrier *barrier_raise(engine *owner, effect_batch *held, expectation expected);
void barrier_free(barrier *self);
void barriers_check(engine *owner, const cache_entry *changed);

/* For an informer that has relisted or, with `force`, one that is about to be freed. */
void barriers_check_informer(engine *owner, const informer *source, bool force);
void effect_batch_barrier_lifted(effect_batch *self, barrier *lifted);

/* fence.c */
void fence_free(fence *self);

/* False if the reconcile must wait. Behind a closed fence it runs, but writes only its status. */
bool fence_enter(reconcile_context *ctx);

/* Call before recording a create, a delete or a mutation. */
void fence_check_change(reconcile_context *ctx);

/* For a reconcile that writes more than its status. False if it must wait. */
bool fence_admits_effects(reconcile_context *ctx);

/* orphan.c */
reconcile_result orphan_reconcile(reconcile_context *ctx, const controller *by);

/* removal_limit.c */

/* Subscribes to nothing, as every Machine would otherwise wake for each status of its group. */
const object_meta *ctx_find_unwatched(reconcile_context *ctx, const api_kind *kind,
                                      const char *name);

/* The last in the chain of controlling owners, or NULL if the object belongs to no group. */
const object_meta *ctx_group_of(reconcile_context *ctx, const object_meta *object);

bool removal_limit_freezes(reconcile_context *ctx);

/* Counts the deletion of a Machine, or of its infrastructure. False if it must be left out. */
bool removal_limit_admits(reconcile_context *ctx, const object_meta *object);

/* For a reconcile whose effects are about to run. */
void removal_limit_commit(reconcile_context *ctx);

/* workload.c */
GHashTable *workloads_new(void);
void workloads_sweep(engine *self);
