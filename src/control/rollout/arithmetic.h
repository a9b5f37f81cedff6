/* How many machines of each generation there should be next. Pure functions of counts, shared by
 * deployments and pools. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int replicas, surge, unavailable;
} rollout_limits;

/* Limits under which a rollout can always move: with neither surge nor slack, one may be down. */
rollout_limits rollout_limits_of(int replicas, int surge, int unavailable);

/* One generation. It gives up its marked machines first, then the unavailable, then the rest. */
typedef struct {
    int want;
    int have;      /* Those on their way out included: they still cost money and quota. */
    int live;      /* Those that are not. */
    int available; /* Live, available and not marked. */
    int marked;    /* Live, and annotated to go first. */
} generation;

typedef enum {
    PACE_FULL,
    PACE_CANARY, /* One new machine, and no more is given up than makes room for it. */
    PACE_FINISH, /* Replacements that have begun may end, and no others start. */
    PACE_FROZEN, /* No old machine goes, as there is no telling which serve. */
} rollout_pace;

/* Each of these changes only `want`, and follows a change of replicas. `sets` holds the
 * oldest first, and the one that machines move to last. */
void rollout_step(rollout_limits limits, rollout_pace pace, generation *sets, size_t count);
void rollout_step_on_delete(int replicas, generation *sets, size_t count);

/* A paused deployment: the sets share a change of size, and no machine moves between them. */
void rollout_resize(rollout_limits limits, bool resized, generation *sets, size_t count);

/* Replicas fell by `fewer`: that comes out of the marked machines, whichever set they are in. */
void rollout_release_marked(int fewer, generation *sets, size_t count);

/* The same rollout for a group whose machines are replaced one by one, with no sets. */
typedef struct {
    int fresh, fresh_available; /* Live machines that may stay, those being made included. */
    int stale, stale_available; /* Live machines that are to be replaced. */
    int leaving;
} group_census;

/* Remove the marked first, then the unavailable; count neither as available. */
typedef struct {
    int add;
    int remove_fresh, remove_stale;
} group_step;

group_step rollout_renew(rollout_limits limits, rollout_pace pace, group_census census);
