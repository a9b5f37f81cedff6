/* Which Nodes the scheduler may choose for a Pod: selectors, affinity, taints and volumes. */
#pragma once
#include "api/meta.h"

#define LABEL_HOSTNAME "kubernetes.io/hostname"
#define LABEL_ZONE "topology.kubernetes.io/zone"

/* What Pods choose a Node by. */
typedef struct {
    const char *name;
    json_t *labels, *taints;
} node_traits;

/* It lasts as long as `memory`, and holds on to no more of the Node. */
node_traits node_traits_of(arena *memory, const object_meta *node);

/* A new array: the taints that do not come from the Node's present state, such as a cordon. */
json_t *node_lasting_taints(const node_traits *node);

/* What a Pod requires. Its preferences are left out. */
typedef struct {
    json_t *requests; /* A resource list: see resources.h. */
    json_t *node_selector, *node_affinity, *tolerations;
    json_t *anti_affinity; /* As pod_anti_affinity gives it. */
    json_t *volumes;       /* The node affinity of each volume. */
} pod_constraints;

extern const record_type pod_constraints_record;

/* A new tree of that record. It is equal for Pods that the scheduler treats alike. */
json_t *pod_constraints_of(const object_meta *pod);

/* A new tree: those constraints, with their `volumes`, which a Pod does not hold itself. */
json_t *pod_constraints_with_volumes(const json_t *constraints, json_t *volumes);

/* The terms by which a Pod keeps away from its own kind, as a new object: for each, a text that is
 * equal for equal terms, and the topology key. NULL if there are none. */
json_t *pod_anti_affinity(const object_meta *pod);

/* False for a PersistentVolume whose claim has gone, and may have been made anew. */
bool volume_is_in_use(const object_meta *volume);

/* The terms of a PersistentVolume's node affinity, as a new array; NULL if any Node can use it. */
json_t *volume_node_affinity(const object_meta *volume);

/* The zone that such terms name first, or NULL. */
const char *node_affinity_zone(const json_t *terms);

bool node_suits_volumes(const node_traits *node, const pod_constraints *pod);
bool node_suits_selectors(const node_traits *node, const pod_constraints *pod);
bool pod_tolerates(const pod_constraints *pod, const json_t *taints);

/* What a Pod leaves behind */

/* Whether its containers are started again when they succeed, so that it never completes. */
bool pod_always_restarts(const object_meta *pod);

/* Whether it has an emptyDir on disk. */
bool pod_has_local_data(const object_meta *pod);

/* A new array of the names of the claims that outlive it; NULL if there are none. */
json_t *pod_claims(const object_meta *pod);
