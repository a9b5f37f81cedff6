/* Runs the rollout decision (rollout/rollout.h) in a reconcile, for any group of machines. Its
 * state is an annotation of `obj`, the reconciled object. */
#pragma once
#include "controllers/common.h"
#include "rollout/rollout.h"

/* Sets the times, `state`, and `policy` from the annotations of `group`. Fails if one is malformed.
 */
reconcile_result rolling_update_read(reconcile_context *ctx, const object_meta *obj,
                                     const object_meta *group, rollout_input *input);

/* Only the state, for a group that has no policy. */
rollout_state rolling_update_state(reconcile_context *ctx, const object_meta *obj);

/* For a group that takes no decision. A state with no target is removed. */
void rolling_update_store(object_meta *obj, const rollout_state *state);

/* Settled while the workload cluster is reachable, and has been for long enough to judge by. */
reconcile_result await_nodes_in_view(reconcile_context *ctx, const char *cluster_name);

/* A Machine as a member, whose `source` is the summary. It is not `broken`. */
rollout_member rollout_member_of(const summary *its_machine, const char *revision);

/* Decides, stores the state, and schedules the next reconcile. First it sets `ready_since` where
 * that matters, so each member's `source` must be its Machine's summary or NULL. */
rollout_decision rolling_update_decide(reconcile_context *ctx, object_meta *obj,
                                       rollout_input *input);

/* A wait for that member to become available, or to go, with what its Machine says of it. */
reconcile_result await_member(reconcile_context *ctx, const rollout_member *member);

/* The decision's reason to wait, in words. Settled for WAIT_NONE. */
reconcile_result rolling_update_result(reconcile_context *ctx, const rollout_decision *decision);

/* Sets the conditions Progressing and RolledBack, and sends their events. Returns `waiting`, which
 * is what the group waits for, or a failure once the deadline has passed or a rollback is over. */
reconcile_result rolling_update_report(reconcile_context *ctx, object_meta *obj,
                                       condition_list list, const rollout_input *input,
                                       const rollout_decision *decision, reconcile_result waiting);

/* Stops the deadline's clock while the object is not reconciled. */
void rolling_update_pause(reconcile_context *ctx, object_meta *obj, condition_list list);
