#include "store/prefetching_store.h"

#include "api/kubernetes/kinds.h"
#include "sim/virtual_loop.h"
#include "store/call.h"

#define LATENCY SECONDS(1)

/* Answers after a while, with the name that was asked for. Only "absent" is not found. */
typedef struct {
    store base;
    loop *events;
    store *ahead;
    int requests;
} slow_server;

typedef struct {
    completion done;
    char *name;
} reply;

static void send_reply(void *data)
{
    g_autofree reply *due = data;
    g_autofree char *name = due->name;
    json_auto_t *result = g_str_equal(name, "absent") ? NULL : json_string(name);
    g_autoptr(GError) error = result == NULL ? error_new(ERROR_NOT_FOUND, "not found") : NULL;
    complete(due->done, result, error);
}

static void receive(store *base, const store_request *request, completion done)
{
    slow_server *self = (slow_server *)base;
    reply due = {done, g_strdup(request->name != NULL ? request->name : "list")};
    self->requests++;
    loop_after(self->events, LATENCY, send_reply, g_memdup2(&due, sizeof due));
}

static void set_up(slow_server *self, G_GNUC_UNUSED const void *unused)
{
    static const store_methods methods = {.send = receive};
    *self = (slow_server){.base = {&methods}, .events = virtual_loop_new(1, 0)};
    self->ahead = prefetching_store_new(self->events, &self->base);
}

static void tear_down(slow_server *self, G_GNUC_UNUSED const void *unused)
{
    store_free(self->ahead);
    virtual_loop_run_for(self->events, 2 * LATENCY);
    loop_free(self->events);
}

static store_request get(const char *name)
{
    return (store_request){STORE_GET, &pod_kind, "default", name};
}

static void assert_reply(const slow_server *self, store_request request, const char *wanted)
{
    g_autoptr(GError) error = NULL;
    json_auto_t *got = store_call(self->events, self->ahead, &request, &error);
    g_assert_cmpstr(json_string_value(got), ==, wanted);
    g_assert_cmpint(error_is(error, ERROR_NOT_FOUND), ==, wanted == NULL);
}

static void prefetch_many(const slow_server *self, int count)
{
    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("pod-%d", i);
        store_request request = get(name);
        store_prefetch(self->ahead, &request);
    }
}

static void test_reads_overlap(slow_server *self, G_GNUC_UNUSED const void *unused)
{
    prefetch_many(self, 64);
    prefetch_many(self, 64);
    for (int i = 0; i < 128; i++) {
        g_autofree char *name = g_strdup_printf("pod-%d", i % 64);
        assert_reply(self, get(name), name);
    }
    g_assert_cmpint(self->requests, ==, 64);
    g_assert_cmpint(loop_uptime(self->events), <=, 5 * LATENCY);
}

static void test_error_is_kept(slow_server *self, G_GNUC_UNUSED const void *unused)
{
    store_request request = get("absent");
    store_prefetch(self->ahead, &request);
    assert_reply(self, request, NULL);
    assert_reply(self, request, NULL);
    g_assert_cmpint(self->requests, ==, 1);
}

static void test_other_reads_pass(slow_server *self, G_GNUC_UNUSED const void *unused)
{
    const store_request others[] = {
        {STORE_LIST, &pod_kind, "default", .label_selector = "app=web"},
        {STORE_LIST, &pod_kind, "default", .field_selector = "spec.nodeName=a"},
        {STORE_LIST, &pod_kind, "default", .version = "v2"},
        {STORE_LIST, &pod_kind, "other"},
        {STORE_LIST, &secret_kind, "default"},
        {STORE_GET, &pod_kind, "default", "list"},
    };
    store_prefetch(self->ahead, &(store_request){STORE_LIST, &pod_kind, "default"});
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        assert_reply(self, others[i], "list");
    g_assert_cmpint(self->requests, ==, 1 + G_N_ELEMENTS(others));
}

static void test_free_drops_the_rest(slow_server *self, G_GNUC_UNUSED const void *unused)
{
    prefetch_many(self, 1000);
    assert_reply(self, get("pod-999"), "pod-999");
    int sent = self->requests;
    g_clear_pointer(&self->ahead, store_free);
    virtual_loop_run_for(self->events, MINUTES(5));
    g_assert_cmpint(sent, <, 40);
    g_assert_cmpint(self->requests, ==, sent);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(slow_server *, const void *);
    } tests[] = {
        {"/prefetch/reads-overlap-and-are-sent-once", test_reads_overlap},
        {"/prefetch/an-error-is-kept-too", test_error_is_kept},
        {"/prefetch/a-read-that-differs-goes-to-the-server", test_other_reads_pass},
        {"/prefetch/freeing-drops-what-is-unsent", test_free_drops_the_rest},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_test_add(tests[i].name, slow_server, NULL, set_up, tests[i].run, tear_down);
    return g_test_run();
}
