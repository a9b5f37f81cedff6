/* Objects that are read from the store itself: those of a kind that is not cached, and those whose
 * absence from the cache is not proof enough. */
#pragma once
#include "engine/reconcile.h"

/* The record of an object in the reconciled object's namespace, or NULL. It is read again each
 * minute, and a ConfigMap or a Secret also when it changes. A failure sets `error`, and leaves the
 * reads complete. */
const void *ctx_get_live(reconcile_context *ctx, const api_kind *kind, const char *name,
                         const GError **error);
