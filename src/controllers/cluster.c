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
static reconcile_result retire(const cluster_scope *cp)
{
    reconcile_context *ctx = cp->ctx;
    reconcile_result state = cluster_delete_workers(ctx, cp->obj);
    if (is_settled(state))
        state = fleet_remove_strays(ctx, cluster_named(ctx, cp->obj->meta.name), NULL);
    if (is_settled(state))
        state = state_serial_remove(ctx, cp->obj);
    if (!is_settled(state)) {
        in_use_protect(ctx, cp->obj);
        return state;
    }
    state = in_use_release(ctx, cp->obj);

    bool owns_providers = !ctx_is_standalone(ctx);
    if (is_settled(state) && owns_providers)
        state = await_deletion(ctx, cp->control_plane, "WaitingForControlPlaneDeletion");
    if (is_settled(state))
        state = cluster_delete_control_plane_machines(ctx, cp->obj);
    if (is_settled(state) && owns_providers)
        state = await_deletion(ctx, cp->infrastructure, "WaitingForInfrastructureDeletion");
    if (is_settled(state))
        meta_remove_finalizer(&cp->obj->meta, FINALIZER_CLUSTER);
    return state;
}

static bool needs_no_provider(object_ref ref, const object_meta *object)
{
    return ref_kind(ref) == NULL ||
           (object != NULL && meta_annotation(object, ANNOTATION_MANAGED_BY) != NULL);
}

static bool is_preexisting(const cluster_scope *cp)
{
    const capi_cluster *obj = cp->obj;
    if (ctx_is_standalone(cp->ctx))
        return true;
    return needs_no_provider(obj->infrastructure, cp->infrastructure) &&
           needs_no_provider(obj->control_plane, cp->control_plane) &&
           (cp->control_plane != NULL || !cluster_control_plane_machines(cp->ctx, obj).exists);
}

/* Fills `ready`, and returns whether the provider is done. */
static bool follow(const cluster_scope *cp, object_ref ref, const object_meta *provider,
                   provider_role role, condition *ready)
{
    capi_cluster *obj = cp->obj;
    if (provider == NULL) {
        *ready = condition_of(ready->type, ref_kind(ref) != NULL ? reference_missing(cp->ctx, ref)
                                                                 : result_settled());
        return ref_kind(ref) == NULL;
    }
    if (!ctx_is_standalone(cp->ctx))
        control_provider(cp->ctx, &obj->meta, provider, obj->meta.name);
    provider_report reported = report_of(cp->ctx, provider, role);
    if (!cluster_has_endpoint(obj) && reported.endpoint != NULL)
        obj->endpoint = reported.endpoint;
    if (role == ROLE_CLUSTER)
        obj->failure_domains = reported.failure_domains;
    *ready = provider_condition(cp->ctx, ready->type, provider, &reported);
    return reported.done;
}

static reconcile_result follow_providers(const cluster_scope *cp)
{
    reconcile_context *ctx = cp->ctx;
    capi_cluster *obj = cp->obj;
    condition built = {"InfrastructureReady"}, serving = {"ControlPlaneReady"};
    obj->provisioned |= follow(cp, obj->infrastructure, cp->infrastructure, ROLE_CLUSTER, &built);
    bool started = follow(cp, obj->control_plane, cp->control_plane, ROLE_CONTROL_PLANE, &serving);
    if (ref_kind(obj->control_plane) == NULL)
        started = cluster_control_plane_machines(cp->ctx, obj).has_node;

    /* Losing an object or its annotation does not make the control plane one that goes with it. */
    bool preexisting =
        is_preexisting(cp) || (cluster_named(ctx, obj->meta.name).indexed->preexisting && !started);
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

/* Its credentials may go before it does, once it has no machines. */
static bool is_released(const cluster_scope *cp, reconcile_result refusal)
{
    return g_strcmp0(refusal.reason, REASON_STATE_OUTDATED) != 0 &&
           !cluster_has_machines(cp->ctx, cp->obj);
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

    cluster_scope cp = {ctx, obj, referenced(ctx, obj->infrastructure),
                        referenced(ctx, obj->control_plane)};
    reconcile_result state = refusal;
    if (!obj->meta.deleting) {
        state = first_unsettled(refusal, follow_providers(&cp));
        in_use_protect(ctx, obj);
    } else if (is_settled(refusal) || is_released(&cp, refusal)) {
        state = retire(&cp);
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
    .name = "cluster", .kind = &cluster_kind, .reconcile = reconcile, .keeps_fence = true};
