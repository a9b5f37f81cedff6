/* The engine alone, with made-up kinds, a reconciler for each test, and a scripted cloud. */
#include "base/yaml.h"
#include "engine/engine.h"
#include "sim/virtual_loop.h"
#include "store/call.h"
#include "store/embedded/embedded.h"
#include "store_link.h"

#define GROUP "test.example"
#define WIDGET kind_of(GROUP, "Widget")
#define PART kind_of(GROUP, "Part")
#define CLOUD_DELAY SECONDS(2)

typedef enum {
    DELIVERED,
    REQUEST_LOST,
    REPLY_LOST,
} delivery;

/* A reconciler takes no closure, so the fixture is global. */
static struct fixture {
    loop *events;
    state_file *file;
    store *objects, *link;
    store lossy; /* What the engine talks to. */
    service cloud;
    controller under_test;
    const controller *controllers[2];
    service *services[2];
    engine *running;

    delivery next_create;
    int creates_sent;
    int size;       /* What the cloud holds. */
    bool is_broken; /* Its calls fail. */
    int reads, mutations, reconciles;
} test;

/* The store */

typedef struct {
    completion done;
    json_t *result;
    GError *error;
} late_reply;

static void on_reply_due(void *data)
{
    g_autofree late_reply *reply = data;
    complete(reply->done, reply->result, reply->error);
    json_decref(reply->result);
    g_clear_error(&reply->error);
}

/* Takes over `result`. With NULL, the reply is an error of that code. */
static void reply_later(completion done, json_t *result, error_code code)
{
    late_reply reply = {.done = done, .result = result};
    if (result == NULL)
        fail(&reply.error, code, "scripted failure");
    loop_after(test.events, CLOUD_DELAY, on_reply_due, g_memdup2(&reply, sizeof reply));
}

static void send_lossily(G_GNUC_UNUSED store *self, const store_request *request, completion done)
{
    delivery fate = DELIVERED;
    if (request->verb == STORE_CREATE && request->kind == PART) {
        fate = test.next_create;
        test.next_create = DELIVERED;
        test.creates_sent++;
    }
    if (fate != REQUEST_LOST)
        store_send(test.link, request, fate == DELIVERED ? done : UNHEEDED);
    if (fate != DELIVERED)
        reply_later(done, NULL, ERROR_UNCERTAIN);
}

static store_watch *start_watch(G_GNUC_UNUSED store *self, const store_watcher *watcher)
{
    return store_start_watch(test.link, watcher);
}

static void stop_watch(G_GNUC_UNUSED store *self, store_watch *watch)
{
    store_stop_watch(test.link, watch);
}

static void write_object(store_verb verb, const api_kind *kind, const char *name, const char *yaml)
{
    json_auto_t *body = yaml_parse(yaml, strlen(yaml), NULL);
    tree_set_string(body, "apiVersion", GROUP "/v1");
    tree_set_string(body, "kind", kind->name);
    tree_set_string(body, "metadata.namespace", "default");
    tree_set_string(body, "metadata.name", name);
    store_request request = {
        .verb = verb, .kind = kind, .namespace = "default", .name = name, .body = body};
    g_autoptr(GError) error = NULL;
    json_decref(store_call(test.events, test.objects, &request, &error));
    g_assert_no_error(error);
}

static gint64 stored_number(const char *widget, const char *path)
{
    json_auto_t *object = embedded_get(test.objects, WIDGET, "default", widget);
    return tree_int(object, path, -1);
}

static size_t count_parts(void)
{
    json_auto_t *parts = embedded_list(test.objects, PART, NULL);
    return json_array_size(parts);
}

/* The cloud */

static void read_size(G_GNUC_UNUSED service *self, G_GNUC_UNUSED json_t *request, completion done)
{
    test.reads++;
    reply_later(done, test.is_broken ? NULL : json_integer(test.size), ERROR_FORBIDDEN);
}

static void grow(G_GNUC_UNUSED service *self, G_GNUC_UNUSED json_t *request, completion done)
{
    test.mutations++;
    test.size += !test.is_broken;
    reply_later(done, test.is_broken ? NULL : json_true(), ERROR_FORBIDDEN);
}

static query_result ask_size(reconcile_context *ctx)
{
    return ctx_query(ctx, (query_spec){.service = "cloud",
                                       .request = json_pack("{ss}", "get", "size"),
                                       .watch_key = "size",
                                       .period = MINUTES(1)});
}

static void request_growth(reconcile_context *ctx)
{
    ctx_mutate(ctx, (mutation){.service = "cloud",
                               .request = json_object(),
                               .description = "Grow",
                               .watch_keys = {"size"}});
}

/* The fixture */

static void run_for(GTimeSpan duration)
{
    virtual_loop_run_for(test.events, duration);
}

static void start(reconcile_result (*reconcile)(reconcile_context *ctx, void *record))
{
    test.under_test = (controller){.name = "widget", .kind = WIDGET, .reconcile = reconcile};
    test.controllers[0] = &test.under_test;
    test.services[0] = &test.cloud;
    test.running = engine_new(&(engine_options){.events = test.events,
                                                .objects = &test.lossy,
                                                .store_identity = "test",
                                                .controllers = test.controllers,
                                                .services = test.services});
}

static void run_in_fixture(const void *body)
{
    static const store_methods lossy = {
        .send = send_lossily, .watch = start_watch, .unwatch = stop_watch};
    test = (struct fixture){
        .events = virtual_loop_new(1, instant_parse("2030-01-07T00:00:00Z")),
        .file = state_file_new(),
        .lossy = {&lossy},
        .cloud = {.name = "cloud", .read = read_size, .mutate = grow},
    };
    test.objects = embedded_store_new(test.file, test.events, SPACE_OBJECTS, NULL, NULL);
    test.link = store_link_new(test.events, test.objects);
    write_object(STORE_CREATE, WIDGET, "a", "spec: {size: 3}");

    (*(void (*const *)(void))body)();

    engine_free(test.running);
    run_for(CLOUD_DELAY * 2);
    store_free(test.link);
    store_free(test.objects);
    loop_free(test.events);
    state_file_close(test.file);
}

static void keep_result(void *kept, G_GNUC_UNUSED const summary *object, reconcile_result last)
{
    *(reconcile_result *)kept = last;
}

static reconcile_result last_result(void)
{
    reconcile_result last = result_settled();
    engine_each_unsettled(test.running, keep_result, &last);
    return last;
}

/* The cache */

static reconcile_result mirror_part(reconcile_context *ctx, void *record)
{
    object_meta *widget = record;
    const object_meta *part = ctx_get(ctx, PART, "shared");
    test.reconciles++;
    tree_set(widget->tree, "status.seen",
             json_integer(part != NULL ? tree_int(part->tree, "spec.value", 0) : 0));
    return result_settled();
}

static void test_reads_subscribe(void)
{
    write_object(STORE_CREATE, PART, "unrelated", "spec: {value: 1}");
    start(mirror_part);
    run_for(SECONDS(1));
    g_assert_cmpint(stored_number("a", "status.seen"), ==, 0);

    write_object(STORE_CREATE, PART, "shared", "spec: {value: 7}");
    run_for(SECONDS(1));
    g_assert_cmpint(stored_number("a", "status.seen"), ==, 7);

    int reconciles = test.reconciles;
    guint64 writes = store_link_writes(test.link);
    write_object(STORE_PATCH, PART, "unrelated", "spec: {value: 2}");
    run_for(MINUTES(60));
    g_assert_cmpint(test.reconciles, ==, reconciles);
    g_assert_cmpuint(store_link_writes(test.link), ==, writes);
    g_assert_true(engine_get_stats(test.running).quiet);
}

static reconcile_result await_noon(reconcile_context *ctx, G_GNUC_UNUSED void *record)
{
    instant noon = instant_parse("2030-01-07T12:00:00Z");
    return ctx_reached(ctx, noon) ? result_settled()
                                  : result_until(result_waiting(ctx, "Early", "too early"), noon);
}

static void test_timed_wait(void)
{
    start(await_noon);
    run_for(MINUTES(12 * 60 - 1));
    g_assert_cmpint(last_result().cause, ==, CAUSE_CLOCK);
    g_assert_cmpstr(instant_format(last_result().until).text, ==, "2030-01-07T12:00:00Z");
    run_for(MINUTES(1) + SECONDS(1));
    g_assert_true(is_settled(last_result()));
}

/* Barriers, and writes with an unknown outcome */

/* The names are random, so a reconcile that missed its own last write would make one too many. */
static reconcile_result make_parts(reconcile_context *ctx, void *record)
{
    const object_meta *widget = record;
    if ((gint64)ctx_scan_all(ctx, PART).count < tree_int(widget->tree, "spec.size", 0)) {
        const char *name = arena_printf(ctx_arena(ctx), "part-%u", ctx_random(ctx));
        object_meta *part = object_new(ctx_arena(ctx), PART, widget->namespace, name);
        part->api_version = GROUP "/v1";
        tree_set_string(part->tree, "apiVersion", part->api_version);
        ctx_create(ctx, part);
    }
    return result_settled();
}

static void test_barrier(void)
{
    store_link_delay_watches(test.link, SECONDS(30));
    start(make_parts);
    run_for(SECONDS(29));
    g_assert_cmpuint(count_parts(), ==, 1);
    g_assert_false(engine_get_stats(test.running).quiet);
    run_for(MINUTES(10));
    g_assert_cmpuint(count_parts(), ==, 3);
    g_assert_true(engine_get_stats(test.running).quiet);
}

static void test_barrier_across_relist(void)
{
    store_link_delay_watches(test.link, SECONDS(30));
    start(make_parts);
    run_for(SECONDS(10));
    store_link_cut(test.link, ERROR_UNCERTAIN);
    run_for(MINUTES(1));
    store_link_restore(test.link);
    run_for(MINUTES(10));
    g_assert_cmpuint(count_parts(), ==, 3);
}

static void assert_recovers_from(delivery fate, int creates)
{
    test.next_create = fate;
    store_link_delay_watches(test.link, SECONDS(30));
    start(make_parts);
    run_for(MINUTES(10));
    g_assert_cmpuint(count_parts(), ==, 3);
    g_assert_cmpint(test.creates_sent, ==, creates);
    g_assert_true(is_settled(last_result()));
}

static void test_lost_reply(void)
{
    assert_recovers_from(REPLY_LOST, 3);
}

static void test_lost_request(void)
{
    assert_recovers_from(REQUEST_LOST, 4);
}

static reconcile_result copy_size(G_GNUC_UNUSED reconcile_context *ctx, void *record)
{
    object_meta *widget = record;
    gint64 size = tree_int(widget->tree, "spec.size", 0);
    if (tree_get(widget->tree, "spec.copy") == NULL && size != 3)
        tree_set(widget->tree, "spec.copy", json_integer(size));
    return result_settled();
}

static void test_stale_patch(void)
{
    store_link_delay_watches(test.link, SECONDS(30));
    start(copy_size);
    run_for(SECONDS(1));
    write_object(STORE_PATCH, WIDGET, "a", "spec: {size: 4}");
    run_for(SECONDS(10));
    write_object(STORE_PATCH, WIDGET, "a", "spec: {size: 5}");
    run_for(MINUTES(5));
    g_assert_cmpint(stored_number("a", "spec.copy"), ==, 5);
    g_assert_cmpuint(engine_get_stats(test.running).failed_writes, ==, 1);
}

/* Queries and mutations */

/* It does not check that its read was complete, so only the engine holds its mutation back. */
static reconcile_result grow_to_size(reconcile_context *ctx, void *record)
{
    object_meta *widget = record;
    json_int_t size = json_integer_value(ask_size(ctx).value);
    test.reconciles++;
    tree_set(widget->tree, "status.size", json_integer(size));
    if (size < tree_int(widget->tree, "spec.size", 0))
        request_growth(ctx);
    return result_settled();
}

static void test_pending_read(void)
{
    test.size = 3;
    start(grow_to_size);
    run_for(CLOUD_DELAY / 2);
    g_assert_cmpint(test.reconciles, >, 0);
    g_assert_cmpint(stored_number("a", "status.size"), ==, -1);
    run_for(CLOUD_DELAY);
    g_assert_cmpint(stored_number("a", "status.size"), ==, 3);
    g_assert_cmpint(test.mutations, ==, 0);
}

static void test_failed_read(void)
{
    test.is_broken = true;
    start(grow_to_size);
    run_for(MINUTES(5));
    g_assert_cmpint(last_result().cause, ==, CAUSE_READ_FAILED);
    g_assert_cmpint(stored_number("a", "status.size"), ==, 0);
    g_assert_cmpint(test.mutations, ==, 0);
    test.is_broken = false;
    run_for(MINUTES(5));
    g_assert_cmpint(test.size, ==, 3);
}

static void test_shared_query(void)
{
    test.size = 3;
    write_object(STORE_CREATE, WIDGET, "b", "spec: {size: 3}");
    start(grow_to_size);
    run_for(SECONDS(30));
    g_assert_cmpint(test.reads, ==, 1);

    int reconciles = test.reconciles;
    run_for(MINUTES(10));
    g_assert_cmpint(test.reads, ==, 11);
    g_assert_cmpint(test.reconciles, ==, reconciles);

    test.size = 4;
    run_for(MINUTES(1));
    g_assert_cmpint(stored_number("a", "status.size"), ==, 4);
    g_assert_cmpint(stored_number("b", "status.size"), ==, 4);
}

static void test_query_offset(void)
{
    test.size = 3;
    test.cloud.offset = MINUTES(7) + SECONDS(40) - loop_uptime(test.events);
    start(grow_to_size);
    run_for(SECONDS(19));
    g_assert_cmpint(test.reads, ==, 1);
    run_for(SECONDS(2));
    g_assert_cmpint(test.reads, ==, 2);
    run_for(MINUTES(10));
    g_assert_cmpint(test.reads, ==, 12);
}

static void test_mutation_outdates(void)
{
    start(grow_to_size);
    run_for(SECONDS(30));
    g_assert_cmpint(test.mutations, ==, 3);
    g_assert_cmpint(stored_number("a", "status.size"), ==, 3);
}

static reconcile_result grow_then_note(reconcile_context *ctx, void *record)
{
    object_meta *widget = record;
    if (tree_get(widget->tree, "spec.grown") == NULL)
        request_growth(ctx);
    tree_set(widget->tree, "spec.grown", json_integer(1));
    return result_settled();
}

static void test_effects_stop_at_failure(void)
{
    test.is_broken = true;
    start(grow_then_note);
    run_for(MINUTES(10));
    g_assert_cmpint(stored_number("a", "spec.grown"), ==, -1);
    g_assert_cmpint(last_result().cause, ==, CAUSE_WRITE_FAILED);
    g_assert_cmpint(test.mutations, >, 5);
    g_assert_cmpint(test.mutations, <, 15);
    test.is_broken = false;
    run_for(MINUTES(6));
    g_assert_cmpint(stored_number("a", "spec.grown"), ==, 1);
    g_assert_true(is_settled(last_result()));
}

static void test_free_drops_effects(void)
{
    start(grow_then_note);
    run_for(CLOUD_DELAY / 2);
    g_assert_cmpint(test.mutations, ==, 1);
    g_clear_pointer(&test.running, engine_free);
    run_for(MINUTES(1));
    g_assert_cmpint(stored_number("a", "spec.grown"), ==, -1);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*body)(void);
    } cases[] = {
        {"/cache/reads-subscribe-and-idle-is-silent", test_reads_subscribe},
        {"/clock/a-timed-wait-says-until-when", test_timed_wait},
        {"/barrier/no-reconcile-until-the-cache-shows-the-write", test_barrier},
        {"/barrier/a-new-listing-lifts-it", test_barrier_across_relist},
        {"/uncertain/a-create-that-arrived-is-not-repeated", test_lost_reply},
        {"/uncertain/a-create-that-was-lost-is-repeated", test_lost_request},
        {"/conflict/a-patch-from-a-stale-view-is-refused", test_stale_patch},
        {"/query/a-pending-read-discards-the-reconcile", test_pending_read},
        {"/query/a-failed-read-writes-only-status", test_failed_read},
        {"/query/equal-requests-share-one-poll", test_shared_query},
        {"/query/an-offset-shifts-the-polls", test_query_offset},
        {"/query/a-mutation-outdates-its-topic", test_mutation_outdates},
        {"/effects/stop-at-a-failure-and-back-off", test_effects_stop_at_failure},
        {"/effects/unsent-ones-end-with-the-engine", test_free_drops_effects},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_test_add_data_func(cases[i].name, &cases[i].body, run_in_fixture);
    return g_test_run();
}
