/* Storing and removing objects: versions, finalizers, and what goes with its owner. */
#include "api/kubernetes/kinds.h"
#include "store/embedded/internal.h"

enum {
    USUAL_GRACE_SECONDS = 30
};

static void stamp_version(embedded *self, json_t *object)
{
    char text[24];
    g_snprintf(text, sizeof text, "%" G_GUINT64_FORMAT, state_file_next_version(self->file));
    tree_set_string(object, "metadata.resourceVersion", text);
}

static bool may_go(const json_t *object)
{
    return json_array_size(tree_get(object, "metadata.finalizers")) == 0 &&
           tree_int(object, "metadata.deletionGracePeriodSeconds", 0) == 0;
}

/* Drops references to owners that are gone; an object that would be left with none goes too. */
static void release_from_owners(embedded *self, catalog_entry *found)
{
    json_auto_t *old = catalog_open(self->objects, found);
    json_auto_t *living = json_array();
    tree_each(reference, tree_get(old, "metadata.ownerReferences")) {
        if (catalog_find_uid(self->objects, tree_string(reference, "uid")) != NULL)
            json_array_append(living, reference);
    }
    if (json_array_size(living) == 0) {
        embedded_delete(self, found, 0);
        return;
    }
    json_auto_t *object = tree_draft(old);
    tree_set(object, "metadata.ownerReferences", g_steal_pointer(&living));
    json_decref(embedded_write(self, found->kind, old, object));
}

static void remove_object(embedded *self, catalog_entry *found, json_t *last)
{
    const api_kind *kind = found->kind;
    json_auto_t *uids = catalog_dependents(self->objects, found->uid);
    catalog_remove(self->objects, found);
    embedded_announce(self, kind, last, NULL);
    tree_each(uid, uids) {
        catalog_entry *dependent = catalog_find_uid(self->objects, json_string_value(uid));
        if (dependent != NULL)
            release_from_owners(self, dependent);
    }
}

/* Pods are exempt, as the controllers that own them are not simulated. */
static bool gains_dead_owner(const embedded *self, const api_kind *kind, const json_t *old,
                             const json_t *object)
{
    tree_each(reference, tree_get(object, "metadata.ownerReferences")) {
        const char *uid = tree_string(reference, "uid");
        if (catalog_find_uid(self->objects, uid) == NULL &&
            tree_find(tree_get(old, "metadata.ownerReferences"), "uid", uid) == NULL)
            return kind != &pod_kind;
    }
    return false;
}

json_t *embedded_write(embedded *self, const api_kind *kind, json_t *old, json_t *object)
{
    json_auto_t *values = kind == &secret_kind ? secret_seal(self, object) : NULL;
    catalog_entry *found = catalog_find_uid(self->objects, tree_string(object, "metadata.uid"));
    bool changes = !tree_equal(old, object);
    if (changes)
        stamp_version(self, object);
    if (tree_get(object, "metadata.deletionTimestamp") != NULL && may_go(object)) {
        remove_object(self, found, object);
        return json_incref(object);
    }

    if (changes)
        found = catalog_put(self->objects, kind, object);
    if (values != NULL) {
        json_decref(found->values);
        found->values = g_steal_pointer(&values);
    }
    json_t *stored = embedded_open(self, found);
    if (changes)
        embedded_announce(self, kind, old, stored);
    if (gains_dead_owner(self, kind, old, object))
        release_from_owners(self, found);
    return stored;
}

static gint64 grace_of(const api_kind *kind, const json_t *object, int asked)
{
    if (kind != &pod_kind || !pod_is_running(object))
        return 0;
    return asked > 0 ? asked
                     : tree_int(object, "spec.terminationGracePeriodSeconds", USUAL_GRACE_SECONDS);
}

void embedded_delete(embedded *self, catalog_entry *found, int grace_seconds)
{
    json_auto_t *old = catalog_open(self->objects, found);
    gint64 grace = grace_of(found->kind, old, grace_seconds);
    bool is_marked = tree_get(old, "metadata.deletionTimestamp") != NULL;
    if (is_marked && grace >= tree_int(old, "metadata.deletionGracePeriodSeconds", 0))
        return;

    json_auto_t *object = tree_draft(old);
    instant due = loop_now(self->events) + SECONDS(grace);
    tree_set_string(object, "metadata.deletionTimestamp", instant_format(due).text);
    tree_set(object, "metadata.deletionGracePeriodSeconds", json_integer(grace));
    tree_set(object, "metadata.generation",
             json_integer(tree_int(old, "metadata.generation", 0) + 1));
    json_decref(embedded_write(self, found->kind, old, object));
}
