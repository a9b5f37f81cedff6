/* Virtual machines that stand alone. Each is a fleet with one instance. */
#include <string.h>

#include "providers/azure/sim/state.h"

#define OS_PROFILE "properties.osProfile"

enum {
    CREATE_SECONDS = 45,
    UPDATE_SECONDS = 5,
    DELETE_SECONDS = 20,
    EXTENSION_SECONDS = 20,
    LONGEST_NAME = 64,
    LONGEST_WINDOWS_NAME = 15,
};

static const char *id_in(const sim_call *call)
{
    return arena_printf(call->memory,
                        "/subscriptions/%s/resourceGroups/%s/providers/" VM_TYPE "/%s",
                        call->subscription, call->group, call->member);
}

bool sim_find_vm(sim_call *call)
{
    call->fleet = sim_fleet_find(call->cloud, id_in(call));
    return sim_fleet_is_vm(call->fleet);
}

static bool require_vm(sim_call *call)
{
    return sim_find_vm(call) || sim_refuse(call, 404, "ResourceNotFound",
                                           "There is no virtual machine named %s.", call->member);
}

static json_t *instance_of(const json_t *fleet)
{
    return json_object_iter_value(json_object_iter(sim_fleet_instances(fleet)));
}

static bool has_valid_login(sim_call *call, const json_t *vm)
{
    const char *host = tree_string(vm, OS_PROFILE ".computerName");
    bool is_windows = tree_get(vm, OS_PROFILE ".windowsConfiguration") != NULL;
    if (host == NULL || strlen(host) > (is_windows ? LONGEST_WINDOWS_NAME : LONGEST_NAME))
        return sim_refuse_parameter(call, "osProfile.computerName");
    return sim_has_login(tree_get(vm, OS_PROFILE)) || sim_refuse_parameter(call, "adminPassword");
}

static bool has_valid_place(sim_call *call, const json_t *vm)
{
    const char *zone = json_string_value(json_array_get(tree_get(vm, "zones"), 0));
    const char *set = tree_string(vm, "properties.availabilitySet.id");
    if (json_array_size(tree_get(vm, "zones")) > 1)
        return sim_refuse_parameter(call, "zones");
    if (zone != NULL && g_ascii_strtoll(zone, NULL, 10) == call->cloud->faults.restricted_zone)
        return sim_refuse(call, 409, "SkuNotAvailable", "The size is not available in zone %s.",
                          zone);
    if (set != NULL && (zone != NULL || tree_is(vm, "properties.priority", "Spot") ||
                        tree_get(vm, "properties.virtualMachineScaleSet") != NULL))
        return sim_refuse_parameter(call, "availabilitySet");
    return set == NULL || sim_part_find(call->cloud, set) != NULL ||
           sim_refuse(call, 404, "NotFound", "There is no such availability set.");
}

static bool is_valid(sim_call *call, const json_t *vm)
{
    const json_t *network = tree_get(vm, "properties.networkProfile");
    bool makes_interfaces = tree_get(network, "networkInterfaceConfigurations") != NULL;
    if (tree_string(vm, "location") == NULL || strlen(call->member) > LONGEST_NAME)
        return sim_refuse_parameter(call, "location or name");
    if (!g_regex_match_simple("^Standard_", nonempty_or(tree_string(vm, VM_SIZE), ""),
                              G_REGEX_CASELESS, 0))
        return sim_refuse_parameter(call, "vmSize");
    if (makes_interfaces == (tree_get(network, "networkInterfaces") != NULL) ||
        (makes_interfaces && tree_get(network, "networkApiVersion") == NULL))
        return sim_refuse_parameter(call, "networkProfile");
    return sim_has_valid_profile(call, tree_get(vm, "properties"), tree_string(vm, VM_SIZE)) &&
           has_valid_login(call, vm) && has_valid_place(call, vm) && sim_parts_are_free(call, vm);
}

static void fill_in(sim_call *call, json_t *vm)
{
    time_text now = instant_format(loop_now(world_loop(call->cloud->shared)));
    const char *unique =
        sim_uuid(call->memory, arena_printf(call->memory, "%s %s", call->id, now.text));
    if (strstr(nonempty_or(tree_string(vm, "identity.type"), ""), "SystemAssigned") != NULL)
        tree_set_string(vm, "identity.principalId", sim_uuid(call->memory, unique));
    tree_set(vm, OS_PROFILE ".customData", NULL);
    tree_set(vm, OS_PROFILE ".adminPassword", NULL);
    tree_set_string(vm, "properties.vmId", unique);
    tree_set_string(vm, "properties.timeCreated", now.text);
    tree_set_string(vm, STATE, "Creating");
}

void sim_create_vm(sim_call *call)
{
    bool exists = sim_find_vm(call);
    if (!sim_preconditions_hold(call, tree_string(call->fleet, "resource.etag")))
        return;
    if (exists) {
        sim_refuse(call, 409, "PropertyChangeNotAllowed",
                   "osProfile.customData cannot be changed.");
        return;
    }
    call->id = id_in(call);
    call->name = call->member;
    if (!is_valid(call, call->body) || !sim_references_allow(call, call->body, 1) ||
        !sim_quota_allows(call, tree_string(call->body, VM_SIZE), 1))
        return;
    call->fleet = sim_fleet_new(call, VM_TYPE);
    json_t *vm = sim_fleet_resource(call->fleet);
    const char *custom_data = tree_string(call->body, OS_PROFILE ".customData");
    tree_set_string(call->fleet, "customData",
                    custom_data != NULL ? digest_of_text(custom_data).text : NULL);
    world_report_data(call->cloud->shared, tree_string(call->fleet, "customData"), custom_data);
    json_object_update_missing_new(vm, tree_copy(call->body));
    fill_in(call, vm);
    sim_parts_attach(call, vm);
    sim_fleet_touch(call->fleet);
    sim_fleet_resize(call->cloud, call->fleet, sim_operation_start(call, CREATE_SECONDS, false), 1);
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, 201, json_incref(vm));
}

static bool may_update(sim_call *call)
{
    return require_vm(call) &&
           sim_preconditions_hold(call, tree_string(call->fleet, "resource.etag")) &&
           (!tree_is(call->fleet, "resource." STATE, "Deleting") ||
            sim_refuse(call, 409, "OperationNotAllowed", "It is being deleted."));
}

static void start_update(sim_call *call, int seconds)
{
    tree_set_string(sim_fleet_resource(call->fleet), STATE, "Updating");
    sim_fleet_touch(call->fleet);
    sim_operation_start(call, seconds, false);
    sim_fleet_save(call->cloud, call->fleet);
}

/* The tags and the data disks that it is given replace all that it had. */
void sim_update_vm(sim_call *call)
{
    if (!may_update(call))
        return;
    json_t *vm = sim_fleet_resource(call->fleet);
    const char *disks = "properties.storageProfile.dataDisks";
    if (tree_get(call->body, "tags") != NULL && !call->cloud->faults.ignores_tags)
        tree_set(vm, "tags", json_incref(tree_get(call->body, "tags")));
    if (tree_get(call->body, disks) != NULL) {
        tree_set(vm, disks, tree_copy(tree_get(call->body, disks)));
        sim_parts_attach_disks(call, vm);
    }
    start_update(call, UPDATE_SECONDS);
    sim_reply(call, 200, json_incref(vm));
}

void sim_delete_vm(sim_call *call)
{
    tree_set_string(sim_fleet_resource(call->fleet), STATE, "Deleting");
    sim_fleet_doom(call->cloud, call->fleet, sim_operation_start(call, DELETE_SECONDS, true),
                   instance_of(call->fleet));
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, 202, NULL);
}

/* Extensions */

void sim_write_extension(sim_call *call)
{
    if (!may_update(call))
        return;
    json_t *vm = sim_fleet_resource(call->fleet);
    if (json_is_false(tree_get(vm, OS_PROFILE ".allowExtensionOperations")) ||
        !tree_is(instance_of(call->fleet), "power", "running")) {
        sim_refuse(call, 409, "OperationNotAllowed",
                   "Extensions cannot be changed on this machine.");
        return;
    }
    if (tree_string(call->body, "location") == NULL) {
        sim_refuse_parameter(call, "location");
        return;
    }
    json_t *all = tree_ensure_array(vm, "resources"),
           *extension = tree_find(all, "name", call->name);
    int status = extension != NULL ? 200 : 201;
    if (extension == NULL)
        json_array_append_new(all,
                              extension = json_pack("{ss ss ss}", "name", call->name, "id",
                                                    call->path, "type", VM_TYPE "/extensions"));
    json_object_update_new(extension, tree_copy(call->body));
    tree_set(extension, "properties.protectedSettings", NULL);
    tree_set_string(extension, STATE, "Creating");
    start_update(call, EXTENSION_SECONDS);
    sim_reply(call, status, tree_copy(extension));
}

void sim_get_extension(sim_call *call)
{
    if (!require_vm(call))
        return;
    const json_t *extension =
        tree_find(tree_get(call->fleet, "resource.resources"), "name", call->name);
    if (extension != NULL)
        sim_reply(call, 200, tree_copy(extension));
    else
        sim_refuse(call, 404, "ResourceNotFound", "There is no such extension.");
}

void sim_finish_extensions(json_t *fleet, bool fails)
{
    tree_each(extension, tree_get(fleet, "resource.resources")) {
        if (tree_is(extension, STATE, "Creating"))
            tree_set_string(extension, STATE, fails ? "Failed" : "Succeeded");
    }
}
