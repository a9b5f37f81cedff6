/* AzureMachinePoolMachine: one instance of a scale set. */
#pragma once
#include "api/meta.h"
#include "providers/azure/api/kinds.h"

typedef struct {
    object_meta meta;
    const char *provider_id, *instance_id;

    json_t *ready, *latest_model; /* Trees, so that false is written too. */
    const char *instance_name, *state, *version;
    json_t *node;
    const char *failure_reason, *failure_message;
} azure_pool_machine;

/* The name of its AzureMachinePool, or NULL. This is also its lookup key. */
const char *azure_pool_machine_pool(const azure_pool_machine *self);

/* The failure reason when Azure no longer has the instance. */
#define FAILURE_INSTANCE_GONE "InstanceNotFound"
#define CONDITION_RUNNING "InstanceRunning"
#define CONDITION_BOOTSTRAPPED "BootstrapSucceeded"

/* Whether its status says that the instance is provisioned, bootstrapped and running. */
bool azure_pool_machine_is_steady(const azure_pool_machine *self);

typedef struct {
    const char *model; /* The instance's revision; NULL until it is known. */
    const char *version, *vm_id;
    bool steady, ready, failed, gone, marked;
} azure_pool_machine_indexed_fields;
