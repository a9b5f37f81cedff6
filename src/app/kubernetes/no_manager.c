#include "app/kubernetes/no_manager.h"

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/provider_table.h"
#include "api/publish.h"
#include "app/kubernetes/installation.h"
#include "app/kubernetes/move_set.h"
#include "app/kubernetes/takeover.h"
#include "base/digest.h"
#include "store/call.h"
#include "store/kube/kube_store.h"
#include "webhook/endpoint.h"

/* CRDs */

bool crd_has_no_manager(const json_t *crd)
{
    return annotation_of(crd, ANNOTATION_NO_MANAGER) != NULL &&
           !tree_is(crd, "spec.conversion.strategy", "Webhook");
}

/* Only a webhook could convert, so the stored version alone is served. */
static json_t *schema_crds(void)
{
    json_t *crds = json_array();
    installation plain = {.api_versions = (char *[]){NULL}};
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        json_t *crd = installation_crd(&plain, (*rules)->kind);
        tree_set(crd, "spec.conversion", json_pack("{ss}", "strategy", "None"));
        json_array_append_new(crds, crd);
    }
    return crds;
}

bool no_manager_check_schemas(const json_t *crd, GError **error)
{
    json_auto_t *crds = schema_crds();
    return g_str_equal(annotation_of(crd, ANNOTATION_NO_MANAGER), digest_of_tree(crds).text) ||
           fail(error, ERROR_CONFLICT,
                "another release of drover installed this cluster's CRDs.\nUse that release, or to "
                "upgrade them, run `drover install --no-manager` again.");
}

static bool check_no_manager(api_server *server, GError **error)
{
    json_auto_t *webhooks = NULL;
    return api_server_find(server, WEBHOOK_CONFIGURATION_PATH, &webhooks, error) &&
           (webhooks == NULL ||
            fail(error, ERROR_CONFLICT,
                 "drover's manager is installed here; to do without it, run `drover uninstall` "
                 "first"));
}

static bool adapt(api_server *server, json_t *crd, GError **error)
{
    g_autoptr(GString) path = path_of_object(crd, true, NULL);
    json_auto_t *old = NULL;
    if (!api_server_find(server, path->str, &old, error))
        return false;
    if (old != NULL && !crd_is_ours(old) && !crd_has_no_manager(old))
        return fail(error, ERROR_CONFLICT,
                    "the CRD %s is another program's, whose controllers would act on the same "
                    "objects; nothing was changed",
                    tree_string(crd, "metadata.name"));
    return old == NULL || takeover_adapt(crd, old, error);
}

json_t *no_manager_crds(api_server *server, GError **error)
{
    if (server != NULL && !check_no_manager(server, error))
        return NULL;
    json_auto_t *crds = schema_crds();
    hex_digest digest = digest_of_tree(crds);
    tree_each(crd, crds) {
        annotate(crd, ANNOTATION_NO_MANAGER, digest.text);
        if (server != NULL && !adapt(server, crd, error))
            return NULL;
    }
    return installation_add_open_crds(server, &(manager_scope){0}, crds, error)
               ? g_steal_pointer(&crds)
               : NULL;
}

/* Other objects */

json_t *no_manager_objects(void)
{
    json_auto_t *all = installation_file("manager.yaml");
    return json_pack("[O]", tree_find(all, "kind", namespace_kind.name));
}

static json_t *cluster_scoped_rule(const api_kind *kind)
{
    return json_pack("{s[s] s[s] s[sss]}", "apiGroups", kind->group, "resources", kind->plural,
                     "verbs", "create", "patch", "delete");
}

json_t *no_manager_rbac(const char *namespace)
{
    json_t *objects = installation_file("no-manager-rbac.yaml");
    tree_each(object, objects) {
        if (tree_is(object, "metadata.namespace", "default"))
            tree_set_string(object, "metadata.namespace", namespace);
        if (!tree_is(object, "kind", "ClusterRole") ||
            !tree_is(object, "metadata.name", "drover-apply"))
            continue;
        for (const api_kind *const *kind = kind_list(); *kind != NULL; kind++) {
            if ((*kind)->cluster_scoped && g_str_has_suffix((*kind)->group, CLUSTER_GROUP))
                json_array_append_new(tree_get(object, "rules"), cluster_scoped_rule(*kind));
        }
    }
    return objects;
}

/* Handing over */

static bool disown_providers(loop *events, store *objects, const json_t *cluster, GError **error)
{
    provider_references references = references_of(cluster);
    for (size_t i = 0; i < G_N_ELEMENTS(references.items); i++) {
        provider_reference to = references.items[i];
        if (to.kind == NULL)
            continue;
        json_auto_t *patch = json_object();
        mark_as_preexisting(patch, to.role);
        g_autoptr(GError) problem = NULL;
        store_request request = {STORE_PATCH, to.kind, tree_string(cluster, "metadata.namespace"),
                                 to.name, patch};
        json_auto_t *stored = store_call(events, objects, &request, &problem);
        if (stored == NULL && !error_is(problem, ERROR_NOT_FOUND) &&
            !error_is(problem, ERROR_NO_SUCH_KIND))
            return fail(error, problem->code, "%s %s: %s", to.kind->name, to.name,
                        problem->message);
    }
    return true;
}

bool no_manager_hand_over(api_server *server, const char *kubeconfig_path, const reporter *output,
                          GError **error)
{
    kubeconfig *config = kubeconfig_load(kubeconfig_path, error);
    if (config == NULL)
        return false;
    g_autoptr(store) objects =
        kube_store_new(server->events, server->http, config, (kube_options){0});
    json_auto_t *clusters = store_list(server->events, objects, &cluster_kind, NULL, error);
    tree_each(cluster, clusters) {
        if (!disown_providers(server->events, objects, cluster, error))
            return false;
        warn_if_manager_cannot_reach(server, cluster, output);
    }
    return clusters != NULL;
}
