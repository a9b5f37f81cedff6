/* drover and everything around it in one process, on the virtual clock: for `--cloud simulated`,
 * `plan`, `demo` and tests. Its members may be used freely, but not replaced. */
#pragma once
#include "engine/engine.h"
#include "sim/cloud.h"
#include "sim/network.h"
#include "sim/virtual_loop.h"
#include "store/embedded/embedded.h"

/* The UID of the simulated workload cluster's kube-system Namespace. */
#define SIMULATED_CLUSTER_UID "00000000-0000-4000-8000-00000000c105"

typedef struct {
    guint32 seed;
    instant start;
    secret_source secrets;    /* For Secrets that the fake provider did not make. Optional. */
    engine_observer observer; /* Optional. */
    bool invents_logins;      /* For identities whose Secret is missing. */
    bool one_shot;            /* See engine_options. */
} simulation_options;

typedef struct {
    loop *events;
    store *objects;
    store *nodes; /* The one workload cluster, which all Clusters share. */
    world *shared;
    http_client *network;

    /* How the engine reaches `objects` and `nodes`. A test may put a faulty link between. */
    store *objects_link;
    store *nodes_link;
    engine *running; /* NULL while stopped. */
} simulation;

/* Borrows `file`. The engine is not started yet. */
simulation *simulation_new(state_file *file, const simulation_options *options, GError **error);
void simulation_free(simulation *shown);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(simulation, simulation_free)

/* Starts an engine, with new cloud clients. Stopping is abrupt, as a crash is. */
void simulation_start(simulation *shown);
void simulation_stop(simulation *shown);

/* For an engine of the caller's own, in place of simulation_start. It has no observer, and no fake
 * provider. */
engine_options simulation_engine_options(simulation *shown);

/* Gives an embedded store a kube-system Namespace with that UID, in place of any that it has. */
void simulation_identify_cluster(store *cluster, const char *uid);

/* What that cloud's `start` returned. */
void *simulation_cloud(simulation *self, const simulated_cloud *cloud);
