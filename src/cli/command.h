/* A subcommand. The table in cli/commands/table.c drives dispatch, help, the man page and
 * completions. */
#pragma once
#include "base/arena.h"

typedef enum {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_MATCHED = 3, /* --fail-on */
} exit_status;

typedef struct {
    const char *name;
    const char *arguments; /* For the usage line: "KIND [NAME]". NULL if it takes none. */
    const char *summary;   /* One line. */
    const char *examples;  /* One command a line. */

    /* Tables of options, so that commands can share some. Each ends in an empty entry. */
    const GOptionEntry *options[12];
    void (*fill_options)(void); /* Optional, for a table that depends on the providers. */

    /* `arguments` is what the options left, ending in NULL. An error is printed by the caller. */
    exit_status (*run)(char **arguments, GError **error);
} command;

/* Sets `error`, and returns STATUS_USAGE. */
exit_status usage_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* In the order that help shows them, ending in NULL. */
const command *const *command_list(void);

/* NULL with an error that suggests another. */
const command *command_named(const char *name, GError **error);

/* A new array of the GOptionEntry pointers that help shows. */
GPtrArray *command_options(const command *chosen);

/* "drover get KIND [NAME] [OPTION...]" and "-o, --output FORMAT", for g_free. */
char *command_synopsis(const command *chosen);
char *option_synopsis(const GOptionEntry *entry);

/* Parses the options among `words`, which follow the command's name, and runs it or its help. */
exit_status command_run(const command *chosen, char **words, GError **error);

/* The name and the arguments of the command that is running, without its options. */
const char *command_as_typed(void);

void command_print_help(const command *chosen);

/* The index of `given` among `choices`, which end in NULL: 0 if it is NULL, and -1 with an error
 * that lists them if it is none. `what` is for that error: "--output". */
int choice_of(const char *what, const char *given, const char *const *choices, GError **error);
