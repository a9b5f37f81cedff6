/* What a Cluster takes over from its infrastructure and its control plane. */
#include "api/names.h"
#include "base/nonempty.h"
#include "controllers/cluster/internal.h"
#include "controllers/cluster_members.h"

static bool needs_no_provider(object_ref ref, const object_meta *object)
{
    return ref_kind(ref) == NULL ||
           (object != NULL && meta_annotation(object, ANNOTATION_MANAGED_BY) != NULL);
}

bool cluster_is_preexisting(const cluster_scope *self)
{
    const capi_cluster *obj = self->obj;
    if (ctx_is_standalone(self->ctx))
        return true;
    return needs_no_provider(obj->infrastructure, self->infrastructure) &&
           needs_no_provider(obj->control_plane, self->control_plane) &&
           (self->control_plane != NULL || !cluster_control_plane_machines(self->ctx, obj).exists);
}

/* The Cluster does not become the controller, which leaves that place to whoever made both. */
static void claim(const cluster_scope *self, const object_meta *provider)
{
    const object_meta *cluster = &self->obj->meta;
    if (ctx_is_standalone(self->ctx) || cluster->deleting || provider->deleting)
        return;
    object_meta *draft = ctx_edit(self->ctx, provider);
    meta_set_owner(draft, cluster, false);
    meta_set_label(draft, LABEL_CLUSTER, cluster->name);
}

static provider_report follow(const cluster_scope *self, const object_meta *provider,
                              provider_role role)
{
    capi_cluster *obj = self->obj;
    if (provider == NULL)
        return (provider_report){0};
    claim(self, provider);
    provider_report reported = report_of(self->ctx, provider, role);
    if (!cluster_has_endpoint(obj) && reported.endpoint != NULL)
        obj->endpoint = reported.endpoint;
    if (role == ROLE_CLUSTER)
        obj->failure_domains = reported.failure_domains;
    if (reported.failure_reason != NULL)
        obj->failure_reason = reported.failure_reason;
    if (reported.failure_message != NULL)
        obj->failure_message = arena_printf(ctx_arena(self->ctx), "%s %s: %s", provider->kind->name,
                                            provider->name, reported.failure_message);
    return reported;
}

static condition missing(const cluster_scope *self, const char *type, object_ref ref, bool was_done)
{
    return (condition){type, CONDITION_FALSE, was_done ? "ObjectDeleted" : "ObjectDoesNotExist",
                       arena_printf(ctx_arena(self->ctx), "%s %s %s", ref.kind, ref.name,
                                    was_done ? "has been deleted" : "does not exist")};
}

/* The older form of a provider's Ready condition. For a provider that has none, `is_done` stands in
 * for it. */
static condition deprecated_mirror(const cluster_scope *self, const char *type,
                                   const object_meta *provider, bool is_done, const char *awaited)
{
    condition mirror = {type, CONDITION_TRUE};
    if (self->preexisting)
        return mirror;
    mirror = provider != NULL ? condition_get(provider, CONDITIONS, "Ready") : (condition){0};
    mirror.type = type;
    if (mirror.status != CONDITION_ABSENT)
        return mirror;
    if (self->obj->meta.deleting)
        return (condition){type, CONDITION_FALSE, provider != NULL ? "Deleting" : "Deleted"};
    return (condition){type, condition_status_of(is_done), awaited};
}

static void report_for_old_clients(const cluster_scope *self, bool is_built, bool has_started)
{
    capi_cluster *obj = self->obj;
    bool has_provider = ref_kind(obj->control_plane) != NULL;
    condition built = {"InfrastructureReady", CONDITION_TRUE}, serving = {"ControlPlaneReady"};
    if (ref_kind(obj->infrastructure) != NULL)
        built = deprecated_mirror(self, built.type, self->infrastructure, is_built,
                                  "WaitingForInfrastructure");
    if (has_provider)
        serving = deprecated_mirror(self, serving.type, self->control_plane, has_started,
                                    "WaitingForControlPlane");
    condition ready = has_provider && serving.status != CONDITION_TRUE ? serving : built;
    ready.type = "Ready";
    report_deprecated(self->ctx, &obj->meta, ready);
    report_deprecated(self->ctx, &obj->meta, built);
    report_deprecated(self->ctx, &obj->meta, serving);
    report_deprecated(
        self->ctx, &obj->meta,
        (condition){"ControlPlaneInitialized", condition_status_of(obj->initialized),
                    has_provider ? "WaitingForControlPlaneProviderInitialized" : "MissingNodeRef"});
}

static condition infrastructure_ready(const cluster_scope *self, const provider_report *reported)
{
    const capi_cluster *obj = self->obj;
    condition ready = {"InfrastructureReady", CONDITION_TRUE, REASON_PREEXISTING};
    if (self->preexisting || ref_kind(obj->infrastructure) == NULL)
        return ready;
    return self->infrastructure != NULL
               ? provider_condition(self->ctx, ready.type, self->infrastructure, reported)
               : missing(self, ready.type, obj->infrastructure, obj->provisioned);
}

static condition control_plane_initialized(const cluster_scope *self)
{
    const capi_cluster *obj = self->obj;
    condition initialized = {"ControlPlaneInitialized", CONDITION_FALSE, "NotInitialized"};
    if (obj->initialized) {
        initialized.status = CONDITION_TRUE;
        initialized.reason = self->preexisting ? REASON_PREEXISTING : "Initialized";
    } else if (ref_kind(obj->control_plane) != NULL && self->control_plane == NULL) {
        initialized = missing(self, initialized.type, obj->control_plane, false);
        initialized.status = CONDITION_UNKNOWN;
    }
    return initialized;
}

reconcile_result cluster_follow_providers(cluster_scope *self)
{
    reconcile_context *ctx = self->ctx;
    capi_cluster *obj = self->obj;
    provider_report infrastructure = follow(self, self->infrastructure, ROLE_CLUSTER);
    bool has_started = ref_kind(obj->control_plane) != NULL
                           ? follow(self, self->control_plane, ROLE_CONTROL_PLANE).done
                           : cluster_control_plane_machines(ctx, obj).has_node;

    /* A preexisting cluster stays so when it loses an object or its managed-by annotation.
     * Otherwise deleting the Cluster would skip the drains, as if the control plane were going
     * too. */
    self->preexisting = cluster_named(ctx, obj->meta.name).indexed->preexisting;
    if (!obj->meta.deleting)
        self->preexisting = cluster_is_preexisting(self) || (self->preexisting && !has_started);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    obj->provisioned |=
        self->preexisting || infrastructure.done || ref_kind(obj->infrastructure) == NULL;
    obj->initialized |= self->preexisting || has_started;

    condition built = infrastructure_ready(self, &infrastructure);
    report(ctx, &obj->meta, built);
    report(ctx, &obj->meta, control_plane_initialized(self));
    report_for_old_clients(self, infrastructure.done, has_started);
    if (!obj->provisioned)
        return result_waiting(ctx, "WaitingForInfrastructure", "%s",
                              nonempty_or(built.message, "its infrastructure is not provisioned"));
    if (!obj->initialized)
        return result_waiting(ctx, "WaitingForControlPlane",
                              "its control plane is not initialized");
    return result_settled();
}

/* For a control plane that has no Available condition to say so. */
static condition inferred_availability(const cluster_scope *self)
{
    const capi_cluster *obj = self->obj;
    if (self->preexisting) {
        condition probe = condition_get(&obj->meta, CONDITIONS, CONDITION_CONNECTION_PROBE);
        return (condition){.status = probe.status, .message = probe.message};
    }
    if (self->control_plane != NULL)
        return (condition){.status = condition_status_of(obj->initialized),
                           .message = obj->initialized ? NULL : "it is not initialized"};
    if (ref_kind(obj->control_plane) != NULL)
        return missing(self, NULL, obj->control_plane, obj->initialized);
    bool is_available = cluster_control_plane_machines(self->ctx, obj).is_available;
    return (condition){.status = condition_status_of(is_available),
                       .message = is_available ? NULL : "none of its Machines is available"};
}

void cluster_report_control_plane(const cluster_scope *self)
{
    condition available = {0};
    if (self->control_plane != NULL)
        available = condition_get(self->control_plane, CONDITIONS, "Available");
    if (available.status == CONDITION_ABSENT)
        available = inferred_availability(self);
    available.type = "ControlPlaneAvailable";
    if (!condition_reason_is_valid(available.reason))
        available.reason = available.status == CONDITION_TRUE ? "Available" : "NotAvailable";
    report(self->ctx, &self->obj->meta, available);
}
