/* drover/wait-for-workloads: what a batch evicts, and whether that has recovered.
 * Each member's `source` must be its Machine's summary or NULL. */
#pragma once
#include "engine/reconcile.h"
#include "rollout/rollout.h"

/* Stores on `obj` how available the workloads are that the decision's replacements will evict.
 * Call it before their Machines are deleted. */
void note_evicted_workloads(reconcile_context *ctx, object_meta *obj, const rollout_input *input,
                            const rollout_decision *decision);

/* Judges what `obj` and its MachineSets have noted, and the DaemonSets on the new Nodes. Unless
 * they are available, `why` names one. */
rollout_workloads check_workloads(reconcile_context *ctx, object_meta *obj,
                                  const rollout_input *input, reconcile_result *why);

void forget_evicted_workloads(reconcile_context *ctx, object_meta *obj);
