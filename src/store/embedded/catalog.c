#include "store/embedded/catalog.h"

#include <string.h>

#include "api/admission.h"
#include "api/kubernetes/kinds.h"
#include "base/nonempty.h"
#include "store/store.h"

enum {
    EVENTS_KEPT = 1000, /* An API server lets them expire. */
};

struct catalog {
    state_file *file;
    const char *space;
    GHashTable *shelves;    /* Kind to a GTree of its entries by key. */
    GHashTable *by_uid;     /* UID to entry. */
    GHashTable *dependents; /* An owner's UID to a GTree of entries by UID. */
    GQueue recent;          /* Entries with a tree, the last used first. */
    GQueue events;          /* Their entries, oldest first. */
    GTree *unsaved;         /* "Kind group key" to the kind. */
};

static int compare_text(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

static void free_entry(void *data)
{
    catalog_entry *found = data;
    g_free(found->key);
    g_free(found->uid);
    g_free(found->owners);
    json_decref(found->values);
    json_decref(found->tree);
    g_clear_pointer(&found->text, g_ref_string_release);
    g_free(found);
}

static char *key_of(const api_kind *kind, const char *namespace, const char *name)
{
    return g_strconcat(namespace != NULL && !kind->cluster_scoped ? namespace : "", "/", name,
                       NULL);
}

static void load_row(void *data, const object_row *row);

static GTree *shelf_of(catalog *self, const api_kind *kind)
{
    GTree *shelf = g_hash_table_lookup(self->shelves, kind);
    if (shelf == NULL) {
        shelf = g_tree_new_full(compare_text, NULL, NULL, free_entry);
        g_hash_table_insert(self->shelves, (void *)kind, shelf);
        if (state_file_is_read_only(self->file)) {
            object_row like = {self->space, kind->group, kind->name};
            state_file_each_row(self->file, &like, load_row, self);
        }
    }
    return shelf;
}

static void index_by_owner(catalog *self, catalog_entry *found, bool is_added)
{
    g_auto(GStrv) owners = g_strsplit(found->owners, " ", -1);
    for (char **uid = owners; *uid != NULL; uid++) {
        GTree *owned = g_hash_table_lookup(self->dependents, *uid);
        if (owned == NULL) {
            owned = g_tree_new_with_data(compare_text, NULL);
            g_hash_table_insert(self->dependents, g_strdup(*uid), owned);
        }
        if (is_added)
            g_tree_insert(owned, found->uid, found);
        else if (g_tree_remove(owned, found->uid) && g_tree_nnodes(owned) == 0)
            g_hash_table_remove(self->dependents, *uid);
    }
}

static catalog_entry *add_entry(catalog *self, const api_kind *kind, const char *key,
                                const char *uid, const char *owners)
{
    catalog_entry *added = g_new(catalog_entry, 1);
    *added = (catalog_entry){kind, g_strdup(key), g_strdup(uid), g_strdup(owners),
                             .recency.data = added};
    g_tree_insert(shelf_of(self, kind), added->key, added);
    g_hash_table_replace(self->by_uid, added->uid, added);
    index_by_owner(self, added, true);
    if (kind == &event_kind)
        g_queue_push_tail(&self->events, added);
    return added;
}

static void load_row(void *data, const object_row *row)
{
    catalog_entry *added =
        add_entry(data, kind_of(row->group, row->kind), row->key, row->uid, row->owners);
    added->text = g_ref_string_new(row->body);
}

catalog *catalog_new(state_file *file, const char *space)
{
    catalog *self = g_new(catalog, 1);
    *self = (catalog){
        .file = file,
        .space = space,
        .shelves = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_tree_destroy),
        .by_uid = g_hash_table_new(g_str_hash, g_str_equal),
        .dependents =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_tree_destroy),
        .unsaved = g_tree_new_full(compare_text, NULL, g_free, NULL),
    };
    if (!state_file_is_read_only(file))
        state_file_each_row(file, &(object_row){space}, load_row, self);
    return self;
}

void catalog_free(catalog *self)
{
    g_hash_table_destroy(self->by_uid);
    g_hash_table_destroy(self->dependents);
    g_hash_table_destroy(self->shelves);
    g_tree_destroy(self->unsaved);
    g_queue_clear(&self->events);
    g_free(self);
}

catalog_entry *catalog_find(catalog *self, const api_kind *kind, const char *namespace,
                            const char *name)
{
    g_autofree char *key = key_of(kind, namespace, name);
    return g_tree_lookup(shelf_of(self, kind), key);
}

catalog_entry *catalog_find_uid(const catalog *self, const char *uid)
{
    return uid != NULL ? g_hash_table_lookup(self->by_uid, uid) : NULL;
}

/* `entries` may be NULL. */
static GPtrArray *entries_with_prefix(GTree *entries, const char *prefix)
{
    GPtrArray *found = g_ptr_array_new();
    for (GTreeNode *node = entries != NULL ? g_tree_lower_bound(entries, prefix) : NULL;
         node != NULL && g_str_has_prefix(g_tree_node_key(node), prefix);
         node = g_tree_node_next(node))
        g_ptr_array_add(found, g_tree_node_value(node));
    return found;
}

GPtrArray *catalog_list(catalog *self, const api_kind *kind, const char *namespace)
{
    g_autofree char *prefix = is_nonempty(namespace) ? key_of(kind, namespace, "") : g_strdup("");
    return entries_with_prefix(shelf_of(self, kind), prefix);
}

json_t *catalog_dependents(const catalog *self, const char *uid)
{
    g_autoptr(GPtrArray) owned =
        entries_with_prefix(g_hash_table_lookup(self->dependents, uid), "");
    json_t *uids = json_array();
    array_each(const catalog_entry, found, owned)
        json_array_append_new(uids, json_string(found->uid));
    return uids;
}

static int compare_kinds(const void *a, const void *b)
{
    const api_kind *first = *(const api_kind *const *)a, *second = *(const api_kind *const *)b;
    int by_name = strcmp(first->name, second->name);
    return by_name != 0 ? by_name : strcmp(first->group, second->group);
}

GPtrArray *catalog_kinds(const catalog *self)
{
    GPtrArray *kinds = g_ptr_array_new();
    GHashTableIter shelves;
    g_hash_table_iter_init(&shelves, self->shelves);
    for (void *kind, *shelf; g_hash_table_iter_next(&shelves, &kind, &shelf);) {
        if (g_tree_nnodes(shelf) > 0)
            g_ptr_array_add(kinds, kind);
    }
    g_ptr_array_sort(kinds, compare_kinds);
    return kinds;
}

json_t *entry_text_parse(const char *text)
{
    json_t *tree = tree_parse(text, strlen(text), NULL);
    g_assert(tree != NULL);      /* We wrote it, and its checksum held. */
    api_convert_to_stored(tree); /* An earlier release may have had no schema for its kind. */
    return tree;
}

static void drop_tree(catalog *self, catalog_entry *found)
{
    if (found->tree != NULL)
        g_queue_unlink(&self->recent, &found->recency);
    g_clear_pointer(&found->tree, tree_release);
}

/* Takes over `tree`. */
static void keep_tree(catalog *self, catalog_entry *found, json_t *tree)
{
    drop_tree(self, found);
    g_clear_pointer(&found->text, g_ref_string_release);
    found->tree = tree;
    g_queue_push_head_link(&self->recent, &found->recency);
    if (self->recent.length > EMBEDDED_TREES_KEPT) {
        catalog_entry *coldest = g_queue_peek_tail(&self->recent);
        g_autofree char *text = tree_dump(coldest->tree);
        coldest->text = g_ref_string_new(text);
        drop_tree(self, coldest);
    }
}

json_t *catalog_open(catalog *self, catalog_entry *found)
{
    json_t *tree = found->tree != NULL ? json_incref(found->tree) : entry_text_parse(found->text);
    keep_tree(self, found, json_incref(tree));
    return tree;
}

static void note_unsaved(catalog *self, const catalog_entry *found)
{
    const api_kind *kind = found->kind;
    if (state_file_is_durable(self->file))
        g_tree_insert(self->unsaved, g_strjoin(" ", kind->name, kind->group, found->key, NULL),
                      (void *)kind);
}

static char *owners_of(const json_t *tree)
{
    GString *owners = g_string_new(NULL);
    tree_each(reference, tree_get(tree, "metadata.ownerReferences")) {
        if (owners->len > 0)
            g_string_append_c(owners, ' ');
        g_string_append(owners, tree_string(reference, "uid"));
    }
    return g_string_free(owners, false);
}

catalog_entry *catalog_put(catalog *self, const api_kind *kind, json_t *tree)
{
    g_autofree char *key =
        key_of(kind, tree_string(tree, "metadata.namespace"), tree_string(tree, "metadata.name"));
    g_autofree char *owners = owners_of(tree);
    catalog_entry *found = g_tree_lookup(shelf_of(self, kind), key);
    if (found == NULL) {
        found = add_entry(self, kind, key, tree_string(tree, "metadata.uid"), owners);
    } else if (!g_str_equal(found->owners, owners)) {
        index_by_owner(self, found, false);
        g_free(found->owners);
        found->owners = g_steal_pointer(&owners);
        index_by_owner(self, found, true);
    }
    keep_tree(self, found, json_incref(tree));
    note_unsaved(self, found);
    if (self->events.length > EVENTS_KEPT && g_queue_peek_head(&self->events) != found)
        catalog_remove(self, g_queue_peek_head(&self->events));
    return found;
}

void catalog_remove(catalog *self, catalog_entry *found)
{
    note_unsaved(self, found);
    drop_tree(self, found);
    index_by_owner(self, found, false);
    g_hash_table_remove(self->by_uid, found->uid);
    if (found->kind == &event_kind)
        g_queue_remove(&self->events, found);
    g_tree_remove(shelf_of(self, found->kind), found->key);
}

void catalog_save(catalog *self)
{
    for (GTreeNode *node = g_tree_node_first(self->unsaved); node; node = g_tree_node_next(node)) {
        const api_kind *kind = g_tree_node_value(node);
        const char *key =
            (char *)g_tree_node_key(node) + strlen(kind->name) + strlen(kind->group) + 2;
        object_row row = {self->space, kind->group, kind->name, key};
        catalog_entry *found = g_tree_lookup(shelf_of(self, kind), key);
        g_autofree char *dumped =
            found != NULL && found->tree != NULL ? tree_dump(found->tree) : NULL;
        if (found != NULL) {
            row.uid = found->uid;
            row.owners = found->owners;
            row.body = dumped != NULL ? dumped : found->text;
        }
        state_file_put_row(self->file, &row);
    }
    g_tree_remove_all(self->unsaved);
}
