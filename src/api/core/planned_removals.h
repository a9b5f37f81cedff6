/* How `apply` holds a manager to its plan, in two annotations of a group. The command writes the
 * limit, and the manager its count. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *run; /* Names one run of a command. NULL if the group has no limit. */
    int allowed;
    instant expires; /* 0 for never. */
    bool is_applied; /* The command has written its change. */

    /* The command changes no template, so one that was following the group may go on doing so. */
    bool is_shared;

    /* The manager's, for that run. */
    int counted;
    const char *refusal; /* Set once the manager has had to hold a removal back. */
} planned_removals;

planned_removals planned_removals_read(arena *memory, const object_meta *group);

/* The value of drover/planned-removals, for g_free. */
char *planned_removals_format(const planned_removals *limit);

/* The value of drover/observed by which a pool's provider says that its status is for that
 * generation of its spec, and for the MachinePool as that run has left it. For g_free. */
char *planned_removals_observed(const planned_removals *limit, int generation);

void planned_removals_write_count(object_meta *group, const planned_removals *limit);
