#include <stdio.h>

#include "api/publish.h"
#include "cli/command.h"
#include "cli/input.h"

static exit_status run(char **arguments, GError **error)
{
    if (g_strv_length(arguments) != 1)
        return usage_error(error, "name one kind");
    const char *version = NULL;
    const kind_rules *rules = input_kind(arguments[0], &version, error);
    if (rules == NULL)
        return STATUS_USAGE;

    json_auto_t *document = schema_json(rules->kind, version);
    (void)json_dumpf(document, stdout, JSON_INDENT(2));
    (void)putchar('\n');
    return STATUS_DONE;
}

const command schema_command = {
    .name = "schema",
    .arguments = "KIND",
    .summary = "Print a kind's JSON Schema, for editors and kubeconform",
    .examples = "drover schema machinedeployment > machinedeployment_v1beta2.json\n"
                "drover schema md --api-version v1beta1",
    .options = {version_options},
    .run = run,
};
