/* What a change does to one group's machines, and when. */
#pragma once
#include "cli/show/group.h"

typedef struct {
    int before, removed, added, touched;
    int peak, least_available;
    GTimeSpan joining, leaving; /* The longest that a machine took to become available; to go. */
    GArray *moments;
} score;

score *score_new(void);
void score_free(void *self);

/* Adds to the starting point. Call it before any move. */
void score_start(score *self, machine_mix with);

/* Changes the group's machines `by` that many, that long after the start. */
void score_move(score *self, GTimeSpan after, machine_mix by);

/* A new object: {create, replace, delete, updateInPlace, machinesBefore, machinesAfter,
 * peakMachines, minAvailable, seconds, steps}. */
json_t *score_describe(score *self);
