/* drover help */
#include "cli/command.h"
#include "cli/show/terminal.h"

static void print_options(const GPtrArray *options)
{
    g_autoptr(grid) rows = grid_new();
    array_each(const GOptionEntry, entry, options) {
        g_autofree char *synopsis = option_synopsis(entry);
        grid_add(rows, TONE_PLAIN, "  %s%s", entry->short_name != '\0' ? "" : "    ", synopsis);
        grid_add(rows, TONE_PLAIN, "%s", entry->description);
        grid_end_row(rows);
    }
    printf("\nOptions:\n");
    grid_print(rows, stdout);
}

void command_print_help(const command *chosen)
{
    g_autofree char *synopsis = command_synopsis(chosen);
    printf("%s\n\nUsage: %s\n", chosen->summary, synopsis);
    g_autoptr(GPtrArray) options = command_options(chosen);
    if (options->len > 0)
        print_options(options);

    printf("\nExamples:\n");
    g_auto(GStrv) examples = g_strsplit(chosen->examples, "\n", -1);
    for (char **line = examples; *line != NULL; line++) {
        if (**line != '\0')
            printf("  %s\n", *line);
    }
}

static void print_overview(void)
{
    printf("drover manages the worker machines of Kubernetes clusters from Cluster API "
           "manifests.\n\nUsage: drover COMMAND [OPTION...]\n\nCommands:\n");
    for (const command *const *known = command_list(); *known != NULL; known++)
        printf("  %-11s %s\n", (*known)->name, (*known)->summary);
    printf("\n'drover COMMAND --help' shows options and examples, and 'drover --version' the "
           "version.\n");
}

static exit_status run_help(char **arguments, GError **error)
{
    if (arguments[0] == NULL) {
        print_overview();
        return STATUS_DONE;
    }
    const command *chosen = command_named(arguments[0], error);
    if (chosen == NULL)
        return STATUS_USAGE;
    command_print_help(chosen);
    return STATUS_DONE;
}

const command help_command = {
    .name = "help",
    .arguments = "[COMMAND]",
    .summary = "Show the commands, or the options of one",
    .examples = "drover help apply",
    .run = run_help,
};
