/* Carries out the effects of one reconcile, in order. The batch ends when the outcome of every
 * write is known and the cache shows it. */
#include "base/log.h"
#include "engine/internal.h"

enum {
    CREATE_ATTEMPTS = 4
};

struct effect_batch {
    GList in_engine;
    engine *engine; /* NULL once abandoned. */
    queue_item *item;
    char *title;
    GPtrArray *effects;
    guint next;
    guint in_flight;             /* Completions that are still to come. */
    GPtrArray *unknown_outcomes; /* Effects whose live read is to be tried again. */
    GPtrArray *barriers;
    timer *alarm;
    instant sent;
    batch_outcome outcome;
};

void effect_free(void *data)
{
    effect *self = data;
    cluster_cache_unref(self->cache);
    json_decref(self->request.body);
    g_free((char *)self->request.namespace);
    g_free((char *)self->request.name);
    g_free((char *)self->request.uid);
    g_free((char *)self->reply_key);
    g_free((char *)self->description);
    g_clear_error(&self->error);
    g_free(self);
}

static void free_batch(effect_batch *self)
{
    g_ptr_array_unref(self->effects);
    g_ptr_array_unref(self->unknown_outcomes);
    g_ptr_array_unref(self->barriers);
    g_free(self->title);
    g_free(self);
}

void effect_batch_abandon(effect_batch *self)
{
    engine *owner = g_steal_pointer(&self->engine);
    g_queue_unlink(&owner->batches, &self->in_engine);
    loop_cancel(owner->options.events, &self->alarm);
    array_each(barrier, raised, self->barriers)
        barrier_free(raised);
    if (self->in_flight == 0)
        free_batch(self);
}

static void send_effect(effect *self);
static void look_up(effect *self);

static void advance(effect_batch *self)
{
    while (self->in_flight == 0 && self->unknown_outcomes->len == 0 &&
           self->outcome.failed == NULL && !self->item->is_stopped &&
           self->next < self->effects->len) {
        guint parallel_group = ((effect *)self->effects->pdata[self->next])->parallel_group;
        self->sent = loop_now(self->engine->options.events);
        while (self->next < self->effects->len &&
               ((effect *)self->effects->pdata[self->next])->parallel_group == parallel_group)
            send_effect(self->effects->pdata[self->next++]);
    }
    if (self->in_flight > 0 || self->unknown_outcomes->len > 0 || self->barriers->len > 0)
        return;

    /* `outcome` points into the effects. */
    g_autoptr(GPtrArray) effects G_GNUC_UNUSED = g_ptr_array_ref(self->effects);
    queue_item *item = self->item;
    batch_outcome outcome = self->outcome;
    effect_batch_abandon(self);
    queue_item_batch_ended(item, outcome);
}

void effect_batch_barrier_lifted(effect_batch *self, barrier *lifted)
{
    g_ptr_array_remove_fast(self->barriers, lifted);
    barrier_free(lifted);
    advance(self);
}

static void expect(const effect *self, expectation expected)
{
    const store_request *request = &self->request;
    if (self->cache->objects != NULL)
        expected.informer = cluster_cache_find_informer(self->cache, request->kind);
    if (expected.informer == NULL)
        return;
    expected.namespace = request->namespace;
    expected.name = request->name;
    barrier *raised = barrier_raise(self->batch->engine, self->batch, expected);
    if (raised != NULL)
        g_ptr_array_add(self->batch->barriers, raised);
}

static void expect_object(const effect *self, const json_t *object)
{
    /* The patch that takes the last finalizer answers with an object that is already gone. */
    bool is_gone = tree_get(object, "metadata.deletionTimestamp") != NULL &&
                   json_array_size(tree_get(object, "metadata.finalizers")) == 0;
    if (is_gone && self->request.uid != NULL)
        expect(self, (expectation){.uid = self->request.uid,
                                   .or_deleting = self->request.verb == STORE_DELETE});
    else
        expect(self, (expectation){.version = object_version(object)});
}

static void record_outcome(effect *self, json_t *result, const GError *error, bool was_stale)
{
    effect_batch *batch = self->batch;
    if (self->reply_key != NULL) {
        json_t *value = result != NULL ? result : json_null();
        queue_item_keep_reply(batch->item, self->reply_key,
                              (query_result){error == NULL ? value : NULL, error, batch->sent});
    }
    if (error == NULL)
        return;
    batch->outcome.changed_nothing = false;
    batch->engine->stats.failed_writes += self->type == EFFECT_STORE;
    log_line(was_stale || self->tolerant ? LEVEL_DEBUG : LEVEL_WARNING, batch->title, "%s: %s",
             self->description, error->message);
    if (self->tolerant || (batch->outcome.failed != NULL && was_stale))
        return;
    if (self->error != error) {
        g_clear_error(&self->error);
        self->error = g_error_copy(error);
    }
    batch->outcome.failed = self;
    batch->outcome.was_stale = was_stale;
}

/* Counts a completion. False if the batch has been abandoned, and perhaps freed. */
static bool arrive(effect *self)
{
    effect_batch *batch = self->batch;
    batch->in_flight--;
    if (batch->engine == NULL) {
        if (batch->in_flight == 0)
            free_batch(batch);
        return false;
    }
    if (self->type == EFFECT_STORE)
        engine_note_reply(batch->engine, self->cache);
    return true;
}

static bool fails_unconnected(effect *self)
{
    if (self->cache == NULL || self->cache->objects != NULL)
        return false;
    g_autoptr(GError) error =
        error_new(ERROR_CANCELLED, "the connection to the cluster was replaced");
    record_outcome(self, NULL, error, true);
    return true;
}

static void send_to_store(effect *self, const store_request *request,
                          void (*done)(void *, json_t *, const GError *))
{
    engine *owner = self->batch->engine;
    if (fails_unconnected(self))
        return;
    self->batch->in_flight++;
    engine_note_request(owner, self->cache);
    owner->stats.writes += request->verb != STORE_GET;
    store_send(self->cache->objects, request, (completion){done, self});
}

static void retry_unknown_outcomes(void *data)
{
    effect_batch *self = data;
    while (self->unknown_outcomes->len > 0) {
        effect *uncertain = g_ptr_array_steal_index(self->unknown_outcomes, 0);
        if (uncertain->error == NULL)
            send_effect(uncertain);
        else
            look_up(uncertain);
    }
    advance(self);
}

static void try_later(effect *self)
{
    effect_batch *batch = self->batch;
    g_ptr_array_add(batch->unknown_outcomes, self);
    GTimeSpan delay = backoff_after(++self->attempts, MILLISECONDS(250), SECONDS(15));
    loop_ensure(batch->engine->options.events, &batch->alarm, delay, retry_unknown_outcomes, batch);
}

static void resolve_unknown_outcome(effect *self, json_t *object)
{
    bool was_uncertain = error_is(self->error, ERROR_UNCERTAIN);
    bool is_create = self->request.verb == STORE_CREATE;
    if (object != NULL)
        expect_object(self, object);
    else if (!is_create)
        expect(self, (expectation){.uid = self->request.uid});

    if (is_create && was_uncertain && object == NULL && self->attempts + 1 < CREATE_ATTEMPTS) {
        /* Retry under the same name, in case the first attempt is still on its way. */
        g_clear_error(&self->error);
        try_later(self);
        return;
    }
    bool has_moved = object == NULL ? !is_create : object_version(object) != self->version;
    record_outcome(self, NULL, self->error, has_moved);
}

static void on_looked_up(void *data, json_t *object, const GError *error)
{
    effect *self = data;
    if (!arrive(self))
        return;
    if (error == NULL || error_is(error, ERROR_NOT_FOUND))
        resolve_unknown_outcome(self, error == NULL ? object : NULL);
    else if (error_is(self->error, ERROR_UNCERTAIN) && self->cache == self->batch->engine->home &&
             !error_is(error, ERROR_NO_SUCH_KIND))
        try_later(self);
    else
        record_outcome(self, NULL, self->error, false);
    advance(self->batch);
}

/* A live read tells what became of a write, and so what the cache must show before the batch
 * ends. */
static void look_up(effect *self)
{
    const store_request *write = &self->request;
    send_to_store(self, &(store_request){STORE_GET, write->kind, write->namespace, write->name},
                  on_looked_up);
}

static void note_success(effect *self, json_t *result)
{
    store_verb verb = self->request.verb;
    bool is_patch = verb == STORE_PATCH || verb == STORE_PATCH_STATUS;
    if (verb == STORE_DELETE)
        expect(self, (expectation){.uid = self->request.uid, .or_deleting = true});
    else if (verb != STORE_EVICT)
        expect_object(self, result);
    if (!is_patch || object_version(result) != self->version)
        self->batch->outcome.changed_nothing = false;
    self->version = object_version(result);
    /* Free the body now: while a busy server's watches lag, thousands of batches wait. */
    g_clear_pointer(&self->request.body, tree_release);
    record_outcome(self, result, NULL, false);
}

static void on_written(void *data, json_t *result, const GError *error)
{
    effect *self = data;
    if (!arrive(self))
        return;
    const store_request *request = &self->request;
    if (request->verb != STORE_EVICT)
        queries_outdate(
            self->batch->engine->queries,
            cluster_cache_subject(self->cache, request->kind, request->namespace, request->name));

    bool has_unknown_outcome = error_is(error, ERROR_UNCERTAIN) ||
                               error_is(error, ERROR_CONFLICT) || error_is(error, ERROR_EXISTS) ||
                               error_is(error, ERROR_NOT_FOUND);
    if (error == NULL || (request->verb == STORE_DELETE && error_is(error, ERROR_NOT_FOUND))) {
        note_success(self, result);
    } else if (has_unknown_outcome && request->verb != STORE_EVICT) {
        self->error = g_error_copy(error);
        look_up(self);
    } else {
        record_outcome(self, NULL, error, error_is(error, ERROR_CANCELLED));
    }
    advance(self->batch);
}

static void on_mutated(void *data, json_t *result, const GError *error)
{
    effect *self = data;
    if (!arrive(self))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(self->outdates) && self->outdates[i] != 0; i++)
        queries_outdate(self->batch->engine->queries, self->outdates[i]);
    record_outcome(self, result, error, false);
    advance(self->batch);
}

static void send_mutation(effect *self)
{
    effect_batch *batch = self->batch;
    const engine_observer *observer = &batch->engine->options.observer;
    if (observer->mutating != NULL && batch->item->object != NULL)
        observer->mutating(observer->data, &batch->item->object->summary, self->description);
    batch->outcome.changed_nothing = false;
    if (batch->engine->options.fencing == FENCING_READ_ONLY) {
        batch->item->is_stopped = true;
        return;
    }
    if (fails_unconnected(self))
        return;
    batch->in_flight++;
    batch->engine->stats.mutations++;
    self->service->mutate(self->service, self->request.body, (completion){on_mutated, self});
}

static void send_effect(effect *self)
{
    if (self->type == EFFECT_EVENT) {
        self->batch->engine->stats.writes++;
        self->request.metadata_suffices = true;
        store_send(self->cache->objects, &self->request, UNHEEDED);
        return;
    }
    log_line(self->request.verb == STORE_PATCH_STATUS ? LEVEL_DEBUG : LEVEL_INFO,
             self->batch->title, "%s", self->description);
    if (self->type == EFFECT_MUTATION) {
        send_mutation(self);
        return;
    }
    if (self->after != NULL)
        self->version = self->after->version;
    if (self->guarded)
        tree_set(self->request.body, "metadata.resourceVersion",
                 json_sprintf("%" G_GUINT64_FORMAT, self->version));
    self->request.metadata_suffices = self->reply_key == NULL;
    send_to_store(self, &self->request, on_written);
}

void effect_batch_start(queue_item *item, GPtrArray *effects)
{
    const summary *object = &item->object->summary;
    effect_batch *self = g_new(effect_batch, 1);
    *self = (effect_batch){
        .in_engine = {.data = item},
        .engine = item->engine,
        .item = item,
        .title = object_title(object->kind, object->namespace, object->name),
        .effects = effects,
        .unknown_outcomes = g_ptr_array_new(),
        .barriers = g_ptr_array_new(),
        .outcome = {.changed_nothing = true, .only_status = true},
    };
    array_each(effect, each, effects) {
        each->batch = self;
        self->outcome.only_status &= each->is_own_status || each->type == EFFECT_EVENT;
    }
    g_queue_push_tail_link(&item->engine->batches, &self->in_engine);
    item->batch = self;
    advance(self);
}

writes_under_way effect_batch_writes(const effect_batch *self)
{
    writes_under_way writes = {0};
    array_each(const effect, each, self->effects) {
        writes.creates += each->type == EFFECT_STORE && each->request.verb == STORE_CREATE;
        writes.deletes += each->type == EFFECT_STORE && each->request.verb == STORE_DELETE;
        writes.mutations += each->type == EFFECT_MUTATION;
    }
    return writes;
}
