/* ClusterResourceSets copy manifests, such as a CNI's, into workload clusters. */
#include "api/provider_table.h"
#include "providers/addons/api/binding.h"
#include "providers/addons/api/resource_set.h"
#include "providers/addons/api/source.h"
#include "providers/addons/controllers/controllers.h"

static const provider_kind kinds[] = {
    {&resource_set_kind, &resource_set_rules, &resource_set_controller,
     .secret_verbs = (const char *const[]){"patch", NULL}, .sources_path = "spec.resources",
     .check_source = source_check},
    {&binding_kind, &binding_rules, &binding_controller},
    {0},
};

const provider_table addons_provider = {
    .name = "addons", .title = "Add-ons", .kinds = kinds, .comes_with_core = true};
