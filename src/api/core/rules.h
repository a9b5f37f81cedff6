/* The rules of Cluster API's own kinds. */
#pragma once
#include "api/rules.h"

extern const kind_rules cluster_rules;
extern const kind_rules machine_deployment_rules;
extern const kind_rules machine_set_rules;
extern const kind_rules machine_rules;
extern const kind_rules machine_pool_rules;
extern const kind_rules health_check_rules;
extern const kind_rules drain_rule_rules;
