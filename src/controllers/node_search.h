/* Finding the Node of an instance in the cache. */
#pragma once
#include "api/kubernetes/node.h"
#include "controllers/common.h"
#include "engine/workload.h"

typedef struct {
    workload_access access;
    const kube_node *node; /* With `access.cluster` set, NULL means that the cache has none. */
    const char *ambiguity; /* Set, with no Node, when several have its provider ID. */
} node_search;

/* `known_name`, which may be NULL, chooses among Nodes with the same provider ID. */
node_search find_node(reconcile_context *ctx, const char *cluster_name, const char *provider_id,
                      const char *known_name);
