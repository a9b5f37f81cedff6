/* Which deployments and sets are spread, and over which failure domains. */
#pragma once
#include "api/core/machine_deployment.h"
#include "controllers/machine_counts.h"

/* Records on `obj` whether it is spread when its manifest does not say. A new deployment is. One
 * that already has machines is spread only if they span zones, as their volumes cannot change zone.
 * `machines` are those of its current set. */
void spread_record_default(reconcile_context *ctx, machine_deployment *obj, bool is_new,
                           summary_list machines);

bool machine_set_is_spread(reconcile_context *ctx, const machine_set *set, cluster_view cluster);

/* The failure domains that the Cluster lists for a set, ending in NULL. NULL if it lists none. */
const char *const *spread_listed_domains(reconcile_context *ctx, const machine_set *set,
                                         cluster_view cluster);

/* Settled once `names` has the failure domains for the new machines of a set that is spread, ending
 * in NULL. It may read from the cloud. With none, machines go where the template says. */
reconcile_result spread_find_domains(reconcile_context *ctx, const machine_set *set,
                                     cluster_view cluster, const char *const **names);
