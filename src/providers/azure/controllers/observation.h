/* What both kinds of pool tell a plan. Outside a plan, these do nothing. */
#pragma once
#include "controllers/observation.h"
#include "providers/azure/client/target.h"

/* `changes` are from azure_add_change. */
void azure_observe_drift(reconcile_context *ctx, const json_t *changes);

/* The VM sizes that the pool has and that it asks for. The first and `location` may be NULL. */
void azure_observe_sizes(reconcile_context *ctx, const azure_target *target, const char *location,
                         const char *before, const char *after);
