/* The progress deadline. Progress is a new low in what remains to do, so a machine that fails and
 * is replaced over and over cannot keep the clock from running out. */
#include "rollout/internal.h"

typedef struct {
    int remaining;
    bool is_rolling;
    GTimeSpan excused; /* Waits that the manifest asks for, of those that may be under way. */
} work_left;

/* Ages are taken as of `when`, so that later expiries do not hide a finished replacement. */
static work_left work_left_at(const decider *d, instant when)
{
    const rollout_input *in = d->in;
    int to_go = 0, to_stay = 0, available = 0;
    bool any_starting = false, any_ready = false, any_leaving = false;
    each_member(each, in) {
        bool stays =
            !each->urgent && (in->mode == ROLLOUT_ON_DELETE ||
                              (is_current(d, each) && !rollout_is_expired(in, each, when)));
        bool is_live = stays && !each->leaving;
        to_go += weight_of(each) * !stays;
        to_stay += weight_of(each) * stays;
        available += weight_of(each) * (is_live && each->available);
        /* What replaces an urgent member may be of the last good revision. */
        bool is_awaited = is_live || (in->state.urgent > 0 && class_of(d, each) == OUTDATED);
        any_starting |= is_awaited && !each->available;
        any_ready |= is_awaited && !each->available && each->ready;
        any_leaving |= each->leaving;
    }
    int replicas = in->limits.replicas;
    return (work_left){
        .remaining = MAX(replicas - available, 0) + to_go + MAX(to_stay - replicas, 0),
        .is_rolling = to_go > 0,
        .excused = any_starting * in->delays.launch + any_ready * in->delays.min_ready +
                   any_leaving * in->delays.end + (to_go > 0) * in->delays.warmup,
    };
}

/* Machines need not be replaced in the order in which they expired. So a new machine that serves
 * is progress too, as long as the group is whole. */
static bool has_renewed_since(const rollout_input *in, instant since)
{
    int available = 0;
    bool any_new = false;
    each_member(each, in) {
        available += weight_of(each) * (each->available && !each->leaving);
        any_new |= each->available && !each->leaving && each->created > since;
    }
    return any_new && available >= in->limits.replicas;
}

static bool has_progressed(const decider *d, work_left left)
{
    const rollout_state *state = &d->out.state;
    if (d->in->policy.max_age == 0)
        return left.remaining < state->remaining;
    return work_left_at(d, state->progress_at).remaining < state->remaining ||
           has_renewed_since(d->in, state->progress_at);
}

void track_progress(decider *d, bool is_new_goal, bool is_on_hold)
{
    const rollout_input *in = d->in;
    rollout_state *state = &d->out.state;
    work_left left = work_left_at(d, in->now);
    left.remaining = MAX(left.remaining, d->workloads != WORKLOADS_AVAILABLE);
    state->urgent = 0;
    each_member(each, in)
        state->urgent += weight_of(each) * (class_of(d, each) == URGENT);
    if (left.remaining == 0 || (state->remaining == 0 && !is_new_goal && !left.is_rolling)) {
        state->remaining = 0;
        state->progress_at = 0;
        d->out.progress = PROGRESS_COMPLETE;
        return;
    }
    if (is_on_hold) {
        state->remaining = MAX(state->remaining, 1);
        state->progress_at = 0;
        d->out.progress = PROGRESS_ON_HOLD;
        return;
    }

    bool is_starting = is_new_goal || state->progress_at == 0 || state->urgent != in->state.urgent;
    /* Storing each step would cost a write for each machine, so progress is stored at most once in
     * a quarter of the deadline, which can make the deadline that much late. */
    if (is_starting ||
        (has_progressed(d, left) && has_come(d, state->progress_at + in->policy.deadline / 4))) {
        state->remaining = left.remaining;
        state->progress_at = in->now;
    }
    /* Stored times are cut to whole seconds, and a deadline must never come early. */
    instant since = MAX(state->progress_at, in->running_since);
    instant due = since - since % SECONDS(1) + SECONDS(1) + in->policy.deadline + left.excused;
    d->out.progress = has_come(d, due) ? PROGRESS_OVERDUE : PROGRESS_RUNNING;
}
