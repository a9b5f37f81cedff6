#include "providers/azure/api/agent_pool_patches.h"

#include <string.h>

#include "base/patch.h"
#include "base/yaml.h"
#include "schema/format.h"

#define PATCHES "spec.asoManagedClustersAgentPoolPatches"

/* What drover sets itself, and guards. A patch would scale or upgrade the pool unplanned. */
static const struct {
    const char *property, *instead;
} reserved[] = {
    {"count", "use the MachinePool's spec.replicas"},
    {"orchestratorVersion", "use the MachinePool's version"},
    {"enableAutoScaling", "use spec.scaling"},
    {"minCount", "use spec.scaling"},
    {"maxCount", "use spec.scaling"},
    {"mode", "use spec.mode"},
    {"vmSize", "use spec.sku"},
    {"scaleDownMode", "use spec.scaleDownMode"},
    {"nodeLabels", "use spec.nodeLabels"},
    {"nodeTaints", "use spec.taints"},
    {"tags", "use spec.additionalTags"},
    {"azureName", "use spec.name"},
    {"nodeImageVersion", "use `drover rollout restart`"},
    {"powerState", "it would stop nodes undrained"},
    {"type", "drover runs only pools of scale sets"},
    {"owner", "it is for Azure Service Operator alone"},
    {"operatorSpec", "it is for Azure Service Operator alone"},
};

/* Beside those of aks_shape_record. */
static const char *const fixed_properties[] = {
    "vnetSubnetID",
    "podSubnetID",
    "podIPAllocationMode",
    "proximityPlacementGroupID",
    "hostGroupID",
    "capacityReservationGroupID",
    "creationData",
    "gpuInstanceProfile",
    "gpuProfile",
    "workloadRuntime",
    "scaleSetEvictionPolicy",
    "spotMaxPrice",
    NULL,
};

static const char *const in_place_properties[] = {"upgradeSettings", "networkProfile", NULL};

static bool is_fixed(const char *property)
{
    for (size_t i = 0; i < aks_shape_record.field_count; i++) {
        if (g_str_equal(aks_shape_record.fields[i].path, property))
            return true;
    }
    return g_strv_contains(fixed_properties, property);
}

static json_t *id_in(const json_t *reference, const char *key, GError **error)
{
    if (tree_string(reference, "armId") == NULL)
        return fail_null(error, ERROR_INVALID,
                         "%.63s needs an armId, as there is no object to look up", key);
    return json_incref(tree_get(reference, "armId"));
}

/* The operator has podSubnetReference: {armId: ID} where Azure has podSubnetID: ID. */
static bool respell_references(json_t *object, GError **error)
{
    json_auto_t *given = json_copy(object);
    tree_each_member(key, value, given) {
        const char *mark = g_strrstr(key, "Reference");
        if (mark == NULL) {
            if (!respell_references(value, error))
                return false;
            continue;
        }
        json_auto_t *ids = json_is_array(value)  ? json_array()
                           : json_is_null(value) ? json_null()
                                                 : id_in(value, key, error);
        tree_each(each, value) {
            if (json_array_append_new(ids, id_in(each, key, error)) != 0)
                return false;
        }
        if (ids == NULL)
            return false;
        const char *ending = g_str_has_suffix(key, "References")       ? ""
                             : g_str_has_prefix(key, "sourceResource") ? "Id"
                                                                       : "ID";
        g_autofree char *name = g_strdup_printf("%.*s%s", (int)(mark - key), key, ending);
        json_object_del(object, key);
        json_object_set(object, name, ids);
    }
    return true;
}

static bool check_properties(const json_t *properties, GError **error)
{
    static const char *const limits[] = {"upgradeSettings.maxSurge",
                                         "upgradeSettings.maxUnavailable"};
    tree_each_member(key, value, properties) {
        if (!pattern_matches("^[a-z][A-Za-z0-9]*$", key))
            return fail(error, ERROR_INVALID, "spec has a key that cannot be a property of a pool");
        /* Azure reads the names of properties without regard to case. */
        for (size_t i = 0; i < G_N_ELEMENTS(reserved); i++) {
            if (g_ascii_strcasecmp(key, reserved[i].property) == 0)
                return fail(error, ERROR_INVALID, "spec.%s cannot be patched: %s", key,
                            reserved[i].instead);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        if (tree_get(properties, limits[i]) != NULL &&
            !pattern_matches("^\\d{1,4}%?$", nonempty_or(tree_string(properties, limits[i]), "")))
            return fail(error, ERROR_INVALID, "spec.%s must be a string such as \"3\" or \"33%%\"",
                        limits[i]);
    }
    return true;
}

/* A new tree of the properties that one patch sets or takes back. */
static json_t *parse_patch(const json_t *text, GError **error)
{
    json_auto_t *patch =
        yaml_parse(nonempty_or(json_string_value(text), ""), json_string_length(text), NULL);
    const json_t *spec = tree_get(patch, "spec");
    size_t known = (size_t)(spec != NULL) + (tree_get(patch, "metadata") != NULL);
    if (!json_is_object(patch) || json_object_size(patch) != known ||
        (spec != NULL && !json_is_object(spec)))
        return fail_null(error, ERROR_INVALID,
                         "must be a merge patch such as {\"spec\": {\"osSKU\": \"AzureLinux\"}}");
    json_auto_t *properties = spec != NULL ? tree_copy(spec) : json_object();
    return check_properties(properties, error) && respell_references(properties, error)
               ? g_steal_pointer(&properties)
               : NULL;
}

aks_patches aks_patches_read(arena *memory, const azure_managed_pool *pool)
{
    json_auto_t *all = json_object();
    tree_each(text, pool->patches) {
        json_auto_t *properties = parse_patch(text, NULL);
        if (properties != NULL)
            patch_apply(all, properties);
    }
    aks_patches patches = {.fixed = arena_tree(memory, json_object()),
                           .in_place = arena_tree(memory, json_object()),
                           .replacing = arena_tree(memory, json_object())};
    tree_each_member(key, value, all) {
        json_t *changeable =
            g_strv_contains(in_place_properties, key) ? patches.in_place : patches.replacing;
        json_object_set(is_fixed(key) ? patches.fixed : changeable, key, value);
    }
    return patches;
}

void aks_patches_check(const review *r, const azure_managed_pool *pool)
{
    size_t index = 0;
    tree_each(text, pool->patches) {
        g_autofree char *path = g_strdup_printf(PATCHES "[%zu]", index++);
        g_autoptr(GError) error = NULL;
        json_auto_t *properties = parse_patch(text, &error);
        if (properties == NULL)
            review_reject(r, path, "%s", error->message);
    }
}

/* A value that is absent on either side may be what the pool has, which only AKS knows. */
void aks_patches_check_update(const review *r)
{
    g_autoptr(arena) memory = arena_new();
    const json_t *before =
        aks_patches_read(memory, &(azure_managed_pool){.patches = tree_get(r->old, PATCHES)}).fixed;
    const json_t *after =
        aks_patches_read(memory, &(azure_managed_pool){.patches = tree_get(r->object, PATCHES)})
            .fixed;
    tree_each_member(key, value, after) {
        if (json_object_get(before, key) != NULL &&
            !tree_equal(json_object_get(before, key), value))
            review_reject(r, PATCHES, "AKS cannot change %s in a pool that exists; make a new pool",
                          key);
    }
}
