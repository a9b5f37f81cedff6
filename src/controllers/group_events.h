/* What every kind of group reports of its work: Events, and the reasons that machines end for.
 * `group` is the object that users look at, which for a pool is not the reconciled one. */
#pragma once
#include "api/core/end_reasons.h"
#include "engine/reconcile.h"
#include "rollout/rollout.h"

void send_scaled_event(reconcile_context *ctx, const object_meta *group, int before, int after);
void send_rolled_out_event(reconcile_context *ctx, const object_meta *group);

/* Whether this decision is the one that finds a rollout complete. */
bool completes_rollout(const rollout_input *input, const rollout_decision *decision);

/* Why the decision removes `victim`: one of api/core/end_reasons.h. */
const char *end_reason_of(const rollout_input *input, const rollout_decision *decision,
                          const rollout_member *victim);

/* Sends nothing for a reason that concerns the whole group, such as a rollout. */
void send_removal_event(reconcile_context *ctx, const object_meta *group, const char *machine_name,
                        const char *reason);

/* As ctx_delete_summary, for a Machine. `reason` may be NULL. */
void delete_machine_for(reconcile_context *ctx, const summary *its_machine, const char *reason);
