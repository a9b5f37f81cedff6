/* A group whose new machines do not last launches ever more slowly. */
#include "rollout/internal.h"

#define INFANCY G_TIME_SPAN_HOUR
#define LONGEST_WAIT (2 * G_TIME_SPAN_HOUR)

enum {
    EXCUSED_LOSSES = 2 /* Of the last good revision, before its growth backs off too. */
};

static bool is_new(const decider *d, const rollout_member *member)
{
    return member->name != NULL && d->in->now - member->created < INFANCY &&
           (same_text(member->revision, d->out.goal) ||
            same_text(member->revision, d->out.revision));
}

/* A machine whose Node registers and is remediated within the hour has not joined either. */
static void note_failed_joins(decider *d, rollout_backoff *backoff)
{
    bool has_failed = false, has_joined = false;
    for (size_t i = 0; i < d->out.remove_count; i++) {
        const rollout_member *gone = d->out.remove[i];
        has_failed |= gone->broken && !gone->replace && same_text(gone->revision, d->out.goal) &&
                      (is_new(d, gone) || !gone->joined);
    }
    if (has_failed) {
        backoff->failed_joins++;
        backoff->last_failed_join = d->in->now;
    }
    if (backoff->failed_joins == 0)
        return;
    each_member(each, d->in)
        has_joined |=
            each->ready && each->created > backoff->last_failed_join && is_current(d, each);
    if (has_joined) {
        backoff->failed_joins = 0;
        backoff->last_failed_join = 0;
    }
}

static GTimeSpan launch_delay(const rollout_backoff *backoff)
{
    return backoff->overruns > 0 ? backoff_after(backoff->overruns, MINUTES(5), LONGEST_WAIT) : 0;
}

/* Launches are counted only when a new machine is lost, so that a healthy rollout stores nothing.
 * The count decays by its limit each day, so that the odd loss in a large group never adds up. */
static void note_launches(decider *d, rollout_backoff *backoff)
{
    const rollout_input *in = d->in;
    int launches = 0, missing = in->limits.replicas;
    instant newest = backoff->newest_lost;
    bool is_growth_lost = false;
    each_member(each, in) {
        if (each->available && !each->leaving && (class_of(d, each) & TO_REPLACE) == 0)
            missing -= weight_of(each);
        if (each->leaving && is_new(d, each) && each->created > backoff->newest_lost) {
            newest = MAX(newest, each->created);
            is_growth_lost |= !same_text(each->revision, d->out.goal);
        }
    }
    GTimeSpan quiet = in->now - backoff->last_loss;
    if (quiet > launch_delay(backoff) + (missing > 0 ? 2 * INFANCY : INFANCY))
        *backoff = (rollout_backoff){.failed_joins = backoff->failed_joins,
                                     .last_failed_join = backoff->last_failed_join};
    if (missing <= 0 || newest <= in->state.backoff.newest_lost) /* A scale-down is no loss. */
        return;
    each_member(each, in) {
        if (is_new(d, each) && each->created > backoff->newest_lost && each->created <= newest)
            launches += weight_of(each);
    }
    launches = MIN(launches, in->limits.replicas);
    /* With 10 replicas the limit is 25, and 12 quiet hours take 12 off the count. */
    gint64 limit = 2LL * in->limits.replicas + 5;
    gint64 decayed = MIN(quiet, G_TIME_SPAN_DAY) / G_TIME_SPAN_SECOND * limit /
                     (G_TIME_SPAN_DAY / G_TIME_SPAN_SECOND);
    backoff->launches = (int)MIN(MAX(backoff->launches - decayed, 0) + launches, 2 * limit);
    backoff->overruns = backoff->launches > limit ? backoff->overruns + 1 : 0;
    backoff->last_loss = in->now;
    backoff->newest_lost = newest;
    backoff->growth_losses += is_growth_lost;
}

void update_backoff(decider *d)
{
    note_failed_joins(d, &d->out.state.backoff);
    note_launches(d, &d->out.state.backoff);
}

rollout_wait backoff_wait(decider *d, const char *revision)
{
    const rollout_backoff *backoff = &d->out.state.backoff;
    instant joins =
        backoff->last_failed_join + backoff_after(backoff->failed_joins, SECONDS(30), LONGEST_WAIT);
    instant launches = backoff->last_loss + launch_delay(backoff);
    /* A failing canary does not hold up growth on the last good revision. */
    bool is_goal = same_text(revision, d->out.goal);
    if (backoff->failed_joins > 0 && is_goal && !has_come(d, joins))
        return (rollout_wait){.reason = WAIT_JOIN_BACKOFF, .until = joins};
    if (backoff->overruns > 0 && (is_goal || backoff->growth_losses > EXCUSED_LOSSES) &&
        !has_come(d, launches))
        return (rollout_wait){.reason = WAIT_LAUNCH_BACKOFF, .until = launches};
    return (rollout_wait){.reason = WAIT_NONE};
}
