#include "api/references.h"

#include "api/core/kinds.h"

#define TEMPLATE "spec.template.spec."

static const struct referrer {
    const api_kind *kind;
    bool names_templates;
    const char *paths[2];
    provider_role roles[2];
} referrers[] = {
    // clang-format off
    {&machine_kind, false, {"spec.infrastructureRef", "spec.bootstrap.configRef"},
     {ROLE_MACHINE, ROLE_BOOTSTRAP}},
    {&machine_set_kind, true, {TEMPLATE "infrastructureRef", TEMPLATE "bootstrap.configRef"},
     {ROLE_MACHINE, ROLE_BOOTSTRAP}},
    {&machine_deployment_kind, true, {TEMPLATE "infrastructureRef", TEMPLATE "bootstrap.configRef"},
     {ROLE_MACHINE, ROLE_BOOTSTRAP}},
    {&machine_pool_kind, false, {TEMPLATE "infrastructureRef", TEMPLATE "bootstrap.configRef"},
     {ROLE_POOL, ROLE_BOOTSTRAP}},
    {&cluster_kind, false, {"spec.infrastructureRef", "spec.controlPlaneRef"},
     {ROLE_CLUSTER, ROLE_CONTROL_PLANE}},
    // clang-format on
};

static provider_reference read_reference(const struct referrer *from, size_t index,
                                         const json_t *object)
{
    object_ref ref = {0};
    record_read(&object_ref_record, tree_get(object, from->paths[index]), &ref);
    provider_reference found = {ref_kind(ref), ref.name, ref_kind(ref), from->roles[index]};
    if (from->names_templates) {
        g_autoptr(arena) memory = arena_new();
        found.served = ref_kind(ref_to_clone(memory, ref, ref.name));
    }
    return found;
}

provider_references references_of(const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    for (const struct referrer *from = referrers; from < referrers + G_N_ELEMENTS(referrers);
         from++) {
        if (from->kind == kind)
            return (provider_references){
                {read_reference(from, 0, object), read_reference(from, 1, object)}};
    }
    return (provider_references){0};
}
