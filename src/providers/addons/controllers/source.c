#include "providers/addons/api/source.h"

#include "api/kubernetes/kinds.h"
#include "base/nonempty.h"
#include "engine/live_object.h"
#include "providers/addons/controllers/controllers.h"

source_reading read_source(reconcile_context *ctx, const json_t *reference)
{
    bool is_secret = tree_is(reference, "kind", secret_kind.name);
    const api_kind *kind = is_secret ? &secret_kind : &config_map_kind;
    const char *name = nonempty_or(tree_string(reference, "name"), "");
    const GError *failure = NULL;
    const object_meta *object = ctx_get_live(ctx, kind, name, &failure);

    g_autoptr(GError) wrong_type = NULL;
    source_reading read = {.holds_set = failure != NULL || object != NULL};
    if (failure != NULL)
        read.problem = result_failed(ctx, REASON_NO_SOURCE, "cannot read %s %s: %s", kind->name,
                                     name, failure->message);
    else if (object == NULL)
        read.problem =
            result_failed(ctx, REASON_NO_SOURCE, "%s %s does not exist", kind->name, name);
    else if (!source_check_type(object->tree, &wrong_type))
        read.problem =
            result_failed(ctx, REASON_WRONG_TYPE, "Secret %s: %s", name, wrong_type->message);
    else
        read = (source_reading){.object = object};
    return read;
}
