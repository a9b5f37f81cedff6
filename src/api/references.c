#include "api/references.h"

#include "api/core/kinds.h"
#include "api/provider_table.h"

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

bool reference_is_unreconciled(provider_reference reference)
{
    return reference.served != NULL && controller_for(reference.served) == NULL &&
           reference.role != ROLE_CLUSTER && reference.role != ROLE_CONTROL_PLANE;
}

void references_add_unreconciled(json_t *kinds, const json_t *object)
{
    provider_references found = references_of(object);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        if (reference_is_unreconciled(found.items[i]))
            json_object_set_new(kinds, found.items[i].served->name, json_true());
    }
}

char *describe_unreconciled(const json_t *kinds)
{
    if (json_object_size(kinds) == 0)
        return NULL;
    GString *text = g_string_new("drover has no controller for");
    const char *separator = " ";
    json_auto_t *names = tree_sorted_keys(kinds);
    tree_each(name, names) {
        g_string_append_printf(text, "%s%s", separator, json_string_value(name));
        separator = ", ";
    }
    g_string_append(text, ". The simulated cloud only pretends to have one. On a real cloud, run "
                          "the kind's own provider beside drover's manager.");
    return g_string_free(text, false);
}
