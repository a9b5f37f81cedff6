/* What a deployment says of itself. */
#include "api/names.h"
#include "api/selector.h"
#include "controllers/deployment.h"

/* A set knows of obstacles that its Machines cannot, such as a failed preflight check. */
static verdict obstacle_of(pass *p, const member_set *member)
{
    const machine_set *set = member->set;
    if (set == NULL || member->counts.all >= set_replicas(set))
        return verdict_settled();
    condition made = condition_get(&set->meta, CONDITIONS_DEPRECATED, "MachinesCreated");
    if (made.status != TRUTH_FALSE || made.reason == NULL || made.message == NULL)
        return verdict_settled();
    if (g_strcmp0(made.severity, "Error") == 0)
        return verdict_failed(p, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
    return verdict_waiting(p, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
}

static verdict awaited(const deployment_pass *dp)
{
    verdict state = verdict_settled();
    each_set(member, dp) {
        if (g_str_equal(member->id, dp->decision.revision))
            state = either(state, obstacle_of(dp->p, member));
    }
    if (dp->decision.wait.reason == WAIT_UNREACHABLE)
        state = either(state, await_nodes_in_view(dp->p, dp->own->spec.cluster_name));
    return either(state, rolling_update_verdict(dp->p, &dp->decision));
}

static void report_selector(const deployment_pass *dp)
{
    machine_deployment *own = dp->own;
    const char *text = arena_text(pass_arena(dp->p), selector_format(own->spec.selector));
    own->selector_text = *text != '\0' ? text : NULL;

    json_t *labels =
        map_with(pass_arena(dp->p), own->spec.template.labels, LABEL_DEPLOYMENT, own->meta.name);
    condition valid = {"SelectorValid"};
    if (selector_matches(own->spec.selector, own->spec.template.labels) &&
        !selector_matches(own->spec.selector, labels))
        valid =
            (condition){valid.type, TRUTH_FALSE, "SelectsAnotherName",
                        "the selector's " LABEL_DEPLOYMENT " is not this deployment's name, so it "
                        "does not select the Machines; drover counts them by owner instead"};
    report(dp->p, &own->meta, valid);
}

static const char *phase_of(const deployment_pass *dp, int replicas)
{
    if (condition_status(&dp->own->meta, "Progressing") == TRUTH_FALSE ||
        condition_status(&dp->own->meta, "RolledBack") == TRUTH_TRUE)
        return "Failed";
    if (dp->counts.all == replicas && !dp->own->meta.deleting)
        return "Running";
    return dp->counts.all < replicas ? "ScalingUp" : "ScalingDown";
}

static void report_availability(const deployment_pass *dp)
{
    object_meta *own = &dp->own->meta;
    rollout_limits limits = dp->input.limits;
    int needed = limits.replicas - (deployment_is_on_delete(dp->own) ? 0 : limits.unavailable);
    bool is_available = dp->counts.available >= needed && !own->deleting;
    const char *message =
        arena_printf(pass_arena(dp->p), "%d machines are available, and %d must be",
                     dp->counts.available, needed);
    report(dp->p, own,
           (condition){"Available", truth_of(is_available), NULL, is_available ? NULL : message});

    condition old_form = {"Available", truth_of(is_available), "WaitingForAvailableMachines",
                          message, "Warning"};
    report_deprecated(dp->p, own, old_form);
    old_form.type = "Ready";
    report_deprecated(dp->p, own, old_form);
    bool set_is_ready =
        dp->current != NULL && dp->current->counts.nodes_ready >= dp->current->replicas;
    report_deprecated(dp->p, own,
                      (condition){"MachineSetReady", truth_of(set_is_ready), "WaitingForMachines"});
}

static void report_rolling_out(const deployment_pass *dp)
{
    const rollout_decision *decision = &dp->decision;
    int to_replace = decision->goal != NULL ? decision->counts.to_replace : dp->counts.outdated;
    condition rolling = {"RollingOut", truth_of(to_replace > 0)};
    if (to_replace > 0)
        rolling.message =
            arena_printf(pass_arena(dp->p), "%d machines are still to be replaced", to_replace);
    /* Sets read the reason: an old one repairs no machine that is being replaced. */
    if (to_replace > 0 && (decision->is_held || decision->goal == NULL))
        rolling.reason = "OnHold";
    report(dp->p, &dp->own->meta, rolling);

    const char *last_good = dp->input.state.completed[0];
    if (last_good != NULL && decision->goal != NULL && decision->state.rolled_back_to == NULL &&
        g_strcmp0(decision->state.completed[0], last_good) != 0)
        pass_event(dp->p, false, "RolloutComplete", "No outdated machine is left");
}

verdict deployment_report(deployment_pass *dp, verdict state)
{
    pass *p = dp->p;
    machine_deployment *own = dp->own;
    if (!pass_sure(p)) {
        state = verdict_unsure(p);
        report(p, &own->meta, condition_of("Settled", state));
        return state;
    }
    if (dp->decision.goal != NULL)
        state = rolling_update_report(p, &own->meta, CONDITIONS, &dp->input, &dp->decision,
                                      pass_conclude(p, either(state, awaited(dp))));
    else
        state = pass_conclude(p, state);

    int replicas = own->meta.deleting ? 0 : dp->input.limits.replicas;
    tally_report(p, &own->meta, &own->status, dp->counts, replicas, state);
    own->updated = dp->counts.up_to_date;
    own->unavailable = MAX(MAX(replicas, dp->counts.all) - own->status.nodes_available, 0);
    own->phase = phase_of(dp, replicas);
    report_availability(dp);
    report_rolling_out(dp);
    report_selector(dp);
    report_failure_domain(p, &own->meta, &own->spec.template.spec, dp->cluster);
    if (state.state == VERDICT_WAITING &&
        !dp->decision.rolls_back) /* Its cause is said only once. */
        pass_defer_status(p, SECONDS(2));
    return state;
}
