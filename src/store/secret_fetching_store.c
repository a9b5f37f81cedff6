#include "store/secret_fetching_store.h"

#include "api/kubernetes/kinds.h"
#include "store/embedded/embedded.h"

typedef struct {
    store base;
    store *copy, *server;
} fetching_store;

typedef struct {
    arena *memory;
    store *copy;
    store_request request;
    completion done;
} fetch;

static bool has_object(store *copy, const store_request *request)
{
    json_auto_t *found = embedded_get(copy, request->kind, request->namespace, request->name);
    return found != NULL;
}

static void on_fetched(void *data, json_t *secret, const GError *error)
{
    fetch *self = data;
    if (error == NULL && !has_object(self->copy, &self->request))
        embedded_import(self->copy, secret);
    if (error == NULL || error_is(error, ERROR_NOT_FOUND))
        store_send(self->copy, &self->request, self->done);
    else
        complete(self->done, NULL, error);
    arena_free(self->memory);
}

static void fetching_send(store *base, const store_request *request, completion done)
{
    fetching_store *self = (fetching_store *)base;
    if (request->kind != &secret_kind || request->verb != STORE_GET ||
        has_object(self->copy, request)) {
        store_send(self->copy, request, done);
        return;
    }
    arena *memory = arena_new();
    fetch *started = arena_array(memory, fetch, 1);
    *started = (fetch){.memory = memory,
                       .copy = self->copy,
                       .request = store_request_keep(memory, *request),
                       .done = done};
    store_send(self->server, request, (completion){on_fetched, started});
}

static store_watch *fetching_start_watch(store *base, const store_watcher *watcher)
{
    return store_start_watch(((fetching_store *)base)->copy, watcher);
}

static void fetching_stop_watch(store *base, store_watch *watch)
{
    store_stop_watch(((fetching_store *)base)->copy, watch);
}

static void fetching_free(store *base)
{
    store_free(((fetching_store *)base)->server);
    g_free(base);
}

store *secret_fetching_store_new(store *copy, store *server)
{
    static const store_methods methods = {fetching_send, fetching_start_watch, fetching_stop_watch,
                                          fetching_free};
    fetching_store *self = g_new(fetching_store, 1);
    *self = (fetching_store){.base.methods = &methods, .copy = copy, .server = server};
    return &self->base;
}
