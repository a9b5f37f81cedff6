/* drover backup */
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/terminal.h"
#include "store/embedded/state_file.h"

static const GOptionEntry own_options[] = {
    {"state", 0, 0, G_OPTION_ARG_FILENAME, &flags.state,
     "The state file to copy (default .drover/state.db)", "FILE"},
    {0},
};

static exit_status run(char **arguments, GError **error)
{
    if (g_strv_length(arguments) != 1)
        return usage_error(error, "name the file to write");
    if (!state_file_back_up(flags_state_path(), arguments[0], error))
        return STATUS_FAILED;
    say_line(stdout, TONE_GOOD, "Copied %s to %s.", flags_state_path(), arguments[0]);
    return STATUS_DONE;
}

const command backup_command = {
    .name = "backup",
    .arguments = "FILE",
    .summary = "Copy the whole state to a new file, even during an apply or after a crash",
    .examples = "drover backup state-2030-01-31.db",
    .options = {own_options},
    .run = run,
};
