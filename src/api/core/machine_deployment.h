#pragma once
#include "api/core/machine_set.h"

typedef struct {
    object_meta meta;
    machine_set_spec spec;
    bool paused;
    const char *strategy;
    json_t *max_surge, *max_unavailable;
    instant rollout_after;
    json_t *max_in_flight;

    group_status status;
    const char *phase;
    const char *selector_text;
    int updated, unavailable; /* For v1beta1 clients. */
} machine_deployment;

bool deployment_is_on_delete(const machine_deployment *deployment);

/* maxSurge and maxUnavailable in machines. Rounding may make both 0; the caller handles that. */
int deployment_surge(const machine_deployment *deployment);
int deployment_unavailable(const machine_deployment *deployment);

typedef struct {
    machine_spec wanted;
    int revision;
    instant rollout_after;
} deployment_indexed_fields;
