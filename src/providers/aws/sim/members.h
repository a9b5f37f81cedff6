/* What the parts of the simulated Auto Scaling group share. */
#pragma once

#include "providers/aws/sim/compute.h"

#define INVALID "ValidationError"

static inline bool is_suspended(const json_t *group, const char *process)
{
    return tree_find(tree_get(group, "SuspendedProcesses"), "ProcessName", process) != NULL;
}

static inline bool is_in(const json_t *member, const char *state)
{
    return tree_is(member, "LifecycleState", state);
}

static inline bool may_be_chosen(const json_t *member)
{
    return !is_leaving(member) && !tree_bool(member, "ProtectedFromScaleIn");
}

/* The oldest first. */
static inline json_t *members_of(sim_call *call, const json_t *group)
{
    return account_get_all(call, sim_member_kind(call, group));
}

static inline int weight_of(const json_t *member)
{
    return sim_number(member, "WeightedCapacity", 1);
}

static inline void save_member(sim_call *call, const json_t *group, json_t *member)
{
    account_put(call, sim_member_kind(call, group), tree_string(member, "_name"), member);
}

static inline int capacity_of(const json_t *group)
{
    return sim_number(group, "DesiredCapacity", 0) + sim_number(group, "_surge", 0) +
           tree_bool(group, "_rebalancing");
}

/* members.c */

/* Names sort by age, so members are loaded the oldest first. */
const char *sim_member_name(sim_call *call, const json_t *instance);

/* The capacity, in units, of the members that are not terminating. */
int sim_count_staying(sim_call *call, const json_t *group);

bool sim_all_in_service(sim_call *call, const json_t *group, GTimeSpan warmup);

/* Puts `entry`, which it takes over, first in the group's list of that name. */
void sim_add_history(json_t *group, const char *name, json_t *entry);

/* These two return the activity that they record, borrowed. */
json_t *sim_add_activity(sim_call *call, json_t *group, const char *what, const char *failure);
json_t *sim_begin_termination(sim_call *call, json_t *group, json_t *member);

void sim_member_enter(sim_call *call, const json_t *group, json_t *member, const char *state);
void sim_member_step(sim_call *call, json_t *group, json_t *member);

/* refresh.c */

/* NULL if no refresh is running. */
json_t *sim_active_refresh(const json_t *group);
void sim_refresh_step(sim_call *call, json_t *group, json_t *refresh);
