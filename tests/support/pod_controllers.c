#include "pod_controllers.h"

#include "api/kubernetes/kinds.h"
#include "api/names.h"

#define LAG MILLISECONDS(300)
#define START_TIME SECONDS(20)
#define HASH "5d8f"

static const api_kind *const watched[] = {&node_kind, &pod_kind, &apps_deployment_kind,
                                          &daemon_set_kind, &disruption_budget_kind};

struct pod_controllers {
    loop *events;
    store *cluster;
    store_watch *watches[G_N_ELEMENTS(watched)];
    timer *sync, *start;
    crash_rule crashes;
    void *data;
    int made;
};

static const char *name_of(const json_t *object)
{
    return tree_string(object, "metadata.name");
}

static bool is_ready(const json_t *object)
{
    return tree_is(tree_find(tree_get(object, "status.conditions"), "type", "Ready"), "status",
                   "True");
}

static bool is_live(const json_t *pod, const char *app)
{
    return tree_is(pod, "metadata.labels.app", app) &&
           tree_get(pod, "metadata.deletionTimestamp") == NULL;
}

static int ready_among(const json_t *pods, const char *app, const char *node_name)
{
    int count = 0;
    tree_each(pod, pods)
        count += is_live(pod, app) && is_ready(pod) &&
                 (node_name == NULL || tree_is(pod, "spec.nodeName", node_name));
    return count;
}

/* Takes over `body`. */
static void send(const pod_controllers *self, store_verb verb, const json_t *object, json_t *body)
{
    store_request request = {verb, kind_of_object(object), "default", name_of(object), body};
    store_send(self->cluster, &request, UNHEEDED);
    json_decref(body);
}

static void set_status(const pod_controllers *self, const json_t *object, json_t *status)
{
    if (!tree_equal(tree_get(object, "status"), status))
        send(self, STORE_PATCH_STATUS, object, json_pack("{sO}", "status", status));
    json_decref(status);
}

static void create_pod(pod_controllers *self, const json_t *owner, const char *node_name)
{
    bool is_daemon = kind_of_object(owner) == &daemon_set_kind;
    const char *app = name_of(owner);
    json_t *reference = json_pack("{ss ss so sO sb}", "apiVersion", "apps/v1", "kind",
                                  is_daemon ? "DaemonSet" : "ReplicaSet", "name",
                                  json_sprintf("%s%s", app, is_daemon ? "" : "-" HASH), "uid",
                                  tree_get(owner, "metadata.uid"), "controller", true);
    json_t *pod = json_pack("{ss ss s{so s{ss ss*} s[o]} s{ss}}", "apiVersion", "v1", "kind", "Pod",
                            "metadata", "name", json_sprintf("%s-%d", app, ++self->made), "labels",
                            "app", app, LABEL_POD_TEMPLATE_HASH, is_daemon ? NULL : HASH,
                            "ownerReferences", reference, "spec", "nodeName", node_name);
    send(self, STORE_CREATE, pod, pod);
}

static const char *emptiest_node(const json_t *nodes, const json_t *pods)
{
    const char *best = NULL;
    int fewest = G_MAXINT;
    tree_each(node, nodes) {
        int count = 0;
        tree_each(pod, pods)
            count += tree_is(pod, "spec.nodeName", name_of(node));
        if (is_ready(node) && !tree_bool(node, "spec.unschedulable") && count < fewest) {
            best = name_of(node);
            fewest = count;
        }
    }
    return best;
}

/* Makes at most one Pod, so that the next is placed by a list that has it. */
static void sync_deployment(pod_controllers *self, const json_t *deployment, const json_t *nodes,
                            const json_t *pods)
{
    json_int_t missing = tree_int(deployment, "spec.replicas", 1), available = 0;
    tree_each(pod, pods) {
        if (!is_live(pod, name_of(deployment)) ||
            !tree_is(pod, "metadata.labels." LABEL_POD_TEMPLATE_HASH, HASH))
            continue;
        if (--missing < 0)
            send(self, STORE_DELETE, pod, NULL);
        available += missing >= 0 && is_ready(pod);
    }
    set_status(self, deployment, json_pack("{sI}", "availableReplicas", available));
    const char *node_name = missing > 0 ? emptiest_node(nodes, pods) : NULL;
    if (node_name != NULL)
        create_pod(self, deployment, node_name);
}

static void sync_daemon_set(pod_controllers *self, const json_t *daemons, const json_t *nodes,
                            const json_t *pods)
{
    tree_each(node, nodes) {
        bool has_one = false;
        tree_each(pod, pods)
            has_one |=
                is_live(pod, name_of(daemons)) && tree_is(pod, "spec.nodeName", name_of(node));
        if (!has_one && is_ready(node))
            create_pod(self, daemons, name_of(node));
    }
    int unavailable = (int)json_array_size(nodes) - ready_among(pods, name_of(daemons), NULL);
    set_status(self, daemons, json_pack("{si}", "numberUnavailable", MAX(unavailable, 0)));
}

static void sync_budget(const pod_controllers *self, const json_t *budget, const json_t *pods)
{
    const char *app = tree_string(budget, "spec.selector.matchLabels.app");
    int expected = 0, healthy = ready_among(pods, app, NULL);
    int desired = (int)tree_int(budget, "spec.minAvailable", 0);
    tree_each(pod, pods)
        expected += is_live(pod, app);
    set_status(self, budget,
               json_pack("{si si si si}", "expectedPods", expected, "currentHealthy", healthy,
                         "desiredHealthy", desired, "disruptionsAllowed",
                         MAX(healthy - desired, 0)));
}

static void sync_all(void *data);

static void sync_pod(pod_controllers *self, const json_t *pod, const json_t *nodes)
{
    const json_t *node = tree_find(nodes, "metadata.name", tree_string(pod, "spec.nodeName"));
    if (node == NULL) {
        embedded_forget(self->cluster, &pod_kind, "default", name_of(pod));
        loop_ensure(self->events, &self->sync, LAG, sync_all, self);
        return;
    }
    bool has_started = instant_parse(tree_string(pod, "metadata.creationTimestamp")) + START_TIME <=
                       loop_now(self->events);
    bool works = has_started && is_ready(node) &&
                 (self->crashes == NULL ||
                  !self->crashes(self->data, tree_string(pod, "metadata.labels.app"), node));
    if (!has_started)
        loop_ensure(self->events, &self->start, SECONDS(5), sync_all, self);
    set_status(self, pod,
               json_pack("{ss s[{ss ss}]}", "phase", "Running", "conditions", "type", "Ready",
                         "status", works ? "True" : "False"));
}

static void sync_all(void *data)
{
    pod_controllers *self = data;
    json_auto_t *nodes = embedded_list(self->cluster, &node_kind, NULL);
    json_auto_t *pods = embedded_list(self->cluster, &pod_kind, "default");
    json_auto_t *deployments = embedded_list(self->cluster, &apps_deployment_kind, "default");
    json_auto_t *daemon_sets = embedded_list(self->cluster, &daemon_set_kind, "default");
    json_auto_t *budgets = embedded_list(self->cluster, &disruption_budget_kind, "default");
    tree_each(pod, pods) {
        if (tree_get(pod, "metadata.ownerReferences") != NULL &&
            tree_get(pod, "metadata.deletionTimestamp") == NULL)
            sync_pod(self, pod, nodes);
    }
    tree_each(daemons, daemon_sets)
        sync_daemon_set(self, daemons, nodes, pods);
    tree_each(budget, budgets)
        sync_budget(self, budget, pods);
    tree_each(deployment, deployments)
        sync_deployment(self, deployment, nodes, pods);
}

static void on_changed(void *data, G_GNUC_UNUSED json_t *object, G_GNUC_UNUSED bool gone)
{
    pod_controllers *self = data;
    loop_ensure(self->events, &self->sync, LAG, sync_all, self);
}

pod_controllers *pod_controllers_new(fixture *f)
{
    const simulation *sim = fixture_simulation(f);
    pod_controllers *self = g_new(pod_controllers, 1);
    *self = (pod_controllers){.events = sim->events, .cluster = sim->nodes};
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        self->watches[i] = store_start_watch(
            self->cluster, &(store_watcher){watched[i], .changed = on_changed, .data = self});
    return self;
}

void pod_controllers_free(pod_controllers *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        store_stop_watch(self->cluster, self->watches[i]);
    loop_cancel(self->events, &self->sync);
    loop_cancel(self->events, &self->start);
    g_free(self);
}

void pod_controllers_crash(pod_controllers *self, crash_rule crashes, void *data)
{
    self->crashes = crashes;
    self->data = data;
    on_changed(self, NULL, false);
}

void add_deployment(fixture *f, const char *name, int replicas)
{
    fixture_apply(f,
                  "{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s},"
                  " spec: {replicas: %d, selector: {matchLabels: {app: %s}}}}",
                  name, replicas, name);
}

void add_daemon_set(fixture *f, const char *name)
{
    fixture_apply(f, "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s}}", name);
}

int count_ready_pods(fixture *f, const char *app, const char *node_name)
{
    json_auto_t *pods = embedded_list(fixture_simulation(f)->nodes, &pod_kind, "default");
    return ready_among(pods, app, node_name);
}
