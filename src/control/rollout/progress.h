/* The progress deadline. Its clock is the Progressing condition, and so survives a restart. */
#pragma once
#include "api/condition.h"
#include "engine/pass.h"

typedef struct {
    int remaining;    /* Machines still to become available, and machines still to go. */
    bool is_new_goal; /* The spec has changed since the last pass. */
    bool is_held;     /* Paused, or waiting for the clock: this time does not count. */
    bool is_rolling; /* Once a group has arrived, only this or a new goal starts the clock again. */
} progress_facts;

/* Updates the condition of `group`, the pass's own object, and returns `waiting` (what the group
 * waits for), or once `deadline` has passed with no progress, a failed verdict that quotes it. */
verdict progress_track(pass *p, object_meta *group, condition_list list, GTimeSpan deadline,
                       progress_facts facts, verdict waiting);

/* Stops the clock, if it is running. It starts afresh with the next progress_track. */
void progress_pause(pass *p, object_meta *group, condition_list list);

bool progress_is_overdue(verdict tracked);
