/* Machine: ties bootstrap data, an instance and a Node together. It fetches what it inherits from
 * its owner, so that a change to a template costs the owner nothing. */
#include "controllers/machine.h"

#include "api/core/end_reasons.h"
#include "api/core/machine_pool.h"
#include "api/inheritance.h"
#include "api/names.h"
#include "controllers/controllers.h"
#include "controllers/deployment.h"
#include "controllers/machine_pool_member.h"
#include "controllers/machine_set.h"
#include "controllers/orphan.h"

static const summary *owner_of(const machine_scope *self, const api_kind *kind)
{
    owner_ref ref = meta_controller(&self->m->meta);
    const summary *owner = ref.kind == kind ? ctx_peek(self->ctx, kind, ref.name) : NULL;
    return owner != NULL && g_strcmp0(owner->uid, ref.uid) == 0 ? owner : NULL;
}

static void inherit(machine_scope *self, const json_t *labels, const machine_template *template)
{
    machine_spec wanted = template->spec;
    wanted.node_deletion_timeout =
        some_int(int_or(wanted.node_deletion_timeout, DEFAULT_NODE_DELETION_TIMEOUT));
    machine_spec_update_in_place(&self->m->spec, &wanted);
    self->labels = labels;
    self->annotations = template->annotations;
    meta_inherit(&self->m->meta, self->labels, self->annotations);
}

static void follow_set(machine_scope *self)
{
    const machine_set_indexed_fields *set = self->set->indexed;
    if (!set->paused)
        inherit(self, labels_from_set(self->ctx, self->set->name, set), &set->template);

    const summary *deployment = ctx_peek(self->ctx, &machine_deployment_kind, set->deployment);
    if (deployment == NULL)
        return;
    const deployment_indexed_fields *indexed = deployment->indexed;
    self->up_to_date = condition_status_of(
        machine_set_matches(self->ctx, self->set, &indexed->wanted, indexed->rollout_after));
    self->is_superseded = set->revision < indexed->revision;
}

static void follow_owner(machine_scope *self)
{
    object_meta *meta = &self->m->meta;
    const summary *pool = owner_of(self, &machine_pool_kind);
    self->set = owner_of(self, &machine_set_kind);
    self->is_pooled = meta_label(meta, LABEL_POOL) != NULL;
    if (self->set != NULL) {
        follow_set(self);
    } else if (pool != NULL) {
        const machine_template *template = &((const pool_indexed_fields *)pool->indexed)->template;
        inherit(self, labels_from_pool(self->ctx, pool->name, template), template);
        self->up_to_date = condition_status_of(!meta->deleting &&
                                               meta_annotation(meta, ANNOTATION_OUTDATED) == NULL &&
                                               pool_runs_version(template, self->m->spec.version));
    } else if (meta_controller(meta).kind == NULL && meta_label(meta, LABEL_SET) == NULL) {
        belong_to_cluster(meta, self->cluster);
    }
}

/* Deletes a Machine whose instance is gone, even with no health check. Its group replaces it. */
static void delete_if_instance_gone(const machine_scope *self)
{
    const object_meta *meta = &self->m->meta;
    if (!instance_is_gone(self->infrastructure) || (self->set == NULL && !self->is_pooled) ||
        meta_annotation(meta, ANNOTATION_SKIP_REMEDIATION) != NULL)
        return;
    condition gone =
        condition_get(self->infrastructure, CONDITIONS_OLD_FORM, CONDITION_INSTANCE_GONE);
    ctx_note_machine(
        self->ctx,
        (machine_note){.uid = meta->uid, .reason = END_INSTANCE_GONE, .message = gone.message});
    ctx_delete(self->ctx, meta);
    ctx_event(self->ctx, true, CONDITION_INSTANCE_GONE,
              "Deleted the Machine, as its instance is gone");
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    machine *m = record;
    machine_scope self = {.ctx = ctx, .m = m, .cluster = cluster_named(ctx, m->spec.cluster_name)};
    if (report_pause(ctx, &m->meta, self.cluster))
        return result_paused(ctx);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (self.cluster.object == NULL && !m->meta.deleting)
        return cluster_missing(ctx, m->spec.cluster_name);

    follow_owner(&self);
    keep_finalizer(ctx, &m->meta, FINALIZER_MACHINE);
    machine_find_providers(&self);
    if (m->meta.deleting)
        return machine_report(&self, machine_retire(&self));
    machine_follow_providers(&self);
    machine_follow_node(&self);
    delete_if_instance_gone(&self);
    return machine_report(&self, result_settled());
}

const controller machine_controller = {
    .name = "machine",
    .kind = &machine_kind,
    .reconcile = reconcile,
    .release = orphan_dependents,
};
