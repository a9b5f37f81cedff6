#include "sim/kubelet.h"

#include "api/kubernetes/kinds.h"
#include "store/embedded/embedded.h"

struct kubelet {
    loop *events;
    store *cluster;
    store_watch *pods;
    timer *sweep;
};

static bool is_terminating(const json_t *pod)
{
    return tree_int(pod, "metadata.deletionGracePeriodSeconds", 0) > 0;
}

static bool is_unreachable(const kubelet *self, const char *node_name)
{
    json_auto_t *node = embedded_get(self->cluster, &node_kind, NULL, node_name);
    const json_t *ready = tree_find(tree_get(node, "status.conditions"), "type", "Ready");
    return tree_is(ready, "status", "Unknown");
}

static void finish_pods(void *data)
{
    kubelet *self = data;
    json_auto_t *pods = embedded_list(self->cluster, &pod_kind, NULL);
    json_auto_t *finished = json_pack("{s{ss}}", "status", "phase", "Succeeded");
    tree_each(pod, pods) {
        if (!is_terminating(pod) || is_unreachable(self, tree_string(pod, "spec.nodeName")))
            continue;
        store_request request = {STORE_PATCH_STATUS, &pod_kind,
                                 tree_string(pod, "metadata.namespace"),
                                 tree_string(pod, "metadata.name"), finished};
        store_send(self->cluster, &request, UNHEEDED);
        request.verb = STORE_DELETE;
        store_send(self->cluster, &request, UNHEEDED);
    }
}

static void on_changed(void *data, json_t *pod, bool gone)
{
    kubelet *self = data;
    if (!gone && is_terminating(pod))
        loop_ensure(self->events, &self->sweep, SECONDS(2), finish_pods, self);
}

kubelet *kubelet_new(loop *events, store *cluster)
{
    kubelet *self = g_new(kubelet, 1);
    *self = (kubelet){events, cluster};
    store_watcher watcher = {&pod_kind, .changed = on_changed, .data = self};
    self->pods = store_start_watch(cluster, &watcher);
    return self;
}

void kubelet_free(kubelet *self)
{
    if (self == NULL)
        return;
    store_stop_watch(self->cluster, self->pods);
    loop_cancel(self->events, &self->sweep);
    g_free(self);
}
