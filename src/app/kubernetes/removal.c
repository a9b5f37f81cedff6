#include "app/kubernetes/removal.h"

#include "api/kubernetes/kinds.h"
#include "app/kubernetes/inventory.h"
#include "store/call.h"
#include "store/kube/lease.h"
#include "webhook/endpoint.h"

#define DEPLOYMENT_PATH "/apis/apps/v1/namespaces/" SYSTEM_NAMESPACE "/deployments/drover"
#define MANAGER_PATIENCE SECONDS(45) /* For Pods to end, and a dead manager's Lease to lapse. */

/* The patch's "test" operation makes it fail if the list has changed since it was read. */
static bool remove_finalizer(api_server *server, kube_resource resource, const json_t *object,
                             size_t index, GError **error)
{
    g_autofree char *pointer = g_strdup_printf("/metadata/finalizers/%zu", index);
    json_auto_t *patch = json_pack("[{ss ss ss} {ss ss}]", "op", "test", "path", pointer, "value",
                                   FINALIZER_IN_USE, "op", "remove", "path", pointer);
    g_autoptr(GString) path = kube_path(resource, tree_string(object, "metadata.namespace"),
                                        tree_string(object, "metadata.name"), NULL);
    kube_request request = {"PATCH", path->str, patch, JSON_PATCH, .accept = ACCEPT_METADATA};
    json_auto_t *stored = kube_client_fetch(server->client, &request, error);
    return stored != NULL;
}

static bool release_kind(api_server *server, kube_resource resource, int *count, GError **error)
{
    g_autoptr(GString) path = kube_path(resource, NULL, NULL, NULL);
    kube_request request = {"GET", path->str, .accept = ACCEPT_METADATA_LIST, .reply = REPLY_LIST};
    json_auto_t *listed = kube_client_fetch(server->client, &request, error);
    tree_each(object, tree_get(listed, "items")) {
        const json_t *finalizers = tree_get(object, "metadata.finalizers");
        for (size_t i = 0; i < json_array_size(finalizers); i++) {
            if (!tree_is(json_array_get(finalizers, i), "", FINALIZER_IN_USE))
                continue;
            if (!remove_finalizer(server, resource, object, i, error))
                return false;
            (*count)++;
        }
    }
    return listed != NULL;
}

/* A Cluster can refer to an object of any provider, whose CRDs are known by their group or their
 * contract label. Objects are listed at the storage version, which works while a conversion webhook
 * is down. */
static bool release_provider_kinds(api_server *server, int *count, GError **error)
{
    g_autoptr(GString) all = kube_path((kube_resource){&crd_kind, "v1"}, NULL, NULL, NULL);
    json_auto_t *crds = kube_client_fetch(
        server->client,
        &(kube_request){"GET", all->str, .accept = ACCEPT_METADATA_LIST, .reply = REPLY_LIST},
        error);
    tree_each(listed, tree_get(crds, "items")) {
        g_autofree char *labels = tree_dump(tree_get(listed, "metadata.labels"));
        const char *name = tree_string(listed, "metadata.name");
        if (g_strrstr(name, "." CLUSTER_GROUP) == NULL &&
            (labels == NULL || g_strrstr(labels, CLUSTER_GROUP "/v1") == NULL))
            continue;
        g_autoptr(GString) path = kube_path((kube_resource){&crd_kind, "v1"}, NULL, name, NULL);
        json_auto_t *crd =
            kube_client_fetch(server->client, &(kube_request){"GET", path->str}, error);
        if (crd == NULL)
            return false;
        api_kind kind = {.group = tree_string(crd, "spec.group"),
                         .name = tree_string(crd, "spec.names.kind"),
                         .plural = tree_string(crd, "spec.names.plural"),
                         .cluster_scoped = tree_is(crd, "spec.scope", "Cluster")};
        tree_each(version, tree_get(crd, "spec.versions")) {
            if (tree_bool(version, "storage") && !g_str_equal(kind.group, CLUSTER_GROUP) &&
                !release_kind(server, (kube_resource){&kind, tree_string(version, "name")}, count,
                              error))
                return false;
        }
    }
    return crds != NULL;
}

static void on_lease_change(G_GNUC_UNUSED void *data)
{
}

/* While this holds the Lease, no manager puts a finalizer or the inventory's entry back. */
static kube_lease *take_lease(api_server *server, GError **error)
{
    g_autofree char *identity = g_strconcat("uninstall_", g_get_host_name(), NULL);
    lease_candidate candidate = {
        .namespace = SYSTEM_NAMESPACE, .name = MANAGER_LEASE, .identity = identity};
    kube_lease *lease = kube_lease_new(server->client, candidate, on_lease_change, NULL);
    GTimeSpan end = loop_uptime(server->events) + MANAGER_PATIENCE;
    while (!kube_lease_is_held(lease) && loop_uptime(server->events) < end)
        await_time(server->events, MILLISECONDS(100));
    if (kube_lease_is_held(lease))
        return lease;
    kube_lease_free(lease);
    return fail_null(error, ERROR_CONFLICT,
                     "a manager still holds the Lease " SYSTEM_NAMESPACE "/" MANAGER_LEASE
                     "; stop it, and run this again");
}

int installation_remove(api_server *server, GError **error)
{
    json_auto_t *home = NULL;
    if (!api_server_find(server, "/api/v1/namespaces/" SYSTEM_NAMESPACE, &home, error) ||
        !api_server_delete(server, DEPLOYMENT_PATH, error))
        return -1;
    kube_lease *lease = home != NULL ? take_lease(server, error) : NULL;
    if (home != NULL && lease == NULL)
        return -1;

    int count = 0;
    bool is_done = api_server_delete(server, WEBHOOK_CONFIGURATION_PATH, error);
    if (is_done && home != NULL)
        await_time(server->events,
                   SECONDS(2)); /* The API server stops calling a webhook a moment later. */
    is_done = is_done && release_kind(server, (kube_resource){&secret_kind, "v1"}, &count, error) &&
              release_provider_kinds(server, &count, error) && inventory_remove(server, error);
    if (lease != NULL)
        kube_lease_release(lease);
    kube_lease_free(lease);
    return is_done ? count : -1;
}
