/* The history's pages: their bounds, and several writers behind faulty links. */
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "app/history/writer.h"
#include "base/log.h"
#include "sim/virtual_loop.h"
#include "store/call.h"
#include "store/embedded/embedded.h"
#include "store_link.h"

typedef struct {
    arena *memory;
    loop *events;
    state_file *file;
    store *objects, *link;
    history_writer *history; /* Through the link. */
} fixture;

static void set_up(fixture *f, const void *seed)
{
    f->memory = arena_new();
    f->events = virtual_loop_new(GPOINTER_TO_UINT(seed), SECONDS(1000000000));
    f->file = state_file_new();
    f->objects = embedded_store_new(f->file, f->events, SPACE_OBJECTS, NULL, NULL);
    f->link = store_link_new(f->events, f->objects);
    f->history = history_writer_new(f->events, f->link, HISTORY_DELAY_ON_SERVER);
}

static void tear_down(fixture *f, G_GNUC_UNUSED const void *unused)
{
    history_writer_close(f->history);
    store_free(f->link);
    store_free(f->objects);
    state_file_close(f->file);
    loop_free(f->events);
    arena_free(f->memory);
}

static void add(history_writer *history, history_series series, int first, int count)
{
    for (int i = first; i < first + count; i++)
        history_add(history, series, json_pack("{si}", "serial", i));
}

static json_t *config_maps(const fixture *f)
{
    return arena_tree(f->memory, embedded_list(f->objects, &config_map_kind, NULL));
}

static GPtrArray *entries_of(const fixture *f, history_series series)
{
    GPtrArray *entries = arena_list(f->memory);
    array_each(const char, line, history_lines_of(f->memory, config_maps(f)).lines[series])
        g_ptr_array_add(entries, arena_tree(f->memory, json_loads(line, 0, NULL)));
    return entries;
}

static void assert_serials_end_at(const GPtrArray *entries, int end)
{
    for (guint i = 0; i < entries->len; i++)
        g_assert_cmpint(tree_int(entries->pdata[i], "serial", -1), ==,
                        end - (int)(entries->len - i));
}

static void test_bounded(fixture *f, G_GNUC_UNUSED const void *unused)
{
    const int added[] = {[HISTORY_CHANGES] = 12001, [HISTORY_MACHINES] = 45001};
    for (history_series series = 0; series < HISTORY_SERIES_COUNT; series++) {
        for (int i = 0; i < added[series]; i += 3000) {
            add(f->history, series, i, MIN(3000, added[series] - i));
            await_time(f->events, MINUTES(1));
        }
    }
    /* Each open page has one entry, which is when a series is at its shortest. */
    g_assert_cmpuint(entries_of(f, HISTORY_CHANGES)->len, ==, 10001);
    g_assert_cmpuint(entries_of(f, HISTORY_MACHINES)->len, ==, 40001);
    g_assert_cmpuint(json_array_size(config_maps(f)), ==, 82);
    for (history_series series = 0; series < HISTORY_SERIES_COUNT; series++)
        assert_serials_end_at(entries_of(f, series), added[series]);
}

static void test_batched(fixture *f, G_GNUC_UNUSED const void *unused)
{
    for (int i = 0; i < 600; i++) {
        add(f->history, HISTORY_MACHINES, i, 1);
        await_time(f->events, MILLISECONDS(100));
    }
    await_time(f->events, G_TIME_SPAN_HOUR);
    g_assert_cmpuint(entries_of(f, HISTORY_MACHINES)->len, ==, 600);
    g_assert_cmpuint(store_link_writes(f->link), <=, 13); /* One in 5 s, and none when idle. */
}

static void test_faults(fixture *f, G_GNUC_UNUSED const void *unused)
{
    history_writer *rival = history_writer_new(f->events, f->objects, SECONDS(1));
    store_link_set_faults(f->link, (faults){.latency = MILLISECONDS(20),
                                            .jitter = MILLISECONDS(200),
                                            .refused = 5,
                                            .throttled = 5,
                                            .server_errors = 5,
                                            .lost_replies = 15});
    for (int i = 0; i < 3000; i += 30) {
        add(f->history, HISTORY_CHANGES, i, 20);
        add(rival, HISTORY_CHANGES, i + 20, 10);
        await_time(f->events, MILLISECONDS(loop_random(f->events) % 3000));
    }
    await_time(f->events, G_TIME_SPAN_DAY);
    history_writer_close(rival);
    int seen[3000] = {0};
    array_each(const json_t, entry, entries_of(f, HISTORY_CHANGES))
        seen[tree_int(entry, "serial", 0)]++;
    for (size_t i = 0; i < G_N_ELEMENTS(seen); i++)
        g_assert_cmpint(seen[i], ==, 1);
}

static void test_outage(fixture *f, G_GNUC_UNUSED const void *unused)
{
    store_link_cut(f->link, ERROR_FORBIDDEN);
    add(f->history, HISTORY_CHANGES, 0, 10);
    await_time(f->events, G_TIME_SPAN_HOUR);
    store_link_restore(f->link);
    await_time(f->events, MINUTES(6));
    g_assert_cmpuint(entries_of(f, HISTORY_CHANGES)->len, ==, 10);

    store_link_cut(f->link, ERROR_UNCERTAIN);
    add(f->history, HISTORY_CHANGES, 10, 1);
    GTimeSpan before = loop_uptime(f->events);
    g_clear_pointer(&f->history, history_writer_close);
    g_assert_cmpint(loop_uptime(f->events) - before, <=, SECONDS(3));
}

static void test_long_entry(fixture *f, G_GNUC_UNUSED const void *unused)
{
    json_t *entry = json_object();
    for (int i = 0; i < 5000; i++)
        json_array_append_new(tree_ensure_array(entry, "fields"), json_pack("{si}", "path", i));
    history_add(f->history, HISTORY_CHANGES, entry);
    await_time(f->events, SECONDS(1));
    const json_t *kept = entries_of(f, HISTORY_CHANGES)->pdata[0];
    gint64 fields = (gint64)json_array_size(tree_get(kept, "fields"));
    g_assert_cmpint(fields, >, 200);
    g_assert_cmpint(fields, <, 400);
    g_assert_cmpint(fields + tree_int(kept, "moreFields", 0), ==, 5000);
}

static void test_tampering(fixture *f, G_GNUC_UNUSED const void *unused)
{
    add(f->history, HISTORY_CHANGES, 0, 510);
    await_time(f->events, SECONDS(1));
    store_request request = {STORE_DELETE, &config_map_kind, SYSTEM_NAMESPACE,
                             "drover-history-changes"};
    json_decref(store_call(f->events, f->objects, &request, NULL));
    add(f->history, HISTORY_CHANGES, 500, 5);
    await_time(f->events, SECONDS(1));
    g_assert_cmpuint(entries_of(f, HISTORY_CHANGES)->len, ==, 505);

    request.verb = STORE_PATCH;
    request.body =
        arena_tree(f->memory, json_pack("{s{ss}}", "binaryData", "entries.jsonl.zst", "KLUv/QBY"));
    json_decref(store_call(f->events, f->objects, &request, NULL));
    g_assert_cmpint(history_lines_of(f->memory, config_maps(f)).damaged_pages, ==, 1);
    add(f->history, HISTORY_CHANGES, 500, 1);
    await_time(f->events, SECONDS(1));
    g_assert_cmpuint(entries_of(f, HISTORY_CHANGES)->len, ==, 501);
    assert_serials_end_at(entries_of(f, HISTORY_CHANGES), 501);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    log_set_level(LEVEL_OFF);
    g_test_add("/history/bounded", fixture, NULL, set_up, test_bounded, tear_down);
    g_test_add("/history/batched", fixture, NULL, set_up, test_batched, tear_down);
    g_test_add("/history/outage", fixture, NULL, set_up, test_outage, tear_down);
    g_test_add("/history/long-entry", fixture, NULL, set_up, test_long_entry, tear_down);
    g_test_add("/history/tampering", fixture, NULL, set_up, test_tampering, tear_down);
    for (guint seed = 1; seed <= 10; seed++) {
        g_autofree char *name = g_strdup_printf("/history/faults/%u", seed);
        g_test_add(name, fixture, GUINT_TO_POINTER(seed), set_up, test_faults, tear_down);
    }
    return g_test_run();
}
