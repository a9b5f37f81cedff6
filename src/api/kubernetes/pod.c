#include "api/kubernetes/pod.h"

#include "api/condition.h"

const char *pods_on_node(arena *memory, const char *node_name)
{
    return arena_printf(memory, "spec.nodeName=%s", node_name);
}

bool pod_is_finished(const kube_pod *pod)
{
    return g_strcmp0(pod->phase, "Succeeded") == 0 || g_strcmp0(pod->phase, "Failed") == 0;
}

bool pod_is_ready(const kube_pod *pod)
{
    return condition_get_status(&pod->meta, "Ready") == CONDITION_TRUE;
}

bool pod_ignores_budgets(const kube_pod *pod)
{
    return pod->meta.deleting || pod_is_finished(pod) || g_strcmp0(pod->phase, "Pending") == 0;
}

const char *pod_daemon_set(const kube_pod *pod)
{
    owner_ref owner = meta_controller(&pod->meta);
    return owner.kind == &daemon_set_kind && !pod_is_finished(pod) ? owner.name : NULL;
}

bool pod_is_mirror(const kube_pod *pod)
{
    return meta_annotation(&pod->meta, "kubernetes.io/config.mirror") != NULL;
}

bool pod_uses_claim(const kube_pod *pod, const char *namespace, const char *claim)
{
    if (g_strcmp0(pod->meta.namespace, namespace) != 0 || claim == NULL)
        return false;
    tree_each(volume, pod->volumes) {
        g_autofree char *own_claim =
            g_strconcat(pod->meta.name, "-", tree_string(volume, "name"), NULL);
        if (tree_is(volume, "persistentVolumeClaim.claimName", claim) ||
            (tree_get(volume, "ephemeral") != NULL && g_str_equal(own_claim, claim)))
            return true;
    }
    return false;
}

const char *attached_volume_name(const json_t *entry)
{
    return tree_string(entry, "name");
}

const char *persistent_volume_attached_name(arena *memory, const persistent_volume *volume)
{
    if (volume->driver == NULL || volume->handle == NULL)
        return NULL;
    return arena_printf(memory, "kubernetes.io/csi/%s^%s", volume->driver, volume->handle);
}

static const record_field pod_fields[] = {
    FIELD(kube_pod, node_name, "spec.nodeName"),
    FIELD(kube_pod, phase, "status.phase"),
    FIELD(kube_pod, volumes, "spec.volumes"),
};

static void trim_pod(json_t *object)
{
    static const char *const spec[] = {"nodeName", "volumes", NULL};
    static const char *const status[] = {"phase", "conditions", NULL};
    tree_keep_only(tree_unshare(object, "spec"), spec);
    tree_keep_only(tree_unshare(object, "status"), status);
}

const api_kind pod_kind = {
    "",
    "Pod",
    "pods",
    "v1",
    {"po"},
    .record = &(const record_type)RECORD_TYPE(kube_pod, pod_fields),
    .trim = trim_pod,
};

static const record_field attachment_fields[] = {
    FIELD(volume_attachment, node_name, "spec.nodeName"),
    FIELD(volume_attachment, volume_name, "spec.source.persistentVolumeName"),
    FIELD(volume_attachment, attached, "status.attached"),
};

static const char *attached_node(arena *memory G_GNUC_UNUSED, const void *record)
{
    const volume_attachment *attachment = record;
    return attachment->attached ? attachment->node_name : NULL;
}

const api_kind volume_attachment_kind = {
    "storage.k8s.io",
    "VolumeAttachment",
    "volumeattachments",
    "v1",
    .cluster_scoped = true,
    .record = &(const record_type)RECORD_TYPE(volume_attachment, attachment_fields),
    .lookup_key = attached_node,
};

static const record_field volume_fields[] = {
    FIELD(persistent_volume, claim_namespace, "spec.claimRef.namespace"),
    FIELD(persistent_volume, claim_name, "spec.claimRef.name"),
    FIELD(persistent_volume, driver, "spec.csi.driver"),
    FIELD(persistent_volume, handle, "spec.csi.volumeHandle"),
};

const api_kind persistent_volume_kind = {
    "",
    "PersistentVolume",
    "persistentvolumes",
    "v1",
    {"pv"},
    .cluster_scoped = true,
    .record = &(const record_type)RECORD_TYPE(persistent_volume, volume_fields),
};
