#include "rollout/rollout.h"

#include <string.h>

#include "rollout/internal.h"

/* How many members the limits and the policy allow to be added and removed now. */
typedef struct {
    int add_new, add_old;
    int remove_urgent, remove_new, remove_old, remove_any;
} step;

rollout_limits rollout_limits_of(int replicas, int surge, int unavailable)
{
    replicas = CLAMP(replicas, 0, G_MAXINT / 4);
    if (surge == 0 && unavailable == 0)
        unavailable = 1;
    return (rollout_limits){
        .replicas = replicas, .surge = surge, .unavailable = MIN(unavailable, replicas)};
}

/* Revisions */

static bool has_completed(const rollout_state *state, const char *revision)
{
    for (size_t i = 0; i < ROLLOUT_COMPLETED_KEPT; i++) {
        if (same_text(state->completed[i], revision))
            return true;
    }
    return false;
}

static void note_completed(rollout_state *state, const char *revision)
{
    size_t at = 0;
    while (at < ROLLOUT_COMPLETED_KEPT - 1 && !same_text(state->completed[at], revision))
        at++;
    memmove((void *)&state->completed[1], (void *)state->completed, at * sizeof *state->completed);
    state->completed[0] = revision;
}

/* The earlier revision to grow on or go back to, or NULL. One with available members wins, then the
 * one that completed last, then the one with the most available members, then the newest. */
static const char *last_good_revision(const decider *d)
{
    const char *best = NULL;
    gint64 best_score = -1;
    for (const char *const *each = d->in->earlier; each != NULL && *each != NULL; each++) {
        gint64 score = 0;
        each_member(member, d->in) {
            if (member->available && !member->leaving && same_text(member->revision, *each))
                score += weight_of(member);
        }
        if (score > 0)
            score += G_MAXUINT32;
        if (same_text(*each, d->out.state.completed[0]))
            score += G_MAXINT;
        if (score > best_score && !same_text(*each, d->in->target)) {
            best = *each;
            best_score = score;
        }
    }
    return best;
}

/* Sets the goal, and returns whether the spec asks for anything new. */
static bool follow_spec(decider *d)
{
    const rollout_input *in = d->in;
    rollout_state *state = &d->out.state;
    bool is_restart = in->restarted / SECONDS(1) > state->restarted / SECONDS(1);
    bool is_new_target = is_restart || !same_text(state->target, in->target);
    if (is_new_target) {
        state->canary_passed = !is_restart && same_text(state->completed[0], in->target);
        state->rolled_back_to = NULL;
        state->backoff = (rollout_backoff){0};
        state->was_rolling = false;
        state->finish_at = 0;
        state->zone = NULL;
        state->in_batch = false;
        state->batch_ended = 0;
    }
    if (!in->policy.auto_rollback)
        state->rolled_back_to = NULL;
    else if (state->rolled_back_to != NULL &&
             (in->earlier == NULL || !g_strv_contains(in->earlier, state->rolled_back_to)))
        state->rolled_back_to = last_good_revision(d);
    follow_workloads(d, is_new_target);
    state->target = in->target;
    state->restarted = in->restarted;
    state->replicas = in->limits.replicas;
    d->out.goal = state->rolled_back_to != NULL ? state->rolled_back_to : in->target;
    return is_new_target || in->spec_changed || in->state.replicas != state->replicas;
}

/* Members */

static void classify(decider *d)
{
    const rollout_input *in = d->in;
    rollout_counts *counts = &d->out.counts;
    d->classes = arena_array(d->memory, guint8, in->member_count);
    each_member(each, in) {
        bool is_outdated = !is_current(d, each) || rollout_must_replace(in, each);
        if (!is_outdated && in->policy.max_age != 0 && each->name != NULL)
            recheck_at(d, each->created + in->policy.max_age);
        if (!each->leaving)
            d->classes[each - in->members] = each->urgent  ? URGENT
                                             : is_outdated ? OUTDATED
                                                           : UP_TO_DATE;
        int weight = weight_of(each);
        counts->leaving += weight * each->leaving;
        counts->up_to_date += weight * (!each->leaving && !is_outdated);
        counts->outdated += weight * (!each->leaving && is_outdated);
        counts->to_replace += weight * is_outdated;
    }
}

/* Broken members go at once. So do marked ones when the size falls, whichever revision they have:
 * an autoscaler marks the machine that it has emptied, and then lowers the size. */
static void remove_outside_limits(decider *d)
{
    const rollout_input *in = d->in;
    /* By how much the size has fallen since the last decision. */
    int fewer = MIN(in->state.replicas, d->out.counts.up_to_date + d->out.counts.outdated) -
                in->limits.replicas;
    each_member(each, in) {
        if (!each->leaving && ((each->marked && fewer-- > 0) || (each->broken && !in->unreachable)))
            remove_member(d, each);
    }
}

static void count_new(const decider *d, const rollout_member *member, member_counts *c)
{
    instant warm_at = member->ready_since + d->in->delays.warmup;
    bool is_available = member->available && !member->marked;
    bool is_warm = d->in->delays.warmup == 0 || warm_at <= d->in->now;
    int weight = weight_of(member);
    c->new += weight;
    c->new_pending += weight * (member->name == NULL);
    c->new_available += weight * is_available;
    c->new_warm += weight * (is_available && is_warm);
    if (is_available && !is_warm && (c->warm_at == 0 || warm_at < c->warm_at))
        c->warm_at = warm_at;
    if (member->ready && (c->canary == NULL || member->ready_since < c->canary->ready_since))
        c->canary = member;
}

static member_counts count_members(const decider *d)
{
    member_counts c = {0};
    each_member(each, d->in) {
        if (class_of(d, each) == GOING)
            continue;
        bool current = class_of(d, each) == UP_TO_DATE || is_current(d, each);
        int weight = weight_of(each);
        c.current_available += weight * (current && each->available);
        c.any_not_ready |= current && !each->ready && (each->name != NULL || each->unhealthy);
        c.superseded += weight * !current;
        if (class_of(d, each) == UP_TO_DATE) {
            count_new(d, each, &c);
        } else {
            c.old += weight;
            c.urgent += weight * each->urgent;
            c.deferred += weight * is_deferred(d, each);
            c.old_pending += weight * (each->name == NULL);
            c.old_available += weight * (each->available && !each->marked);
        }
    }
    return c;
}

/* Additions and removals */

/* The revision that a held group grows on, or NULL for the goal. */
static const char *growth_revision(const decider *d, const member_counts *c, rollout_wait hold)
{
    if (hold.reason == WAIT_NONE || c->superseded == 0 || d->in->grows_on_target ||
        d->out.state.rolled_back_to != NULL || has_completed(&d->out.state, d->out.goal))
        return NULL;
    return last_good_revision(d);
}

/* The arithmetic of a rolling update. At most replicas + surge members may exist (the ceiling), and
 * at least replicas - unavailable must be available (the floor).
 *
 * With 10 replicas, a surge of 3 and 2 unavailable, the ceiling is 13 and the floor 8. From 10 old
 * members, 3 new ones are added and 2 old ones may go. From then on, each new member that becomes
 * available lets one more old one go, and each old one that is gone makes room for a new one. The
 * ceiling is applied to additions in choose_additions. */
static step step_of(const decider *d, const member_counts *c, rollout_wait hold, batch_gate gate,
                    bool grows_old)
{
    const rollout_input *in = d->in;
    int replicas = in->limits.replicas, surge = in->limits.surge, live = c->new + c->old;

    /* A group that is not rolling out only scales. While the cluster is unreachable, it may cancel
     * members that do not exist yet, but remove no others. */
    int missing = MAX(replicas - live, 0);
    step s = {.add_new = grows_old ? CLAMP(d->out.state.finish_at - c->new, 0, missing) : missing};
    s.add_old = missing - s.add_new;
    if (in->mode == ROLLOUT_ON_DELETE || c->old == 0 || replicas == 0)
        s.remove_any = live - replicas;
    if (hold.reason == WAIT_UNREACHABLE)
        s.remove_any = MIN(s.remove_any, c->new_pending + c->old_pending);
    if (in->mode == ROLLOUT_ON_DELETE || c->old == 0 || replicas == 0 ||
        hold.reason == WAIT_UNREACHABLE)
        return s;

    /* How many new and old members are to stay. By default the old fill the places that the new
     * have not taken, so a closed window finishes the replacements under way and starts no other.
     */
    int new = MIN(c->new, replicas), keep_old = replicas - new;
    if (hold.reason == WAIT_NONE) {
        keep_old = MIN(keep_old, gate.starts_none ? c->old : c->deferred);
        s.add_new = replicas - new - keep_old;
    } else if (is_canary(hold)) {
        /* The canary is one extra member, or with no surge takes the place of an old one. */
        int total = replicas + (surge > 0);
        new = MAX(MIN(new, total - c->old), 1);
        keep_old = total - new;
        s.add_new = MAX(s.add_new, new - c->new);
        s.add_old = grows_old ? MAX(keep_old - c->old, 0) : 0;
    } else if (hold.reason == WAIT_PAUSED && c->new_available < replicas) {
        /* A pause also keeps the old members that the surge has room for. */
        keep_old = MAX(keep_old, MIN(replicas + surge - new, replicas));
    }

    /* What is above the floor may go: with 8 old members, 1 warm new one and a floor of 8, that is
     * 1. Old members count whether or not they are available, since when all look unhealthy at
     * once, our view of them is the likelier fault. The unavailable ones are removed first, so an
     * available one goes only if the floor can spare it. */
    int floor = replicas - in->limits.unavailable;
    s.remove_old = MIN(c->old + MIN(c->new_warm, new) - floor, c->old - keep_old);
    /* Until a member of the goal is available, no old one that is available goes for it. */
    if (c->current_available == 0 && surge > 0 && !in->trusts_target)
        s.remove_old = MIN(s.remove_old, c->old - MIN(c->old_available, replicas));
    /* Between batches, only a scale-down removes old members. While Pods are failing on the new
     * members, the old ones are kept at the full size. */
    int excess = c->old - replicas + (d->workloads == WORKLOADS_UNAVAILABLE ? 0 : new - surge);
    if (gate.removes_none || in->policy.wait_for_workloads)
        s.remove_old =
            MIN(s.remove_old, MAX(excess, gate.removes_none ? 0 : ROLLOUT_LARGEST_BATCH));
    s.remove_old = CLAMP(s.remove_old, 0, c->old);

    /* After a scale-down, what is still above the ceiling is new members. */
    s.remove_new = MAX(c->new - new, live - s.remove_old - replicas - surge);
    return s;
}

/* Whether urgent members are replaced although the other outdated ones are not. */
static bool replaces_only_urgent(const decider *d, const member_counts *c, rollout_wait hold)
{
    return c->urgent > 0 && hold.reason != WAIT_UNREACHABLE &&
           (hold.reason != WAIT_NONE || d->in->mode == ROLLOUT_ON_DELETE);
}

/* The group grows as if its urgent members were gone, and one of them goes for each other member
 * that is warm beyond the size. With 3 replicas of which 2 are urgent, the first goes once 2 others
 * are warm, and the second once 3 are. */
static step urgent_step(decider *d, const member_counts *c, bool grows_old)
{
    const rollout_input *in = d->in;
    int replicas = in->limits.replicas, live = c->new + c->old, warm = 0;
    each_member(each, in) {
        if ((class_of(d, each) & (UP_TO_DATE | OUTDATED)) != 0 && each->available &&
            !each->marked &&
            (in->delays.warmup == 0 || has_come(d, each->ready_since + in->delays.warmup)))
            warm += weight_of(each);
    }
    int missing = MAX(replicas - (live - c->urgent), 0);
    step s = {.add_new = grows_old ? 0 : missing,
              .add_old = grows_old ? missing : 0,
              .remove_urgent = CLAMP(c->urgent + warm - replicas, 0, c->urgent)};
    s.remove_any = live - s.remove_urgent - replicas - in->limits.surge;
    return s;
}

/* A group launches one revision at a time, so growth comes first and the canary after it. But if
 * the last good revision cannot be launched any more, the canary is the way out, so it gets its
 * turn after half a deadline without progress, unless it is backing off. */
static void choose_additions(decider *d, const member_counts *c, step s, const char *grows_on)
{
    instant since = d->out.state.progress_at;
    bool is_stuck = since != 0 && c->new == c->new_pending &&s.add_new + c->new_pending > 0 &&
                    has_come(d, since + d->in->policy.deadline / 2) &&
                    backoff_wait(d, d->out.goal).reason == WAIT_NONE;
    bool is_growing = (s.add_old > 0 || c->old_pending > 0) && !is_stuck;
    bool adds_old = grows_on != NULL && (is_growing || s.add_new + c->new_pending == 0);
    /* Leaving members still exist, so they count against the ceiling. */
    const rollout_counts *all = &d->out.counts;
    gint64 room = (gint64)d->in->limits.replicas + d->in->limits.surge -
                  (all->up_to_date + all->outdated + all->leaving);
    d->out.revision = adds_old ? grows_on : d->out.goal;
    d->out.add = (int)MAX(MIN(adds_old ? s.add_old : s.add_new, room), 0);
}

/* Waits for the oldest member that is starting or leaving. */
static rollout_wait await_members(const decider *d, bool old_should_serve)
{
    const rollout_member *oldest = NULL;
    bool is_changing = d->out.add > 0 || d->out.remove_count > 0;
    each_member(each, d->in) {
        bool should_serve = class_of(d, each) == UP_TO_DATE || (old_should_serve && !each->urgent);
        is_changing |= each->name == NULL;
        if (each->name == NULL || !(each->leaving || (should_serve && !each->available)))
            continue;
        if (oldest == NULL || each->created < oldest->created ||
            (each->created == oldest->created && strcmp(each->name, oldest->name) < 0))
            oldest = each;
    }
    if (oldest != NULL)
        return (rollout_wait){.reason = oldest->leaving ? WAIT_LEAVING : WAIT_STARTING,
                              .member = oldest};
    return (rollout_wait){.reason = is_changing ? WAIT_SCALING : WAIT_NONE};
}

static void choose_wait(decider *d, const member_counts *c, rollout_wait hold, batch_gate gate)
{
    rollout_decision *out = &d->out;
    rollout_wait backoff = backoff_wait(d, out->revision);
    if (backoff.reason != WAIT_NONE && (out->add > 0 || c->new_pending + c->old_pending > 0)) {
        out->add = 0;
        out->wait = backoff;
        return;
    }
    if (replaces_only_urgent(d, c, hold)) {
        out->wait = await_members(d, true);
        out->wait.reason = MAX(out->wait.reason, WAIT_SCALING);
        return;
    }
    bool keeps_old = d->in->mode == ROLLOUT_ON_DELETE;
    out->wait = hold.reason != WAIT_NONE ? hold : await_members(d, keeps_old);
    /* `apply` returns once a group is paused, so the group must first reach its size. */
    if (hold.reason == WAIT_PAUSED &&
        c->new + c->old - c->new_pending - c->old_pending < d->in->limits.replicas)
        out->wait.reason = WAIT_SCALING;
    if (hold.reason == WAIT_CANARY_READY)
        out->wait.member = await_members(d, keeps_old).member;
    if (gate.wait.reason == WAIT_WORKLOADS
            ? hold.reason == WAIT_NONE || is_canary(hold)
            : out->wait.reason == WAIT_NONE && d->in->mode == ROLLOUT_ROLLING)
        out->wait = gate.wait;
    if (c->old == 0 || d->in->mode != ROLLOUT_ROLLING)
        return;
    bool is_warming = !has_come(d, c->warm_at);
    if (out->wait.reason == WAIT_NONE)
        out->wait =
            (rollout_wait){.reason = is_warming ? WAIT_WARMUP : WAIT_SCALING, .until = c->warm_at};
}

/* Only a failure of the new machines, or of the Pods that they should run, counts against a
 * revision: not a slow drain, and not an unreachable cluster. */
static void consider_rollback(decider *d, const member_counts *c)
{
    rollout_state *state = &d->out.state;
    const rollout_input *in = d->in;
    bool has_failed = c->any_not_ready || state->backoff.failed_joins > 0 ||
                      state->backoff.overruns > 0 ||
                      (d->workloads == WORKLOADS_UNAVAILABLE && c->current_available > 0);
    if (d->out.progress != PROGRESS_OVERDUE || !in->policy.auto_rollback || !has_failed ||
        in->unreachable || state->rolled_back_to != NULL || has_completed(state, in->target))
        return;
    state->rolled_back_to = last_good_revision(d);
    d->out.rolls_back = state->rolled_back_to != NULL;
    if (d->out.rolls_back) {
        state->progress_at = 0;
        state->backoff = (rollout_backoff){0};
        d->out.add = 0;
    }
}

/* A group with no stored state that has its size, all of the goal, has completed its rollout
 * before. Returns whether that is the case. */
static bool note_completion(decider *d, const member_counts *c)
{
    const rollout_input *in = d->in;
    rollout_state *state = &d->out.state;
    int replicas = in->limits.replicas;
    bool is_proven = c->superseded == 0 && d->workloads == WORKLOADS_AVAILABLE;
    bool was_at_rest = is_proven && in->state.target == NULL && !in->spec_changed &&
                       c->current_available > 0 && c->new + c->old == replicas;
    if (was_at_rest || (is_proven && replicas > 0 && c->current_available >= replicas)) {
        note_completed(state, d->out.goal);
        state->canary_passed = true;
    }
    bool has_finished = is_proven && d->out.counts.to_replace == 0 &&
                        state->rolled_back_to == NULL &&
                        (replicas == 0 || same_text(state->completed[0], d->out.goal));
    state->finished = has_finished ? in->stamp : NULL;
    return was_at_rest;
}

/* Until its urgent members have begun to leave, a group adds before it removes. */
static rollout_input with_limits_for_urgent(const rollout_input *given)
{
    rollout_input input = *given;
    each_member(each, given) {
        if (each->urgent && !each->leaving) {
            input.limits.surge = MAX(input.limits.surge, 1);
            input.limits.unavailable = 0;
        }
    }
    return input;
}

rollout_decision rollout_decide(arena *memory, const rollout_input *given)
{
    const rollout_input limited = with_limits_for_urgent(given), *input = &limited;
    decider d = {.memory = memory, .in = input, .out.state = input->state};
    rollout_state *state = &d.out.state;
    bool is_new_goal = follow_spec(&d);
    classify(&d);
    remove_outside_limits(&d);
    follow_zone(&d);
    member_counts c = count_members(&d);
    is_new_goal &= !note_completion(&d, &c);

    rollout_wait hold = hold_of(&d, &c);
    batch_gate gate = await_batch(&d);
    note_unfinished(&d, &c, hold);
    const char *grows_on = growth_revision(&d, &c, hold);
    step s = replaces_only_urgent(&d, &c, hold) ? urgent_step(&d, &c, grows_on != NULL)
                                                : step_of(&d, &c, hold, gate, grows_on != NULL);
    remove_victims(&d, URGENT, s.remove_urgent);
    remove_victims(&d, STAYING, s.remove_any);
    remove_victims(&d, TO_REPLACE, s.remove_old);
    remove_victims(&d, UP_TO_DATE, s.remove_new);
    choose_additions(&d, &c, s, grows_on);
    update_backoff(&d);
    choose_wait(&d, &c, hold, gate);
    choose_zones(&d);
    bool is_free = input->mode == ROLLOUT_ROLLING && hold.reason == WAIT_NONE;
    close_batch(&d, gate, c.old > 0 && (is_free || is_canary(hold)), is_canary(hold));
    d.out.is_held = c.old > 0 && (!is_free || gate.wait.reason != WAIT_NONE || c.deferred > 0);

    /* A group with no deadline, such as a MachineSet, stores only its back-off. */
    if (input->policy.deadline == 0) {
        bool backs_off = state->backoff.failed_joins > 0 || state->backoff.launches > 0;
        *state =
            (rollout_state){.target = backs_off ? input->target : NULL, .backoff = state->backoff};
        d.out.forgets_workloads = false;
        return d.out;
    }
    track_progress(&d, is_new_goal, stops_deadline(&d, &c, hold));
    consider_rollback(&d, &c);
    return d.out;
}

const rollout_member **rollout_victims(arena *memory, const rollout_input *input, int count)
{
    decider d = {.memory = memory, .in = input, .out.goal = input->target};
    classify(&d);
    remove_victims(&d, STAYING, count);
    GPtrArray *victims = d.removed != NULL ? d.removed : arena_list(memory);
    g_ptr_array_add(victims, NULL);
    return (const rollout_member **)victims->pdata;
}
