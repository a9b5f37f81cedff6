/* Cluster: verifies the fleet, follows the providers, and deletes everything in order. */
#include "api/names.h"
#include "controllers/cluster/internal.h"
#include "controllers/cluster_members.h"
#include "controllers/controllers.h"
#include "controllers/fleet.h"
#include "controllers/in_use.h"

/* Workers first, while there is still a control plane and a network to delete them from. */
static reconcile_result retire(const cluster_scope *self)
{
    reconcile_context *ctx = self->ctx;
    reconcile_result state = cluster_delete_workers(ctx, self->obj);
    if (is_settled(state))
        state = fleet_remove_strays(ctx, cluster_named(ctx, self->obj->meta.name), NULL);
    if (is_settled(state))
        state = state_serial_remove(ctx, self->obj);
    state = first_unsettled(state, in_use_update(ctx, self->obj, is_settled(state)));

    bool owns_providers = !ctx_is_standalone(ctx);
    if (is_settled(state) && owns_providers)
        state = await_deletion(ctx, self->control_plane, "WaitingForControlPlaneDeletion");
    if (is_settled(state))
        state = cluster_delete_control_plane_machines(ctx, self->obj);
    if (is_settled(state) && owns_providers)
        state = await_deletion(ctx, self->infrastructure, "WaitingForInfrastructureDeletion");
    if (is_settled(state))
        meta_remove_finalizer(&self->obj->meta, FINALIZER_CLUSTER);
    return state;
}

/* The Cluster is deleted only once its workers have been orphaned. */
static reconcile_result orphan(const cluster_scope *self)
{
    if (!cluster_is_preexisting(self))
        return result_failed(
            self->ctx, REASON_ORPHAN_FAILED,
            "deleting it would end its control plane; remove the annotation " ANNOTATION_ORPHAN
            ", and orphan only its groups");
    reconcile_result state = cluster_delete_workers(self->ctx, self->obj);
    if (is_settled(state))
        ctx_delete(self->ctx, self->obj);
    return state;
}

/* A Cluster with no machines may be deleted unverified, as its credentials may be gone. */
static bool is_released(const cluster_scope *self, reconcile_result refusal)
{
    return g_strcmp0(refusal.reason, REASON_STATE_OUTDATED) != 0 &&
           !cluster_has_machines(self->ctx, self->obj);
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    capi_cluster *obj = record;
    if (report_pause(ctx, &obj->meta, cluster_named(ctx, obj->meta.name))) {
        fence_set(ctx, FENCE_ON_REQUEST, result_settled());
        report(ctx, &obj->meta, (condition){.type = CONDITION_FLEET_VERIFIED});
        return result_paused(ctx);
    }
    keep_finalizer(ctx, &obj->meta, FINALIZER_CLUSTER);
    fleet_check checked = fleet_verify(ctx, obj);
    reconcile_result refusal = checked.fence == FENCE_CLOSED ? checked.why : result_settled();

    cluster_scope self = {ctx, obj, referenced(ctx, obj->infrastructure),
                          referenced(ctx, obj->control_plane)};
    reconcile_result followed = cluster_follow_providers(&self), state = refusal;
    if (!obj->meta.deleting) {
        /* Without a kubeconfig the fleet cannot be verified, so only a finding holds that back. */
        if (refusal.state != RESULT_FAILED)
            state = first_unsettled(cluster_keep_kubeconfig(&self), refusal);
        state = first_unsettled(state, followed);
        in_use_update(ctx, obj, false);
        if (is_settled(state) && asks_to_orphan(&obj->meta))
            state = orphan(&self);
    } else if (is_settled(refusal) || is_released(&self, refusal)) {
        state = retire(&self);
    }
    fleet_conclude(ctx, obj, checked);
    state = ctx_conclude(ctx, state);
    reconcile_result counting = cluster_report(&self, state);
    return first_unsettled(state, first_unsettled(checked.recording, counting));
}

const controller cluster_controller = {
    .name = "cluster",
    .kind = &cluster_kind,
    .reconcile = reconcile,
    .keeps_fence = true,
    .workload_login = fleet_workload_login,
};
