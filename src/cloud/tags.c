#include "cloud/tags.h"

json_t *tags_merged(arena *memory, const json_t *base, const json_t *overrides)
{
    json_t *merged = arena_tree(memory, json_object());
    json_object_update(merged, (json_t *)base);
    json_object_update(merged, (json_t *)overrides);
    return merged;
}

tag_changes tags_compare(arena *memory, const json_t *actual, const json_t *wanted,
                         const json_t *last_applied)
{
    tag_changes changes = {arena_tree(memory, json_object()), arena_tree(memory, json_object())};
    tree_each_member(key, value, wanted) {
        if (!tree_equal(json_object_get(actual, key), value))
            json_object_set(changes.set, key, value);
    }
    tree_each_member(key, value, actual) {
        if (json_object_get(last_applied, key) != NULL && json_object_get(wanted, key) == NULL)
            json_object_set(changes.remove, key, value);
    }
    return changes;
}

bool tags_differ(tag_changes changes)
{
    return json_object_size(changes.set) + json_object_size(changes.remove) > 0;
}

json_t *tags_changed(arena *memory, const json_t *actual, tag_changes changes)
{
    json_t *tags = tags_merged(memory, actual, changes.set);
    tree_each_member(key, value, changes.remove)
        json_object_del(tags, key);
    return tags;
}
