/* Requests take effect at once, in memory. Their outcomes, and the changes that watchers see, wait
 * in one queue until the turn is committed. */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "store/embedded/internal.h"

struct store_watch {
    store_watcher watcher;
    char *namespace, *label;
    bool is_stopped;
};

typedef enum {
    TELL_OUTCOME,
    TELL_LISTING,
    TELL_CHANGED,
    TELL_GONE,
    TELL_SYNCED,
    FREE_WATCH, /* After all that was queued for it. */
} delivery_type;

typedef struct {
    delivery_type type;
    store_watch *watch;
    completion done;
    json_t *tree;
    char *text; /* A GRefString instead of the tree, which keeps a snapshot small. */
    GError *error;
    guint64 version;
} delivery;

static embedded *as_embedded(store *base)
{
    return (embedded *)base;
}

static void enqueue(embedded *self, delivery next)
{
    g_queue_push_tail(&self->waiting, g_memdup2(&next, sizeof next));
    state_file_end_turn_soon(self->file);
}

static void free_watch(void *data)
{
    store_watch *watch = data;
    g_free(watch->namespace);
    g_free(watch->label);
    g_free(watch);
}

static bool is_in_view(const store_watch *watch, const json_t *object)
{
    const char *namespace = tree_string(object, "metadata.namespace");
    if (object == NULL ||
        (watch->namespace && namespace && !g_str_equal(watch->namespace, namespace)))
        return false;
    return watch->label == NULL ||
           json_object_get(tree_get(object, "metadata.labels"), watch->label) != NULL;
}

static void tell_watcher(const store_watch *watch, delivery *next)
{
    const store_watcher *watcher = &watch->watcher;
    if (next->text != NULL)
        next->tree = entry_text_parse(next->text);

    if (next->type == TELL_LISTING)
        watcher->listing(watcher->data);
    else if (next->type == TELL_SYNCED)
        watcher->synced(watcher->data, next->version, CONTRACT_ANY);
    else if (next->type == TELL_GONE || is_in_view(watch, next->tree))
        watcher->changed(watcher->data, next->tree, next->type == TELL_GONE);
}

/* With a `failure`, nothing of the turn is known to have happened. */
static void deliver(delivery *next, const GError *failure)
{
    if (next->type == TELL_OUTCOME)
        complete(next->done, failure ? NULL : next->tree, failure ? failure : next->error);
    else if (next->type == FREE_WATCH)
        free_watch(next->watch);
    else if (!next->watch->is_stopped && failure == NULL)
        tell_watcher(next->watch, next);
    else if (!next->watch->is_stopped && next->watch->watcher.troubled != NULL)
        next->watch->watcher.troubled(next->watch->watcher.data, failure);

    json_decref(next->tree);
    g_clear_pointer(&next->text, g_ref_string_release);
    g_clear_error(&next->error);
    g_free(next);
}

static void prepare_commit(void *data)
{
    embedded *self = data;
    catalog_save(self->objects);
    while (!g_queue_is_empty(&self->waiting))
        g_queue_push_tail_link(&self->committed, g_queue_pop_head_link(&self->waiting));
}

static void release_commit(void *data)
{
    embedded *self = data;
    while (!g_queue_is_empty(&self->committed))
        deliver(g_queue_pop_head(&self->committed), state_file_failure(self->file));
}

void embedded_announce(embedded *self, const api_kind *kind, json_t *old, json_t *object)
{
    for (guint i = 0; i < self->watches->len; i++) {
        store_watch *watch = self->watches->pdata[i];
        if (watch->watcher.kind != kind)
            continue;
        bool stays = is_in_view(watch, object);
        if (!stays && !is_in_view(watch, old))
            continue;
        json_t *shown = object != NULL ? object : old;
        if (watch->watcher.changes_only) {
            shown = json_pack("{sO* sO* sO}", "apiVersion", tree_get(shown, "apiVersion"), "kind",
                              tree_get(shown, "kind"), "metadata", tree_get(shown, "metadata"));
        } else {
            json_incref(shown);
        }
        enqueue(self, (delivery){stays ? TELL_CHANGED : TELL_GONE, watch, .tree = shown});
    }
    if (self->observer != NULL)
        self->observer(self->observer_data, kind, old, object);
}

static void send_request(store *base, const store_request *request, completion done)
{
    delivery outcome = {TELL_OUTCOME, .done = done};
    outcome.tree = embedded_perform(as_embedded(base), request, &outcome.error);
    enqueue(as_embedded(base), outcome);
}

static void enqueue_objects(embedded *self, store_watch *watch)
{
    g_autoptr(GPtrArray) entries =
        catalog_list(self->objects, watch->watcher.kind, watch->namespace);
    for (guint i = 0; i < entries->len; i++) {
        entry *found = entries->pdata[i];
        delivery next = {TELL_CHANGED, watch};
        if (found->tree != NULL || found->values != NULL)
            next.tree = embedded_open(self, found);
        else
            next.text = g_ref_string_acquire(found->text);
        enqueue(self, next);
    }
}

static store_watch *start_watch(store *base, const store_watcher *watcher)
{
    embedded *self = as_embedded(base);
    bool has_namespace = watcher->namespace != NULL && *watcher->namespace != '\0';
    store_watch *watch = g_new(store_watch, 1);
    *watch = (store_watch){*watcher, has_namespace ? g_strdup(watcher->namespace) : NULL,
                           g_strdup(watcher->label)};
    g_ptr_array_add(self->watches, watch);

    enqueue(self, (delivery){TELL_LISTING, watch});
    if (!watcher->changes_only)
        enqueue_objects(self, watch);
    enqueue(self, (delivery){TELL_SYNCED, watch, .version = state_file_version(self->file)});
    return watch;
}

static void stop_watch(store *base, store_watch *watch)
{
    watch->is_stopped = true;
    g_ptr_array_remove(as_embedded(base)->watches, watch);
    enqueue(as_embedded(base), (delivery){FREE_WATCH, watch});
}

static void free_store(store *base)
{
    embedded *self = as_embedded(base);
    g_autoptr(GError) cancelled = NULL;
    fail(&cancelled, ERROR_CANCELLED, "the store was closed");
    while (self->watches->len > 0)
        stop_watch(base, self->watches->pdata[0]);
    do {
        prepare_commit(self);
        while (!g_queue_is_empty(&self->committed))
            deliver(g_queue_pop_head(&self->committed), cancelled);
    } while (!g_queue_is_empty(&self->waiting));

    state_file_leave(self->file, &self->membership);
    g_ptr_array_unref(self->watches);
    catalog_free(self->objects);
    g_free(self);
}

store *embedded_store_new(state_file *file, loop *events, const char *space,
                          const secret_source *secrets, GError **error)
{
    static const store_methods methods = {send_request, start_watch, stop_watch, free_store};
    embedded *self = g_new(embedded, 1);
    *self = (embedded){
        .base = {&methods},
        .file = file,
        .events = events,
        .objects = catalog_new(file, space),
        .secrets = secrets != NULL ? *secrets : (secret_source){0},
        .membership = {prepare_commit, release_commit, self},
        .watches = g_ptr_array_new(),
    };
    state_file_join(file, events, &self->membership);
    if (state_file_failure(file) != NULL) {
        g_propagate_error(error, g_error_copy(state_file_failure(file)));
        free_store(&self->base);
        return NULL;
    }
    return &self->base;
}

json_t *embedded_get(store *base, const api_kind *kind, const char *namespace, const char *name)
{
    entry *found = catalog_find(as_embedded(base)->objects, kind, namespace, name);
    return found != NULL ? embedded_open(as_embedded(base), found) : NULL;
}

json_t *embedded_list(store *base, const api_kind *kind, const char *namespace)
{
    g_autoptr(GPtrArray) entries = catalog_list(as_embedded(base)->objects, kind, namespace);
    json_t *objects = json_array();
    for (guint i = 0; i < entries->len; i++)
        json_array_append_new(objects, embedded_open(as_embedded(base), entries->pdata[i]));
    return objects;
}

void embedded_each_mentioning(store *base, const api_kind *kind, const char *text,
                              object_visitor visit, void *data)
{
    g_autoptr(GPtrArray) entries = catalog_list(as_embedded(base)->objects, kind, NULL);
    for (guint i = 0; i < entries->len; i++) {
        entry *found = entries->pdata[i];
        if (found->text != NULL && strstr(found->text, text) == NULL)
            continue;
        bool is_open = found->tree != NULL || found->values != NULL;
        json_auto_t *object =
            is_open ? embedded_open(as_embedded(base), found) : entry_text_parse(found->text);
        visit(data, object);
    }
}

void embedded_each(store *base, const api_kind *kind, object_visitor visit, void *data)
{
    embedded_each_mentioning(base, kind, "", visit, data);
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
    entry *added = catalog_put(self->objects, kind, copy);
    json_decref(added->values);
    added->values = values;
    embedded_announce(self, kind, NULL, copy);
    state_file_end_turn_soon(self->file);
}

static void forget(catalog *objects, entry *found)
{
    g_autofree char *uid = g_strdup(found->uid);
    catalog_remove(objects, found);
    for (entry *dependent; (dependent = catalog_first_dependent(objects, uid)) != NULL;)
        forget(objects, dependent);
}

void embedded_forget(store *base, const api_kind *kind, const char *namespace, const char *name)
{
    entry *found = catalog_find(as_embedded(base)->objects, kind, namespace, name);
    if (found != NULL)
        forget(as_embedded(base)->objects, found);
}

void embedded_observe(store *base, change_observer observer, void *data)
{
    as_embedded(base)->observer = observer;
    as_embedded(base)->observer_data = data;
}
