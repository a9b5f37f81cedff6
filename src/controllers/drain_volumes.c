/* Waiting for a drained Node's volumes to be detached, so that they can be attached elsewhere. */
#include "controllers/drain.h"

/* The Pods that stay keep their volumes to the end. */
static bool is_kept(const persistent_volume *volume, const GPtrArray *staying)
{
    array_each(const kube_pod, pod, staying) {
        if (volume != NULL && pod_uses_claim(pod, volume->claim_namespace, volume->claim_name))
            return true;
    }
    return false;
}

static bool is_kept_by_name(const drain *d, const char *attached_name, const GPtrArray *staying)
{
    if (staying->len == 0)
        return false;
    record_list volumes = workload_list(d->ctx, d->nodes, &persistent_volume_kind, NULL);
    for (size_t i = 0; i < volumes.count; i++) {
        if (g_strcmp0(persistent_volume_attached_name(ctx_arena(d->ctx), volumes.items[i]),
                      attached_name) == 0)
            return is_kept(volumes.items[i], staying);
    }
    return false;
}

/* The name of a volume that must still be detached, or NULL. */
static const char *attached_volume(const drain *d)
{
    reconcile_context *ctx = d->ctx;
    summary_list attachments = workload_attachments(ctx, d->nodes, d->node->meta.name);
    if ((attachments.count == 0 && json_array_size(d->node->attached_volumes) == 0) ||
        drain_node_is_unreachable(d))
        return NULL;

    const GPtrArray *staying = drain_skipped_pods(d);
    json_t *accounted = arena_tree(ctx_arena(ctx), json_array());
    list_each(each, attachments) {
        const char *name = ((const volume_attachment *)ctx_open(ctx, each))->volume_name;
        const persistent_volume *volume =
            name != NULL && staying->len > 0
                ? workload_get(ctx, d->nodes, &persistent_volume_kind, NULL, name)
                : NULL;
        if (!is_kept(volume, staying))
            return name != NULL ? name : each->name;
        json_array_append_new(accounted,
                              json_string(persistent_volume_attached_name(ctx_arena(ctx), volume)));
    }
    tree_each(entry, d->node->attached_volumes) {
        const char *name = attached_volume_name(entry);
        if (name != NULL && !tree_contains(accounted, name) && !is_kept_by_name(d, name, staying))
            return name;
    }
    return NULL;
}

reconcile_result drain_volumes(const drain *d)
{
    const char *volume = attached_volume(d);
    if (!ctx_reads_complete(d->ctx))
        return result_incomplete(d->ctx);
    if (volume == NULL)
        return result_settled();
    return result_waiting(d->ctx, "WaitingForVolumeDetach",
                          "volume %s is still attached to Node %s", volume, d->node->meta.name);
}
