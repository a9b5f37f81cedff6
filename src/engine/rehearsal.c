#include "engine/rehearsal.h"

#include "engine/internal.h"

group_observation *ctx_observation(const reconcile_context *ctx)
{
    return ctx->observation;
}

void ctx_set_observation(reconcile_context *ctx, group_observation *observation)
{
    ctx->observation = observation;
}

void ctx_discard_effects(reconcile_context *ctx)
{
    ctx->discards_effects = true;
}
