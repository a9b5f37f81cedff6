#include "app/kubernetes/takeover.h"

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/provider_table.h"

#define UPSTREAM_LEASE "controller-leader-election-capi"
#define CLUSTER_CLASS "ClusterClass"
#define LEASE_GRACE SECONDS(30)

/* Obstacles */

takeover_obstacles takeover_obstacles_new(void)
{
    return (takeover_obstacles){g_string_new(NULL), g_string_new(NULL)};
}

void takeover_obstacles_clear(takeover_obstacles *self)
{
    g_string_free(self->lasting, true);
    g_string_free(self->while_running, true);
}

static void add_object(GString *obstacles, const char *kind, const json_t *object, const char *why)
{
    g_string_append_printf(obstacles, "\n%s %s/%s %s", kind,
                           tree_string(object, "metadata.namespace"),
                           tree_string(object, "metadata.name"), why);
}

/* At the storage version, which can be read while upstream's conversion webhook is down. */
static bool list_stored(api_server *server, const api_kind *kind, json_t **list, GError **error)
{
    json_auto_t *crd = NULL;
    if (!api_server_find_crd(server, kind, &crd, error))
        return false;
    tree_each(version, tree_get(crd, "spec.versions")) {
        if (!tree_bool(version, "storage"))
            continue;
        g_autoptr(GString) path =
            kube_path((kube_resource){kind, tree_string(version, "name")}, NULL, NULL, NULL);
        if (api_server_find(server, path->str, list, error))
            return true;
        g_prefix_error(error, "cannot list the %s objects: ", kind->name);
        return false;
    }
    return true;
}

void takeover_check_object(const char *kind, const json_t *object, GString *obstacles)
{
    if (g_str_equal(kind, CLUSTER_CLASS))
        add_object(obstacles, kind, object, "cannot be used: drover has no ClusterClass support");
    else if (g_str_equal(kind, cluster_kind.name) && tree_get(object, "spec.topology") != NULL)
        add_object(obstacles, kind, object,
                   "has a spec.topology, and drover has no ClusterClass support");
}

static bool find_unsupported(api_server *server, const api_kind *kind, GString *obstacles,
                             GError **error)
{
    json_auto_t *list = NULL;
    if (!list_stored(server, kind, &list, error))
        return false;
    tree_each(object, tree_get(list, "items"))
        takeover_check_object(kind->name, object, obstacles);
    return true;
}

static bool find_webhooks(api_server *server, GString *obstacles, GError **error)
{
    static const char *const types[] = {"mutating", "validating"};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        g_autofree char *object = g_strdup_printf(
            "%swebhookconfigurations/capi-%s-webhook-configuration", types[i], types[i]);
        g_autofree char *path = g_strconcat("/apis/admissionregistration.k8s.io/v1/", object, NULL);
        json_auto_t *found = NULL;
        if (!api_server_find(server, path, &found, error))
            return false;
        if (found != NULL)
            g_string_append_printf(obstacles,
                                   "\nupstream's webhooks are still registered: stop its manager, "
                                   "then run: kubectl delete %s",
                                   object);
    }
    return true;
}

static bool find_leader(api_server *server, GString *obstacles, GError **error)
{
    g_autoptr(GString) path = kube_path((kube_resource){&lease_kind, "v1"}, NULL, NULL, NULL);
    kube_path_add(path, "fieldSelector", "metadata.name=" UPSTREAM_LEASE);
    json_auto_t *leases = NULL;
    if (!api_server_find(server, path->str, &leases, error))
        return false;
    tree_each(lease, tree_get(leases, "items")) {
        const char *holder = tree_string(lease, "spec.holderIdentity");
        instant renewed = instant_parse(tree_string(lease, "spec.renewTime"));
        if (holder != NULL && *holder != '\0' && loop_now(server->events) < renewed + LEASE_GRACE)
            add_object(obstacles, lease_kind.name, lease,
                       "was renewed in the last 30 s: upstream's manager is still running");
    }
    return true;
}

bool takeover_check_classes(api_server *server, takeover_obstacles *found, GError **error)
{
    return find_unsupported(server, &cluster_kind, found->lasting, error) &&
           find_unsupported(server, kind_of(CLUSTER_GROUP, CLUSTER_CLASS), found->lasting, error);
}

bool takeover_check_core(api_server *server, takeover_obstacles *found, GError **error)
{
    found->is_of_core = true;
    return find_webhooks(server, found->while_running, error) &&
           find_leader(server, found->while_running, error);
}

/* A provider that is told to stop its controller for a kind also stops serving that kind's
 * webhooks, and their entries then refuse every write. */
static bool find_provider_webhooks(api_server *server, const api_kind *kind, const char *type,
                                   GString *obstacles, GError **error)
{
    g_autofree char *path =
        g_strdup_printf("/apis/admissionregistration.k8s.io/v1/%swebhookconfigurations"
                        "?labelSelector=" CLUSTER_GROUP "/provider",
                        type);
    json_auto_t *list = NULL;
    if (!api_server_find(server, path, &list, error))
        return false;
    tree_each(configuration, tree_get(list, "items")) {
        tree_each(webhook, tree_get(configuration, "webhooks")) {
            bool names_kind = false;
            tree_each(rule, tree_get(webhook, "rules"))
                names_kind |= tree_contains(tree_get(rule, "resources"), kind->plural);
            if (names_kind)
                g_string_append_printf(obstacles,
                                       "\nremove the webhook %s from %swebhookconfiguration/%s",
                                       tree_string(webhook, "name"), type,
                                       tree_string(configuration, "metadata.name"));
        }
    }
    return true;
}

bool takeover_check_provider(api_server *server, const api_kind *kind, takeover_obstacles *found,
                             GError **error)
{
    const delegate_kind *delegate = provider_kind_of(kind)->delegate;
    json_auto_t *list = NULL;
    if (delegate != NULL &&
        !list_stored(server, kind_of(delegate->group, delegate->kind), &list, error))
        return false;
    tree_each(object, tree_get(list, "items")) {
        const char *conflict = delegate != NULL ? delegate->conflict(object) : NULL;
        if (conflict != NULL)
            add_object(found->lasting, delegate->kind, object, conflict);
    }
    return find_provider_webhooks(server, kind, "mutating", found->while_running, error) &&
           find_provider_webhooks(server, kind, "validating", found->while_running, error);
}

/* CRDs */

/* Adds to `schema` the fields that only `existing` has. The API server prunes what a schema lacks,
 * on reads too. */
static void keep_fields(json_t *schema, const json_t *existing)
{
    static const char open_key[] = "x-kubernetes-preserve-unknown-fields";
    if (!json_is_object(schema) || existing == NULL || tree_bool(schema, open_key))
        return;
    keep_fields(tree_get(schema, "items"), tree_get(existing, "items"));
    keep_fields(tree_get(schema, "additionalProperties"),
                tree_get(existing, "additionalProperties"));
    json_t *properties = tree_get(schema, "properties");
    if (properties == NULL)
        return;
    tree_each_member(name, field, tree_get(existing, "properties")) {
        if (json_object_get(properties, name) == NULL)
            json_object_set(properties, name, field);
        else
            keep_fields(json_object_get(properties, name), field);
    }
}

static void keep_metadata(json_t *crd, const json_t *existing)
{
    json_t *metadata = tree_copy(tree_get(existing, "metadata"));
    json_object_update_recursive(metadata, tree_get(crd, "metadata"));
    json_object_del(metadata, "managedFields");
    /* With this annotation, cert-manager would put upstream's certificate back. */
    json_object_del(tree_get(metadata, "annotations"), "cert-manager.io/inject-ca-from");
    tree_set(crd, "metadata", metadata);
}

bool takeover_adapt(json_t *crd, const json_t *existing, GError **error)
{
    const json_t *versions = tree_get(crd, "spec.versions");
    tree_each(stored, tree_get(existing, "status.storedVersions")) {
        if (tree_find(versions, "name", json_string_value(stored)) == NULL)
            return fail(error, ERROR_CONFLICT,
                        "the CRD %s may have objects stored as %s, which drover does not serve: "
                        "migrate them, and take it out of status.storedVersions",
                        tree_string(crd, "metadata.name"), json_string_value(stored));
    }
    tree_each(version, versions) {
        const json_t *same =
            tree_find(tree_get(existing, "spec.versions"), "name", tree_string(version, "name"));
        keep_fields(tree_get(version, "schema.openAPIV3Schema"),
                    tree_get(same, "schema.openAPIV3Schema"));
    }
    keep_metadata(crd, existing);
    return true;
}
