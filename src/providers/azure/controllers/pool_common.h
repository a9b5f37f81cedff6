/* What the drivers of scale sets and of AKS pools share. */
#pragma once

#include "controllers/pool/driver.h"
#include "providers/azure/client/work.h"

/* The `reconcile` of both kinds' controllers. */
reconcile_result azure_reconcile_pool(reconcile_context *ctx, void *record);

/* Settled once `target` is the pool's resource in a known tenant, and `work` follows its writes. A
 * pool that is being deleted uses its recorded placement, whatever its cluster says now. For any
 * other, `locate` fills `target`. */
reconcile_result azure_open_pool(pool_scope *self, reconcile_result (*locate)(pool_scope *self),
                                 azure_target *target, azure_work *work);

/* Whether somebody must act on a failed result, which then goes into the failure fields. */
bool azure_needs_attention(reconcile_result reached);
