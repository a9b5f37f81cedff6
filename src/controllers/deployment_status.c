/* A MachineDeployment's status and conditions. */
#include "api/names.h"
#include "api/selector.h"
#include "controllers/deployment.h"
#include "controllers/group_events.h"

/* A set knows of obstacles that its Machines cannot, such as a failed preflight check. */
static reconcile_result obstacle_of(reconcile_context *ctx, const member_set *member)
{
    const machine_set *set = member->set;
    if (set == NULL || member->counts.all >= machine_set_replicas(set))
        return result_settled();
    condition made = condition_get(&set->meta, CONDITIONS_DEPRECATED, "MachinesCreated");
    if (made.status != CONDITION_FALSE || made.reason == NULL || made.message == NULL)
        return result_settled();
    if (g_strcmp0(made.severity, "Error") == 0)
        return result_failed(ctx, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
    return result_waiting(ctx, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
}

static reconcile_result awaited(const deployment_scope *self)
{
    reconcile_result state = result_settled();
    each_set(member, self) {
        if (g_str_equal(member->id, self->decision.revision))
            state = first_unsettled(state, obstacle_of(self->ctx, member));
    }
    if (self->decision.wait.reason == WAIT_UNREACHABLE)
        state =
            first_unsettled(state, await_nodes_in_view(self->ctx, self->obj->spec.cluster_name));
    return first_unsettled(state, rolling_update_result(self->ctx, &self->decision));
}

static void report_selector(const deployment_scope *self)
{
    machine_deployment *obj = self->obj;
    const char *text = arena_text(ctx_arena(self->ctx), selector_format(obj->spec.selector));
    obj->selector_text = *text != '\0' ? text : NULL;

    json_t *labels =
        map_with(ctx_arena(self->ctx), obj->spec.template.labels, LABEL_DEPLOYMENT, obj->meta.name);
    condition valid = {"SelectorValid"};
    if (selector_matches(obj->spec.selector, obj->spec.template.labels) &&
        !selector_matches(obj->spec.selector, labels))
        valid =
            (condition){valid.type, CONDITION_FALSE, "SelectsAnotherName",
                        "the selector's " LABEL_DEPLOYMENT " is not this deployment's name, so it "
                        "does not select the Machines; drover counts them by owner instead"};
    report(self->ctx, &obj->meta, valid);
}

static const char *phase_of(const deployment_scope *self, int replicas)
{
    if (condition_get_status(&self->obj->meta, "Progressing") == CONDITION_FALSE ||
        condition_get_status(&self->obj->meta, "RolledBack") == CONDITION_TRUE)
        return "Failed";
    if (self->counts.all == replicas && !self->obj->meta.deleting)
        return "Running";
    return self->counts.all < replicas ? "ScalingUp" : "ScalingDown";
}

static void report_availability(const deployment_scope *self)
{
    object_meta *obj = &self->obj->meta;
    rollout_limits limits = self->input.limits;
    int needed = limits.replicas - (deployment_is_on_delete(self->obj) ? 0 : limits.unavailable);
    bool is_available = self->counts.available >= needed && !obj->deleting;
    const char *message =
        arena_printf(ctx_arena(self->ctx), "%d machine%s available, and %d must be",
                     self->counts.available, self->counts.available == 1 ? " is" : "s are", needed);
    report(self->ctx, obj,
           (condition){"Available", condition_status_of(is_available), NULL,
                       is_available ? NULL : message});

    condition old_form = {"Available", condition_status_of(self->counts.nodes_available >= needed),
                          "WaitingForAvailableMachines", message, "Warning"};
    report_deprecated(self->ctx, obj, old_form);
    old_form.type = "Ready";
    report_deprecated(self->ctx, obj, old_form);
    condition set_ready = {.status = CONDITION_FALSE, .reason = "WaitingForMachineSet"};
    if (self->current != NULL)
        set_ready = machine_counts_deprecated(self->current->counts, self->current->replicas).ready;
    set_ready.type = "MachineSetReady";
    report_deprecated(self->ctx, obj, set_ready);
}

static void report_rolling_out(const deployment_scope *self)
{
    const rollout_decision *decision = &self->decision;
    int to_replace = decision->goal != NULL ? decision->counts.to_replace : self->counts.outdated;
    condition rolling = {"RollingOut", condition_status_of(to_replace > 0)};
    if (to_replace > 0)
        rolling.message = arena_printf(ctx_arena(self->ctx), "%d machine%s still to be replaced",
                                       to_replace, to_replace == 1 ? " is" : "s are");
    /* An old MachineSet reads this reason: it remediates machines only while the rollout is
     * held. */
    if (to_replace > 0 && (decision->is_held || decision->goal == NULL))
        rolling.reason = "OnHold";
    report(self->ctx, &self->obj->meta, rolling);

    if (completes_rollout(&self->input, decision))
        send_rolled_out_event(self->ctx, &self->obj->meta);
}

reconcile_result deployment_report(deployment_scope *self, reconcile_result state)
{
    reconcile_context *ctx = self->ctx;
    machine_deployment *obj = self->obj;
    if (!ctx_reads_complete(ctx)) {
        state = result_incomplete(ctx);
        report(ctx, &obj->meta, condition_of("Settled", state));
        return state;
    }
    if (self->decision.goal != NULL)
        state = rolling_update_report(ctx, &obj->meta, CONDITIONS, &self->input, &self->decision,
                                      ctx_conclude(ctx, first_unsettled(state, awaited(self))));
    else
        state = ctx_conclude(ctx, state);

    int replicas = obj->meta.deleting ? 0 : self->input.limits.replicas;
    machine_counts_report(ctx, &obj->meta, &obj->status, self->counts, replicas, state);
    obj->updated = self->counts.up_to_date;
    obj->unavailable = MAX(MAX(replicas, self->counts.all) - obj->status.nodes_available, 0);
    obj->phase = phase_of(self, replicas);
    report_availability(self);
    report_rolling_out(self);
    report_selector(self);
    report_failure_domain(ctx, &obj->meta, &obj->spec.template.spec, self->cluster);
    if (state.state == RESULT_WAITING &&
        /* A rollback's cause is known only in this reconcile, so that status is written at once. */
        !self->decision.rolls_back)
        ctx_defer_status(ctx, SECONDS(2));
    return state;
}
