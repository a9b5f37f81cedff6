/* Reaching the workload clusters of a plan, and checking each of them once. */
#include "api/kubernetes/secret.h"
#include "app/plan/workloads/internal.h"
#include "app/real_world.h"
#include "store/call.h"
#include "store/kube/kube_store.h"

/* Gives a store that lasts as long as `data`. */
typedef store *(*cluster_opener)(void *data, const changing_cluster *cluster, GError **error);

static void note_unread(const change_plan *plan, const changing_cluster *cluster,
                        const GError *error)
{
    g_autofree char *cause = g_utf8_make_valid(error->message, -1);
    json_array_append_new(plan->workloads->unread,
                          json_sprintf("%s: %s", cluster->key.title, cause));
}

static void check_cluster(const change_plan *plan, loop *events, store *opened,
                          const GPtrArray *clusters)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GError) error = NULL;
    inventory found = {.memory = memory, .clusters = clusters};
    if (!inventory_read(&found, events, opened, &error))
        note_unread(plan, clusters->pdata[0], error);
    choose_victims(&found, plan->memory);
    place_pods(&found);
    judge_pods(&found, plan->memory, plan->workloads);
}

/* Clusters that share a store are checked together, as their Pods can move between them. */
static void check_all(change_plan *plan, loop *events, cluster_opener open, void *data)
{
    plan->workloads = arena_array(plan->memory, workload_report, 1);
    *plan->workloads = (workload_report){.findings = arena_list(plan->memory),
                                         .unread = arena_tree(plan->memory, json_array())};
    g_autoptr(GPtrArray) stores = g_ptr_array_new();
    g_autoptr(GHashTable) sharers = g_hash_table_new(NULL, NULL);
    array_each(changing_cluster, cluster, plan->clusters) {
        g_autoptr(GError) error = NULL;
        store *opened = open(data, cluster, &error);
        if (error != NULL) {
            note_unread(plan, cluster, error);
            continue;
        }
        if (!g_hash_table_contains(sharers, opened)) {
            g_hash_table_insert(sharers, opened, arena_list(plan->memory));
            g_ptr_array_add(stores, opened);
        }
        g_ptr_array_add(g_hash_table_lookup(sharers, opened), cluster);
    }
    array_each(store, opened, stores)
        check_cluster(plan, events, opened, g_hash_table_lookup(sharers, opened));
    sort_findings(plan->workloads);
}

/* In a session */

static store *open_in_session(void *data, const changing_cluster *cluster, GError **error)
{
    const session *connected = data;
    if (connected->sim != NULL)
        return connected->sim->nodes_link;
    return real_world_workload(connected->real, cluster->key.namespace, cluster->key.name, error);
}

void plan_check_workloads(change_plan *plan, session *connected)
{
    check_all(plan, connected->events, open_in_session, connected);
}

/* Beside a manager */

typedef struct {
    arena *memory;
    const connection *server;
    const char *server_uid; /* NULL if the user may not read it. */
    store *given;           /* From the user's file, or NULL. */
    const char *given_uid;  /* NULL if the file is for any Cluster. */
    GError *given_error;
} manager_access;

static store *own_store(arena *memory, store *made)
{
    return arena_own(memory, made, (GDestroyNotify)store_free);
}

static const char *uid_of(const manager_access *self, store *cluster, GError **error)
{
    store_request request = {STORE_GET, &namespace_kind, .name = "kube-system"};
    json_t *namespace = store_call(self->server->events, cluster, &request, error);
    return tree_string(arena_tree(self->memory, namespace), "metadata.uid");
}

static store *open_from_secret(const manager_access *self, object_key cluster, GError **error)
{
    const connection *server = self->server;
    const char *name = arena_printf(self->memory, "%s-kubeconfig", cluster.name);
    store_request request = {STORE_GET, &secret_kind, cluster.namespace, name};
    g_autoptr(GError) problem = NULL;
    json_auto_t *secret = store_call(server->events, server->objects, &request, &problem);
    const char *text = secret_get(self->memory, secret, "value", NULL);
    kube_connector with = {server->events, server->http, {.read_only = true}};
    store *opened = text != NULL ? kube_connect(&with, text, NULL, &problem) : NULL;
    if (opened == NULL)
        fail(error, ERROR_FAILED, "Secret %s: %s; --workload-kubeconfig can take its place", name,
             problem != NULL ? problem->message : "it has no key \"value\"");
    return own_store(self->memory, opened);
}

static store *open_beside_manager(void *data, const changing_cluster *cluster, GError **error)
{
    const manager_access *self = data;
    const char *uid = cluster->workload_uid;
    if (self->given_error != NULL)
        return fail_null(error, ERROR_FAILED, "%s", self->given_error->message);
    if (self->given != NULL && (self->given_uid == NULL || g_strcmp0(self->given_uid, uid) == 0))
        return self->given;
    if (uid != NULL && g_strcmp0(self->server_uid, uid) == 0)
        return self->server->objects;
    return open_from_secret(self, cluster->key, error);
}

void plan_check_workloads_beside_manager(change_plan *plan, const connection *server,
                                         const char *kubeconfig_path)
{
    g_autoptr(arena) memory = arena_new();
    manager_access self = {.memory = memory, .server = server};
    if (plan->clusters->len > 0)
        self.server_uid = uid_of(&self, server->objects, NULL);
    kubeconfig *config = kubeconfig_path != NULL && plan->clusters->len > 0
                             ? kubeconfig_load(kubeconfig_path, &self.given_error)
                             : NULL;
    if (config != NULL)
        self.given = own_store(memory, kube_store_new(server->events, server->http, config,
                                                      (kube_options){.read_only = true}));
    if (self.given != NULL && plan->clusters->len > 1)
        self.given_uid = uid_of(&self, self.given, &self.given_error);
    check_all(plan, server->events, open_beside_manager, &self);
    g_clear_error(&self.given_error);
}
