/* Puts off the machines whose drain would be blocked, so that one budget holds up no others. Each
 * member's `source` must be its Machine's summary or NULL. */
#pragma once
#include "engine/reconcile.h"
#include "rollout/rollout.h"

/* Sets `blocked` on the members that `decision` removes and whose drain a budget would refuse.
 * Returns whether it set any, in which case the decision must be taken again. */
bool mark_blocked_drains(reconcile_context *ctx, const rollout_input *input,
                         const rollout_decision *decision);
