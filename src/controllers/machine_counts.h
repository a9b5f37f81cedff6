/* Counting a group's Machines, and the status that follows from the counts. */
#pragma once
#include "api/core/group.h"
#include "api/core/machine.h"
#include "controllers/common.h"

static inline const machine_indexed_fields *indexed_fields_of(const summary *m)
{
    return m->indexed;
}

typedef struct {
    int all, live;
    int ready, available;                         /* Of the live. */
    int with_nodes, nodes_ready, nodes_available; /* For v1beta1 clients. */
    int failed_checks;
    int up_to_date, outdated;
    int to_replace; /* By annotation. */
    int remediating, awaiting_hooks;
    const summary *laggard; /* The oldest that is leaving or not available. */
} machine_counts;

machine_counts machine_counts_of(summary_list machines);
void machine_counts_add(machine_counts *sum, machine_counts more);

/* Settled when exactly `replicas` Machines are available. Otherwise it names one that is not. */
reconcile_result machine_counts_result(reconcile_context *ctx, machine_counts counts, int replicas);

/* The counters, and the conditions that sets and deployments both have. `state` says why. */
void machine_counts_report(reconcile_context *ctx, object_meta *obj, group_status *status,
                           machine_counts counts, int replicas, reconcile_result state);

/* A MachineSet's conditions for v1beta1 clients. `ready` sums up the others. */
typedef struct {
    condition resized, machines_ready, ready;
} deprecated_set_conditions;

deprecated_set_conditions machine_counts_deprecated(machine_counts counts, int replicas);

/* For qsort over summaries: by creation, then by name. */
int compare_ages(const void *a, const void *b);
int compare_names(const void *a, const void *b);
void sort_summaries(summary_list list, int (*compare)(const void *, const void *));
