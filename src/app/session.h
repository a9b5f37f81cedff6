/* An engine of our own, with the real clouds or the simulated. It runs on a state file, on an API
 * server that has no manager, or on a copy of either. */
#pragma once
#include "app/change.h"
#include "app/connection.h"
#include "app/history/machines.h"
#include "app/progress.h"
#include "app/simulation.h"
#include "store/embedded/mailbox.h"

typedef struct {
    bool simulated;
    bool watches;    /* The engine goes on running when the objects have settled. */
    bool only_reads; /* Of real clouds and clusters: a mutation is observed, and never sent. */
    bool tolerates_outage; /* Of the workload cluster: machines can be deleted after it is gone. */
    secret_source secrets;
    const char *workload_kubeconfig; /* A path, or NULL. Borrowed. */

    /* Optional and borrowed: a server with no manager, which the objects are on or are copied from.
     * The session runs on its loop. */
    connection *server;
    bool is_in_use; /* For a copy: another process may be changing the original. */
} session_options;

typedef struct real_world real_world;

typedef struct {
    state_file *file; /* NULL on a server. */
    connection *server;
    bool is_in_use;
    loop *events;
    store *objects;
    store *for_engines; /* The same, but on a server's copy it also fetches Secrets. */
    engine *running;    /* NULL while stopped. */
    mailbox
        *requests; /* Optional: other commands' way to `objects`. It is closed with the session. */
    progress *groups;
    secret_source secrets;
    bool watches;
    history_writer *history; /* Both are NULL if it only reads. The writer may be its server's. */
    machine_recorder *recorder;

    /* One of these is set. */
    simulation *sim;
    real_world *real;
} session;

/* Takes over `file`, also when it fails. Without one, the store is that of `options.server`. */
session *session_open(state_file *file, session_options options, GError **error);
void session_close(session *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(session, session_close)

/* Closes the session, and gives its file back, still locked. NULL if it has none. */
state_file *session_release_file(session *self);

/* Whether the objects as they now are can be run. Call it before starting. */
bool session_check(session *self, GError **error);

/* Why the store can no longer be used, or NULL. */
const GError *session_failure(const session *self);

/* A new reference, or NULL with no error if the object is absent. On a server this runs the loop.
 */
json_t *session_get(const session *self, const step *about, GError **error);

/* For a session that only reads the real world: whether each fleet is where its Cluster has
 * recorded it. See real_world_is_verified. */
bool session_verify(session *self, GError **error);

/* For an engine of the caller's own, in place of session_start. It has no observer. */
engine_options session_engine_options(session *self);

/* Runs the loop until `is_read`. Fails if that takes longer than `limit`, naming `what`. */
bool await_reading(loop *events, bool (*is_read)(const void *data), const void *data,
                   const char *what, GTimeSpan limit, GError **error);

/* Runs the loop until an engine that only reads has no read or write left to wait for. */
bool await_quiet(const engine *running, loop *events, GError **error);

void session_start(session *self);
void session_stop(session *self);
