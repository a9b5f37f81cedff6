#include "controllers/rolling_update.h"

#include <string.h>

#include "api/core/machine.h"
#include "api/names.h"
#include "engine/workload.h"

#define PROGRESSING "Progressing"
#define ROLLED_BACK "RolledBack"
#define OVERDUE "ProgressDeadlineExceeded"

/* For Machines to report again, after their Nodes have been out of view. */
#define RECOVERY SECONDS(30)

static const record_field state_fields[] = {
    FIELD(rollout_state, target, "target"),
    FIELD(rollout_state, rolled_back_to, "rolledBackTo"),
    FIELD(rollout_state, restarted, "restarted"),
    FIELD(rollout_state, canary_passed, "canaryPassed"),
    FIELD(rollout_state, replicas, "replicas"),
    FIELD(rollout_state, remaining, "remaining"),
    FIELD(rollout_state, progress_at, "lastProgress"),
    FIELD(rollout_state, backoff.failed_joins, "failedJoins"),
    FIELD(rollout_state, backoff.last_failed_join, "lastFailedJoin"),
    FIELD(rollout_state, backoff.launches, "launches"),
    FIELD(rollout_state, backoff.overruns, "overruns"),
    FIELD(rollout_state, backoff.last_loss, "lastLoss"),
    FIELD(rollout_state, backoff.newest_lost, "newestLost"),
};
static const record_type state_record = RECORD_TYPE(rollout_state, state_fields);

rollout_state rolling_update_state(pass *p, const object_meta *own)
{
    const char *text = meta_annotation(own, ANNOTATION_ROLLOUT_STATE);
    json_t *tree =
        text != NULL ? arena_tree(pass_arena(p), tree_parse(text, strlen(text), NULL)) : NULL;
    rollout_state state = {0};
    record_read(&state_record, tree, &state);
    for (size_t i = 0; i < ROLLOUT_COMPLETED_KEPT; i++)
        state.completed[i] = json_string_value(json_array_get(tree_get(tree, "completed"), i));

    /* Version 0.1.0 kept a back-off in annotations of its own. */
    if (text == NULL && meta_annotation(own, ANNOTATION_FAILED_JOINS) != NULL) {
        state.target =
            arena_copy(pass_arena(p), meta_annotation(own, ANNOTATION_FAILED_JOIN_TEMPLATE));
        state.backoff.failed_joins = (int)meta_int_annotation(own, ANNOTATION_FAILED_JOINS, 0);
        state.backoff.last_failed_join =
            instant_parse(meta_annotation(own, ANNOTATION_LAST_FAILED_JOIN));
    }
    return state;
}

static void write_state(object_meta *own, const rollout_state *state)
{
    json_auto_t *tree = record_to_tree(&state_record, state);
    for (size_t i = 0; i < ROLLOUT_COMPLETED_KEPT && state->completed[i] != NULL; i++)
        json_array_append_new(tree_ensure_array(tree, "completed"),
                              json_string(state->completed[i]));
    g_autofree char *text = state->target != NULL ? tree_dump_sorted(tree) : NULL;
    meta_set_annotation(own, ANNOTATION_ROLLOUT_STATE, text);
    meta_set_annotation(own, ANNOTATION_FAILED_JOINS, NULL);
    meta_set_annotation(own, ANNOTATION_FAILED_JOIN_TEMPLATE, NULL);
    meta_set_annotation(own, ANNOTATION_LAST_FAILED_JOIN, NULL);
}

verdict rolling_update_read(pass *p, const object_meta *own, const object_meta *group,
                            rollout_input *input)
{
    g_autoptr(GError) error = NULL;
    input->now = pass_now(p);
    input->state = rolling_update_state(p, own);
    if (tree_get(pass_notes(p), "runningSince") == NULL) {
        bool was_overdue = condition_status(own, PROGRESSING) == TRUTH_FALSE;
        tree_set(pass_notes(p), "runningSince", json_integer(was_overdue ? 0 : input->now));
    }
    input->running_since = tree_int(pass_notes(p), "runningSince", 0);
    if (!policy_read(group, &input->policy, &error))
        return verdict_failed(p, "InvalidPolicy", "%s", error->message);
    return verdict_settled();
}

verdict await_nodes_in_view(pass *p, const char *cluster_name)
{
    workload_access nodes = pass_workload(p, cluster_name);
    if (nodes.cluster != NULL && (nodes.since == 0 || pass_reached(p, nodes.since + RECOVERY)))
        return verdict_settled();
    return verdict_waiting(p, "WorkloadUnreachable", "%s",
                           nodes.cluster == NULL ? nodes.problem
                                                 : "its Nodes have only just come into view again");
}

rollout_member rollout_member_of(const summary *its_machine, const char *revision)
{
    const machine_traits *traits = its_machine->traits;
    return (rollout_member){
        .name = its_machine->name,
        .revision = revision,
        .zone = traits->failure_domain,
        .source = its_machine,
        .created = its_machine->created,
        .joined = traits->has_node,
        .ready = traits->ready,
        .available = traits->available,
        .unhealthy = traits->unhealthy,
        .leaving = its_machine->deleting,
        .marked = traits->marked,
        .replace = traits->replace,
    };
}

/* Opening every Machine would be slow, so those are left out that must have warmed up long ago. */
static void set_ready_times(pass *p, rollout_input *input)
{
    const rollout_delays *delays = &input->delays;
    const rollout_state *state = &input->state;
    bool has_passed = state->canary_passed && g_strcmp0(state->target, input->target) == 0 &&
                      state->restarted == input->restarted;
    bool is_on_trial = input->policy.canary != 0 && !has_passed;
    instant warm = input->now - delays->launch - input->policy.deadline - delays->warmup;
    for (size_t i = 0; i < input->member_count && (is_on_trial || delays->warmup != 0); i++) {
        rollout_member *each = (rollout_member *)&input->members[i];
        if (each->ready && each->source != NULL && each->ready_since == 0 &&
            ((is_on_trial && g_strcmp0(each->revision, input->target) == 0) ||
             (delays->warmup != 0 && each->created > warm)))
            each->ready_since =
                condition_get(pass_open(p, each->source), CONDITIONS, "Ready").since;
    }
}

rollout_decision rolling_update_decide(pass *p, object_meta *own, rollout_input *input)
{
    set_ready_times(p, input);
    rollout_decision decision = rollout_decide(pass_arena(p), input);
    write_state(own, &decision.state);
    if (decision.recheck_at != 0)
        pass_reached(p, decision.recheck_at);
    return decision;
}

static verdict await_member(pass *p, const rollout_member *member)
{
    const object_meta *meta = member->source != NULL ? pass_open(p, member->source) : NULL;
    const char *why =
        meta != NULL
            ? condition_get(meta, CONDITIONS, member->leaving ? "Deleting" : "Available").message
            : NULL;
    if (why == NULL || *why == '\0')
        why = member->leaving ? "it is being deleted" : "it is starting";
    return verdict_waiting(p, member->leaving ? "WaitingForMachineDeletion" : "WaitingForMachine",
                           "%s %s: %s", meta != NULL ? "Machine" : "instance",
                           meta != NULL ? meta->name : member->name, why);
}

static verdict describe(pass *p, const rollout_decision *decision)
{
    const rollout_wait *wait = &decision->wait;
    const rollout_backoff *backoff = &decision->state.backoff;
    time_text until = instant_format(wait->until);
    switch (wait->reason) {
    case WAIT_NONE:
        break;
    case WAIT_SCALING:
        return decision->counts.to_replace > 0
                   ? verdict_waiting(p, "RollingOut", "%d machines are still to be replaced",
                                     decision->counts.to_replace)
                   : verdict_waiting(p, "Scaling", "machines are being added or removed");
    case WAIT_STARTING:
    case WAIT_LEAVING:
        return await_member(p, wait->member);
    case WAIT_UNREACHABLE:
        return verdict_waiting(p, "WorkloadUnreachable", "its Nodes cannot be seen");
    case WAIT_PAUSED:
        return verdict_on_hold(p, "the rollout is paused with %d machines to replace",
                               decision->counts.outdated);
    case WAIT_CANARY_READY:
        return wait->member != NULL
                   ? await_member(p, wait->member)
                   : verdict_waiting(p, "CanaryNotReady", "there is no canary yet");
    case WAIT_CANARY_TRIAL:
        return verdict_waiting(p, "CanaryOnTrial", "canary %s must stay Ready until %s",
                               wait->member->name, until.text);
    case WAIT_WARMUP:
        return verdict_waiting(p, "WarmingUp", "new machines warm up until %s", until.text);
    case WAIT_WINDOW:
        return verdict_waiting(p, "OutsideMaintenanceWindow", "the next window opens at %s",
                               until.text);
    case WAIT_JOIN_BACKOFF:
        return verdict_waiting(
            p, "JoinBackOff",
            "new machines failed to join %d time%s in a row; the next try is at %s",
            backoff->failed_joins, backoff->failed_joins == 1 ? "" : "s", until.text);
    case WAIT_LAUNCH_BACKOFF:
        return verdict_waiting(p, "LaunchBackOff",
                               "%d or more machines were launched, and new ones keep going; "
                               "the next launch is at %s",
                               backoff->launches, until.text);
    }
    return verdict_settled();
}

verdict rolling_update_verdict(pass *p, const rollout_decision *decision)
{
    verdict said = describe(p, decision);
    return decision->wait.reason >= WAIT_CANARY_TRIAL ? verdict_until(said, decision->wait.until)
                                                      : said;
}

static verdict report_progress(pass *p, object_meta *own, condition_list list,
                               const rollout_input *input, const rollout_decision *decision,
                               verdict waiting)
{
    int remaining = decision->state.remaining;
    const char *left = arena_printf(pass_arena(p), "%d machine%s left to add or remove", remaining,
                                    remaining == 1 ? "" : "s");
    condition said = {.type = PROGRESSING, .status = TRUTH_TRUE, .reason = "Complete"};
    if (decision->progress == PROGRESS_ON_HOLD) {
        said = (condition){.type = PROGRESSING, .status = TRUTH_UNKNOWN, .reason = "OnHold"};
    } else if (decision->progress == PROGRESS_RUNNING) {
        /* The older form keeps no message while true. */
        said = (condition){.type = PROGRESSING,
                           .status = list == CONDITIONS ? TRUTH_TRUE : TRUTH_UNKNOWN,
                           .reason = PROGRESSING,
                           .message = left};
    } else if (decision->progress == PROGRESS_OVERDUE) {
        waiting = verdict_failed(p, OVERDUE, "%s, and no progress for %s: %s", left,
                                 duration_format(input->policy.deadline).text,
                                 waiting.message != NULL ? waiting.message : "cause unknown");
        if (condition_get(own, list, PROGRESSING).status != TRUTH_FALSE)
            pass_event(p, true, OVERDUE, "%s", waiting.message);
        said = (condition){.type = PROGRESSING,
                           .status = TRUTH_FALSE,
                           .reason = OVERDUE,
                           .message = waiting.message,
                           .severity = "Error"};
    }
    condition_set(own, list, said, pass_now(p));
    return waiting;
}

verdict rolling_update_report(pass *p, object_meta *own, condition_list list,
                              const rollout_input *input, const rollout_decision *decision,
                              verdict waiting)
{
    verdict state = report_progress(p, own, list, input, decision, waiting);
    const char *fallback = decision->state.rolled_back_to;
    condition said = {.type = ROLLED_BACK};
    if (fallback == NULL) {
        condition_set(own, list, said, pass_now(p));
        return state;
    }

    /* The cause is known only as the way back begins, so the message is handed on. */
    const char *message = arena_copy(pass_arena(p), condition_get(own, list, ROLLED_BACK).message);
    if (message == NULL || decision->rolls_back)
        message = arena_printf(pass_arena(p),
                               "revision %s made no progress and was rolled back; change it, or "
                               "try again with `drover rollout restart`%s%s",
                               input->target, decision->rolls_back ? ". It had " : "",
                               decision->rolls_back ? state.message : "");
    if (decision->rolls_back)
        pass_event(p, true, ROLLED_BACK, "Revision %s made no progress; going back to %s",
                   input->target, fallback);
    condition_set(own, list,
                  (condition){.type = ROLLED_BACK,
                              .status = list == CONDITIONS ? TRUTH_TRUE : TRUTH_UNKNOWN,
                              .reason = OVERDUE,
                              .message = message},
                  pass_now(p));
    /* Failing only at the end lets `apply` see the way back through. */
    if (decision->rolls_back)
        state.state = VERDICT_WAITING;
    return either(state, verdict_failed(p, ROLLED_BACK, "%s", message));
}

/* A paused object may write only its status, so the clock restarts as it does with the process. */
void rolling_update_pause(pass *p, object_meta *own, condition_list list)
{
    if (rolling_update_state(p, own).progress_at == 0)
        return;
    tree_set(pass_notes(p), "runningSince", NULL);
    condition_set(own, list,
                  (condition){.type = PROGRESSING, .status = TRUTH_UNKNOWN, .reason = "OnHold"},
                  pass_now(p));
}
