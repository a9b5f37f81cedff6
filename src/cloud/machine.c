#include "cloud/machine.h"

#include "api/names.h"

enum {
    MOST_NAMED = 20
};

bool machine_is_suspect(const machine *owner)
{
    return owner->node_name != NULL &&
           condition_get_status(&owner->meta, "NodeReady") != CONDITION_TRUE;
}

reconcile_result report_instance_gone(reconcile_context *ctx, object_meta *obj,
                                      reconcile_result why)
{
    condition gone = {.type = CONDITION_INSTANCE_GONE,
                      .status = CONDITION_TRUE,
                      .reason = why.reason,
                      .message = why.message};
    condition_set(obj, CONDITIONS_OLD_FORM, gone, ctx_now(ctx));
    return why;
}

const char *describe_strays(reconcile_context *ctx, const char *place, const json_t *names)
{
    g_autoptr(GString) first = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(names), MOST_NAMED); i++)
        g_string_append_printf(first, " %s", json_string_value(json_array_get(names, i)));
    return arena_printf(ctx_arena(ctx), "%zu in %s carry drover's tags but have no object:%s",
                        json_array_size(names), place, first->str);
}
