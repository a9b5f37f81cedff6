/* Knowing where a fleet is. Its Cluster records which workload cluster and which cloud account it
 * is in, and how recent its state is. While one of those differs, the fence stays closed. */
#pragma once
#include "controllers/common.h"
#include "engine/fence.h"
#include "engine/workload.h"

typedef struct {
    fence_state fence;
    verdict why;       /* Why the fence is closed, or why the state is unverified. */
    verdict recording; /* Unsettled while the state's serial is behind what has been done. */
} fleet_check;

/* Makes the records that are missing. */
fleet_check fleet_verify(pass *p, capi_cluster *own);

/* Sets the fence and the condition. Call it last: it needs to know whether the pass can write. */
void fleet_conclude(pass *p, capi_cluster *own, fleet_check checked);

/* The provider whose cloud the Cluster is in, if one of this process's. */
const cloud_account *fleet_provider(pass *p, cluster_view cluster);

/* For a Cluster, or with a name one of its deployments, whose last Machine has gone. Settled once
 * no instance of it is left either, as there can be after an old state was accepted. */
verdict fleet_remove_strays(pass *p, cluster_view cluster, const char *deployment);

/* state_serial.c */

/* `nodes` is the right workload cluster. */
fleet_check state_serial_check(pass *p, capi_cluster *own, workload *nodes);

/* For when another cluster has answered, so that losing sight of that one opens nothing. */
void state_serial_forget_check(pass *p);

/* For when the workload cluster cannot be asked, for that reason. */
fleet_check state_serial_unknown(pass *p, const capi_cluster *own, const char *problem);

/* Once the last machine has gone. */
verdict state_serial_remove(pass *p, const capi_cluster *own);
