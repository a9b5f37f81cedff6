/* AWSMachine, which is one EC2 instance, and AWSMachineTemplate. */
#pragma once
#include "api/meta.h"
#include "providers/aws/api/instance.h"

typedef struct {
    object_meta meta;
    const char *provider_id, *instance_id;
    aws_instance_spec instance;
    json_t *tags;

    json_t *subnet; /* An aws_reference. */
    json_t *group_overrides;
    json_t *interfaces;
    const char *interface_type;
    json_t *public_ip; /* A boolean. */
    const char *primary_ipv6;

    const char *tenancy, *placement_group, *host_id, *host_affinity;
    int partition;
    const char *confidential_compute, *nested_virtualization;

    json_t *ignition;
    json_t *uncompressed; /* A boolean. */
    bool unprotected;
    const char *secret_backend, *secret_prefix;
    optional_int secret_count;

    bool ready, interruptible;
    const char *state;
    json_t *addresses; /* Of aws_address. */
    const char *failure_reason, *failure_message;
} aws_machine;

/* A new entry of status.addresses. */
json_t *aws_address(const char *type, const char *address);

/* Objects are looked up by instance ID. */
const char *aws_instance_id_of(const char *provider_id);

typedef struct {
    object_meta meta;
    const char *instance_type;

    /* What the autoscaler needs to grow a group from zero. */
    const char *cpus, *memory, *architecture, *operating_system;
} aws_machine_template;

void aws_template_set_gpus(aws_machine_template *template, int count);

extern const kind_rules aws_machine_rules;
extern const kind_rules aws_machine_template_rules;
