/* drover apply, drover delete */
#include "app/interrupt.h"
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
    return apply_files(STEP_APPLY, error);
}

static exit_status run_delete(G_GNUC_UNUSED char **arguments, GError **error)
{
    return apply_files(STEP_DELETE, error);
}

static const GOptionEntry apply_only_options[] = {
    {"plan", 0, 0, G_OPTION_ARG_FILENAME, &plan_path,
     "Carry out a plan that 'drover plan --out' has saved, unasked", "FILE"},
    {"watch", 'w', 0, G_OPTION_ARG_NONE, &flags.watch,
     "Stay, and keep the fleet healthy until interrupted"},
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

static const GOptionEntry delete_only_options[] = {
    {"orphan", 0, 0, G_OPTION_ARG_NONE, &orphans,
     "Leave the machines running, and take drover's tags and hooks off them"},
    {NULL},
};

const command delete_command = {
    .name = "delete",
    .arguments = "-f PATH...",
    .summary = "Delete the objects in the manifests, and their machines",
    .examples = "drover delete -f examples/deployment.yaml\n"
                "drover delete -f fleet.yaml --orphan\n"
                "drover delete -f fleet/batch.yaml --kubeconfig management.kubeconfig --yes",
    .options = {file_options, input_options, store_options, cloud_options, changing_options,
                delete_only_options},
    .run = run_delete,
};
