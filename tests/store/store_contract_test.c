/* What reconcilers rely on, of every store. It runs on the embedded store, and on an API server
 * with a controller manager when $DROVER_TEST_KUBECONFIG names one. */
#include <string.h>

#include "api/kubernetes/kinds.h"
#include "base/yaml.h"
#include "io/real_http.h"
#include "io/real_loop.h"
#include "store/call.h"
#include "store/embedded/embedded.h"
#include "store/kube/kube_store.h"

#define GROUP "contract.example.com"
#define WIDGET (kind_of(GROUP, "Widget"))

typedef struct {
    arena *memory;
    loop *events;
    http_client *http;
    state_file *file;
    store *objects;
    const char *namespace;
    GString *seen; /* What watches have reported. */
    guint64 synced_at;
} fixture;

static json_t *yaml(fixture *f, const char *text)
{
    json_t *tree = yaml_parse(text, strlen(text), NULL);
    g_assert_nonnull(tree);
    return arena_tree(f->memory, tree);
}

static json_t *attempt(fixture *f, store_request request, GError **error)
{
    request.kind = request.kind != NULL ? request.kind : WIDGET;
    request.namespace = request.kind->cluster_scoped ? NULL : f->namespace;
    return arena_tree(f->memory, store_call(f->events, f->objects, &request, error));
}

static json_t *succeed(fixture *f, store_request request)
{
    g_autoptr(GError) error = NULL;
    json_t *result = attempt(f, request, &error);
    g_assert_no_error(error);
    return result;
}

static const char *refused(fixture *f, store_request request, error_code code)
{
    g_autoptr(GError) error = NULL;
    attempt(f, request, &error);
    g_assert_error(error, DROVER_ERROR, (int)code);
    return arena_printf(f->memory, "%s", error->message);
}

static store_request creation(fixture *f, const api_kind *kind, const char *name, const char *text)
{
    json_t *body = yaml(f, text);
    g_autofree char *api_version = kind_api_version(kind, "v1");
    tree_set_string(body, "apiVersion", api_version);
    tree_set_string(body, "kind", kind->name);
    tree_set_string(body, "metadata.name", name);
    return (store_request){STORE_CREATE, kind, .name = name, .body = body};
}

static json_t *create(fixture *f, const char *name, const char *text)
{
    return succeed(f, creation(f, WIDGET, name, text));
}

static store_request patching(fixture *f, store_verb verb, const char *name, const char *text)
{
    return (store_request){verb, .name = name, .body = yaml(f, text)};
}

static json_t *patch(fixture *f, const char *name, const char *text)
{
    return succeed(f, patching(f, STORE_PATCH, name, text));
}

static json_t *get(fixture *f, const char *name)
{
    return succeed(f, (store_request){STORE_GET, .name = name});
}

static guint64 version_of(const json_t *object)
{
    return g_ascii_strtoull(tree_string(object, "metadata.resourceVersion"), NULL, 10);
}

static void stop_loop(void *events)
{
    loop_stop(events);
}

static void pause_briefly(fixture *f, int *tries)
{
    g_assert_cmpint(++*tries, <, 3000);
    loop_after(f->events, MILLISECONDS(*tries == 1 ? 1 : 30), stop_loop, f->events);
    loop_run(f->events);
}

static void await_absence(fixture *f, const char *name)
{
    for (int tries = 0; attempt(f, (store_request){STORE_GET, .name = name}, NULL) != NULL;)
        pause_briefly(f, &tries);
    refused(f, (store_request){STORE_GET, .name = name}, ERROR_NOT_FOUND);
}

static void test_create(fixture *f)
{
    json_t *made = create(f, "a", "{spec: {size: 1}, status: {ready: true}}");
    g_assert_nonnull(tree_string(made, "metadata.uid"));
    g_assert_cmpint(instant_parse(tree_string(made, "metadata.creationTimestamp")), >, 0);
    g_assert_cmpint(tree_int(made, "metadata.generation", 0), ==, 1);
    g_assert_cmpstr(tree_string(made, "metadata.namespace"), ==, f->namespace);
    g_assert_null(tree_get(made, "status"));
    g_assert_true(tree_equal(made, get(f, "a")));
    refused(f, creation(f, WIDGET, "a", "{}"), ERROR_EXISTS);
}

static void test_absent(fixture *f)
{
    refused(f, (store_request){STORE_GET, .name = "none"}, ERROR_NOT_FOUND);
    refused(f, (store_request){STORE_DELETE, .name = "none"}, ERROR_NOT_FOUND);
    refused(f, patching(f, STORE_PATCH, "none", "spec: {size: 1}"), ERROR_NOT_FOUND);
    refused(f, patching(f, STORE_PATCH_STATUS, "none", "status: {size: 1}"), ERROR_NOT_FOUND);
}

static void test_merge_patch(fixture *f)
{
    create(f, "a", "spec: {size: 1, colour: red, list: [1, 2]}");
    json_t *patched = patch(f, "a", "spec: {colour: null, list: [3]}");
    g_assert_true(tree_equal(tree_get(patched, "spec"), yaml(f, "{size: 1, list: [3]}")));
}

static void test_generation(fixture *f)
{
    create(f, "a", "spec: {size: 1}");
    patch(f, "a", "metadata: {labels: {a: b}}");
    succeed(f, patching(f, STORE_PATCH_STATUS, "a", "status: {ready: true}"));
    g_assert_cmpint(tree_int(get(f, "a"), "metadata.generation", 0), ==, 1);
    g_assert_cmpint(tree_int(patch(f, "a", "spec: {size: 2}"), "metadata.generation", 0), ==, 2);
}

static void test_status_subresource(fixture *f)
{
    create(f, "a", "spec: {size: 1}");
    succeed(f, patching(f, STORE_PATCH_STATUS, "a", "{spec: {size: 9}, status: {size: 1}}"));
    g_assert_cmpint(tree_int(get(f, "a"), "spec.size", 0), ==, 1);
    patch(f, "a", "{spec: {size: 2}, status: {size: 9}}");
    g_assert_cmpint(tree_int(get(f, "a"), "status.size", 0), ==, 1);
}

static void test_versions(fixture *f)
{
    guint64 first = version_of(create(f, "a", "spec: {size: 1}"));
    g_assert_cmpuint(version_of(patch(f, "a", "spec: {size: 1}")), ==, first);
    g_assert_cmpuint(version_of(patch(f, "a", "metadata: {labels: {none: null}}")), ==, first);
    store_request ready = patching(f, STORE_PATCH_STATUS, "a", "status: {ready: true}");
    guint64 second = version_of(succeed(f, ready));
    g_assert_cmpuint(second, >, first);
    g_assert_cmpuint(version_of(succeed(f, ready)), ==, second);
}

static void test_preconditions(fixture *f)
{
    json_t *first = create(f, "a", "spec: {size: 1}");
    patch(f, "a", "spec: {size: 2}");
    for (store_verb verb = STORE_PATCH; verb <= STORE_PATCH_STATUS; verb++) {
        store_request stale = patching(f, verb, "a", "{spec: {size: 3}, status: {size: 3}}");
        tree_set_string(stale.body, "metadata.resourceVersion",
                        tree_string(first, "metadata.resourceVersion"));
        refused(f, stale, ERROR_CONFLICT);
    }
    refused(f, patching(f, STORE_PATCH, "a", "{metadata: {uid: other}, spec: {size: 3}}"),
            ERROR_CONFLICT);
    refused(f, (store_request){STORE_DELETE, .name = "a", .uid = "other"}, ERROR_CONFLICT);
    g_assert_cmpint(tree_int(get(f, "a"), "spec.size", 0), ==, 2);
    g_assert_null(tree_get(get(f, "a"), "status"));
    succeed(f,
            (store_request){STORE_DELETE, .name = "a", .uid = tree_string(first, "metadata.uid")});
    await_absence(f, "a");
}

static void test_finalizers(fixture *f)
{
    create(f, "a", "metadata: {finalizers: [example.com/a]}");
    succeed(f, (store_request){STORE_DELETE, .name = "a"});
    json_t *marked = get(f, "a");
    g_assert_nonnull(tree_string(marked, "metadata.deletionTimestamp"));
    g_assert_cmpint(tree_int(marked, "metadata.generation", 0), ==, 2);
    succeed(f, (store_request){STORE_DELETE, .name = "a"});
    g_assert_cmpuint(version_of(get(f, "a")), ==, version_of(marked));

    const char *more = "metadata: {finalizers: [example.com/a, example.com/b]}";
    refused(f, patching(f, STORE_PATCH, "a", more), ERROR_INVALID);
    patch(f, "a", "metadata: {finalizers: []}");
    refused(f, (store_request){STORE_GET, .name = "a"}, ERROR_NOT_FOUND);
}

static json_t *create_owned(fixture *f, const char *name, const json_t *first, const json_t *second)
{
    store_request request = creation(f, WIDGET, name, "{}");
    for (const json_t *const *owner = (const json_t *[]){first, second, NULL}; *owner; owner++) {
        json_array_append_new(tree_ensure_array(request.body, "metadata.ownerReferences"),
                              json_pack("{ss ss sO sO}", "apiVersion", GROUP "/v1", "kind",
                                        "Widget", "name", tree_get(*owner, "metadata.name"), "uid",
                                        tree_get(*owner, "metadata.uid")));
    }
    return succeed(f, request);
}

static void test_garbage_collection(fixture *f)
{
    json_t *parent = create(f, "parent", "{}");
    create_owned(f, "grandchild", create_owned(f, "child", parent, NULL), NULL);
    create_owned(f, "shared", parent, create(f, "other", "{}"));
    succeed(f, (store_request){STORE_DELETE, .name = "parent"});
    await_absence(f, "child");
    await_absence(f, "grandchild");
    for (int tries = 0;
         json_array_size(tree_get(get(f, "shared"), "metadata.ownerReferences")) != 1;)
        pause_briefly(f, &tries);

    create_owned(f, "late", parent, NULL);
    await_absence(f, "late");
}

static void create_pod(fixture *f, const char *name, const char *node)
{
    const char *text = "{metadata: {labels: {app: db}}, spec: {automountServiceAccountToken: false,"
                       " containers: [{name: c, image: none}]}}";
    store_request request = creation(f, &pod_kind, name, text);
    tree_set_string(request.body, "spec.nodeName", node);
    succeed(f, request);
    request.verb = STORE_PATCH_STATUS;
    request.body = yaml(f, "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}");
    succeed(f, request);
}

static void test_lists(fixture *f)
{
    create_pod(f, "b", "one");
    create_pod(f, "a", "two");
    json_t *all = succeed(f, (store_request){STORE_LIST, &pod_kind});
    g_assert_cmpuint(json_array_size(all), ==, 2);
    g_assert_cmpstr(tree_string(json_array_get(all, 0), "metadata.name"), ==, "a");
    g_assert_true(kind_of_object(json_array_get(all, 0)) == &pod_kind);
    json_t *some =
        succeed(f, (store_request){STORE_LIST, &pod_kind, .field_selector = "spec.nodeName=one"});
    g_assert_cmpuint(json_array_size(some), ==, 1);
    g_assert_cmpstr(tree_string(json_array_get(some, 0), "metadata.name"), ==, "b");
}

static void test_eviction(fixture *f)
{
    create_pod(f, "a", "one");
    succeed(f, creation(f, &disruption_budget_kind, "keep-db",
                        "spec: {minAvailable: 1, selector: {matchLabels: {app: db}}}"));
    store_request eviction = {STORE_EVICT, &pod_kind, .name = "a", .grace_seconds = 7};
    g_assert_nonnull(strstr(refused(f, eviction, ERROR_THROTTLED), "keep-db"));

    succeed(f, (store_request){STORE_DELETE, &disruption_budget_kind, .name = "keep-db"});
    succeed(f, eviction);
    json_t *pod = succeed(f, (store_request){STORE_GET, &pod_kind, .name = "a"});
    g_assert_cmpint(tree_int(pod, "metadata.deletionGracePeriodSeconds", 0), ==, 7);
}

static void test_secrets(fixture *f)
{
    succeed(f, creation(f, &secret_kind, "a", "{stringData: {one: hello}, data: {two: aGk=}}"));
    succeed(f, (store_request){STORE_PATCH, &secret_kind, .name = "a",
                               .body = yaml(f, "data: {two: null}")});
    json_t *secret = succeed(f, (store_request){STORE_GET, &secret_kind, .name = "a"});
    g_assert_true(tree_equal(tree_get(secret, "data"), yaml(f, "one: aGVsbG8=")));
    g_assert_null(tree_get(secret, "stringData"));
}

static void on_listing(void *data)
{
    g_string_append(((fixture *)data)->seen, "[");
}

static void on_changed(void *data, json_t *object, bool gone)
{
    g_string_append_printf(((fixture *)data)->seen, "%s%s%d", gone ? "-" : "+",
                           tree_string(object, "metadata.name"),
                           (int)tree_int(object, "spec.size", 0));
}

static void on_synced(void *data, guint64 resource_version,
                      G_GNUC_UNUSED provider_contract contract)
{
    ((fixture *)data)->synced_at = resource_version;
    g_string_append(((fixture *)data)->seen, "]");
}

static void on_troubled(G_GNUC_UNUSED void *data, const GError *error)
{
    g_assert_no_error(error);
}

static store_watch *watch(fixture *f, const char *label, bool changes_only)
{
    store_watcher watcher = {WIDGET,    f->namespace, label, changes_only, on_listing, on_changed,
                             on_synced, on_troubled,  f};
    return store_start_watch(f->objects, &watcher);
}

static void await_reports(fixture *f, const char *wanted)
{
    for (int tries = 0; f->seen->len < strlen(wanted);)
        pause_briefly(f, &tries);
    g_assert_cmpstr(f->seen->str, ==, wanted);
}

static void test_watch(fixture *f)
{
    guint64 version = version_of(create(f, "a", "spec: {size: 1}"));
    store_watch *widgets = watch(f, NULL, false);
    g_assert_cmpstr(f->seen->str, ==, "");
    await_reports(f, "[+a1]");
    g_assert_cmpuint(f->synced_at, >=, version);

    patch(f, "a", "spec: {size: 1}");
    patch(f, "a", "spec: {size: 2}");
    create(f, "b", "spec: {size: 3}");
    succeed(f, (store_request){STORE_DELETE, .name = "a"});
    await_reports(f, "[+a1]+a2+b3-a2");
    store_stop_watch(f->objects, widgets);
    create(f, "c", "{}");
    await_reports(f, "[+a1]+a2+b3-a2");
}

static void test_watch_by_label(fixture *f)
{
    create(f, "a", "spec: {size: 1}");
    watch(f, "team", false);
    await_reports(f, "[]");
    patch(f, "a", "metadata: {labels: {team: x}}");
    patch(f, "a", "metadata: {labels: {team: null}}");
    await_reports(f, "[]+a1-a1");
}

static void test_watch_changes_only(fixture *f)
{
    create(f, "a", "spec: {size: 1}");
    watch(f, NULL, true);
    await_reports(f, "[]");
    create(f, "b", "spec: {size: 1}");
    await_reports(f, "[]+b0");
}

static void test_closing_cancels(fixture *f)
{
    awaited reply = {.events = f->events};
    store_send(f->objects, &(store_request){STORE_GET, WIDGET, f->namespace, "a"},
               awaited_completion(&reply));
    g_assert_false(reply.finished);
    store_free(g_steal_pointer(&f->objects));
    g_assert_error(reply.error, DROVER_ERROR, ERROR_CANCELLED);
    g_error_free(reply.error);
}

static void open_kubernetes(fixture *f, const char *path)
{
    g_autoptr(GError) error = NULL;
    kubeconfig *config = kubeconfig_load(path, &error);
    g_assert_no_error(error);
    f->http = real_http_new(f->events);
    f->objects = kube_store_new(f->events, f->http, config, (kube_options){0});

    succeed(f, creation(f, &namespace_kind, f->namespace, "{}"));
    attempt(f,
            creation(f, &crd_kind, "widgets." GROUP,
                     "{metadata: {labels: {cluster.x-k8s.io/v1beta2: v1}},"
                     " spec: {group: " GROUP ", scope: Namespaced,"
                     " names: {kind: Widget, plural: widgets},"
                     " versions: [{name: v1, served: true, storage: true,"
                     " subresources: {status: {}}, schema: {openAPIV3Schema:"
                     " {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}"),
            NULL);
    for (int tries = 0; attempt(f, (store_request){STORE_LIST}, NULL) == NULL;)
        pause_briefly(f, &tries);
}

typedef struct {
    const char *name;
    void (*run)(fixture *f);
} clause;

static void run_clause(const clause *tested, const char *kubeconfig_path)
{
    fixture f = {arena_new(), real_loop_new(), .seen = g_string_new(NULL)};
    f.namespace = arena_printf(f.memory, "contract-%08x", g_random_int());
    if (kubeconfig_path != NULL) {
        open_kubernetes(&f, kubeconfig_path);
    } else {
        f.file = state_file_new();
        f.objects = embedded_store_new(f.file, f.events, SPACE_OBJECTS, NULL, NULL);
    }
    tested->run(&f);
    store_free(f.objects);
    state_file_close(f.file);
    http_client_free(f.http);
    loop_free(f.events);
    g_string_free(f.seen, true);
    arena_free(f.memory);
}

static void on_embedded(const void *tested)
{
    run_clause(tested, NULL);
}

static void on_kubernetes(const void *tested)
{
    const char *path = g_getenv("DROVER_TEST_KUBECONFIG");
    if (path != NULL)
        run_clause(tested, path);
    else
        g_test_skip("DROVER_TEST_KUBECONFIG is not set");
}

int main(int argc, char **argv)
{
    static const clause clauses[] = {
        {"create-fills-identity-and-drops-status", test_create},
        {"absent-objects-are-not-found", test_absent},
        {"patches-merge", test_merge_patch},
        {"only-the-spec-counts-as-a-generation", test_generation},
        {"status-is-written-apart", test_status_subresource},
        {"versions-grow-only-with-changes", test_versions},
        {"preconditions-hold", test_preconditions},
        {"finalizers-delay-deletion", test_finalizers},
        {"dependents-follow-their-last-owner", test_garbage_collection},
        {"lists-are-ordered-and-selectable", test_lists},
        {"eviction-honours-budgets", test_eviction},
        {"secrets-encode-string-data", test_secrets},
        {"watches-give-a-snapshot-then-changes", test_watch},
        {"losing-a-watched-label-is-leaving", test_watch_by_label},
        {"watching-changes-lists-nothing", test_watch_changes_only},
        {"closing-cancels-requests", test_closing_cancels},
    };
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(clauses); i++) {
        g_autofree char *embedded = g_strconcat("/embedded/", clauses[i].name, NULL);
        g_autofree char *kubernetes = g_strconcat("/kubernetes/", clauses[i].name, NULL);
        g_test_add_data_func(embedded, &clauses[i], on_embedded);
        g_test_add_data_func(kubernetes, &clauses[i], on_kubernetes);
    }
    return g_test_run();
}
