#include "providers/kubeadm/api/rules.h"

#include "providers/kubeadm/api/config.h"

#define DISCOVERY "joinConfiguration.discovery."
#define NEEDS_UPSTREAM "; this needs Cluster API's own kubeadm bootstrap provider"

static const char *spec_path(const review *r)
{
    return kind_of_object(r->object) == &kubeadm_template_kind ? "spec.template.spec" : "spec";
}

static void reject(const review *r, const char *field, const char *why)
{
    g_autofree char *path = g_strconcat(spec_path(r), ".", field, NULL);
    review_reject(r, path, "%s", why);
}

/* Rejects `key` of each item of the list at `field` for which `is_wrong` holds. */
static void check_items(const review *r, const char *field, const char *key,
                        bool (*is_wrong)(const json_t *item), const char *why)
{
    const json_t *list = tree_get(tree_get(r->object, spec_path(r)), field);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!is_wrong(json_array_get(list, i)))
            continue;
        g_autofree char *path = g_strdup_printf("%s[%zu].%s", field, i, key);
        reject(r, path, why);
    }
}

static void check_unique(const review *r, const char *field, const char *key)
{
    const json_t *list = tree_get(tree_get(r->object, spec_path(r)), field);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *value = tree_string(json_array_get(list, i), key);
        if (value == NULL || g_hash_table_add(seen, (char *)value))
            continue;
        g_autofree char *path = g_strdup_printf("%s[%zu].%s", field, i, key);
        reject(r, path, "is already in the list");
    }
}

static bool has_both(const json_t *item, const char *one, const char *other)
{
    return tree_get(item, one) != NULL && tree_get(item, other) != NULL;
}

static bool has_two_contents(const json_t *file)
{
    return has_both(file, "content", "contentFrom");
}

static bool has_two_passwords(const json_t *user)
{
    return has_both(user, "passwd", "passwdFrom");
}

/* v1beta1 requires `layout`, so false may stand beside diskLayout. */
static bool has_unclear_layout(const json_t *disk)
{
    return tree_get(disk, "diskLayout") != NULL ? tree_bool(disk, "layout")
                                                : tree_get(disk, "layout") == NULL;
}

static bool is_overfull(const json_t *disk)
{
    gint64 sum = 0;
    tree_each(partition, tree_get(disk, "diskLayout"))
        sum += CLAMP(tree_int(partition, "percentage", 0), 0, 100);
    return sum > 100;
}

void kubeadm_check(const review *r)
{
    const json_t *spec = tree_get(r->object, spec_path(r));
    check_unique(r, "files", "path");
    check_unique(r, "joinConfiguration.nodeRegistration.kubeletExtraArgs", "name");
    check_items(r, "files", "contentFrom", has_two_contents, "cannot be set with content");
    check_items(r, "users", "passwdFrom", has_two_passwords, "cannot be set with passwd");
    check_items(r, "diskSetup.partitions", "layout", has_unclear_layout,
                "set either this or diskLayout");
    check_items(r, "diskSetup.partitions", "diskLayout", is_overfull,
                "the percentages add up to more than 100");
    if (has_both(tree_get(spec, DISCOVERY "file.kubeConfig.user"), "exec", "authProvider"))
        reject(r, DISCOVERY "file.kubeConfig.user.exec", "cannot be set with authProvider");
    if (tree_get(spec, "ignition") != NULL && !tree_is(spec, "format", "ignition"))
        reject(r, "ignition", "needs format: ignition");
}

unsupported_field kubeadm_find_unsupported(const json_t *spec)
{
    if (tree_is(spec, "format", "ignition"))
        return (unsupported_field){"format", "drover makes no Ignition data" NEEDS_UPSTREAM};
    if (tree_get(spec, "joinConfiguration.controlPlane") != NULL)
        return (unsupported_field){"joinConfiguration.controlPlane",
                                   "drover joins only workers" NEEDS_UPSTREAM};
    if (tree_find(tree_get(spec, "files"), "contentFormat", "Template") != NULL)
        return (unsupported_field){"files", "drover has no contentFormat Template" NEEDS_UPSTREAM};
    if (tree_bool(spec, DISCOVERY "file.kubeConfig.cluster.insecureSkipTLSVerify"))
        return (unsupported_field){DISCOVERY "file.kubeConfig.cluster.insecureSkipTLSVerify",
                                   "drover has every machine check the cluster's CA"};
    return (unsupported_field){0};
}

void kubeadm_check_served(const review *r)
{
    const json_t *spec = tree_get(r->object, spec_path(r));
    unsupported_field found = kubeadm_find_unsupported(spec);
    if (found.path != NULL)
        reject(r, found.path, found.why);
    /* Upstream's provider writes its tokens there, and its objects must be able to move in. */
    if (tree_get(spec, DISCOVERY "bootstrapToken.token") != NULL &&
        tree_get(r->object, "metadata.ownerReferences") == NULL)
        reject(r, DISCOVERY "bootstrapToken.token",
               "leave it out, as drover makes the tokens and stores none");
}
