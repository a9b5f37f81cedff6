#include "api/kubernetes/apps.h"

#include <string.h>

#include "api/names.h"

bool workload_surges(const kube_workload *resource)
{
    return resource != NULL && resource->meta.kind == &apps_deployment_kind &&
           g_strcmp0(meta_annotation(&resource->meta, ANNOTATION_SURGE_BEFORE_EVICT), "true") == 0;
}

/* A Deployment names each ReplicaSet NAME-HASH, and labels its Pods with that hash. */
owner_ref workload_of_pod(arena *memory, const kube_pod *pod)
{
    owner_ref owner = meta_controller(&pod->meta);
    const char *hash = meta_label(&pod->meta, LABEL_POD_TEMPLATE_HASH);
    const char *dash = owner.kind == &replica_set_kind ? strrchr(owner.name, '-') : NULL;
    if (dash == NULL || g_strcmp0(dash + 1, hash) != 0)
        return (owner_ref){owner.kind, owner.name};
    return (owner_ref){&apps_deployment_kind,
                       arena_printf(memory, "%.*s", (int)(dash - owner.name), owner.name)};
}

static const record_field workload_fields[] = {
    FIELD(kube_workload, replicas, "spec.replicas"),
    FIELD(kube_workload, selector, "spec.selector"),
    FIELD(kube_workload, available, "status.availableReplicas"),
};
static const record_type workload_record = RECORD_TYPE(kube_workload, workload_fields);

static const record_field daemon_set_fields[] = {
    FIELD(kube_daemon_set, unavailable, "status.numberUnavailable"),
};
static const record_type daemon_set_record = RECORD_TYPE(kube_daemon_set, daemon_set_fields);

bool kind_has_replicas(const api_kind *kind)
{
    return kind != NULL && kind->record == &workload_record;
}

static void trim(json_t *object)
{
    static const char *const kept[] = {"replicas", "selector", NULL};
    tree_keep_only(tree_unshare(object, "spec"), kept);
    json_object_del(tree_unshare(object, "metadata.annotations"), ANNOTATION_LAST_APPLIED);
}

const api_kind apps_deployment_kind = {"apps",      "Deployment", "deployments",
                                       "v1",        {"deploy"},   .record = &workload_record,
                                       .trim = trim};
const api_kind replica_set_kind = {
    "apps", "ReplicaSet", "replicasets", "v1", {"rs"}, .record = &workload_record, .trim = trim};
const api_kind stateful_set_kind = {
    "apps", "StatefulSet", "statefulsets", "v1", {"sts"}, .record = &workload_record, .trim = trim};
const api_kind daemon_set_kind = {
    "apps", "DaemonSet", "daemonsets", "v1", {"ds"}, .record = &daemon_set_record, .trim = trim};
