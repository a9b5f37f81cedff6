/* MachineDeployment: decides how many machines each of its sets should have. */
#include "controllers/deployment.h"

#include "api/core/revision_history.h"
#include "api/names.h"
#include "controllers/controllers.h"
#include "controllers/fleet.h"
#include "controllers/spread.h"

static verdict retire(const deployment_pass *dp)
{
    if (dp->count == 0) {
        verdict strays = fleet_remove_strays(dp->p, dp->cluster, dp->own->meta.name);
        if (is_settled(strays))
            meta_remove_finalizer(&dp->own->meta, FINALIZER_DEPLOYMENT);
        return strays;
    }
    verdict state = verdict_settled();
    each_set(member, dp) {
        /* A timeout added now must still reach a Machine whose drain is stuck. */
        machine_set *draft = pass_edit(dp->p, member->set);
        machine_spec_update_in_place(&draft->spec.template.spec, &dp->own->spec.template.spec);
        pass_delete(dp->p, member->set);
        if (is_settled(state)) {
            rollout_input group = set_as_group(dp->p, member->set, dp->cluster, member->machines);
            group.limits.replicas = 0;
            rollout_decision emptying = rollout_decide(pass_arena(dp->p), &group);
            state = rolling_update_verdict(dp->p, &emptying);
        }
    }
    return either(state, verdict_waiting(dp->p, "Deleting", "waiting for its sets to go"));
}

static void record_revision(const deployment_pass *dp, const member_set *member, const json_t *from)
{
    static const char *const paths[] = {"spec.template", "spec.rollout.after", NULL};
    arena *memory = pass_arena(dp->p);
    revision_entry entry = {
        .id = member->id,
        .number = member->revision,
        .created = member->set != NULL ? member->set->meta.created : pass_now(dp->p),
        .group_fields = revision_fields_of(memory, from, paths),
    };
    revision_history_record(memory, &dp->own->meta, entry, dp->input.policy.history_limit,
                            dp->decision.state.completed[0]);
}

/* Upstream keeps no empty set, so `undo` needs a record of its own. It starts from the sets. */
static void record_history(const deployment_pass *dp)
{
    bool is_first = meta_annotation(&dp->own->meta, ANNOTATION_REVISIONS) == NULL;
    if (is_first) {
        GPtrArray *sets = deployment_old_sets(dp);
        for (guint i = sets->len; i-- > 0;) {
            const member_set *member = sets->pdata[i];
            json_t *copy = arena_tree(pass_arena(dp->p), tree_copy(member->set->meta.tree));
            json_object_del(tree_get(copy, "spec.template.metadata.labels"), LABEL_TEMPLATE_HASH);
            record_revision(dp, member, copy);
        }
    }
    /* Most passes are steps of a rollout, which have nothing new to record. */
    bool is_step = dp->decision.progress == PROGRESS_RUNNING && !dp->input.spec_changed &&
                   g_strcmp0(dp->input.state.target, dp->input.target) == 0;
    if (dp->target != NULL && (is_first || !is_step))
        record_revision(dp, dp->target, dp->own->meta.tree);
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
        dp->target != NULL ? dp->target->machines : (summary_list){0});

    verdict state = verdict_settled();
    if (dp->target == NULL && own->paused)
        state = verdict_on_hold(dp->p, "spec.paused holds the new template back");
    else if (dp->target == NULL)
        state = deployment_add_set(dp);
    deployment_decide(dp);
    if (dp->count == 0)
        return state;

    deployment_save(dp);
    record_history(dp);
    int before = dp->input.state.replicas, after = dp->input.limits.replicas;
    if (before != after && dp->input.state.target != NULL)
        pass_event(dp->p, false, "SuccessfulScale", "Scaled from %d to %d machines", before, after);
    if (dp->decision.progress == PROGRESS_COMPLETE && dp->decision.counts.to_replace == 0)
        deployment_prune(dp);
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
        .input.limits = rollout_limits_of(int_or(own->spec.replicas, 1), deployment_surge(own),
                                          deployment_unavailable(own)),
    };
    if (report_pause(p, &own->meta, dp.cluster)) {
        rolling_update_pause(p, &own->meta, CONDITIONS);
        return verdict_paused(p);
    }
    if (is_orphaning(&own->meta)) {
        meta_remove_finalizer(&own->meta, FINALIZER_DEPLOYMENT);
        return verdict_settled();
    }

    verdict state = rolling_update_read(p, &own->meta, &own->meta, &dp.input);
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
