/* drover apply, drover delete */
#include "app/by_name.h"
#include "app/interrupt.h"
#include "app/reload.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"

static gboolean orphans;

static exit_status apply_files(step_type type, GError **error)
{
    if (flags.files == NULL)
        return usage_error(error, "name the manifests with -f");
    if (!flags_agree(error))
        return STATUS_USAGE;
    exit_on_interruption(flags.timeout);
    g_autofree char *namespace = default_namespace(error);
    g_autoptr(change) wanted =
        namespace ? change_from_files(flags.files, type, namespace, error) : NULL;
    if (wanted == NULL)
        return STATUS_FAILED;
    wanted->orphans = orphans;
    return apply_with_flags(wanted, error);
}

static char *plan_path;

static exit_status run_apply(G_GNUC_UNUSED char **arguments, GError **error)
{
    if (plan_path != NULL && (flags.prune || flags.only != NULL))
        return usage_error(error, "give --prune and --only to 'drover plan'; --plan repeats them");
    if (plan_path != NULL && !load_plan(plan_path, error))
        return STATUS_FAILED;
    if (flags.watch)
        catch_reload_requests();
    return apply_files(STEP_APPLY, error);
}

static GPtrArray *named; /* Each KIND/NAME to delete. */

/* Words that follow -f are paths. */
static gboolean take_word(const char *option, const char *value, void *unused, GError **error)
{
    if (flags.files != NULL || !is_kind_and_name(value))
        return take_path(option, value, unused, error);
    named = named != NULL ? named : g_ptr_array_new();
    g_ptr_array_add(named, g_strdup(value));
    return true;
}

static bool build_deletion(change *wanted, connection *source, G_GNUC_UNUSED char **arguments,
                           GError **error)
{
    GPtrArray *objects = arena_list(wanted->memory);
    array_each(const char, typed, named) {
        const object_meta *found = find_as_typed(wanted->memory, source, typed, error);
        if (found == NULL && g_file_test(typed, G_FILE_TEST_EXISTS))
            g_prefix_error(error, "files are given with -f: -f %s\n", typed);
        if (found == NULL)
            return false;
        g_ptr_array_add(objects, (void *)found);
    }
    wanted->orphans = orphans;
    return change_delete(wanted, source, objects, &console, error);
}

static exit_status run_delete(char **arguments, GError **error)
{
    if ((named == NULL) == (flags.files == NULL))
        return usage_error(error, "name the manifests with -f, or else objects as KIND/NAME");
    return named != NULL ? apply_by_name(build_deletion, arguments, error)
                         : apply_files(STEP_DELETE, error);
}

static const GOptionEntry apply_only_options[] = {
    {"plan", 0, 0, G_OPTION_ARG_FILENAME, &plan_path,
     "Carry out a plan that 'drover plan --out' has saved, unasked", "FILE"},
    {"watch", 'w', 0, G_OPTION_ARG_NONE, &flags.watch,
     "Stay and keep the fleet healthy; SIGHUP reads the files again"},
    {NULL},
};

const command apply_command = {
    .name = "apply",
    .arguments = "-f PATH... | --plan FILE",
    .summary = "Make the machines match the manifests",
    .examples = "drover apply -f examples/deployment.yaml --cloud simulated\n"
                "drover apply -f fleet/ --workload-kubeconfig prod.kubeconfig\n"
                "drover apply -f fleet/ --only md/web --fail-on remove\n"
                "drover apply --plan web.plan\n"
                "drover apply -f fleet/ --kubeconfig management.kubeconfig --yes --timeout 30m",
    .options = {file_options, input_options, store_options, cloud_options, changing_options,
                planning_options, preflight_options, apply_only_options},
    .run = run_apply,
};

static const GOptionEntry delete_options[] = {
    {"filename", 'f', G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path,
     "Manifests: files, folders, or - for standard input", "PATH..."},
    {G_OPTION_REMAINING, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_word},
    {"orphan", 0, 0, G_OPTION_ARG_NONE, &orphans,
     "Leave the machines running, and take drover's tags and hooks off them"},
    {NULL},
};

const command delete_command = {
    .name = "delete",
    .arguments = "-f PATH... | KIND/NAME...",
    .summary = "Delete objects, and their machines",
    .examples = "drover delete -f examples/deployment.yaml\n"
                "drover delete md/web awsmachinetemplate/web-1\n"
                "drover delete -f fleet.yaml --orphan\n"
                "drover delete -f fleet/batch.yaml --kubeconfig management.kubeconfig --yes",
    .options = {delete_options, input_options, store_options, cloud_options, changing_options},
    .run = run_delete,
};
