#include "sim/world.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "base/log.h"

enum {
    REGISTER_ATTEMPTS = 5
};

struct world {
    loop *events;
    store *nodes;
    world_storage storage;
    world_observer observer;
    world_data_observer data_observer;
    char *account;
    json_t *emptied; /* The names of Nodes that a drain has found empty, as keys. */
    world_api_server api_server;
};

/* What a Node's status is to become. It holds no pointer to the world, which it may outlive. */
typedef struct {
    store *nodes;
    char *name;
    json_t *status;
    json_t *node;    /* While it registers. */
    json_t *emptied; /* The world's, while it is drained. */
    int attempts;
} node_report;

world *world_new(loop *events, store *nodes, const world_storage *storage)
{
    world *self = g_new(world, 1);
    *self = (world){events, nodes, storage != NULL ? *storage : (world_storage){0},
                    .emptied = json_object()};
    return self;
}

void world_free(world *self)
{
    if (self == NULL)
        return;
    g_free(self->account);
    json_decref(self->emptied);
    g_free(self);
}

loop *world_loop(const world *self)
{
    return self->events;
}

const char *world_account(const world *self)
{
    return self->account != NULL ? self->account : "simulated";
}

void world_use_new_account(world *self)
{
    g_free(self->account);
    self->account = g_uuid_string_random();
}

world_api_server world_get_api_server(const world *self)
{
    if (self->api_server.url != NULL && self->api_server.ca_data != NULL)
        return self->api_server;
    return (world_api_server){.url = "https://127.0.0.1:9",
                              .ca_data = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg=="};
}

void world_set_api_server(world *self, world_api_server server)
{
    self->api_server = server;
}

json_t *world_load(world *self, const char *prefix)
{
    json_auto_t *kept = self->storage.load ? self->storage.load(self->storage.data, prefix) : NULL;
    json_t *found = json_object();
    tree_each_member(key, value, kept)
        json_object_set_new(found, key + strlen(prefix), tree_copy(value));
    return found;
}

void world_save(world *self, const char *key, const json_t *value)
{
    if (self->storage.save != NULL)
        self->storage.save(self->storage.data, key, value);
}

static json_t *node_status(const world *self, const char *ready, const char *reason)
{
    static const char *const pressures[] = {"MemoryPressure", "DiskPressure", "PIDPressure"};
    time_text now = instant_format(loop_now(self->events));
    json_t *conditions = json_pack("[{ss ss ss ss}]", "type", "Ready", "status", ready, "reason",
                                   reason, "lastTransitionTime", now.text);
    for (size_t i = 0; i < G_N_ELEMENTS(pressures); i++) {
        json_array_append_new(conditions, json_pack("{ss ss ss}", "type", pressures[i], "status",
                                                    g_str_equal(ready, "Unknown") ? ready : "False",
                                                    "lastTransitionTime", now.text));
    }
    return json_pack("{so}", "conditions", conditions);
}

static const char *readiness_in(const json_t *status)
{
    return tree_string(tree_find(tree_get(status, "conditions"), "type", "Ready"), "status");
}

static node_report *node_report_new(const world *self, const char *name, json_t *status)
{
    node_report *report = g_new(node_report, 1);
    *report = (node_report){self->nodes, g_strdup(name), status};
    return report;
}

static void end_report(void *data, G_GNUC_UNUSED json_t *result, G_GNUC_UNUSED const GError *error)
{
    node_report *report = data;
    g_free(report->name);
    json_decref(report->status);
    json_decref(report->node);
    json_decref(report->emptied);
    g_free(report);
}

static void send_about_node(node_report *report, store_verb verb, json_t *body,
                            void (*then)(void *data, json_t *result, const GError *error))
{
    store_request request = {verb, &node_kind, .name = report->name, .body = body};
    store_send(report->nodes, &request, (completion){then, report});
}

static void update_if_changed(void *data, json_t *node, const GError *error)
{
    node_report *report = data;
    if (error != NULL ||
        g_strcmp0(readiness_in(tree_get(node, "status")), readiness_in(report->status)) == 0) {
        end_report(report, NULL, NULL);
        return;
    }
    json_auto_t *patch = json_pack("{sO}", "status", report->status);
    send_about_node(report, STORE_PATCH_STATUS, patch, end_report);
}

/* A registration that fails is tried again, as a kubelet would. */
static void after_registering(void *data, json_t *node, const GError *error)
{
    node_report *report = data;
    if (error_is(error, ERROR_EXISTS)) {
        send_about_node(report, STORE_GET, NULL, update_if_changed);
        return;
    }
    bool has_failed = error != NULL && !error_is(error, ERROR_CANCELLED);
    if (has_failed)
        log_line(LEVEL_WARNING, report->name, "cannot register: %s", error->message);
    if (has_failed && ++report->attempts < REGISTER_ATTEMPTS)
        send_about_node(report, STORE_CREATE, report->node, after_registering);
    else
        end_report(report, node, error);
}

void world_join(world *self, const world_instance *instance)
{
    if (self->observer.booted != NULL)
        self->observer.booted(self->observer.data, instance);
    const char *image = instance->image != NULL ? instance->image : "";
    const world_data_observer *judge = &self->data_observer;
    if (self->nodes == NULL || strstr(image, "nokubelet") != NULL ||
        (judge->may_join != NULL && !judge->may_join(judge->data, instance->provider_id)))
        return;
    bool is_broken = strstr(image, "broken") != NULL;
    json_t *status = is_broken ? node_status(self, "False", "KubeletNotReady")
                               : node_status(self, "True", "KubeletReady");
    tree_set_string(status, "nodeInfo.kubeletVersion", instance->kubelet_version);

    node_report *report = node_report_new(self, instance->node_name, status);
    report->node = json_pack("{ss ss s{ss} s{ss s[{ss ss}]} sO}", "apiVersion", "v1", "kind",
                             "Node", "metadata", "name", instance->node_name, "spec", "providerID",
                             instance->provider_id, "taints", "key", TAINT_UNINITIALIZED, "effect",
                             "NoSchedule", "status", status);
    send_about_node(report, STORE_CREATE, report->node, after_registering);
}

void world_leave(world *self, const char *node_name)
{
    if (self->nodes == NULL)
        return;
    json_t *status = node_status(self, "Unknown", "NodeStatusUnknown");
    send_about_node(node_report_new(self, node_name, status), STORE_GET, NULL, update_if_changed);
}

static void evict_pods(void *data, json_t *pods, const GError *error)
{
    node_report *report = data;
    bool is_empty = error == NULL;
    tree_each(pod, pods) {
        if (tree_find(tree_get(pod, "metadata.ownerReferences"), "kind", daemon_set_kind.name))
            continue;
        is_empty = false;
        store_request request = {STORE_EVICT, &pod_kind, tree_string(pod, "metadata.namespace"),
                                 tree_string(pod, "metadata.name")};
        store_send(report->nodes, &request, UNHEEDED);
    }
    if (is_empty)
        json_object_set_new(report->emptied, report->name, json_true());
    end_report(report, NULL, NULL);
}

static void list_pods(void *data, json_t *node, const GError *error)
{
    node_report *report = data;
    g_autofree char *selector = g_strconcat("spec.nodeName=", report->name, NULL);
    if (error != NULL && !error_is(error, ERROR_NOT_FOUND))
        end_report(report, node, error);
    else
        store_send(report->nodes,
                   &(store_request){STORE_LIST, &pod_kind, .field_selector = selector},
                   (completion){evict_pods, report});
}

bool world_drain(world *self, const char *node_name)
{
    if (self->nodes == NULL || json_object_del(self->emptied, node_name) == 0)
        return true;
    node_report *report = node_report_new(self, node_name, NULL);
    report->emptied = json_incref(self->emptied);
    json_auto_t *cordon = json_pack("{s{sb}}", "spec", "unschedulable", true);
    send_about_node(report, STORE_PATCH, cordon, list_pods);
    return false;
}

void world_observe(world *self, const world_observer *observer)
{
    self->observer = *observer;
}

void world_report_launch(world *self, const char *group, const char *provider_id)
{
    if (self->observer.launched != NULL)
        self->observer.launched(self->observer.data, group, provider_id);
}

void world_report_end(world *self, const char *group, const char *provider_id, bool by_request)
{
    if (self->observer.ended != NULL)
        self->observer.ended(self->observer.data, group, provider_id, by_request);
}

void world_observe_data(world *self, const world_data_observer *observer)
{
    self->data_observer = *observer;
}

void world_report_data(world *self, const char *name, const char *base64)
{
    if (self->data_observer.received != NULL && base64 != NULL)
        self->data_observer.received(self->data_observer.data, name, base64);
}

void world_report_instance_data(world *self, const char *provider_id, const char *name)
{
    if (self->data_observer.launched != NULL)
        self->data_observer.launched(self->data_observer.data, provider_id, name);
}
