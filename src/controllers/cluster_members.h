/* The objects that belong to a Cluster, and the order in which they go with it. */
#pragma once
#include "controllers/common.h"

/* The control plane's Machines, and the workers of no set or pool. */
summary_list cluster_ungrouped_machines(reconcile_context *ctx, const capi_cluster *obj);

typedef struct {
    bool exists, has_node, is_available; /* Each is true if it holds for one of them. */
} control_plane_machines;

control_plane_machines cluster_control_plane_machines(reconcile_context *ctx,
                                                      const capi_cluster *obj);

/* Whether a worker, a pool, or a provider's object for either is left. A deployment counts too:
 * after its last Machine has gone, it still looks in the cloud for instances that have none. */
bool cluster_has_machines(reconcile_context *ctx, const capi_cluster *obj);

/* These delete what nothing else will, and are settled once all have gone. */
reconcile_result cluster_delete_workers(reconcile_context *ctx, const capi_cluster *obj);
reconcile_result cluster_delete_control_plane_machines(reconcile_context *ctx,
                                                       const capi_cluster *obj);
