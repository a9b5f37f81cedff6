/* Each verb, with the checks that an API server makes. */
#include <string.h>

#include "api/admission.h"
#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/selector.h"
#include "base/nonempty.h"
#include "base/patch.h"
#include "store/embedded/internal.h"

static const char *const server_metadata[] = {
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
};

/* Sets `error`, naming the request's object, and returns NULL. */
static json_t *refuse(const store_request *request, error_code code, const char *cause,
                      GError **error)
{
    const char *name = request->name ? request->name : tree_string(request->body, "metadata.name");
    g_autofree char *title = object_title(
        request->kind, request->namespace ? request->namespace : "", name != NULL ? name : "");
    return fail_null(error, code, "%s %s", title, cause);
}

/* Admission */

static const char *provider_version(G_GNUC_UNUSED void *data, const api_kind *kind)
{
    return kind->version;
}

static json_t *list_for_rules(void *data, const api_kind *kind, const char *namespace)
{
    return embedded_list(data, kind, namespace);
}

static json_t *list_named(void *data, const api_kind *kind, const char *namespace, const char *name)
{
    return json_pack("[o*]", embedded_get(data, kind, namespace, name));
}

static admission_context context_of(embedded *self)
{
    return (admission_context){provider_version, list_for_rules, self, self->admits_unserved,
                               list_named};
}

static void drop_empty_metadata(json_t *object)
{
    json_t *metadata = json_object_get(object, "metadata");
    tree_each_member(key, value, metadata) {
        bool is_container = json_is_array(value) || json_is_object(value);
        if (json_is_null(value) ||
            (is_container && json_array_size(value) + json_object_size(value) == 0))
            json_object_del(metadata, key);
    }
}

/* Defaults and checks `object`, and returns it; or NULL. */
static json_t *admit(embedded *self, const store_request *request, json_t *object, json_t *old,
                     GError **error)
{
    tree_each(reference, tree_get(object, "metadata.ownerReferences")) {
        const char *uid = tree_string(reference, "uid");
        if (uid == NULL || *uid == '\0' || strchr(uid, ' ') != NULL)
            return refuse(request, ERROR_INVALID, "has an owner reference without a UID", error);
    }
    admission_context context = context_of(self);
    if (!api_admit(object, old, &context, error))
        return NULL;
    drop_empty_metadata(object);
    return object;
}

/* Reading */

static json_t *list(embedded *self, const store_request *request, GError **error)
{
    json_auto_t *all = embedded_list(&self->base, request->kind, request->namespace);
    if (request->field_selector == NULL && request->label_selector == NULL)
        return g_steal_pointer(&all);

    json_auto_t *selector = NULL;
    if (request->label_selector != NULL &&
        (selector = selector_parse(request->label_selector, error)) == NULL)
        return NULL;
    g_auto(GStrv) sides =
        request->field_selector != NULL ? g_strsplit(request->field_selector, "=", 2) : NULL;
    json_t *matches = json_array();
    tree_each(object, all) {
        if ((sides == NULL ||
             g_strcmp0(nonempty_or(tree_string(object, sides[0]), ""), sides[1]) == 0) &&
            selector_matches(selector, tree_get(object, "metadata.labels")))
            json_array_append(matches, object);
    }
    return matches;
}

/* Creating */

static json_t *new_uid(loop *events)
{
    guint32 bits[4];
    for (size_t i = 0; i < G_N_ELEMENTS(bits); i++)
        bits[i] = loop_random(events);
    return json_sprintf("%08x-%04x-4%03x-8%03x-%04x%08x", bits[0], bits[1] >> 16, bits[1] & 0xfff,
                        bits[2] >> 20, bits[2] & 0xffff, bits[3]);
}

static void fill_identity(embedded *self, const store_request *request, json_t *object)
{
    json_t *metadata = tree_ensure_object(object, "metadata");
    for (size_t i = 0; i < G_N_ELEMENTS(server_metadata); i++)
        json_object_del(metadata, server_metadata[i]);
    const char *prefix = tree_string(metadata, "generateName");
    if (tree_string(metadata, "name") == NULL && prefix != NULL)
        tree_set(metadata, "name", json_sprintf("%s%08x", prefix, loop_random(self->events)));
    if (request->kind->cluster_scoped)
        json_object_del(metadata, "namespace");
    else if (request->namespace != NULL && *request->namespace != '\0')
        tree_set_string(metadata, "namespace", request->namespace);

    tree_set(metadata, "uid", new_uid(self->events));
    tree_set(metadata, "generation", json_integer(1));
    tree_set_string(metadata, "creationTimestamp", instant_format(loop_now(self->events)).text);
}

static bool is_terminating(embedded *self, const char *namespace)
{
    json_auto_t *found = embedded_get((store *)self, &namespace_kind, NULL, namespace);
    return tree_get(found, "metadata.deletionTimestamp") != NULL;
}

static json_t *create(embedded *self, const store_request *request, GError **error)
{
    const api_kind *kind = request->kind;
    json_auto_t *object = tree_copy(request->body);
    fill_identity(self, request, object);
    if (kind != &node_kind && kind != &pod_kind)
        json_object_del(object, "status");

    const char *name = tree_string(object, "metadata.name");
    if (name == NULL || *name == '\0' || strchr(name, '/') != NULL)
        return refuse(request, ERROR_INVALID, "needs a name, without a slash", error);
    const char *namespace = tree_string(object, "metadata.namespace");
    if (namespace != NULL && is_terminating(self, namespace))
        return refuse(request, ERROR_FORBIDDEN, "is in a namespace that is being deleted", error);
    if (catalog_find(self->objects, kind, namespace, name))
        return refuse(request, ERROR_EXISTS, "already exists", error);
    return admit(self, request, object, NULL, error) ? embedded_write(self, kind, NULL, object)
                                                     : NULL;
}

/* Patching */

/* How the object differs from what the request requires, or NULL. */
static const char *failed_precondition(const store_request *request, const json_t *old)
{
    const char *uid = request->body ? tree_string(request->body, "metadata.uid") : request->uid;
    const char *version = tree_string(request->body, "metadata.resourceVersion");
    if (uid != NULL && !tree_is(old, "metadata.uid", uid))
        return "has been replaced by another of that name";
    if (version != NULL && !tree_is(old, "metadata.resourceVersion", version))
        return "has changed since it was read";
    return NULL;
}

static void restore(json_t *object, const json_t *old, const char *key)
{
    tree_set(object, key, json_incref(json_object_get(old, key)));
}

static void restore_identity(json_t *object, const json_t *old)
{
    json_t *metadata = tree_ensure_object(object, "metadata");
    const json_t *old_metadata = tree_get(old, "metadata");
    for (size_t i = 0; i < G_N_ELEMENTS(server_metadata); i++)
        restore(metadata, old_metadata, server_metadata[i]);
    restore(metadata, old_metadata, "name");
    restore(metadata, old_metadata, "namespace");
    restore(object, old, "kind");
}

static bool gains_finalizer(const json_t *old, const json_t *object)
{
    tree_each(finalizer, tree_get(object, "metadata.finalizers")) {
        if (!tree_contains(tree_get(old, "metadata.finalizers"), json_string_value(finalizer)))
            return true;
    }
    return false;
}

/* Everything but metadata, status and API version, sharing its values. */
static json_t *intent_of(json_t *object)
{
    json_t *intent = json_copy(object);
    json_object_del(intent, "apiVersion");
    json_object_del(intent, "metadata");
    json_object_del(intent, "status");
    return intent;
}

static void count_generation(json_t *object, json_t *old)
{
    json_auto_t *before = intent_of(old), *after = intent_of(object);
    if (!tree_equal(before, after)) {
        gint64 generation = tree_int(old, "metadata.generation", 0);
        tree_set(object, "metadata.generation", json_integer(generation + 1));
    }
}

static json_t *patch(embedded *self, const store_request *request, catalog_entry *found,
                     json_t *old, GError **error)
{
    /* Values that cannot be recalled are replaced by those of the patch, or else stay unknown. */
    embedded_recall(self, found, NULL);
    json_auto_t *whole = embedded_open(self, found);
    json_auto_t *patched = tree_draft(whole);
    patch_apply(patched, request->body);
    json_object_del(patched, "status");
    json_auto_t *object = tree_copy(patched); /* Admission edits it anywhere. */
    restore_identity(object, old);

    if (tree_get(old, "metadata.deletionTimestamp") != NULL && gains_finalizer(old, object))
        return refuse(request, ERROR_INVALID, "is being deleted, and can take no new finalizer",
                      error);
    if (!admit(self, request, object, old, error))
        return NULL;
    restore(object, old, "status");
    if (request->kind != &secret_kind)
        count_generation(object, old);
    return embedded_write(self, request->kind, old, object);
}

static json_t *patch_status(embedded *self, const store_request *request, json_t *old)
{
    json_auto_t *object = tree_draft(old);
    const json_t *changes = json_object_get(request->body, "status");
    if (json_is_null(changes))
        json_object_del(object, "status");
    else if (changes != NULL)
        patch_apply(tree_ensure_object(object, "status"), changes);
    return embedded_write(self, request->kind, old, object);
}

/* Deleting */

static void delete_or_evict(embedded *self, const store_request *request, catalog_entry *found,
                            const json_t *old, GError **error)
{
    admission_context context = context_of(self);
    bool is_allowed = request->verb == STORE_EVICT ? embedded_may_evict(self, old, error)
                                                   : api_admit_delete(old, &context, error);
    if (is_allowed)
        embedded_delete(self, found, request->grace_seconds);
}

static json_t *perform_without_contents(embedded *self, store_request request, GError **error)
{
    json_auto_t *bare =
        json_pack("{sO* sO* s{ss}}", "apiVersion", tree_get(request.body, "apiVersion"), "kind",
                  tree_get(request.body, "kind"), "metadata", "name", request.name);
    request.body = bare;
    request.is_confidential = false;
    return embedded_perform(self, &request, error);
}

json_t *embedded_perform(embedded *self, const store_request *request, GError **error)
{
    if (request->is_confidential && request->body != NULL)
        return perform_without_contents(self, *request, error);
    if (request->verb == STORE_LIST)
        return list(self, request, error);
    if (request->verb != STORE_GET && state_file_is_read_only(self->file))
        return refuse(request, ERROR_FORBIDDEN, "is in a state file that was opened to be read",
                      error);
    if (request->verb == STORE_CREATE)
        return create(self, request, error);

    catalog_entry *found =
        catalog_find(self->objects, request->kind, request->namespace, request->name);
    if (found == NULL)
        return refuse(request, ERROR_NOT_FOUND, "was not found", error);
    if (request->verb == STORE_GET)
        return embedded_recall(self, found, error) ? embedded_open(self, found) : NULL;

    json_auto_t *old = catalog_open(self->objects, found);
    const char *conflict = failed_precondition(request, old);
    if (conflict != NULL)
        return refuse(request, ERROR_CONFLICT, conflict, error);
    if (request->verb == STORE_PATCH)
        return patch(self, request, found, old, error);
    if (request->verb == STORE_PATCH_STATUS)
        return patch_status(self, request, old);
    delete_or_evict(self, request, found, old, error);
    return NULL;
}
