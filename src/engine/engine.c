/* Wires tables, queries and tasks together. */
#include "engine/internal.h"

#define SWEEP_PERIOD MINUTES(1)

void engine_publish(void *self, topic changed)
{
    const bucket *subscribers = multimap_get(((engine *)self)->subscribers, changed);
    for (guint i = 0; i < subscribers->count; i++)
        task_wake(subscribers->items[i]);
}

bool engine_has_subscribers(void *self, topic wanted)
{
    return multimap_get(((engine *)self)->subscribers, wanted)->count > 0;
}

service *engine_service(const engine *self, const char *name)
{
    for (service *const *each = self->options.services; each != NULL && *each != NULL; each++) {
        if (g_str_equal((*each)->name, name))
            return *each;
    }
    g_error("a controller runs without its service, %s", name);
}

const controller *controller_of(const engine *self, const api_kind *kind)
{
    array_each(const controller, each, self->controllers) {
        if (each->kind == kind)
            return each;
    }
    return NULL;
}

static void wake_object(engine *self, entry *object)
{
    const controller *by = object->task == NULL ? controller_of(self, object->summary.kind) : NULL;
    if (by != NULL)
        object->task = task_new(self, object, by);
    if (object->task != NULL)
        task_wake(object->task);
}

static void on_changed(void *data, entry *object, const json_t *tree, bool gone)
{
    engine *self = data;
    if (tree != NULL && object->table->site == self->home) {
        if (gone)
            g_clear_pointer(&object->task, task_free);
        else if (!object->table->listing || object->table->was_synced)
            wake_object(self, object);
        if (self->options.observer.changed != NULL)
            self->options.observer.changed(self->options.observer.data, object->summary.kind, tree,
                                           gone);
    }
    barriers_check(self, object);
}

static void start_tasks(engine *self, const table *source)
{
    g_autoptr(GPtrArray) all = table_entries(source);
    array_each(entry, object, all) {
        if (object->task == NULL)
            wake_object(self, object);
    }
}

static void on_synced(void *data, table *source)
{
    engine *self = data;
    if (source->site == self->home && controller_of(self, source->kind) != NULL)
        start_tasks(self, source);
    barriers_check_table(self, source, false);
}

table_listener engine_listener(engine *self)
{
    return (table_listener){engine_publish, on_changed, on_synced, self};
}

void engine_close_site(engine *self, site *place)
{
    for (guint i = 0; i < place->tables->len; i++)
        barriers_check_table(self, place->tables->pdata[i], true);
    site_close(place);
}

void engine_add_controller(engine *self, const controller *added)
{
    g_assert(controller_of(self, added->kind) == NULL);
    g_ptr_array_add(self->controllers, (void *)added);
    start_tasks(self, site_table(self->home, added->kind));
}

static void sweep(void *data)
{
    engine *self = data;
    site_sweep(self->home);
    workloads_sweep(self);
    self->sweep = loop_after(self->options.events, SWEEP_PERIOD, sweep, self);
}

engine *engine_new(const engine_options *options)
{
    if (options->standalone)
        tables_keep_many_trees();
    engine *self = g_new(engine, 1);
    *self = (engine){
        .options = *options,
        .controllers = g_ptr_array_new(),
        .queries = queries_new(options->events,
                               (query_listener){engine_publish, engine_has_subscribers, self}),
        .subscribers = multimap_new(),
        .barriers = multimap_new(),
        .workloads = workloads_new(),
        .shared_sites = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)site_close),
        .sweep = loop_after(options->events, SWEEP_PERIOD, sweep, self),
    };
    self->home =
        site_new(options->objects, false, options->namespace, self->queries, engine_listener(self));
    for (const controller *const *each = options->controllers; *each != NULL; each++) {
        self->is_fenced |= (*each)->keeps_fence && options->fencing != FENCING_OFF;
        if ((*each)->keeps_fence || options->fencing != FENCING_CHECK_ONLY)
            engine_add_controller(self, *each);
    }
    return self;
}

static void each_task(const engine *self, void (*visit)(task *, void *), void *data)
{
    array_each(const controller, by, self->controllers) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, site_find_table(self->home, by->kind)->entries);
        for (void *object; g_hash_table_iter_next(&each, &object, NULL);) {
            if (((entry *)object)->task != NULL)
                visit(((entry *)object)->task, data);
        }
    }
}

static void free_task(task *ended, void *data G_GNUC_UNUSED)
{
    ended->subscription_count = 0; /* All subscriptions go at once. */
    task_free(ended);
}

void engine_free(engine *self)
{
    if (self == NULL)
        return;
    while (self->runs.head != NULL) {
        task *owner = run_task(self->runs.head->data);
        run_abandon(g_steal_pointer(&owner->run));
        if (owner->object == NULL)
            task_free(owner);
    }
    each_task(self, free_task, NULL);

    g_hash_table_unref(self->workloads);
    g_hash_table_unref(self->shared_sites);
    site_close(self->home);
    queries_free(self->queries);

    loop_cancel(self->options.events, &self->turn);
    loop_cancel(self->options.events, &self->lull);
    loop_cancel(self->options.events, &self->pause);
    loop_cancel(self->options.events, &self->sweep);
    multimap_free(self->subscribers);
    multimap_free(self->barriers);
    g_ptr_array_unref(self->controllers);
    g_free(self);
}

engine_stats engine_get_stats(const engine *self)
{
    engine_stats stats = self->stats;
    stats.reads = queries_reads(self->queries);
    stats.synced = true;
    array_each(const controller, by, self->controllers)
        stats.synced &= site_find_table(self->home, by->kind)->was_synced;
    stats.quiet = stats.synced && self->active == 0;
    return stats;
}

typedef struct {
    void (*visit)(void *data, const summary *object, verdict last);
    void *data;
} verdict_visitor;

static void visit_unsettled(task *each, void *data)
{
    const verdict_visitor *visitor = data;
    if (each->last.state == VERDICT_WAITING || each->last.state == VERDICT_FAILED)
        visitor->visit(visitor->data, &each->object->summary, each->last);
}

void engine_each_unsettled(const engine *self,
                           void (*visit)(void *data, const summary *object, verdict last),
                           void *data)
{
    each_task(self, visit_unsettled, &(verdict_visitor){visit, data});
}
