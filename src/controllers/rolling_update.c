#include "controllers/rolling_update.h"

#include "api/names.h"
#include "api/state_annotation.h"
#include "controllers/observation.h"
#include "controllers/rollout_order.h"
#include "controllers/rollout_victims.h"
#include "controllers/rollout_workloads.h"
#include "engine/workload.h"

/* How long Machines get to report again once their workload cluster is reachable. */
#define RECOVERY SECONDS(30)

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
        bool was_overdue = condition_get_status(obj, "Progressing") == CONDITION_FALSE;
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

/* Other groups and the workloads are read only if a first decision shows that they matter. */
static rollout_decision decide_with_policies(reconcile_context *ctx, object_meta *obj,
                                             rollout_input *input)
{
    arena *memory = ctx_arena(ctx);
    rollout_decision decision = rollout_decide(memory, input);
    reconcile_result *groups = arena_array(memory, reconcile_result, 1);
    reconcile_result *workloads = arena_array(memory, reconcile_result, 1);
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

/* Puts off each victim whose drain would be blocked, for as long as there is another. */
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
