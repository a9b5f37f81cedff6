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

/* drover refuses a ClusterClass, and a Cluster that uses one, in these words. */
#define CLUSTER_CLASS_REFUSAL                                                                      \
    "drover has no ClusterClass controller, so this would make no machines; write the Cluster "    \
    "without spec.topology, and its MachineDeployments and MachinePools as objects of their own, " \
    "or leave it to Cluster API's manager"

bool is_cluster_class(const api_kind *kind);

/* As kubectl lets the kind be spelt. */
bool names_cluster_class(const char *alias);
