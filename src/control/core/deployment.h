/* What the parts of the deployment reconciler share. */
#pragma once
#include "api/core/machine_deployment.h"
#include "control/core/tally.h"
#include "control/rollout/pacing.h"

typedef struct {
    const machine_set *set; /* NULL for one that is about to be created. */
    summary_list machines;
    tally counts;
    int unseen_deletes;
    int revision;
    bool matches; /* It is made from the deployment's template. */
} member_set;

typedef struct {
    pass *p;
    machine_deployment *own;
    cluster_view cluster;
    rollout_policy policy;
    rollout_limits limits;

    /* Oldest first, and the current one last. `sizes` runs parallel to `sets`. */
    member_set *sets;
    generation *sizes;
    size_t count;
    bool has_current;
    const member_set *abandoned; /* The matching set, once it has been rolled back. */

    tally counts;
    int to_replace; /* Machines of other sets than the current, and expired ones. */
    pacing pace;
} deployment_pass;

static inline member_set *current_set(const deployment_pass *dp)
{
    return &dp->sets[dp->count - 1];
}

/* Whether a set is made from what its deployment asks for. */
bool set_matches(pass *p, const summary *set, const machine_spec *wanted, instant rollout_after);

/* Finds and counts the sets. Settled, unless some had to be adopted first. */
verdict deployment_gather(deployment_pass *dp);

/* Adds a current set, if its templates exist. It is created by deployment_save. */
verdict deployment_add_set(deployment_pass *dp);

/* Writes each set's size, revision, and what changes in place. */
void deployment_save(deployment_pass *dp);

/* Deletes empty old sets beyond the history limit. */
void deployment_prune(const deployment_pass *dp);

/* Goes back to the revision before, if there is one. */
void deployment_roll_back(const deployment_pass *dp);

/* Writes the status, and returns the final verdict. */
verdict deployment_report(deployment_pass *dp, verdict state);
