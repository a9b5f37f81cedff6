/* What the parts of the MachinePool reconciler share. */
#pragma once
#include "controllers/machine_counts.h"
#include "controllers/machine_pool_member.h"

/* Gives each of the provider's instance objects a Machine, and deletes Machines that have lost
 * theirs. */
void pool_follow_instances(reconcile_context *ctx, const machine_pool *pool,
                           const api_kind *instance_kind, summary_list machines);

/* Finds the Nodes of the pool's provider IDs and fills its references to them. Where no Machines do
 * it, also claims the Nodes and removes retired ones. Returns how many are Ready, or -1 if the
 * cluster is unreachable. Adds those with an older kubelet to `*outdated`. */
int pool_follow_nodes(reconcile_context *ctx, machine_pool *pool, bool has_machines, int *outdated);

/* Once the instances are gone. Settled when their Nodes are too, or it is time to give up. */
reconcile_result pool_remove_nodes(reconcile_context *ctx, const machine_pool *pool);
