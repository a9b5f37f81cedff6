/* Requests take effect at once, in memory. Their outcomes, and the changes that watchers see, wait
 * in one queue until the turn is committed. */
#include "base/nonempty.h"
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
    FREE_WATCH, /* Queued behind the watch's other deliveries. */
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
        watcher_tell_listing(watcher);
    else if (next->type == TELL_SYNCED)
        watcher_tell_synced(watcher, next->version, CONTRACT_ANY);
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
    else if (!next->watch->is_stopped)
        watcher_tell_trouble(&next->watch->watcher, failure);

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
    array_each(store_watch, watch, self->watches) {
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
    array_each(catalog_entry, found, entries) {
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
    store_watch *watch = g_new(store_watch, 1);
    *watch = (store_watch){*watcher, g_strdup(nonempty_or(watcher->namespace, NULL)),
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
    g_autoptr(GError) cancelled = error_new(ERROR_CANCELLED, "the store was closed");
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

void embedded_admit_unserved(store *base)
{
    as_embedded(base)->admits_unserved = true;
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
        .is_workload = g_str_equal(space, SPACE_WORKLOAD),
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
