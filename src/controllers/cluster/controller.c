/* Cluster: only what workers and providers depend on. */
#include "api/names.h"
#include "controllers/cluster_members.h"
#include "controllers/controllers.h"
#include "controllers/fleet.h"
#include "controllers/in_use.h"

typedef struct {
    reconcile_context *ctx;
    capi_cluster *obj;
    const object_meta *infrastructure, *control_plane;
} cluster_scope;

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

static bool needs_no_provider(object_ref ref, const object_meta *object)
{
    return ref_kind(ref) == NULL ||
           (object != NULL && meta_annotation(object, ANNOTATION_MANAGED_BY) != NULL);
}

static bool is_preexisting(const cluster_scope *self)
{
    const capi_cluster *obj = self->obj;
    if (ctx_is_standalone(self->ctx))
        return true;
    return needs_no_provider(obj->infrastructure, self->infrastructure) &&
           needs_no_provider(obj->control_plane, self->control_plane) &&
           (self->control_plane != NULL || !cluster_control_plane_machines(self->ctx, obj).exists);
}

/* Fills `ready`, and returns whether the provider is done. */
static bool follow(const cluster_scope *self, object_ref ref, const object_meta *provider,
                   provider_role role, condition *ready)
{
    capi_cluster *obj = self->obj;
    if (provider == NULL) {
        *ready = condition_of(ready->type, ref_kind(ref) != NULL ? reference_missing(self->ctx, ref)
                                                                 : result_settled());
        return ref_kind(ref) == NULL;
    }
    if (!ctx_is_standalone(self->ctx))
        control_provider(self->ctx, &obj->meta, provider, obj->meta.name);
    provider_report reported = report_of(self->ctx, provider, role);
    if (!cluster_has_endpoint(obj) && reported.endpoint != NULL)
        obj->endpoint = reported.endpoint;
    if (role == ROLE_CLUSTER)
        obj->failure_domains = reported.failure_domains;
    *ready = provider_condition(self->ctx, ready->type, provider, &reported);
    return reported.done;
}

static reconcile_result follow_providers(const cluster_scope *self)
{
    reconcile_context *ctx = self->ctx;
    capi_cluster *obj = self->obj;
    condition built = {"InfrastructureReady"}, serving = {"ControlPlaneReady"};
    obj->provisioned |=
        follow(self, obj->infrastructure, self->infrastructure, ROLE_CLUSTER, &built);
    bool started =
        follow(self, obj->control_plane, self->control_plane, ROLE_CONTROL_PLANE, &serving);
    if (ref_kind(obj->control_plane) == NULL)
        started = cluster_control_plane_machines(self->ctx, obj).has_node;

    /* A preexisting cluster stays so when it loses an object or its managed-by annotation.
     * Otherwise deleting the Cluster would skip the drains, as if the control plane were going
     * too. */
    bool preexisting = is_preexisting(self) ||
                       (cluster_named(ctx, obj->meta.name).indexed->preexisting && !started);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    obj->provisioned |= preexisting;
    obj->initialized |= started || preexisting;
    if (preexisting)
        built = (condition){built.type, CONDITION_TRUE, REASON_PREEXISTING};

    reconcile_result state = result_settled();
    if (!obj->provisioned)
        state = result_waiting(ctx, "WaitingForInfrastructure", "%s",
                               built.message != NULL ? built.message
                                                     : "its infrastructure is not provisioned");
    else if (!obj->initialized)
        state =
            result_waiting(ctx, "WaitingForControlPlane", "its control plane is not initialized");
    const char *reason = preexisting ? REASON_PREEXISTING : "Initialized";
    condition initialized = {"ControlPlaneInitialized", condition_status_of(obj->initialized),
                             obj->initialized ? reason : "NotInitialized"};
    report(ctx, &obj->meta, built);
    report(ctx, &obj->meta, initialized);
    report_deprecated(ctx, &obj->meta, built);
    report_deprecated(ctx, &obj->meta, initialized);
    report_deprecated(ctx, &obj->meta,
                      (condition){serving.type, initialized.status, initialized.reason});
    return state;
}

/* The Cluster is deleted only once its workers have been orphaned. */
static reconcile_result orphan(const cluster_scope *self)
{
    if (!is_preexisting(self))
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
    reconcile_result state = refusal;
    if (!obj->meta.deleting) {
        state = first_unsettled(refusal, follow_providers(&self));
        in_use_update(ctx, obj, false);
        if (is_settled(state) && asks_to_orphan(&obj->meta))
            state = orphan(&self);
    } else if (is_settled(refusal) || is_released(&self, refusal)) {
        state = retire(&self);
    }
    fleet_conclude(ctx, obj, checked);
    state = ctx_conclude(ctx, state);
    obj->observed_generation = obj->meta.generation;
    obj->phase = obj->provisioned ? "Provisioned" : "Provisioning";
    condition deleting = {"Deleting", CONDITION_FALSE};
    if (obj->meta.deleting) {
        obj->phase = "Deleting";
        deleting = (condition){deleting.type, CONDITION_TRUE, state.reason, state.message};
    }
    report(ctx, &obj->meta, deleting);
    report(ctx, &obj->meta, condition_of("Available", state));
    report_deprecated(ctx, &obj->meta, condition_of("Ready", state));
    return first_unsettled(state, checked.recording);
}

const controller cluster_controller = {
    .name = "cluster",
    .kind = &cluster_kind,
    .reconcile = reconcile,
    .keeps_fence = true,
    .workload_login = fleet_workload_login,
};
