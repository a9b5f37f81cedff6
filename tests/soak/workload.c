#include "workload.h"

#include "api/kubernetes/kinds.h"

struct scheduler {
    store *cluster;
    store_watch *nodes;
};

bool is_node_ready(const json_t *node)
{
    return tree_is(tree_find(tree_get(node, "status.conditions"), "type", "Ready"), "status",
                   "True");
}

/* A Pod has the name of its Node. */
json_t *pod_on_node(store *cluster, const char *node_name)
{
    return node_name != NULL ? embedded_get(cluster, &pod_kind, "default", node_name) : NULL;
}

static void on_node_changed(void *data, json_t *reported, G_GNUC_UNUSED bool gone)
{
    const scheduler *self = data;
    const char *name = tree_string(reported, "metadata.name");
    json_auto_t *node = embedded_get(self->cluster, &node_kind, NULL, name);
    json_auto_t *pod = pod_on_node(self->cluster, name);
    if (node == NULL) {
        embedded_forget(self->cluster, &pod_kind, "default", name);
    } else if (pod == NULL && is_node_ready(node) && !tree_bool(node, "spec.unschedulable")) {
        pod = json_pack("{ss ss s{ss s{ss}} s{ss} s{ss s[{ss ss}]}}", "apiVersion", "v1", "kind",
                        "Pod", "metadata", "name", name, "labels", "app", "app", "spec", "nodeName",
                        name, "status", "phase", "Running", "conditions", "type", "Ready", "status",
                        "True");
        store_request request = {.verb = STORE_CREATE,
                                 .kind = &pod_kind,
                                 .namespace = "default",
                                 .name = name,
                                 .body = pod};
        store_send(self->cluster, &request, UNHEEDED);
    }
}

scheduler *scheduler_new(store *cluster)
{
    scheduler *self = g_new(scheduler, 1);
    store_watcher watcher = {.kind = &node_kind, .changed = on_node_changed, .data = self};
    *self = (scheduler){.cluster = cluster, .nodes = store_start_watch(cluster, &watcher)};
    return self;
}

void scheduler_free(scheduler *self)
{
    store_stop_watch(self->cluster, self->nodes);
    g_free(self);
}

void forbid_evictions(fixture *f, bool is_forbidden)
{
    static const char budget[] = "PodDisruptionBudget.policy/app";
    if (is_forbidden)
        fixture_add_budget(f, "app", 1000);
    else if (fixture_get(f, budget) != NULL)
        fixture_delete(f, budget);
}

void set_node_ready(fixture *f, const char *node_name, bool is_ready)
{
    g_autofree char *node = g_strconcat("node/", node_name, NULL);
    fixture_patch_status(
        f, node,
        "conditions: [{type: Ready, status: '%s', lastTransitionTime: '%s'},"
        " {type: MemoryPressure, status: 'False'}, {type: DiskPressure, status: 'False'},"
        " {type: PIDPressure, status: 'False'}]",
        is_ready ? "True" : "False", instant_format(fixture_now(f)).text);
}
