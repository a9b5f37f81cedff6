/* drover simulator */
#include <signal.h>
#include <string.h>

#include "api/provider_table.h"
#include "app/connection.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/terminal.h"
#include "io/http_server.h"
#include "io/real_loop.h"
#include "sim/cloud.h"
#include "store/kube/kubeconfig.h"

static char *address;

static void stop(void *events)
{
    loop_stop(events);
}

static bool serve(loop *events, store *nodes, world_api_server api_server, GError **error)
{
    g_autoptr(world) shared = world_new(events, nodes, NULL);
    world_use_new_account(shared);
    world_set_api_server(shared, api_server);
    g_autoptr(cloud_set) clouds = cloud_set_new(shared);
    http_server *server = http_server_new(events, address, cloud_set_handle, clouds, error);
    if (server == NULL)
        return false;
    g_autoptr(GString) titles = g_string_new(NULL);
    for (const provider_table *const *each = provider_tables; *each != NULL; each++) {
        if ((*each)->simulator != NULL)
            g_string_append_printf(titles, "%s%s", titles->len > 0 ? " and " : "", (*each)->title);
    }

    real_loop_on_signal(events, SIGINT, stop, events);
    real_loop_on_signal(events, SIGTERM, stop, events);
    say_line(stdout, TONE_PLAIN, "Simulating %s on port %d", titles->str, http_server_port(server));
    (void)fflush(stdout);
    loop_run(events);

    http_server_free(server);
    return true;
}

static exit_status run_simulator(char **arguments, GError **error)
{
    if (address == NULL || arguments[0] != NULL)
        return usage_error(error, "give an address, as in --listen 127.0.0.1:8700");
    if (flags.kubeconfig == NULL) {
        g_autoptr(loop) events = real_loop_new();
        return serve(events, NULL, (world_api_server){0}, error) ? STATUS_DONE : STATUS_FAILED;
    }
    g_autoptr(connection) cluster = connection_open(flags_store(), true, error);
    g_autoptr(kubeconfig) config =
        cluster != NULL ? kubeconfig_load(flags.kubeconfig, error) : NULL;
    if (config == NULL)
        return STATUS_FAILED;
    const char *ca = config->transport.ca_pem;
    g_autofree char *ca_data = ca != NULL ? g_base64_encode((const guchar *)ca, strlen(ca)) : NULL;
    world_api_server api_server = {.url = config->server, .ca_data = ca_data};
    say_line(stderr, TONE_FAINT, "Instances join the %s", cluster->title);
    return serve(cluster->events, cluster->objects, api_server, error) ? STATUS_DONE
                                                                       : STATUS_FAILED;
}

static const GOptionEntry simulator_options[] = {
    {"listen", 0, 0, G_OPTION_ARG_STRING, &address, "Where to serve; port 0 picks a free one",
     "HOST:PORT"},
    {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &flags.kubeconfig,
     "A test cluster in which instances become Nodes", "FILE"},
    {NULL},
};

const command simulator_command = {
    .name = "simulator",
    .arguments = "--listen HOST:PORT",
    .summary = "Serve the simulated AWS and Azure over HTTP",
    .examples = "drover simulator --listen 127.0.0.1:8700\n"
                "drover simulator --listen 127.0.0.1:8700 --kubeconfig test.kubeconfig",
    .options = {simulator_options},
    .run = run_simulator,
};
