/* Reaching the objects without the loop: for commands, plans and tests. */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "store/embedded/internal.h"

json_t *embedded_get(store *base, const api_kind *kind, const char *namespace, const char *name)
{
    catalog_entry *found = catalog_find(as_embedded(base)->objects, kind, namespace, name);
    return found != NULL ? embedded_open(as_embedded(base), found) : NULL;
}

json_t *embedded_list(store *base, const api_kind *kind, const char *namespace)
{
    g_autoptr(GPtrArray) entries = catalog_list(as_embedded(base)->objects, kind, namespace);
    json_t *objects = json_array();
    array_each(catalog_entry, found, entries)
        json_array_append_new(objects, embedded_open(as_embedded(base), found));
    return objects;
}

void embedded_each_mentioning(store *base, const api_kind *kind, const char *text,
                              object_visitor visit, void *data)
{
    g_autoptr(GPtrArray) entries = catalog_list(as_embedded(base)->objects, kind, NULL);
    array_each(catalog_entry, found, entries) {
        if (found->text != NULL && strstr(found->text, text) == NULL)
            continue;
        bool is_open = found->tree != NULL || found->values != NULL;
        json_auto_t *object =
            is_open ? embedded_open(as_embedded(base), found) : entry_text_parse(found->text);
        visit(data, object);
    }
}

GPtrArray *embedded_kinds(store *base)
{
    g_assert(!state_file_is_read_only(as_embedded(base)->file));
    return catalog_kinds(as_embedded(base)->objects);
}

typedef struct {
    const char *prefix, *suffix; /* Of the key. */
    object_visitor visit;
    void *data;
} scan;

static void scan_row(void *data, const object_row *row)
{
    const scan *wanted = data;
    if (g_str_has_prefix(row->key, wanted->prefix) && g_str_has_suffix(row->key, wanted->suffix)) {
        json_auto_t *object = entry_text_parse(row->body);
        wanted->visit(wanted->data, object);
    }
}

bool embedded_scan(state_file *file, const char *space, const store_request *wanted,
                   object_visitor visit, void *data, GError **error)
{
    const api_kind *kind = wanted->kind;
    bool is_whole = wanted->namespace == NULL || kind->cluster_scoped;
    g_autofree char *prefix = is_whole ? g_strdup("") : g_strconcat(wanted->namespace, "/", NULL);
    g_autofree char *suffix =
        wanted->name == NULL ? g_strdup("") : g_strconcat("/", wanted->name, NULL);
    state_file_each_row(file, &(object_row){space, kind->group, kind->name}, scan_row,
                        &(scan){prefix, suffix, visit, data});
    const GError *failure = state_file_failure(file);
    return failure == NULL || fail(error, ERROR_FAILED, "%s", failure->message);
}

void embedded_import(store *base, const json_t *object)
{
    embedded *self = as_embedded(base);
    const api_kind *kind = kind_of_object(object);
    json_auto_t *copy = tree_draft(object);
    tree_set(copy, "metadata.managedFields", NULL);
    tree_set(copy, "metadata.resourceVersion",
             json_sprintf("%" G_GUINT64_FORMAT, state_file_next_version(self->file)));
    json_t *values = kind == &secret_kind ? secret_seal(self, copy) : NULL;
    catalog_entry *added = catalog_put(self->objects, kind, copy);
    json_decref(added->values);
    added->values = values;
    embedded_announce(self, kind, NULL, copy);
    state_file_end_turn_soon(self->file);
}

static void forget(catalog *objects, catalog_entry *found)
{
    if (found == NULL)
        return;
    json_auto_t *uids = catalog_dependents(objects, found->uid);
    catalog_remove(objects, found);
    tree_each(uid, uids)
        forget(objects, catalog_find_uid(objects, json_string_value(uid)));
}

void embedded_forget(store *base, const api_kind *kind, const char *namespace, const char *name)
{
    catalog *objects = as_embedded(base)->objects;
    forget(objects, catalog_find(objects, kind, namespace, name));
}

void embedded_observe(store *base, change_observer observer, void *data)
{
    as_embedded(base)->observer = observer;
    as_embedded(base)->observer_data = data;
}
