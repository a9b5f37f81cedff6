/* Compute resources, as the scheduler counts them. A resource list is a JSON object that has a real
 * number for each resource's name, in thousandths of its unit. */
#pragma once
#include "api/meta.h"

/* Of a quantity such as "250m", "16Gi" or 2. What is malformed or negative counts as 0. */
double quantity_thousandths(const json_t *quantity);

/* New lists. A Pod's includes one of "pods". NULL for a Node that reports no resources. */
json_t *pod_requests(const object_meta *pod);
json_t *node_allocatable(const object_meta *node);

double resource_amount(const json_t *list, const char *name);

/* Adds `factor` times `other` to `list`, which may be NULL. */
void resources_add(json_t *list, const json_t *other, double factor);

/* The name of a resource of which `available` has too little, or NULL. A NULL list has no limit. */
const char *resources_lacking(const json_t *available, const json_t *requests);
