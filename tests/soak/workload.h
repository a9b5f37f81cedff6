/* The rest of the workload cluster: each Node gets one Pod the moment that it is Ready, whatever
 * its taints, unless it is cordoned. The Pod goes with its Node. */
#pragma once
#include "fixture.h"

typedef struct scheduler scheduler;

scheduler *scheduler_new(store *cluster);
void scheduler_free(scheduler *self);

/* A new reference, or NULL. */
json_t *pod_on_node(store *cluster, const char *node_name);

/* A PodDisruptionBudget that forbids every eviction, or none. */
void forbid_evictions(fixture *f, bool is_forbidden);

void set_node_ready(fixture *f, const char *node_name, bool is_ready);
bool is_node_ready(const json_t *node);
