#pragma once
#include "api/core/group.h"
#include "api/core/machine.h"

/* The reason of the Settled condition while the object that infrastructureRef used to name still
 * has instances. */
#define REASON_REFERENCE_CHANGED "InfrastructureRefChanged"

typedef struct {
    object_meta meta;
    const char *cluster_name;
    optional_int replicas;
    machine_template template; /* Its references name objects, not templates. */
    json_t *failure_domains;
    json_t *provider_ids;

    group_status status;
    const char *phase;
    bool bootstrapped, provisioned;
    json_t *node_refs;
    int unavailable;
    const char *failure_reason, *failure_message;
} machine_pool;

/* Whether something outside, such as an autoscaler, owns the size. */
bool pool_is_sized_externally(const machine_pool *pool);

typedef struct {
    machine_template template;
} pool_indexed_fields;
