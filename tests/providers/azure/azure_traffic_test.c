/* The client and the simulator against Azure's recorded and documented replies, which lie beside
 * the repository. */
#include "azure_fixture.h"
#include "azure_wire.h"
#include "providers/azure/client/reply.h"
#include "providers/azure/client/target.h"

static char *traffic;

static json_t *load(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(traffic, folder, name, NULL);
    json_t *tree = json_load_file(path, 0, NULL);
    g_assert_nonnull(tree);
    return tree;
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS, 0);
}

/* Visits the JSON files of a folder. */
static void each_file(const char *folder,
                      void (*visit)(const json_t *file, const char *name, void *data), void *data)
{
    g_autofree char *path = g_build_filename(traffic, folder, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing)) != NULL;) {
        json_auto_t *file = load(folder, name);
        visit(file, name, data);
    }
}

static azure_reading reading_for(const char *method, const char *url, const json_t *body)
{
    if (!g_str_equal(method, "GET"))
        return READ_STARTED;
    if (matches("monitor=true|/operationresults/", url))
        return READ_LOCATION;
    if (matches("/(operations|operationStatuses)/", url))
        return READ_PROGRESS;
    if (matches("/virtualMachines\\?", url))
        return READ_INSTANCES;
    return tree_get(body, "value") != NULL ? READ_LIST : READ_RESOURCE;
}

static void check_instance(const json_t *read, const json_t *given)
{
    azure_instance instance;
    record_read(&azure_instance_record, read, &instance);
    const char *state = tree_string(given, "properties.provisioningState");
    g_autofree char *text = tree_dump(given);
    if (state == NULL)
        state = strstr(text, "ProvisioningState/succeeded") != NULL ? "Succeeded" : "Creating";
    g_assert_cmpstr(instance.state, ==, state);
    g_assert_cmpint(instance.power != NULL, ==, strstr(text, "PowerState/") != NULL);
    g_assert_cmpint(instance.name != NULL, ==, strstr(text, "\"computerName\"") != NULL);
    g_assert_cmpint(instance.image != NULL, ==, strstr(text, "imageReference") != NULL);
    g_autofree char *code = g_strconcat("\"PowerState/", instance.power, "\"", NULL);
    g_assert_true(instance.power == NULL || strstr(text, code) != NULL);
}

static void check_refusal(const azure_wire *w, const char *method, int status, const json_t *body)
{
    const json_t *error = tree_get(body, "error") != NULL ? tree_get(body, "error") : body;
    g_assert_null(w->result);
    if (status == 404 && *method != 'P') {
        g_assert_no_error(w->error);
        return;
    }
    error_code wanted = status == 409 || status == 412 ? ERROR_CONFLICT : ERROR_INVALID;
    g_assert_error(w->error, DROVER_ERROR, (int)(status == 429 ? ERROR_THROTTLED : wanted));
    g_assert_true(g_str_has_prefix(w->error->message, tree_string(error, "code")));
}

static void check_success(const json_t *result, azure_reading reading, const json_t *response)
{
    const json_t *body = tree_get(response, "body"), *items = tree_get(body, "value");
    azure_progress progress;
    record_read(&azure_progress_record, result, &progress);
    if (reading == READ_STARTED) {
        g_assert_cmpstr(tree_string(result, "asyncURL"), ==,
                        tree_string(response, "headers.azure-asyncoperation"));
        g_assert_cmpstr(tree_string(result, "locURL"), ==,
                        tree_string(response, "headers.location"));
    } else if (reading == READ_PROGRESS) {
        g_assert_cmpint(progress.state == OPERATION_SUCCEEDED, ==,
                        tree_is(body, "status", "Succeeded"));
        g_assert_cmpint(progress.state == OPERATION_RUNNING, ==,
                        tree_is(body, "status", "InProgress"));
        g_assert_cmpint(progress.problem != NULL, ==, tree_is(body, "status", "Failed"));
    } else if (reading == READ_LOCATION) {
        g_assert_cmpint(progress.state, ==,
                        tree_int(response, "status", 0) == 202 ? OPERATION_RUNNING
                                                               : OPERATION_SUCCEEDED);
    } else if (reading == READ_INSTANCES) {
        g_assert_cmpuint(json_object_size(result), ==, json_array_size(items));
        tree_each(item, items)
            check_instance(json_object_get(result, strrchr(tree_string(item, "id"), '/') + 1),
                           item);
    } else {
        g_assert_true(tree_equal(result, reading == READ_LIST ? items : body));
    }
}

/* drover reads a view only inside its instance. */
static void check_view(const json_t *view)
{
    json_auto_t *all = json_object();
    json_auto_t *item =
        json_pack("{ss s{sO}}", "instanceId", "0", "properties", "instanceView", view);
    g_assert_true(azure_add_instance(all, item));
    check_instance(tree_get(all, "0"), item);
}

static void check_reply(const char *method, const char *url, const json_t *response)
{
    const json_t *body = tree_get(response, "body");
    int status = (int)tree_int(response, "status", 0);
    if (status == 200 && matches("/instanceView\\?", url)) {
        check_view(body);
        return;
    }
    g_autoptr(azure_wire) w = azure_wire_new(NULL);
    azure_reading reading = reading_for(method, url, body);
    bool is_poll = reading == READ_PROGRESS || reading == READ_LOCATION;
    json_array_append(w->script, (json_t *)response);
    azure_wire_script(w, "[{body: {value: []}}]");
    azure_wire_call(w,
                    (azure_call){{strstr(url, "chinacloudapi") != NULL ? "AzureChinaCloud" : NULL},
                                 (int)reading,
                                 method,
                                 is_poll ? url : strchr(url + strlen("https://"), '/')});
    if (status >= 300) {
        check_refusal(w, method, status, body);
        return;
    }
    g_assert_no_error(w->error);
    g_assert_cmpuint(json_array_size(w->requests), ==, 1 + (tree_string(body, "nextLink") != NULL));
    check_success(w->result, reading, response);
}

static void read_recording(const json_t *file, const char *name, void *count)
{
    tree_each(exchange, tree_get(file, "exchanges")) {
        g_test_message("%s %d", name, (int)tree_int(exchange, "index", 0));
        check_reply(tree_string(exchange, "request.method"), tree_string(exchange, "request.url"),
                    tree_get(exchange, "response"));
        ++*(int *)count;
    }
}

#define SOMEWHERE "https://management.azure.com/subscriptions/s/x?api-version=1"

static void check_machine_list(const json_t *body)
{
    g_autoptr(arena) memory = arena_new();
    json_auto_t *all = json_object();
    g_assert_true(azure_add_aks_node(all, json_array_get(tree_get(body, "value"), 0)));
    g_assert_cmpstr(
        azure_provider_id(memory, json_object_iter_key(json_object_iter(all))), ==,
        "azure:///subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/dummyrg/"
        "providers/"
        "Microsoft.Compute/virtualMachineScaleSets/aks-nodepool1-25481572-vmss/virtualMachines/0");
}

static void read_example(const json_t *file, const char *name, void *count)
{
    tree_each_member(status, given, tree_get(file, "responses")) {
        g_test_message("%s %s", name, status);
        json_auto_t *response =
            json_pack("{si s{} sO*}", "status", (int)g_ascii_strtoll(status, NULL, 10), "headers",
                      "body", tree_get(given, "body"));
        tree_each_member(header, value, tree_get(given, "headers")) {
            g_autofree char *lower = g_ascii_strdown(header, -1);
            json_object_set(tree_get(response, "headers"), lower, value);
        }
        if (matches("MachineList", name)) /* Its nextLink is to another host. */
            check_machine_list(tree_get(given, "body"));
        else
            check_reply(matches("Get|List", name) ? "GET" : "PUT", SOMEWHERE, response);
        ++*(int *)count;
    }
}

static void test_client_reads_all(void)
{
    int count = 0;
    each_file("recorded", read_recording, &count);
    each_file("spec-examples/aks-2019-10-01", read_example, &count);
    each_file("spec-examples/aks-2025-08-01", read_example, &count);
    each_file("spec-examples/compute-2019-07-01", read_example, &count);
    json_auto_t *errors = load(".", "documented-errors.json");
    tree_each(response, errors) {
        tree_set(response, "status", json_integer(tree_int(response, "status", 409)));
        check_reply("PUT", SOMEWHERE, response);
        count++;
    }
    g_test_message("%d replies read", count);
    g_assert_cmpint(count, >, 200);
}

/* Shapes are sets of "path type". Keys that are data are left out. */
static void add_shape(json_t *shape, const char *path, const json_t *value)
{
    if (value == NULL || json_is_null(value))
        return;
    g_autofree char *entry = g_strdup_printf(
        "%s %d", path, json_is_boolean(value) ? JSON_TRUE : (int)json_typeof(value));
    json_object_set_new(shape, entry, json_true());
    tree_each(item, value)
        add_shape(shape, g_str_has_suffix(path, ".value") ? "" : path, item);
    tree_each_member(key, member, value) {
        g_autofree char *below = g_strconcat(path, ".", key, NULL);
        if (!matches("\\.(tags|nodeLabels|userAssignedIdentities)$", path))
            add_shape(shape, g_str_equal(key, "instanceView") ? "" : below, member);
    }
}

static void learn_shapes(const json_t *file, G_GNUC_UNUSED const char *name, void *shapes)
{
    tree_each(exchange, tree_get(file, "exchanges"))
        add_shape(shapes, "", tree_get(exchange, "response.body"));
    tree_each_member(status, response, tree_get(file, "responses"))
        add_shape(shapes, "", tree_get(response, "body"));
}

/* Fields that drover reads: if Azure's reply has one, the simulator's must too. */
static void check_essentials(const json_t *real, const json_t *simulated)
{
    static const char *const paths[] = {"id",
                                        "name",
                                        "status",
                                        "error.code",
                                        "instanceId",
                                        "sku.capacity",
                                        "sku.name",
                                        "value",
                                        "properties.provisioningState",
                                        "properties.count",
                                        "properties.currentOrchestratorVersion",
                                        "properties.nodeLabels",
                                        "properties.nodeTaints",
                                        "properties.osProfile.computerName",
                                        "statuses"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (tree_get(real, paths[i]) != NULL && tree_get(simulated, paths[i]) == NULL)
            g_error("the simulator's reply lacks %s", paths[i]);
    }
}

typedef struct {
    azure_fixture *a;
    json_t *shapes;
    char *poll_urls[2]; /* The simulator's, for the last operation. */
    int count;
} replay;

static void replay_exchange(replay *f, const json_t *exchange)
{
    static const char *const announcing[] = {"azure-asyncoperation", "location"};
    const char *method = tree_string(exchange, "request.method"),
               *url = tree_string(exchange, "request.url");
    const json_t *real = tree_get(exchange, "response");
    azure_reading reading = reading_for(method, url, NULL);
    if (reading == READ_PROGRESS || reading == READ_LOCATION)
        url = f->poll_urls[reading == READ_LOCATION];
    if (tree_is(real, "body.status", "Succeeded") || reading == READ_STARTED)
        fixture_run_for(f->a->f, MINUTES(5));

    json_auto_t *headers =
        json_pack("{ss ss sO*}", "authorization", "Bearer x", "host", "management.azure.com",
                  "if-match", tree_get(exchange, "request.headers.if-match"));
    json_auto_t *reply_headers = json_object();
    g_autoptr(GString) text = g_string_new(NULL);
    /* The simulator cannot know the version of the recorded cluster. */
    tree_set(tree_get(exchange, "request.body"), "properties.orchestratorVersion", NULL);
    g_autofree char *sent = tree_dump(tree_get(exchange, "request.body"));
    http_response response = {200, reply_headers, text};
    simulated_azure.handle(f->a->cloud,
                           &(http_request){method, strchr(url + strlen("https://"), '/'), headers,
                                           sent, sent ? strlen(sent) : 0},
                           &response);

    g_test_message("%s %s: %.200s", method, url, text->str);
    g_assert_cmpint(response.status, ==, tree_int(real, "status", 0));
    for (size_t i = 0; i < G_N_ELEMENTS(announcing) && reading == READ_STARTED; i++) {
        const char *header = tree_string(reply_headers, announcing[i]);
        g_assert_cmpint(header != NULL, ==,
                        tree_get(tree_get(real, "headers"), announcing[i]) != NULL);
        if (header != NULL)
            g_test_queue_free(f->poll_urls[i] = g_strdup(header));
    }
    json_auto_t *body = tree_parse(text->str, text->len, NULL);
    check_essentials(tree_get(real, "body"), body);
    json_auto_t *shape = json_object();
    add_shape(shape, "", body);
    tree_each_member(entry, present, shape) {
        if (json_object_get(f->shapes, entry) == NULL)
            g_error("Azure never sends %s", entry);
    }
    f->count++;
}

/* The recordings that start from nothing, less the requests that drover never makes. */
static void test_simulator_agrees(void)
{
    static const struct {
        const char *file, *left_out;
    } recordings[] = {
        {"vmss-create-update-etag-delete.json", "^GET .*notfound/.*ScaleSets\\?"},
        {"vmss-china-cloud.json", "^GET .*notfound/.*ScaleSets\\?"},
        {"vmss-instance-list-get-delete.json", "^PUT .*/virtualMachines/|0notfound"},
        {"aks-pool-spot.json", "^$"},
        {"aks-pool-autoscaler.json", "^$"},
    };
    json_auto_t *shapes = json_object();
    each_file("recorded", learn_shapes, shapes);
    each_file("spec-examples/aks-2025-08-01", learn_shapes, shapes);
    replay f = {.shapes = shapes};
    for (size_t i = 0; i < G_N_ELEMENTS(recordings); i++) {
        g_autoptr(azure_fixture) a = azure_fixture_new(1, false);
        a->drains_by_itself = true;
        f.a = a;
        json_auto_t *file = load("recorded", recordings[i].file);
        tree_each(exchange, tree_get(file, "exchanges")) {
            g_autofree char *line = g_strconcat(tree_string(exchange, "request.method"), " ",
                                                tree_string(exchange, "request.url"), NULL);
            if (!matches(recordings[i].left_out, line))
                replay_exchange(&f, exchange);
        }
    }
    g_test_message("%d exchanges replayed", f.count);
}

static void skip(void)
{
    g_test_skip("the recordings are not beside the repository");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    traffic = g_test_build_filename(G_TEST_DIST, "..", "shared", "upstream", "azure-traffic", NULL);
    bool is_there = g_file_test(traffic, G_FILE_TEST_IS_DIR);
    g_test_add_func("/traffic/client", is_there ? test_client_reads_all : skip);
    g_test_add_func("/traffic/simulator", is_there ? test_simulator_agrees : skip);
    return g_test_run();
}
