/* Carries out the effects of one pass: in order, settling every doubt, and behind the barrier. */
#include "base/log.h"
#include "engine/internal.h"

enum {
    CREATE_ATTEMPTS = 4
};

struct run {
    GList in_engine;
    engine *engine; /* NULL once abandoned. */
    task *task;
    char *title;
    GPtrArray *effects;
    guint next;
    guint in_flight;   /* Completions that are still to come. */
    GPtrArray *doubts; /* Effects whose live read is to be tried again. */
    GPtrArray *barriers;
    timer *alarm;
    instant sent;
    run_outcome outcome;
};

void effect_free(void *data)
{
    effect *self = data;
    site_unref(self->site);
    json_decref(self->request.body);
    g_free((char *)self->request.namespace);
    g_free((char *)self->request.name);
    g_free((char *)self->request.uid);
    g_free((char *)self->reply_key);
    g_free((char *)self->description);
    g_clear_error(&self->error);
    g_free(self);
}

static void free_run(run *self)
{
    g_ptr_array_unref(self->effects);
    g_ptr_array_unref(self->doubts);
    g_ptr_array_unref(self->barriers);
    g_free(self->title);
    g_free(self);
}

void run_abandon(run *self)
{
    engine *owner = g_steal_pointer(&self->engine);
    g_queue_unlink(&owner->runs, &self->in_engine);
    loop_cancel(owner->options.events, &self->alarm);
    for (guint i = 0; i < self->barriers->len; i++)
        barrier_free(self->barriers->pdata[i]);
    if (self->in_flight == 0)
        free_run(self);
}

static void send_effect(effect *self);
static void look_up(effect *self);

static void advance(run *self)
{
    while (self->in_flight == 0 && self->doubts->len == 0 && self->outcome.failed == NULL &&
           self->next < self->effects->len) {
        guint batch = ((effect *)self->effects->pdata[self->next])->batch;
        self->sent = loop_now(self->engine->options.events);
        while (self->next < self->effects->len &&
               ((effect *)self->effects->pdata[self->next])->batch == batch)
            send_effect(self->effects->pdata[self->next++]);
    }
    if (self->in_flight > 0 || self->doubts->len > 0 || self->barriers->len > 0)
        return;

    g_autoptr(GPtrArray) effects G_GNUC_UNUSED =
        g_ptr_array_ref(self->effects); /* For `outcome`. */
    task *owner = self->task;
    run_outcome outcome = self->outcome;
    run_abandon(self);
    task_run_ended(owner, outcome);
}

void run_barrier_lifted(run *self, barrier *lifted)
{
    g_ptr_array_remove_fast(self->barriers, lifted);
    barrier_free(lifted);
    advance(self);
}

static void expect(const effect *self, expectation expected)
{
    if (self->site->objects == NULL)
        return;
    const store_request *request = &self->request;
    expected.table = site_find_table(self->site, request->kind);
    expected.namespace = request->namespace;
    expected.name = request->name;
    barrier *raised =
        expected.table != NULL ? barrier_raise(self->run->engine, self->run, expected) : NULL;
    if (raised != NULL)
        g_ptr_array_add(self->run->barriers, raised);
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
    run *owner = self->run;
    if (self->reply_key != NULL) {
        json_t *value = result != NULL ? result : json_null();
        task_keep_reply(owner->task, self->reply_key,
                        (answer){error == NULL ? value : NULL, error, owner->sent});
    }
    if (error == NULL)
        return;
    owner->outcome.changed_nothing = false;
    owner->engine->stats.failed_writes += self->type == EFFECT_STORE;
    log_line(was_stale || self->tolerant ? LEVEL_DEBUG : LEVEL_WARNING, owner->title, "%s: %s",
             self->description, error->message);
    if (self->tolerant || (owner->outcome.failed != NULL && was_stale))
        return;
    if (self->error != error) {
        g_clear_error(&self->error);
        self->error = g_error_copy(error);
    }
    owner->outcome.failed = self;
    owner->outcome.was_stale = was_stale;
}

/* False when the run has been abandoned, and perhaps freed. */
static bool arrive(effect *self)
{
    run *owner = self->run;
    owner->in_flight--;
    if (owner->engine == NULL) {
        if (owner->in_flight == 0)
            free_run(owner);
        return false;
    }
    if (self->type == EFFECT_STORE)
        engine_note_reply(owner->engine, self->site);
    return true;
}

static void send_to_store(effect *self, const store_request *request,
                          void (*done)(void *, json_t *, const GError *))
{
    engine *owner = self->run->engine;
    if (self->site->objects == NULL) {
        g_autoptr(GError) error = NULL;
        fail(&error, ERROR_CANCELLED, "the connection to the cluster was replaced");
        record_outcome(self, NULL, error, true);
        return;
    }
    self->run->in_flight++;
    engine_note_request(owner, self->site);
    owner->stats.writes += request->verb != STORE_GET;
    store_send(self->site->objects, request, (completion){done, self});
}

static void retry_doubts(void *data)
{
    run *self = data;
    self->alarm = NULL;
    while (self->doubts->len > 0) {
        effect *doubted = g_ptr_array_steal_index(self->doubts, 0);
        if (doubted->error == NULL)
            send_effect(doubted);
        else
            look_up(doubted);
    }
    advance(self);
}

static void try_later(effect *self)
{
    run *owner = self->run;
    g_ptr_array_add(owner->doubts, self);
    GTimeSpan delay = backoff_after(++self->attempts, MILLISECONDS(250), SECONDS(15));
    if (owner->alarm == NULL)
        owner->alarm = loop_after(owner->engine->options.events, delay, retry_doubts, owner);
}

static void judge_doubt(effect *self, json_t *object)
{
    bool was_uncertain = error_is(self->error, ERROR_UNCERTAIN);
    bool is_create = self->request.verb == STORE_CREATE;
    if (object != NULL)
        expect_object(self, object);
    else if (!is_create)
        expect(self, (expectation){.uid = self->request.uid});

    if (is_create && was_uncertain && object == NULL && self->attempts + 1 < CREATE_ATTEMPTS) {
        /* Under the same name, in case the first try is still on its way. */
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
        judge_doubt(self, error == NULL ? object : NULL);
    else if (error_is(self->error, ERROR_UNCERTAIN) && self->site == self->run->engine->home &&
             !error_is(error, ERROR_NO_SUCH_KIND))
        try_later(self);
    else
        record_outcome(self, NULL, self->error, false);
    advance(self->run);
}

/* A live read says what became of a write, and what the cache must show before the next pass. */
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
        self->run->outcome.changed_nothing = false;
    self->version = object_version(result);
    /* While a busy server's watches lag, thousands of runs wait for their barriers. */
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
        queries_outdate(self->run->engine->queries,
                        site_subject(self->site, request->kind, request->namespace, request->name));

    bool is_in_doubt = error_is(error, ERROR_UNCERTAIN) || error_is(error, ERROR_CONFLICT) ||
                       error_is(error, ERROR_EXISTS) || error_is(error, ERROR_NOT_FOUND);
    if (error == NULL || (request->verb == STORE_DELETE && error_is(error, ERROR_NOT_FOUND))) {
        note_success(self, result);
    } else if (is_in_doubt && request->verb != STORE_EVICT) {
        self->error = g_error_copy(error);
        look_up(self);
    } else {
        record_outcome(self, NULL, error, error_is(error, ERROR_CANCELLED));
    }
    advance(self->run);
}

static void outdate_reads(const effect *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(self->outdates) && self->outdates[i] != 0; i++)
        queries_outdate(self->run->engine->queries, self->outdates[i]);
}

static void on_mutated(void *data, json_t *result, const GError *error)
{
    effect *self = data;
    if (!arrive(self))
        return;
    outdate_reads(self);
    record_outcome(self, result, error, false);
    advance(self->run);
}

static void send_mutation(effect *self)
{
    run *owner = self->run;
    const engine_observer *observer = &owner->engine->options.observer;
    if (observer->mutating != NULL && owner->task->object != NULL)
        observer->mutating(observer->data, &owner->task->object->summary, self->service->name,
                           self->action, self->description);
    owner->in_flight++;
    owner->outcome.changed_nothing = false;
    owner->engine->stats.mutations++;
    self->service->mutate(self->service, self->request.body, (completion){on_mutated, self});
}

static void send_effect(effect *self)
{
    if (self->type == EFFECT_EVENT) {
        self->run->engine->stats.writes++;
        self->request.metadata_suffices = true;
        store_send(self->site->objects, &self->request, UNHEEDED);
        return;
    }
    log_line(self->request.verb == STORE_PATCH_STATUS ? LEVEL_DEBUG : LEVEL_INFO, self->run->title,
             "%s", self->description);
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

void run_start(task *by, GPtrArray *effects)
{
    const summary *object = &by->object->summary;
    run *self = g_new(run, 1);
    *self = (run){
        .in_engine = {.data = self},
        .engine = by->engine,
        .task = by,
        .title = object_title(object->kind, object->namespace, object->name),
        .effects = effects,
        .doubts = g_ptr_array_new(),
        .barriers = g_ptr_array_new(),
        .outcome = {.changed_nothing = true, .only_status = true},
    };
    array_each(effect, each, effects) {
        each->run = self;
        self->outcome.only_status &= each->is_own_status || each->type == EFFECT_EVENT;
    }
    g_queue_push_tail_link(&by->engine->runs, &self->in_engine);
    by->run = self;
    advance(self);
}

task *run_task(const run *self)
{
    return self->task;
}

writes_under_way run_writes(const run *self)
{
    writes_under_way writes = {0};
    array_each(const effect, each, self->effects) {
        writes.creates += each->type == EFFECT_STORE && each->request.verb == STORE_CREATE;
        writes.deletes += each->type == EFFECT_STORE && each->request.verb == STORE_DELETE;
        writes.mutations += each->type == EFFECT_MUTATION;
    }
    return writes;
}
