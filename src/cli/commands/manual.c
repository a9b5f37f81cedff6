/* drover manual */
#include <stdio.h>

#include "cli/command.h"

/* A line of text that roff will only print. */
static void print_roff(const char *text)
{
    g_autoptr(GString) line = g_string_new(text);
    g_string_replace(line, "\\", "\\e", 0);
    g_string_replace(line, "-", "\\-", 0);
    printf("\\&%s\n", line->str);
}

static void print_command(const command *each)
{
    g_autofree char *usage = command_synopsis(each);
    printf(".SS\n");
    print_roff(usage);
    print_roff(each->summary);

    g_autoptr(GPtrArray) options = command_options(each);
    array_each(const GOptionEntry, entry, options) {
        g_autofree char *synopsis = option_synopsis(entry);
        printf(".TP\n.B\n");
        print_roff(synopsis);
        print_roff(entry->description);
    }

    g_auto(GStrv) examples = g_strsplit(each->examples, "\n", -1);
    printf(".PP\n.EX\n");
    for (char **line = examples; *line != NULL; line++)
        print_roff(*line);
    printf(".EE\n");
}

static exit_status run_manual(G_GNUC_UNUSED char **arguments, G_GNUC_UNUSED GError **error)
{
    printf(
        ".TH DROVER 1 \"\" \"drover %s\"\n"
        ".SH NAME\n"
        "drover \\- manage the worker machines of Kubernetes clusters\n"
        ".SH SYNOPSIS\n"
        ".B drover\n"
        ".I COMMAND\n"
        ".RI [ OPTION ...]\n"
        ".SH DESCRIPTION\n"
        "drover creates, scales, replaces and repairs worker machines from Cluster API manifests,\n"
        "with its objects in a state file or in a Kubernetes API server.\n"
        "Results go to standard output, and progress and logs to standard error.\n"
        ".SH COMMANDS\n",
        DROVER_VERSION);
    for (const command *const *each = command_list(); *each != NULL; each++)
        print_command(*each);
    printf(".SH EXIT STATUS\n"
           "0 when done or valid, 1 when failed or invalid, 2 for wrong usage, and 3 when\n"
           ".B plan \\-\\-fail\\-on\n"
           "matches.\n"
           ".SH FILES\n"
           ".TP\n"
           ".I .drover/state.db\n"
           "The state file, unless\n"
           ".B \\-\\-state\n"
           "names another.\n");
    return STATUS_DONE;
}

const command manual_command = {
    .name = "manual",
    .summary = "Print the man page",
    .examples = "drover manual | man -l -",
    .run = run_manual,
};
