#include <stdio.h>

#include "cli/command.h"
#include "cli/input.h"
#include "cli/show/report.h"

static char *output;
static char *namespace;
static gboolean strict;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_STRING, &output, "text, json, junit or sarif", "FORM"},
    {"namespace", 'n', 0, G_OPTION_ARG_STRING, &namespace,
     "The namespace of objects that name none", "NAME"},
    {"strict", 0, 0, G_OPTION_ARG_NONE, &strict, "Fail on warnings too", NULL},
    {0},
};

static exit_status run(char **paths, GError **error)
{
    static const char *const forms[] = {"text", "json", "junit", "sarif", NULL};
    static void (*const reports[])(const manifest_set *) = {report_text, report_json, report_junit,
                                                            report_sarif};
    int form = choice_of("--output", output, forms, error);
    if (form < 0)
        return STATUS_USAGE;
    if (*paths == NULL)
        return usage_error(error, "name a file, a folder, or - for standard input");

    g_autoptr(manifest_set) set = input_load(
        paths, (manifest_options){.purpose = MANIFESTS_TO_VALIDATE, .namespace = namespace});
    bool is_valid = manifests_check(set);
    reports[form](set);
    bool is_empty = manifests_count(set) == 0;
    if (is_empty)
        (void)fputs("warning: the input holds no objects\n", stderr);
    return is_valid && !(strict && (is_empty || report_count(set).warnings > 0)) ? STATUS_DONE
                                                                                 : STATUS_FAILED;
}

const command validate_command = {
    .name = "validate",
    .arguments = "PATH...",
    .summary = "Check manifests offline, and report every fault with its line",
    .examples = "drover validate clusters/\n"
                "helm template workers ./chart | drover validate --no-substitution -\n"
                "drover validate -o sarif clusters/ > drover.sarif",
    .options = {options, input_options},
    .run = run,
};
