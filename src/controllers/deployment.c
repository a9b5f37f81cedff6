/* MachineDeployment: decides how many machines each of its MachineSets should have. */
#include "controllers/deployment.h"
#include "controllers/group_events.h"

#include "api/core/revision_history.h"
#include "api/names.h"
#include "controllers/controllers.h"
#include "controllers/fleet.h"
#include "controllers/orphan.h"
#include "controllers/spread.h"

static reconcile_result retire(const deployment_scope *self)
{
    if (self->count == 0) {
        reconcile_result strays =
            fleet_remove_strays(self->ctx, self->cluster, self->obj->meta.name);
        if (is_settled(strays))
            meta_remove_finalizer(&self->obj->meta, FINALIZER_DEPLOYMENT);
        return strays;
    }
    each_set(member, self) {
        /* A timeout added now must still reach a Machine whose drain is stuck. */
        machine_set *draft = ctx_edit(self->ctx, member->set);
        machine_spec_update_in_place(&draft->spec.template.spec, &self->obj->spec.template.spec);
        ctx_delete(self->ctx, member->set);
    }
    return first_unsettled(machine_counts_result(self->ctx, self->counts, 0),
                           result_waiting(self->ctx, "Deleting", "waiting for its sets to go"));
}

static void record_revision(const deployment_scope *self, const member_set *member,
                            const json_t *from)
{
    static const char *const paths[] = {"spec.template", "spec.rollout.after", NULL};
    arena *memory = ctx_arena(self->ctx);
    revision_entry entry = {
        .id = member->id,
        .number = member->revision,
        .created = member->set != NULL ? member->set->meta.created : ctx_now(self->ctx),
        .group_fields = revision_fields_of(memory, from, paths),
    };
    revision_history_record(memory, &self->obj->meta, entry, self->input.policy.history_limit,
                            self->decision.state.completed[0]);
}

/* Empty MachineSets are deleted, so `undo` needs its own history. That is seeded from the sets. */
static void record_history(const deployment_scope *self)
{
    bool is_first = meta_annotation(&self->obj->meta, ANNOTATION_REVISIONS) == NULL;
    if (is_first) {
        GPtrArray *sets = deployment_old_sets(self);
        for (guint i = sets->len; i-- > 0;) {
            const member_set *member = sets->pdata[i];
            json_t *copy = arena_tree(ctx_arena(self->ctx), tree_copy(member->set->meta.tree));
            json_object_del(tree_get(copy, "spec.template.metadata.labels"), LABEL_TEMPLATE_HASH);
            record_revision(self, member, copy);
        }
    }
    /* Most reconciles are steps of a rollout, which have nothing new to record. */
    bool is_step = self->decision.progress == PROGRESS_RUNNING && !self->input.spec_changed &&
                   g_strcmp0(self->input.state.target, self->input.target) == 0;
    if (self->target != NULL && (is_first || !is_step))
        record_revision(self, self->target, self->obj->meta.tree);
}

static reconcile_result advance(deployment_scope *self)
{
    machine_deployment *obj = self->obj;
    belong_to_cluster(&obj->meta, self->cluster);
    keep_finalizer(self->ctx, &obj->meta, FINALIZER_DEPLOYMENT);
    spread_record_default(self->ctx, obj,
                          self->count == 0 &&
                              meta_annotation(&obj->meta, ANNOTATION_REVISION) == NULL,
                          self->target != NULL ? self->target->machines : (summary_list){0});

    reconcile_result state = result_settled();
    if (self->target == NULL && obj->paused)
        state = result_on_hold(self->ctx, "spec.paused holds the new template back");
    else if (self->target == NULL)
        state = deployment_add_set(self);
    deployment_decide(self);
    if (self->count == 0)
        return state;

    deployment_save(self);
    record_history(self);
    if (self->input.state.target != NULL)
        send_scaled_event(self->ctx, &obj->meta, self->input.state.replicas,
                          self->input.limits.replicas);
    if (self->decision.progress == PROGRESS_COMPLETE && self->decision.counts.to_replace == 0)
        deployment_prune(self);
    claim_templates(self->ctx, &obj->spec.template.spec, self->cluster);
    return state;
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    machine_deployment *obj = record;
    deployment_scope self = {
        .ctx = ctx,
        .obj = obj,
        .cluster = cluster_named(ctx, obj->spec.cluster_name),
        .input.limits = rollout_limits_of(int_or(obj->spec.replicas, 1), deployment_surge(obj),
                                          deployment_unavailable(obj)),
    };
    if (report_pause(ctx, &obj->meta, self.cluster)) {
        rolling_update_pause(ctx, &obj->meta, CONDITIONS);
        return result_paused(ctx);
    }
    if (release_if_orphaning(&obj->meta, FINALIZER_DEPLOYMENT))
        return result_settled();

    reconcile_result state = rolling_update_read(ctx, &obj->meta, &obj->meta, &self.input);
    state = first_unsettled(state, deployment_gather(&self));
    if (!ctx_reads_complete(ctx))
        state = result_incomplete(ctx);
    else if (obj->meta.deleting)
        state = retire(&self);
    else if (self.cluster.object == NULL)
        state = cluster_missing(ctx, obj->spec.cluster_name);
    else if (is_settled(state))
        state = advance(&self);
    return deployment_report(&self, state);
}

const controller deployment_controller = {
    .name = "machinedeployment",
    .kind = &machine_deployment_kind,
    .reconcile = reconcile,
    .release = orphan_dependents,
};
