/* What the parts of the set reconciler share. */
#pragma once
#include "api/core/machine_set.h"
#include "control/core/tally.h"

/* The labels that a set's Machines, and their provider objects, get from it. */
json_t *labels_from_set(pass *p, const char *set_name, const set_traits *set);

/* Where new machines go and old ones come from. */
typedef struct {
    bool spreads;
    json_t *domains; /* A count of live machines for each failure domain. */
} placement;

placement placement_of(pass *p, const json_t *domains, summary_list machines);

/* The failure domain of the next machine, or NULL to leave it as the template has it. */
const char *placement_take(placement *where);

/* The `count` live machines that should go, in order. */
summary_list choose_victims(pass *p, const machine_set *set, placement *where,
                            summary_list machines, int count);

/* Deletes the machines that a health check has handed to their owner. Returns how many. */
int set_repair(pass *p, machine_set *set, cluster_view cluster, summary_list machines);

/* What the back-off for machines that never join is counted for. */
const char *join_template(pass *p, const machine_set *set);
