/* Knowing where a fleet is. Its Cluster records which workload cluster and which cloud account it
 * is in, and how recent its state is. While one of those differs, the fence stays closed. */
#pragma once
#include "controllers/common.h"
#include "engine/fence.h"
#include "engine/workload.h"

typedef struct {
    fence_state fence;
    reconcile_result why; /* Why the fence is closed, or why the state is unverified. */
    reconcile_result
        recording; /* Unsettled while the state's serial is behind what has been done. */
} fleet_check;

/* Compares the Cluster's records with where its credentials lead, and makes any that are
 * missing. */
fleet_check fleet_verify(reconcile_context *ctx, capi_cluster *obj);

/* Sets the fence and the condition. Call it last: it needs to know whether the reconcile can
 * write. */
void fleet_conclude(reconcile_context *ctx, capi_cluster *obj, fleet_check checked);

/* The provider whose cloud the Cluster is in, if one of this process's. */
const cloud_account *fleet_provider(reconcile_context *ctx, cluster_view cluster);

/* Whether the cluster has the Node of any of an array of provider IDs. */
bool fleet_has_any_node(reconcile_context *ctx, workload *nodes, const json_t *provider_ids);

/* The Cluster controller's workload_login. */
reconcile_result fleet_workload_login(reconcile_context *ctx, const char *cluster_name,
                                      workload_login *login);

/* For a Cluster, or with a name one of its deployments, whose last Machine has gone. Settled once
 * no instance of it is left either, as there can be after an old state was accepted. */
reconcile_result fleet_remove_strays(reconcile_context *ctx, cluster_view cluster,
                                     const char *deployment);

/* state_serial.c */

/* `nodes` is the right workload cluster. */
fleet_check state_serial_check(reconcile_context *ctx, capi_cluster *obj, workload *nodes);

/* For when another cluster has answered, so that its becoming unreachable opens no fence. */
void state_serial_forget_check(reconcile_context *ctx);

/* For when the workload cluster cannot be asked, for that reason. */
fleet_check state_serial_unknown(reconcile_context *ctx, const capi_cluster *obj,
                                 const char *problem);

/* Once the last machine has gone. */
reconcile_result state_serial_remove(reconcile_context *ctx, const capi_cluster *obj);
