/* Permits to end machines. Only the gate (controllers/gate.h) grants them, and each lasts for one
 * reconcile. Whatever ends an instance or deletes a Node requires one. */
#pragma once
#include "engine/reconcile.h"

/* The subject of a permit to have a managed pool's cloud choose, drain and end nodes by itself. */
#define PERMIT_MANAGED_POOL "managed pool"

/* `provider_id` is compared without regard to case. Without the permit, the reconcile fails and
 * none of its effects run. */
bool ctx_require_permit(reconcile_context *ctx, const char *provider_id);

/* For the gate alone, which tools/check_includes.py enforces. */
void ctx_grant_permit(reconcile_context *ctx, const char *provider_id);
