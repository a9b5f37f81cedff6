#include "engine/query.h"

#include "engine/internal.h"

struct queries {
    engine *engine;
    loop *events;
    GHashTable *all;        /* By service and request. */
    multimap *by_watch_key; /* Subjects and causes. */
};

struct query {
    queries *owner; /* NULL once dropped with a read under way. */
    service *source;
    json_t *request;
    guint hash;
    GArray *watch_keys;
    GArray *periods; /* Each has its own watch key, to find the shortest still in use. */

    query_result latest;
    int failures;
    bool reading, is_read_outdated, refresh_wanted;
    instant sent;
    timer *alarm;
    GTimeSpan alarm_at;
};

query_result query_result_copy(query_result result)
{
    return (query_result){
        .value = json_incref(result.value), .error = error_copy(result.error), .when = result.when};
}

void query_result_clear(query_result *result)
{
    json_decref(result->value);
    g_clear_error((GError **)&result->error);
    *result = (query_result){0};
}

static void free_query(query *entry)
{
    query_result_clear(&entry->latest);
    json_decref(entry->request);
    g_array_unref(entry->watch_keys);
    g_array_unref(entry->periods);
    g_free(entry);
}

static void drop_query(void *data)
{
    query *entry = data;
    queries *self = g_steal_pointer(&entry->owner);
    loop_cancel(self->events, &entry->alarm);
    for (guint i = 0; i < entry->watch_keys->len; i++)
        multimap_remove(self->by_watch_key, g_array_index(entry->watch_keys, watch_key, i), entry);
    if (!entry->reading)
        free_query(entry);
}

static watch_key subscription_of(const query *entry, GTimeSpan period)
{
    return watch_key_of(entry, period, NULL, NULL);
}

static void publish(const query *entry)
{
    for (guint i = 0; i < entry->periods->len; i++)
        engine_publish(entry->owner->engine,
                       subscription_of(entry, g_array_index(entry->periods, GTimeSpan, i)));
}

/* 0 when nobody subscribes. */
static GTimeSpan shortest_period(const query *entry)
{
    GTimeSpan shortest = 0;
    for (guint i = 0; i < entry->periods->len; i++) {
        GTimeSpan period = g_array_index(entry->periods, GTimeSpan, i);
        if ((shortest == 0 || period < shortest) &&
            engine_has_subscribers(entry->owner->engine, subscription_of(entry, period)))
            shortest = period;
    }
    return shortest;
}

static void start_read(query *entry);
static void on_alarm(void *data);

static GTimeSpan time_into_period(const query *entry, GTimeSpan at, GTimeSpan period)
{
    return (at + entry->source->offset) % period;
}

/* One service's queries come due together, so that it can batch them. */
static GTimeSpan next_period(const query *entry, GTimeSpan period)
{
    GTimeSpan now = loop_uptime(entry->owner->events);
    return now + period - time_into_period(entry, now, period);
}

static void set_alarm(query *entry, GTimeSpan at)
{
    loop *events = entry->owner->events;
    if (entry->alarm != NULL && entry->alarm_at <= at)
        return;
    entry->alarm_at = at;
    loop_schedule(events, &entry->alarm, MAX(at - loop_uptime(events), 0), on_alarm, entry);
}

/* An alarm that is not at the start of a period was set for a subscriber that has since left. */
static void on_alarm(void *data)
{
    query *entry = data;
    GTimeSpan period = shortest_period(entry);
    if (period == 0)
        g_hash_table_remove(entry->owner->all, entry);
    else if (entry->failures == 0 && !entry->refresh_wanted &&
             time_into_period(entry, entry->alarm_at, period) != 0)
        set_alarm(entry, next_period(entry, period));
    else if (!entry->reading)
        start_read(entry);
}

static bool is_same_result(query_result old, const json_t *value, const GError *error)
{
    if (error != NULL) /* Messages can hold request IDs. */
        return old.error != NULL && old.error->code == error->code;
    return tree_equal(old.value, value);
}

static void on_result(void *data, json_t *result, const GError *error)
{
    query *entry = data;
    entry->reading = false;
    if (entry->owner == NULL) {
        free_query(entry);
        return;
    }
    if (entry->is_read_outdated) {
        start_read(entry);
        return;
    }

    json_t *value = result != NULL ? result : json_null();
    if (!is_same_result(entry->latest, value, error)) {
        query_result_clear(&entry->latest);
        entry->latest = query_result_copy(
            (query_result){.value = error == NULL ? value : NULL, .error = error});
        publish(entry);
    }
    entry->latest.when = entry->sent;
    entry->failures = error != NULL ? entry->failures + 1 : 0;

    GTimeSpan now = loop_uptime(entry->owner->events), period = shortest_period(entry);
    set_alarm(entry, next_period(entry, period != 0 ? period : SECONDS(10)));
    if (error != NULL)
        set_alarm(entry, now + backoff_after(entry->failures, SECONDS(1), G_TIME_SPAN_HOUR));
    if (entry->refresh_wanted)
        set_alarm(entry, now + MILLISECONDS(50));
}

static void start_read(query *entry)
{
    loop_cancel(entry->owner->events, &entry->alarm);
    entry->reading = true;
    entry->is_read_outdated = entry->refresh_wanted = false;
    entry->sent = loop_now(entry->owner->events);
    entry->owner->engine->stats.reads++;
    entry->source->read(entry->source, entry->request, (completion){on_result, entry});
}

/* For arrays of watch keys and of periods, which are both 64 bits wide. */
static bool add_once(GArray *array, guint64 value)
{
    for (guint i = 0; i < array->len; i++) {
        if (g_array_index(array, guint64, i) == value)
            return false;
    }
    g_array_append_val(array, value);
    return true;
}

static bool file_under(query *entry, watch_key key)
{
    bool is_new = add_once(entry->watch_keys, key);
    if (is_new)
        multimap_add(entry->owner->by_watch_key, key, entry);
    return is_new;
}

query *queries_request(queries *self, service *source, json_t *request, watch_key subject,
                       GTimeSpan period, watch_key *subscription)
{
    query wanted = {self, source, request, tree_hash(request)};
    query *entry = g_hash_table_lookup(self->all, &wanted);
    if (entry == NULL) {
        entry = g_memdup2(&wanted, sizeof wanted);
        entry->request = tree_copy(request);
        entry->watch_keys = g_array_new(false, false, sizeof(watch_key));
        entry->periods = g_array_new(false, false, sizeof(GTimeSpan));
        g_hash_table_add(self->all, entry);
    }
    file_under(entry, subject);
    add_once(entry->periods, (guint64)period);
    *subscription = subscription_of(entry, period);

    if (entry->reading)
        return entry;
    if (entry->latest.when == 0)
        start_read(entry);
    else
        set_alarm(entry, next_period(entry, period));
    return entry;
}

query_result query_latest_result(const query *entry)
{
    return entry->latest;
}

/* Waits a little, so that a burst of causes makes one read. */
static void refresh(query *entry)
{
    entry->refresh_wanted = true;
    if (!entry->reading)
        set_alarm(entry, loop_uptime(entry->owner->events) + MILLISECONDS(10));
}

void query_link(query *entry, watch_key cause)
{
    /* The cause may have come between the read and now. */
    if (file_under(entry, cause))
        refresh(entry);
}

bool queries_linked(const queries *self, watch_key cause)
{
    return multimap_get(self->by_watch_key, cause)->count > 0;
}

void queries_refresh(queries *self, watch_key cause)
{
    const bucket *linked = multimap_get(self->by_watch_key, cause);
    for (guint i = 0; i < linked->count; i++)
        refresh(linked->items[i]);
}

static void outdate(query *entry)
{
    entry->is_read_outdated = entry->reading;
    query_result_clear(&entry->latest);
    publish(entry);
}

void queries_outdate(queries *self, watch_key subject)
{
    const bucket *related = multimap_get(self->by_watch_key, subject);
    for (guint i = 0; i < related->count; i++)
        outdate(related->items[i]);
}

void queries_outdate_service(queries *self, const service *source)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->all);
    for (void *entry; g_hash_table_iter_next(&each, &entry, NULL);) {
        if (((const query *)entry)->source == source)
            outdate(entry);
    }
}

static gboolean is_of_service(void *key G_GNUC_UNUSED, void *entry, void *source)
{
    return ((const query *)entry)->source == source;
}

void queries_drop_service(queries *self, const service *source)
{
    g_hash_table_foreach_remove(self->all, is_of_service, (void *)source);
}

static guint hash_query(const void *entry)
{
    return ((const query *)entry)->hash;
}

static gboolean same_query(const void *a, const void *b)
{
    const query *first = a, *second = b;
    return first->source == second->source && tree_equal(first->request, second->request);
}

queries *queries_new(engine *owner)
{
    queries *self = g_new(queries, 1);
    *self = (queries){.engine = owner,
                      .events = owner->options.events,
                      .all = g_hash_table_new_full(hash_query, same_query, drop_query, NULL),
                      .by_watch_key = multimap_new()};
    return self;
}

void queries_free(queries *self)
{
    g_hash_table_unref(self->all);
    multimap_free(self->by_watch_key);
    g_free(self);
}
