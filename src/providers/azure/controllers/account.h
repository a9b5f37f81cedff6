/* Which Azure account a fleet is in: a cloud, a subscription, and that subscription's tenant. */
#pragma once
#include "controllers/cloud_account.h"
#include "providers/azure/controllers/access.h"

extern const cloud_account azure_account;

/* Settled once the pool has recorded a tenant, which the client then checks. A pool with no
 * record takes the tenant that Azure reports, unless it had a resource that is missing there. */
reconcile_result azure_pin_tenant(reconcile_context *ctx, object_meta *pool, azure_target *target);

/* Whether AzureMachines are this process's. Upstream may run them beside drover's pools. */
bool azure_runs_machines(reconcile_context *ctx);
