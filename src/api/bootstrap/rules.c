#include "api/bootstrap/rules.h"

static const char *spec_path(const review *r)
{
    return g_str_has_suffix(kind_of_object(r->object)->name, "Template") ? "spec.template.spec"
                                                                         : "spec";
}

const json_t *bootstrap_spec_of(const review *r)
{
    return tree_get(r->object, spec_path(r));
}

void bootstrap_reject(const review *r, const char *field, const char *why)
{
    g_autofree char *path = g_strconcat(spec_path(r), ".", field, NULL);
    review_reject(r, path, "%s", why);
}

/* Rejects `key` of each item of the list at `field` for which `is_wrong` holds. */
static void check_items(const review *r, const char *field, const char *key,
                        bool (*is_wrong)(const json_t *item), const char *why)
{
    const json_t *list = tree_get(bootstrap_spec_of(r), field);
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!is_wrong(json_array_get(list, i)))
            continue;
        g_autofree char *path = g_strdup_printf("%s[%zu].%s", field, i, key);
        bootstrap_reject(r, path, why);
    }
}

void bootstrap_check_unique(const review *r, const char *field, const char *key)
{
    const json_t *list = tree_get(bootstrap_spec_of(r), field);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *value = tree_string(json_array_get(list, i), key);
        if (value == NULL || g_hash_table_add(seen, (char *)value))
            continue;
        g_autofree char *path = g_strdup_printf("%s[%zu].%s", field, i, key);
        bootstrap_reject(r, path, "is already in the list");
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

void bootstrap_check_shared_fields(const review *r)
{
    bootstrap_check_unique(r, "files", "path");
    check_items(r, "files", "contentFrom", has_two_contents, "cannot be set with content");
    check_items(r, "users", "passwdFrom", has_two_passwords, "cannot be set with passwd");
    check_items(r, "diskSetup.partitions", "layout", has_unclear_layout,
                "set either this or diskLayout");
    check_items(r, "diskSetup.partitions", "diskLayout", is_overfull,
                "the percentages add up to more than 100");
}
