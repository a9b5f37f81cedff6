#include "engine/identified_store.h"

#include "api/kubernetes/kinds.h"
#include "api/meta.h"

typedef struct {
    store base;
    loop *events;
    store *target; /* NULL once freed, while completions are still to come. */
    bool owns_target;
    void (*moved)(void *data);
    void *data;

    char *uid;
    GQueue held;      /* Reads, oldest first. */
    guint64 checks;   /* How many reads of kube-system have been sent. */
    bool is_checking; /* Whatever arrives meanwhile shares the next check. */
    timer *next_check;
    GPtrArray *watches;
} identified_store;

typedef struct {
    identified_store *owner;
    completion done;
    json_t *result;
    GError *error;
    guint64 check; /* The number of the first check that can verify it. */
} held_read;

struct store_watch {
    identified_store *owner;
    store_watcher client;
    store_watch *inner;
    guint64 check; /* The first check that can verify its list, or 0 if none is held. */
    guint64 version;
    provider_contract contract;
    timer *restart;
    int failures;
};

static void clear_store(void *data)
{
    identified_store *self = data;
    g_ptr_array_unref(self->watches);
    g_free(self->uid);
}

static void release(identified_store *self)
{
    g_rc_box_release_full(self, clear_store);
}

static void send_check(void *data);

static guint64 request_check(identified_store *self)
{
    if (!self->is_checking)
        loop_ensure(self->events, &self->next_check, 0, send_check, self);
    return self->checks + 1;
}

/* Reads */

static void finish_read(held_read *read, const GError *failure)
{
    complete(read->done, failure != NULL ? NULL : read->result,
             failure != NULL ? failure : read->error);
    json_decref(read->result);
    g_clear_error(&read->error);
    release(read->owner);
    g_free(read);
}

static void on_read(void *data, json_t *result, const GError *error)
{
    held_read *read = data;
    identified_store *self = read->owner;
    g_autoptr(GError) closed = NULL;
    if (self->target == NULL)
        fail(&closed, ERROR_CANCELLED, "the connection was closed");
    if (closed != NULL || (error != NULL && !error_is(error, ERROR_NOT_FOUND))) {
        finish_read(read, closed != NULL ? closed : error);
        return;
    }
    read->result = json_incref(result);
    read->error = error_copy(error);
    read->check = request_check(self);
    g_queue_push_tail(&self->held, read);
}

static void send_request(store *base, const store_request *request, completion done)
{
    identified_store *self = (identified_store *)base;
    if (request->verb == STORE_GET || request->verb == STORE_LIST) {
        held_read read = {.owner = g_rc_box_acquire(self), .done = done};
        done = (completion){on_read, g_memdup2(&read, sizeof read)};
    }
    store_send(self->target, request, done);
}

/* Watches */

static void on_listing(void *data)
{
    store_watch *watch = data;
    watch->check = 0;
    watcher_tell_listing(&watch->client);
}

static void on_changed(void *data, json_t *object, bool gone)
{
    store_watch *watch = data;
    if (watch->check != 0)
        watch->version = MAX(watch->version, object_version(object));
    watch->client.changed(watch->client.data, object, gone);
}

static void on_synced(void *data, guint64 version, provider_contract contract)
{
    store_watch *watch = data;
    watch->version = version;
    watch->contract = contract;
    if (watch->client.changes_only)
        watcher_tell_synced(&watch->client, version, contract);
    else
        watch->check = request_check(watch->owner);
}

static void on_troubled(void *data, const GError *error)
{
    store_watch *watch = data;
    if (error != NULL)
        watch->check = 0;
    /* While a list is held, the recovery is reported with it. */
    if (watch->check == 0)
        watcher_tell_trouble(&watch->client, error);
}

static void connect_watch(void *data)
{
    store_watch *watch = data;
    store_watcher relay = watch->client;
    relay.listing = on_listing;
    relay.changed = on_changed;
    relay.synced = on_synced;
    relay.troubled = on_troubled;
    relay.data = watch;
    watch->inner = store_start_watch(watch->owner->target, &relay);
}

static void disconnect_watch(store_watch *watch)
{
    store_stop_watch(watch->owner->target, g_steal_pointer(&watch->inner));
    loop_cancel(watch->owner->events, &watch->restart);
    watch->check = 0;
}

static void restart_watch(store_watch *watch, const GError *why)
{
    disconnect_watch(watch);
    GTimeSpan pause = backoff_after(++watch->failures, MILLISECONDS(200), SECONDS(10));
    loop_schedule(watch->owner->events, &watch->restart, pause, connect_watch, watch);
    watcher_tell_trouble(&watch->client, why);
}

static void vouch_for(store_watch *watch)
{
    watch->check = 0;
    watch->failures = 0;
    watcher_tell_synced(&watch->client, watch->version, watch->contract);
    watcher_tell_trouble(&watch->client, NULL);
}

static store_watch *start_watch(store *base, const store_watcher *watcher)
{
    store_watch *watch = g_new(store_watch, 1);
    *watch = (store_watch){.owner = (identified_store *)base, .client = *watcher};
    watch->client.namespace = g_intern_string(watcher->namespace);
    watch->client.label = g_intern_string(watcher->label);
    g_ptr_array_add(watch->owner->watches, watch);
    connect_watch(watch);
    return watch;
}

static void stop_watch(store *base, store_watch *watch)
{
    disconnect_watch(watch);
    g_ptr_array_remove(((identified_store *)base)->watches, watch);
    g_free(watch);
}

/* Checks */

/* Releases, or fails, the reads and lists that check number `last` covers. */
static void conclude(identified_store *self, guint64 last, const GError *failure)
{
    for (held_read *read; (read = g_queue_peek_head(&self->held)) != NULL && read->check <= last;)
        finish_read(g_queue_pop_head(&self->held), failure);
    array_each(store_watch, watch, self->watches) {
        bool is_due = last == G_MAXUINT64 || (watch->check != 0 && watch->check <= last);
        if (is_due && failure != NULL)
            restart_watch(watch, failure);
        else if (is_due)
            vouch_for(watch);
    }
}

static bool awaits_check(const identified_store *self)
{
    array_each(const store_watch, watch, self->watches) {
        if (watch->check != 0)
            return true;
    }
    return self->held.length > 0;
}

static void judge(identified_store *self, const char *uid, const GError *error)
{
    g_autoptr(GError) failure = NULL;
    bool has_moved = uid != NULL && self->uid != NULL && !g_str_equal(uid, self->uid);
    if (uid == NULL)
        fail(&failure, ERROR_FAILED,
             "cannot read the Namespace kube-system, which identifies it: %s",
             error != NULL ? error->message : "it has no UID");
    if (uid != NULL && g_strcmp0(uid, self->uid) != 0) {
        g_free(self->uid);
        self->uid = g_strdup(uid);
    }
    if (has_moved) {
        fail(&failure, ERROR_FAILED, "another cluster has begun to answer at its address");
        self->moved(self->data);
    }
    conclude(self, has_moved ? G_MAXUINT64 : self->checks, failure);
}

static void on_checked(void *data, json_t *namespace, const GError *error)
{
    identified_store *self = data;
    self->is_checking = false;
    if (self->target != NULL)
        judge(self, error == NULL ? tree_string(namespace, "metadata.uid") : NULL, error);
    if (self->target != NULL && awaits_check(self))
        request_check(self);
    release(self);
}

static void send_check(void *data)
{
    identified_store *self = data;
    self->is_checking = true;
    self->checks++;
    store_request request = {.verb = STORE_GET,
                             .kind = &namespace_kind,
                             .name = "kube-system",
                             .metadata_suffices = true};
    store_send(self->target, &request, (completion){on_checked, g_rc_box_acquire(self)});
}

static void free_store(store *base)
{
    identified_store *self = (identified_store *)base;
    while (self->watches->len > 0)
        stop_watch(base, self->watches->pdata[0]);
    loop_cancel(self->events, &self->next_check);
    store *target = g_steal_pointer(&self->target);
    g_autoptr(GError) closed = error_new(ERROR_CANCELLED, "the connection was closed");
    conclude(self, G_MAXUINT64, closed);
    if (self->owns_target)
        store_free(target);
    release(self);
}

store *identified_store_new(loop *events, store *target, bool owns_target,
                            void (*moved)(void *data), void *data)
{
    static const store_methods methods = {send_request, start_watch, stop_watch, free_store};
    identified_store *self = g_rc_box_new(identified_store);
    *self = (identified_store){.base = {&methods},
                               .events = events,
                               .target = target,
                               .owns_target = owns_target,
                               .moved = moved,
                               .data = data,
                               .watches = g_ptr_array_new()};
    return &self->base;
}

const char *identified_store_uid(const store *self)
{
    return ((const identified_store *)self)->uid;
}
