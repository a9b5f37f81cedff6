/* drover uninstall */
#include "app/kubernetes/removal.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/show/terminal.h"

static char *kubeconfig_path;

static const GOptionEntry own_options[] = {
    {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &kubeconfig_path,
     "The cluster to take drover out of (default: kubectl's)", "FILE"},
    {0},
};

static exit_status run(G_GNUC_UNUSED char **arguments, GError **error)
{
    g_autoptr(api_server) server = api_server_open(kubeconfig_path, error);
    int released = server != NULL ? installation_remove(server, error) : -1;
    if (released < 0)
        return STATUS_FAILED;
    g_autofree char *title = api_server_title(server);
    say_line(stdout, TONE_GOOD,
             "Removed drover's manager and webhooks from %s, and its finalizer from %d object%s. "
             "CRDs, objects and machines stay.",
             title, released, plural_ending(released));
    return STATUS_DONE;
}

const command uninstall_command = {
    .name = "uninstall",
    .summary = "Stop managing a Kubernetes cluster, and leave its machines to another manager",
    .examples = "drover uninstall --kubeconfig management.kubeconfig",
    .options = {own_options},
    .run = run,
};
