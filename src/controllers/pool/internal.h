/* What the parts of the pool controller share. */
#pragma once
#include "api/core/revision_history.h"
#include "controllers/pool/driver.h"

typedef struct {
    pool_scope shared;
    const pool_driver *driver;
    const pool_capabilities *can;
    int active; /* Members that are part of the capacity. */
    bool all_have_objects;
    reconcile_result departed; /* Waiting while objects without a member remain. */
    bool all_permitted;        /* There is a permit for each member that was asked about. */
    bool is_ending; /* An active member is being ended, so the capacity is about to fall. */

    /* Of a pool that an autoscaler sizes: see surge.c. */
    int surge;
    json_t *retired;
} pool_reconciler;

/* controller.c */

pool_reconciler pool_reconciler_of(reconcile_context *ctx, object_meta *obj,
                                   const pool_driver *driver);

/* members.c */

/* The pool's objects that no member has. */
summary_list pool_departed_objects(const pool_reconciler *r);

/* Finds the members' Machines, makes and deletes their objects, and sets the provider IDs. */
void pool_sync_members(pool_reconciler *r);

/* Has each member that is leaving drained, asks the gate, and ends or holds it. Without `may_end`,
 * it only asks. Up to `shrink` of them take the capacity down with them. */
reconcile_result pool_end_members(pool_reconciler *r, bool may_end, int shrink);

/* Deletes the objects of a group that is somebody else's, and spares its Nodes. */
void pool_abandon_members(pool_reconciler *r);

/* scale_in.c */

/* Drains and ends the members that a managed pool has above its size. */
reconcile_result pool_scale_in(pool_reconciler *r);

/* surge.c */

/* The size that an autoscaler has chosen: the capacity without what drover has added to it. */
int pool_external_size(pool_reconciler *r);

/* Stores the surge before the capacity is changed by `change`, or any member is drained. */
void pool_store_surge(pool_reconciler *r, int change);

/* update.c */

/* Fills in all of the decision's input that comes from the pool's spec and its limits. */
void pool_describe(const pool_reconciler *r, rollout_input *in);

/* Takes and applies one rollout decision for a pool that is not managed. */
reconcile_result pool_update(pool_reconciler *r);

/* The time of a restart that a managed pool has yet to finish, or 0. */
instant pool_restart_due(const pool_reconciler *r);
