/* drover/after: whether the groups that a rollout comes after have finished theirs. */
#pragma once
#include "api/core/machine_pool.h"
#include "engine/reconcile.h"

/* What a group stores as rollout_state.finished. It changes with each edit that may start a
 * rollout, so a reader can tell a group that has finished from one that has yet to see its new
 * spec. */
const char *deployment_stamp(arena *memory, const object_meta *deployment);
const char *pool_stamp(arena *memory, const machine_pool *pool, const object_meta *provider);

/* Settled if the groups in `after` have finished, and those that they come after in turn. Fails if
 * one has failed or does not exist. `target` is the revision that the reconciled group is to get.
 */
reconcile_result await_earlier_groups(reconcile_context *ctx, const char *after,
                                      const char *target);

/* For a reconcile that finds nothing to replace. */
void forget_earlier_groups(reconcile_context *ctx);
