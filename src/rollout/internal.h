/* What the parts of the rollout decision share. */
#pragma once
#include "base/nonempty.h"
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
    rollout_workloads workloads; /* The input's, if they count. */
} decider;

/* Counts of the members that are staying. "New" ones are up to date, and "old" ones are outdated.
 * "Pending" ones do not exist yet, and "warm" ones are available and past their warm-up. */
typedef struct {
    int new, new_available, new_warm, new_pending;
    int old, old_available, old_pending;
    int urgent, deferred;  /* Of the old. */
    int superseded;        /* Old by their revision or a restart, and not only by age. */
    int current_available; /* Of the goal, whatever their age. */
    bool any_not_ready;    /* Of the goal. */
    instant warm_at;
    const rollout_member *canary; /* The new one that has been Ready the longest. */
} member_counts;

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
    return rollout_is_current(member, d->out.goal,
                              d->out.state.rolled_back_to == NULL ? d->in->restarted : 0);
}

static inline member_class class_of(const decider *d, const rollout_member *member)
{
    return d->classes[member - d->in->members];
}

/* Whether a member is to be replaced, now or later in its rollout. */
static inline bool is_to_replace(const decider *d, const rollout_member *member)
{
    return d->in->is_superseded || (class_of(d, member) & TO_REPLACE) != 0;
}

/* The zone that a rollout which goes zone by zone is in, or NULL. */
static inline const char *zone_in_turn(const decider *d)
{
    return d->in->zone != NULL ? d->in->zone : d->out.state.zone;
}

/* Whether a member is kept until its zone's turn. One that does not serve need not wait. */
static inline bool is_deferred(const decider *d, const rollout_member *member)
{
    return zone_in_turn(d) != NULL && is_to_replace(d, member) && member->available &&
           !member->marked && !member->urgent &&
           !same_text(nonempty_or(member->zone, ""), zone_in_turn(d));
}

/* Has the decision taken again at `when`, if that is still to come. */
static inline void recheck_at(decider *d, instant when)
{
    if (when > d->in->now && (d->out.recheck_at == 0 || when < d->out.recheck_at))
        d->out.recheck_at = when;
}

/* Whether `when` has come. If not, the decision is taken again then. */
static inline bool has_come(decider *d, instant when)
{
    recheck_at(d, when);
    return when <= d->in->now;
}

/* holds.c */

/* Why outdated members are not replaced as fast as the limits allow, or WAIT_NONE. */
rollout_wait hold_of(decider *d, const member_counts *c);

/* Sets state.was_rolling and state.finish_at. */
void note_unfinished(decider *d, const member_counts *c, rollout_wait hold);

/* Whether the time that passes now is no lack of progress. Call it once `wait` is set. */
bool stops_deadline(const decider *d, const member_counts *c, rollout_wait hold);

static inline bool is_canary(rollout_wait hold)
{
    return hold.reason == WAIT_CANARY_READY || hold.reason == WAIT_CANARY_TRIAL;
}

/* batches.c */

typedef struct {
    bool removes_none; /* No outdated member goes, unless the group is above its ceiling. */
    bool starts_none;  /* The replacements under way are finished, and no other is started. */
    rollout_wait wait; /* Unless it waits only for members. */
} batch_gate;

/* These set state.zone and `workloads`. */
void follow_zone(decider *d);
void follow_workloads(decider *d, bool is_new_target);

batch_gate await_batch(decider *d);

/* Called last. `may_replace` says that members are outdated, and nothing but `gate` holds them. */
void close_batch(decider *d, batch_gate gate, bool may_replace, bool is_on_trial);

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
