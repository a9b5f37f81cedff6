/* The policies that pace a rollout from one batch of removals to the next: the wait for workloads,
 * the soak, and zone by zone. */
#include <string.h>

#include "rollout/internal.h"

/* A member's creation time is by another clock than ours. */
#define CLOCK_SKEW MINUTES(1)

static bool is_starting(const decider *d, const rollout_member *member)
{
    return class_of(d, member) == UP_TO_DATE && !member->available;
}

/* Whether the last batch's machines are still leaving or starting. One that cannot start, as for a
 * quota, must not stop what the limits allow, so it counts for only half a deadline. */
static bool is_batch_under_way(decider *d)
{
    const rollout_input *in = d->in;
    bool any_starting = false;
    each_member(each, in)
        any_starting |= is_starting(d, each);
    instant since = MAX(d->out.state.progress_at, in->running_since);
    GTimeSpan patience = in->policy.deadline / 2 + in->delays.launch + in->delays.min_ready;
    return d->out.counts.to_replace > d->out.counts.outdated ||
           (any_starting && (d->out.state.progress_at == 0 || !has_come(d, since + patience)));
}

void follow_zone(decider *d)
{
    rollout_state *state = &d->out.state;
    if (!d->in->policy.zone_by_zone || state->rolled_back_to != NULL) {
        state->zone = NULL;
        return;
    }
    const char *first = NULL;
    bool has_outdated = false;
    each_member(each, d->in) {
        const char *zone = nonempty_or(each->zone, "");
        if (class_of(d, each) != OUTDATED || each->name == NULL)
            continue;
        has_outdated |= same_text(zone, state->zone);
        first = first == NULL || strcmp(zone, first) < 0 ? zone : first;
    }
    /* With no surge, a zone's last machines are replaced only after they have gone. */
    bool is_whole = d->out.counts.up_to_date + d->out.counts.outdated >=
                    MIN(d->in->limits.replicas, d->in->state.replicas);
    if (state->zone == NULL || (!has_outdated && is_whole && !is_batch_under_way(d)))
        state->zone = first;
}

void follow_workloads(decider *d, bool is_new_target)
{
    rollout_state *state = &d->out.state;
    /* A new target may be the cure for what the last one broke, so it waits for none of that. */
    if (is_new_target || !d->in->policy.wait_for_workloads || state->rolled_back_to != NULL) {
        state->new_since = state->workloads_since = 0;
        d->out.forgets_workloads = true;
    }
    d->workloads = state->new_since != 0 ? d->in->workloads : WORKLOADS_AVAILABLE;
    if (d->workloads == WORKLOADS_UNAVAILABLE)
        state->workloads_since = 0;
    else if (d->workloads == WORKLOADS_AVAILABLE && state->new_since != 0 &&
             state->workloads_since == 0)
        state->workloads_since = d->in->now;
}

batch_gate await_batch(decider *d)
{
    const rollout_input *in = d->in;
    const rollout_counts *counts = &d->out.counts;
    rollout_state *state = &d->out.state;
    bool soaks = in->policy.soak != 0 && state->rolled_back_to == NULL && counts->outdated > 0;
    state->in_batch = soaks && (state->in_batch || counts->to_replace > counts->outdated);
    state->batch_ended = soaks ? state->batch_ended : 0;
    batch_gate gate = {.starts_none = state->in_batch};
    if (state->rolled_back_to != NULL || (!soaks && !in->policy.wait_for_workloads))
        return gate;

    bool is_under_way = is_batch_under_way(d);
    gate.removes_none = is_under_way || d->workloads != WORKLOADS_AVAILABLE;
    if (d->workloads == WORKLOADS_UNAVAILABLE || (gate.removes_none && !is_under_way))
        gate.wait.reason = WAIT_WORKLOADS;

    /* A batch ends when the group is back at its size. */
    if (state->in_batch && !gate.removes_none &&
        counts->up_to_date + counts->outdated == in->limits.replicas) {
        state->in_batch = false;
        state->batch_ended = in->now;
    }
    if (state->in_batch || state->batch_ended == 0)
        return gate;
    instant rested = MAX(state->batch_ended, state->workloads_since) + in->policy.soak;
    gate.starts_none = d->workloads != WORKLOADS_AVAILABLE || !has_come(d, rested);
    if (!gate.starts_none)
        state->batch_ended = 0;
    else if (!gate.removes_none)
        gate.wait = (rollout_wait){.reason = WAIT_SOAK, .until = rested};
    return gate;
}

/* When the newest member that has been checked was made, or an older one that is still starting. */
static instant first_unchecked(const decider *d)
{
    instant newest = d->out.state.new_since, starting = G_MAXINT64;
    each_member(each, d->in) {
        if (each->name != NULL && is_starting(d, each))
            starting = MIN(starting, MAX(each->created, d->out.state.new_since));
        else if (class_of(d, each) == UP_TO_DATE)
            newest = MAX(newest, each->created);
    }
    return MIN(newest, starting);
}

void close_batch(decider *d, batch_gate gate, bool may_replace, bool is_on_trial)
{
    rollout_state *state = &d->out.state;
    if (!d->in->policy.wait_for_workloads || state->rolled_back_to != NULL)
        return;
    bool is_over = !gate.removes_none && gate.wait.reason == WAIT_NONE && !is_on_trial;
    d->out.forgets_workloads |= is_over;
    if (state->new_since == 0 && may_replace)
        state->new_since = d->in->now - CLOCK_SKEW;
    else if (is_over && !may_replace && d->out.add == 0 && d->out.remove_count == 0)
        state->new_since = state->workloads_since = 0;
    else if (is_over && state->new_since != 0 && d->out.remove_count > 0)
        state->new_since = first_unchecked(d);
}
