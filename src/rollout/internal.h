/* What the parts of the rollout decision share. */
#pragma once
#include "rollout/rollout.h"

typedef enum {
    GOING = 0, /* Leaving, or removed by this decision. */
    UP_TO_DATE = 1,
    OUTDATED = 2,
    URGENT = 4,
    TO_REPLACE = OUTDATED | URGENT,
    STAYING = UP_TO_DATE | TO_REPLACE,
} member_class;

typedef struct {
    arena *memory;
    const rollout_input *in;
    rollout_decision out;
    guint8 *classes; /* A member_class for each member. */
    GPtrArray *removed;
} decider;

#define each_member(each, in)                          \
    for (const rollout_member *(each) = (in)->members; \
         (each) < (in)->members + (in)->member_count; (each)++)

/* How many machines a member stands for. */
static inline int weight_of(const rollout_member *member)
{
    return 1 + member->copies;
}

static inline bool same_text(const char *a, const char *b)
{
    return a == b || g_strcmp0(a, b) == 0;
}

/* Whether a member is of the goal and was made since any restart, which a rollback cancels. */
static inline bool is_current(const decider *d, const rollout_member *member)
{
    return same_text(member->revision, d->out.goal) &&
           (member->name == NULL || member->created >= d->in->restarted ||
            d->out.state.rolled_back_to != NULL);
}

static inline member_class class_of(const decider *d, const rollout_member *member)
{
    return d->classes[member - d->in->members];
}

/* Whether `when` has come. If not, the decision is to be taken again then. */
static inline bool has_come(decider *d, instant when)
{
    if (when > d->in->now && (d->out.recheck_at == 0 || when < d->out.recheck_at))
        d->out.recheck_at = when;
    return when <= d->in->now;
}

/* victims.c */

void remove_member(decider *d, const rollout_member *member);

/* Removes up to `count` members of those classes, the least needed first. */
void remove_victims(decider *d, member_class classes, int count);

/* Sets `add_zones`. */
void choose_zones(decider *d);

/* backoff.c */

/* Counts the new members that this decision removes, or that have left. */
void update_backoff(decider *d);

/* Until when launches of that revision must wait, or WAIT_NONE. */
rollout_wait backoff_wait(decider *d, const char *revision);

/* progress.c */

/* Sets `progress`. While `is_on_hold`, time does not count. */
void track_progress(decider *d, bool is_new_goal, bool is_on_hold);
