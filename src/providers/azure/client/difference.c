#include "providers/azure/client/difference.h"

#include "base/nonempty.h"
#include "base/tree.h"

static char *describe_value(const json_t *value)
{
    if (value == NULL || json_is_null(value))
        return NULL;
    return json_is_string(value) ? g_strdup(json_string_value(value)) : tree_dump_sorted(value);
}

void azure_add_change(json_t *changes, const char *name, const json_t *actual, const json_t *wanted)
{
    g_autofree char *before = describe_value(actual), *after = describe_value(wanted);
    json_array_append_new(
        changes, json_pack("{ss ss* ss*}", "name", name, "actual", before, "wanted", after));
}

const char *azure_describe_change(arena *memory, const json_t *change)
{
    if (json_is_string(change))
        return json_string_value(change);
    return arena_printf(memory, "%s is %s, and would be %s", tree_string(change, "name"),
                        nonempty_or(tree_string(change, "actual"), "unset"),
                        nonempty_or(tree_string(change, "wanted"), "unset"));
}
