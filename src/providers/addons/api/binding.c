#include "providers/addons/api/binding.h"

#include "providers/addons/api/resource_set.h"

const api_kind binding_kind = {ADDONS_GROUP, "ClusterResourceSetBinding",
                               "clusterresourcesetbindings", "v1beta2", .record = &bare_record};

static void check_update(const review *r)
{
    review_immutable_once_set(r, "spec.clusterName");
}

const kind_rules binding_rules = {
    .kind = &binding_kind,
    .versions = {{"v1beta1"}, {"v1beta2"}},
    .check_update = check_update,
};
