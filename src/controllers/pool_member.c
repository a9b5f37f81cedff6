#include "controllers/pool_member.h"

#include <string.h>

#include "api/core/name_template.h"
#include "api/names.h"

pool_context pool_context_of(pass *p, const object_meta *own)
{
    pool_context context = {
        .pool = pass_get(p, &machine_pool_kind, meta_owner(own, &machine_pool_kind).name)};
    context.cluster_name =
        context.pool != NULL ? context.pool->cluster_name : meta_label(own, LABEL_CLUSTER);
    context.cluster = pass_get(p, &cluster_kind, context.cluster_name);
    context.paused = meta_annotation(own, ANNOTATION_PAUSED) != NULL ||
                     (context.cluster != NULL && context.cluster->paused);
    return context;
}

verdict pool_awaits_owners(pass *p, const pool_context *context)
{
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (context->pool == NULL)
        return verdict_waiting(p, "WaitingForMachinePool", "no MachinePool refers to it");
    if (context->cluster == NULL)
        return cluster_missing(p, context->cluster_name);
    if (!context->cluster->provisioned)
        return verdict_waiting(p, "WaitingForClusterInfrastructure",
                               "the infrastructure of Cluster %s is not ready",
                               context->cluster_name);
    return verdict_settled();
}

const object_meta *pool_former_infrastructure(pass *p, const machine_pool *pool)
{
    object_ref ref = pool->template.spec.infrastructure;
    summary_list owned = ref_kind(ref) != NULL && pool->provider_ids != NULL
                             ? pass_scan_controlled(p, ref_kind(ref), pool->meta.uid)
                             : (summary_list){0};
    list_each(each, owned) {
        if (g_strcmp0(each->name, ref.name) != 0 &&
            json_array_size(report_of(p, pass_open(p, each), ROLE_POOL).provider_ids) > 0)
            return pass_open(p, each);
    }
    return NULL;
}

verdict pool_refuse_reference(pass *p, const machine_pool *pool, const object_meta *former)
{
    return verdict_failed(p, REASON_REFERENCE_CHANGED,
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

verdict bootstrap_data_of(pass *p, const char *namespace, const machine_spec *spec,
                          bootstrap_data *data)
{
    const char *name = spec->data_secret_name;
    if (name == NULL || *name == '\0')
        return verdict_waiting(p, "WaitingForBootstrapData",
                               "there is no bootstrap data Secret yet");
    size_t length = 0;
    const char *bytes = pass_secret(p, namespace, name, "value", &length);
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (bytes == NULL)
        return verdict_waiting(p, "WaitingForBootstrapData",
                               "Secret %s is missing, or has no key \"value\"", name);
    *data = (bootstrap_data){name, bytes, length};
    return verdict_settled();
}

void pool_follow_size(pass *p, const machine_pool *pool, int size)
{
    if (int_or(pool->replicas, -1) != size)
        ((machine_pool *)pass_edit(p, pool))->replicas = some_int(size);
}

const summary *pool_machine(pass *p, const char *name)
{
    return pass_peek(p, &machine_kind, name);
}

summary_list pool_machines(pass *p, const machine_pool *pool)
{
    return pass_scan_controlled(p, &machine_kind, pool->meta.uid);
}

const char *pool_label(pass *p, const machine_pool *pool)
{
    return arena_text(pass_arena(p), name_as_label(pool->meta.name));
}

json_t *labels_from_pool(pass *p, const char *pool_name, const machine_template *template)
{
    arena *memory = pass_arena(p);
    json_t *labels = map_with(memory, template->labels, LABEL_POOL,
                              arena_text(memory, name_as_label(pool_name)));
    return map_with(memory, labels, LABEL_CLUSTER, template->spec.cluster_name);
}

bool asks_to_adopt(const object_meta *object)
{
    return g_strcmp0(meta_annotation(object, ANNOTATION_ADOPT), "true") == 0;
}
