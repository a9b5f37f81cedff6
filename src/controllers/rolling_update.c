#include "controllers/rolling_update.h"

#include <string.h>

#include "api/names.h"
#include "api/state_annotation.h"
#include "base/nonempty.h"
#include "controllers/observation.h"
#include "controllers/rollout_order.h"
#include "controllers/rollout_workloads.h"
#include "engine/workload.h"

#define PROGRESSING "Progressing"
#define ROLLED_BACK "RolledBack"
#define OVERDUE "ProgressDeadlineExceeded"

/* How long Machines get to report again once their workload cluster is reachable. */
#define RECOVERY SECONDS(30)

static const condition on_hold = {
    .type = PROGRESSING, .status = CONDITION_UNKNOWN, .reason = "OnHold"};

static const record_field state_fields[] = {
    FIELD(rollout_state, target, "target"),
    FIELD(rollout_state, rolled_back_to, "rolledBackTo"),
    FIELD(rollout_state, restarted, "restarted"),
    FIELD(rollout_state, canary_passed, "canaryPassed"),
    FIELD(rollout_state, replicas, "replicas"),
    FIELD(rollout_state, was_rolling, "wasRolling"),
    FIELD(rollout_state, finish_at, "finishAt"),
    FIELD(rollout_state, urgent, "urgent"),
    FIELD(rollout_state, remaining, "remaining"),
    FIELD(rollout_state, progress_at, "lastProgress"),
    FIELD(rollout_state, finished, "finished"),
    FIELD(rollout_state, zone, "zone"),
    FIELD(rollout_state, in_batch, "inBatch"),
    FIELD(rollout_state, batch_ended, "batchEnded"),
    FIELD(rollout_state, new_since, "newSince"),
    FIELD(rollout_state, workloads_since, "workloadsSince"),
    FIELD(rollout_state, backoff.failed_joins, "failedJoins"),
    FIELD(rollout_state, backoff.last_failed_join, "lastFailedJoin"),
    FIELD(rollout_state, backoff.launches, "launches"),
    FIELD(rollout_state, backoff.overruns, "overruns"),
    FIELD(rollout_state, backoff.last_loss, "lastLoss"),
    FIELD(rollout_state, backoff.newest_lost, "newestLost"),
    FIELD(rollout_state, backoff.growth_losses, "growthLosses"),
};
static const record_type state_record = RECORD_TYPE(rollout_state, state_fields);

rollout_state rolling_update_state(reconcile_context *ctx, const object_meta *obj)
{
    json_t *tree = state_annotation_read(ctx_arena(ctx), obj, ANNOTATION_ROLLOUT_STATE);
    rollout_state state = {0};
    record_read(&state_record, tree, &state);
    for (size_t i = 0; i < ROLLOUT_COMPLETED_KEPT; i++)
        state.completed[i] = json_string_value(json_array_get(tree_get(tree, "completed"), i));

    /* Version 0.1.0 kept a back-off in annotations of its own. */
    if (tree == NULL && meta_annotation(obj, ANNOTATION_FAILED_JOINS) != NULL) {
        state.target =
            arena_copy(ctx_arena(ctx), meta_annotation(obj, ANNOTATION_FAILED_JOIN_TEMPLATE));
        state.backoff.failed_joins = (int)meta_int_annotation(obj, ANNOTATION_FAILED_JOINS, 0);
        state.backoff.last_failed_join =
            instant_parse(meta_annotation(obj, ANNOTATION_LAST_FAILED_JOIN));
    }
    return state;
}

void rolling_update_store(object_meta *obj, const rollout_state *state)
{
    json_auto_t *tree = record_to_tree(&state_record, state);
    for (size_t i = 0; i < ROLLOUT_COMPLETED_KEPT && state->completed[i] != NULL; i++)
        json_array_append_new(tree_ensure_array(tree, "completed"),
                              json_string(state->completed[i]));
    g_autofree char *text = state->target != NULL ? tree_dump_sorted(tree) : NULL;
    meta_set_annotation(obj, ANNOTATION_ROLLOUT_STATE, text);
    meta_set_annotation(obj, ANNOTATION_FAILED_JOINS, NULL);
    meta_set_annotation(obj, ANNOTATION_FAILED_JOIN_TEMPLATE, NULL);
    meta_set_annotation(obj, ANNOTATION_LAST_FAILED_JOIN, NULL);
}

reconcile_result rolling_update_read(reconcile_context *ctx, const object_meta *obj,
                                     const object_meta *group, rollout_input *input)
{
    g_autoptr(GError) error = NULL;
    input->now = ctx_now(ctx);
    input->state = rolling_update_state(ctx, obj);
    if (tree_get(ctx_scratch(ctx), "runningSince") == NULL) {
        bool was_overdue = condition_get_status(obj, PROGRESSING) == CONDITION_FALSE;
        tree_set(ctx_scratch(ctx), "runningSince", json_integer(was_overdue ? 0 : input->now));
    }
    input->running_since = tree_int(ctx_scratch(ctx), "runningSince", 0);
    if (!policy_read(group, &input->policy, &error))
        return result_failed(ctx, "InvalidPolicy", "%s", error->message);
    return result_settled();
}

reconcile_result await_nodes_in_view(reconcile_context *ctx, const char *cluster_name)
{
    workload_access nodes = ctx_workload(ctx, cluster_name);
    if (nodes.cluster != NULL && (nodes.since == 0 || ctx_reached(ctx, nodes.since + RECOVERY)))
        return result_settled();
    return result_waiting(ctx, "WorkloadUnreachable", "%s",
                          nodes.cluster == NULL ? nodes.problem
                                                : "its Nodes have only just come into view again");
}

rollout_member rollout_member_of(const summary *its_machine, const char *revision)
{
    const machine_indexed_fields *indexed = its_machine->indexed;
    return (rollout_member){
        .name = its_machine->name,
        .revision = revision,
        .zone = indexed->failure_domain,
        .source = its_machine,
        .created = its_machine->created,
        .joined = indexed->has_node,
        .ready = indexed->ready,
        .available = indexed->available,
        .unhealthy = indexed->unhealthy,
        .leaving = its_machine->deleting,
        .marked = indexed->marked,
        .replace = indexed->replace,
        .urgent = indexed->urgent,
    };
}

/* Opening every Machine would be slow, so those that must have warmed up long ago are skipped. */
static void set_ready_times(reconcile_context *ctx, rollout_input *input)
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
                condition_get(ctx_open(ctx, each->source), CONDITIONS, "Ready").since;
    }
}

/* Reads what the policies wait for, if a first decision shows that it matters, and decides again.
 */
static rollout_decision decide_with_policies(reconcile_context *ctx, object_meta *obj,
                                             rollout_input *input)
{
    arena *memory = ctx_arena(ctx);
    rollout_decision decision = rollout_decide(memory, input);
    reconcile_result *groups = arena_array(memory, reconcile_result, 2), *workloads = groups + 1;
    if (input->policy.after != NULL && decision.counts.outdated > 0)
        *groups = await_earlier_groups(ctx, input->policy.after, input->target);
    else
        forget_earlier_groups(ctx);
    input->awaits_groups = !is_settled(*groups);
    if (input->awaits_groups)
        decision = rollout_decide(memory, input);

    if (input->policy.wait_for_workloads &&
        (input->state.new_since != 0 || decision.state.new_since != 0)) {
        input->workloads = check_workloads(ctx, obj, input, workloads);
        decision = rollout_decide(memory, input);
    }
    decision.wait.source = decision.wait.reason == WAIT_GROUPS ? groups : workloads;
    return decision;
}

/* A deployment mostly shrinks a set, which then chooses among its Machines. */
static bool chooses_victims(const object_meta *obj, const rollout_decision *decision)
{
    bool by_name = obj->kind != &machine_deployment_kind;
    for (size_t i = 0; i < decision->remove_count; i++)
        by_name |= g_strcmp0(decision->remove[i]->revision, decision->goal) == 0 &&
                   decision->counts.outdated > 0;
    return by_name && decision->remove_count > 0;
}

static rollout_decision decide_with_pods(reconcile_context *ctx, object_meta *obj,
                                         rollout_input *input)
{
    rollout_decision decision = decide_with_policies(ctx, obj, input);
    const void *awaited = decision.wait.source;
    bool has_choice =
        (int)decision.remove_count < decision.counts.up_to_date + decision.counts.outdated;
    while (has_choice && chooses_victims(obj, &decision) &&
           mark_blocked_drains(ctx, input, &decision))
        decision = rollout_decide(ctx_arena(ctx), input);
    decision.wait.source = awaited;
    return decision;
}

static void keep_workload_notes(reconcile_context *ctx, object_meta *obj,
                                const rollout_input *input, const rollout_decision *decision)
{
    bool waits = decision->state.new_since != 0;
    if (decision->forgets_workloads && waits)
        forget_evicted_workloads(ctx, obj);
    else if (decision->forgets_workloads)
        meta_set_annotation(obj, ANNOTATION_LAST_BATCH, NULL);
    bool deployment_waits =
        input->is_superseded && !obj->deleting &&
        g_strcmp0(meta_annotation(obj, ANNOTATION_WAIT_FOR_WORKLOADS), "true") == 0;
    if ((waits || deployment_waits) && chooses_victims(obj, decision))
        note_evicted_workloads(ctx, obj, input, decision);
}

rollout_decision rolling_update_decide(reconcile_context *ctx, object_meta *obj,
                                       rollout_input *input)
{
    set_ready_times(ctx, input);
    observe_input(ctx, input);
    bool is_plan = ctx_observation(ctx) != NULL;
    rollout_decision decision =
        is_plan ? rollout_decide(ctx_arena(ctx), input) : decide_with_pods(ctx, obj, input);
    rolling_update_store(obj, &decision.state);
    if (!is_plan)
        keep_workload_notes(ctx, obj, input, &decision);
    /* A batch must not start unless what the next one waits for is stored. */
    if (input->policy.wait_for_workloads || input->policy.zone_by_zone || input->policy.soak != 0)
        ctx_checkpoint(ctx);
    if (decision.recheck_at != 0)
        ctx_reached(ctx, decision.recheck_at);
    return decision;
}

reconcile_result await_member(reconcile_context *ctx, const rollout_member *member)
{
    const object_meta *meta = ctx_open(ctx, member->source);
    const char *type = member->leaving ? "Deleting" : "Available";
    const char *why =
        nonempty_or(meta != NULL ? condition_get(meta, CONDITIONS, type).message : NULL,
                    member->leaving ? "being deleted" : "starting");
    const char *reason = member->leaving ? "WaitingForMachineDeletion" : "WaitingForMachine";
    if (member->name != NULL && strstr(why, member->name) != NULL)
        return result_waiting(ctx, reason, "%s", why);
    return result_waiting(ctx, reason, "%s (%s %s)", why, meta != NULL ? "Machine" : "instance",
                          member->name);
}

static reconcile_result describe(reconcile_context *ctx, const rollout_decision *decision)
{
    const rollout_wait *wait = &decision->wait;
    const rollout_backoff *backoff = &decision->state.backoff;
    time_text until = instant_format(wait->until);
    switch (wait->reason) {
    case WAIT_NONE:
        break;
    case WAIT_SCALING:
        return decision->counts.to_replace > 0
                   ? result_waiting(ctx, "RollingOut", "%d machines are still to be replaced",
                                    decision->counts.to_replace)
                   : result_waiting(ctx, "Scaling", "machines are being added or removed");
    case WAIT_STARTING:
    case WAIT_LEAVING:
        return await_member(ctx, wait->member);
    case WAIT_UNREACHABLE:
        return result_waiting(ctx, "WorkloadUnreachable", "its Nodes cannot be seen");
    case WAIT_PAUSED:
        return result_on_hold(ctx, "the rollout is paused with %d machines to replace",
                              decision->counts.outdated);
    case WAIT_GROUPS:
    case WAIT_WORKLOADS:
        return *(const reconcile_result *)wait->source;
    case WAIT_SOAK:
        return result_waiting(ctx, "Soaking", "the next batch starts at %s", until.text);
    case WAIT_CANARY_READY:
        return wait->member != NULL
                   ? await_member(ctx, wait->member)
                   : result_waiting(ctx, "CanaryNotReady", "there is no canary yet");
    case WAIT_CANARY_TRIAL:
        return result_waiting(ctx, "CanaryOnTrial", "canary %s must stay Ready until %s",
                              wait->member->name, until.text);
    case WAIT_WARMUP:
        return result_waiting(ctx, "WarmingUp", "new machines warm up until %s", until.text);
    case WAIT_WINDOW:
        return result_waiting(ctx, "OutsideMaintenanceWindow", "the next window opens at %s",
                              until.text);
    case WAIT_JOIN_BACKOFF:
        return result_waiting(
            ctx, "JoinBackOff",
            "new machines failed to join %d time%s in a row; the next try is at %s",
            backoff->failed_joins, backoff->failed_joins == 1 ? "" : "s", until.text);
    case WAIT_LAUNCH_BACKOFF:
        return result_waiting(ctx, "LaunchBackOff",
                              "%d or more machines were launched, and new ones keep going; "
                              "the next launch is at %s",
                              backoff->launches, until.text);
    }
    return result_settled();
}

reconcile_result rolling_update_result(reconcile_context *ctx, const rollout_decision *decision)
{
    reconcile_result said = describe(ctx, decision);
    return decision->wait.reason >= WAIT_CANARY_TRIAL ? result_until(said, decision->wait.until)
                                                      : said;
}

static reconcile_result report_progress(reconcile_context *ctx, object_meta *obj,
                                        condition_list list, const rollout_input *input,
                                        const rollout_decision *decision, reconcile_result waiting)
{
    int remaining = decision->state.remaining;
    const char *left = arena_printf(ctx_arena(ctx), "%d machine%s left to add or remove", remaining,
                                    remaining == 1 ? "" : "s");
    condition said = {.type = PROGRESSING, .status = CONDITION_TRUE, .reason = "Complete"};
    if (decision->progress == PROGRESS_ON_HOLD) {
        said = on_hold;
    } else if (decision->progress == PROGRESS_RUNNING) {
        /* The older form keeps no message while true. */
        said = (condition){.type = PROGRESSING,
                           .status = list == CONDITIONS ? CONDITION_TRUE : CONDITION_UNKNOWN,
                           .reason = PROGRESSING,
                           .message = left};
    } else if (decision->progress == PROGRESS_OVERDUE) {
        waiting = result_failed(ctx, OVERDUE, "%s; %s, and no progress for %s",
                                nonempty_or(waiting.message, "cause unknown"), left,
                                duration_format(input->policy.deadline).text);
        if (condition_get(obj, list, PROGRESSING).status != CONDITION_FALSE)
            ctx_event(ctx, true, OVERDUE, "%s", waiting.message);
        said = condition_of(PROGRESSING, waiting);
    }
    condition_set(obj, list, said, ctx_now(ctx));
    return waiting;
}

reconcile_result rolling_update_report(reconcile_context *ctx, object_meta *obj,
                                       condition_list list, const rollout_input *input,
                                       const rollout_decision *decision, reconcile_result waiting)
{
    reconcile_result state = report_progress(ctx, obj, list, input, decision, waiting);
    const char *fallback = decision->state.rolled_back_to;
    if (fallback == NULL) {
        condition_set(obj, list, (condition){.type = ROLLED_BACK}, ctx_now(ctx));
        return state;
    }

    /* The cause is known only when the rollback starts, so later reconciles keep its message. */
    const char *message = arena_copy(ctx_arena(ctx), condition_get(obj, list, ROLLED_BACK).message);
    if (message == NULL || decision->rolls_back)
        message = arena_printf(ctx_arena(ctx),
                               "revision %s made no progress and was rolled back; change it, or "
                               "try again with `drover rollout restart`%s%s",
                               input->target, decision->rolls_back ? ". It had " : "",
                               decision->rolls_back ? state.message : "");
    if (decision->rolls_back)
        ctx_event(ctx, true, ROLLED_BACK, "Revision %s made no progress; going back to %s",
                  input->target, fallback);
    condition_set(obj, list,
                  (condition){.type = ROLLED_BACK,
                              .status = list == CONDITIONS ? CONDITION_TRUE : CONDITION_UNKNOWN,
                              .reason = OVERDUE,
                              .message = message},
                  ctx_now(ctx));
    /* Failing only at the end lets `apply` wait for the rollback to finish. */
    if (decision->rolls_back)
        state.state = RESULT_WAITING;
    return first_unsettled(state, result_failed(ctx, ROLLED_BACK, "%s", message));
}

/* A paused object may write only its status, so the clock restarts as it does with the process. */
void rolling_update_pause(reconcile_context *ctx, object_meta *obj, condition_list list)
{
    if (rolling_update_state(ctx, obj).progress_at == 0)
        return;
    tree_set(ctx_scratch(ctx), "runningSince", NULL);
    condition_set(obj, list, on_hold, ctx_now(ctx));
}
