/* Whether a fleet's Nodes are Ready now, for when no controller is watching them. */
#pragma once
#include "app/connection.h"

typedef struct {
    const char *provider_id;

    /* Set by live_nodes_read. */
    const char *name; /* NULL if the instance has no Node. */
    bool is_ready;
} live_node;

typedef struct {
    GPtrArray *nodes; /* Each a live_node to fill in. */

    /* Set by live_nodes_read. */
    bool is_read;
    const char *problem; /* Why not. */
} live_cluster;

/* `clusters` has each live_cluster by its Cluster's "NAMESPACE/NAME". It lists the Nodes of each
 * once, all at the same time, writes nothing, and gives up after a few seconds.
 * `workload_kubeconfig` may be NULL. */
void live_nodes_read(arena *memory, connection *source, const char *workload_kubeconfig,
                     GHashTable *clusters);
