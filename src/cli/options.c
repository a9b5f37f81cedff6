#include "cli/options.h"

#include "cli/command.h"

#define DEFAULT_STATE ".drover/state.db"

shared_options flags;

gboolean take_path(const char *option, const char *value, G_GNUC_UNUSED void *unused,
                   GError **error)
{
    static GPtrArray **list;
    if (*option != '\0')
        list = g_str_equal(option, "--from") ? &flags.from : &flags.files;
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
    return (duration_parse(value, &flags.timeout) && flags.timeout >= 0) ||
           fail(error, ERROR_INVALID, "--timeout takes a duration such as 90s or 1h30m, not '%s'",
                value);
}

// clang-format off
const GOptionEntry store_options[] = {
    {"state", 0, 0, G_OPTION_ARG_FILENAME, &flags.state,
     "The embedded store (default " DEFAULT_STATE ")", "FILE"},
    {"kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &flags.kubeconfig,
     "Use a Kubernetes API server instead", "FILE"},
    {"namespace", 'n', 0, G_OPTION_ARG_STRING, &flags.namespace, "The namespace", "NAME"},
    {NULL},
};

const GOptionEntry listing_options[] = {
    {"all-namespaces", 'A', 0, G_OPTION_ARG_NONE, &flags.all_namespaces,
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
    {"cloud", 0, 0, G_OPTION_ARG_STRING, &flags.cloud,
     "real or simulated; a state file remembers which", "NAME"},
    {"workload-kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &flags.workload_kubeconfig,
     "How to reach the cluster that the machines join", "FILE"},
    {NULL},
};

const GOptionEntry changing_options[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &flags.yes, "Do not ask before machines are removed"},
    {"timeout", 0, 0, G_OPTION_ARG_CALLBACK, take_timeout, "Stop waiting after this long", "DURATION"},
    {"wait", 0, 0, G_OPTION_ARG_NONE, &flags.wait, "If another command has the store, wait for it"},
    {NULL},
};

const GOptionEntry preflight_options[] = {
    {"skip-preflight", 0, 0, G_OPTION_ARG_NONE, &flags.skip_preflight,
     "Do not check permissions, images, quota and the like"},
    {NULL},
};

const GOptionEntry planning_options[] = {
    {"prune", 0, 0, G_OPTION_ARG_NONE, &flags.prune, "Delete the groups that have left the files"},
    {"only", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags.only,
     "Touch no group but this one; may be repeated", "KIND/NAME"},
    {"fail-on", 0, 0, G_OPTION_ARG_STRING, &flags.fail_on,
     "Exit with 3 if anything would change, a machine be replaced or end, or a drain block", "change|replace|remove|blocked"},
    {"verbose", 0, 0, G_OPTION_ARG_NONE, &flags.verbose,
     "Also chart each rollout, and list every machine and call"},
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

const char *flags_state_path(void)
{
    return flags.state != NULL ? flags.state : DEFAULT_STATE;
}

store_location flags_store(void)
{
    return (store_location){.kubeconfig = flags.kubeconfig,
                            .state_path = flags_state_path(),
                            .namespace = flags.namespace,
                            .all_namespaces = flags.all_namespaces};
}

bool flags_agree(GError **error)
{
    if (flags.kubeconfig != NULL && flags.state != NULL)
        return fail(error, ERROR_INVALID, "give --state or --kubeconfig, not both");
    if (flags.from != NULL && (flags.kubeconfig != NULL || flags.state != NULL))
        return fail(error, ERROR_INVALID, "--from takes the place of --state and --kubeconfig");
    if (flags.kubeconfig != NULL && flags.cloud != NULL)
        return fail(error, ERROR_INVALID,
                    "--cloud is for the embedded store, not for --kubeconfig");
    if (choice_of("--fail-on", flags.fail_on,
                  (const char *[]){"change", "replace", "remove", "blocked", NULL}, error) < 0)
        return false;
    return choice_of("--cloud", flags.cloud, (const char *[]){"real", "simulated", NULL}, error) >=
           0;
}
