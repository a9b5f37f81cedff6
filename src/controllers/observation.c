#include "controllers/observation.h"

void observe_input(reconcile_context *ctx, const rollout_input *input)
{
    group_observation *seen = ctx_observation(ctx);
    if (seen != NULL)
        seen->input = arena_own(ctx_arena(ctx), g_memdup2(input, sizeof *input), g_free);
}

void observe_drift(reconcile_context *ctx, drift found)
{
    group_observation *seen = ctx_observation(ctx);
    if (seen == NULL || g_strcmp0(found.in_cloud, found.in_files) == 0)
        return;
    if (seen->drift == NULL)
        seen->drift = arena_list(ctx_arena(ctx));
    g_ptr_array_add(seen->drift,
                    arena_own(ctx_arena(ctx), g_memdup2(&found, sizeof found), g_free));
}
