/* AzureMachinePoolMachine: one instance of a scale set. */
#pragma once
#include "api/azure/kinds.h"
#include "api/meta.h"

typedef struct {
    object_meta meta;
    const char *provider_id, *instance_id;

    json_t *ready, *latest_model; /* Trees, so that false is written too. */
    const char *instance_name, *state, *version;
    json_t *node;
    const char *failure_reason, *failure_message;
} azure_pool_machine;

/* The reason of a failure that leaves nothing to replace: Azure no longer has the instance. */
#define FAILURE_INSTANCE_GONE "InstanceNotFound"

typedef struct {
    const char *model; /* What it was made from, once that is known. */
    const char *version;
    bool ready, failed, gone, marked;
} azure_pool_machine_traits;

/* An entry of an AzureMachinePool's status.instances. */
typedef struct {
    const char *id, *name, *provider_id, *state, *version;
    json_t *latest_model;
} azure_instance_status;

extern const record_type azure_instance_status_record;
