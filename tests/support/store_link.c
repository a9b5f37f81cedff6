#include "store_link.h"

/* How long the real client waits on a stream that brings nothing. */
#define SILENCE_TOLERATED SECONDS(90)

typedef struct {
    store base;
    loop *events;
    store *target;
    faults odds;
    GTimeSpan watch_delay;
    GError *outage;
    GQueue calls;
    GPtrArray *watches;
    guint64 writes;
} store_link;

typedef struct {
    store_link *link; /* NULL once the link is gone, while the target has yet to reply. */
    GList place;
    arena *memory;
    store_request request;
    request_fate fate;
    completion done;
    timer *next_step;
    json_t *result;
    GError *error;
} call;

typedef struct {
    GTimeSpan due;
    json_t *object;
    bool gone;
} late_change;

struct store_watch {
    store_link *link;
    arena *memory;
    store_watcher client;
    store_watch *inner; /* NULL during an outage. */
    bool is_listing, is_troubled;
    GTimeSpan silent_until; /* Uptime. */
    GQueue late;
    timer *next_step;
};

static store_link *as_link(store *base)
{
    return (store_link *)base;
}

/* Requests */

static void free_call(call *self)
{
    json_decref(self->result);
    g_clear_error(&self->error);
    arena_free(self->memory);
}

static void reach_client(void *data)
{
    call *self = data;
    g_queue_unlink(&self->link->calls, &self->place);
    complete(self->done, self->result, self->error);
    free_call(self);
}

static void answered(void *data, json_t *result, const GError *error)
{
    call *self = data;
    if (self->link == NULL) {
        free_call(self);
        return;
    }
    if (self->fate == FATE_REPLY_LOST) {
        fail(&self->error, ERROR_UNCERTAIN, "the reply was lost");
    } else {
        self->result = json_incref(result);
        self->error = error != NULL ? g_error_copy(error) : NULL;
    }
    GTimeSpan delay = faults_draw_delay(&self->link->odds, self->link->events);
    self->next_step = loop_after(self->link->events, delay, reach_client, self);
}

static void reach_target(void *data)
{
    static const error_code codes[] = {
        [FATE_REFUSED] = ERROR_FAILED,
        [FATE_THROTTLED] = ERROR_THROTTLED,
        [FATE_SERVER_ERROR] = ERROR_UNCERTAIN,
    };
    call *self = data;
    self->next_step = NULL;
    if (self->link->outage != NULL) {
        answered(self, NULL, self->link->outage);
    } else if (self->fate == FATE_ANSWERED || self->fate == FATE_REPLY_LOST) {
        store_send(self->link->target, &self->request, (completion){answered, self});
    } else {
        g_autoptr(GError) error = NULL;
        fail(&error, codes[self->fate], "the server did not take the request");
        answered(self, NULL, error);
    }
}

static void send_request(store *base, const store_request *request, completion done)
{
    store_link *link = as_link(base);
    arena *memory = arena_new();
    call *self = arena_array(memory, call, 1);
    *self =
        (call){link, {self}, memory, *request, faults_draw_fate(&link->odds, link->events), done};
    g_queue_push_tail_link(&link->calls, &self->place);
    link->writes += request->verb != STORE_GET && request->verb != STORE_LIST;

    GTimeSpan delay = faults_draw_delay(&link->odds, link->events);
    if (delay == 0) {
        reach_target(self);
        return;
    }
    self->request = store_request_keep(memory, *request);
    self->next_step = loop_after(link->events, delay, reach_target, self);
}

/* Watches */

static void free_late_change(void *data)
{
    json_decref(((late_change *)data)->object);
    g_free(data);
}

static void pass_on_late_changes(void *data)
{
    store_watch *watch = data;
    loop *events = watch->link->events;
    watch->next_step = NULL;
    for (late_change *next; (next = g_queue_peek_head(&watch->late)) != NULL;) {
        GTimeSpan wait = MAX(next->due, watch->silent_until) - loop_uptime(events);
        if (wait > 0) {
            watch->next_step = loop_after(events, wait, pass_on_late_changes, watch);
            return;
        }
        watch->client.changed(watch->client.data, next->object, next->gone);
        free_late_change(g_queue_pop_head(&watch->late));
    }
}

static void on_changed(void *data, json_t *object, bool gone)
{
    store_watch *watch = data;
    store_link *link = watch->link;
    bool is_held = link->watch_delay > 0 || !g_queue_is_empty(&watch->late) ||
                   watch->silent_until > loop_uptime(link->events);
    if (watch->is_listing || !is_held) {
        watch->client.changed(watch->client.data, object, gone);
        return;
    }
    late_change held = {loop_uptime(link->events) + link->watch_delay, json_incref(object), gone};
    g_queue_push_tail(&watch->late, g_memdup2(&held, sizeof held));
    if (watch->next_step == NULL)
        watch->next_step = loop_after(link->events, link->watch_delay, pass_on_late_changes, watch);
}

static void on_troubled(void *data, const GError *error)
{
    store_watch *watch = data;
    watch->is_troubled = error != NULL;
    watcher_tell_trouble(&watch->client, error);
}

static void on_listing(void *data)
{
    store_watch *watch = data;
    watch->is_listing = true;
    watcher_tell_listing(&watch->client);
}

static void on_synced(void *data, guint64 resource_version, provider_contract contract)
{
    store_watch *watch = data;
    watch->is_listing = false;
    watcher_tell_synced(&watch->client, resource_version, contract);
    if (watch->is_troubled)
        on_troubled(watch, NULL);
}

static void report_outage(void *data)
{
    store_watch *watch = data;
    watch->next_step = NULL;
    on_troubled(watch, watch->link->outage);
}

static void disconnect_watch(store_watch *watch)
{
    store_stop_watch(watch->link->target, g_steal_pointer(&watch->inner));
    loop_cancel(watch->link->events, &watch->next_step);
    g_queue_clear_full(&watch->late, free_late_change);
    watch->silent_until = 0;
}

static void reconnect_watch(store_watch *watch)
{
    store_link *link = watch->link;
    disconnect_watch(watch);
    if (link->outage != NULL) {
        watch->next_step = loop_after(link->events, 0, report_outage, watch);
        return;
    }
    store_watcher relay = watch->client;
    relay.listing = on_listing;
    relay.changed = on_changed;
    relay.synced = on_synced;
    relay.troubled = on_troubled;
    relay.data = watch;
    watch->inner = store_start_watch(link->target, &relay);
}

static store_watch *start_watch(store *base, const store_watcher *watcher)
{
    arena *memory = arena_new();
    store_watch *watch = arena_array(memory, store_watch, 1);
    *watch = (store_watch){as_link(base), memory, *watcher};
    watch->client.namespace = arena_copy(memory, watcher->namespace);
    watch->client.label = arena_copy(memory, watcher->label);
    g_ptr_array_add(watch->link->watches, watch);
    reconnect_watch(watch);
    return watch;
}

static void stop_watch(store *base, store_watch *watch)
{
    disconnect_watch(watch);
    g_ptr_array_remove(as_link(base)->watches, watch);
    arena_free(watch->memory);
}

static void free_link(store *base)
{
    store_link *link = as_link(base);
    g_autoptr(GError) cancelled = NULL;
    fail(&cancelled, ERROR_CANCELLED, "the store was closed");
    while (link->watches->len > 0)
        stop_watch(base, link->watches->pdata[0]);
    while (!g_queue_is_empty(&link->calls)) {
        call *open = g_queue_pop_head_link(&link->calls)->data;
        complete(open->done, NULL, cancelled);
        open->link = NULL;
        if (open->next_step != NULL) {
            loop_cancel(link->events, &open->next_step);
            free_call(open);
        }
    }
    g_ptr_array_unref(link->watches);
    g_clear_error(&link->outage);
    g_free(link);
}

store *store_link_new(loop *events, store *target)
{
    static const store_methods methods = {send_request, start_watch, stop_watch, free_link};
    store_link *link = g_new(store_link, 1);
    *link = (store_link){{&methods}, events, target, .watches = g_ptr_array_new()};
    return &link->base;
}

void store_link_set_faults(store *self, faults odds)
{
    as_link(self)->odds = odds;
}

void store_link_delay_watches(store *self, GTimeSpan delay)
{
    as_link(self)->watch_delay = delay;
}

static void reconnect_watches(store_link *link)
{
    for (guint i = 0; i < link->watches->len; i++)
        reconnect_watch(link->watches->pdata[i]);
}

void store_link_silence_watches(store *self)
{
    store_link *link = as_link(self);
    for (guint i = 0; i < link->watches->len; i++) {
        store_watch *watch = link->watches->pdata[i];
        watch->silent_until = loop_uptime(link->events) + SILENCE_TOLERATED;
    }
}

static void end_silence(void *data)
{
    store_watch *watch = data;
    watch->next_step = NULL;
    reconnect_watch(watch);
}

void store_link_redirect(store *self, store *target)
{
    store_link *link = as_link(self);
    for (guint i = 0; i < link->watches->len; i++) {
        store_watch *watch = link->watches->pdata[i];
        GTimeSpan silence_left = MAX(watch->silent_until - loop_uptime(link->events), 0);
        disconnect_watch(watch);
        watch->next_step = loop_after(link->events, silence_left, end_silence, watch);
    }
    link->target = target;
}

void store_link_cut(store *self, error_code code)
{
    g_clear_error(&as_link(self)->outage);
    fail(&as_link(self)->outage, code, "the server cannot be reached");
    reconnect_watches(as_link(self));
}

void store_link_restore(store *self)
{
    g_clear_error(&as_link(self)->outage);
    reconnect_watches(as_link(self));
}

guint64 store_link_writes(const store *self)
{
    return ((const store_link *)self)->writes;
}
