#include "store/admitting_store.h"

#include "api/admitted.h"
#include "api/meta.h"
#include "api/names.h"
#include "api/rules.h"
#include "base/nonempty.h"
#include "base/patch.h"

typedef struct {
    store base;
    loop *events;
    store *server;
    GQueue calls;
    GPtrArray *watches;
    json_t *faulty;
    GError *failure;
} admitting_store;

/* Reading */

static char *title_of(const json_t *object)
{
    return object_title(kind_of_object(object), tree_string(object, "metadata.namespace"),
                        tree_string(object, "metadata.name"));
}

bool check_stored_object(const json_t *stored, GError **error)
{
    g_autoptr(GError) problem = NULL;
    json_decref(admitted_read(stored, &problem));
    g_autofree char *title = title_of(stored);
    return problem == NULL ||
           fail(error, ERROR_INVALID,
                "%s was written without drover, and is invalid:\n%s\nNothing is acted on until you "
                "undo that edit, or delete the object.",
                title, problem->message);
}

static json_t *read_object(admitting_store *self, json_t *stored, bool *is_valid)
{
    g_autoptr(GError) problem = NULL;
    json_t *object = admitted_read(stored, &problem);
    g_autofree char *title = title_of(stored);
    *is_valid = problem == NULL;
    if (*is_valid)
        json_object_del(self->faulty, title);
    else
        json_object_set(self->faulty, title, stored);
    return object;
}

/* `result` is an object or an array of them. */
static json_t *read_result(admitting_store *self, json_t *result)
{
    bool is_valid = false;
    if (json_is_object(result))
        return read_object(self, result, &is_valid);
    json_t *objects = json_array();
    tree_each(stored, result)
        json_array_append_new(objects, read_object(self, stored, &is_valid));
    return objects;
}

/* Requests */

typedef struct {
    GList link;
    arena *memory;
    admitting_store *store;
    store_request request;
    completion done;
    timer *start;
    json_t *stored; /* What a patch or a deletion is about. */

    /* The lists that rules have asked for, and the first that is still to be read. */
    json_t *lists;
    store_request wanted_list;
    const char *wanted_key;
} call;

static void end_call(call *self, json_t *result, const GError *error)
{
    g_queue_unlink(&self->store->calls, &self->link);
    loop_cancel(self->store->events, &self->start);
    complete(self->done, result, error);
    arena_free(self->memory);
}

static void on_reply(void *data, json_t *result, const GError *error)
{
    call *self = data;
    if (error == NULL && result != NULL && !self->request.metadata_suffices)
        result = arena_tree(self->memory, read_result(self->store, result));
    end_call(self, result, error);
}

/* A NULL `name` is for all objects of the kind. */
static json_t *list_named(void *data, const api_kind *kind, const char *namespace, const char *name)
{
    call *self = data;
    const char *selector = name ? arena_printf(self->memory, "metadata.name=%s", name) : NULL;
    const char *key = arena_printf(self->memory, "%s %s", kind->name, nonempty_or(name, ""));
    json_t *listed = json_object_get(self->lists, key);
    if (listed == NULL && self->wanted_list.kind == NULL) {
        self->wanted_list = (store_request){STORE_LIST, kind, arena_copy(self->memory, namespace),
                                            .field_selector = selector};
        self->wanted_key = key;
    }
    return json_incref(listed);
}

static json_t *list_for_rules(void *data, const api_kind *kind, const char *namespace)
{
    return list_named(data, kind, namespace, NULL);
}

static json_t *admit_creation(const call *self, const admission_context *context, GError **error)
{
    json_auto_t *object = tree_copy(self->request.body);
    annotate(object, ANNOTATION_ADMITTED, NULL);
    if (!api_admit(object, NULL, context, error))
        return NULL;
    admitted_record(object);
    return g_steal_pointer(&object);
}

/* The patch with the defaults that follow from it, under the same preconditions. */
static json_t *admit_patch(const call *self, const admission_context *context, GError **error)
{
    static const char *const preconditions[] = {"metadata.uid", "metadata.resourceVersion"};
    json_auto_t *old = admitted_form(self->stored), *patched = admitted_read(self->stored, NULL);
    patch_apply(patched, self->request.body);
    json_auto_t *object = tree_copy(patched);
    annotate(object, ANNOTATION_ADMITTED, NULL);
    if (!api_admit(object, old, context, error))
        return NULL;
    admitted_record(object);

    json_t *patch = patch_between(self->stored, object);
    patch = patch != NULL ? patch : json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(preconditions); i++)
        tree_set_string(patch, preconditions[i], tree_string(self->request.body, preconditions[i]));
    return patch;
}

static void admit(void *data);

static void on_listed(void *data, json_t *objects, const GError *error)
{
    call *self = data;
    if (error != NULL && !error_is(error, ERROR_NO_SUCH_KIND)) {
        end_call(self, NULL, error);
        return;
    }
    json_object_set_new(self->lists, self->wanted_key,
                        error == NULL ? json_incref(objects) : json_array());
    admit(self);
}

/* Runs again after each list that the rules turn out to need. */
static void admit(void *data)
{
    call *self = data;
    g_autoptr(GError) error = NULL;
    admission_context context = {.list = list_for_rules, .data = self, .list_named = list_named};
    store_request admitted = self->request;
    self->wanted_list.kind = NULL;
    if (admitted.verb == STORE_CREATE)
        admitted.body = arena_tree(self->memory, admit_creation(self, &context, &error));
    else if (admitted.verb == STORE_PATCH)
        admitted.body = arena_tree(self->memory, admit_patch(self, &context, &error));
    else
        api_admit_delete(self->stored, &context, &error);

    if (self->wanted_list.kind != NULL)
        store_send(self->store->server, &self->wanted_list, (completion){on_listed, self});
    else if (error != NULL)
        end_call(self, NULL, error);
    else
        store_send(self->store->server, &admitted, (completion){on_reply, self});
}

static void on_stored(void *data, json_t *stored, const GError *error)
{
    call *self = data;
    if (error != NULL) {
        end_call(self, NULL, error);
        return;
    }
    self->stored = arena_tree(self->memory, json_incref(stored));
    admit(self);
}

static void refuse(void *data)
{
    call *self = data;
    end_call(self, NULL, self->store->failure);
}

static void admitting_send(store *base, const store_request *request, completion done)
{
    admitting_store *owner = (admitting_store *)base;
    const kind_rules *rules = rules_of(request->kind);
    store_verb verb = request->verb;
    bool is_refused = owner->failure != NULL && verb != STORE_GET && verb != STORE_LIST;
    if (rules == NULL && !is_refused) {
        store_send(owner->server, request, done);
        return;
    }
    arena *memory = arena_new();
    call *self = arena_array(memory, call, 1);
    *self = (call){.link.data = self,
                   .memory = memory,
                   .store = owner,
                   .request = store_request_keep(memory, *request),
                   .done = done,
                   .lists = arena_tree(memory, json_object())};
    g_queue_push_tail_link(&owner->calls, &self->link);

    store_request get = {STORE_GET, request->kind, request->namespace, request->name};
    if (is_refused || verb == STORE_CREATE)
        loop_schedule(owner->events, &self->start, 0, is_refused ? refuse : admit, self);
    else if (verb == STORE_PATCH || (verb == STORE_DELETE && rules->check_delete != NULL))
        store_send(owner->server, &get, (completion){on_stored, self});
    else
        store_send(owner->server, request, (completion){on_reply, self});
}

/* Watches */

struct store_watch {
    admitting_store *store;
    store_watcher watcher;
    store_watch *on_server;
};

static void on_listing(void *data)
{
    watcher_tell_listing(&((store_watch *)data)->watcher);
}

static void on_changed(void *data, json_t *stored, bool gone)
{
    const store_watch *watch = data;
    admitting_store *self = watch->store;
    if (self->failure != NULL)
        return;
    bool is_valid = true;
    json_auto_t *object = watch->watcher.changes_only || rules_of(watch->watcher.kind) == NULL
                              ? json_incref(stored)
                              : read_object(self, stored, &is_valid);
    if (is_valid || gone)
        watch->watcher.changed(watch->watcher.data, object, gone);
    else
        check_stored_object(stored, &self->failure);
}

/* A snapshot that has lost an object would say that the object is gone. */
static void on_synced(void *data, guint64 resource_version, provider_contract contract)
{
    const store_watch *watch = data;
    if (watch->store->failure == NULL)
        watcher_tell_synced(&watch->watcher, resource_version, contract);
}

static void on_troubled(void *data, const GError *error)
{
    watcher_tell_trouble(&((store_watch *)data)->watcher, error);
}

static store_watch *admitting_start_watch(store *base, const store_watcher *watcher)
{
    admitting_store *self = (admitting_store *)base;
    store_watch *watch = g_new(store_watch, 1);
    *watch = (store_watch){.store = self, .watcher = *watcher};
    store_watcher checking = *watcher;
    checking.listing = on_listing;
    checking.changed = on_changed;
    checking.synced = on_synced;
    checking.troubled = on_troubled;
    checking.data = watch;
    watch->on_server = store_start_watch(self->server, &checking);
    g_ptr_array_add(self->watches, watch);
    return watch;
}

static void admitting_stop_watch(store *base, store_watch *watch)
{
    admitting_store *self = (admitting_store *)base;
    store_stop_watch(self->server, watch->on_server);
    g_ptr_array_remove_fast(self->watches, watch);
}

/* The store */

static void admitting_free(store *base)
{
    admitting_store *self = (admitting_store *)base;
    g_autoptr(GError) error = error_new(ERROR_CANCELLED, "the store was closed");
    store_free(self->server);
    while (!g_queue_is_empty(&self->calls))
        end_call(g_queue_peek_head(&self->calls), NULL, error);
    g_ptr_array_unref(self->watches);
    json_decref(self->faulty);
    g_clear_error(&self->failure);
    g_free(self);
}

store *admitting_store_new(loop *events, store *server)
{
    static const store_methods methods = {admitting_send, admitting_start_watch,
                                          admitting_stop_watch, admitting_free};
    admitting_store *self = g_new(admitting_store, 1);
    *self = (admitting_store){.base.methods = &methods,
                              .events = events,
                              .server = server,
                              .watches = g_ptr_array_new_with_free_func(g_free),
                              .faulty = json_object()};
    return &self->base;
}

const json_t *admitting_store_faulty(const store *self)
{
    return ((const admitting_store *)self)->faulty;
}

const GError *admitting_store_failure(const store *self)
{
    return ((const admitting_store *)self)->failure;
}
