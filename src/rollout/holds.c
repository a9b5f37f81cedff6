/* What keeps a rollout below its limits: an unreachable cluster, a pause, the canary, a closed
 * maintenance window, or an earlier group. */
#include "api/core/window.h"
#include "rollout/internal.h"

rollout_wait rollout_window(const rollout_policy *policy, instant now)
{
    window_state window = {.open = true};
    if (policy->window != NULL)
        window_at(policy->window, now, &window, NULL);
    return (rollout_wait){.reason = window.open ? WAIT_NONE : WAIT_WINDOW, .until = window.until};
}

static rollout_wait await_canary(decider *d, const member_counts *c)
{
    rollout_state *state = &d->out.state;
    GTimeSpan trial = d->in->policy.canary;
    if (trial == 0 || state->canary_passed || c->superseded == 0)
        return (rollout_wait){.reason = WAIT_NONE};
    if (c->canary == NULL || d->workloads != WORKLOADS_AVAILABLE)
        return (rollout_wait){.reason = WAIT_CANARY_READY};
    instant passes = MAX(c->canary->ready_since, state->workloads_since) + trial;
    state->canary_passed = has_come(d, passes);
    return (rollout_wait){.reason = state->canary_passed ? WAIT_NONE : WAIT_CANARY_TRIAL,
                          .member = c->canary,
                          .until = passes};
}

rollout_wait hold_of(decider *d, const member_counts *c)
{
    const rollout_input *in = d->in;
    if (in->unreachable && (c->old > 0 || c->new > in->limits.replicas) && in->limits.replicas > 0)
        return (rollout_wait){.reason = WAIT_UNREACHABLE};
    if (c->old == 0 || in->mode == ROLLOUT_ON_DELETE)
        return (rollout_wait){.reason = WAIT_NONE};
    if (in->mode == ROLLOUT_PAUSED)
        return (rollout_wait){.reason = WAIT_PAUSED};
    /* A rollback waits for no canary, window or other group. */
    if (d->out.state.rolled_back_to != NULL && c->superseded > 0)
        return (rollout_wait){.reason = WAIT_NONE};

    rollout_wait canary = await_canary(d, c), turn = rollout_window(&in->policy, in->now);
    recheck_at(d, turn.until);
    if (in->awaits_groups)
        turn = (rollout_wait){.reason = WAIT_GROUPS};
    bool has_begun = canary.reason != WAIT_NONE && c->new > 0;
    return turn.reason == WAIT_NONE || has_begun ? canary : turn;
}

static bool awaits_turn(rollout_wait hold)
{
    return hold.reason == WAIT_WINDOW || hold.reason == WAIT_GROUPS;
}

/* An old member that went inside the window is replaced even if its drain outlasts the window.
 * Filling its place on the old revision would cost one more replacement in the next window.
 * The same holds when another group's turn interrupts this one's. */
void note_unfinished(decider *d, const member_counts *c, rollout_wait hold)
{
    const rollout_input *in = d->in;
    rollout_state *state = &d->out.state;
    int missing = MIN(in->limits.replicas, in->state.replicas) - c->new - c->old;
    if (state->was_rolling)
        state->finish_at = c->new + MIN(missing, in->limits.unavailable);
    if (!awaits_turn(hold) || missing <= 0 || c->new >= state->finish_at)
        state->finish_at = 0;
    state->was_rolling = (in->policy.window != NULL || in->policy.after != NULL) &&
                         hold.reason == WAIT_NONE && in->mode == ROLLOUT_ROLLING &&
                         c->superseded > 0;
}

/* A window that is shorter than the deadline must not hide a revision that never serves. */
bool stops_deadline(const decider *d, const member_counts *c, rollout_wait hold)
{
    bool has_launched = c->new > 0 || d->out.state.backoff.failed_joins > 0;
    bool may_be_failing =
        (has_launched && c->current_available == 0) || d->workloads == WORKLOADS_UNAVAILABLE;
    return d->in->mode == ROLLOUT_PAUSED || d->in->awaits_hook ||
           hold.reason == WAIT_CANARY_TRIAL || d->out.wait.reason == WAIT_SOAK ||
           (awaits_turn(hold) && !may_be_failing);
}
