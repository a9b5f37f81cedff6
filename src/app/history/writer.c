#include "app/history/writer.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "base/log.h"
#include "store/call.h"

#define PATIENCE SECONDS(2) /* For each write at the end, within the grace of an interruption. */

/* Appending to one series: read the open page, copy it if it is full, and write it. */
typedef struct {
    history_writer *owner;
    history_series series;
    GPtrArray *waiting; /* Lines, oldest first. */
    timer *next_try;
    int failures;
    bool is_uncertain;     /* The first lines may have been written already, */
    gint64 uncertain_page; /* to the page with this number. */

    /* Of the attempt that is under way. */
    arena *memory;
    json_t *stored; /* The open page's ConfigMap, or NULL if there is none. */
    history_page page;
    guint sent;    /* How many of the waiting lines. */
    bool has_more; /* They did not all fit into the page. */
} appender;

/* It is reference-counted, as each request may outlast its closing. */
struct history_writer {
    loop *events;
    store *objects;
    GTimeSpan delay, clock_ahead, last_success;
    bool is_closed;
    appender series[HISTORY_SERIES_COUNT];
};

static void clear_writer(void *data)
{
    history_writer *self = data;
    for (size_t i = 0; i < HISTORY_SERIES_COUNT; i++) {
        g_ptr_array_unref(self->series[i].waiting);
        arena_free(self->series[i].memory);
    }
}

static void send_request(appender *self, store_verb verb, const char *name, json_t *body,
                         void (*done)(void *, json_t *, const GError *))
{
    store_request request = {.verb = verb,
                             .kind = &config_map_kind,
                             .namespace = SYSTEM_NAMESPACE,
                             .name = name,
                             .body = arena_tree(self->memory, body),
                             .metadata_suffices = body != NULL};
    store_send(((history_writer *)g_rc_box_acquire(self->owner))->objects, &request,
               (completion){done, self});
}

/* Ends a request. False if the writer has been closed, and perhaps freed. */
static bool arrive(const appender *self)
{
    bool is_open = !self->owner->is_closed;
    g_rc_box_release_full(self->owner, clear_writer);
    return is_open;
}

static void begin_attempt(void *data);

static void end_attempt(appender *self, const GError *error)
{
    history_writer *owner = self->owner;
    bool lost_race = error_is(error, ERROR_CONFLICT) || error_is(error, ERROR_EXISTS);
    g_clear_pointer(&self->memory, arena_free);
    GTimeSpan delay = 0;
    if (error == NULL) {
        self->failures = 0;
        owner->last_success = loop_uptime(owner->events);
        delay = self->has_more || self->series == HISTORY_CHANGES ? 0 : owner->delay;
    } else if (lost_race) {
        delay = MILLISECONDS(loop_random(owner->events) % 100);
    } else {
        if (self->failures == 0)
            log_line(LEVEL_WARNING, NULL, "cannot record the history of %ss: %s",
                     history_limits_of[self->series].type, error->message);
        delay = backoff_after(++self->failures, SECONDS(5), MINUTES(5));
    }
    if (self->waiting->len > 0)
        loop_schedule(owner->events, &self->next_try, delay, begin_attempt, self);
}

static void on_written(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    appender *self = data;
    if (!arrive(self))
        return;
    self->is_uncertain = error != NULL && (self->is_uncertain || error_is(error, ERROR_UNCERTAIN));
    self->uncertain_page = self->page.number;
    if (error == NULL)
        g_ptr_array_remove_range(self->waiting, 0, self->sent);
    end_attempt(self, error);
}

static void write_open_page(appender *self)
{
    GPtrArray *lines = self->page.lines;
    self->sent = MIN(self->waiting->len, history_limits_of[self->series].page_length - lines->len);
    for (guint i = 0; i < self->sent; i++)
        g_ptr_array_add(lines, self->waiting->pdata[i]);
    self->has_more = self->sent < self->waiting->len;
    const char *name = history_open_page_name(self->memory, self->series);
    json_t *body = history_page_encode(&self->page, name);
    tree_set_string(body, "metadata.resourceVersion",
                    tree_string(self->stored, "metadata.resourceVersion"));
    send_request(self, self->stored != NULL ? STORE_PATCH : STORE_CREATE, name, body, on_written);
}

static void on_oldest_deleted(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    appender *self = data;
    if (!arrive(self))
        return;
    if (error != NULL && !error_is(error, ERROR_NOT_FOUND)) {
        end_attempt(self, error);
        return;
    }
    self->page.number++;
    self->page.lines = arena_list(self->memory);
    write_open_page(self);
}

/* A full page never changes, so another writer's copy is as good. */
static void on_copied(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    appender *self = data;
    if (!arrive(self))
        return;
    gint64 oldest = self->page.number - history_limits_of[self->series].pages_kept;
    if (error != NULL && !error_is(error, ERROR_EXISTS))
        end_attempt(self, error);
    else
        send_request(self, STORE_DELETE, history_full_page_name(self->memory, self->series, oldest),
                     NULL, on_oldest_deleted);
}

static void drop_lines_written(appender *self, GPtrArray *written)
{
    guint count = 0;
    while (
        written != NULL && count < self->waiting->len &&
        g_ptr_array_find_with_equal_func(written, self->waiting->pdata[count], g_str_equal, NULL))
        count++;
    g_ptr_array_remove_range(self->waiting, 0, count);
}

static void append_to_page(appender *self)
{
    if (self->page.lines == NULL) /* It is new, or damaged. */
        self->page.lines = arena_list(self->memory);
    if (self->is_uncertain)
        drop_lines_written(self, self->page.lines);
    if (self->page.lines->len < history_limits_of[self->series].page_length) {
        write_open_page(self);
        return;
    }
    const char *name = history_full_page_name(self->memory, self->series, self->page.number);
    send_request(self, STORE_CREATE, name, history_page_encode(&self->page, name), on_copied);
}

/* With no open page, the series goes on after the last full one that is left. */
static void on_listed(void *data, json_t *config_maps, const GError *error)
{
    appender *self = data;
    if (!arrive(self))
        return;
    tree_each(config_map, error == NULL ? config_maps : NULL) {
        history_page full;
        if (history_page_decode(self->memory, config_map, &full) && full.series == self->series)
            self->page.number = MAX(self->page.number, full.number + 1);
    }
    if (error != NULL)
        end_attempt(self, error);
    else
        append_to_page(self);
}

/* Another writer has filled the page that the last write may have reached. */
static void on_uncertain_page(void *data, json_t *config_map, const GError *error)
{
    appender *self = data;
    if (!arrive(self))
        return;
    history_page full;
    if (error == NULL && history_page_decode(self->memory, config_map, &full))
        drop_lines_written(self, full.lines);
    if (error != NULL && !error_is(error, ERROR_NOT_FOUND))
        end_attempt(self, error);
    else
        append_to_page(self);
}

static void on_read(void *data, json_t *config_map, const GError *error)
{
    appender *self = data;
    if (!arrive(self))
        return;
    self->stored = error == NULL ? arena_tree(self->memory, json_incref(config_map)) : NULL;
    self->page = (history_page){0};
    history_page_decode(self->memory, self->stored, &self->page);
    self->page.series = self->series;
    if (error == NULL && self->is_uncertain && self->uncertain_page != self->page.number)
        send_request(self, STORE_GET,
                     history_full_page_name(self->memory, self->series, self->uncertain_page), NULL,
                     on_uncertain_page);
    else if (error == NULL)
        append_to_page(self);
    else if (error_is(error, ERROR_NOT_FOUND))
        send_request(self, STORE_LIST, NULL, NULL, on_listed);
    else
        end_attempt(self, error);
}

static void begin_attempt(void *data)
{
    appender *self = data;
    self->memory = arena_new();
    send_request(self, STORE_GET, history_open_page_name(self->memory, self->series), NULL,
                 on_read);
}

/* Takes over `line`. */
static void add_line(history_writer *self, history_series series, char *line)
{
    const history_limits *limits = &history_limits_of[series];
    appender *to = &self->series[series];
    if (to->waiting->len >= limits->page_length * (guint)(limits->pages_kept + 1)) {
        g_free(line);
        return;
    }
    g_ptr_array_add(to->waiting, line);
    if (to->memory == NULL)
        loop_ensure(self->events, &to->next_try, series == HISTORY_CHANGES ? 0 : self->delay,
                    begin_attempt, to);
}

/* Drops the least useful part of an entry. False if nothing more can go. */
static bool shorten(json_t *entry)
{
    size_t count = json_array_size(tree_get(entry, "fields"));
    if (count == 0)
        return json_object_del(entry, "message") == 0;
    size_t dropped = MAX(count / 8, 1);
    for (size_t i = 1; i <= dropped; i++)
        json_array_remove(tree_get(entry, "fields"), count - i);
    tree_set(entry, "moreFields", json_integer(tree_int(entry, "moreFields", 0) + (gint64)dropped));
    return true;
}

void history_add(history_writer *self, history_series series, json_t *entry)
{
    const history_limits *limits = &history_limits_of[series];
    json_auto_t *whole = json_pack("{ss ss}", "time",
                                   instant_format(loop_now(self->events) + self->clock_ahead).text,
                                   "type", limits->type);
    json_object_update_new(whole, entry);
    char *line = tree_dump(whole);
    while (strlen(line) >= limits->entry_size && shorten(whole)) {
        g_free(line);
        line = tree_dump(whole);
    }
    add_line(self, series, line);
}

void history_copy(history_writer *self, store *source)
{
    g_autoptr(arena) memory = arena_new();
    g_autoptr(GError) error = NULL;
    json_auto_t *from =
        store_list(self->events, source, &config_map_kind, SYSTEM_NAMESPACE, &error);
    json_auto_t *to = from != NULL ? store_list(self->events, self->objects, &config_map_kind,
                                                SYSTEM_NAMESPACE, &error)
                                   : NULL;
    if (to == NULL) {
        log_line(LEVEL_WARNING, NULL, "cannot copy the history: %s", error->message);
        return;
    }
    history_lines wanted = history_lines_of(memory, from), present = history_lines_of(memory, to);
    for (history_series series = 0; series < HISTORY_SERIES_COUNT; series++) {
        g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
        array_each(char, line, present.lines[series])
            g_hash_table_add(known, line);
        array_each(const char, line, wanted.lines[series]) {
            if (!g_hash_table_contains(known, line))
                add_line(self, series, g_strdup(line));
        }
    }
}

history_writer *history_writer_new(loop *events, store *objects, GTimeSpan delay)
{
    history_writer *self = g_rc_box_new0(history_writer);
    *self = (history_writer){.events = events, .objects = objects, .delay = delay};
    for (history_series series = 0; series < HISTORY_SERIES_COUNT; series++)
        self->series[series] = (appender){
            .owner = self, .series = series, .waiting = g_ptr_array_new_with_free_func(g_free)};
    return self;
}

void history_writer_shift_clock(history_writer *self, GTimeSpan ahead)
{
    self->clock_ahead = ahead;
}

/* A series that has failed gets one more attempt. */
static void finish(history_writer *self)
{
    int failures[HISTORY_SERIES_COUNT];
    self->delay = 0;
    self->last_success = loop_uptime(self->events);
    for (size_t i = 0; i < HISTORY_SERIES_COUNT; i++) {
        appender *each = &self->series[i];
        failures[i] = each->failures;
        if (each->next_try != NULL)
            loop_schedule(self->events, &each->next_try, 0, begin_attempt, each);
    }
    for (size_t i = 0; i < HISTORY_SERIES_COUNT; i++) {
        const appender *each = &self->series[i];
        while (each->waiting->len > 0 && each->failures <= failures[i] &&
               loop_uptime(self->events) - self->last_success < PATIENCE)
            await_time(self->events, MILLISECONDS(1));
    }
}

void history_writer_close(history_writer *self)
{
    if (self == NULL)
        return;
    finish(self);
    self->is_closed = true;
    for (size_t i = 0; i < HISTORY_SERIES_COUNT; i++) {
        appender *each = &self->series[i];
        loop_cancel(self->events, &each->next_try);
        if (each->waiting->len > 0 && each->failures == 0)
            log_line(LEVEL_WARNING, NULL, "the history may lack the latest %ss: the store was slow",
                     history_limits_of[i].type);
    }
    g_rc_box_release_full(self, clear_writer);
}
