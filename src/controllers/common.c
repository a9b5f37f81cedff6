#include "controllers/common.h"

#include <string.h>

#include "api/names.h"
#include "api/rules.h"
#include "base/nonempty.h"

cluster_view cluster_named(reconcile_context *ctx, const char *name)
{
    static const cluster_indexed_fields none;
    const summary *cluster = ctx_peek(ctx, &cluster_kind, name);
    return (cluster_view){cluster, cluster != NULL ? cluster->indexed : &none};
}

reconcile_result cluster_missing(reconcile_context *ctx, const char *name)
{
    return result_waiting(ctx, "ClusterNotFound", "Cluster %s does not exist", name);
}

bool report_pause(reconcile_context *ctx, object_meta *obj, cluster_view cluster)
{
    const char *cause = NULL;
    if (cluster.indexed->paused)
        cause = "the Cluster is paused";
    else if (meta_annotation(obj, ANNOTATION_PAUSED) != NULL)
        cause = "it has the annotation " ANNOTATION_PAUSED;
    report(ctx, obj, (condition){"Paused", condition_status_of(cause != NULL), NULL, cause});
    return cause != NULL;
}

reconcile_result result_paused(reconcile_context *ctx)
{
    return result_on_hold(ctx, "it or its Cluster is paused");
}

void keep_finalizer(reconcile_context *ctx, object_meta *obj, const char *finalizer)
{
    if (obj->deleting || meta_has_finalizer(obj, finalizer))
        return;
    meta_add_finalizer(obj, finalizer);
    ctx_checkpoint(ctx);
}

bool may_still_create(reconcile_context *ctx)
{
    if (!ctx_object(ctx)->deleting)
        return true;
    if (ctx_conclude(ctx, result_settled()).cause == CAUSE_WRITE_FAILED)
        tree_set(ctx_scratch(ctx), "cannotCreate", json_true());
    return !tree_bool(ctx_scratch(ctx), "cannotCreate");
}

bool release_if_orphaning(object_meta *obj, const char *finalizer)
{
    if (!obj->deleting || !meta_has_finalizer(obj, "orphan"))
        return false;
    meta_remove_finalizer(obj, finalizer);
    return true;
}

void belong_to_cluster(object_meta *object, cluster_view cluster)
{
    if (cluster.object == NULL || cluster.object->deleting || object->deleting)
        return;
    object_meta owner = {.kind = &cluster_kind,
                         .api_version = CLUSTER_GROUP "/v1beta2",
                         .name = cluster.object->name,
                         .uid = cluster.object->uid};
    meta_set_owner(object, &owner, false);
}

const object_meta *referenced(reconcile_context *ctx, object_ref ref)
{
    return ctx_get(ctx, ref_kind(ref), ref.name);
}

reconcile_result reference_missing(reconcile_context *ctx, object_ref ref)
{
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    return result_waiting(ctx, "DoesNotExist", "%s %s does not exist", ref.kind, ref.name);
}

reconcile_result find_provider(reconcile_context *ctx, object_ref ref, const object_meta **found)
{
    const object_meta *obj = ctx_object(ctx), *provider = referenced(ctx, ref);
    if (provider == NULL)
        return reference_missing(ctx, ref);
    owner_ref owner = meta_controller(provider);
    if (owner.kind == obj->kind && g_strcmp0(owner.name, obj->name) != 0)
        return result_failed(ctx, "OwnedByAnother", "%s %s belongs to %s %s", ref.kind, ref.name,
                             owner.kind->name, owner.name);
    *found = provider;
    return result_settled();
}

provider_report report_of(reconcile_context *ctx, const object_meta *provider, provider_role role)
{
    return provider_read(ctx_arena(ctx), provider, role, ctx_contract(ctx, provider->kind));
}

bool condition_reason_is_valid(const char *reason)
{
    return reason != NULL && g_ascii_isalpha(*reason) &&
           reason[strspn(reason, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS)] == '\0';
}

condition provider_condition(reconcile_context *ctx, const char *type, const object_meta *provider,
                             const provider_report *reported)
{
    condition mirror = reported->ready;
    mirror.type = type;
    if (!condition_reason_is_valid(mirror.reason))
        mirror.reason = NULL;
    if (mirror.status != CONDITION_TRUE)
        mirror.message = arena_printf(
            ctx_arena(ctx), "%s %s is not ready%s%s", provider->kind->name, provider->name,
            mirror.message != NULL ? ": " : "", mirror.message != NULL ? mirror.message : "");
    return mirror;
}

reconcile_result templates_exist(reconcile_context *ctx, const machine_spec *spec)
{
    const object_ref refs[] = {spec->infrastructure, spec->bootstrap};
    for (size_t i = 0; i < G_N_ELEMENTS(refs); i++) {
        if (ref_kind(refs[i]) != NULL && ctx_peek(ctx, ref_kind(refs[i]), refs[i].name) == NULL)
            return reference_missing(ctx, refs[i]);
    }
    return result_settled();
}

void claim_templates(reconcile_context *ctx, const machine_spec *spec, cluster_view cluster)
{
    const object_ref refs[] = {spec->infrastructure, spec->bootstrap};
    for (size_t i = 0; i < G_N_ELEMENTS(refs); i++) {
        const object_meta *template = referenced(ctx, refs[i]);
        if (template != NULL && meta_owner(template, &cluster_kind).kind == NULL)
            belong_to_cluster(ctx_edit(ctx, template), cluster);
    }
}

void report_failure_domain(reconcile_context *ctx, object_meta *obj, const machine_spec *spec,
                           cluster_view cluster)
{
    const json_t *listed = cluster.indexed->failure_domains;
    condition known = {"FailureDomainKnown"};
    if (spec->failure_domain != NULL && json_array_size(listed) > 0 &&
        !tree_contains(listed, spec->failure_domain))
        known = (condition){
            known.type, CONDITION_FALSE, "NotListedByCluster",
            arena_printf(ctx_arena(ctx), "failure domain %s is not among the Cluster's: %s",
                         spec->failure_domain, arena_text(ctx_arena(ctx), tree_dump(listed)))};
    report(ctx, obj, known);
}

void control_provider(reconcile_context *ctx, const object_meta *obj, const object_meta *provider,
                      const char *cluster_name)
{
    /* A set or a control plane owns the objects that it makes only until their Machine exists. */
    const api_kind *maker = meta_label(obj, LABEL_CONTROL_PLANE) != NULL
                                ? ref_kind(cluster_named(ctx, cluster_name).indexed->control_plane)
                                : &machine_set_kind;
    bool has_maker = maker != NULL && meta_owner(provider, maker).kind != NULL;
    if (provider->deleting ||
        (!has_maker && g_strcmp0(meta_controller(provider).uid, obj->uid) == 0 &&
         g_strcmp0(meta_label(provider, LABEL_CLUSTER), cluster_name) == 0))
        return;
    object_meta *draft = ctx_edit(ctx, provider);
    if (has_maker)
        meta_remove_owners(draft, maker);
    meta_set_owner(draft, obj, true);
    meta_set_label(draft, LABEL_CLUSTER, cluster_name);
}

bool instance_is_gone(const object_meta *provider)
{
    return provider != NULL && rules_of(provider->kind) != NULL &&
           condition_get_status(provider, CONDITION_INSTANCE_GONE) == CONDITION_TRUE;
}

bool has_timed_out(reconcile_context *ctx, instant started, optional_int timeout)
{
    /* Times are stored in whole seconds, and a timeout must never come early. */
    return started != 0 && int_or(timeout, 0) > 0 &&
           ctx_reached(ctx, started + SECONDS(timeout.value + 1LL));
}

reconcile_result await_deletion(reconcile_context *ctx, const object_meta *object,
                                const char *reason)
{
    if (object == NULL)
        return ctx_reads_complete(ctx) ? result_settled() : result_incomplete(ctx);
    ctx_delete(ctx, object);
    condition ready = condition_get(object, CONDITIONS, "Ready");
    bool explains = ready.status == CONDITION_FALSE && is_nonempty(ready.message);
    return result_waiting(ctx, reason, "waiting for %s %s to go%s%s", object->kind->name,
                          object->name, explains ? ": " : "", explains ? ready.message : "");
}

json_t *map_with(arena *memory, const json_t *map, const char *key, const char *value)
{
    json_t *copy = arena_tree(memory, map != NULL ? json_copy((json_t *)map) : json_object());
    json_object_set_new(copy, key, json_string(value));
    return copy;
}

void report(reconcile_context *ctx, object_meta *obj, condition wanted)
{
    condition_set(obj, CONDITIONS, wanted, ctx_now(ctx));
}

void report_deprecated(reconcile_context *ctx, object_meta *obj, condition wanted)
{
    condition_set(obj, CONDITIONS_DEPRECATED, wanted, ctx_now(ctx));
}

condition condition_of(const char *type, reconcile_result state)
{
    return (condition){type, condition_status_of(is_settled(state)), state.reason, state.message,
                       state.state == RESULT_FAILED ? "Error" : "Info"};
}
