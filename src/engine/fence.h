/* A fence around each Cluster's objects. The Cluster controller opens it once it has verified the
 * fleet's workload cluster, cloud account and state. The engine checks it in every reconcile of
 * those objects. */
#pragma once
#include "engine/reconcile.h"

typedef enum {
    FENCE_CHECKING,   /* The objects are not reconciled. Every process starts here. */
    FENCE_CLOSED,     /* They write only their status, which says why. */
    FENCE_ON_REQUEST, /* A reconcile with other effects requests an opening, and waits. */
    FENCE_UNVERIFIED, /* Only those that are being deleted may create, delete or mutate. */
    FENCE_OPEN,
} fence_state;

typedef struct {
    fence_state state;
    bool is_requested;

    /* When the first and the last reconcile with effects went through since fence_forget_uses, or
     * 0. The first one requeues the Cluster. */
    instant first_use, last_use;
} fence_status;

typedef enum {
    FENCING_ON,

    /* For a copy of the state. Nothing is recorded in the workload cluster, and each object stops
     * at its first mutation, which is not sent. Only the Cluster's controller starts by itself. */
    FENCING_READ_ONLY,
} fencing;

fencing ctx_fencing(const reconcile_context *ctx);

/* See engine_options.skips_serial. */
bool ctx_skips_serial(const reconcile_context *ctx);

/* False if this process does not run the Cluster's controller. */
bool ctx_is_fenced(const reconcile_context *ctx);

/* These are for the Cluster's reconciler. They act at once, even if the reconcile is discarded. */

fence_status fence_get(reconcile_context *ctx);
void fence_set(reconcile_context *ctx, fence_state state, reconcile_result why);
void fence_forget_uses(reconcile_context *ctx);
