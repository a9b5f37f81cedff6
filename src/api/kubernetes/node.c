#include "api/kubernetes/node.h"

#define TAINTS "spec.taints"

condition_status node_health(const kube_node *node, condition *culprit)
{
    static const condition healthy[] = {
        {"Ready", CONDITION_TRUE},
        {"MemoryPressure", CONDITION_FALSE},
        {"DiskPressure", CONDITION_FALSE},
        {"PIDPressure", CONDITION_FALSE},
    };
    condition_status health = CONDITION_TRUE;
    for (size_t i = 0; i < G_N_ELEMENTS(healthy); i++) {
        condition found = condition_get(&node->meta, CONDITIONS, healthy[i].type);
        if (found.status == healthy[i].status)
            continue;
        condition_status status =
            found.status <= CONDITION_UNKNOWN ? CONDITION_UNKNOWN : CONDITION_FALSE;
        if (health == CONDITION_TRUE || status == CONDITION_FALSE)
            *culprit = found;
        if (status == CONDITION_FALSE)
            return CONDITION_FALSE;
        health = status;
    }
    return health;
}

bool node_is_unreachable(const kube_node *node)
{
    return condition_get_status(&node->meta, "Ready") == CONDITION_UNKNOWN;
}

static json_t *find_taint(const kube_node *node, node_taint taint, size_t *index)
{
    const json_t *taints = tree_get(node->meta.tree, TAINTS);
    for (*index = 0; *index < json_array_size(taints); (*index)++) {
        json_t *entry = json_array_get(taints, *index);
        if (tree_is(entry, "key", taint.key) && tree_is(entry, "effect", taint.effect))
            return entry;
    }
    return NULL;
}

void node_set_taint(kube_node *node, node_taint taint, bool present)
{
    size_t index = 0;
    const json_t *entry = find_taint(node, taint, &index);
    if (entry == NULL ? !present
                      : present && g_strcmp0(tree_string(entry, "value"), taint.value) == 0)
        return;

    json_t *taints = tree_ensure_array(node->meta.tree, TAINTS);
    if (entry == NULL)
        json_array_append_new(taints,
                              json_pack("{ss ss}", "key", taint.key, "effect", taint.effect));
    if (present)
        tree_set_string(tree_unshare_item(taints, index), "value", taint.value);
    else if (json_array_size(taints) > 1)
        json_array_remove(taints, index);
    else
        json_object_del(tree_unshare(node->meta.tree, "spec"), "taints");
}

node_taint node_taint_of(const json_t *entry, bool *enforced)
{
    *enforced = tree_is(entry, "propagation", "Always");
    return (node_taint){tree_string(entry, "key"), tree_string(entry, "value"),
                        tree_string(entry, "effect")};
}

json_t *node_reference(const char *name, const char *uid)
{
    return json_pack("{ss ss ss ss*}", "apiVersion", "v1", "kind", "Node", "name", name, "uid",
                     uid);
}

static const record_field node_fields[] = {
    FIELD(kube_node, provider_id, "spec.providerID"),
    FIELD(kube_node, unschedulable, "spec.unschedulable"),
    FIELD(kube_node, info, "status.nodeInfo"),
    FIELD(kube_node, kubelet_version, "status.nodeInfo.kubeletVersion"),
    FIELD(kube_node, attached_volumes, "status.volumesAttached"),
};

static const record_field indexed_fields[] = {
    INDEXED_FIELD(node_indexed_fields, ready),
    INDEXED_FIELD(node_indexed_fields, kubelet_version),
};

static void summarize(arena *memory G_GNUC_UNUSED, const void *record, void *indexed)
{
    const kube_node *node = record;
    *(node_indexed_fields *)indexed = (node_indexed_fields){
        condition_get_status(&node->meta, "Ready") == CONDITION_TRUE, node->kubelet_version};
}

static const char *provider_id_of(arena *memory G_GNUC_UNUSED, const void *record)
{
    return ((const kube_node *)record)->provider_id;
}

/* What is left does not change with a heartbeat, so heartbeats wake nothing. */
static void trim(json_t *object)
{
    static const char *const kept[] = {"conditions", "nodeInfo", "volumesAttached", NULL};
    json_t *status = tree_unshare(object, "status");
    tree_keep_only(status, kept);
    json_t *conditions = tree_unshare(status, "conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++)
        json_object_del(tree_unshare_item(conditions, i), "lastHeartbeatTime");
}

const api_kind node_kind = {
    "",
    "Node",
    "nodes",
    "v1",
    {"no"},
    .cluster_scoped = true,
    .record = &(const record_type)RECORD_TYPE(kube_node, node_fields),
    .indexed = &(const record_type)RECORD_TYPE(node_indexed_fields, indexed_fields),
    .summarize = summarize,
    .lookup_key = provider_id_of,
    .trim = trim,
};
