/* Which deployments and sets are spread, and over which failure domains. */
#pragma once
#include "api/core/machine_deployment.h"
#include "control/core/tally.h"

/* Records on `own` whether it is spread when its manifest does not say. A new deployment is. One
 * that already has machines is spread only if they are, as their volumes cannot change zone.
 * `machines` are those of its current set. */
void spread_record_default(pass *p, machine_deployment *own, bool is_new, summary_list machines);

bool set_is_spread(pass *p, const machine_set *set, cluster_view cluster);

/* Settled once `names` is an array of the failure domains that new machines are spread over. It is
 * empty if they go where the template says. */
verdict spread_failure_domains(pass *p, const machine_set *set, cluster_view cluster,
                               const json_t **names);
