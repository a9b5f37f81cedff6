/* The core provider: Cluster API's own kinds, and the built-in kinds that their controllers use. */
#include "api/core/kinds.h"
#include "api/core/rules.h"
#include "api/kubernetes/kinds.h"
#include "api/provider_table.h"
#include "controllers/controllers.h"

#define TEMPLATE_PATHS                                                \
    "spec.template.spec.version", "spec.template.spec.failureDomain", \
        "spec.template.spec.infrastructureRef", "spec.template.spec.bootstrap"

static const provider_kind kinds[] = {
    {&cluster_kind, &cluster_rules, &cluster_controller},
    {&machine_deployment_kind, &machine_deployment_rules, &deployment_controller,
     .replacing_paths = (const char *const[]){TEMPLATE_PATHS, "spec.rollout.after", NULL}},
    {&machine_set_kind, &machine_set_rules, &machine_set_controller},
    {&machine_kind, &machine_rules, &machine_controller},
    {&machine_pool_kind, &machine_pool_rules, &pool_controller,
     .replacing_paths = (const char *const[]){TEMPLATE_PATHS, NULL}},
    {&health_check_kind, &health_check_rules, &health_check_controller},
    {&drain_rule_kind, &drain_rule_rules},

    {&namespace_kind},
    {&secret_kind},
    {&event_kind},
    {&node_kind},
    {&pod_kind},
    {&daemon_set_kind},
    {&disruption_budget_kind},
    {&volume_attachment_kind},
    {&persistent_volume_kind},
    {&crd_kind},
    {&lease_kind},
    {0},
};

const provider_table core_provider = {.name = "core", .title = "Cluster API", .kinds = kinds};
