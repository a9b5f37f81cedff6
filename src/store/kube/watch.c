#include "store/kube/watch.h"

#include "store/kube/pager.h"
#include "store/kube/watch_stream.h"

#define FIRST_PAUSE MILLISECONDS(200)
#define LONGEST_PAUSE SECONDS(10)
#define OPENING_TIMEOUT SECONDS(20)

/* A server sends a bookmark each minute, whereas a hung proxy keeps the connection alive. */
#define LONGEST_SILENCE SECONDS(80)

enum {
    SHORTEST_STREAM_SECONDS = 300, /* And up to twice that, so that streams do not end together. */
    THROTTLES_TOLERATED = 3,       /* A server answers 429 while it fills the cache of a kind. */
};

struct kube_watch {
    kube_client *client;
    loop *events;
    kube_resource resource;
    store_watcher watcher;
    bool metadata_only;
    char *path;
    char *version; /* Where to resume; NULL when a list is needed. */
    kube_pager *pager;
    kube_call *call;
    watch_stream stream;
    timer *next;      /* The next attempt, or the deadline for a stream to open or to speak. */
    GTimeSpan heard;  /* Uptime. */
    GTimeSpan opened; /* Uptime; 0 until the stream is open. */
    int failures;
    bool troubled, inherits_trouble;
};

static void attempt(void *data);

static void close_stream(kube_watch *self)
{
    kube_call_cancel(&self->call);
    loop_cancel(self->events, &self->next);
    watch_stream_reset(&self->stream);
    if (self->opened != 0 && loop_uptime(self->events) - self->opened > SECONDS(1))
        self->failures = 0;
    self->opened = 0;
}

static void try_again(kube_watch *self)
{
    GTimeSpan pause = 0;
    if (self->failures++ > 0) {
        pause = backoff_after(self->failures - 1, FIRST_PAUSE, LONGEST_PAUSE);
        pause -= loop_random(self->events) % (pause / 4);
    }
    loop_schedule(self->events, &self->next, pause, attempt, self);
}

/* Trouble ends only after a new list, so that nobody takes old state for current. */
static void on_failure(kube_watch *self, const GError *error)
{
    close_stream(self);
    bool expired = error_is(error, ERROR_CONFLICT);
    bool passing =
        (expired || error_is(error, ERROR_THROTTLED)) && self->failures < THROTTLES_TOLERATED;
    if (expired || !passing)
        g_clear_pointer(&self->version, g_free);
    try_again(self);
    if (!passing) {
        self->troubled = true;
        watcher_tell_trouble(&self->watcher, error);
    }
}

static void on_event(void *data, watch_event event, json_t *object)
{
    kube_watch *self = data;
    g_free(self->version);
    self->version = g_strdup(tree_string(object, "metadata.resourceVersion"));
    if (event != WATCH_BOOKMARK) {
        kube_resource_stamp(self->resource, object);
        kube_ensure_uid(object);
        self->watcher.changed(self->watcher.data, object, event == WATCH_DELETED);
    }
}

static void mind_silence(void *data)
{
    kube_watch *self = data;
    GTimeSpan left = self->heard + LONGEST_SILENCE - loop_uptime(self->events);
    if (left > 0) {
        loop_schedule(self->events, &self->next, left, mind_silence, self);
    } else {
        close_stream(self);
        try_again(self);
    }
}

static void on_opened(kube_watch *self)
{
    self->opened = self->heard;
    mind_silence(self);
    if (self->troubled)
        watcher_tell_trouble(&self->watcher, NULL);
    self->troubled = false;
}

static void on_stream_data(void *data, const char *bytes, size_t length)
{
    kube_watch *self = data;
    g_autoptr(GError) error = NULL;
    self->heard = loop_uptime(self->events);
    if (length == 0)
        on_opened(self);
    else if (!watch_stream_feed(&self->stream, bytes, length, &error))
        on_failure(self, error);
}

/* Streams end and break all the time. It is trouble only if the next one does not open, or if
 * they keep breaking at once. */
static void on_stream_end(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    kube_watch *self = data;
    self->call = NULL;
    bool was_open = self->opened != 0;
    close_stream(self);
    if (error != NULL && (!was_open || self->failures >= THROTTLES_TOLERATED))
        on_failure(self, error);
    else
        try_again(self);
}

static void on_opening_timeout(void *self)
{
    g_autoptr(GError) error =
        error_new(ERROR_FAILED, "the API server did not answer a watch in time");
    on_failure(self, error);
}

static void open_stream(kube_watch *self)
{
    guint seconds = SHORTEST_STREAM_SECONDS + loop_random(self->events) % SHORTEST_STREAM_SECONDS;
    g_autoptr(GString) path = g_string_new(self->path);
    kube_path_add(path, "watch", "true");
    kube_path_add(path, "resourceVersion", self->version);
    g_string_append_printf(path, "&allowWatchBookmarks=true&timeoutSeconds=%u", seconds);
    kube_request request = {"GET",
                            path->str,
                            .accept = self->metadata_only ? ACCEPT_METADATA : NULL,
                            .timeout = SECONDS(seconds) + OPENING_TIMEOUT,
                            .urgent = true,
                            .impatient = true,
                            .on_data = on_stream_data};
    self->call = kube_client_send(self->client, &request, (completion){on_stream_end, self});
    loop_schedule(self->events, &self->next, OPENING_TIMEOUT, on_opening_timeout, self);
}

static void on_page(void *data, json_t *items, bool first)
{
    const store_watcher *watcher = &((kube_watch *)data)->watcher;
    if (first)
        watcher_tell_listing(watcher);
    tree_each(item, items)
        watcher->changed(watcher->data, item, false);
}

static void on_listed(void *data, json_t *version, const GError *error)
{
    kube_watch *self = data;
    self->pager = NULL;
    if (error != NULL) {
        on_failure(self, error);
        return;
    }
    self->version = g_strdup(json_string_value(version));
    open_stream(self);
    watcher_tell_synced(&self->watcher, g_ascii_strtoull(self->version, NULL, 10),
                        self->resource.contract);
    if (self->inherits_trouble)
        watcher_tell_trouble(&self->watcher, NULL);
    self->inherits_trouble = false;
}

static void attempt(void *data)
{
    kube_watch *self = data;
    if (self->version != NULL) {
        open_stream(self);
        return;
    }
    kube_list list = {self->resource, self->path, self->metadata_only, self->watcher.changes_only,
                      on_page};
    self->pager = kube_pager_start(self->client, &list, (completion){on_listed, self});
}

kube_watch *kube_watch_new(kube_client *client, kube_resource resource,
                           const store_watcher *watcher, watch_flags flags)
{
    GString *path = kube_path(resource, watcher->namespace, NULL, NULL);
    kube_path_add(path, "labelSelector", watcher->label);
    kube_watch *self = g_new(kube_watch, 1);
    *self = (kube_watch){
        .client = client,
        .events = kube_client_loop(client),
        .resource = resource,
        .watcher = *watcher,
        .metadata_only = (flags & WATCH_METADATA_ONLY) != 0 || watcher->changes_only,
        .inherits_trouble = (flags & WATCH_AFTER_TROUBLE) != 0,
        .path = g_string_free(path, false),
        .stream = {on_event, self},
    };
    attempt(self);
    return self;
}

void kube_watch_free(kube_watch *self)
{
    if (self == NULL)
        return;
    kube_pager_cancel(&self->pager);
    close_stream(self);
    g_free(self->version);
    g_free(self->path);
    g_free(self);
}
