/* Machine, and the template of one that sets, deployments and pools hold. */
#pragma once
#include "api/core/contract.h"
#include "api/core/kinds.h"

/* The reason of HealthCheckSucceeded while an unhealthy condition has not reached its timeout. */
#define REASON_WITHIN_TIMEOUT "WithinTimeout"

/* Reasons of the Deleting condition. */
#define REASON_PRE_DRAIN_HOOK "WaitingForPreDrainHook"
#define REASON_PRE_TERMINATE_HOOK "WaitingForPreTerminateHook"

enum {
    DEFAULT_NODE_DELETION_TIMEOUT = 10
};

typedef struct machine_spec {
    const char *cluster_name;
    const char *provider_id;

    /* Changing one of these in a template replaces machines. */
    const char *version;
    const char *failure_domain;
    object_ref infrastructure;
    object_ref bootstrap;
    const char *data_secret_name;

    /* These change in place. Times are in seconds. */
    optional_int min_ready;
    optional_int drain_timeout, volume_timeout, node_deletion_timeout;
    json_t *readiness_gates;
    json_t *taints;
} machine_spec;

typedef struct {
    json_t *labels, *annotations;
    machine_spec spec;
} machine_template;

extern const record_type machine_spec_record;
extern const record_type machine_template_record;

/* The path, below a template, of the first field whose change from `a` to `b` replaces machines;
 * NULL when there is none. */
const char *machine_spec_difference(const machine_spec *a, const machine_spec *b);

void machine_spec_update_in_place(machine_spec *spec, const machine_spec *wanted);

typedef struct {
    object_meta meta;
    machine_spec spec;

    const char *phase;
    int observed_generation;
    instant last_updated;
    bool bootstrapped, provisioned;
    const char *node_name;
    json_t *node_info;
    json_t *addresses;
    const char *failure_domain;
    instant certificates_expire; /* Of a control-plane Machine. */
    instant drain_started, volume_wait_started;
    const char *failure_reason, *failure_message;
} machine;

/* The type of the first readiness gate that is not met, or NULL. */
const char *machine_unmet_gate(const machine *m);

/* The key of an annotation that starts with `prefix`, or NULL. */
const char *machine_hook(const machine *m, const char *prefix);

typedef struct {
    bool ready, available, up_to_date, outdated;
    bool has_node, node_ready;
    bool unhealthy; /* No Node, an unhealthy one, or a failed health check. */
    bool marked;    /* Has the delete-machine annotation. */
    bool replace;   /* Has the drover/replace annotation. */
    bool urgent;    /* Has it with the value "now". */
    bool awaits_hook;
    bool control_plane;
    const char *failure_domain;

    bool check_exempt, check_passed, check_failed;
    bool remediation_requested; /* By annotation. */
    const char *remediation;    /* The reason of OwnerRemediated while that is false. */
    bool remediated_externally;
} machine_indexed_fields;
