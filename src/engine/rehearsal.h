/* A rehearsal runs controllers on a copy of the objects, to learn what they would do. Whoever runs
 * it stands between the engine and each controller: see engine_options.rehearse. */
#pragma once
#include "engine/reconcile.h"

typedef struct group_observation group_observation;

/* Where the controller reports what it has found (controllers/observation.h), or NULL. */
group_observation *ctx_observation(const reconcile_context *ctx);
void ctx_set_observation(reconcile_context *ctx, group_observation *observation);

/* Nothing that this reconcile records is carried out, not even its status. */
void ctx_discard_effects(reconcile_context *ctx);
