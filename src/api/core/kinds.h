/* Cluster API's own kinds. Each has its struct in the header of its name. */
#pragma once
#include "api/kind.h"

extern const api_kind cluster_kind;
extern const api_kind machine_deployment_kind;
extern const api_kind machine_set_kind;
extern const api_kind machine_kind;
extern const api_kind machine_pool_kind;
extern const api_kind health_check_kind;
extern const api_kind drain_rule_kind;
