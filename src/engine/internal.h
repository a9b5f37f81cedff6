/* What the engine's own files share. */
#pragma once
#include "engine/engine.h"
#include "engine/site.h"

typedef struct run run;
typedef struct fence fence;

/* An object with a controller, and where it stands with the queue. */
struct task {
    engine *engine;
    entry *object; /* NULL once the object is gone; the task then ends with its run. */
    const controller *controller;
    topic *subscriptions; /* Sorted. */
    guint subscription_count;

    GList in_queue, in_deferred; /* `data` is set while it is a member. */
    run *run;                    /* Effects under way, or waiting for the cache to show them. */
    timer *alarm;
    GTimeSpan alarm_at;
    GTimeSpan rests_until;     /* Coalesces the passes of an object that scans many. */
    GTimeSpan status_due;      /* Of a deferred status; 0 when there is none. */
    GTimeSpan live_read_asked; /* By the first of the passes that have been pending since; or 0. */
    bool woken, pending, flush_status;
    bool counted_active;

    verdict last; /* Its strings are interned. */
    char *failure;
    int failures, failed_generation;
    GTimeSpan retry_at;
    bool is_held; /* No pass at all until `retry_at`, as not even a status can be written. */
    json_t *notes;
    GHashTable *replies;
    fence *fence; /* Of a Cluster. */
};

struct engine {
    engine_options options;
    GPtrArray *controllers;
    site *home;
    queries *queries;
    multimap *subscribers;
    multimap *barriers;
    GHashTable *workloads;    /* By "namespace/name". */
    GHashTable *shared_sites; /* By the store that `workload_for` gave. */
    bool is_fenced;
    GQueue runs;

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
    guint batch; /* Neighbours with the same one run side by side. */
    bool tolerant;
    bool is_own_status;
    const char *reply_key;
    const char *description;

    site *site;
    store_request request;
    guint64 version; /* Of the object as the pass saw it. */
    bool guarded;    /* The patch holds only at that version, or at what `after` left. */
    const struct effect *after;

    service *service;
    const char *action; /* Interned. */
    topic outdates[3];

    run *run;
    int attempts;
    GError *error;
} effect;

struct pass {
    engine *engine;
    task *task;
    arena *memory;
    instant now;
    object_meta *own;
    const object_meta *own_as_read;
    const json_t *own_written; /* The object as of the last checkpoint. */
    const effect *own_patch;

    GArray *subscriptions;
    GHashTable *sites; /* Of the records that it has read. */
    size_t scanned;
    instant alarm;
    bool pending;
    verdict refusal; /* Unless it is settled, the pass writes only its own status. */
    json_t *permits;
    fence *fence; /* Around its object, if there is one. */
    bool read_replies;

    GArray *intents;
    guint batch;
    bool independent;
    GTimeSpan status_delay;
};

/* engine.c */
table_listener engine_listener(engine *self);
void engine_publish(void *self, topic changed);
bool engine_has_subscribers(void *self, topic wanted);
const controller *controller_of(const engine *self, const api_kind *kind);
service *engine_service(const engine *self, const char *name);
void engine_close_site(engine *self, site *place);

/* task.c */
task *task_new(engine *owner, entry *object, const controller *by);
void task_free(task *self);
void task_wake(task *self);
void task_keep_reply(task *self, const char *key, answer reply);
void engine_resume(engine *self);

/* Around each request of a run to a store. Passes wait while too many are unanswered. */
void engine_note_request(engine *self, const site *to);
void engine_note_reply(engine *self, const site *from);

typedef struct {
    const effect *failed; /* NULL if all went well. */
    bool was_stale;       /* It failed because the pass saw an old state, which is over now. */
    bool changed_nothing;
    bool only_status;
} run_outcome;

void task_run_ended(task *self, run_outcome outcome);

/* pass.c */
verdict verdict_write_failed(const char *message);
void pass_refuse(pass *p, verdict why);
void pass_subscribe(pass *p, topic wanted);
table *pass_table(pass *p, site *place, const api_kind *kind);
const summary *pass_peek_at(pass *p, site *place, const api_kind *kind, const char *name);
summary_list pass_scan_key_at(pass *p, site *place, const api_kind *kind, const char *key);
answer pass_read_live(pass *p, site *place, live_read wanted, GTimeSpan period, bool optional);
const void *pass_decode(pass *p, site *place, const api_kind *kind, json_t *tree);
const char *secret_value(pass *p, const json_t *secret, const char *key, size_t *length);

/* intent.c */
GArray *intents_new(void);
void pass_add_effect(pass *p, effect wanted);

/* Appends the pass's effects to `effects`, and returns the patch of its own status, if any. */
effect *pass_compile(pass *p, bool only_status, GPtrArray *effects);

/* run.c: takes over `effects`, sets the task's `run`, and ends with task_run_ended. */
void run_start(task *by, GPtrArray *effects);
task *run_task(const run *self);
writes_under_way run_writes(const run *self);
void run_abandon(run *self);
void effect_free(void *data);

/* barrier.c: holds a run until the cache shows a write. */
typedef struct {
    table *table;
    const char *namespace, *name;
    guint64 version;  /* Wait for this version, */
    const char *uid;  /* or if set, for that object to go, */
    bool or_deleting; /* or to be on its way. */
} expectation;

typedef struct barrier barrier;

/* NULL if it holds already. Otherwise run_barrier_lifted follows, unless the barrier is freed. */
barrier *barrier_raise(engine *owner, run *held, expectation expected);
void barrier_free(barrier *self);
void barriers_check(engine *owner, const entry *changed);

/* For a table that has been listed again, or with `force`, one that is going. */
void barriers_check_table(engine *owner, const table *source, bool force);
void run_barrier_lifted(run *self, barrier *lifted);

/* fence.c */
void fence_free(fence *self);

/* False if the pass must wait. A closed fence lets it run, and refuses it. */
bool fence_enter(pass *p);

/* Before anything is created, deleted, or changed in a cloud. */
void fence_check_change(pass *p);

/* For a pass that writes more than its status. False if it must wait. */
bool fence_admits_effects(pass *p);

/* workload.c */
GHashTable *workloads_new(void);
void workloads_sweep(engine *self);
