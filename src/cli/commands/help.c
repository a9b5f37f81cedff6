/* drover help */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "cli/command.h"

static char *option_synopsis(const GOptionEntry *entry)
{
    const char letter[] = {'-', entry->short_name, ',', '\0'};
    const char *value = entry->arg_description;
    return g_strdup_printf("%-3s --%s%s%s", entry->short_name != '\0' ? letter : "",
                           entry->long_name, value != NULL ? " " : "", value != NULL ? value : "");
}

static void print_options(const GPtrArray *options)
{
    g_autoptr(GPtrArray) synopses = g_ptr_array_new_with_free_func(g_free);
    int width = 0;
    for (guint i = 0; i < options->len; i++) {
        g_ptr_array_add(synopses, option_synopsis(options->pdata[i]));
        width = MAX(width, (int)strlen(synopses->pdata[i]));
    }
    printf("\nOptions:\n");
    for (guint i = 0; i < options->len; i++) {
        const GOptionEntry *entry = options->pdata[i];
        printf("  %-*s  %s\n", width, (char *)synopses->pdata[i], entry->description);
    }
}

void command_print_help(const command *chosen)
{
    g_autoptr(GPtrArray) options = command_options(chosen);
    bool has_arguments = chosen->arguments != NULL && *chosen->arguments != '\0';
    printf("%s\n\nUsage: drover %s%s%s%s\n", chosen->summary, chosen->name,
           has_arguments ? " " : "", has_arguments ? chosen->arguments : "",
           options->len > 0 ? " [OPTION...]" : "");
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
