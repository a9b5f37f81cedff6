#include "engine/permit.h"

#include "engine/internal.h"

static char *key_of(const char *provider_id)
{
    return g_ascii_strdown(provider_id != NULL ? provider_id : "", -1);
}

void ctx_grant_permit(reconcile_context *ctx, const char *provider_id)
{
    if (ctx->permits == NULL)
        ctx->permits = arena_tree(ctx->memory, json_object());
    g_autofree char *key = key_of(provider_id);
    json_object_set_new_nocheck(ctx->permits, key, json_true());
}

bool ctx_require_permit(reconcile_context *ctx, const char *provider_id)
{
    g_autofree char *key = key_of(provider_id);
    if (json_object_get(ctx->permits, key) != NULL)
        return true;
    ctx_refuse(ctx, result_failed(ctx, "NoPermit",
                                  "%s was about to be ended without a drain, so nothing was done; "
                                  "this is a bug in drover",
                                  key));
    return false;
}
