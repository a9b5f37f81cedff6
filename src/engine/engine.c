/* Connects informers and queries to the work queue. */
#include "engine/internal.h"

#define SWEEP_PERIOD MINUTES(1)

void engine_publish(engine *self, watch_key changed)
{
    const bucket *subscribers = multimap_get(self->subscribers, changed);
    for (guint i = 0; i < subscribers->count; i++)
        queue_item_wake(subscribers->items[i]);
}

bool engine_has_subscribers(const engine *self, watch_key wanted)
{
    return multimap_get(self->subscribers, wanted)->count > 0;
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

static void wake_object(engine *self, cache_entry *object)
{
    const controller *by = object->item == NULL ? controller_of(self, object->summary.kind) : NULL;
    if (by != NULL)
        object->item = queue_item_new(self, object, by);
    if (object->item != NULL)
        queue_item_wake(object->item);
}

void engine_note_change(engine *self, cache_entry *object, const json_t *tree, bool gone)
{
    if (tree != NULL && object->informer->cache == self->home) {
        if (gone)
            g_clear_pointer(&object->item, queue_item_free);
        else if (!object->informer->listing || object->informer->was_synced)
            wake_object(self, object);
        if (self->options.observer.changed != NULL)
            self->options.observer.changed(self->options.observer.data, object->summary.kind, tree,
                                           gone);
    }
    barriers_check(self, object);
}

static void start_items(engine *self, const informer *source)
{
    g_autoptr(GPtrArray) all = informer_entries(source);
    array_each(cache_entry, object, all) {
        if (object->item == NULL)
            wake_object(self, object);
    }
}

void engine_note_synced(engine *self, const informer *source)
{
    if (source->cache == self->home && controller_of(self, source->kind) != NULL)
        start_items(self, source);
    barriers_check_informer(self, source, false);
}

void engine_close_cache(engine *self, cluster_cache *cache)
{
    array_each(const informer, source, cache->informers)
        barriers_check_informer(self, source, true);
    cluster_cache_close(cache);
}

void engine_add_controller(engine *self, const controller *added)
{
    g_assert(controller_of(self, added->kind) == NULL);
    g_ptr_array_add(self->controllers, (void *)added);
    start_items(self, cluster_cache_informer(self->home, added->kind));
}

static void sweep(void *data)
{
    engine *self = data;
    cluster_cache_sweep(self->home);
    workloads_sweep(self);
    self->sweep = loop_after(self->options.events, SWEEP_PERIOD, sweep, self);
}

engine *engine_new(const engine_options *options)
{
    if (options->standalone || options->rehearse != NULL)
        informers_keep_many_trees();
    engine *self = g_new(engine, 1);
    *self = (engine){
        .options = *options,
        .controllers = g_ptr_array_new(),
        .subscribers = multimap_new(),
        .barriers = multimap_new(),
        .workloads = workloads_new(),
        .removals = json_object(),
        .shared_caches =
            g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)cluster_cache_close),
        .sweep = loop_after(options->events, SWEEP_PERIOD, sweep, self),
    };
    self->queries = queries_new(self);
    self->home = cluster_cache_new(self, options->objects, options->namespace);
    for (const controller *const *each = options->controllers; *each != NULL; each++) {
        self->is_fenced |= (*each)->keeps_fence;
        if ((*each)->keeps_fence || options->fencing != FENCING_READ_ONLY)
            engine_add_controller(self, *each);
    }
    return self;
}

/* A new array, in no particular order. */
static GPtrArray *items_of(const engine *self)
{
    GPtrArray *items = g_ptr_array_new();
    array_each(const controller, by, self->controllers) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, cluster_cache_find_informer(self->home, by->kind)->entries);
        for (void *object; g_hash_table_iter_next(&each, &object, NULL);) {
            if (((cache_entry *)object)->item != NULL)
                g_ptr_array_add(items, ((cache_entry *)object)->item);
        }
    }
    return items;
}

void engine_free(engine *self)
{
    if (self == NULL)
        return;
    while (self->batches.head != NULL) {
        queue_item *item = self->batches.head->data;
        effect_batch_abandon(g_steal_pointer(&item->batch));
        if (item->object == NULL)
            queue_item_free(item);
    }
    g_autoptr(GPtrArray) items = items_of(self);
    array_each(queue_item, item, items) {
        item->subscription_count = 0; /* All subscriptions go at once. */
        queue_item_free(item);
    }

    g_hash_table_unref(self->workloads);
    g_hash_table_unref(self->shared_caches);
    cluster_cache_close(self->home);
    queries_free(self->queries);

    loop_cancel(self->options.events, &self->turn);
    loop_cancel(self->options.events, &self->lull);
    loop_cancel(self->options.events, &self->pause);
    loop_cancel(self->options.events, &self->sweep);
    multimap_free(self->subscribers);
    multimap_free(self->barriers);
    json_decref(self->removals);
    g_free(self->exceeded_limit);
    g_ptr_array_unref(self->controllers);
    g_free(self);
}

engine_stats engine_get_stats(const engine *self)
{
    engine_stats stats = self->stats;
    stats.synced = true;
    array_each(const controller, by, self->controllers)
        stats.synced &= cluster_cache_find_informer(self->home, by->kind)->was_synced;
    stats.quiet = stats.synced && self->active == 0;
    return stats;
}

void engine_each_unsettled(const engine *self,
                           void (*visit)(void *data, const summary *object, reconcile_result last),
                           void *data)
{
    g_autoptr(GPtrArray) items = items_of(self);
    array_each(const queue_item, item, items) {
        if (item->last.state == RESULT_WAITING || item->last.state == RESULT_FAILED)
            visit(data, &item->object->summary, item->last);
    }
}
