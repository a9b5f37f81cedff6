#include <string.h>

#include "providers/azure/sim/state.h"

#define USUAL_VERSION "v1.33.0"
#define FLEET_KEYS "azure/fleet"
#define INSTANCE_KEYS "azure/instance"

json_t *sim_fleet_resource(const json_t *fleet)
{
    return tree_get(fleet, "resource");
}

json_t *sim_fleet_instances(const json_t *fleet)
{
    return tree_get(fleet, "instances");
}

bool sim_fleet_is_aks(const json_t *fleet)
{
    return g_str_has_suffix(tree_string(fleet, "resource.type"), "/agentPools");
}

bool sim_fleet_is_vm(const json_t *fleet)
{
    return tree_is(fleet, "resource.type", VM_TYPE);
}

const json_t *sim_profile_of(const json_t *resource)
{
    return tree_get(resource, tree_get(resource, VM_SIZE) != NULL ? "properties" : PROFILE);
}

bool sim_fleet_is_flexible(const json_t *fleet)
{
    return tree_is(fleet, "resource.properties.orchestrationMode", "Flexible");
}

json_t *sim_fleet_find(sim_azure *cloud, const char *id)
{
    g_autofree char *key = g_ascii_strdown(id, -1);
    return json_object_get(cloud->fleets, key);
}

json_t *sim_fleets_below(const sim_azure *cloud, const char *path)
{
    json_t *resources = json_array();
    tree_each_member(id, fleet, cloud->fleets) {
        if (g_ascii_strncasecmp(id, path, strlen(path)) == 0)
            json_array_append(resources, sim_fleet_resource(fleet));
    }
    return resources;
}

json_t *sim_fleet_new(sim_call *call, const char *type)
{
    json_t *fleet =
        json_pack("{s{ss ss ss} ss ss s{}}", "resource", "name", call->name, "id", call->id, "type",
                  type, "subscription", call->subscription, "group", call->group, "instances");
    json_object_set_new(call->cloud->fleets, sim_lower(call->memory, call->id), fleet);
    return fleet;
}

static char *storage_key(const char *prefix, const json_t *fleet)
{
    g_autofree char *key = g_strconcat(prefix, tree_string(fleet, "resource.id"), NULL);
    return g_ascii_strdown(key, -1);
}

/* Each instance is stored under its own key, so that one change does not rewrite all. The keys
 * sort by age. */
static void keep_instance(sim_azure *cloud, const json_t *fleet, const json_t *instance,
                          bool exists)
{
    g_autofree char *prefix = storage_key(INSTANCE_KEYS, fleet);
    g_autofree char *key =
        g_strdup_printf("%s/%010d", prefix, (int)tree_int(instance, "number", 0));
    world_save(cloud->shared, key, exists ? instance : NULL);
}

void sim_fleet_set_state(sim_azure *cloud, const json_t *fleet, json_t *instance, const char *state)
{
    tree_set_string(instance, "state", state);
    keep_instance(cloud, fleet, instance, true);
}

void sim_fleet_save(sim_azure *cloud, const json_t *fleet)
{
    g_autofree char *key = storage_key(FLEET_KEYS, fleet);
    json_auto_t *bare = tree_draft(fleet);
    tree_set(bare, "instances", json_object());
    world_save(cloud->shared, key, bare);
}

json_t *sim_fleets_load(world *shared)
{
    json_t *fleets = world_load(shared, FLEET_KEYS);
    json_auto_t *instances = world_load(shared, INSTANCE_KEYS);
    tree_each_member(key, instance, instances) {
        g_autofree char *fleet = g_path_get_dirname(key);
        json_object_set(sim_fleet_instances(json_object_get(fleets, fleet)),
                        tree_string(instance, "id"), instance);
    }
    return fleets;
}

void sim_fleet_remove(sim_azure *cloud, json_t *fleet)
{
    tree_each_member(id, instance, sim_fleet_instances(fleet))
        sim_fleet_end(cloud, fleet, id, true);
    if (sim_fleet_is_vm(fleet))
        sim_parts_detach(cloud, sim_fleet_resource(fleet));
    g_autofree char *key = storage_key(FLEET_KEYS, fleet);
    world_save(cloud->shared, key, NULL);
    json_object_del(cloud->fleets, key + strlen(FLEET_KEYS));
}

static gint64 count_up(json_t *fleet, const char *counter)
{
    gint64 before = tree_int(fleet, counter, 0);
    tree_set(fleet, counter, json_integer(before + 1));
    return before;
}

void sim_fleet_touch(json_t *fleet)
{
    tree_set(sim_fleet_resource(fleet), sim_fleet_is_aks(fleet) ? "properties.eTag" : "etag",
             json_sprintf("\"%" G_GINT64_FORMAT "\"", count_up(fleet, "changes") + 1));
}

/* A reference image's version contains the Kubernetes version. */
static json_t *kubelet_version(const json_t *fleet)
{
    const char *of_pool = tree_string(fleet, "resource.properties.orchestratorVersion");
    if (of_pool != NULL)
        return json_sprintf("v%s", of_pool);
    g_autofree char *image = tree_dump(
        tree_get(sim_profile_of(sim_fleet_resource(fleet)), "storageProfile.imageReference"));
    g_auto(GStrv) parts =
        g_regex_split_simple("[/\"]1\\.?(\\d\\d\\.\\d+)(?:\\.\\d{8})?\"", image ? image : "", 0, 0);
    return g_strv_length(parts) > 1 ? json_sprintf("v1.%s", parts[1]) : json_string(USUAL_VERSION);
}

/* The instance's number in base 36, after the prefix. */
static json_t *computer_name(const char *prefix, gint64 number)
{
    char digits[] = "000000";
    for (int i = 5; i >= 0; i--, number /= 36)
        digits[i] = (G_CSET_DIGITS G_CSET_a_2_z)[number % 36];
    return json_sprintf("%s%s", prefix, digits);
}

static gint64 lowest_free_id(const json_t *fleet)
{
    for (int id = 0;; id++) {
        g_autofree char *key = g_strdup_printf("%d", id);
        if (json_object_get(sim_fleet_instances(fleet), key) == NULL)
            return id;
    }
}

static void name_instance(const sim_azure *cloud, json_t *fleet, json_t *instance)
{
    g_autoptr(arena) memory = arena_new();
    const json_t *resource = sim_fleet_resource(fleet);
    gint64 serial = count_up(fleet, "launches");
    gint64 number = cloud->faults.reuses_ids ? lowest_free_id(fleet) : serial;
    bool is_aks = sim_fleet_is_aks(fleet), is_flexible = sim_fleet_is_flexible(fleet);
    const char *set = tree_string(fleet, is_aks ? "set" : "resource.name");
    const char *id = is_flexible ? arena_printf(memory, "%s_%08x", set, (guint)number * 2654435761U)
                                 : arena_printf(memory, "%" G_GINT64_FORMAT, number);
    bool is_vm = sim_fleet_is_vm(fleet);
    id = is_vm ? set : id;
    const char *below =
        is_flexible || is_vm
            ? arena_printf(memory, "virtualMachines/%s", id)
            : arena_printf(memory, "virtualMachineScaleSets/%s/virtualMachines/%s", set, id);
    const char *form = "%s/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Compute/%s";
    const char *subscription = tree_string(fleet, "subscription"),
               *group = tree_string(fleet, "group");

    /* Azure returns a group's name in any case, and Kubernetes spells it in lower case. */
    tree_set_string(instance, "id", id);
    tree_set(instance, "number", json_integer(serial));
    tree_set(
        instance, "resourceID",
        json_sprintf(form, "", subscription, arena_text(memory, g_ascii_strup(group, -1)), below));
    tree_set(instance, "providerID",
             json_sprintf(form, "azure://", sim_lower(memory, subscription),
                          sim_lower(memory, group), below));
    tree_set(
        instance, "node",
        is_vm ? json_string(tree_string(resource, "properties.osProfile.computerName"))
              : computer_name(
                    is_aks ? set : tree_string(resource, PROFILE ".osProfile.computerNamePrefix"),
                    number));
}

/* Returns the zone with the fewest instances, and counts one more there. */
static const char *take_emptiest_zone(json_t *counts)
{
    const char *best = NULL;
    json_int_t least = G_MAXINT;
    tree_each_member(zone, count, counts) {
        best = json_integer_value(count) < least ? zone : best;
        least = MIN(least, json_integer_value(count));
    }
    json_object_set_new(counts, best, json_integer(least + 1));
    return best;
}

static json_t *count_by_zone(const json_t *fleet)
{
    json_t *counts = json_object();
    tree_each(zone, tree_get(fleet, "resource.zones")) {
        int count = 0;
        tree_each_member(id, instance, sim_fleet_instances(fleet))
            count += tree_equal(tree_get(instance, "zone"), zone);
        json_object_set_new(counts, json_string_value(zone), json_integer(count));
    }
    return counts;
}

static void launch(sim_azure *cloud, json_t *fleet, const json_t *operation, const char *zone)
{
    const json_t *resource = sim_fleet_resource(fleet);
    json_t *instance =
        json_pack("{ss ss ss ss sI ss* so* so so*}", "state", "Creating", "power", "starting",
                  "operation", tree_string(operation, "name"), "created",
                  instant_format(loop_now(world_loop(cloud->shared))).text, "revision",
                  (json_int_t)tree_int(fleet, "revision", 0), "size",
                  tree_string(resource, sim_fleet_is_vm(fleet) ? VM_SIZE : "sku.name"), "image",
                  tree_copy(tree_get(sim_profile_of(sim_fleet_resource(fleet)),
                                     "storageProfile.imageReference")),
                  "version", kubelet_version(fleet), "extensions",
                  tree_copy(tree_get(resource, PROFILE ".extensionProfile.extensions")));
    tree_set_string(instance, "zone", zone);
    name_instance(cloud, fleet, instance);
    json_object_set_new(sim_fleet_instances(fleet), tree_string(instance, "id"), instance);
    keep_instance(cloud, fleet, instance, true);
    world_report_launch(cloud->shared, tree_string(resource, "name"),
                        tree_string(instance, "providerID"));
    world_report_instance_data(cloud->shared, tree_string(instance, "providerID"),
                               tree_string(fleet, "customData"));
}

void sim_fleet_doom(sim_azure *cloud, const json_t *fleet, const json_t *operation,
                    json_t *instance)
{
    tree_set_string(instance, "operation", tree_string(operation, "name"));
    sim_fleet_set_state(cloud, fleet, instance, "Deleting");
}

void sim_fleet_resize(sim_azure *cloud, json_t *fleet, json_t *operation, gint64 count)
{
    bool deallocates = tree_is(fleet, "resource.properties.scaleDownMode", "Deallocate");
    tree_each_member(id, instance, sim_fleet_instances(fleet)) {
        if (tree_is(instance, "state", "Deleting"))
            continue;
        bool stays = count-- > 0;
        bool is_off = tree_is(instance, "power", "deallocated");
        if (deallocates && stays && is_off) {
            sim_fleet_set_power(cloud, fleet, instance, "running");
        } else if (deallocates && !stays && !is_off) {
            tree_set_string(instance, "operation", tree_string(operation, "name"));
            sim_fleet_set_state(cloud, fleet, instance, "Deallocating");
        } else if (!deallocates && !stays) {
            sim_fleet_doom(cloud, fleet, operation, instance);
        }
    }
    json_auto_t *zones = count_by_zone(fleet);
    for (; count > 0; count--)
        launch(cloud, fleet, operation, take_emptiest_zone(zones));
}

void sim_fleet_set_power(sim_azure *cloud, const json_t *fleet, json_t *instance, const char *power)
{
    tree_set_string(instance, "power", power);
    keep_instance(cloud, fleet, instance, true);
    if (!g_str_equal(power, "running")) {
        world_leave(cloud->shared, tree_string(instance, "node"));
        return;
    }
    g_autofree char *image = tree_dump(tree_get(instance, "image"));
    world_join(cloud->shared,
               &(world_instance){tree_string(instance, "node"), tree_string(instance, "providerID"),
                                 tree_string(instance, "version"), image});
}

void sim_fleet_end(sim_azure *cloud, json_t *fleet, const char *instance_id, bool by_request)
{
    const json_t *instance = json_object_get(sim_fleet_instances(fleet), instance_id);
    world_leave(cloud->shared, tree_string(instance, "node"));
    world_report_end(cloud->shared, tree_string(fleet, "resource.name"),
                     tree_string(instance, "providerID"), by_request);
    keep_instance(cloud, fleet, instance, false);
    json_object_del(sim_fleet_instances(fleet), instance_id);
    if (sim_fleet_is_aks(fleet) || sim_fleet_is_vm(fleet))
        return;
    tree_set(fleet, "resource.sku.capacity",
             json_integer((json_int_t)json_object_size(sim_fleet_instances(fleet))));
    sim_fleet_touch(fleet);
}

void sim_fleet_evict(sim_azure *cloud, json_t *fleet, json_t *instance)
{
    if (tree_is(sim_profile_of(sim_fleet_resource(fleet)), "evictionPolicy", "Delete"))
        sim_fleet_end(cloud, fleet, tree_string(instance, "id"), false);
    else
        sim_fleet_set_power(cloud, fleet, instance, "deallocated");
    if (sim_fleet_is_vm(fleet) && json_object_size(sim_fleet_instances(fleet)) == 0)
        sim_fleet_remove(cloud, fleet);
    else
        sim_fleet_save(cloud, fleet);
}
