/* A pool as its objects alone describe it, for a plan that does not read the pool's cloud. */
#pragma once
#include "controllers/pool/driver.h"

typedef struct {
    bool of_version; /* The MachinePool has another Kubernetes version. */
    bool downgrades; /* That version is an earlier one, to which no managed pool goes back. */
    bool of_others;  /* Something else has changed that can replace instances. */
} pool_edits;

/* Fills the reconcile's observation. Only the cloud could tell which edits make a new revision, so
 * each that can is taken to. */
reconcile_result pool_observe_stored(reconcile_context *ctx, const machine_pool *pool,
                                     pool_edits edited);
