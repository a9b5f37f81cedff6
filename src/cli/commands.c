#include "cli/command.h"

extern const command help_command;

static const command *const commands[] = {
    &help_command,
    NULL,
};

const command *const *command_list(void)
{
    return commands;
}
