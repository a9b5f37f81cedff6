#include "control/rollout/arithmetic.h"

#include <glib.h>

static int total_want(const generation *sets, size_t count)
{
    gint64 total = 0;
    for (size_t i = 0; i < count; i++)
        total += sets[i].want;
    return (int)MIN(total, G_MAXINT / 2);
}

/* Machines that exist or are about to. */
static int footprint(const generation *sets, size_t count)
{
    gint64 total = 0;
    for (size_t i = 0; i < count; i++)
        total += MAX(sets[i].want, sets[i].have);
    return (int)MIN(total, G_MAXINT / 2);
}

static int staying_available(const generation *set)
{
    return CLAMP(set->available, 0, set->want);
}

/* Lowers `set` by up to `most`, and returns what is left of `budget`. */
static int lower(generation *set, int most, int budget)
{
    int amount = MAX(MIN(most, budget), 0);
    set->want -= amount;
    return budget - amount;
}

static void raise_to(generation *set, int goal, int room)
{
    /* Raising it now would save the marked machine that it was lowered to lose. */
    if (set->marked == 0 || set->live <= set->want)
        set->want += MAX(MIN(goal - set->want, room), 0);
}

typedef struct {
    int most_new, least_old;
} pace_bounds;

static pace_bounds bounds_of(rollout_limits limits, rollout_pace pace, int new_want, int old_want)
{
    int replicas = limits.replicas;
    if (pace == PACE_FULL || old_want == 0)
        return (pace_bounds){replicas, 0};
    if (pace == PACE_CANARY)
        return (pace_bounds){MIN(1, replicas), replicas - (limits.surge == 0)};
    return (pace_bounds){MAX(new_want, replicas - old_want),
                         pace == PACE_FINISH ? MIN(old_want, replicas - new_want) : old_want};
}

static generation *most_available(generation *sets, size_t count)
{
    generation *best = sets;
    for (size_t i = 1; i < count; i++)
        best = sets[i].available >= best->available ? &sets[i] : best;
    return best;
}

/* With 10 replicas, surge 3 and 2 unavailable, the first step gives 3 new and 8 old: 13 may exist,
 * and 8 must serve. Each new machine that becomes available frees one old, and each old one that
 * is gone makes room for one new. */
void rollout_step(rollout_limits limits, rollout_pace pace, generation *sets, size_t count)
{
    size_t old_count = count - 1;
    generation *current = &sets[old_count];
    int ceiling = limits.replicas + limits.surge;
    int old_want = total_want(sets, old_count);

    current->want = MIN(current->want, limits.replicas);
    pace_bounds bounds = bounds_of(limits, pace, current->want, old_want);
    if (old_want <
        bounds.least_old) { /* Growth must not go to a template that is still on trial. */
        generation *proven = most_available(sets, old_count);
        raise_to(proven, proven->want + bounds.least_old - old_want,
                 ceiling - footprint(sets, count));
    }
    raise_to(current, bounds.most_new, ceiling - footprint(sets, count));

    /* Old machines count here whether or not they are available: when all look unhealthy at once,
     * the fault is more likely in our view of them. The unavailable go first, so any budget that
     * is left for the others is availability to spare. */
    int floor = limits.replicas - limits.unavailable;
    int budget = MIN(old_want + staying_available(current) - floor, old_want - bounds.least_old);
    for (size_t i = old_count; i-- > 0;) /* A later set is the likelier never to have worked. */
        budget = lower(&sets[i], sets[i].want - staying_available(&sets[i]), budget);
    for (size_t i = 0; i < old_count; i++)
        budget = lower(&sets[i], sets[i].want, budget);

    /* After a scale-down, what is still above the ceiling is new machines. */
    if (pace != PACE_FROZEN)
        lower(current, current->want, total_want(sets, count) - ceiling);
}

void rollout_step_on_delete(int replicas, generation *sets, size_t count)
{
    generation *current = &sets[count - 1];
    for (size_t i = 0; i + 1 < count; i++)
        sets[i].want = MIN(sets[i].want, sets[i].live);
    int excess = total_want(sets, count) - replicas;
    for (size_t i = 0; i < count; i++)
        excess = lower(&sets[i], sets[i].want, excess);
    raise_to(current, replicas, replicas - footprint(sets, count));
}

/* Of equals, the newer grows and the older shrinks. */
static generation *largest(generation *sets, size_t count, bool growing)
{
    generation *best = sets;
    for (size_t i = 1; i < count; i++) {
        if (sets[i].want > best->want || (sets[i].want == best->want && growing))
            best = &sets[i];
    }
    return best;
}

void rollout_resize(rollout_limits limits, bool resized, generation *sets, size_t count)
{
    generation *current = &sets[count - 1];
    int total = total_want(sets, count);
    generation *biggest = largest(sets, count, total < limits.replicas + limits.surge);
    if (total == biggest->want) {
        (total == 0 ? current : biggest)->want = limits.replicas;
        return;
    }
    if (staying_available(current) >= limits.replicas) {
        for (size_t i = 0; i < count; i++)
            sets[i].want = &sets[i] == current ? limits.replicas : 0;
        return;
    }
    if (!resized)
        return;

    /* Shares round down, and the largest set takes what is left. */
    int goal = limits.replicas + limits.surge;
    for (size_t i = 0; i < count; i++)
        sets[i].want = (int)((gint64)sets[i].want * goal / total);
    biggest->want += goal - total_want(sets, count);
}

void rollout_release_marked(int fewer, generation *sets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int already_going = MAX(sets[i].live - sets[i].want, 0);
        fewer = lower(&sets[i], MIN(sets[i].marked - already_going, sets[i].want), fewer);
    }
}

group_step rollout_renew(rollout_limits limits, rollout_pace pace, group_census census)
{
    generation sets[] = {
        {census.stale, census.stale + census.leaving, census.stale, census.stale_available},
        {census.fresh, census.fresh, census.fresh, census.fresh_available},
    };
    rollout_step(limits, pace, sets, G_N_ELEMENTS(sets));
    /* Such a group can make only fresh machines, so they take the growth meant for the stale. */
    return (group_step){
        .add = MAX(sets[1].want - census.fresh, 0) + MAX(sets[0].want - census.stale, 0),
        .remove_fresh = MAX(census.fresh - sets[1].want, 0),
        .remove_stale = MAX(census.stale - sets[0].want, 0),
    };
}
