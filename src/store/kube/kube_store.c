#include "store/kube/kube_store.h"

#include "store/kube/catalog.h"
#include "store/kube/discovery.h"
#include "store/kube/verbs.h"
#include "store/kube/watch.h"

#define RESOLVE_PERIOD SECONDS(5)

typedef struct {
    store base;
    loop *events;
    kube_client *client;
    kube_catalog *catalog;
    kube_discovery *discovery;
    GQueue held; /* Requests that wait for the catalog, or to be told of their failure. */
    timer *release;
    GQueue watches;
} kube_store;

typedef struct {
    arena *memory;
    store_request request;
    completion done;
} held_request;

/* Follows a kind from one version to the next, as its CRD comes, changes and goes. */
struct store_watch {
    GList link;
    kube_store *store;
    store_watcher watcher;
    kube_resource resource;
    kube_watch *running;
    timer *review;
    bool has_failed;
};

/* Requests */

/* With an empty name, a request for one object would reach a whole collection. */
static bool check_target(const store_request *request, GError **error)
{
    bool needs_name = request->verb != STORE_LIST && request->verb != STORE_CREATE;
    return !needs_name || (request->name != NULL && *request->name != '\0') ||
           fail(error, ERROR_INVALID, "a request for a %s has no name", request->kind->name);
}

static kube_resolution try_to_send(kube_store *self, const store_request *request, completion done,
                                   GError **error)
{
    if (!check_target(request, error))
        return RESOLUTION_FAILED;
    if (request->discovers) {
        kube_discovery_send(self->discovery, request, done);
        return RESOLUTION_READY;
    }
    kube_resource resource;
    kube_resolution outcome = kube_catalog_resolve(self->catalog, request->kind, &resource, error);
    if (request->version != NULL)
        resource.version = request->version;
    if (outcome == RESOLUTION_READY)
        kube_perform(self->client, resource, request, done);
    return outcome;
}

static void release_held(void *data)
{
    kube_store *self = data;
    for (guint left = self->held.length; left > 0; left--) {
        held_request *held = g_queue_pop_head(&self->held);
        g_autoptr(GError) error = NULL;
        if (try_to_send(self, &held->request, held->done, &error) == RESOLUTION_PENDING) {
            g_queue_push_tail(&self->held, held);
            continue;
        }
        if (error != NULL)
            complete(held->done, NULL, error);
        arena_free(held->memory);
    }
}

static void schedule_release(kube_store *self)
{
    if (!g_queue_is_empty(&self->held))
        loop_ensure(self->events, &self->release, 0, release_held, self);
}

static void hold(kube_store *self, const store_request *request, completion done)
{
    arena *memory = arena_new();
    held_request *held = arena_array(memory, held_request, 1);
    *held = (held_request){memory, store_request_keep(memory, *request), done};
    g_queue_push_tail(&self->held, held);
    schedule_release(self);
}

static void kube_send(store *base, const store_request *request, completion done)
{
    kube_store *self = (kube_store *)base;
    if (try_to_send(self, request, done, NULL) != RESOLUTION_READY)
        hold(self, request, done);
}

char *kube_store_server_version(store *self, GError **error)
{
    kube_request get = {.method = "GET", .path = "/version"};
    json_auto_t *reply = kube_client_fetch(((kube_store *)self)->client, &get, error);
    if (reply != NULL && tree_string(reply, "gitVersion") == NULL)
        fail(error, ERROR_FAILED, "the API server's /version has no gitVersion");
    return g_strdup(tree_string(reply, "gitVersion"));
}

/* Watches */

static void run_watch(store_watch *watch, kube_resource resource)
{
    if (watch->running != NULL && g_str_equal(resource.version, watch->resource.version) &&
        resource.contract == watch->resource.contract)
        return;
    /* A watch before this one may have left trouble standing too. */
    bool was_troubled = watch->has_failed || watch->running != NULL;
    kube_watch_free(watch->running);
    watch->resource = resource;
    watch->running = kube_watch_new(watch->store->client, resource, &watch->watcher,
                                    was_troubled ? WATCH_AFTER_TROUBLE : 0);
}

static void review_watch(void *data)
{
    store_watch *watch = data;
    kube_resource resource;
    g_autoptr(GError) error = NULL;
    kube_resolution outcome =
        kube_catalog_resolve(watch->store->catalog, watch->watcher.kind, &resource, &error);
    if (outcome == RESOLUTION_READY) {
        run_watch(watch, resource);
    } else if (outcome == RESOLUTION_FAILED) {
        g_clear_pointer(&watch->running, kube_watch_free);
        loop_schedule(watch->store->events, &watch->review, RESOLVE_PERIOD, review_watch, watch);
        watch->has_failed = true;
        watcher_tell_trouble(&watch->watcher, error);
    }
}

static void schedule_review(store_watch *watch)
{
    loop_schedule(watch->store->events, &watch->review, 0, review_watch, watch);
}

static store_watch *kube_start_watch(store *base, const store_watcher *watcher)
{
    kube_store *self = (kube_store *)base;
    store_watch *watch = g_new(store_watch, 1);
    *watch = (store_watch){.link.data = watch, .store = self, .watcher = *watcher};
    watch->watcher.namespace = g_intern_string(watcher->namespace);
    watch->watcher.label = g_intern_string(watcher->label);
    g_queue_push_tail_link(&self->watches, &watch->link);
    schedule_review(watch);
    return watch;
}

static void kube_stop_watch(store *base, store_watch *watch)
{
    kube_store *self = (kube_store *)base;
    g_queue_unlink(&self->watches, &watch->link);
    kube_watch_free(watch->running);
    loop_cancel(self->events, &watch->review);
    g_free(watch);
}

/* The store */

static void on_catalog_change(void *data)
{
    kube_store *self = data;
    schedule_release(self);
    for (GList *link = self->watches.head; link != NULL; link = link->next)
        schedule_review(link->data);
}

static void kube_free(store *base)
{
    kube_store *self = (kube_store *)base;
    g_autoptr(GError) error = error_new(ERROR_CANCELLED, "the store was closed");
    while (!g_queue_is_empty(&self->watches))
        kube_stop_watch(base, g_queue_peek_head(&self->watches));
    held_request *held = NULL;
    while ((held = g_queue_pop_head(&self->held)) != NULL) {
        complete(held->done, NULL, error);
        arena_free(held->memory);
    }
    loop_cancel(self->events, &self->release);
    kube_catalog_free(self->catalog);
    kube_client_free(self->client);
    kube_discovery_free(self->discovery);
    g_free(self);
}

store *kube_store_new(loop *events, http_client *http, kubeconfig *config, kube_options options)
{
    static const store_methods methods = {kube_send, kube_start_watch, kube_stop_watch, kube_free};
    kube_store *self = g_new(kube_store, 1);
    *self = (kube_store){.base.methods = &methods,
                         .events = events,
                         .client = kube_client_new(events, http, config, options.read_only)};
    self->catalog = kube_catalog_new(self->client, on_catalog_change, self);
    self->discovery = kube_discovery_new(self->client);
    return &self->base;
}

store *kube_connect(const kube_connector *with, const char *kubeconfig_text,
                    const token_source *tokens, GError **error)
{
    kubeconfig *config = kubeconfig_parse(kubeconfig_text, error);
    if (config == NULL)
        return NULL;
    /* As with a kubeconfig's own credentials, a token never travels without TLS. */
    if (tokens != NULL && g_str_has_prefix(config->server, "https:")) {
        config->cloud = *tokens;
        config->cloud.request = arena_tree(config->memory, tree_copy(tokens->request));
    }
    return kube_store_new(with->events, with->http, config, with->options);
}
