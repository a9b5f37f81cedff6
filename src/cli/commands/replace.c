/* drover replace */
#include "app/by_name.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"

static gboolean cancels;

static bool build(change *wanted, connection *source, char **arguments, GError **error)
{
    return change_replace(wanted, source, arguments, cancels, &console, error);
}

static exit_status run_replace(char **arguments, GError **error)
{
    if (*arguments == NULL)
        return usage_error(error, "name a Node, a Machine or an instance");
    return apply_by_name(build, arguments, error);
}

static const GOptionEntry replace_options[] = {
    {"cancel", 0, 0, G_OPTION_ARG_NONE, &cancels, "Keep a machine that has not begun to leave"},
    {NULL},
};

const command replace_command = {
    .name = "replace",
    .arguments = "NODE|MACHINE|INSTANCE...",
    .summary = "Add a machine, and then drain and end the named one",
    .examples = "drover replace ip-10-0-1-23.eu-west-1.compute.internal\n"
                "drover replace i-0123456789abcdef0 machine/web-x7k2p --yes\n"
                "drover replace web-x7k2p --cancel",
    .options = {replace_options, secret_options, input_options, store_options, cloud_options,
                changing_options, preflight_options},
    .run = run_replace,
};
