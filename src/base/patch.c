#include "base/patch.h"

#include "base/tree.h"

static json_t *with_member(json_t *patch, const char *key, json_t *value)
{
    if (value == NULL)
        return patch;
    if (patch == NULL)
        patch = json_object();
    json_object_set_new_nocheck(patch, key, value);
    return patch;
}

/* Labels and annotations are removed key by key, as another writer may have added more. */
static json_t *removal_of(const char *key, const json_t *old)
{
    bool is_shared_map = g_str_equal(key, "labels") || g_str_equal(key, "annotations");
    return is_shared_map && json_is_object(old) ? patch_between(old, NULL) : json_null();
}

json_t *patch_between(const json_t *from, const json_t *to)
{
    if (from == to)
        return NULL;
    json_t *patch = NULL;
    tree_each_member(key, old, from) {
        if (json_object_get(to, key) == NULL)
            patch = with_member(patch, key, removal_of(key, old));
    }
    tree_each_member(key, value, to) {
        const json_t *old = json_object_get(from, key);
        if (json_is_object(old) && json_is_object(value))
            patch = with_member(patch, key, patch_between(old, value));
        else if (!tree_equal(old, value))
            patch = with_member(patch, key, json_incref(value));
    }
    return patch;
}

void patch_apply(json_t *target, const json_t *patch)
{
    tree_each_member(key, value, patch) {
        if (json_is_null(value)) {
            json_object_del(target, key);
        } else if (json_is_object(value)) {
            if (!json_is_object(json_object_get(target, key)))
                json_object_set_new_nocheck(target, key, json_object());
            patch_apply(tree_unshare_member(target, key), value);
        } else {
            json_object_set_nocheck(target, key, value);
        }
    }
}

bool patch_touches_list(const json_t *target, const json_t *patch)
{
    tree_each_member(key, value, patch) {
        const json_t *old = json_object_get(target, key);
        if (json_is_array(value) || json_is_array(old) || patch_touches_list(old, value))
            return true;
    }
    return false;
}
