#include "engine/query.h"

struct queries {
    loop *events;
    query_listener listener;
    GHashTable *all;        /* By service and request. */
    multimap *by_watch_key; /* Subjects and causes. */
    guint64 reads;
};

struct query {
    queries *owner; /* NULL once dropped with a read under way. */
    service *source;
    json_t *request;
    guint hash;
    GArray *watch_keys;
    GArray *periods; /* Subscribers are told apart by theirs, so the shortest is always known. */

    query_result latest;
    int failures;
    bool reading, overtaken, refresh_wanted;
    instant sent;
    timer *alarm;
    GTimeSpan alarm_at;
};

static void clear_result(query *asked)
{
    json_decref(asked->latest.value);
    if (asked->latest.error != NULL)
        g_error_free((GError *)asked->latest.error);
    asked->latest = (query_result){0};
}

static void free_query(query *asked)
{
    clear_result(asked);
    json_decref(asked->request);
    g_array_unref(asked->watch_keys);
    g_array_unref(asked->periods);
    g_free(asked);
}

static void drop_query(void *data)
{
    query *asked = data;
    queries *self = g_steal_pointer(&asked->owner);
    loop_cancel(self->events, &asked->alarm);
    for (guint i = 0; i < asked->watch_keys->len; i++)
        multimap_remove(self->by_watch_key, g_array_index(asked->watch_keys, watch_key, i), asked);
    if (!asked->reading)
        free_query(asked);
}

static watch_key subscription_of(const query *asked, GTimeSpan period)
{
    return watch_key_of(asked, period, NULL, NULL);
}

static void publish(const query *asked)
{
    query_listener listener = asked->owner->listener;
    for (guint i = 0; i < asked->periods->len; i++)
        listener.publish(listener.data,
                         subscription_of(asked, g_array_index(asked->periods, GTimeSpan, i)));
}

/* 0 when nobody subscribes. */
static GTimeSpan shortest_period(const query *asked)
{
    query_listener listener = asked->owner->listener;
    GTimeSpan shortest = 0;
    for (guint i = 0; i < asked->periods->len; i++) {
        GTimeSpan period = g_array_index(asked->periods, GTimeSpan, i);
        if ((shortest == 0 || period < shortest) &&
            listener.has_subscribers(listener.data, subscription_of(asked, period)))
            shortest = period;
    }
    return shortest;
}

static void start_read(query *asked);
static void on_alarm(void *data);

static GTimeSpan next_multiple(const query *asked, GTimeSpan period)
{
    return (loop_uptime(asked->owner->events) / period + 1) * period;
}

static void set_alarm(query *asked, GTimeSpan at)
{
    loop *events = asked->owner->events;
    if (asked->alarm != NULL && asked->alarm_at <= at)
        return;
    loop_cancel(events, &asked->alarm);
    asked->alarm_at = at;
    asked->alarm = loop_after(events, MAX(at - loop_uptime(events), 0), on_alarm, asked);
}

static void on_alarm(void *data)
{
    query *asked = data;
    asked->alarm = NULL;
    GTimeSpan period = shortest_period(asked);
    if (period == 0)
        g_hash_table_remove(asked->owner->all, asked);
    else if (asked->failures == 0 && !asked->refresh_wanted &&
             asked->alarm_at % period != 0) /* Set for a subscriber that has since left. */
        set_alarm(asked, next_multiple(asked, period));
    else if (!asked->reading)
        start_read(asked);
}

static bool is_same_result(query_result old, const json_t *value, const GError *error)
{
    if (error != NULL) /* Messages can hold request IDs. */
        return old.error != NULL && old.error->code == error->code;
    return tree_equal(old.value, value);
}

static void on_result(void *data, json_t *result, const GError *error)
{
    query *asked = data;
    asked->reading = false;
    if (asked->owner == NULL) {
        free_query(asked);
        return;
    }
    if (asked->overtaken) {
        start_read(asked);
        return;
    }

    json_t *value = result != NULL ? result : json_null();
    if (!is_same_result(asked->latest, value, error)) {
        clear_result(asked);
        asked->latest = error != NULL ? (query_result){.error = g_error_copy(error)}
                                      : (query_result){.value = json_incref(value)};
        publish(asked);
    }
    asked->latest.when = asked->sent;
    asked->failures = error != NULL ? asked->failures + 1 : 0;

    GTimeSpan now = loop_uptime(asked->owner->events), period = shortest_period(asked);
    set_alarm(asked, next_multiple(asked, period != 0 ? period : SECONDS(10)));
    if (error != NULL)
        set_alarm(asked, now + backoff_after(asked->failures, SECONDS(1), G_TIME_SPAN_HOUR));
    if (asked->refresh_wanted)
        set_alarm(asked, now + MILLISECONDS(50));
}

static void start_read(query *asked)
{
    loop_cancel(asked->owner->events, &asked->alarm);
    asked->reading = true;
    asked->overtaken = asked->refresh_wanted = false;
    asked->sent = loop_now(asked->owner->events);
    asked->owner->reads++;
    asked->source->read(asked->source, asked->request, (completion){on_result, asked});
}

/* For arrays of topics and of periods, which are both 64 bits wide. */
static bool add_once(GArray *array, guint64 value)
{
    for (guint i = 0; i < array->len; i++) {
        if (g_array_index(array, guint64, i) == value)
            return false;
    }
    g_array_append_val(array, value);
    return true;
}

static bool file_under(query *asked, watch_key key)
{
    bool is_new = add_once(asked->watch_keys, key);
    if (is_new)
        multimap_add(asked->owner->by_watch_key, key, asked);
    return is_new;
}

query *queries_request(queries *self, service *source, json_t *request, watch_key subject,
                       GTimeSpan period, watch_key *subscription)
{
    query wanted = {self, source, request, tree_hash(request)};
    query *asked = g_hash_table_lookup(self->all, &wanted);
    if (asked == NULL) {
        asked = g_memdup2(&wanted, sizeof wanted);
        asked->request = tree_copy(request);
        asked->watch_keys = g_array_new(false, false, sizeof(watch_key));
        asked->periods = g_array_new(false, false, sizeof(GTimeSpan));
        g_hash_table_add(self->all, asked);
    }
    file_under(asked, subject);
    add_once(asked->periods, (guint64)period);
    *subscription = subscription_of(asked, period);

    if (asked->reading)
        return asked;
    if (asked->latest.when == 0)
        start_read(asked);
    else
        set_alarm(asked, next_multiple(asked, period));
    return asked;
}

query_result query_latest_result(const query *asked)
{
    return asked->latest;
}

/* After a short wait, so that a burst of causes makes one read. */
static void refresh(query *asked)
{
    asked->refresh_wanted = true;
    if (!asked->reading)
        set_alarm(asked, loop_uptime(asked->owner->events) + MILLISECONDS(10));
}

void query_link(query *asked, watch_key cause)
{
    /* The cause may have come between the read and now. */
    if (file_under(asked, cause))
        refresh(asked);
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

static void outdate(query *asked)
{
    asked->overtaken = asked->reading;
    clear_result(asked);
    publish(asked);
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
    for (void *asked; g_hash_table_iter_next(&each, &asked, NULL);) {
        if (((const query *)asked)->source == source)
            outdate(asked);
    }
}

static gboolean is_of_service(void *key G_GNUC_UNUSED, void *asked, void *source)
{
    return ((const query *)asked)->source == source;
}

void queries_drop_service(queries *self, const service *source)
{
    g_hash_table_foreach_remove(self->all, is_of_service, (void *)source);
}

loop *queries_loop(const queries *self)
{
    return self->events;
}

guint64 queries_reads(const queries *self)
{
    return self->reads;
}

static guint hash_query(const void *asked)
{
    return ((const query *)asked)->hash;
}

static gboolean same_query(const void *a, const void *b)
{
    const query *first = a, *second = b;
    return first->source == second->source && tree_equal(first->request, second->request);
}

queries *queries_new(loop *events, query_listener listener)
{
    queries *self = g_new(queries, 1);
    *self =
        (queries){events, listener, g_hash_table_new_full(hash_query, same_query, drop_query, NULL),
                  multimap_new()};
    return self;
}

void queries_free(queries *self)
{
    g_hash_table_unref(self->all);
    multimap_free(self->by_watch_key);
    g_free(self);
}
