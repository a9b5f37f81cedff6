#include "controllers/group_events.h"

#include "api/names.h"
#include "base/text.h"

void send_scaled_event(reconcile_context *ctx, const object_meta *group, int before, int after)
{
    if (before != after)
        ctx_event_about(ctx, group, false, "SuccessfulScale", "Scaled from %d to %d machine%s",
                        before, after, plural_ending(after));
}

void send_rolled_out_event(reconcile_context *ctx, const object_meta *group)
{
    ctx_event_about(ctx, group, false, "RolloutComplete", "No outdated machine is left");
}

bool completes_rollout(const rollout_input *input, const rollout_decision *decision)
{
    const char *last_good = input->state.completed[0];
    return last_good != NULL && decision->goal != NULL && decision->state.rolled_back_to == NULL &&
           g_strcmp0(decision->state.completed[0], last_good) != 0;
}

const char *end_reason_of(const rollout_input *input, const rollout_decision *decision,
                          const rollout_member *victim)
{
    if (victim->broken)
        return END_UNHEALTHY;
    if (victim->replace || victim->urgent)
        return END_REPLACE_REQUESTED;
    if (g_strcmp0(victim->revision, decision->goal) != 0 || victim->created < input->restarted)
        return END_OUTDATED;
    return rollout_is_expired(input, victim, input->now) ? END_EXPIRED : END_SCALED_DOWN;
}

void send_removal_event(reconcile_context *ctx, const object_meta *group, const char *machine_name,
                        const char *reason)
{
    static const struct {
        const char *end_reason, *event_reason, *cause;
        bool is_warning;
    } events[] = {
        {END_UNHEALTHY, "MachineRemediated", "failed its health check", true},
        {END_EXPIRED, "MachineExpired", "is past the maximum age"},
        {END_REPLACE_REQUESTED, "MachineReplaced", "is annotated " ANNOTATION_REPLACE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++) {
        if (g_strcmp0(reason, events[i].end_reason) == 0)
            ctx_event_about(ctx, group, events[i].is_warning, events[i].event_reason,
                            "Deleted Machine %s, which %s", machine_name, events[i].cause);
    }
}

void delete_machine_for(reconcile_context *ctx, const summary *its_machine, const char *reason)
{
    if (reason != NULL && !its_machine->deleting)
        ctx_note_machine(ctx, (machine_note){.uid = its_machine->uid, .reason = reason});
    ctx_delete_summary(ctx, its_machine);
}
