#include "engine/live_object.h"

#include "api/kubernetes/kinds.h"
#include "engine/internal.h"

const void *ctx_get_live(reconcile_context *ctx, const api_kind *kind, const char *name,
                         const GError **error)
{
    live_read wanted = {kind, ctx->obj->namespace, name,
                        .is_watched = kind == &config_map_kind || kind == &secret_kind};
    query_result found = ctx_read_live(ctx, ctx->engine->home, wanted, MINUTES(1), true);
    *error = found.error;
    return ctx_decode(ctx, ctx->engine->home, kind, json_array_get(found.value, 0));
}
