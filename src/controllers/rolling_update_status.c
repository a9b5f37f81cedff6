/* A rollout's decision as reasons, conditions and Events. */
#include <string.h>

#include "base/nonempty.h"
#include "base/text.h"
#include "controllers/rolling_update.h"

#define PROGRESSING "Progressing"
#define ROLLED_BACK "RolledBack"
#define OVERDUE "ProgressDeadlineExceeded"

static const condition on_hold = {
    .type = PROGRESSING, .status = CONDITION_UNKNOWN, .reason = "OnHold"};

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
                   ? result_waiting(ctx, "RollingOut", "%d machine%s still to be replaced",
                                    decision->counts.to_replace,
                                    decision->counts.to_replace == 1 ? " is" : "s are")
                   : result_waiting(ctx, "Scaling", "machines are being added or removed");
    case WAIT_STARTING:
    case WAIT_LEAVING:
        return await_member(ctx, wait->member);
    case WAIT_UNREACHABLE:
        return result_waiting(ctx, "WorkloadUnreachable", "its Nodes cannot be seen");
    case WAIT_PAUSED:
        return result_on_hold(ctx, "the rollout is paused with %d machine%s to replace",
                              decision->counts.outdated, plural_ending(decision->counts.outdated));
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
            "new machines failed to join %d time%s in a row, or fell sick within an hour; the next "
            "try is at %s",
            backoff->failed_joins, plural_ending(backoff->failed_joins), until.text);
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
                                    plural_ending(remaining));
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
                               input->target, decision->rolls_back ? ". Cause: " : "",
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
