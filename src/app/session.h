/* An engine of our own on a state file, with the real clouds or the simulated. */
#pragma once
#include "app/change.h"
#include "app/progress.h"
#include "app/simulation.h"

typedef struct {
    bool simulated;
    bool projects_machines; /* See simulation_options. */
    bool only_reads; /* Of real clouds and clusters: a mutation is observed, and never sent. */
    bool tolerates_outage; /* Of the workload cluster: machines can be deleted after it is gone. */
    instant start;         /* Of a simulation; 0 carries on from the file's last time. */
    secret_source secrets;
    const char *workload_kubeconfig; /* A path, or NULL. Borrowed. */
} session_options;

typedef struct {
    object_key group; /* Its kind is NULL if the object belongs to none. */
    const char *action, *description;
} cloud_call;

typedef struct real_world real_world;

typedef struct {
    state_file *file;
    loop *events;
    store *objects;
    engine *running; /* NULL while stopped. */
    progress *groups;
    secret_source secrets;

    /* One of these is set. */
    simulation *sim;
    real_world *real;

    /* Optional: told of each mutation. */
    void (*on_mutation)(void *data, const cloud_call *call);
    void *mutation_data;
} session;

/* Takes over `file`, also when it fails. */
session *session_open(state_file *file, session_options options, GError **error);
void session_close(session *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(session, session_close)

/* Whether the objects as they now are can be run. Call it before starting. A session that only
 * reads the real world also checks that each fleet is where its Cluster has recorded it. */
bool session_check(session *self, GError **error);

void session_start(session *self);
void session_stop(session *self);
