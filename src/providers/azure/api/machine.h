/* AzureMachine, which is one virtual machine, and AzureMachineTemplate. */
#pragma once
#include "providers/azure/api/vm_template.h"

typedef struct {
    azure_template template;
    azure_vm_identity identity;
    const char *zone; /* The Machine's own wins. */
    json_t *tags, *dns_servers;
    bool public_ip, ip_forwarding, no_extensions;
    const char *reservation_group, *scale_set;
} azure_machine_spec;

typedef struct {
    object_meta meta;
    const char *provider_id;
    azure_machine_spec spec;

    bool ready;
    const char *state;
    json_t *addresses;
    const char *failure_reason, *failure_message;
} azure_machine;

/* The name of its virtual machine: the one that it has, or is adopting, or would create. In lower
 * case, this is its lookup key. */
const char *azure_machine_vm_name(arena *memory, const azure_machine *obj);

typedef struct {
    object_meta meta;
    azure_machine_spec spec;

    /* What the autoscaler needs to grow a group from zero. */
    json_t *capacity;
    const char *architecture, *operating_system;
} azure_machine_template;
