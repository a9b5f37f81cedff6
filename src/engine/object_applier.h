/* Applies objects of any kind to a workload cluster, one after the other. It is the `mutate` of
 * that cluster's cache: see workload_apply. */
#pragma once
#include "engine/service.h"

/* `request` has the `objects`, `updates` and `confidential` of a workload_objects, and in `cluster`
 * the UID of the only cluster that they may go to. */
void object_applier_run(service *live, json_t *request, completion done);
