/* The Kubernetes store and the Lease on the virtual clock, with the test as the API server. */
#include <string.h>

#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "base/nonempty.h"
#include "sim/virtual_loop.h"
#include "store/call.h"
#include "store/kube/catalog.h"
#include "store/kube/kube_store.h"
#include "store/kube/lease.h"

struct http_exchange {
    char *line; /* "GET /api/v1/nodes" */
    char *body;
    void (*on_data)(void *data, const char *bytes, size_t length);
    http_callback done;
    void *data;
};

typedef struct {
    http_client http;
    GPtrArray *open; /* Exchanges, oldest first. */
    int sent;
    loop *events;
    store *objects;
    GString *heard;
    char authorization[32]; /* Of the last request. */
    completion wants_token;
} stage;

static void exchange_free(void *data)
{
    http_exchange *exchange = data;
    g_free(exchange->line);
    g_free(exchange->body);
    g_free(exchange);
}

static http_exchange *take_request(http_client *self, const http_request *request,
                                   http_callback done, void *data)
{
    http_exchange *exchange = g_new(http_exchange, 1);
    *exchange = (http_exchange){
        g_strconcat(request->method, " ", request->url + strlen("https://api"), NULL),
        g_strdup(request->body), request->on_data, done, data};
    g_ptr_array_add(((stage *)self)->open, exchange);
    g_strlcpy(((stage *)self)->authorization,
              nonempty_or(tree_string(request->headers, "authorization"), ""),
              sizeof((stage *)self)->authorization);
    ((stage *)self)->sent++;
    return exchange;
}

static void drop_request(http_client *self, http_exchange *exchange)
{
    g_ptr_array_remove(((stage *)self)->open, exchange);
}

static const char config_text[] =
    "{current-context: c, contexts: [{name: c, context: {cluster: k}}],"
    " clusters: [{name: k, cluster: {server: api}}]}";

static store *open_store(stage *s, kube_options options)
{
    return kube_connect(&(kube_connector){s->events, &s->http, options}, config_text, NULL, NULL);
}

static void set_up(stage *s, G_GNUC_UNUSED const void *data)
{
    static const http_client_methods methods = {take_request, drop_request};
    *s = (stage){.http.methods = &methods,
                 .open = g_ptr_array_new_with_free_func(exchange_free),
                 .events = virtual_loop_new(1, SECONDS(1700000000)),
                 .heard = g_string_new(NULL)};
    s->objects = open_store(s, (kube_options){0});
}

static void tear_down(stage *s, G_GNUC_UNUSED const void *data)
{
    store_free(s->objects);
    g_assert_cmpuint(s->open->len, ==, 0);
    g_ptr_array_unref(s->open);
    loop_free(s->events);
    g_string_free(s->heard, true);
}

/* Lets time pass until such a request is open. */
static guint await_request(stage *s, const char *pattern)
{
    do {
        for (guint i = 0; i < s->open->len; i++) {
            if (g_pattern_match_simple(pattern, ((http_exchange *)s->open->pdata[i])->line))
                return i;
        }
    } while (virtual_loop_step(s->events, SECONDS(11)));
    g_error("no request like %s", pattern);
}

/* Bodies are written with ' for ". */
static GString *json_text(const char *text)
{
    GString *body = g_string_new(text);
    g_strdelimit(body->str, "'", '"');
    return body;
}

static void reply(stage *s, const char *pattern, int status, const char *text)
{
    http_exchange *exchange = g_ptr_array_steal_index(s->open, await_request(s, pattern));
    g_autoptr(GString) body = json_text(text != NULL ? text : exchange->body);
    json_auto_t *headers = json_pack("{ss*}", "retry-after", status == 429 ? "3" : NULL);
    exchange->done(exchange->data, &(http_response){status, headers, body}, NULL);
    exchange_free(exchange);
}

static void stream(stage *s, const char *pattern, const char *text)
{
    guint index = await_request(s, pattern);
    const http_exchange *exchange = s->open->pdata[index];
    g_autoptr(GString) piece = json_text(text);
    exchange->on_data(exchange->data, piece->str, piece->len);
}

static void hear(stage *s, const char *word)
{
    g_string_append_printf(s->heard, "%s%s", s->heard->len > 0 ? " " : "", word);
}

#define assert_heard(s, words)                       \
    do {                                             \
        g_assert_cmpstr((s)->heard->str, ==, words); \
        g_string_truncate((s)->heard, 0);            \
    } while (0)

static void on_listing(void *data)
{
    hear(data, "listing");
}

static void on_changed(void *data, json_t *object, bool gone)
{
    g_autofree char *word = g_strconcat(gone ? "-" : "+", tree_string(object, "kind"), "/",
                                        tree_string(object, "metadata.name"), NULL);
    hear(data, word);
}

static void on_synced(void *data, G_GNUC_UNUSED guint64 version, provider_contract contract)
{
    hear(data, contract == CONTRACT_V1BETA1 ? "synced-v1beta1" : "synced");
}

static void on_done(void *data, G_GNUC_UNUSED json_t *result, const GError *error)
{
    static const char *const words[] = {"failed",       "invalid",   "limit",     "not-found",
                                        "no-such-kind", "exists",    "conflict",  "unauthorized",
                                        "forbidden",    "throttled", "uncertain", "cancelled"};
    hear(data, error != NULL ? words[error->code] : "fine");
}

static void on_troubled(void *data, const GError *error)
{
    on_done(data, NULL, error);
}

static void watch(stage *s, const api_kind *kind)
{
    store_start_watch(s->objects, &(store_watcher){kind, NULL, NULL, false, on_listing, on_changed,
                                                   on_synced, on_troubled, s});
}

static void request(stage *s, store_verb verb, const api_kind *kind, const char *name)
{
    store_send(s->objects, &(store_request){verb, kind, "ns", name}, (completion){on_done, s});
}

#define LIST(version, items) "{'metadata':{'resourceVersion':'" version "'},'items':[" items "]}"
#define ITEM(name, version) "{'metadata':{'name':'" name "','resourceVersion':'" version "'}}"
#define EVENT(type, object) "{'type':'" type "','object':" object "}\n"

static void test_watch_pages_resumes_and_relists(stage *s, G_GNUC_UNUSED const void *data)
{
    watch(s, &node_kind);
    reply(s, "GET /api/v1/nodes?limit=100", 200,
          "{'metadata':{'resourceVersion':'5','continue':'a+b'},'items':[" ITEM("a", "1") "]}");
    reply(s, "*&continue=a%2Bb", 200, LIST("5", ITEM("b", "2")));
    assert_heard(s, "listing +Node/a +Node/b synced");

    stream(s, "*watch=true&resourceVersion=5&*", "");
    stream(s, "*watch=true*", EVENT("DELETED", ITEM("a", "6")) "{'type':'BOOK");
    stream(s, "*watch=true*", "MARK','object':{'metadata':{'resourceVersion':'9'}}}\n{'type':");
    reply(s, "*watch=true*", 200, "");
    stream(s, "*resourceVersion=9&*", "");
    stream(s, "*watch=true*", EVENT("ERROR", "{'code':410}"));
    reply(s, "GET /api/v1/nodes?limit=100", 200, LIST("20", ""));
    assert_heard(s, "-Node/a listing synced");
}

static void test_events_need_not_be_lines(stage *s, G_GNUC_UNUSED const void *data)
{
    watch(s, &node_kind);
    reply(s, "*limit=*", 200, LIST("5", ""));
    stream(s, "*watch=true*", "");
    stream(s, "*watch=true*",
           "{\n 'type': 'ADDED',\n 'object': " ITEM("a", "6") "\n}"
                                                              "{'type':'ADDED','object':" ITEM(
                                                                  "b", "7") "}\r\n {'note':'}\\");
    stream(s, "*watch=true*", "'}\\\\','type':'DELETED','object':" ITEM("a", "8") "}");
    assert_heard(s, "listing synced +Node/a +Node/b -Node/a");
    stream(s, "*watch=true*", "<html>");
    assert_heard(s, "failed");
}

static void hear_uid(void *data, json_t *object, G_GNUC_UNUSED bool gone)
{
    g_string_assign(((stage *)data)->heard, tree_string(object, "metadata.uid"));
}

static void hear_uid_of_reply(void *data, json_t *object, G_GNUC_UNUSED const GError *error)
{
    hear_uid(data, object, false);
}

#define MADE_IN(year)                                                                              \
    "{'metadata':{'name':'a','resourceVersion':'6','creationTimestamp':'" year "-01-01T00:00:00Z'" \
    "}}"

static void test_objects_without_uid(stage *s, G_GNUC_UNUSED const void *data)
{
    store_start_watch(s->objects, &(store_watcher){&node_kind, .changed = hear_uid, .data = s});
    reply(s, "*limit=*", 200, LIST("5", MADE_IN("2001")));
    g_autofree char *uid = g_strdup(s->heard->str);
    g_assert_cmpstr(uid, !=, "");
    stream(s, "*watch=true*", EVENT("ADDED", MADE_IN("2002")));
    g_assert_cmpstr(s->heard->str, !=, uid);

    json_auto_t *patch = json_pack("{s{ss} si}", "metadata", "uid", uid, "spec", 1);
    store_send(s->objects, &(store_request){STORE_PATCH, &node_kind, NULL, "a", patch},
               (completion){hear_uid_of_reply, s});
    const http_exchange *sent = s->open->pdata[await_request(s, "PATCH *")];
    g_assert_cmpstr(sent->body, ==, "{\"spec\":1}");
    reply(s, "PATCH *", 200, MADE_IN("2001"));
    assert_heard(s, uid);

    store_send(s->objects, &(store_request){STORE_DELETE, &node_kind, .name = "a", .uid = uid},
               UNHEEDED);
    sent = s->open->pdata[await_request(s, "DELETE *")];
    g_assert_cmpstr(sent->body, ==, "{}");
}

static void test_silent_watch_is_opened_again(stage *s, G_GNUC_UNUSED const void *data)
{
    watch(s, &node_kind);
    reply(s, "*limit=*", 200, LIST("5", ""));
    stream(s, "*watch=true*", "");
    await_time(s->events, SECONDS(60));
    stream(s, "*watch=true*", EVENT("BOOKMARK", ITEM("", "9")));
    int sent = s->sent;
    await_time(s->events, SECONDS(75));
    g_assert_cmpint(s->sent, ==, sent);

    await_time(s->events, SECONDS(10));
    g_assert_cmpuint(s->open->len, ==, 1);
    stream(s, "*resourceVersion=9&*", EVENT("MODIFIED", ITEM("a", "10")));
    assert_heard(s, "listing synced +Node/a");
}

static void test_trouble_ends_after_a_new_list(stage *s, G_GNUC_UNUSED const void *data)
{
    watch(s, &node_kind);
    reply(s, "*limit=*", 200, LIST("5", ""));
    reply(s, "*watch=true*", 401, "");
    assert_heard(s, "listing synced unauthorized");
    reply(s, "*limit=*", 200, "{'kind':'Status'}");
    assert_heard(s, "failed");
    reply(s, "*limit=*", 200, LIST("8", ""));
    stream(s, "*resourceVersion=8&*", "");
    assert_heard(s, "listing synced fine");
}

static void test_error_classes(stage *s, G_GNUC_UNUSED const void *data)
{
    static const struct {
        int status;
        const char *body, *class;
    } rows[] = {
        {404, "{'details':{'name':'a'}}", "not-found"},
        {404, "{'ErrStatus':{'details':{'name':'a'}}}", "not-found"},
        {404, "404 page not found", "no-such-kind"},
        {409, "{'reason':'AlreadyExists'}", "exists"},
        {409, "{'reason':'Conflict'}", "conflict"},
        {422, "{'details':{'causes':[{'field':'metadata.uid'}]}}", "conflict"},
        {422, "{}", "invalid"},
        {503, "", "uncertain"},
        {200, "<html>", "uncertain"},
        {200, "", "fine"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        request(s, STORE_DELETE, &pod_kind, "a");
        reply(s, "DELETE /api/v1/namespaces/ns/pods/a", rows[i].status, rows[i].body);
        assert_heard(s, rows[i].class);
    }
}

static void test_names_stay_names(stage *s, G_GNUC_UNUSED const void *data)
{
    request(s, STORE_GET, &pod_kind, "a/b?c");
    reply(s, "GET /api/v1/namespaces/ns/pods/a%252Fb%3Fc", 200, "{}");
    request(s, STORE_DELETE, &pod_kind, "");
    virtual_loop_run_for(s->events, SECONDS(1));
    assert_heard(s, "fine invalid");
    g_assert_cmpint(s->sent, ==, 1);
}

static void test_throttling(stage *s, G_GNUC_UNUSED const void *data)
{
    request(s, STORE_DELETE, &pod_kind, "a");
    GTimeSpan began = loop_uptime(s->events);
    reply(s, "DELETE *", 429, "");
    reply(s, "DELETE *", 200, "{}");
    g_assert_cmpint(loop_uptime(s->events) - began, ==, SECONDS(3));
    request(s, STORE_EVICT, &pod_kind, "a");
    reply(s, "POST */pods/a/eviction", 429, "");
    assert_heard(s, "fine throttled");
}

static void test_freeing_drops_the_queue(stage *s, G_GNUC_UNUSED const void *data)
{
    watch(s, &node_kind);
    await_request(s, "GET *");
    for (int i = 0; i < 40; i++)
        request(s, STORE_DELETE, &machine_kind, "a");
    g_assert_cmpint(s->sent, ==, 16);
    g_clear_pointer(&s->objects, store_free);
    g_assert_cmpint(s->sent, ==, 16);
    g_assert_cmpuint(s->heard->len + 1, ==, 40 * strlen("cancelled "));
}

static void test_read_only(stage *s, G_GNUC_UNUSED const void *data)
{
    store_free(s->objects);
    s->objects = open_store(s, (kube_options){.read_only = true});
    request(s, STORE_DELETE, &machine_kind, "a");
    virtual_loop_run_for(s->events, SECONDS(1));
    assert_heard(s, "forbidden");
    g_assert_cmpint(s->sent, ==, 0);
}

#define WIDGET_CRD(labels)                                                                 \
    "{'metadata':{'name':'widgets.infrastructure.cluster.x-k8s.io','resourceVersion':'2'," \
    "'labels':{" labels "}}}"

static void test_provider_follows_its_crd(stage *s, G_GNUC_UNUSED const void *data)
{
    const api_kind *widget = kind_of(INFRASTRUCTURE_GROUP, "Widget");
    watch(s, widget);
    request(s, STORE_GET, widget, "a");
    reply(s, "*/customresourcedefinitions?limit=*", 200, LIST("1", ""));
    stream(s, "*/customresourcedefinitions?watch*", "");
    virtual_loop_run_for(s->events, SECONDS(1));
    assert_heard(s, "no-such-kind no-such-kind");

    stream(s, "*/customresourcedefinitions?watch*",
           EVENT("ADDED", WIDGET_CRD("'cluster.x-k8s.io/v1beta1':'v1alpha4_v1beta2_v1beta1'")));
    reply(s, "GET /apis/infrastructure.cluster.x-k8s.io/v1beta2/widgets?*", 200, LIST("3", ""));
    assert_heard(s, "listing synced-v1beta1 fine");

    stream(s, "*/customresourcedefinitions?watch*", EVENT("MODIFIED", WIDGET_CRD("")));
    reply(s, "*/customresourcedefinitions/widgets.*", 200,
          "{'spec':{'versions':[{'name':'v1'},{'name':'v2','storage':true}]}}");
    await_request(s, "*/v2/widgets?*");
}

static void test_version_order(G_GNUC_UNUSED stage *s, G_GNUC_UNUSED const void *data)
{
    g_assert_cmpstr(kube_pick_version("v2alpha1_v1_v1beta9", NULL), ==, "v1");
    g_assert_cmpstr(kube_pick_version("v1beta2_v1beta10", NULL), ==, "v1beta10");
    g_assert_cmpstr(kube_pick_version("v1beta1_v1beta2", "v1beta1"), ==, "v1beta1");
}

static void ask_for_token(void *provider, G_GNUC_UNUSED json_t *request, completion done)
{
    stage *s = provider;
    g_assert_null(s->wants_token.data);
    s->wants_token = done;
}

static void give_token(stage *s, const char *token)
{
    completion done = s->wants_token;
    g_assert_nonnull(done.data);
    s->wants_token = (completion){0};
    json_auto_t *status = json_pack("{ss ss}", "token", token, "expirationTimestamp",
                                    instant_format(loop_now(s->events) + MINUTES(14)).text);
    complete(done, status, NULL);
}

static void test_cloud_tokens(stage *s, G_GNUC_UNUSED const void *data)
{
    const store_request get = {STORE_GET, &node_kind, .name = "a"};
    store *objects = kube_connect(&(kube_connector){s->events, &s->http}, config_text,
                                  &(token_source){ask_for_token, s}, NULL);
    store_send(objects, &get, UNHEEDED);
    store_send(objects, &get, UNHEEDED);
    g_assert_cmpuint(s->open->len, ==, 0);
    give_token(s, "first");
    reply(s, "GET */nodes/a", 200, "{}");
    reply(s, "GET */nodes/a", 200, "{}");

    virtual_loop_run_for(s->events, MINUTES(13));
    store_send(objects, &get, UNHEEDED);
    reply(s, "GET */nodes/a", 200, "{}");
    g_assert_cmpstr(s->authorization, ==, "Bearer first");
    virtual_loop_run_for(s->events, MINUTES(1));
    store_send(objects, &get, UNHEEDED);
    give_token(s, "second");
    g_assert_cmpstr(s->authorization, ==, "Bearer second");

    reply(s, "GET */nodes/a", 401, "{}");
    virtual_loop_run_for(s->events, SECONDS(1));
    store_free(objects);
    give_token(s, "too late");
    g_assert_cmpuint(s->open->len, ==, 0);
}

static void on_leadership(void *data)
{
    hear(data, "changed");
}

static void test_lease(stage *s, G_GNUC_UNUSED const void *data)
{
    kube_client *client =
        kube_client_new(s->events, &s->http, kubeconfig_parse(config_text, NULL), false);
    for (int i = 0; i < 20; i++) /* These never end, and the lease must not wait for them. */
        kube_client_send(client, &(kube_request){.method = "DELETE", .path = "/a"}, UNHEEDED);
    kube_lease *lease =
        kube_lease_new(client, (lease_candidate){"ns", "l", "me"}, on_leadership, s);
    for (int seconds = 0; seconds <= 16; seconds += 2) {
        g_assert_cmpuint(s->open->len, <=, 17);
        reply(s, "GET */leases/l", 200,
              "{'spec':{'holderIdentity':'other','renewTime':'2001-01-01T00:00:00.000000Z'}}");
    }
    reply(s, "PUT */leases/l", 200, NULL);
    g_assert_true(kube_lease_is_held(lease));

    virtual_loop_run_for(s->events, SECONDS(9));
    g_assert_true(kube_lease_is_held(lease));
    virtual_loop_run_for(s->events, SECONDS(2));
    g_assert_false(kube_lease_is_held(lease));
    assert_heard(s, "changed changed");
    kube_lease_free(lease);
    kube_client_free(client);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(stage *, const void *);
    } tests[] = {
        {"/kube/silent-watch-is-opened-again", test_silent_watch_is_opened_again},
        {"/kube/watch-pages-resumes-and-relists", test_watch_pages_resumes_and_relists},
        {"/kube/trouble-ends-after-a-new-list", test_trouble_ends_after_a_new_list},
        {"/kube/events-need-not-be-lines", test_events_need_not_be_lines},
        {"/kube/objects-without-uid", test_objects_without_uid},
        {"/kube/error-classes", test_error_classes},
        {"/kube/names-stay-names", test_names_stay_names},
        {"/kube/throttling", test_throttling},
        {"/kube/freeing-drops-the-queue", test_freeing_drops_the_queue},
        {"/kube/read-only", test_read_only},
        {"/kube/provider-follows-its-crd", test_provider_follows_its_crd},
        {"/kube/version-order", test_version_order},
        {"/kube/cloud-tokens", test_cloud_tokens},
        {"/kube/lease", test_lease},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tests); i++)
        g_test_add(tests[i].name, stage, NULL, set_up, tests[i].run, tear_down);
    return g_test_run();
}
