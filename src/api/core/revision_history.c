#include "api/core/revision_history.h"

#include <string.h>

#include "api/names.h"

static const record_field entry_fields[] = {
    INDEXED_FIELD(revision_entry, id),
    INDEXED_FIELD(revision_entry, number),
    INDEXED_FIELD(revision_entry, created),
    FIELD(revision_entry, group_fields, "group"),
    FIELD(revision_entry, provider_fields, "provider"),
    INDEXED_FIELD(revision_entry, resolved),
};
static const record_type entry_record = RECORD_TYPE(revision_entry, entry_fields);

revision_history revision_history_read(arena *memory, const object_meta *holder)
{
    const char *text = meta_annotation(holder, ANNOTATION_REVISIONS);
    json_t *list = text != NULL ? arena_tree(memory, tree_parse(text, strlen(text), NULL)) : NULL;
    revision_history history = {arena_array(memory, revision_entry, json_array_size(list))};
    tree_each(entry, list) {
        if (tree_string(entry, "id") != NULL)
            record_read(&entry_record, entry, &history.entries[history.count++]);
    }
    return history;
}

const revision_entry *revision_history_find(revision_history history, const char *id)
{
    for (size_t i = 0; i < history.count; i++) {
        if (g_strcmp0(history.entries[i].id, id) == 0)
            return &history.entries[i];
    }
    return NULL;
}

const char *revision_data_secret_name(const revision_entry *entry)
{
    return tree_string(json_object_get(entry->group_fields, "spec.template.spec.bootstrap"),
                       "dataSecretName");
}

revision_history revision_history_record(arena *memory, object_meta *holder, revision_entry current,
                                         int limit, const char *pinned)
{
    revision_history before = revision_history_read(memory, holder);
    const revision_entry *newest = before.count > 0 ? before.entries : NULL;
    bool is_same = newest != NULL && g_str_equal(newest->id, current.id);
    if (current.number == 0)
        current.number = newest != NULL ? MIN(newest->number, G_MAXINT - 1) + !is_same : 1;
    current.created = is_same ? newest->created : current.created;

    revision_history after = {arena_array(memory, revision_entry, before.count + 1), 1};
    after.entries[0] = current;
    for (const revision_entry *each = before.entries; each < before.entries + before.count;
         each++) {
        if (!g_str_equal(each->id, current.id) &&
            ((int)after.count <= MAX(limit, 1) || g_strcmp0(each->id, pinned) == 0))
            after.entries[after.count++] = *each;
    }
    json_auto_t *list = json_array();
    for (size_t i = 0; i < after.count; i++)
        json_array_append_new(list, record_to_tree(&entry_record, &after.entries[i]));
    meta_set_annotation(holder, ANNOTATION_REVISIONS, arena_text(memory, tree_dump_sorted(list)));
    return after;
}

json_t *revision_fields_of(arena *memory, const json_t *object, const char *const *paths)
{
    json_t *fields = arena_tree(memory, json_object());
    for (; *paths != NULL; paths++) {
        json_t *value = tree_get(object, *paths);
        json_object_set(fields, *paths, value != NULL ? value : json_null());
    }
    return fields;
}

void revision_fields_restore(const json_t *fields, json_t *object)
{
    tree_each_member(path, value, fields) {
        if (g_str_has_prefix(path, "spec."))
            tree_set(object, path, json_is_null(value) ? NULL : json_incref(value));
    }
}
