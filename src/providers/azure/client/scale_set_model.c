#include "providers/azure/client/scale_set_model.h"
#include "providers/azure/client/difference.h"

static void add_orchestration(json_t *model, const azure_machine_pool *pool)
{
    tree_set_string(model, "properties.orchestrationMode", pool->orchestration);
    tree_set(model, "properties.singlePlacementGroup", json_false());
    if (json_array_size(tree_get(model, "zones")) > 1)
        tree_set(model, "properties.zoneBalance", tree_copy(pool->zone_balance));
    if (pool->fault_domains.is_set || azure_pool_is_flexible(pool))
        tree_set(model, "properties.platformFaultDomainCount",
                 json_integer(int_or(pool->fault_domains, 1)));
    if (azure_pool_is_flexible(pool)) {
        tree_set_string(model, PROFILE ".networkProfile.networkApiVersion", INTERFACE_API);
    } else {
        tree_set(model, "properties.overprovision", json_false());
        tree_set_string(model, "properties.upgradePolicy.mode", "Manual");
    }
}

json_t *scale_set_model(arena *memory, const azure_machine_pool *pool, const vm_profile *desired,
                        GError **error)
{
    json_t *model = vm_profile_body(memory, desired, PROFILE, error);
    if (model == NULL)
        return NULL;
    tree_set_string(model, "sku.name", pool->template.size);
    tree_set_string(model, "sku.tier", "Standard");
    tree_set_string(model, OS_PROFILE ".computerNamePrefix", desired->target->at.name);
    add_orchestration(model, pool);
    optional_int notice = pool->template.termination_notice_minutes;
    if (notice.is_set)
        tree_set(model, PROFILE ".scheduledEventsProfile.terminateNotificationProfile",
                 json_pack("{sb so}", "enable", true, "notBeforeTimeout",
                           json_sprintf("PT%dM", notice.value)));
    tree_each(extension, vm_extensions(memory, &pool->template, desired->target))
        json_array_append(tree_ensure_array(model, EXTENSIONS), extension);
    return model;
}

bool scale_set_loses_zone(const scale_set *set, const json_t *model)
{
    return !tree_contains_all(tree_get(model, "zones"), set->zones);
}

void scale_set_compare(const scale_set *set, const json_t *model, json_t *changes)
{
    g_autofree char *actual = azure_image_key(set->image);
    g_autofree char *wanted = azure_image_key(tree_get(model, IMAGE));
    const json_t *zones = tree_get(model, "zones");
    json_auto_t *images = json_pack("[ss]", actual, wanted);
    if (!g_str_equal(actual, wanted))
        azure_add_change(changes, "image", json_array_get(images, 0), json_array_get(images, 1));
    if (!azure_is_same_name(set->size, tree_string(model, "sku.name")))
        azure_add_change(changes, "vmSize", tree_get(set->resource, "sku.name"),
                         tree_get(model, "sku.name"));
    if (!tree_contains_all(set->zones, zones) || !tree_contains_all(zones, set->zones))
        azure_add_change(changes, "zones", set->zones, zones);
}
