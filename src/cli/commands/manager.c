/* drover manager */
#include <signal.h>
#include <string.h>

#include "api/core/kinds.h"
#include "app/clients.h"
#include "app/history/machines.h"
#include "app/history/outside_edits.h"
#include "app/kubernetes/api_server.h"
#include "app/kubernetes/inventory.h"
#include "app/kubernetes/metrics.h"
#include "app/kubernetes/scope.h"
#include "base/digest.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/options.h"
#include "io/http_server.h"
#include "io/real_loop.h"
#include "store/kube/kube_store.h"
#include "store/kube/lease.h"
#include "webhook/certificate.h"
#include "webhook/certificate_rotator.h"
#include "webhook/endpoint.h"

#define RETRY_PERIOD SECONDS(2)

static struct {
    char *kubeconfig, *webhook_address, *health_address, *rotation, *log_format, *log_level;
    gboolean leader_elect;
} options;

static const GOptionEntry own_options[] = {
    {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &options.kubeconfig,
     "The management cluster (default: kubectl's, or the Pod's own)", "FILE"},
    {"webhook-addr", 0, 0, G_OPTION_ARG_STRING, &options.webhook_address,
     "Where to serve admission and conversion (default :9443)", "ADDRESS"},
    {"health-addr", 0, 0, G_OPTION_ARG_STRING, &options.health_address,
     "Where to serve /healthz, /readyz and /metrics (default :9440)", "ADDRESS"},
    {"leader-elect", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &options.leader_elect,
     "Changes nothing: the manager always holds its Lease"},
    {"rotate-certificate", 0, 0, G_OPTION_ARG_STRING, &options.rotation,
     "How often the webhooks get a new certificate (default 2160h)", "DURATION"},
    {"log-format", 0, 0, G_OPTION_ARG_STRING, &options.log_format, "text (default) or json",
     "FORMAT"},
    {"log-level", 0, 0, G_OPTION_ARG_STRING, &options.log_level,
     "info (default), debug, warning or error", "LEVEL"},
    {0},
};

/* One term as the leader: everything that writes for the controllers, so that it can be stopped at
 * once when the Lease is lost. */
typedef struct {
    GPtrArray *controllers, *services;
    store *objects;
    engine *running;
    inventory_registration *registration;
} leader_term;

typedef struct {
    api_server *server;
    kube_connector workloads;
    http_server *health;
    webhook_server *webhooks;
    certificate_rotator *installation;
    kube_lease *lease;
    char *identity; /* Of the store. */
    timer *review;
    bool surveyed, stopping;
    char *complaint; /* The last that was logged about the installation. */
    leader_term term;

    /* These outlast a term, so that its last entries are written. */
    store *history_store;
    history_writer *history;
    machine_recorder *machines;
    edit_recorder *edits;
} manager;

static const char *health_address(void)
{
    return options.health_address != NULL ? options.health_address : ":9440";
}

/* Leadership */

static void end_term(leader_term *ending)
{
    g_clear_pointer(&ending->registration, inventory_registration_free);
    g_clear_pointer(&ending->running, engine_free);
    g_clear_pointer(&ending->services, g_ptr_array_unref);
    g_clear_pointer(&ending->objects, store_free);
    g_clear_pointer(&ending->controllers, g_ptr_array_unref);
}

static void log_controllers(const GPtrArray *controllers)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (void **each = controllers->pdata; *each != NULL; each++)
        g_string_append_printf(names, " %s", ((const controller *)*each)->name);
    log_line(LEVEL_INFO, NULL, "starting the controllers:%s", names->str);
}

static store *connect_workload(void *connector, G_GNUC_UNUSED const char *cluster, const char *text,
                               const token_source *tokens, GError **error)
{
    return kube_connect(connector, text, tokens, error);
}

static void on_changed(void *data, const api_kind *kind, const json_t *object, bool gone)
{
    const manager *self = data;
    machine_recorder_changed(self->machines, kind, object, gone);
    edit_recorder_changed(self->edits, kind, object, gone);
}

static void on_noted(void *data, const machine_note *note)
{
    machine_recorder_noted(((const manager *)data)->machines, note);
}

static bool begin_term(manager *self, GPtrArray *controllers, GError **error)
{
    kubeconfig *config = kubeconfig_load(options.kubeconfig, error);
    if (config == NULL)
        return false;
    log_controllers(controllers);
    const api_server *server = self->server;
    leader_term *next = &self->term;
    next->controllers = g_ptr_array_ref(controllers);
    next->objects = kube_store_new(server->events, server->http, config, (kube_options){0});
    next->services = services_new(server->events, server->http, false);
    next->running = engine_new(&(engine_options){
        .events = server->events,
        .objects = next->objects,
        .store_identity = self->identity,
        .namespace = chosen_scope.namespace,
        .controllers = (const controller *const *)controllers->pdata,
        .services = (service *const *)next->services->pdata,
        .connect = connect_workload,
        .workload_data = &self->workloads,
        .observer = {.changed = on_changed, .noted = on_noted, .data = self},
    });
    if (certificate_rotator_owns(self->installation, &cluster_kind))
        next->registration = inventory_registration_new(server->client);
    return true;
}

/* A kind is reconciled by whoever installed its CRD. With --namespace, drover also reconciles the
 * core kinds there, beside the manager that installed them. */
static bool may_reconcile(const manager *self, const api_kind *kind)
{
    return certificate_rotator_owns(self->installation, kind) ||
           (chosen_scope.namespace != NULL && is_core_kind(kind));
}

/* Ends in NULL. */
static GPtrArray *permitted_controllers(const manager *self)
{
    GPtrArray *permitted = g_ptr_array_new();
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        if (scope_includes(&chosen_scope, (*each)->kind) && may_reconcile(self, (*each)->kind))
            g_ptr_array_add(permitted, (void *)*each);
    }
    g_ptr_array_add(permitted, NULL);
    return permitted;
}

static bool same_items(const GPtrArray *a, const GPtrArray *b)
{
    return a != NULL && a->len == b->len &&
           memcmp(a->pdata, b->pdata, a->len * sizeof(void *)) == 0;
}

/* Starts, restarts or stops the controllers, to match the Lease and the CRDs that are drover's. */
static void review_term(void *data)
{
    manager *self = data;
    loop_cancel(self->server->events, &self->review);
    g_autoptr(GPtrArray) permitted = permitted_controllers(self);
    bool in_office = self->surveyed && self->identity != NULL && !self->stopping &&
                     permitted->pdata[0] != NULL && kube_lease_is_held(self->lease);
    if (in_office && same_items(self->term.controllers, permitted))
        return;
    if (self->term.running != NULL)
        log_line(LEVEL_INFO, NULL, "stopping the controllers");
    end_term(&self->term);
    g_autoptr(GError) error = NULL;
    if (in_office && !begin_term(self, permitted, &error)) {
        log_line(LEVEL_ERROR, NULL, "%s", error->message);
        loop_schedule(self->server->events, &self->review, RETRY_PERIOD, review_term, self);
    }
}

/* What the controllers wait for: the installation, the store's identity and the Lease */

static bool is_ready(const manager *self)
{
    return self->surveyed &&
           (certificate_rotator_is_installed(self->installation) || chosen_scope.namespace != NULL);
}

static char *find_complaint(const manager *self)
{
    if (!is_ready(self))
        return g_strdup("drover is not installed in this cluster: waiting for `drover install`");
    for (const controller *const *each = controller_list(); *each != NULL; each++) {
        const api_kind *kind = (*each)->kind;
        bool expected =
            scope_names(&chosen_scope, kind) ||
            (self->term.running != NULL && g_ptr_array_find(self->term.controllers, *each, NULL));
        if (expected && !may_reconcile(self, kind))
            return g_strdup_printf("leaving %s alone, as its CRD is not drover's: "
                                   "`drover install --controllers` takes it over",
                                   kind->name);
    }
    return NULL;
}

static void on_surveyed(void *data)
{
    manager *self = data;
    self->surveyed = true;
    char *complaint = find_complaint(self);
    if (complaint != NULL && g_strcmp0(complaint, self->complaint) != 0)
        log_line(LEVEL_WARNING, NULL, "%s", complaint);
    g_free(self->complaint);
    self->complaint = complaint;
    review_term(self);
}

static void read_identity(void *data);

static void on_identity(void *data, json_t *namespace, const GError *error)
{
    manager *self = data;
    if (self->stopping)
        return;
    if (error == NULL) {
        self->identity = g_strdup(tree_string(namespace, "metadata.uid"));
        review_term(self);
        return;
    }
    log_line(LEVEL_WARNING, NULL, "cannot read the cluster's identity: %s", error->message);
    loop_after(self->server->events, RETRY_PERIOD, read_identity, self);
}

/* The UID of kube-system lasts as long as the cluster, whatever happens to drover's own objects. */
static void read_identity(void *data)
{
    manager *self = data;
    kube_client_send(self->server->client, &(kube_request){"GET", "/api/v1/namespaces/kube-system"},
                     (completion){on_identity, self});
}

/* Only one process at a time can listen on an address within one boot and network namespace. So a
 * manager that comes back after a crash may take up its Lease at once, under the same name. */
static char *holder_identity(const manager *self)
{
    g_autofree char *boot = NULL, *network = g_file_read_link("/proc/self/ns/net", NULL);
    if (network == NULL ||
        !g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL))
        boot = g_uuid_string_random();
    g_autofree char *place = g_strdup_printf("%s %s %s %d", boot, network ? network : "",
                                             health_address(), http_server_port(self->health));
    return g_strdup_printf("%s_%.16s", g_get_host_name(), digest_of_text(place).text);
}

static void start_campaign(manager *self)
{
    g_autofree char *identity = holder_identity(self);
    json_auto_t *scope = scope_for_lease(&chosen_scope);
    lease_candidate candidate = {
        .namespace = SYSTEM_NAMESPACE, .name = MANAGER_LEASE, .identity = identity, .scope = scope};
    self->lease = kube_lease_new(self->server->client, candidate, review_term, self);
}

/* The process */

static void on_health_request(void *data, const http_request *request, http_response *response)
{
    const manager *self = data;
    g_autofree char *path = g_strndup(request->url, strcspn(request->url, "?"));
    if (g_str_equal(path, "/metrics")) {
        tree_set_string(response->headers, "content-type", METRICS_MEDIA_TYPE);
        metrics_write(response->body, self->term.running, webhook_server_stats(self->webhooks),
                      certificate_rotator_certificate_expiry(self->installation));
    } else if (g_str_equal(path, "/healthz") || (g_str_equal(path, "/readyz") && is_ready(self))) {
        g_string_append(response->body, "ok\n");
    } else if (g_str_equal(path, "/readyz")) {
        response->status = 503;
        g_string_append_printf(response->body, "%s\n",
                               self->complaint ? self->complaint : "waiting for the API server");
    } else {
        response->status = 404;
    }
}

static void on_signal(void *data)
{
    manager *self = data;
    self->stopping = true;
    review_term(self);
    loop_stop(self->server->events);
}

static bool open_history(manager *self, GError **error)
{
    loop *events = self->server->events;
    kubeconfig *config = kubeconfig_load(options.kubeconfig, error);
    if (config == NULL)
        return false;
    self->history_store = kube_store_new(events, self->server->http, config, (kube_options){0});
    self->history = history_writer_new(events, self->history_store, HISTORY_DELAY_ON_SERVER);
    self->machines = machine_recorder_new(events, self->history);
    self->edits = edit_recorder_new(events, self->history_store, self->history);
    return true;
}

static bool start(manager *self, GTimeSpan rotation_period, GError **error)
{
    self->server = api_server_open(options.kubeconfig, error);
    if (self->server == NULL || !open_history(self, error))
        return false;
    loop *events = self->server->events;
    self->workloads = (kube_connector){events, self->server->http};
    self->webhooks = webhook_server_new(self->server->client,
                                        options.webhook_address ? options.webhook_address : ":9443",
                                        chosen_scope.namespace != NULL, error);
    if (self->webhooks == NULL)
        return false;
    self->health = http_server_new(events, health_address(), on_health_request, self, error);
    if (self->health == NULL)
        return false;

    g_autofree char *title = api_server_title(self->server);
    log_line(LEVEL_INFO, NULL, "drover " DROVER_VERSION " manages %s", title);
    real_loop_on_signal(events, SIGTERM, on_signal, self);
    real_loop_on_signal(events, SIGINT, on_signal, self);
    self->installation = certificate_rotator_new(self->server->client, self->webhooks,
                                                 rotation_period, on_surveyed, self);
    read_identity(self);
    start_campaign(self);
    return true;
}

static void manager_clear(manager *self)
{
    if (self->server == NULL)
        return;
    if (self->lease != NULL)
        kube_lease_release(self->lease);
    history_writer_close(self->history);
    store_free(self->history_store);
    edit_recorder_free(self->edits);
    machine_recorder_free(self->machines);
    kube_lease_free(self->lease);
    certificate_rotator_free(self->installation);
    http_server_free(self->health);
    webhook_server_free(self->webhooks);
    api_server_close(self->server);
    g_free(self->complaint);
    g_free(self->identity);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(manager, manager_clear)

static bool configure_log(GError **error)
{
    static const char *const formats[] = {"text", "json", NULL};
    static const char *const names[] = {"info", "debug", "warning", "error", NULL};
    static const log_level levels[] = {LEVEL_INFO, LEVEL_DEBUG, LEVEL_WARNING, LEVEL_ERROR};
    int format = choice_of("--log-format", options.log_format, formats, error);
    int level = format >= 0 ? choice_of("--log-level", options.log_level, names, error) : -1;
    if (level >= 0)
        log_configure(levels[level], format == 1);
    return level >= 0;
}

static exit_status run(G_GNUC_UNUSED char **arguments, GError **error)
{
    GTimeSpan period = DEFAULT_ROTATION_PERIOD;
    if (options.rotation != NULL && (!duration_parse(options.rotation, &period) ||
                                     period < SECONDS(1) || period > LONGEST_ROTATION_PERIOD))
        return usage_error(error, "--rotate-certificate: expected a duration from 1s to 2880h");
    if (!configure_log(error) || !scope_check(&chosen_scope, error))
        return STATUS_USAGE;

    g_auto(manager) self = {0};
    if (!start(&self, period, error))
        return STATUS_FAILED;
    loop_run(self.server->events);
    return STATUS_DONE;
}

const command manager_command = {
    .name = "manager",
    .summary = "Run the controllers and webhooks against a Kubernetes cluster",
    .examples = "drover manager --webhook-addr 127.0.0.1:9443 --health-addr 127.0.0.1:9440\n"
                "drover manager --controllers aws --log-format json",
    .options = {own_options, scope_options},
    .run = run,
};
