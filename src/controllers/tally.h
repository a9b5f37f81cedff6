/* Counting a group's Machines, and the status that follows from the counts. */
#pragma once
#include "api/core/group.h"
#include "api/core/machine.h"
#include "controllers/common.h"

static inline const machine_traits *traits_of(const summary *m)
{
    return m->traits;
}

typedef struct {
    int all, live;
    int ready, available, nodes_ready; /* Of the live. */
    int up_to_date, outdated;
    int to_replace; /* By annotation. */
    int remediating, awaiting_hooks;
    const summary *laggard; /* The oldest that is leaving or not available. */
} tally;

tally tally_of(summary_list machines);
void tally_add(tally *sum, tally more);

/* Settled when exactly `replicas` Machines are available. Or names one that is in the way. */
verdict tally_verdict(pass *p, tally counts, int replicas);

/* The counters, and the conditions that sets and deployments both have. `state` says why. */
void tally_report(pass *p, object_meta *own, group_status *status, tally counts, int replicas,
                  verdict state);

/* For qsort over summaries: by creation, then by name. */
int compare_ages(const void *a, const void *b);
int compare_names(const void *a, const void *b);
void sort_summaries(summary_list list, int (*compare)(const void *, const void *));
