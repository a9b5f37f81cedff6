/* What the parts of the deployment reconciler share. */
#pragma once
#include "api/core/machine_deployment.h"
#include "control/core/tally.h"
#include "control/rollout/pacing.h"

typedef struct {
    const machine_set *set; /* NULL for one that is about to be created. */
    summary_list machines;
    tally counts;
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
} fleet;

static inline member_set *current_set(const fleet *f)
{
    return &f->sets[f->count - 1];
}

/* Whether a set is made from what its deployment asks for. */
bool set_matches(pass *p, const summary *set, const machine_spec *wanted, instant rollout_after);

/* Finds and counts the sets. Settled, unless some had to be adopted first. */
verdict fleet_gather(fleet *f);

/* Adds a current set, if its templates exist. It is created by fleet_save. */
verdict fleet_add_set(fleet *f);

/* Writes each set's size, revision, and what changes in place. */
void fleet_save(fleet *f);

/* Deletes empty old sets beyond the history limit. */
void fleet_prune(const fleet *f);

/* Goes back to the revision before, if there is one. */
void fleet_roll_back(const fleet *f);

/* Writes the status, and returns the final verdict. */
verdict fleet_report(fleet *f, verdict state);
