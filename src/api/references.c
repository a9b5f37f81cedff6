#include "api/references.h"

#include "api/core/kinds.h"

static provider_reference read_reference(const json_t *spec, const char *path, provider_role role,
                                         bool is_template)
{
    object_ref ref = {0};
    record_read(&object_ref_record, tree_get(spec, path), &ref);
    provider_reference found = {ref_kind(ref), ref.name, ref_kind(ref), role};
    if (is_template) {
        g_autoptr(arena) memory = arena_new();
        found.served = ref_kind(ref_to_clone(memory, ref, ref.name));
    }
    return found;
}

provider_references references_of(const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    bool names_templates = kind == &machine_set_kind || kind == &machine_deployment_kind;
    bool is_group = names_templates || kind == &machine_pool_kind;
    const json_t *spec = tree_get(object, is_group ? "spec.template.spec" : "spec");
    if (kind == &cluster_kind)
        return (provider_references){
            {read_reference(spec, "infrastructureRef", ROLE_CLUSTER, false),
             read_reference(spec, "controlPlaneRef", ROLE_CONTROL_PLANE, false)}};
    if (!is_group && kind != &machine_kind)
        return (provider_references){0};
    provider_role role = kind == &machine_pool_kind ? ROLE_POOL : ROLE_MACHINE;
    return (provider_references){
        {read_reference(spec, "infrastructureRef", role, names_templates),
         read_reference(spec, "bootstrap.configRef", ROLE_BOOTSTRAP, names_templates)}};
}
