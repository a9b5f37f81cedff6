/* Cluster: only what workers and providers depend on. */
#include "api/names.h"
#include "control/core/controllers.h"
#include "control/core/tally.h"

typedef struct {
    pass *p;
    capi_cluster *own;
    const object_meta *infrastructure, *control_plane;
} cluster_pass;

static summary_list members(const cluster_pass *cp, const api_kind *kind)
{
    return pass_scan_labelled(cp->p, kind, LABEL_CLUSTER, cp->own->meta.name);
}

static bool is_control_plane(const summary *member)
{
    return member->kind == &machine_kind && traits_of(member)->control_plane;
}

/* Deletes those that nothing else will. Settled once all are gone. */
static verdict delete_members(const cluster_pass *cp, const api_kind *kind, bool control_plane)
{
    summary_list all = members(cp, kind);
    int left = 0;
    list_each(member, all) {
        if (is_control_plane(member) != control_plane)
            continue;
        left++;
        if (member->controller_uid == NULL ||
            g_str_equal(member->controller_uid, cp->own->meta.uid))
            pass_delete_summary(cp->p, member);
    }
    if (left == 0)
        return verdict_settled();
    return verdict_waiting(
        cp->p, control_plane ? "WaitingForControlPlaneDeletion" : "WaitingForWorkersDeletion",
        "waiting for its %s to go", kind->plural);
}

/* Workers first, while there is still a control plane and a network to delete them from. */
static verdict retire(const cluster_pass *cp)
{
    const api_kind *workers[] = {&machine_deployment_kind, &machine_pool_kind, &machine_set_kind,
                                 &machine_kind};
    verdict state = verdict_settled();
    for (size_t i = 0; i < G_N_ELEMENTS(workers); i++)
        state = either(state, delete_members(cp, workers[i], false));

    bool owns_providers = !pass_is_standalone(cp->p);
    if (is_settled(state) && owns_providers)
        state = await_deletion(cp->p, cp->control_plane, "WaitingForControlPlaneDeletion");
    if (is_settled(state))
        state = delete_members(cp, &machine_kind, true);
    if (is_settled(state) && owns_providers)
        state = await_deletion(cp->p, cp->infrastructure, "WaitingForInfrastructureDeletion");
    if (is_settled(state))
        meta_remove_finalizer(&cp->own->meta, FINALIZER_CLUSTER);
    return state;
}

typedef struct {
    bool exists, has_node;
} control_plane_machines;

static control_plane_machines find_control_plane_machines(const cluster_pass *cp)
{
    control_plane_machines found = {false, false};
    summary_list machines = members(cp, &machine_kind);
    list_each(each, machines) {
        found.exists |= is_control_plane(each);
        found.has_node |= is_control_plane(each) && traits_of(each)->has_node;
    }
    return found;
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
           (cp->control_plane != NULL || !find_control_plane_machines(cp).exists);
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
        started = find_control_plane_machines(cp).has_node;

    bool preexisting = is_preexisting(cp);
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

static verdict reconcile(pass *p, void *record)
{
    capi_cluster *own = record;
    if (report_pause(p, &own->meta, cluster_named(p, own->meta.name)))
        return verdict_paused(p);
    keep_finalizer(p, &own->meta, FINALIZER_CLUSTER);

    cluster_pass cp = {p, own, referenced(p, own->infrastructure),
                       referenced(p, own->control_plane)};
    verdict state = pass_conclude(p, own->meta.deleting ? retire(&cp) : follow_providers(&cp));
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
    return state;
}

const controller cluster_controller = {"cluster", &cluster_kind, reconcile};
