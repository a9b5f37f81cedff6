/* drover move */
#include "app/kubernetes/move.h"

#include "cli/changes.h"
#include "cli/command.h"
#include "cli/input.h"
#include "cli/options.h"

static char *target_kubeconfig;

static const GOptionEntry own_options[] = {
    {"to-kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &target_kubeconfig,
     "The cluster to move to, where drover is installed", "FILE"},
    {"state", 0, 0, G_OPTION_ARG_FILENAME, &flags.state,
     "The state file to move from (default .drover/state.db)", "FILE"},
    {"workload-kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &flags.workload_kubeconfig,
     "To check first that this state is the fleet's latest", "FILE"},
    {0},
};

static exit_status run(char **arguments, GError **error)
{
    if (arguments[0] != NULL || target_kubeconfig == NULL)
        return usage_error(error, "say where to move the fleet, with --to-kubeconfig FILE");
    g_autoptr(change) at_hand = NULL;
    if (flags.files != NULL &&
        (at_hand = change_from_files(flags.files, STEP_APPLY, NULL, error)) == NULL)
        return STATUS_FAILED;
    move_options options = {.state_path = flags_state_path(),
                            .target_kubeconfig = target_kubeconfig,
                            .workload_kubeconfig = flags.workload_kubeconfig,
                            .at_hand = at_hand,
                            .output = &console};
    return move_fleet(options, error) ? STATUS_DONE : STATUS_FAILED;
}

const command move_command = {
    .name = "move",
    .arguments = "--to-kubeconfig FILE",
    .summary = "Move a state file's fleet into a Kubernetes cluster",
    .examples = "drover move --to-kubeconfig management.kubeconfig",
    .options = {own_options, file_options, input_options},
    .run = run,
};
