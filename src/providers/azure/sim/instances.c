#include <string.h>

#include "providers/azure/sim/state.h"

enum {
    DELETE_SECONDS = 20,
    POWER_SECONDS = 5,
    FLEXIBLE_PAGE_SIZE = 50,
};

static json_t *status_code(const char *kind, const char *value)
{
    g_autofree char *lower = g_ascii_strdown(value, -1);
    return json_pack("{ss++ ss}", "code", kind, "/", lower, "level", "Info");
}

static json_t *view_of(const json_t *instance)
{
    const char *state = tree_string(instance, "state");
    json_t *view = json_pack("{ss s[oo]}", "computerName", tree_string(instance, "node"),
                             "statuses", status_code("ProvisioningState", state),
                             status_code("PowerState", tree_string(instance, "power")));
    if (g_str_equal(state, "Failed"))
        json_array_set_new(tree_get(view, "statuses"), 0,
                           json_pack("{ss ss ss}", "code",
                                     "ProvisioningState/failed/VMExtensionProvisioningError",
                                     "level", "Error", "message", "An extension has failed."));
    tree_each(extension, tree_get(instance, "extensions")) {
        json_array_append_new(tree_ensure_array(view, "extensions"),
                              json_pack("{ss* s[o]}", "name", tree_string(extension, "name"),
                                        "statuses", status_code("ProvisioningState", state)));
    }
    return view;
}

/* A list of virtual machines leaves out their extensions. */
static json_t *describe_vm(const sim_call *call, const json_t *fleet, const json_t *instance)
{
    json_t *vm = tree_copy(sim_fleet_resource(fleet));
    tree_set_string(vm, "properties.storageProfile.imageReference.exactVersion", "1.0.0");
    if (call->member == NULL)
        tree_set(vm, "resources", NULL);
    if (g_strcmp0(g_hash_table_lookup(call->query, "$expand"), "instanceView") != 0)
        return vm;
    json_t *view = view_of(instance);
    if (tree_is(instance, "state", "Failed") && tree_is(instance, "power", "starting"))
        tree_set(view, "statuses",
                 json_pack("[{ss ss ss}]", "code", "ProvisioningState/failed/AllocationFailed",
                           "level", "Error", "message", "There is no room."));
    tree_set(vm, "properties.instanceView", view);
    return vm;
}

static json_t *describe(const sim_call *call, const json_t *fleet, const json_t *instance)
{
    if (sim_fleet_is_vm(fleet))
        return describe_vm(call, fleet, instance);
    const json_t *set = sim_fleet_resource(fleet);
    const char *id = tree_string(instance, "id"), *size = tree_string(instance, "size");
    json_t *machine = json_pack(
        "{ss ss ss s{ss s{ss} s{so} s{ss} ss}}", "id", tree_string(instance, "resourceID"),
        "location", tree_string(set, "location"), "etag", "\"1\"", "properties",
        "provisioningState", tree_string(instance, "state"), "hardwareProfile", "vmSize", size,
        "storageProfile", "imageReference", tree_copy(tree_get(instance, "image")), "osProfile",
        "computerName", tree_string(instance, "node"), "timeCreated",
        tree_string(instance, "created"));
    tree_set_string(machine, "properties.storageProfile.imageReference.exactVersion", "1.0.0");
    tree_set_string(machine, "properties.vmId",
                    sim_uuid(call->memory, arena_printf(call->memory, "%s %d %s", id,
                                                        (int)tree_int(instance, "number", 0),
                                                        tree_string(instance, "created"))));
    if (g_strcmp0(g_hash_table_lookup(call->query, "$expand"), "instanceView") == 0)
        tree_set(machine, "properties.instanceView", view_of(instance));
    tree_set(machine, "zones", json_pack("[s]", tree_string(instance, "zone")));
    if (sim_fleet_is_flexible(fleet)) {
        tree_set_string(machine, "name", id);
        tree_set(machine, "tags", tree_copy(tree_get(set, "tags")));
        tree_set_string(machine, "type", "Microsoft.Compute/virtualMachines");
        tree_set_string(machine, "properties.virtualMachineScaleSet.id", tree_string(set, "id"));
        return machine;
    }
    tree_set(machine, "name", json_sprintf("%s_%s", tree_string(set, "name"), id));
    tree_set_string(machine, "type", "Microsoft.Compute/virtualMachineScaleSets/virtualMachines");
    tree_set_string(machine, "instanceId", id);
    tree_set(machine, "sku", json_pack("{ss ss}", "name", size, "tier", "Standard"));
    tree_set(machine, "properties.latestModelApplied",
             json_boolean(tree_int(instance, "revision", 0) == tree_int(fleet, "revision", 0)));
    return machine;
}

static void list_instances(sim_call *call, const json_t *fleet)
{
    int count = (int)json_object_size(sim_fleet_instances(fleet));
    bool is_first_page = !g_hash_table_contains(call->query, "$skiptoken");
    if (is_first_page &&
        !sim_spend(call, "/HighCostGetVMScaleSet", call->subscription, MAX(count, 1)))
        return;
    json_t *machines = json_array();
    tree_each_member(id, instance, sim_fleet_instances(fleet)) {
        json_t *machine = describe(call, fleet, instance);
        if (call->cloud->faults.terse_lists)
            tree_set(machine, STATE, NULL);
        json_array_append_new(machines, machine);
    }
    sim_reply_pages(call, machines, sim_fleet_is_flexible(fleet) ? FLEXIBLE_PAGE_SIZE : G_MAXINT);
}

void sim_list_instances(sim_call *call)
{
    if (!sim_require_set(call))
        return;
    if (sim_fleet_is_flexible(call->fleet) && g_hash_table_contains(call->query, "$expand"))
        sim_refuse(call, 400, "BadRequest", "A Flexible set has no instance views in this list.");
    else
        list_instances(call, call->fleet);
}

static bool is_in_group(const sim_call *call, const json_t *fleet)
{
    return g_ascii_strcasecmp(tree_string(fleet, "subscription"), call->subscription) == 0 &&
           g_ascii_strcasecmp(tree_string(fleet, "group"), call->group) == 0;
}

/* The members of Flexible sets are among them. */
static void list_machines(sim_call *call)
{
    json_t *machines = json_array();
    tree_each_member(key, fleet, call->cloud->fleets) {
        bool is_listed =
            (sim_fleet_is_vm(fleet) || sim_fleet_is_flexible(fleet)) && is_in_group(call, fleet);
        tree_each_member(id, instance, is_listed ? sim_fleet_instances(fleet) : NULL)
            json_array_append_new(machines, describe(call, fleet, instance));
    }
    sim_reply_pages(call, machines, FLEXIBLE_PAGE_SIZE);
}

void sim_list_members(sim_call *call)
{
    const char *filter = g_hash_table_lookup(call->query, "$filter");
    if (filter == NULL && !g_hash_table_contains(call->query, "$expand")) {
        list_machines(call);
        return;
    }
    g_auto(GStrv) parts = g_strsplit(filter != NULL ? filter : "", "'", -1);
    if (g_strv_length(parts) != 5 || !g_str_equal(parts[1], "virtualMachineScaleSet/id")) {
        sim_refuse(call, 400, "BadRequest", "Filter by 'virtualMachineScaleSet/id'.");
        return;
    }
    const json_t *fleet = sim_fleet_find(call->cloud, parts[3]);
    list_instances(call, sim_fleet_is_flexible(fleet) ? fleet : NULL);
}

/* A member of a Flexible set is addressed without its set, which this fills in. */
static json_t *find_instance(sim_call *call)
{
    if (call->id == NULL && sim_find_vm(call))
        return json_object_get(sim_fleet_instances(call->fleet),
                               tree_string(call->fleet, "resource.name"));
    const char *mark = strrchr(call->member, '_');
    if (call->id == NULL && mark != NULL) {
        call->fleet = sim_fleet_find(
            call->cloud,
            arena_printf(call->memory,
                         "/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Compute/"
                         "virtualMachineScaleSets/%.*s",
                         call->subscription, call->group, (int)(mark - call->member),
                         call->member));
    }
    if (sim_fleet_is_flexible(call->fleet) != (call->id == NULL))
        return NULL;
    return json_object_get(sim_fleet_instances(call->fleet), call->member);
}

static json_t *require_instance(sim_call *call)
{
    json_t *instance = find_instance(call);
    if (instance == NULL)
        sim_refuse(call, 404, "NotFound", "There is no such virtual machine.");
    return instance;
}

void sim_get_instance(sim_call *call)
{
    const json_t *instance = require_instance(call);
    if (instance != NULL)
        sim_reply(call, 200, describe(call, call->fleet, instance));
}

void sim_get_instance_view(sim_call *call)
{
    const json_t *instance = require_instance(call);
    if (instance != NULL)
        sim_reply(call, 200, view_of(instance));
}

static void delete_listed(sim_call *call, const json_t *ids)
{
    json_t *operation = sim_operation_start(call, DELETE_SECONDS, false);
    tree_each_member(id, instance, sim_fleet_instances(call->fleet)) {
        bool is_named = tree_contains(ids, id) || tree_contains(ids, "*");
        if (is_named && !tree_is(instance, "state", "Deleting"))
            sim_fleet_doom(call->cloud, call->fleet, operation, instance);
    }
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, 202, NULL);
}

void sim_delete_instance(sim_call *call)
{
    if (find_instance(call) == NULL)
        sim_reply(call, 204, NULL);
    else if (sim_fleet_is_vm(call->fleet))
        sim_delete_vm(call);
    else
        delete_listed(call, arena_tree(call->memory, json_pack("[s]", call->member)));
}

void sim_delete_instances(sim_call *call)
{
    if (sim_require_set(call))
        delete_listed(call, tree_get(call->body, "instanceIds"));
}

static void simulate_eviction(sim_call *call, json_t *instance)
{
    if (!tree_is(sim_profile_of(sim_fleet_resource(call->fleet)), "priority", "Spot")) {
        sim_refuse(call, 409, "OperationNotAllowed", "Only a Spot instance can be evicted.");
        return;
    }
    sim_fleet_evict(call->cloud, call->fleet, instance);
    sim_reply(call, 204, NULL);
}

void sim_act_on_instance(sim_call *call)
{
    json_t *instance = require_instance(call);
    const char *action = sim_lower(call->memory, strrchr(call->path, '/') + 1);
    if (instance == NULL)
        return;
    if (g_str_equal(action, "simulateeviction")) {
        simulate_eviction(call, instance);
        return;
    }
    const char *power = g_str_equal(action, "poweroff") ? "stopped" : "deallocated";
    sim_fleet_set_power(call->cloud, call->fleet, instance,
                        g_str_equal(action, "start") ? "running" : power);
    sim_operation_start(call, POWER_SECONDS, false);
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, 202, NULL);
}
