/* A store with no engine: an API server, a state file to read, or the command that is writing a
 * state file. */
#pragma once
#include "app/command_lease.h"
#include "app/history/writer.h"
#include "store/embedded/embedded.h"

typedef struct {
    const char *kubeconfig; /* The path of an API server's; if NULL, the store is the state file. */
    const char *state_path;
    const char *namespace; /* NULL: the kubeconfig's, or in a state file, all. */
    bool all_namespaces;
} store_location;

typedef struct {
    loop *events;
    http_client *http;
    state_file *file; /* NULL on Kubernetes. */
    store *objects;
    const char *namespace; /* To look in; NULL for all. */
    char *title;
    char *address;                       /* A server's URL. */
    const char *kubeconfig, *state_path; /* One of them. */
    GTimeSpan clock_ahead;               /* Of a state file's writer, compared with ours. */

    /* Set by connection_find_installation, for a server after `install --no-manager`. */
    bool has_no_manager;
    char *identity;
    command_lease *lease; /* Optional. It is released last. */

    history_writer *history; /* Optional, on `objects`. It is closed first. */
} connection;

/* Only an API server can be written through it, and only if `writes`. */
connection *connection_open(store_location where, bool writes, GError **error);

/* Only `objects` can be used, and only for single requests: see store/embedded/mailbox.h. */
connection *connection_open_to_writer(const char *state_path, GError **error);
void connection_close(connection *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(connection, connection_close)

/* Finds out whether a server has a manager. If it has none, `objects` admits from here on. */
bool connection_find_installation(connection *self, GError **error);

/* For the holder of the Lease: fails if a manager has been installed since that call. */
bool connection_still_has_no_manager(connection *self, GError **error);

/* Whether some process runs the controllers on the store. A manager is taken to. */
bool connection_is_driven(const connection *self);

/* When the controllers last ran, at the latest. 0 while they run, or if that cannot be told. */
instant connection_idle_since(const connection *self);

/* A new store on the same server, with no admission. */
store *connection_new_store(const connection *self, bool writes, GError **error);

/* Says which store is in use. */
void connection_announce(const connection *self, const reporter *output);

/* "state file PATH (simulated cloud)", for g_free. */
char *state_title(const char *path, const char *cloud);

/* The present. A simulated fleet's can lie ahead of ours. */
instant state_now(const state_file *file);

/* The present for the process that runs the controllers. */
instant connection_now(const connection *self);

/* Visits the kind's objects in the connection's namespace; with a `name`, those that have it. */
bool connection_each(connection *self, const api_kind *kind, const char *name, object_visitor visit,
                     void *data, GError **error);

/* A kind as kubectl lets it be spelt, or one of the state file's. The error suggests another. */
const api_kind *kind_as_typed(const connection *self, const char *typed, GError **error);
