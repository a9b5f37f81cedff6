/* drover scale */
#include "app/by_name.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"

static char *replicas_text;

static bool build(change *wanted, connection *source, char **arguments, GError **error)
{
    const object_meta *group = find_as_typed(wanted->memory, source, arguments[0], error);
    if (group == NULL)
        return false;
    if (!is_group_kind(group->kind))
        return fail(error, ERROR_INVALID,
                    "a %s has no size; name a deployment (md), a pool (mp) or a set (ms)",
                    group->kind->name);
    int replicas = (int)g_ascii_strtoll(replicas_text, NULL, 10);
    return change_scale(wanted, source, group, replicas, &console, error);
}

static exit_status run_scale(char **arguments, GError **error)
{
    if (g_strv_length(arguments) != 1 || !is_kind_and_name(arguments[0]) || replicas_text == NULL)
        return usage_error(error,
                           "name one group and its size, as in 'drover scale md/web --replicas 5'");
    if (!g_ascii_string_to_unsigned(replicas_text, 10, 0, G_MAXINT32, NULL, NULL))
        return usage_error(error, "--replicas takes a whole number, 0 or more, not '%s'",
                           replicas_text);
    return apply_by_name(build, arguments, error);
}

static const GOptionEntry scale_options[] = {
    {"replicas", 0, 0, G_OPTION_ARG_STRING, &replicas_text, "How many machines it is to have", "N"},
    {NULL},
};

const command scale_command = {
    .name = "scale",
    .arguments = "KIND/NAME --replicas N",
    .summary = "Set the size of a group",
    .examples = "drover scale md/web --replicas 5\n"
                "drover scale mp/batch --replicas 0 --kubeconfig prod.kubeconfig --yes",
    .options = {scale_options, secret_options, input_options, store_options, cloud_options,
                changing_options, preflight_options},
    .run = run_scale,
};
