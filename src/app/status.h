/* A fleet as trees from Cluster to machine, with why anything is not ready. */
#pragma once
#include "app/group.h"
#include "app/live_nodes.h"

typedef struct branch {
    const api_kind *kind;
    const char *namespace, *name, *label, *figures, *notes;
    object_trouble why;
    json_t *facts; /* For JSON. May be NULL. */
    const char *parent_uid, *cluster_key;
    instant created;
    bool is_ready;
    bool is_unchecked; /* No controller runs, and its Cluster's Nodes could not be read. */
    int ready;         /* Of a group: how many machines are. Its `figures` follow that number. */
    GPtrArray *nodes;  /* Of a pool or a ready Machine: each live_node. May be NULL. */
    const struct branch *parent;
    GPtrArray *children;
} branch;

typedef struct {
    const char *name; /* Of the roots; NULL for all Clusters. */
    bool lists_facts; /* Of Machines too. */

    /* For when no controller runs: only what has a Ready Node now counts as ready. */
    bool checks_nodes;
    const char *workload_kubeconfig; /* May be NULL. */
} status_options;

typedef struct {
    GPtrArray *roots;  /* Each a branch. */
    GPtrArray *unread; /* For each Cluster whose Nodes could not be read, a sentence. */
} fleet_status;

bool status_read(arena *memory, connection *source, status_options options, fleet_status *status,
                 GError **error);
