/* Which namespaces may use a cloud identity. */
#pragma once
#include "engine/reconcile.h"

/* Judges an identity's allowedNamespaces. NULL allows nobody and an empty one everybody; otherwise
 * the namespace must be in its list or match its selector. */
bool tenancy_allows(reconcile_context *ctx, const json_t *allowed, const char *namespace);
