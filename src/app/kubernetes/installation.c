#include "app/kubernetes/installation.h"

#include <string.h>

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/provider_table.h"
#include "api/publish.h"
#include "app/kubernetes/takeover.h"
#include "base/embedded.h"
#include "base/yaml.h"
#include "webhook/endpoint.h"

extern const embedded_file deploy_files[];

static void mark_as_ours(json_t *object)
{
    json_object_set_new(tree_ensure_object(object, "metadata.labels"), LABEL_MANAGED_BY,
                        json_string(MANAGED_BY_DROVER));
}

/* `clusterctl move` looks only at kinds with the first label. It takes along an identity, which
 * belongs to no one Cluster, only if the kind has the second. */
static void show_to_clusterctl(json_t *crd, const api_kind *kind)
{
    json_t *labels = tree_ensure_object(crd, "metadata.labels");
    json_object_set_new(labels, CLUSTERCTL_GROUP, json_string(""));
    if (kind->cluster_scoped || provider_kind_of(kind)->login_secret != NULL)
        json_object_set_new(labels, CLUSTERCTL_GROUP "/move-hierarchy", json_string(""));
}

json_t *installation_client(const installation *self, const char *path)
{
    json_t *client = json_object();
    if (self->webhook_url != NULL)
        tree_set(client, "url", json_sprintf("%s%s", self->webhook_url, path));
    else
        tree_set(
            client, "service",
            json_pack("{ss ss ss}", "namespace", SYSTEM_NAMESPACE, "name", "drover", "path", path));
    tree_set_string(client, "caBundle", self->ca_bundle);
    return client;
}

/* An API server converts every change for each version that a CRD lists, served or not. Most
 * changes are to Machines, and no provider that drover can work with reads those as alpha. */
static bool serves(const installation *self, const api_kind *kind, const json_t *version)
{
    const char *name = tree_string(version, "name");
    if (tree_bool(version, "storage"))
        return true;
    if (self->api_versions != NULL)
        return g_strv_contains((const char *const *)self->api_versions, name);
    return kind != &machine_kind || strstr(name, "alpha") == NULL;
}

/* A CRD with one version gets the conversion too, as that is how crd_is_ours knows it. */
json_t *installation_crd(const installation *self, const api_kind *kind)
{
    json_t *crd = schema_crd(kind);
    mark_as_ours(crd);
    show_to_clusterctl(crd, kind);
    tree_set(crd, "spec.conversion",
             json_pack("{ss s{s[s] so}}", "strategy", "Webhook", "webhook",
                       "conversionReviewVersions", "v1", "clientConfig",
                       installation_client(self, PATH_CONVERT)));
    json_t *versions = tree_get(crd, "spec.versions");
    for (size_t i = json_array_size(versions); i-- > 0;) {
        if (!serves(self, kind, json_array_get(versions, i)))
            json_array_remove(versions, i);
    }
    return crd;
}

json_t *installation_open_crd(const api_kind *kind, const char *const *versions)
{
    json_t *crd =
        json_pack("{ss ss}", "apiVersion", "apiextensions.k8s.io/v1", "kind", crd_kind.name);
    tree_set(crd, "metadata.name", json_sprintf("%s.%s", kind->plural, kind->group));
    tree_set(crd, "metadata.labels", json_pack("{ss}", CLUSTER_GROUP "/v1beta1", versions[0]));
    show_to_clusterctl(crd, kind);
    tree_set(crd, "spec",
             json_pack("{ss ss s{ss ss}}", "group", kind->group, "scope",
                       kind->cluster_scoped ? "Cluster" : "Namespaced", "names", "kind", kind->name,
                       "plural", kind->plural));
    for (size_t i = 0; versions[i] != NULL; i++)
        json_array_append_new(tree_ensure_array(crd, "spec.versions"),
                              json_pack("{ss sb sb s{s{}} s{s{ss sb}}}", "name", versions[i],
                                        "served", true, "storage", i == 0, "subresources", "status",
                                        "schema", "openAPIV3Schema", "type", "object",
                                        "x-kubernetes-preserve-unknown-fields", true));
    return crd;
}

/* drover reads these kinds at any version, and so needs none of them converted. One that drover
 * wrote before is written again, as a GitOps tool would delete it if it left the printed objects.
 */
bool installation_add_open_crds(api_server *server, const manager_scope *scope, json_t *crds,
                                GError **error)
{
    static const char *const versions[] = {"v1beta1", "v1beta2", "v1alpha4", "v1alpha3", NULL};
    for (const api_kind *const *kind = kind_list(); *kind != NULL; kind++) {
        if (rules_of(*kind) != NULL || !g_str_has_suffix((*kind)->group, CLUSTER_GROUP) ||
            !scope_includes_provider(scope, *kind))
            continue;
        json_auto_t *old = NULL, *crd = installation_open_crd(*kind, versions);
        if (server != NULL && !api_server_find_crd(server, *kind, &old, error))
            return false;
        if (old != NULL &&
            !tree_equal(tree_get(old, "spec.versions"), tree_get(crd, "spec.versions")))
            continue;
        if (old != NULL && !takeover_adapt(crd, old, error))
            return false;
        json_array_append(crds, crd);
    }
    return true;
}

static void fill_deployment(const installation *self, json_t *deployment)
{
    json_t *container = json_array_get(tree_get(deployment, "spec.template.spec.containers"), 0);
    json_t *arguments = tree_get(container, "args");
    tree_set_string(container, "image", self->image);
    if (self->scope->controllers != NULL)
        json_array_append_new(arguments,
                              json_sprintf("--controllers=%s", self->scope->controllers));
    if (self->scope->namespace != NULL)
        json_array_append_new(arguments, json_sprintf("--namespace=%s", self->scope->namespace));
}

/* The drain webhook has rules only where drover reconciles Machines. Otherwise it is kept with no
 * rules: the manager writes its caBundle, and that field ownership would keep a later install from
 * removing the webhook. */
static void fill_drain_webhook(const installation *self, json_t *configuration)
{
    json_t *webhook = json_array_get(tree_get(configuration, "webhooks"), 1);
    tree_set(webhook, "clientConfig", installation_client(self, PATH_ADMIT));
    if (!scope_includes(self->scope, &machine_kind))
        tree_set(webhook, "rules", NULL);
    else if (self->scope->namespace != NULL)
        tree_set(webhook, "namespaceSelector.matchLabels",
                 json_pack("{ss}", "kubernetes.io/metadata.name", self->scope->namespace));
}

static void fill_webhook(const installation *self, json_t *configuration)
{
    json_t *webhook = json_array_get(tree_get(configuration, "webhooks"), 0);
    tree_set(webhook, "clientConfig", installation_client(self, PATH_ADMIT));
    array_each(const api_kind, kind, self->kinds) {
        const char *deletion = rules_of(kind)->check_delete != NULL ? "DELETE" : NULL;
        json_array_append_new(tree_ensure_array(webhook, "rules"),
                              json_pack("{s[s] s[s] s[s] s[sss*] ss}", "apiGroups", kind->group,
                                        "apiVersions", kind->version, "resources", kind->plural,
                                        "operations", "CREATE", "UPDATE", deletion, "scope", "*"));
        /* After a take-over the CRD is still there, and nothing would act on a ClusterClass. */
        if (kind == &cluster_kind)
            json_array_append_new(tree_ensure_array(webhook, "rules"),
                                  json_pack("{s[s] s[s] s[s] s[s] ss}", "apiGroups", kind->group,
                                            "apiVersions", "*", "resources", "clusterclasses",
                                            "operations", "CREATE", "scope", "*"));
    }
    fill_drain_webhook(self, configuration);
}

static bool is_for_pods(const json_t *object)
{
    return tree_is(object, "kind", "Deployment") || tree_is(object, "kind", "Service") ||
           tree_is(object, "kind", "PodDisruptionBudget") ||
           tree_is(object, "kind", "ResourceQuota");
}

json_t *installation_file(const char *name)
{
    const embedded_file *file = deploy_files;
    while (!g_str_equal(file->name, name))
        file++;
    json_t *objects = json_array();
    yaml_stream stream = yaml_stream_of(file->text, strlen(file->text));
    while (!yaml_stream_ended(&stream)) {
        json_auto_t *object =
            yaml_stream_next(&stream, &(yaml_document){0}, &(text_position){0}, NULL);
        g_assert(object != NULL);
        if (!json_is_object(object))
            continue;
        mark_as_ours(object);
        json_array_append(objects, object);
    }
    return objects;
}

json_t *installation_objects(const installation *self)
{
    json_t *objects = json_array();
    json_auto_t *all = installation_file("manager.yaml");
    tree_each(object, all) {
        if (self->image == NULL && is_for_pods(object))
            continue;
        if (tree_is(object, "kind", "Deployment"))
            fill_deployment(self, object);
        else if (kind_of_object(object) == webhook_configuration_kind())
            fill_webhook(self, object);
        json_array_append(objects, object);
    }
    return objects;
}
