#include "api/inheritance.h"

#include <string.h>

#include "api/names.h"

/* Exists only in the cache: {"labels": [keys], "annotations": [keys]}. */
#define UPSTREAM_KEYS "inheritedFromUpstream"

static const char *const maps[] = {"labels", "annotations"};
static void (*const setters[])(object_meta *, const char *, const char *) = {meta_set_label,
                                                                             meta_set_annotation};

/* A parent never drops these keys. They are not recorded, so most children need no annotation. */
static bool is_permanent(const char *key)
{
    static const char *const keys[] = {
        LABEL_CLUSTER,
        LABEL_DEPLOYMENT,
        LABEL_SET,
        LABEL_POOL,
        LABEL_TEMPLATE_HASH,
        ANNOTATION_REVISION,
        ANNOTATION_REVISION_HISTORY,
        ANNOTATION_DESIRED_REPLICAS,
        ANNOTATION_MAX_REPLICAS,
        ANNOTATION_DISABLE_CREATE,
        ANNOTATION_CLONED_FROM_NAME,
        ANNOTATION_CLONED_FROM_KIND,
        ANNOTATION_INHERITED,
        NULL,
    };
    return g_strv_contains(keys, key);
}

static void remember(json_t *memory, const char *map, const char *key)
{
    if (!is_permanent(key) && !tree_contains(tree_get(memory, map), key))
        json_array_append_new(tree_ensure_array(memory, map), json_string(key));
}

static const char *const upstream_managers[] = {"capi-machinedeployment", "capi-machineset",
                                                "capi-machineset-metadata",
                                                "machinepool-controller", NULL};

bool managed_fields_hand_down(const char *text, size_t length)
{
    const char *const *manager = upstream_managers;
    while (*manager != NULL && memmem(text, length, *manager, strlen(*manager)) == NULL)
        manager++;
    return *manager != NULL;
}

void metadata_condense(json_t *metadata)
{
    json_auto_t *inherited = json_object();
    tree_each(entry, tree_get(metadata, "managedFields")) {
        const char *manager = tree_string(entry, "manager");
        if (manager == NULL || !g_strv_contains(upstream_managers, manager))
            continue;
        const json_t *owned[] = {tree_get(entry, "fieldsV1.f:metadata.f:labels"),
                                 tree_get(entry, "fieldsV1.f:metadata.f:annotations")};
        for (size_t i = 0; i < G_N_ELEMENTS(maps); i++) {
            tree_each_member(field, value, owned[i]) {
                if (g_str_has_prefix(field, "f:"))
                    remember(inherited, maps[i], field + 2);
            }
        }
    }
    json_object_del(metadata, "managedFields");
    if (json_object_size(inherited) > 0)
        json_object_set(metadata, UPSTREAM_KEYS, inherited);
}

static void forget(object_meta *child, size_t map, const json_t *keys, const json_t *wanted)
{
    tree_each(key, keys) {
        if (json_is_string(key) && json_object_get(wanted, json_string_value(key)) == NULL)
            setters[map](child, json_string_value(key), NULL);
    }
}

void meta_inherit(object_meta *child, const json_t *labels, const json_t *annotations)
{
    const char *noted = meta_annotation(child, ANNOTATION_INHERITED);
    json_auto_t *before = noted != NULL ? json_loads(noted, 0, NULL) : NULL;
    json_auto_t *after = json_object();
    const json_t *from_upstream = tree_get(child->tree, "metadata." UPSTREAM_KEYS);

    const json_t *wanted[] = {labels, annotations};
    for (size_t i = 0; i < G_N_ELEMENTS(maps); i++) {
        forget(child, i, tree_get(before, maps[i]), wanted[i]);
        forget(child, i, tree_get(from_upstream, maps[i]), wanted[i]);
        json_auto_t *droppable = json_object();
        tree_each_member(key, value, wanted[i]) {
            setters[i](child, key, json_string_value(value));
            if (!is_permanent(key))
                json_object_set(droppable, key, value);
        }
        if (json_object_size(droppable) > 0)
            json_object_set_new(after, maps[i], tree_sorted_keys(droppable));
    }
    g_autofree char *note = json_object_size(after) > 0 ? tree_dump(after) : NULL;
    meta_set_annotation(child, ANNOTATION_INHERITED, note);
}

bool meta_has_inherited(const object_meta *child, const json_t *labels, const json_t *annotations)
{
    json_auto_t *tree = json_pack("{sO}", "metadata", tree_get(child->tree, "metadata"));
    meta_inherit(&(object_meta){.tree = tree}, labels, annotations);
    return tree_equal(tree_get(tree, "metadata"), tree_get(child->tree, "metadata"));
}
