#include "cli/command.h"

extern const command validate_command;
extern const command explain_command;
extern const command schema_command;
extern const command convert_command;
extern const command install_command;
extern const command manager_command;
extern const command help_command;

static const command *const commands[] = {
    &validate_command, &explain_command, &schema_command, &convert_command,
    &install_command,  &manager_command, &help_command,   NULL,
};

const command *const *command_list(void)
{
    return commands;
}
