/* The rollout policies of api/core/policy.h, for any group of machines. */
#pragma once
#include "api/condition.h"
#include "api/core/policy.h"
#include "control/rollout/arithmetic.h"
#include "engine/pass.h"

/* False, with a failed verdict in `refusal`, if an annotation of `group` is malformed. */
bool policy_of(pass *p, const object_meta *group, rollout_policy *policy, verdict *refusal);

typedef struct {
    rollout_pace pace;
    verdict why;    /* Unless the pace is full. */
    bool is_idling; /* It is waiting for the clock, which is no lack of progress. */
} pacing;

/* Frozen unless the cluster's Nodes are in view, as availability is only as good as that view. */
pacing pacing_by_sight(pass *p, const char *cluster_name);

/* How fast machines may be replaced now. Ask only while there are some to replace. `new_machines`
 * holds the Machines that are made from the new template. */
pacing pacing_of(pass *p, const rollout_policy *policy, summary_list new_machines);

/* Whether a machine made at `created` is past the maximum age. */
bool is_expired(pass *p, const rollout_policy *policy, instant created);

/* Machines that never join are replaced ever more slowly. The count is kept in annotations of the
 * pass's own object, for one `template`, which is any text that changes when the template does. */
void join_failure_record(pass *p, object_meta *group, const char *template);

/* Settled, or waiting until the next try. A Machine that has joined since clears the count. */
verdict join_backoff(pass *p, object_meta *group, const char *template, summary_list machines);
