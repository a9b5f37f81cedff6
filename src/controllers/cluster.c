/* Cluster: only what workers and providers depend on. */
#include "api/names.h"
#include "controllers/cluster_members.h"
#include "controllers/controllers.h"
#include "controllers/fleet.h"
#include "controllers/in_use.h"

typedef struct {
    pass *p;
    capi_cluster *own;
    const object_meta *infrastructure, *control_plane;
} cluster_pass;

/* Workers first, while there is still a control plane and a network to delete them from. */
static verdict retire(const cluster_pass *cp)
{
    pass *p = cp->p;
    verdict state = cluster_delete_workers(p, cp->own);
    if (is_settled(state))
        state = fleet_remove_strays(p, cluster_named(p, cp->own->meta.name), NULL);
    if (is_settled(state))
        state = state_serial_remove(p, cp->own);
    if (!is_settled(state)) {
        in_use_protect(p, cp->own);
        return state;
    }
    state = in_use_release(p, cp->own);

    bool owns_providers = !pass_is_standalone(p);
    if (is_settled(state) && owns_providers)
        state = await_deletion(p, cp->control_plane, "WaitingForControlPlaneDeletion");
    if (is_settled(state))
        state = cluster_delete_control_plane_machines(p, cp->own);
    if (is_settled(state) && owns_providers)
        state = await_deletion(p, cp->infrastructure, "WaitingForInfrastructureDeletion");
    if (is_settled(state))
        meta_remove_finalizer(&cp->own->meta, FINALIZER_CLUSTER);
    return state;
}

static bool needs_no_provider(object_ref ref, const object_meta *object)
{
    return ref_kind(ref) == NULL ||
           (object != NULL && meta_annotation(object, ANNOTATION_MANAGED_BY) != NULL);
}

static bool is_preexisting(const cluster_pass *cp)
{
    const capi_cluster *own = cp->own;
    if (pass_is_standalone(cp->p))
        return true;
    return needs_no_provider(own->infrastructure, cp->infrastructure) &&
           needs_no_provider(own->control_plane, cp->control_plane) &&
           (cp->control_plane != NULL || !cluster_control_plane_machines(cp->p, own).exists);
}

/* Fills `ready`, and returns whether the provider is done. */
static bool follow(const cluster_pass *cp, object_ref ref, const object_meta *provider,
                   provider_role role, condition *ready)
{
    capi_cluster *own = cp->own;
    if (provider == NULL) {
        *ready = condition_of(ready->type, ref_kind(ref) != NULL ? reference_missing(cp->p, ref)
                                                                 : verdict_settled());
        return ref_kind(ref) == NULL;
    }
    if (!pass_is_standalone(cp->p))
        control_provider(cp->p, &own->meta, provider, own->meta.name);
    provider_report reported = report_of(cp->p, provider, role);
    if (!cluster_has_endpoint(own) && reported.endpoint != NULL)
        own->endpoint = reported.endpoint;
    if (role == ROLE_CLUSTER)
        own->failure_domains = reported.failure_domains;
    *ready = provider_condition(cp->p, ready->type, provider, &reported);
    return reported.done;
}

static verdict follow_providers(const cluster_pass *cp)
{
    pass *p = cp->p;
    capi_cluster *own = cp->own;
    condition built = {"InfrastructureReady"}, serving = {"ControlPlaneReady"};
    own->provisioned |= follow(cp, own->infrastructure, cp->infrastructure, ROLE_CLUSTER, &built);
    bool started = follow(cp, own->control_plane, cp->control_plane, ROLE_CONTROL_PLANE, &serving);
    if (ref_kind(own->control_plane) == NULL)
        started = cluster_control_plane_machines(cp->p, own).has_node;

    /* Losing an object or its annotation does not make the control plane one that goes with it. */
    bool preexisting =
        is_preexisting(cp) || (cluster_named(p, own->meta.name).traits->preexisting && !started);
    if (!pass_sure(p))
        return verdict_unsure(p);
    own->provisioned |= preexisting;
    own->initialized |= started || preexisting;
    if (preexisting)
        built = (condition){built.type, TRUTH_TRUE, REASON_PREEXISTING};

    verdict state = verdict_settled();
    if (!own->provisioned)
        state = verdict_waiting(p, "WaitingForInfrastructure", "%s",
                                built.message != NULL ? built.message
                                                      : "its infrastructure is not provisioned");
    else if (!own->initialized)
        state =
            verdict_waiting(p, "WaitingForControlPlane", "its control plane is not initialized");
    const char *reason = preexisting ? REASON_PREEXISTING : "Initialized";
    condition initialized = {"ControlPlaneInitialized", truth_of(own->initialized),
                             own->initialized ? reason : "NotInitialized"};
    report(p, &own->meta, built);
    report(p, &own->meta, initialized);
    report_deprecated(p, &own->meta, built);
    report_deprecated(p, &own->meta, initialized);
    report_deprecated(p, &own->meta,
                      (condition){serving.type, initialized.status, initialized.reason});
    return state;
}

/* Its credentials may go before it does, once it has no machines. */
static bool is_released(const cluster_pass *cp, verdict refusal)
{
    return g_strcmp0(refusal.reason, REASON_STATE_OUTDATED) != 0 &&
           !cluster_has_machines(cp->p, cp->own);
}

static verdict reconcile(pass *p, void *record)
{
    capi_cluster *own = record;
    if (report_pause(p, &own->meta, cluster_named(p, own->meta.name))) {
        fence_set(p, FENCE_ON_REQUEST, verdict_settled());
        report(p, &own->meta, (condition){.type = CONDITION_FLEET_VERIFIED});
        return verdict_paused(p);
    }
    keep_finalizer(p, &own->meta, FINALIZER_CLUSTER);
    fleet_check checked = fleet_verify(p, own);
    verdict refusal = checked.fence == FENCE_CLOSED ? checked.why : verdict_settled();

    cluster_pass cp = {p, own, referenced(p, own->infrastructure),
                       referenced(p, own->control_plane)};
    verdict state = refusal;
    if (!own->meta.deleting) {
        state = either(refusal, follow_providers(&cp));
        in_use_protect(p, own);
    } else if (is_settled(refusal) || is_released(&cp, refusal)) {
        state = retire(&cp);
    }
    fleet_conclude(p, own, checked);
    state = pass_conclude(p, state);
    own->observed_generation = own->meta.generation;
    own->phase = own->provisioned ? "Provisioned" : "Provisioning";
    condition deleting = {"Deleting", TRUTH_FALSE};
    if (own->meta.deleting) {
        own->phase = "Deleting";
        deleting = (condition){deleting.type, TRUTH_TRUE, state.reason, state.message};
    }
    report(p, &own->meta, deleting);
    report(p, &own->meta, condition_of("Available", state));
    report_deprecated(p, &own->meta, condition_of("Ready", state));
    return either(state, checked.recording);
}

const controller cluster_controller = {
    .name = "cluster", .kind = &cluster_kind, .reconcile = reconcile, .keeps_fence = true};
