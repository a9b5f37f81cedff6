/* Which subnets and zones instances go into. Each function is settled once its result is set. */
#pragma once

#include "providers/aws/api/machine.h"
#include "providers/aws/api/machine_pool.h"
#include "providers/aws/controllers/scope.h"

/* The IDs of a pool's subnets, as an array. `failure_domains` are the MachinePool's, and `in_use`
 * the subnets that its group has. */
reconcile_result resolve_pool_subnets(const aws_scope *scope, const aws_machine_pool *pool,
                                      const json_t *failure_domains, const json_t *in_use,
                                      json_t **ids);

/* The same, for a pool that names no subnets. */
reconcile_result resolve_zone_subnets(const aws_scope *scope, const json_t *zones, const char *type,
                                      const json_t *failure_domains, const json_t *in_use,
                                      json_t **ids);

/* `zone` is the Machine's failure domain, and may be NULL. */
reconcile_result resolve_machine_subnet(const aws_scope *scope, const aws_machine *obj,
                                        const char *zone, aws_subnet *subnet);

/* Appends to `zones` each zone for which resolve_machine_subnet finds a subnet. It appends none if
 * the spec ties the machine to one zone. */
reconcile_result resolve_machine_zones(const aws_scope *scope, const aws_machine *spec,
                                       json_t *zones);
