/* What a deployment says of itself, and what follows when it is done or overdue. */
#include "api/names.h"
#include "api/selector.h"
#include "control/core/deployment.h"
#include "control/rollout/progress.h"

/* The current set knows of obstacles that its Machines cannot, such as a failed preflight check. */
static verdict obstacle_of_set(const deployment_pass *dp)
{
    const machine_set *set = dp->has_current ? current_set(dp)->set : NULL;
    if (set == NULL || current_set(dp)->counts.all >= int_or(set->spec.replicas, 1))
        return verdict_settled();
    condition made = condition_get(&set->meta, CONDITIONS_DEPRECATED, "MachinesCreated");
    if (made.status != TRUTH_FALSE || made.reason == NULL || made.message == NULL)
        return verdict_settled();
    if (g_strcmp0(made.severity, "Error") == 0)
        return verdict_failed(dp->p, made.reason, "MachineSet %s: %s", set->meta.name,
                              made.message);
    return verdict_waiting(dp->p, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
}

static bool awaits_user(const deployment_pass *dp)
{
    return dp->own->paused || (deployment_is_on_delete(dp->own) && dp->counts.laggard == NULL &&
                               dp->counts.all == dp->limits.replicas);
}

static verdict awaited(const deployment_pass *dp)
{
    pass *p = dp->p;
    verdict state = obstacle_of_set(dp);
    if (dp->pace.is_idling || dp->pace.pace == PACE_FROZEN)
        state = either(state, dp->pace.why);
    state = either(state, tally_verdict(p, dp->counts, dp->limits.replicas));
    if (dp->to_replace == 0)
        return state;
    if (dp->own->paused)
        return either(state, verdict_on_hold(p, "spec.paused holds the rollout back"));
    if (deployment_is_on_delete(dp->own)) /* Nothing more will happen until somebody deletes one. */
        return state;
    return either(state, verdict_waiting(p, "RollingOut", "%d machines are still to be replaced",
                                         dp->to_replace));
}

static verdict track_progress(deployment_pass *dp, verdict state)
{
    machine_deployment *own = dp->own;
    int replicas = dp->limits.replicas;
    int serving = dp->has_current ? current_set(dp)->counts.available : 0;
    int surplus = MAX(dp->counts.all - dp->to_replace - replicas, 0);
    progress_facts facts = {
        .remaining = MAX(replicas - serving, 0) + dp->to_replace + surplus,
        .is_new_goal = own->status.observed_generation != own->meta.generation,
        .is_held = dp->pace.is_idling || awaits_user(dp),
        .is_rolling = dp->to_replace > 0,
    };
    if (facts.remaining == 0 && dp->has_current)
        deployment_prune(dp);
    state = progress_track(dp->p, &own->meta, CONDITIONS, dp->policy.deadline, facts, state);

    /* Only the new machines' own failure speaks against the template: not a slow drain, and not
     * a cluster that we cannot see. */
    if (progress_is_overdue(state) && dp->policy.auto_rollback && dp->has_current &&
        dp->abandoned == NULL && dp->pace.pace != PACE_FROZEN &&
        current_set(dp)->counts.ready < current_set(dp)->counts.live)
        deployment_roll_back(dp);
    return state;
}

/* The cause is in the Progressing condition only until the way back begins, so it is handed on. */
static const char *rollback_message(const deployment_pass *dp)
{
    const object_meta *own = &dp->own->meta;
    const char *what =
        arena_printf(pass_arena(dp->p),
                     "the template of MachineSet %s made no progress and was rolled back; "
                     "change it, or try again with `drover rollout restart`",
                     dp->abandoned->set->meta.name);
    condition said = condition_get(own, CONDITIONS, "RolledBack");
    if (said.message != NULL && g_str_has_prefix(said.message, what))
        return arena_printf(pass_arena(dp->p), "%s", said.message);
    condition overdue = condition_get(own, CONDITIONS, "Progressing");
    return overdue.status == TRUTH_FALSE && overdue.message != NULL
               ? arena_printf(pass_arena(dp->p), "%s. It had %s", what, overdue.message)
               : what;
}

static verdict note_rollback(const deployment_pass *dp, const char *message, verdict state)
{
    condition rolled_back = {"RolledBack"};
    if (message != NULL) {
        rolled_back =
            (condition){rolled_back.type, TRUTH_TRUE, "ProgressDeadlineExceeded", message};
        /* Failing only at the end lets `apply` see the way back through. */
        if (progress_is_overdue(state))
            state.state = VERDICT_WAITING;
        state = either(state, verdict_failed(dp->p, "RolledBack", "%s", rolled_back.message));
    }
    report(dp->p, &dp->own->meta, rolled_back);
    return state;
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
    if (condition_status(&dp->own->meta, "Progressing") == TRUTH_FALSE || dp->abandoned != NULL)
        return "Failed";
    if (dp->counts.all == replicas && !dp->own->meta.deleting)
        return "Running";
    return dp->counts.all < replicas ? "ScalingUp" : "ScalingDown";
}

static void report_availability(const deployment_pass *dp)
{
    object_meta *own = &dp->own->meta;
    int needed =
        dp->limits.replicas - (deployment_is_on_delete(dp->own) ? 0 : dp->limits.unavailable);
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
        dp->has_current && current_set(dp)->counts.nodes_ready >= dp->sizes[dp->count - 1].want;
    report_deprecated(dp->p, own,
                      (condition){"MachineSetReady", truth_of(set_is_ready), "WaitingForMachines"});
}

static void report_rolling_out(const deployment_pass *dp)
{
    condition rolling = {"RollingOut", truth_of(dp->to_replace > 0)};
    if (dp->to_replace > 0)
        rolling.message =
            arena_printf(pass_arena(dp->p), "%d machines are still to be replaced", dp->to_replace);
    /* Sets read the reason: an old one repairs no machine that is being replaced. */
    if (dp->to_replace > 0 &&
        (dp->pace.pace != PACE_FULL || dp->own->paused || deployment_is_on_delete(dp->own)))
        rolling.reason = "OnHold";
    if (dp->to_replace == 0 && dp->abandoned == NULL &&
        condition_status(&dp->own->meta, rolling.type) == TRUTH_TRUE)
        pass_event(dp->p, false, "RolloutComplete", "No outdated machine is left");
    report(dp->p, &dp->own->meta, rolling);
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
    if (!own->meta.deleting) {
        state = pass_conclude(p, either(state, awaited(dp)));
        const char *rolled_back = dp->abandoned != NULL ? rollback_message(dp) : NULL;
        if (dp->policy.deadline != 0)
            state = track_progress(dp, state);
        state = note_rollback(dp, rolled_back, state);
    }

    int replicas = own->meta.deleting ? 0 : dp->limits.replicas;
    tally_report(p, &own->meta, &own->status, dp->counts, replicas, state);
    own->updated = dp->counts.up_to_date;
    own->unavailable = MAX(MAX(replicas, dp->counts.all) - own->status.nodes_available, 0);
    own->phase = phase_of(dp, replicas);
    report_availability(dp);
    report_rolling_out(dp);
    report_selector(dp);
    report_failure_domain(p, &own->meta, &own->spec.template.spec, dp->cluster);
    if (state.state == VERDICT_WAITING)
        pass_defer_status(p, SECONDS(2));
    return state;
}
