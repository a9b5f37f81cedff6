#include "app/kubernetes/rbac.h"

#include "api/kubernetes/kinds.h"
#include "api/provider_table.h"
#include "webhook/endpoint.h"

#define RBAC_GROUP "rbac.authorization.k8s.io"
#define PROVIDERS_ROLE "drover-providers"

/* Marks the roles and bindings that come and go with the options. */
#define LABEL_COMPONENT "app.kubernetes.io/component"
#define OPTIONAL_RIGHTS "optional-rights"

/* Which controllers will run */

static bool will_run(const installation *wanted, const api_kind *kind)
{
    return controller_for(kind) != NULL && scope_includes(wanted->scope, kind) &&
           (g_ptr_array_find(wanted->kinds, kind, NULL) ||
            (wanted->scope->namespace != NULL && is_core_kind(kind)));
}

static bool runs_core(const installation *wanted)
{
    for (const api_kind *const *kind = kind_list(); *kind != NULL; kind++) {
        if (is_core_kind(*kind) && will_run(wanted, *kind))
            return true;
    }
    return false;
}

static bool runs_group(const installation *wanted, const provider_table *provider,
                       const char *group)
{
    for (const provider_kind *row = provider->kinds; row->kind != NULL; row++) {
        if (g_str_equal(row->kind->group, group) && will_run(wanted, row->kind))
            return true;
    }
    return false;
}

/* Rules */

/* Returns the rule, borrowed. `verbs` are separated by spaces. */
static json_t *add_rule(json_t *rules, const char *group, const char *resource, const char *verbs)
{
    json_t *rule = json_pack("{s[s] s[s]}", "apiGroups", group, "resources", resource);
    g_auto(GStrv) words = g_strsplit(verbs, " ", -1);
    for (char **verb = words; *verb != NULL; verb++)
        json_array_append_new(tree_ensure_array(rule, "verbs"), json_string(*verb));
    json_array_append_new(rules, rule);
    return rule;
}

static void add_rule_set(json_t *rules, const char *name)
{
    json_auto_t *sets = installation_file("rights.yaml");
    json_array_extend(rules, tree_get(tree_find(sets, "metadata.name", name), "rules"));
}

static void add_writing(json_t *rules, const api_kind *kind)
{
    g_autofree char *status = g_strconcat(kind->plural, "/status", NULL);
    g_autofree char *finalizers = g_strconcat(kind->plural, "/finalizers", NULL);
    add_rule(rules, kind->group, kind->plural, "create patch delete");
    add_rule(rules, kind->group, status, "patch");
    add_rule(rules, kind->group, finalizers, "update");
}

/* A controller also writes its provider's other kinds, as a pool does the objects of its members.
 */
static void add_provider_rules(json_t *rules, const installation *wanted)
{
    bool runs_cloud = false;
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        runs_cloud |= runs_group(wanted, *each, INFRASTRUCTURE_GROUP);
        for (const provider_kind *row = (*each)->kinds; row->kind != NULL; row++) {
            if (row->controller != NULL && runs_group(wanted, *each, row->kind->group))
                add_writing(rules, row->kind);
        }
    }
    if (runs_cloud)
        add_rule_set(rules, "infrastructure");
}

static void add_secret_rule(json_t *rules, const installation *wanted)
{
    json_auto_t *verbs = json_object();
    for (const api_kind *const *kind = kind_list(); *kind != NULL; kind++) {
        const char *const *verb = provider_kind_of(*kind)->secret_verbs;
        for (; verb != NULL && *verb != NULL && will_run(wanted, *kind); verb++)
            json_object_set_new(verbs, *verb, json_true());
    }
    if (json_object_size(verbs) > 0)
        tree_set(add_rule(rules, "", secret_kind.plural, ""), "verbs", tree_sorted_keys(verbs));
}

/* A new array: what the controllers need in each namespace that they work in. */
static json_t *controller_rules(const installation *wanted)
{
    json_t *rules = json_array();
    add_rule_set(rules, "every-controller");
    if (runs_core(wanted)) /* That includes writing every provider's kinds. */
        add_rule_set(rules, "core");
    else
        add_provider_rules(rules, wanted);
    add_secret_rule(rules, wanted);
    return rules;
}

static void add_crd_rule(json_t *rules, const installation *wanted)
{
    if (wanted->kinds->len == 0) /* Without names, it would be a rule for every CRD. */
        return;
    json_t *rule = add_rule(rules, crd_kind.group, crd_kind.plural, "patch");
    array_each(const api_kind, kind, wanted->kinds)
        json_array_append_new(tree_ensure_array(rule, "resourceNames"),
                              json_sprintf("%s.%s", kind->plural, kind->group));
}

/* A cloud's identities can have no namespace, and can admit namespaces by their labels. The core
 * puts a finalizer on those in use. */
static void add_identity_rules(json_t *rules, const installation *wanted)
{
    bool runs_cloud = false;
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        if (!runs_group(wanted, *each, INFRASTRUCTURE_GROUP))
            continue;
        runs_cloud = true;
        for (const provider_kind *row = (*each)->kinds; row->kind != NULL; row++) {
            if (row->kind->cluster_scoped)
                add_rule(rules, row->kind->group, row->kind->plural,
                         runs_core(wanted) ? "get list watch patch" : "get list watch");
        }
    }
    if (runs_cloud)
        add_rule(rules, "", namespace_kind.plural, "get list watch");
}

/* Roles and bindings */

static json_t *add_object(json_t *objects, const char *kind, const char *namespace,
                          const char *name)
{
    json_t *object =
        json_pack("{ss ss s{ss ss* s{ss ss}}}", "apiVersion", RBAC_GROUP "/v1", "kind", kind,
                  "metadata", "name", name, "namespace", namespace, "labels", LABEL_MANAGED_BY,
                  MANAGED_BY_DROVER, LABEL_COMPONENT, OPTIONAL_RIGHTS);
    json_array_append_new(objects, object);
    return object;
}

/* With no namespace, it binds in all. */
static void add_binding(json_t *objects, const char *namespace, const char *kind, const char *role)
{
    json_t *binding = add_object(objects, namespace != NULL ? "RoleBinding" : "ClusterRoleBinding",
                                 namespace, role);
    tree_set(binding, "roleRef",
             json_pack("{ss ss ss}", "apiGroup", RBAC_GROUP, "kind", kind, "name", role));
    tree_set(binding, "subjects",
             json_pack("[{ss ss ss}]", "kind", "ServiceAccount", "name", "drover", "namespace",
                       SYSTEM_NAMESPACE));
}

static void add_role(json_t *objects, const char *namespace, const char *name, json_t *rules)
{
    json_object_set(add_object(objects, "Role", namespace, name), "rules", rules);
    add_binding(objects, namespace, "Role", name);
}

/* The namespace is another program's, so it is not created for the sake of a role. */
static bool add_identity_roles(api_server *server, const installation *wanted, json_t *objects,
                               GError **error)
{
    json_auto_t *rules = json_array();
    add_rule(rules, "", secret_kind.plural, runs_core(wanted) ? "get patch" : "get");
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        const char *namespace = (*each)->identity_namespace;
        bool exists = false;
        if (server != NULL && namespace != NULL &&
            runs_group(wanted, *each, INFRASTRUCTURE_GROUP) &&
            !api_server_has_namespace(server, namespace, &exists, error))
            return false;
        if (exists)
            add_role(objects, namespace, "drover-identities", rules);
    }
    return true;
}

static json_t *find_object(const json_t *objects, const char *kind, const char *namespace,
                           const char *name)
{
    tree_each(object, objects) {
        if (tree_is(object, "kind", kind) && tree_is(object, "metadata.name", name) &&
            g_strcmp0(tree_string(object, "metadata.namespace"), namespace) == 0)
            return object;
    }
    return NULL;
}

bool rbac_add(api_server *server, const installation *wanted, json_t *objects, GError **error)
{
    const char *namespace = wanted->scope->namespace;
    json_t *everywhere =
        tree_ensure_array(find_object(objects, "ClusterRole", NULL, "drover"), "rules");
    add_crd_rule(everywhere, wanted);
    add_identity_rules(everywhere, wanted);

    json_auto_t *rules = controller_rules(wanted);
    if (namespace == NULL)
        json_array_extend(everywhere, rules);
    else
        add_role(objects, namespace, "drover-manager", rules);
    if (runs_core(wanted))
        add_binding(objects, namespace, "ClusterRole", PROVIDERS_ROLE);
    return namespace == NULL || add_identity_roles(server, wanted, objects, error);
}

static bool prune_kind(api_server *server, const char *kind, const char *selector,
                       const char *value, const json_t *objects, GError **error)
{
    kube_resource resource = {kind_of(RBAC_GROUP, kind), "v1"};
    g_autoptr(GString) all = kube_path(resource, NULL, NULL, NULL);
    kube_path_add(all, selector, value);
    json_auto_t *list = NULL;
    if (!api_server_find(server, all->str, &list, error))
        return false;
    tree_each(stored, tree_get(list, "items")) {
        const char *namespace = tree_string(stored, "metadata.namespace");
        const char *name = tree_string(stored, "metadata.name");
        g_autoptr(GString) path = kube_path(resource, namespace, name, NULL);
        if (find_object(objects, kind, namespace, name) == NULL &&
            !api_server_delete(server, path->str, error))
            return false;
    }
    return true;
}

bool rbac_prune(api_server *server, const json_t *objects, GError **error)
{
    const char *labels =
        LABEL_MANAGED_BY "=" MANAGED_BY_DROVER "," LABEL_COMPONENT "=" OPTIONAL_RIGHTS;
    /* By name, as drover 0.1.0 wrote that binding without the second label. */
    return prune_kind(server, "ClusterRoleBinding", "fieldSelector",
                      "metadata.name=" PROVIDERS_ROLE, objects, error) &&
           prune_kind(server, "RoleBinding", "labelSelector", labels, objects, error) &&
           prune_kind(server, "Role", "labelSelector", labels, objects, error);
}
