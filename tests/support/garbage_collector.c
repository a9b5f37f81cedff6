#include "garbage_collector.h"

#include "store/embedded/embedded.h"

#define FOREGROUND "foregroundDeletion"
#define ORPHAN "orphan"
#define REACTION_TIME MILLISECONDS(20)

struct garbage_collector {
    loop *events;
    store *objects;
    GPtrArray *kinds, *watches;
    timer *sweep;
};

json_t *list_every_object(store *objects)
{
    json_t *all = json_array();
    g_autoptr(GPtrArray) kinds = embedded_kinds(objects);
    for (guint i = 0; i < kinds->len; i++) {
        json_auto_t *some = embedded_list(objects, kinds->pdata[i], NULL);
        json_array_extend(all, some);
    }
    return all;
}

static bool is_deleting(const json_t *object)
{
    return tree_get(object, "metadata.deletionTimestamp") != NULL;
}

static bool awaits(const json_t *object, const char *finalizer)
{
    return is_deleting(object) && tree_contains(tree_get(object, "metadata.finalizers"), finalizer);
}

static const json_t *reference_to(const json_t *owner, const json_t *dependent)
{
    return tree_find(tree_get(dependent, "metadata.ownerReferences"), "uid",
                     tree_string(owner, "metadata.uid"));
}

static void send_about(const garbage_collector *self, store_verb verb, const json_t *object,
                       json_t *body)
{
    store_request request = {.verb = verb,
                             .kind = kind_of_object(object),
                             .namespace = tree_string(object, "metadata.namespace"),
                             .name = tree_string(object, "metadata.name"),
                             .body = body};
    store_send(self->objects, &request, UNHEEDED);
}

/* Takes over `list`. */
static void set_metadata(const garbage_collector *self, const json_t *object, const char *key,
                         json_t *list)
{
    json_auto_t *patch = json_pack("{s{so}}", "metadata", key, list);
    send_about(self, STORE_PATCH, object, patch);
}

static void remove_from_metadata(const garbage_collector *self, const json_t *object,
                                 const char *key, const json_t *unwanted)
{
    json_t *kept = json_array();
    tree_each(item, tree_get(tree_get(object, "metadata"), key)) {
        if (!tree_equal(item, unwanted))
            json_array_append(kept, item);
    }
    set_metadata(self, object, key, kept);
}

static bool has_dependents(const json_t *all, const json_t *owner)
{
    tree_each(object, all) {
        if (reference_to(owner, object) != NULL)
            return true;
    }
    return false;
}

static bool has_staying_owner(const json_t *all, const json_t *dependent)
{
    tree_each(object, all) {
        if (reference_to(object, dependent) != NULL && !awaits(object, FOREGROUND))
            return true;
    }
    return false;
}

/* Whether anything was written, after which `all` is out of date. */
static bool collect_dependents(garbage_collector *self, const json_t *all, const json_t *owner)
{
    bool orphans = awaits(owner, ORPHAN), is_blocked = false, has_written = false;
    tree_each(dependent, all) {
        const json_t *reference = reference_to(owner, dependent);
        is_blocked |= tree_bool(reference, "blockOwnerDeletion");
        if (reference == NULL || (!orphans && is_deleting(dependent)))
            continue;
        if (orphans || has_staying_owner(all, dependent))
            remove_from_metadata(self, dependent, "ownerReferences", reference);
        else
            garbage_collector_delete(self, dependent,
                                     has_dependents(all, dependent) ? CASCADE_FOREGROUND
                                                                    : CASCADE_BACKGROUND);
        has_written = true;
    }
    if (has_written || is_blocked)
        return has_written;
    json_auto_t *finalizer = json_string(orphans ? ORPHAN : FOREGROUND);
    remove_from_metadata(self, owner, "finalizers", finalizer);
    return true;
}

static void sweep(void *data);

static void on_changed(void *data, G_GNUC_UNUSED json_t *object, G_GNUC_UNUSED bool gone)
{
    garbage_collector *self = data;
    if (self->sweep == NULL)
        self->sweep = loop_after(self->events, REACTION_TIME, sweep, self);
}

static void watch_new_kinds(garbage_collector *self)
{
    g_autoptr(GPtrArray) kinds = embedded_kinds(self->objects);
    for (guint i = 0; i < kinds->len; i++) {
        if (g_ptr_array_find(self->kinds, kinds->pdata[i], NULL))
            continue;
        store_watcher watcher = {.kind = kinds->pdata[i], .changed = on_changed, .data = self};
        g_ptr_array_add(self->kinds, kinds->pdata[i]);
        g_ptr_array_add(self->watches, store_start_watch(self->objects, &watcher));
    }
}

/* Serves one owner. Its writes bring about the next sweep. */
static void sweep(void *data)
{
    garbage_collector *self = data;
    self->sweep = NULL;
    watch_new_kinds(self);
    json_auto_t *all = list_every_object(self->objects);
    tree_each(owner, all) {
        if ((awaits(owner, FOREGROUND) || awaits(owner, ORPHAN)) &&
            collect_dependents(self, all, owner))
            return;
    }
}

void garbage_collector_delete(garbage_collector *self, const json_t *object, cascade policy)
{
    if (policy != CASCADE_BACKGROUND && !is_deleting(object)) {
        json_t *finalizers = json_array();
        json_array_extend(finalizers, tree_get(object, "metadata.finalizers"));
        json_array_append_new(finalizers,
                              json_string(policy == CASCADE_ORPHAN ? ORPHAN : FOREGROUND));
        set_metadata(self, object, "finalizers", finalizers);
    }
    send_about(self, STORE_DELETE, object, NULL);
}

garbage_collector *garbage_collector_new(loop *events, store *objects)
{
    garbage_collector *self = g_new(garbage_collector, 1);
    *self = (garbage_collector){.events = events,
                                .objects = objects,
                                .kinds = g_ptr_array_new(),
                                .watches = g_ptr_array_new()};
    watch_new_kinds(self);
    return self;
}

void garbage_collector_free(garbage_collector *self)
{
    if (self == NULL)
        return;
    for (guint i = 0; i < self->watches->len; i++)
        store_stop_watch(self->objects, self->watches->pdata[i]);
    loop_cancel(self->events, &self->sweep);
    g_ptr_array_unref(self->watches);
    g_ptr_array_unref(self->kinds);
    g_free(self);
}
