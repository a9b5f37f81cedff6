#include "controllers/machine_pool_member.h"

#include <string.h>

#include "api/core/name_template.h"
#include "api/names.h"

#define TIME_TO_JOIN MINUTES(10)

pool_context pool_context_of(reconcile_context *ctx, const object_meta *obj)
{
    pool_context context = {
        .pool = ctx_get(ctx, &machine_pool_kind, meta_owner(obj, &machine_pool_kind).name)};
    context.cluster_name =
        context.pool != NULL ? context.pool->cluster_name : meta_label(obj, LABEL_CLUSTER);
    context.cluster = ctx_get(ctx, &cluster_kind, context.cluster_name);
    context.paused = meta_annotation(obj, ANNOTATION_PAUSED) != NULL ||
                     (context.cluster != NULL && context.cluster->paused);
    return context;
}

reconcile_result pool_awaits_owners(reconcile_context *ctx, const pool_context *context)
{
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (context->pool == NULL)
        return result_waiting(ctx, "WaitingForMachinePool", "no MachinePool refers to it");
    if (context->cluster == NULL)
        return cluster_missing(ctx, context->cluster_name);
    if (!context->cluster->provisioned)
        return result_waiting(ctx, "WaitingForClusterInfrastructure",
                              "the infrastructure of Cluster %s is not ready",
                              context->cluster_name);
    return result_settled();
}

const object_meta *pool_former_infrastructure(reconcile_context *ctx, const machine_pool *pool)
{
    object_ref ref = pool->template.spec.infrastructure;
    summary_list owned = ref_kind(ref) != NULL && pool->provider_ids != NULL
                             ? ctx_scan_controlled(ctx, ref_kind(ref), pool->meta.uid)
                             : (summary_list){0};
    list_each(each, owned) {
        if (g_strcmp0(each->name, ref.name) != 0 &&
            json_array_size(report_of(ctx, ctx_open(ctx, each), ROLE_POOL).provider_ids) > 0)
            return ctx_open(ctx, each);
    }
    return NULL;
}

reconcile_result pool_refuse_reference(reconcile_context *ctx, const machine_pool *pool,
                                       const object_meta *former)
{
    return result_failed(ctx, REASON_REFERENCE_CHANGED,
                         "%s %s still runs the instances of MachinePool %s; name it again in "
                         "infrastructureRef, or delete it, which drains them",
                         former->kind->name, former->name, pool->meta.name);
}

/* Images are often published for a minor release, and have whichever patch is the latest. */
bool pool_runs_version(const machine_template *template, const char *kubelet_version)
{
    const char *wanted = template->spec.version;
    if (wanted == NULL || kubelet_version == NULL)
        return true;
    g_auto(GStrv) asked = g_strsplit(wanted + (*wanted == 'v'), ".", 3);
    g_auto(GStrv) runs = g_strsplit(kubelet_version + (*kubelet_version == 'v'), ".", 3);
    return g_strv_length(asked) < 2 || g_strv_length(runs) < 2 ||
           (g_str_equal(asked[0], runs[0]) && strverscmp(runs[1], asked[1]) >= 0);
}

reconcile_result bootstrap_data_of(reconcile_context *ctx, const char *namespace,
                                   const machine_spec *spec, bootstrap_data *data)
{
    const char *name = spec->data_secret_name;
    if (name == NULL || *name == '\0')
        return result_waiting(ctx, "WaitingForBootstrapData",
                              "there is no bootstrap data Secret yet");
    size_t length = 0;
    const char *bytes = ctx_secret(ctx, namespace, name, "value", &length);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (bytes == NULL)
        return result_waiting(ctx, "WaitingForBootstrapData",
                              "Secret %s is missing, or has no key \"value\"", name);
    instant expires = instant_parse(ctx_secret(ctx, namespace, name, DATA_KEY_EXPIRES, NULL));
    if (expires != 0 && expires < ctx_now(ctx) + TIME_TO_JOIN)
        return result_waiting(ctx, "WaitingForBootstrapData",
                              "the token in Secret %s, good until %s, has yet to be renewed", name,
                              instant_format(expires).text);
    *data = (bootstrap_data){name, bytes, length};
    return result_settled();
}

const summary *pool_machine(reconcile_context *ctx, const char *name)
{
    return ctx_peek(ctx, &machine_kind, name);
}

json_t *labels_from_pool(reconcile_context *ctx, const char *pool_name,
                         const machine_template *template)
{
    arena *memory = ctx_arena(ctx);
    json_t *labels = map_with(memory, template->labels, LABEL_POOL,
                              arena_text(memory, name_as_label(pool_name)));
    return map_with(memory, labels, LABEL_CLUSTER, template->spec.cluster_name);
}

bool asks_to_adopt_from_any_store(const object_meta *object)
{
    return g_strcmp0(meta_annotation(object, ANNOTATION_ADOPT), "true") == 0;
}

bool asks_to_adopt(const object_meta *object)
{
    return asks_to_adopt_from_any_store(object) ||
           g_strcmp0(meta_annotation(object, ANNOTATION_ADOPT), ADOPT_UNOWNED) == 0;
}
