/* What the parts of EKS's managed node groups share.
 *
 * A node group is kept in the form of DescribeNodegroup's reply. "_data" is what its instances are
 * launched with, and "_update" the update that is running, whose "_after" holds what it changes. */
#pragma once
#include "providers/aws/sim/compute.h"

static inline const char *sim_nodegroup_key(sim_call *call, const json_t *named)
{
    return arena_printf(call->memory, "%s/%s", nonempty_or(tree_string(named, "clusterName"), ""),
                        nonempty_or(tree_string(named, "nodegroupName"), ""));
}

/* Also notes the time. */
void sim_nodegroup_enter(sim_call *call, json_t *nodegroup, const char *status);
void sim_nodegroup_save(sim_call *call, json_t *nodegroup);

/* Keeps an update for DescribeUpdate. */
void sim_update_save(sim_call *call, json_t *update);
