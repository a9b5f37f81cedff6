/* What a deployment says of itself, and what follows when it is done or overdue. */
#include "api/names.h"
#include "api/selector.h"
#include "control/core/deployment.h"
#include "control/rollout/progress.h"

/* The current set knows of obstacles that its Machines cannot, such as a failed preflight check. */
static verdict obstacle_of_set(const fleet *f)
{
    const machine_set *set = f->has_current ? current_set(f)->set : NULL;
    if (set == NULL || current_set(f)->counts.all >= int_or(set->spec.replicas, 1))
        return verdict_settled();
    condition made = condition_get(&set->meta, CONDITIONS_DEPRECATED, "MachinesCreated");
    if (made.status != TRUTH_FALSE || made.reason == NULL || made.message == NULL)
        return verdict_settled();
    if (g_strcmp0(made.severity, "Error") == 0)
        return verdict_failed(f->p, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
    return verdict_waiting(f->p, made.reason, "MachineSet %s: %s", set->meta.name, made.message);
}

static bool awaits_user(const fleet *f)
{
    return f->own->paused || (deployment_is_on_delete(f->own) && f->counts.laggard == NULL &&
                              f->counts.all == f->limits.replicas);
}

static verdict awaited(const fleet *f)
{
    pass *p = f->p;
    verdict state = obstacle_of_set(f);
    if (f->pace.is_idling || f->pace.pace == PACE_FROZEN)
        state = either(state, f->pace.why);
    state = either(state, tally_verdict(p, f->counts, f->limits.replicas));
    if (f->to_replace == 0)
        return state;
    if (f->own->paused)
        return either(state, verdict_waiting(p, "Paused", "spec.paused holds the rollout back"));
    if (deployment_is_on_delete(f->own)) /* Nothing more will happen until somebody deletes one. */
        return state;
    return either(state, verdict_waiting(p, "RollingOut", "%d machines are still to be replaced",
                                         f->to_replace));
}

static verdict track_progress(fleet *f, verdict state)
{
    machine_deployment *own = f->own;
    int replicas = f->limits.replicas;
    int serving = f->has_current ? current_set(f)->counts.available : 0;
    int surplus = MAX(f->counts.all - f->to_replace - replicas, 0);
    progress_facts facts = {
        .remaining = MAX(replicas - serving, 0) + f->to_replace + surplus,
        .is_new_goal = own->status.observed_generation != own->meta.generation,
        .is_held = f->pace.is_idling || awaits_user(f),
        .is_rolling = f->to_replace > 0,
    };
    if (facts.remaining == 0 && f->has_current)
        fleet_prune(f);
    state = progress_track(f->p, &own->meta, CONDITIONS, f->policy.deadline, facts, state);

    /* Only the new machines' own failure speaks against the template: not a slow drain, and not
     * a cluster that we cannot see. */
    if (progress_is_overdue(state) && f->policy.auto_rollback && f->has_current &&
        f->abandoned == NULL && f->pace.pace != PACE_FROZEN &&
        current_set(f)->counts.ready < current_set(f)->counts.live)
        fleet_roll_back(f);
    return state;
}

static verdict note_rollback(const fleet *f, verdict state)
{
    condition rolled_back = {"RolledBack"};
    if (f->abandoned != NULL) {
        rolled_back = (condition){
            rolled_back.type, TRUTH_TRUE, "ProgressDeadlineExceeded",
            arena_printf(pass_arena(f->p),
                         "the template of MachineSet %s made no progress and was rolled back; "
                         "change it, or try again with `drover rollout restart`",
                         f->abandoned->set->meta.name)};
        /* Failing only at the end lets `apply` see the way back through. */
        if (progress_is_overdue(state))
            state.state = VERDICT_WAITING;
        state = either(state, verdict_failed(f->p, "RolledBack", "%s", rolled_back.message));
    }
    report(f->p, &f->own->meta, rolled_back);
    return state;
}

static void report_selector(const fleet *f)
{
    machine_deployment *own = f->own;
    const char *text = arena_text(pass_arena(f->p), selector_format(own->spec.selector));
    own->selector_text = *text != '\0' ? text : NULL;

    json_t *labels =
        map_with(pass_arena(f->p), own->spec.template.labels, LABEL_DEPLOYMENT, own->meta.name);
    condition valid = {"SelectorValid"};
    if (selector_matches(own->spec.selector, own->spec.template.labels) &&
        !selector_matches(own->spec.selector, labels))
        valid =
            (condition){valid.type, TRUTH_FALSE, "SelectsAnotherName",
                        "the selector's " LABEL_DEPLOYMENT " is not this deployment's name, so it "
                        "does not select the Machines; drover counts them by owner instead"};
    report(f->p, &own->meta, valid);
}

static const char *phase_of(const fleet *f, int replicas)
{
    if (condition_status(&f->own->meta, "Progressing") == TRUTH_FALSE || f->abandoned != NULL)
        return "Failed";
    if (f->counts.all == replicas && !f->own->meta.deleting)
        return "Running";
    return f->counts.all < replicas ? "ScalingUp" : "ScalingDown";
}

static void report_availability(const fleet *f)
{
    object_meta *own = &f->own->meta;
    int needed = f->limits.replicas - (deployment_is_on_delete(f->own) ? 0 : f->limits.unavailable);
    bool is_available = f->counts.available >= needed && !own->deleting;
    const char *message = arena_printf(
        pass_arena(f->p), "%d machines are available, and %d must be", f->counts.available, needed);
    report(f->p, own,
           (condition){"Available", truth_of(is_available), NULL, is_available ? NULL : message});

    condition old_form = {"Available", truth_of(is_available), "WaitingForAvailableMachines",
                          message, "Warning"};
    report_deprecated(f->p, own, old_form);
    old_form.type = "Ready";
    report_deprecated(f->p, own, old_form);
    bool set_is_ready =
        f->has_current && current_set(f)->counts.nodes_ready >= f->sizes[f->count - 1].want;
    report_deprecated(f->p, own,
                      (condition){"MachineSetReady", truth_of(set_is_ready), "WaitingForMachines"});
}

static void report_rolling_out(const fleet *f)
{
    condition rolling = {"RollingOut", truth_of(f->to_replace > 0)};
    if (f->to_replace > 0)
        rolling.message =
            arena_printf(pass_arena(f->p), "%d machines are still to be replaced", f->to_replace);
    /* Sets read the reason: an old one repairs its machines only while they are not being replaced.
     */
    if (f->to_replace > 0 &&
        (f->pace.pace != PACE_FULL || f->own->paused || deployment_is_on_delete(f->own)))
        rolling.reason = "OnHold";
    if (f->to_replace == 0 && f->abandoned == NULL &&
        condition_status(&f->own->meta, rolling.type) == TRUTH_TRUE)
        pass_event(f->p, false, "RolloutComplete", "No outdated machine is left");
    report(f->p, &f->own->meta, rolling);
}

verdict fleet_report(fleet *f, verdict state)
{
    pass *p = f->p;
    machine_deployment *own = f->own;
    if (!pass_sure(p)) {
        state = verdict_unsure(p);
        report(p, &own->meta, condition_of("Settled", state));
        return state;
    }
    if (!own->meta.deleting) {
        state = pass_conclude(p, either(state, awaited(f)));
        if (f->policy.deadline != 0)
            state = track_progress(f, state);
        state = note_rollback(f, state);
    }

    int replicas = own->meta.deleting ? 0 : f->limits.replicas;
    tally_report(p, &own->meta, &own->status, f->counts, replicas, state);
    own->updated = f->counts.up_to_date;
    own->unavailable = MAX(MAX(replicas, f->counts.all) - own->status.nodes_available, 0);
    own->phase = phase_of(f, replicas);
    report_availability(f);
    report_rolling_out(f);
    report_selector(f);
    report_failure_domain(p, &own->meta, &own->spec.template.spec, f->cluster);
    if (state.state == VERDICT_WAITING)
        pass_defer_status(p, SECONDS(2));
    return state;
}
