#pragma once
#include "api/core/group.h"
#include "api/core/machine.h"

/* The spec that a MachineDeployment hands down to its MachineSets. */
typedef struct {
    const char *cluster_name;
    optional_int replicas;
    json_t *selector;
    machine_template template;
    const char *delete_order;
    const char *name_template;
} machine_set_spec;

extern const record_type machine_set_spec_record;

typedef struct {
    object_meta meta;
    machine_set_spec spec;

    group_status status;
    const char *selector_text;
    int fully_labelled;
} machine_set;

typedef struct {
    machine_template template;
    const char *deployment; /* The name of its controller, if that is a deployment. */
    int revision;
    instant restarted; /* The rollout.after that it was made for. */
    bool paused;
} machine_set_indexed_fields;
