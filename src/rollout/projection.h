/* What a group's rollout will do: the decision (rollout.h), taken over and over on a model in which
 * new machines join and drains finish after nominal times. It is pure, and exact at any size. */
#pragma once
#include "rollout/rollout.h"

/* A machine that ends and one that is launched count together as one that is replaced. */
typedef struct {
    int create, replace, remove;
} projection_counts;

typedef struct {
    GTimeSpan after;
    int old, fresh; /* Available machines: those from before the start, and those made since. */
    int unavailable;
} projection_step;

enum {
    PROJECTION_STEPS = 12,
    PROJECTION_SMALL_GROUP = 20,
};

typedef struct {
    projection_counts counts;
    int before, after, peak, least_available;
    GTimeSpan duration; /* With windows, canaries and soaks, but no wait for other groups. */
    bool is_bound;      /* The cloud sets the pace: `peak` and `least_available` are its limits. */

    /* Evenly chosen, from the start to the end. None for a managed pool. */
    projection_step steps[PROJECTION_STEPS];
    size_t step_count;

    /* The names of the input's members that end, ending in NULL. Those that are leaving already are
     * among them, and in the counts. If a rollout stops short in a group that is larger than
     * PROJECTION_SMALL_GROUP, others of the same revision may end in their place. */
    const char **ending;

    /* What only a person can end, or WAIT_NONE: WAIT_PAUSED, WAIT_UNREACHABLE, or WAIT_STARTING or
     * WAIT_CANARY_READY for a member whose Node is unhealthy. Hooks are taken to be released. */
    rollout_wait_reason waits_for;
    const char *awaited; /* That member's name. May be NULL. */
    int outdated;        /* Members that are still outdated at the end. */
    instant held_until;  /* When the window opens, if it holds the rollout at the start; or 0. */
} rollout_projection;

/* `input` is what the group's controller would decide on first. For a group that is being deleted,
 * set its replicas to 0. The result borrows the members' names, and its array is in `memory`.
 *
 * Machines that the projection launches never reach the maximum age, so it always ends. */
rollout_projection rollout_project(arena *memory, const rollout_input *input);

/* A pool whose cloud drains and replaces the nodes. */
typedef struct {
    instant now;
    rollout_policy policy; /* The window and the pause hold an upgrade back. */
    int nodes;             /* How many it has. */
    bool upgrades;         /* The cloud is to replace or reimage every node. */
    rollout_limits limits; /* The size, and the cloud's own settings for an upgrade, in nodes. */
    int batch;             /* How many it replaces at once; 0 for all that the limits allow. */
} managed_rollout;

rollout_projection rollout_project_managed(arena *memory, const managed_rollout *pool);
