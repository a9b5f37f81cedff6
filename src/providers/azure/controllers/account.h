/* Which Azure account a fleet is in: a cloud, a subscription, and that subscription's tenant. */
#pragma once
#include "controllers/cloud_account.h"
#include "providers/azure/controllers/access.h"

extern const cloud_account azure_account;

/* Settled once the pool has recorded a tenant, to which the client then holds every call. A pool
 * that had none takes the one that Azure reports, unless it had a resource that is not there.
 */
reconcile_result azure_pin_tenant(reconcile_context *ctx, object_meta *pool, azure_target *target);
