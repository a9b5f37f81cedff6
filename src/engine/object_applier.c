/* A create names no UID, so it could reach whichever cluster has begun to answer at the address.
 * Each write therefore follows a read, which the identified store has verified. */
#include "engine/object_applier.h"

#include "api/convert.h"
#include "api/kubernetes/kinds.h"
#include "base/nonempty.h"
#include "base/patch.h"
#include "engine/cluster_cache.h"
#include "engine/identified_store.h"

typedef struct {
    cluster_cache *cache;
    json_t *request;
    completion done;
    size_t index;    /* Of the object at hand. */
    GError *failure; /* The first. */
    int failures;
} applier;

typedef void (*reply_handler)(void *data, json_t *result, const GError *error);

static json_t *object_at_hand(const applier *self)
{
    return json_array_get(tree_get(self->request, "objects"), self->index);
}

/* The first object's failure explains more than the `error` that ends the work. */
static void finish(applier *self, const GError *error)
{
    if (self->failures > 1)
        g_prefix_error(&self->failure, "%d objects failed, first ", self->failures);
    complete(self->done, NULL, self->failure != NULL ? self->failure : error);
    g_clear_error(&self->failure);
    json_decref(self->request);
    cluster_cache_unref(self->cache);
    g_free(self);
}

/* Finishes, unless the connection still leads to the cluster that the objects are for. */
static bool goes_on(applier *self)
{
    const store *objects = self->cache->objects;
    if (objects != NULL && tree_is(self->request, "cluster", identified_store_uid(objects)))
        return true;
    g_autoptr(GError) error =
        error_new(ERROR_CANCELLED, "the connection no longer leads to the same cluster");
    finish(self, error);
    return false;
}

static void send_request(applier *self, store_verb verb, json_t *body, reply_handler handler)
{
    const json_t *object = object_at_hand(self);
    store_request request = {.verb = verb,
                             .kind = kind_of_object(object),
                             .namespace = tree_string(object, "metadata.namespace"),
                             .name = tree_string(object, "metadata.name"),
                             .body = body,
                             .version = g_intern_string(version_of_object(object)),
                             .discovers = true,
                             .is_confidential = tree_bool(self->request, "confidential")};
    store_send(self->cache->objects, &request, (completion){handler, self});
}

/* An API server's message may quote the values that it refuses. */
static char *describe_without_values(const json_t *status)
{
    GString *text = g_string_new("the cluster refused it");
    const char *separator = ": ";
    if (is_nonempty(tree_string(status, "reason")))
        g_string_append_printf(text, " as %s", tree_string(status, "reason"));
    tree_each(cause, tree_get(status, "details.causes")) {
        if (tree_string(cause, "field") == NULL)
            continue;
        g_string_append_printf(text, "%s%s", separator, tree_string(cause, "field"));
        separator = ", ";
    }
    return g_string_free(text, false);
}

static void note_failure(applier *self, const json_t *status, const GError *error)
{
    if (self->failures++ > 0)
        return;
    const json_t *object = object_at_hand(self);
    g_autofree char *title =
        object_title(kind_of_object(object), tree_string(object, "metadata.namespace"),
                     tree_string(object, "metadata.name"));
    bool may_quote = status != NULL && !error_is(error, ERROR_NOT_FOUND);
    g_autofree char *cause = may_quote && tree_bool(self->request, "confidential")
                                 ? describe_without_values(status)
                                 : g_strdup(error->message);
    fail(&self->failure, error->code, "%s: %s", title, cause);
}

static void on_read(void *data, json_t *live, const GError *error);

static void on_checked(void *data, G_GNUC_UNUSED json_t *namespace, const GError *error)
{
    applier *self = data;
    if (error != NULL || object_at_hand(self) == NULL)
        finish(self, error);
    else if (goes_on(self))
        send_request(self, STORE_GET, NULL, on_read);
}

/* After a failure, the others are tried only if the cluster answers. After the last object, a read
 * shows that its write went to the right cluster. */
static void on_applied(void *data, json_t *result, const GError *error)
{
    applier *self = data;
    if (error != NULL)
        note_failure(self, result, error);
    self->index++;
    if (!goes_on(self))
        return;
    store_request check = {STORE_GET, &namespace_kind, NULL, "kube-system",
                           .metadata_suffices = true};
    if (error != NULL || object_at_hand(self) == NULL)
        store_send(self->cache->objects, &check, (completion){on_checked, self});
    else
        send_request(self, STORE_GET, NULL, on_read);
}

/* Makes `live` what `wanted` says, and removes what that leaves out. The status stays, and so do
 * finalizers and owners unless `wanted` has its own. NULL if there is no difference. */
static json_t *patch_towards(const json_t *live, const json_t *wanted)
{
    static const char *const replaced[] = {"metadata.labels", "metadata.annotations"};
    static const char *const optional[] = {"metadata.finalizers", "metadata.ownerReferences"};
    json_auto_t *target = tree_draft(wanted);
    tree_set(target, "metadata", json_incref(tree_get(live, "metadata")));
    tree_set(target, "status", json_incref(tree_get(live, "status")));
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++)
        tree_set(target, replaced[i], json_incref(tree_get(wanted, replaced[i])));
    for (size_t i = 0; i < G_N_ELEMENTS(optional); i++) {
        if (tree_get(wanted, optional[i]) != NULL)
            tree_set(target, optional[i], json_incref(tree_get(wanted, optional[i])));
    }
    json_t *patch = patch_between(live, target);
    if (patch != NULL)
        tree_set_string(patch, "metadata.uid", tree_string(live, "metadata.uid"));
    return patch;
}

static void on_read(void *data, json_t *live, const GError *error)
{
    applier *self = data;
    if (!goes_on(self))
        return;
    json_auto_t *patch = error == NULL && tree_bool(self->request, "updates")
                             ? patch_towards(live, object_at_hand(self))
                             : NULL;
    if (error_is(error, ERROR_NOT_FOUND))
        send_request(self, STORE_CREATE, object_at_hand(self), on_applied);
    else if (patch != NULL)
        send_request(self, STORE_PATCH, patch, on_applied);
    else
        on_applied(self, NULL, error);
}

void object_applier_run(service *live, json_t *request, completion done)
{
    applier *self = g_new(applier, 1);
    *self = (applier){cluster_cache_ref((cluster_cache *)live), json_incref(request), done};
    send_request(self, STORE_GET, NULL, on_read);
}
