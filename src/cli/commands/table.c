#include "cli/command.h"

extern const command demo_command;
extern const command plan_command;
extern const command apply_command;
extern const command delete_command;
extern const command scale_command;
extern const command replace_command;
extern const command import_command;
extern const command get_command;
extern const command status_command;
extern const command history_command;
extern const command rollout_command;
extern const command simulator_command;
extern const command validate_command;
extern const command explain_command;
extern const command schema_command;
extern const command convert_command;
extern const command install_command;
extern const command uninstall_command;
extern const command manager_command;
extern const command move_command;
extern const command backup_command;
extern const command completion_command;
extern const command manual_command;
extern const command help_command;

static const command *const commands[] = {
    &demo_command,      &validate_command,   &plan_command,    &apply_command,  &delete_command,
    &scale_command,     &replace_command,    &import_command,  &get_command,    &status_command,
    &history_command,   &rollout_command,    &explain_command, &schema_command, &convert_command,
    &install_command,   &uninstall_command,  &manager_command, &move_command,   &backup_command,
    &simulator_command, &completion_command, &manual_command,  &help_command,   NULL,
};

const command *const *command_list(void)
{
    return commands;
}
