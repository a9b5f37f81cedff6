/* MachineHealthCheck. */
#pragma once
#include "api/core/contract.h"
#include "api/core/kinds.h"

/* What is needed to check one Machine. These are also the kind's indexed fields. */
typedef struct {
    const char *cluster_name;
    json_t *selector;
    optional_int startup_timeout;
    json_t *node_conditions, *machine_conditions;
} health_criteria;

typedef struct {
    const char *type;
    condition_status status;
    int timeout;
} unhealthy_condition;

unhealthy_condition unhealthy_condition_of(const json_t *entry);

typedef struct {
    object_meta meta;
    health_criteria criteria;
    json_t *most_unhealthy;
    const char *unhealthy_range;
    const char *template_api_version, *template_kind, *template_name;

    int observed_generation;
    int expected, healthy, remediations_allowed;
    json_t *targets;
} health_check;

/* The numbers of unhealthy machines, out of `total`, at which remediation is allowed. */
typedef struct {
    int least, most;
} unhealthy_limits;

unhealthy_limits health_check_limits(const health_check *check, int total);
