/* MachineDeployment: decides how many machines each of its sets should have. */
#include "control/core/deployment.h"

#include "api/names.h"
#include "control/core/controllers.h"
#include "control/core/spread.h"
#include "control/rollout/progress.h"

static verdict retire(const deployment_pass *dp)
{
    if (dp->count == 0) {
        meta_remove_finalizer(&dp->own->meta, FINALIZER_DEPLOYMENT);
        return verdict_settled();
    }
    for (size_t i = 0; i < dp->count; i++) {
        /* A timeout added now must still reach a Machine whose drain is stuck. */
        machine_set *draft = pass_edit(dp->p, dp->sets[i].set);
        machine_spec_update_in_place(&draft->spec.template.spec, &dp->own->spec.template.spec);
        pass_delete(dp->p, dp->sets[i].set);
    }
    return either(tally_verdict(dp->p, dp->counts, 0),
                  verdict_waiting(dp->p, "Deleting", "waiting for its sets to go"));
}

/* By how much replicas differ from what the sets were last sized for. */
static int growth_of(const deployment_pass *dp)
{
    for (size_t i = 0; i < dp->count; i++) {
        const machine_set *set = dp->sets[i].set;
        if (set != NULL && !set->meta.deleting)
            return dp->limits.replicas -
                   (int)MAX(meta_int_annotation(&set->meta, ANNOTATION_DESIRED_REPLICAS,
                                                dp->limits.replicas),
                            0);
    }
    return 0;
}

static pacing choose_pace(const deployment_pass *dp, summary_list new_machines)
{
    pacing sight = pacing_by_sight(dp->p, dp->own->spec.cluster_name);
    if (sight.pace == PACE_FROZEN && dp->cluster.traits->initialized)
        return sight;
    if (dp->abandoned != NULL) /* Going back is repair. */
        return (pacing){PACE_FULL};
    return pacing_of(dp->p, &dp->policy, new_machines);
}

static int compare_for_retirement(const void *a, const void *b)
{
    bool first = traits_of(*(const summary *const *)a)->available;
    bool second = traits_of(*(const summary *const *)b)->available;
    return first != second ? first - second : compare_ages(a, b);
}

/* Within one set, the surge is extra size, and the expired machines are deleted by name. */
static void replace_expired(deployment_pass *dp)
{
    const member_set *member = current_set(dp);
    generation *size = &dp->sizes[dp->count - 1];
    summary_list expired = {arena_alloc(pass_arena(dp->p), member->machines.count, sizeof(void *))};
    group_census census = {.leaving = member->counts.all - member->counts.live};
    list_each(each, member->machines) {
        if (each->deleting)
            continue;
        bool serves = traits_of(each)->available && !traits_of(each)->marked;
        if (is_expired(dp->p, &dp->policy, each->created)) {
            expired.items[expired.count++] = each;
            census.stale_available += serves;
        } else {
            census.fresh++;
            census.fresh_available += serves;
        }
    }
    census.stale = dp->to_replace = (int)expired.count;
    if (census.stale == 0)
        return;

    dp->policy.canary = 0; /* The template is the one that already runs. */
    dp->pace = choose_pace(dp, (summary_list){0});
    int before = int_or(member->set->spec.replicas, 1);
    bool set_is_busy = member->counts.live > before ||
                       size->available < census.fresh_available + census.stale_available;
    group_step step = rollout_renew(dp->limits, dp->pace.pace, census);
    size->want = set_is_busy ? before : member->counts.live + step.add - step.remove_fresh;
    if (set_is_busy || size->want < before)
        return; /* Only one of us may be choosing machines to delete. */

    sort_summaries(expired, compare_for_retirement);
    for (int i = 0; i < step.remove_stale; i++) {
        pass_delete_summary(dp->p, expired.items[i]);
        pass_event(dp->p, false, "MachineExpired",
                   "Deleted Machine %s, which is past the maximum age", expired.items[i]->name);
    }
}

static void roll(deployment_pass *dp, int growth)
{
    if (deployment_is_on_delete(dp->own)) {
        rollout_step_on_delete(dp->limits.replicas, dp->sizes, dp->count);
        return;
    }
    if (dp->to_replace > 0)
        dp->pace = choose_pace(dp, current_set(dp)->machines);
    rollout_release_marked(-growth, dp->sizes, dp->count);
    rollout_step(dp->limits, dp->pace.pace, dp->sizes, dp->count);

    int replicas = dp->limits.replicas;
    if (dp->policy.max_age != 0 && dp->to_replace == 0 && current_set(dp)->set != NULL &&
        dp->sizes[dp->count - 1].want == replicas)
        replace_expired(dp);
}

/* Templates go with their Cluster. They are shared, so one that is missing is not our concern. */
static void claim_templates(const deployment_pass *dp)
{
    const machine_spec *spec = &dp->own->spec.template.spec;
    const object_ref refs[] = {spec->infrastructure, spec->bootstrap};
    for (size_t i = 0; i < G_N_ELEMENTS(refs); i++) {
        const object_meta *template = referenced(dp->p, refs[i]);
        if (template != NULL && meta_owner(template, &cluster_kind).kind == NULL)
            belong_to_cluster(pass_edit(dp->p, template), dp->cluster);
    }
}

static verdict advance(deployment_pass *dp)
{
    machine_deployment *own = dp->own;
    belong_to_cluster(&own->meta, dp->cluster);
    keep_finalizer(dp->p, &own->meta, FINALIZER_DEPLOYMENT);
    spread_record_default(
        dp->p, own, dp->count == 0 && meta_annotation(&own->meta, ANNOTATION_REVISION) == NULL,
        dp->has_current ? current_set(dp)->machines : (summary_list){0});

    verdict state = verdict_settled();
    if (!dp->has_current && own->paused)
        state = verdict_on_hold(dp->p, "spec.paused holds the new template back");
    else if (!dp->has_current)
        state = deployment_add_set(dp);
    if (dp->count == 0)
        return state;

    int growth = growth_of(dp);
    if (own->paused || !dp->has_current)
        rollout_resize(dp->limits, growth != 0, dp->sizes, dp->count);
    else
        roll(dp, growth);
    deployment_save(dp);
    if (growth != 0)
        pass_event(dp->p, false, "SuccessfulScale", "Scaled from %d to %d machines",
                   dp->limits.replicas - growth, dp->limits.replicas);
    claim_templates(dp);
    return state;
}

static verdict reconcile(pass *p, void *record)
{
    machine_deployment *own = record;
    deployment_pass dp = {
        .p = p,
        .own = own,
        .cluster = cluster_named(p, own->spec.cluster_name),
        .limits = rollout_limits_of(int_or(own->spec.replicas, 1), deployment_surge(own),
                                    deployment_unavailable(own)),
    };
    if (report_pause(p, &own->meta, dp.cluster)) {
        progress_pause(p, &own->meta, CONDITIONS);
        return verdict_paused(p);
    }
    if (is_orphaning(&own->meta)) {
        meta_remove_finalizer(&own->meta, FINALIZER_DEPLOYMENT);
        return verdict_settled();
    }

    verdict state = verdict_settled();
    policy_of(p, &own->meta, &dp.policy, &state);
    state = either(state, deployment_gather(&dp));
    if (!pass_sure(p))
        state = verdict_unsure(p);
    else if (own->meta.deleting)
        state = retire(&dp);
    else if (dp.cluster.object == NULL)
        state = cluster_missing(p, own->spec.cluster_name);
    else if (is_settled(state))
        state = advance(&dp);
    return deployment_report(&dp, state);
}

const controller deployment_controller = {"machinedeployment", &machine_deployment_kind, reconcile};
