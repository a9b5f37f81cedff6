/* AzureMachinePool: a virtual machine scale set. */
#pragma once
#include "providers/azure/api/vm_template.h"

typedef struct {
    object_meta meta;
    const char *location;
    azure_template template;
    const char *orchestration;
    optional_int fault_domains;
    json_t *zone_balance;
    json_t *tags;
    azure_vm_identity identity;
    json_t *max_surge, *max_unavailable;
    const char *delete_policy;
    const char *provider_id;
    json_t *provider_ids;

    json_t *ready; /* A tree, so that false is written too. */
    int replicas;
    optional_int last_reconciled_replicas;
    const char *state, *version, *machine_kind;
    json_t *image;
    json_t *instances; /* Of azure_pool_instance. */
    const char *failure_reason, *failure_message;
} azure_machine_pool;

/* An entry of status.instances. */
typedef struct {
    const char *id, *name, *provider_id, *state, *version;
    json_t *latest_model; /* A tree, so that false is written too. */
} azure_pool_instance;

extern const record_type azure_pool_instance_record;

bool azure_pool_is_flexible(const azure_machine_pool *pool);

/* The name of its scale set. Windows allows only short host names, which start with this one. */
const char *azure_pool_set_name(arena *memory, const azure_machine_pool *pool);

/* What AzureMachinePoolMachines read of their pool, without decoding it. */
typedef struct {
    const char *placement, *account, *model;
    bool paused;
    int drain_seconds; /* 0 for no limit. */
} azure_pool_indexed_fields;
