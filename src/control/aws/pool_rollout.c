/* Replaces a pool's outdated instances with an instance refresh.
 *
 * Which instances are outdated follows from the launch template alone, so no crash can lose a
 * rollout. AWS trusts any instance that runs; a launch hook makes it wait for the Node as well.
 *
 * Cancelling a refresh ends its surge, and the group would choose an old instance that serves over
 * a new one that does not. Reads lag, so a refresh is halted first, and cancelled once at rest. */
#include "control/aws/pool.h"
#include "control/rollout/pacing.h"
#include "control/rollout/progress.h"
#include "engine/workload.h"

#define AWAIT_MORE_EDITS SECONDS(10)
#define RETRY_FAILED_AFTER MINUTES(15)

/* Kept in an annotation from before a refresh starts until nothing is outdated. */
typedef struct {
    const char *goal;    /* The template and the version to move to. NULL between rollouts. */
    const char *after;   /* The refresh that was the latest before this one was asked for. */
    int outdated;        /* How many instances there were to replace then. */
    bool resumes;        /* An earlier refresh did part of the work. */
    instant noted;       /* When the goal was first seen. */
    const char *stopped; /* The Machine that did not become Ready. */
    bool halts;          /* The running refresh is to be cancelled. */
} rollout_note;

static const record_field note_fields[] = {
    FIELD(rollout_note, goal, "goal"),         FIELD(rollout_note, after, "after"),
    FIELD(rollout_note, outdated, "outdated"), FIELD(rollout_note, resumes, "resumes"),
    FIELD(rollout_note, noted, "noted"),       FIELD(rollout_note, stopped, "stopped"),
    FIELD(rollout_note, halts, "halts"),
};
static const record_type note_record = RECORD_TYPE(rollout_note, note_fields);

typedef struct {
    const pool_pass *pp;
    rollout_policy policy;
    rollout_note note;
    const char *goal;
    asg_refresh refresh;

    /* Of the members that are staying. */
    int outdated, outdated_ready;
    int current, current_ready, current_in_service;

    int leaving;
    bool is_calm; /* None is starting or leaving, and none is missing. */
} rollout;

bool pool_is_rolling(const pool_pass *pp)
{
    return meta_annotation(&pp->own->meta, ANNOTATION_AWS_REFRESH) != NULL;
}

static rollout_note read_note(const pool_pass *pp)
{
    rollout_note note;
    record_read(&note_record, memo_read(pass_arena(pp->p), &pp->own->meta, ANNOTATION_AWS_REFRESH),
                &note);
    return note;
}

json_t *pool_halted_processes(const pool_pass *pp)
{
    rollout_note note = read_note(pp);
    return arena_tree(pass_arena(pp->p),
                      json_pack("[s* s*]", note.halts ? "InstanceRefresh" : NULL,
                                note.halts && note.stopped != NULL ? "Launch" : NULL));
}

static void write_note(const rollout *r)
{
    json_auto_t *tree = record_to_tree(&note_record, &r->note);
    if (r->note.goal != NULL)
        memo_write(&r->pp->own->meta, ANNOTATION_AWS_REFRESH, tree);
    else
        meta_set_annotation(&r->pp->own->meta, ANNOTATION_AWS_REFRESH, NULL);
}

static void take_census(rollout *r)
{
    r->is_calm = true;
    each_member(each, r->pp) {
        bool in_service = each->instance->state == MEMBER_IN_SERVICE;
        r->leaving += each->is_leaving;
        r->is_calm &= !each->is_leaving && (in_service || !each->is_counted);
        if (is_staying(each) && each->is_outdated) {
            r->outdated++;
            r->outdated_ready += each->is_ready;
        } else if (is_staying(each)) {
            r->current++;
            r->current_ready += each->is_ready;
            r->current_in_service += in_service;
        }
    }
    r->is_calm &= r->outdated + r->current == r->pp->size;
}

static bool is_for_goal(const rollout *r)
{
    return r->goal != NULL && g_strcmp0(r->note.goal, r->goal) == 0;
}

static verdict await_window(const rollout *r)
{
    rollout_policy window = {.window = r->policy.window};
    pacing now = pacing_of(r->pp->p, &window, (summary_list){0});
    return now.pace == PACE_FULL ? verdict_settled() : now.why;
}

/* Why Nodes cannot be seen, or NULL. They can be neither drained nor judged meanwhile. */
static const char *blindness(const rollout *r)
{
    return pass_workload(r->pp->p, r->pp->pool->cluster_name).problem;
}

/* Settled once a new instance has earned its place. */
static verdict await_trial(rollout *r, const member *each)
{
    pass *p = r->pp->p;
    if (each->is_ready) {
        rollout_policy canary = {.canary = r->current_in_service == 0 ? r->policy.canary : 0};
        const summary *tried = each->machine;
        pacing trial = pacing_of(p, &canary, (summary_list){&tried, 1});
        return trial.pace == PACE_FULL ? verdict_settled() : trial.why;
    }
    if (each->machine != NULL && blindness(r) == NULL &&
        pass_reached(p, each->machine->created + r->policy.deadline + r->policy.canary))
        r->note.stopped = each->machine->name;
    return verdict_waiting(p, "WaitingForNode", "the Node of %s is not Ready", each->instance->id);
}

static bool is_at_gate(const rollout *r, const member *each)
{
    return each->instance->state == MEMBER_HELD_AT_START &&
           tree_contains(r->pp->hooks, AWS_READY_HOOK);
}

/* Lets in the new instances that are Ready, and keeps the others waiting. One that a later edit has
 * outdated already is retired, and the group launches it again with the new settings. */
static verdict keep_gate(rollout *r)
{
    const pool_pass *pp = r->pp;
    verdict state = verdict_settled();
    each_member(each, pp) {
        if (!is_at_gate(r, each))
            continue;
        if (each->is_outdated && !each->is_ready && blindness(r) == NULL)
            pool_retire(pp, each);

        /* Let in, one that is leaving would be taken for the replacement of one that serves. */
        verdict trial = each->is_leaving ? member_await_drain(pp, each) : await_trial(r, each);
        const char *id = each->instance->id;
        verdict call = is_settled(trial)
                           ? asg_release(&pp->scope.aws, pp->group, &ready_hook, each->instance)
                           : asg_hold(&pp->scope.aws, pp->group, &ready_hook, id);
        state = either(state, call.state == VERDICT_FAILED ? call : trial);
    }
    return state;
}

static void open_gate(const rollout *r)
{
    each_member(each, r->pp) {
        if (is_at_gate(r, each))
            asg_release(&r->pp->scope.aws, r->pp->group, &ready_hook, each->instance);
    }
}

static verdict stopped(const rollout *r)
{
    return verdict_failed(
        r->pp->p, "NewNodesNotReady",
        "the rollout is stopped with %d instances to go: Machine %s was not Ready "
        "after %s",
        r->outdated, r->note.stopped, duration_format(r->policy.deadline).text);
}

static verdict unwanted(const rollout *r)
{
    return verdict_waiting(r->pp->p, "CancellingRefresh",
                           "the running refresh is no longer wanted");
}

/* Settled while the refresh should go on. */
static verdict reason_to_cancel(const rollout *r)
{
    pass *p = r->pp->p;
    if (r->pp->own->refresh.disabled || (r->goal != NULL && !is_for_goal(r)))
        return unwanted(r);
    if (r->note.stopped != NULL)
        return stopped(r);

    /* A refresh replaces every instance, also those that an earlier one brought up to date. */
    if (r->goal != NULL && r->outdated == 0 && r->note.resumes)
        return verdict_waiting(p, "CancellingRefresh", "the remaining instances are up to date");
    return r->outdated > 0 ? await_window(r) : verdict_settled();
}

static bool has_halted(const rollout *r)
{
    const json_t *processes = pool_halted_processes(r->pp);
    tree_each(process, processes) {
        if (!is_suspended(r->pp, json_string_value(process)) && !r->pp->cannot_suspend)
            return false;
    }
    return json_array_size(processes) > 0;
}

/* Retires the new instances that the group has too many of. Returns whether they have gone. */
static bool withdraw_surge(const rollout *r)
{
    int surplus = r->outdated + r->current - r->pp->group->settings.desired;
    bool has_gone = true;
    each_member(each, r->pp) {
        if (!is_launching(each))
            continue;
        if (!each->is_leaving && !each->is_ready && surplus-- > 0)
            pool_retire(r->pp, each);
        has_gone &= !each->is_leaving;
    }
    return has_gone;
}

static verdict supervise(rollout *r)
{
    const pool_pass *pp = r->pp;
    verdict gate = keep_gate(r), objection = reason_to_cancel(r);
    r->note.halts |= !is_settled(objection);
    write_note(r);
    if (!r->note.halts)
        return either(gate, verdict_waiting(pp->p, "RefreshInProgress", "%d instances are outdated",
                                            r->outdated));

    /* One that is leaving can have a replacement that reads do not show yet. */
    bool is_at_rest =
        has_halted(r) &&
        (r->note.stopped != NULL ? withdraw_surge(r) : r->leaving == 0 && !pool_is_launching(pp));
    verdict cancelled = is_at_rest ? asg_cancel_refresh(&pp->scope.aws, pp->group) : gate;
    return cancelled.state == VERDICT_FAILED ? cancelled : either(objection, unwanted(r));
}

/* Settled unless the last attempt at this goal speaks against another. */
static verdict judge_last_attempt(rollout *r)
{
    pass *p = r->pp->p;
    const asg_refresh *last = &r->refresh;
    if (r->note.stopped != NULL && (r->current == 0 || r->current_ready < r->current))
        return stopped(r);
    if (g_strcmp0(last->id, r->note.after) == 0)
        return verdict_settled();
    if (last->state == REFRESH_FAILED && !pass_reached(p, last->ended + RETRY_FAILED_AFTER))
        return verdict_failed(p, "RefreshFailed", "the refresh failed, and will be tried again: %s",
                              last->reason);
    if (!pass_reached(p, last->ended + AWS_READS_LAG))
        return verdict_waiting(p, "RefreshEnded", "a refresh has just ended");
    if (last->state == REFRESH_SUCCEEDED && r->outdated >= r->note.outdated)
        return verdict_failed(p, "RefreshFailed",
                              "a refresh ended with all %d instances still outdated", r->outdated);
    return verdict_settled();
}

static verdict await_start(const rollout *r)
{
    static const char *const needed[] = {"InstanceRefresh", "Launch", "Terminate"};
    pass *p = r->pp->p;
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        if (is_suspended(r->pp, needed[i]))
            return verdict_waiting(p, "RefreshPaused", "the process %s is suspended", needed[i]);
    }
    verdict window = await_window(r);
    if (!is_settled(window))
        return window;
    if (blindness(r) != NULL)
        return verdict_waiting(p, "WorkloadClusterUnreachable", "no Node can be drained: %s",
                               blindness(r));
    if (!r->is_calm)
        return verdict_waiting(p, "WaitingForCapacity", "the group is not at rest yet");
    if (r->current_ready < r->current)
        return verdict_waiting(p, "WaitingForNode", "%d up-to-date instances have no Ready Node",
                               r->current - r->current_ready);
    return verdict_settled();
}

/* To a refresh they look as good as the others, which it might take away first. */
static bool retire_one_unready(const rollout *r)
{
    each_member(each, r->pp) {
        bool had_time = each->machine != NULL &&
                        each->machine->created + r->policy.deadline <= pass_now(r->pp->p);
        if (r->outdated_ready > 0 && is_staying(each) && each->is_outdated && had_time &&
            !member_serves(r->pp, each)) {
            pool_retire(r->pp, each);
            return true;
        }
    }
    return false;
}

static verdict start(rollout *r)
{
    const pool_pass *pp = r->pp;
    verdict state = is_for_goal(r) ? judge_last_attempt(r) : verdict_settled();
    if (!is_settled(state = either(state, await_start(r))))
        return state;
    if (retire_one_unready(r))
        return verdict_waiting(pp->p, "Replacing", "replacing first what is not Ready");

    if (!is_for_goal(r))
        r->note = (rollout_note){r->goal, r->refresh.id, .noted = pass_now(pp->p)};
    r->note.resumes |= g_strcmp0(r->note.after, r->refresh.id) != 0;
    r->note.after = r->refresh.id;
    r->note.outdated = r->outdated;
    r->note.stopped = NULL;
    write_note(r);
    pass_checkpoint(pp->p);
    if (!pass_reached(pp->p, r->note.noted + AWAIT_MORE_EDITS) ||
        !tree_contains(pp->hooks, AWS_DRAIN_HOOK) || !tree_contains(pp->hooks, AWS_READY_HOOK))
        return verdict_waiting(pp->p, "StartingRefresh", "preparing the group");

    /* The list of hooks may be from before the last rollout removed this one. */
    state = asg_put_hook(&pp->scope.aws, pp->group, &ready_hook);
    if (is_settled(state))
        state = asg_start_refresh(&pp->scope.aws, pp->group, &pp->own->refresh);
    return state.state == VERDICT_FAILED
               ? state
               : verdict_waiting(pp->p, "StartingRefresh", "%d instances are outdated",
                                 r->outdated);
}

/* One at a time, and only while all others are Ready. */
static void retire_expired(const rollout *r)
{
    member *oldest = NULL;
    each_member(each, r->pp) {
        if (is_staying(each) && each->machine != NULL &&
            (oldest == NULL || each->machine->created < oldest->machine->created))
            oldest = each;
    }
    if (oldest != NULL && is_expired(r->pp->p, &r->policy, oldest->machine->created) &&
        r->outdated_ready + r->current_ready == r->pp->size && is_settled(await_start(r)))
        pool_retire(r->pp, oldest);
}

/* Whether a refresh that is no longer needed may have been started, though reads do not show it. */
static bool may_run_unseen(const rollout *r)
{
    pass *p = r->pp->p;
    if (r->note.goal == NULL || g_strcmp0(r->refresh.id, r->note.after) != 0)
        return false;
    instant since = tree_int(pass_notes(p), "needlessSince", pass_now(p));
    tree_set(pass_notes(p), "needlessSince", json_integer(since));
    return !pass_reached(p, since + AWS_READS_LAG);
}

static verdict step(rollout *r)
{
    const pool_pass *pp = r->pp;
    bool is_due = r->outdated > 0 && !pp->own->refresh.disabled;
    if (is_due || r->note.goal != NULL) {
        verdict read = asg_latest_refresh(&pp->scope.aws, pp->group, &r->refresh);
        if (!is_settled(read))
            return read;
    }
    if (r->refresh.state == REFRESH_RUNNING && r->note.goal != NULL)
        return supervise(r);
    r->note.halts = false;
    if (r->note.goal != NULL && r->note.stopped == NULL)
        keep_gate(r);
    else
        open_gate(r);
    if (r->refresh.state == REFRESH_RUNNING || r->refresh.state == REFRESH_STOPPING)
        return r->note.stopped != NULL && is_for_goal(r)
                   ? stopped(r)
                   : verdict_waiting(pp->p, "RefreshInProgress",
                                     "an earlier refresh has yet to end");
    if (is_due) {
        tree_set(pass_notes(pp->p), "needlessSince", NULL);
        return start(r);
    }
    if (may_run_unseen(r))
        return verdict_waiting(pp->p, "StartingRefresh", "making sure that no refresh was started");
    if (r->goal == NULL)
        return r->note.goal != NULL ? aws_under_way(pp->p, "a template version")
                                    : verdict_settled();
    r->note.goal = NULL;
    retire_expired(r);
    return verdict_settled();
}

static verdict track_progress(const rollout *r, const char *earlier_goal, verdict state)
{
    const pool_pass *pp = r->pp;
    bool is_running = r->refresh.state == REFRESH_RUNNING && is_for_goal(r);
    progress_facts facts = {
        .remaining = r->note.goal != NULL ? r->outdated + MAX(pp->size - r->current_ready, 0) : 0,
        .is_new_goal = g_strcmp0(earlier_goal, r->note.goal) != 0,
        .is_held = !is_running || g_strcmp0(state.reason, "CanaryOnTrial") == 0 ||
                   g_strcmp0(state.reason, "WaitingForNode") == 0,
        .is_rolling = true,
    };
    int warmup = int_or(pp->own->refresh.warmup, pp->group->settings.warmup);
    verdict tracked = progress_track(pp->p, &pp->own->meta, CONDITIONS_OLD_FORM,
                                     r->policy.deadline + SECONDS(warmup), facts, state);
    return state.state == VERDICT_FAILED ? state : tracked;
}

verdict pool_keep_rolling(const pool_pass *pp)
{
    pass *p = pp->p;
    rollout r = {pp};
    verdict state;
    if (!policy_of(p, &pp->pool->meta, &r.policy, &state))
        return state;
    r.note = read_note(pp);
    if (pp->template != NULL)
        r.goal = arena_printf(pass_arena(p), "%s/%d", pp->template->id, pp->template->since);
    take_census(&r);

    const char *earlier_goal = r.note.goal;
    state = step(&r);
    write_note(&r);
    if (r.refresh.state == REFRESH_RUNNING || r.refresh.state == REFRESH_STOPPING ||
        g_strcmp0(state.reason, "StartingRefresh") == 0)
        asg_watch_refresh(&pp->scope.aws, pp->group);
    return track_progress(&r, earlier_goal, state);
}
