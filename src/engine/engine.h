/* Runs controllers over a store, like controller-runtime's Manager, but with one cache, one work
 * queue and one thread for all of them. */
#pragma once
#include "engine/fence.h"
#include "engine/service.h"
#include "io/loop.h"
#include "store/store.h"
#include "store/token_source.h"

typedef struct engine engine;

/* Any of these may be NULL. They must not free the engine. */
typedef struct {
    /* After each reconcile that was not discarded. One with effects is never reported as
     * settled. */
    void (*reconciled)(void *data, const object_meta *object, reconcile_result result);

    /* After each change to a cached object of the store; the tree is borrowed. */
    void (*changed)(void *data, const api_kind *kind, const json_t *object, bool gone);

    /* Before each mutation is handed to its service. */
    void (*mutating)(void *data, const summary *object, const char *description);
    void *data;

    /* For each ctx_note_machine. */
    void (*noted)(void *data, const machine_note *note);
} engine_observer;

/* Everything is borrowed, and must outlive the engine. */
typedef struct {
    loop *events;
    store *objects;
    const char *store_identity;
    bool standalone; /* No other controller acts on the store. */
    bool one_shot;   /* The process exits once the objects have settled. */
    fencing fencing;
    bool skips_serial;     /* For a copy of a state whose serial another process may be raising. */
    const char *namespace; /* NULL for all. */
    const controller *const *controllers; /* Ends in NULL. At most one for each kind. */
    service *const *services;             /* Ends in NULL; may be NULL. */

    /* Workload clusters. `workload_for` may give a borrowed store for a cluster; clusters that
     * share one share its cache. Otherwise `connect` makes a new one from the text of the
     * cluster's kubeconfig Secret, or from a workload_login, which may have `tokens`. Its `cluster`
     * is "NAMESPACE/NAME". Either function may be NULL. */
    store *(*workload_for)(void *data, const char *namespace, const char *cluster);
    store *(*connect)(void *data, const char *cluster, const char *kubeconfig,
                      const token_source *tokens, GError **error);
    void *workload_data;

    engine_observer observer;

    /* Optional, for a rehearsal (engine/rehearsal.h): runs in place of each controller, and may
     * call it. It gets the observer's data. Nothing is then put off to spare a server. */
    reconcile_result (*rehearse)(void *data, reconcile_context *ctx, const controller *by,
                                 void *record);
} engine_options;

/* Starts watching at once; reconciles run from the loop. */
engine *engine_new(const engine_options *options);

/* Stops at once, as a crash would: effects that were not sent yet never are. */
void engine_free(engine *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(engine, engine_free)

/* Adds a controller for a kind that has none. */
void engine_add_controller(engine *self, const controller *added);

/* Sets `one_shot` in an engine that is about to be stopped. */
void engine_make_one_shot(engine *self);

typedef struct {
    bool synced; /* Each controller's kind has been listed. */
    bool quiet;  /* Synced, with no reconcile due or pending, and no write outstanding. */
    size_t objects, unsettled, failed; /* Objects with a controller, by their last result. */
    guint64 reconciles, writes, failed_writes, reads, mutations;
} engine_stats;

engine_stats engine_get_stats(const engine *self);

/* Visits each object whose last result was waiting or failed, in no particular order. */
void engine_each_unsettled(const engine *self,
                           void (*visit)(void *data, const summary *object, reconcile_result last),
                           void *data);
