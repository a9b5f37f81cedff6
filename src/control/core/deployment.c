/* MachineDeployment: decides how many machines each of its sets should have. */
#include "control/core/deployment.h"

#include "api/names.h"
#include "control/core/controllers.h"
#include "control/rollout/progress.h"
#include "engine/workload.h"

static verdict retire(const fleet *f)
{
    if (f->count == 0) {
        meta_remove_finalizer(&f->own->meta, FINALIZER_DEPLOYMENT);
        return verdict_settled();
    }
    for (size_t i = 0; i < f->count; i++) {
        /* A timeout added now must still reach a Machine whose drain is stuck. */
        machine_set *draft = pass_edit(f->p, f->sets[i].set);
        machine_spec_update_in_place(&draft->spec.template.spec, &f->own->spec.template.spec);
        pass_delete(f->p, f->sets[i].set);
    }
    return either(tally_verdict(f->p, f->counts, 0),
                  verdict_waiting(f->p, "Deleting", "waiting for its sets to go"));
}

/* By how much replicas differ from what the sets were last sized for. */
static int growth_of(const fleet *f)
{
    for (size_t i = 0; i < f->count; i++) {
        const machine_set *set = f->sets[i].set;
        if (set != NULL && !set->meta.deleting)
            return f->limits.replicas -
                   (int)MAX(meta_int_annotation(&set->meta, ANNOTATION_DESIRED_REPLICAS,
                                                f->limits.replicas),
                            0);
    }
    return 0;
}

static pacing choose_pace(const fleet *f, summary_list new_machines)
{
    /* Availability is only as good as our view of the Nodes. */
    workload_access nodes = pass_workload(f->p, f->own->spec.cluster_name);
    if (nodes.cluster == NULL && f->cluster.traits->initialized)
        return (pacing){PACE_FROZEN,
                        verdict_waiting(f->p, "WorkloadUnreachable", "%s", nodes.problem)};
    if (f->abandoned != NULL) /* Going back is repair. */
        return (pacing){PACE_FULL};
    return pacing_of(f->p, &f->policy, new_machines);
}

static int compare_for_retirement(const void *a, const void *b)
{
    bool first = traits_of(*(const summary *const *)a)->available;
    bool second = traits_of(*(const summary *const *)b)->available;
    return first != second ? first - second : compare_ages(a, b);
}

/* Within one set, the surge is extra size, and the expired machines are deleted by name. */
static void replace_expired(fleet *f)
{
    const member_set *member = current_set(f);
    generation *size = &f->sizes[f->count - 1];
    summary_list expired = {arena_alloc(pass_arena(f->p), member->machines.count, sizeof(void *))};
    group_census census = {.leaving = member->counts.all - member->counts.live};
    list_each(each, member->machines) {
        if (each->deleting)
            continue;
        bool serves = traits_of(each)->available && !traits_of(each)->marked;
        if (is_expired(f->p, &f->policy, each->created)) {
            expired.items[expired.count++] = each;
            census.stale_available += serves;
        } else {
            census.fresh++;
            census.fresh_available += serves;
        }
    }
    census.stale = f->to_replace = (int)expired.count;
    if (census.stale == 0)
        return;

    f->policy.canary = 0; /* The template is the one that already runs. */
    f->pace = choose_pace(f, (summary_list){0});
    int before = int_or(member->set->spec.replicas, 1);
    bool set_is_busy = member->counts.live > before ||
                       size->available < census.fresh_available + census.stale_available;
    group_step step = rollout_renew(f->limits, f->pace.pace, census);
    size->want = set_is_busy ? before : member->counts.live + step.add - step.remove_fresh;
    if (set_is_busy || size->want < before)
        return; /* Only one of us may be choosing machines to delete. */

    sort_summaries(expired, compare_for_retirement);
    for (int i = 0; i < step.remove_stale; i++) {
        pass_delete_summary(f->p, expired.items[i]);
        pass_event(f->p, false, "MachineExpired",
                   "Deleted Machine %s, which is past the maximum age", expired.items[i]->name);
    }
}

static void roll(fleet *f, int growth)
{
    if (deployment_is_on_delete(f->own)) {
        rollout_step_on_delete(f->limits.replicas, f->sizes, f->count);
        return;
    }
    if (f->to_replace > 0)
        f->pace = choose_pace(f, current_set(f)->machines);
    rollout_release_marked(-growth, f->sizes, f->count);
    rollout_step(f->limits, f->pace.pace, f->sizes, f->count);

    int replicas = f->limits.replicas;
    if (f->policy.max_age != 0 && f->to_replace == 0 && current_set(f)->set != NULL &&
        f->sizes[f->count - 1].want == replicas)
        replace_expired(f);
}

/* Templates go with their Cluster. They are shared, so one that is missing is not our concern. */
static void claim_templates(const fleet *f)
{
    const machine_spec *spec = &f->own->spec.template.spec;
    const object_ref refs[] = {spec->infrastructure, spec->bootstrap};
    for (size_t i = 0; i < G_N_ELEMENTS(refs); i++) {
        const object_meta *template = referenced(f->p, refs[i]);
        if (template != NULL && meta_owner(template, &cluster_kind).kind == NULL)
            belong_to_cluster(pass_edit(f->p, template), f->cluster);
    }
}

static verdict advance(fleet *f)
{
    machine_deployment *own = f->own;
    belong_to_cluster(&own->meta, f->cluster);
    keep_finalizer(f->p, &own->meta, FINALIZER_DEPLOYMENT);

    verdict state = verdict_settled();
    if (!f->has_current && own->paused)
        state = verdict_waiting(f->p, "Paused", "spec.paused holds the new template back");
    else if (!f->has_current)
        state = fleet_add_set(f);
    if (f->count == 0)
        return state;

    int growth = growth_of(f);
    if (own->paused || !f->has_current)
        rollout_resize(f->limits, growth != 0, f->sizes, f->count);
    else
        roll(f, growth);
    fleet_save(f);
    if (growth != 0)
        pass_event(f->p, false, "SuccessfulScale", "Scaled from %d to %d machines",
                   f->limits.replicas - growth, f->limits.replicas);
    claim_templates(f);
    return state;
}

static verdict reconcile(pass *p, void *record)
{
    machine_deployment *own = record;
    fleet f = {
        .p = p,
        .own = own,
        .cluster = cluster_named(p, own->spec.cluster_name),
        .limits = rollout_limits_of(int_or(own->spec.replicas, 1), deployment_surge(own),
                                    deployment_unavailable(own)),
    };
    if (report_pause(p, &own->meta, f.cluster)) {
        progress_pause(p, &own->meta, CONDITIONS);
        return verdict_paused(p);
    }
    if (is_orphaning(&own->meta)) {
        meta_remove_finalizer(&own->meta, FINALIZER_DEPLOYMENT);
        return verdict_settled();
    }

    verdict state = verdict_settled();
    policy_of(p, &own->meta, &f.policy, &state);
    state = either(state, fleet_gather(&f));
    if (!pass_sure(p))
        state = verdict_unsure(p);
    else if (own->meta.deleting)
        state = retire(&f);
    else if (f.cluster.object == NULL)
        state = cluster_missing(p, own->spec.cluster_name);
    else if (is_settled(state))
        state = advance(&f);
    return fleet_report(&f, state);
}

const controller deployment_controller = {"machinedeployment", &machine_deployment_kind, reconcile};
