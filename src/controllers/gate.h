/* The one gate through which machines end. Nothing else grants a permit (engine/permit.h). */
#pragma once
#include "controllers/node_search.h"

typedef struct {
    const char *cluster_name;
    const char *provider_id;
    const machine *machine;     /* NULL if it has none. */
    const object_meta *object;  /* The provider's object for it, or for its pool. May be NULL. */
    optional_int drain_timeout; /* Without a Machine. */
    instant drain_started;      /* 0: when the reconciled object was deleted. */
    bool has_left_pool;         /* Only its Node is to go, as its provider no longer lists it. */
} gate_subject;

/* Settled, with a permit for this reconcile, if the instance may end and its Node be deleted:
 * - its drain has finished, or the user's timeout or annotation waives it;
 * - the control plane is being deleted, or has never run;
 * - a live read shows that it has no Node; or
 * - drover's own provider has confirmed that the instance is gone.
 * Otherwise it deletes the Machine, which then drains the Node, or without a Machine it drains the
 * Node itself. Ask in the reconcile that ends the instance, as the answer can change. */
reconcile_result gate_request(reconcile_context *ctx, gate_subject subject);

/* Settled, with PERMIT_MANAGED_POOL, for a change in which the cloud chooses and drains nodes. Of
 * the pool's `nodes`, all but `spared` count against a plan's limit (engine/removal_limit.h). */
reconcile_result gate_delegate(reconcile_context *ctx, const char *cluster_name, int nodes,
                               int spared);

/* The gate's own tests, for the Machine that does the draining. Neither grants anything. */

bool gate_control_plane_is_going(reconcile_context *ctx, const char *cluster_name);

/* With neither a Node nor a `problem`, a live read has shown that there is no Node. */
node_search gate_find_node(reconcile_context *ctx, gate_subject subject);
