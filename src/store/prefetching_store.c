#include "store/prefetching_store.h"

#include "base/nonempty.h"

enum {
    MOST_AHEAD = 16 /* The rest are held here, where they can still be dropped. */
};

typedef struct {
    store base;
    loop *events;
    store *server;
    GHashTable *reads; /* By key_of. */
    GQueue unsent;
    guint in_flight;
} prefetching_store;

/* Its store holds a reference, and so does each callback that is still to come. */
typedef struct {
    prefetching_store *owner; /* NULL once freed. */
    arena *memory;
    store_request request;
    bool is_sent, has_arrived;
    json_t *result;
    GError *error;
    GQueue waiting; /* Completions. */
} prefetch;

static void clear_prefetch(void *data)
{
    prefetch *read = data;
    arena_free(read->memory);
    json_decref(read->result);
    g_clear_error(&read->error);
}

static void release(prefetch *read)
{
    g_rc_box_release_full(read, clear_prefetch);
}

static void disown(void *data)
{
    ((prefetch *)data)->owner = NULL;
    release(data);
}

static char *key_of(const store_request *request)
{
    return g_strjoin("\n", request->kind->group, request->kind->name,
                     nonempty_or(request->version, ""), nonempty_or(request->namespace, ""),
                     request->verb == STORE_GET ? request->name : NULL, NULL);
}

static void answer(void *data)
{
    prefetch *read = data;
    while (!g_queue_is_empty(&read->waiting)) {
        g_autofree completion *done = g_queue_pop_head(&read->waiting);
        complete(*done, read->result, read->error);
    }
    release(read);
}

static void send_more(prefetching_store *self);

static void on_reply(void *data, json_t *result, const GError *error)
{
    prefetch *read = data;
    read->has_arrived = true;
    read->result = json_incref(result);
    read->error = error_copy(error);
    if (read->owner != NULL) {
        read->owner->in_flight--;
        send_more(read->owner);
    }
    answer(read);
}

static void send_once(prefetching_store *self, prefetch *read)
{
    if (read->is_sent)
        return;
    read->is_sent = true;
    self->in_flight++;
    store_send(self->server, &read->request, (completion){on_reply, g_rc_box_acquire(read)});
}

static void send_more(prefetching_store *self)
{
    while (self->in_flight < MOST_AHEAD && !g_queue_is_empty(&self->unsent))
        send_once(self, g_queue_pop_head(&self->unsent));
}

void store_prefetch(store *prefetching, const store_request *request)
{
    prefetching_store *self = (prefetching_store *)prefetching;
    g_autofree char *key = key_of(request);
    if (g_hash_table_contains(self->reads, key))
        return;
    prefetch *read = g_rc_box_new(prefetch);
    *read = (prefetch){.owner = self, .memory = arena_new()};
    read->request = store_request_keep(read->memory, *request);
    g_hash_table_insert(self->reads, g_steal_pointer(&key), read);
    g_queue_push_tail(&self->unsent, read);
    send_more(self);
}

static void prefetching_send(store *base, const store_request *request, completion done)
{
    prefetching_store *self = (prefetching_store *)base;
    g_assert(request->verb == STORE_GET || request->verb == STORE_LIST);
    g_autofree char *key = key_of(request);
    prefetch *read = g_hash_table_lookup(self->reads, key);
    if (read == NULL || request->field_selector != NULL || request->label_selector != NULL) {
        store_send(self->server, request, done);
        return;
    }
    g_queue_push_tail(&read->waiting, g_memdup2(&done, sizeof done));
    if (read->has_arrived)
        loop_after(self->events, 0, answer, g_rc_box_acquire(read));
    send_once(self, read);
}

static void prefetching_free(store *base)
{
    prefetching_store *self = (prefetching_store *)base;
    g_queue_clear(&self->unsent);
    g_hash_table_unref(self->reads);
    g_free(self);
}

store *prefetching_store_new(loop *events, store *server)
{
    static const store_methods methods = {.send = prefetching_send, .free = prefetching_free};
    prefetching_store *self = g_new(prefetching_store, 1);
    *self = (prefetching_store){
        .base.methods = &methods,
        .events = events,
        .server = server,
        .reads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, disown),
    };
    return &self->base;
}
