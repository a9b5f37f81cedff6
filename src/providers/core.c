/* The core provider: Cluster API's own kinds, and the built-in kinds that their controllers use. */
#include "api/core/kinds.h"
#include "api/core/rules.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "controllers/controllers.h"

#define TEMPLATE_PATHS                                                \
    "spec.template.spec.version", "spec.template.spec.failureDomain", \
        "spec.template.spec.infrastructureRef", "spec.template.spec.bootstrap"

static const char *const updating_paths[] = {
    "spec.template.metadata",      "spec.template.spec.minReadySeconds",
    "spec.template.spec.deletion", "spec.template.spec.readinessGates",
    "spec.template.spec.taints",   NULL,
};

static const provider_kind kinds[] = {
    {&cluster_kind, &cluster_rules, &cluster_controller},
    {&machine_deployment_kind, &machine_deployment_rules, &deployment_controller,
     .replacing_paths = (const char *const[]){TEMPLATE_PATHS, "spec.rollout.after", NULL},
     .updating_paths = updating_paths},
    {&machine_set_kind, &machine_set_rules, &machine_set_controller,
     .replacing_paths = (const char *const[]){TEMPLATE_PATHS, NULL},
     .updating_paths = updating_paths},
    {&machine_kind, &machine_rules, &machine_controller},
    {&machine_pool_kind, &machine_pool_rules, &pool_controller,
     .replacing_paths =
         (const char *const[]){TEMPLATE_PATHS, "spec.failureDomains",
                               ("metadata.annotations." ANNOTATION_RESTARTED_AT), NULL},
     .updating_paths = updating_paths},
    {&health_check_kind, &health_check_rules, &health_check_controller},
    {&drain_rule_kind, &drain_rule_rules},

    {&namespace_kind},
    {&secret_kind},
    {&config_map_kind},
    {&event_kind},
    {&node_kind},
    {&pod_kind},
    {&apps_deployment_kind},
    {&replica_set_kind},
    {&stateful_set_kind},
    {&daemon_set_kind},
    {&disruption_budget_kind},
    {&volume_attachment_kind},
    {&persistent_volume_kind},
    {&volume_claim_kind},
    {&crd_kind},
    {&lease_kind},
    {0},
};

const provider_table core_provider = {.name = "core", .title = "Cluster API", .kinds = kinds};
