#include "cli/options.h"

#include "cli/command.h"

#define DEFAULT_STATE ".drover/state.db"

shared_options given;

gboolean take_path(const char *option, const char *value, G_GNUC_UNUSED void *unused,
                   GError **error)
{
    static GPtrArray **list;
    if (*option != '\0')
        list = g_str_equal(option, "--from") ? &given.from : &given.files;
    if (list == NULL)
        return fail(error, ERROR_INVALID, "files are given with -f: -f %s", value);
    if (*list == NULL)
        *list = g_ptr_array_new();
    g_ptr_array_add(*list, g_strdup(value));
    return true;
}

gboolean take_timeout(G_GNUC_UNUSED const char *option, const char *value,
                      G_GNUC_UNUSED void *unused, GError **error)
{
    return (duration_parse(value, &given.timeout) && given.timeout >= 0) ||
           fail(error, ERROR_INVALID, "--timeout takes a duration such as 90s or 1h30m, not '%s'",
                value);
}

// clang-format off
const GOptionEntry store_options[] = {
    {"state", 0, 0, G_OPTION_ARG_FILENAME, &given.state,
     "The embedded store (default " DEFAULT_STATE ")", "FILE"},
    {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &given.kubeconfig,
     "Use a Kubernetes API server instead", "FILE"},
    {"namespace", 'n', 0, G_OPTION_ARG_STRING, &given.namespace, "The namespace", "NAME"},
    {NULL},
};

const GOptionEntry listing_options[] = {
    {"all-namespaces", 'A', 0, G_OPTION_ARG_NONE, &given.all_namespaces,
     "All namespaces (the default on the embedded store)"},
    {NULL},
};

const GOptionEntry file_options[] = {
    {"filename", 'f', G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path,
     "Manifests: files, folders, or - for standard input", "PATH..."},
    {G_OPTION_REMAINING, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path},
    {NULL},
};

const GOptionEntry cloud_options[] = {
    {"cloud", 0, 0, G_OPTION_ARG_STRING, &given.cloud,
     "real or simulated; a state file remembers which", "NAME"},
    {"workload-kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &given.workload_kubeconfig,
     "How to reach the cluster that the machines join", "FILE"},
    {NULL},
};

const GOptionEntry changing_options[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &given.yes, "Do not ask before machines are removed"},
    {"timeout", 0, 0, G_OPTION_ARG_CALLBACK, take_timeout, "Stop waiting after this long", "DURATION"},
    {NULL},
};
// clang-format on

manager_scope chosen_scope;

const GOptionEntry scope_options[] = {
    {"controllers", 0, 0, G_OPTION_ARG_STRING, &chosen_scope.controllers,
     "Only these: core, aws, azure or single kinds, with commas between", "LIST"},
    {"namespace", 'n', 0, G_OPTION_ARG_STRING, &chosen_scope.namespace,
     "Only this namespace, beside another Cluster API manager", "NAME"},
    {0},
};

const char *given_state_path(void)
{
    return given.state != NULL ? given.state : DEFAULT_STATE;
}

store_location given_store(void)
{
    return (store_location){.kubeconfig = given.kubeconfig,
                            .state_path = given_state_path(),
                            .namespace = given.namespace,
                            .all_namespaces = given.all_namespaces};
}

bool given_options_agree(GError **error)
{
    if (given.kubeconfig != NULL && given.state != NULL)
        return fail(error, ERROR_INVALID, "give --state or --kubeconfig, not both");
    if (given.from != NULL && (given.kubeconfig != NULL || given.state != NULL))
        return fail(error, ERROR_INVALID, "--from takes the place of --state and --kubeconfig");
    if (given.kubeconfig != NULL && (given.cloud != NULL || given.workload_kubeconfig != NULL))
        return fail(error, ERROR_INVALID,
                    "--cloud and --workload-kubeconfig are for the embedded store; with "
                    "--kubeconfig, the manager there reaches clouds and clusters");
    return choice_of("--cloud", given.cloud, (const char *[]){"real", "simulated", NULL}, error) >=
           0;
}
