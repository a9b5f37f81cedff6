/* The resources around a virtual machine: disks, interfaces, public addresses and availability
 * sets. None can be deleted while it is in use, and each outlives its virtual machine unless it has
 * the deleteOption Delete. Requests about them finish at once. */
#include <string.h>

#include "providers/azure/sim/state.h"

#define INTERFACES "properties.networkProfile.networkInterfaces"
#define ADDRESSES "properties.ipConfigurations"
#define MEMBERS "properties.virtualMachines"

json_t *sim_part_find(const sim_azure *cloud, const char *id)
{
    g_autofree char *key = g_ascii_strdown(nonempty_or(id, ""), -1);
    return json_object_get(cloud->parts, key);
}

/* `part` may be NULL, for a reference that leads nowhere. */
static void keep(sim_azure *cloud, json_t *part, bool exists)
{
    if (part == NULL)
        return;
    g_autofree char *key = g_ascii_strdown(tree_string(part, "id"), -1);
    g_autofree char *stored = g_strconcat("azure/part", key, NULL);
    world_save(cloud->shared, stored, exists ? part : NULL);
    if (exists)
        json_object_set(cloud->parts, key, part);
    else
        json_object_del(cloud->parts, key);
}

static json_t *new_part(sim_call *call, const char *type, const char *name, const json_t *body)
{
    json_t *part = arena_tree(call->memory, body != NULL ? tree_copy(body) : json_object());
    tree_set(part, "id",
             json_sprintf("/subscriptions/%s/resourceGroups/%s/providers/%s/%s", call->subscription,
                          call->group, type, name));
    tree_set_string(part, "name", name);
    tree_set_string(part, "type", type);
    tree_set_string(part, STATE, "Succeeded");
    return part;
}

static json_t *new_address(const char *network, const char *seed)
{
    guint hash = g_str_hash(seed);
    return json_sprintf("%s.%u.%u", network, hash / 251 % 256, 4 + hash % 251);
}

static bool is_in_use(const json_t *part)
{
    return tree_get(part, "managedBy") != NULL ||
           tree_get(part, "properties.virtualMachine") != NULL ||
           tree_get(part, "properties.ipConfiguration") != NULL ||
           json_array_size(tree_get(part, MEMBERS)) > 0;
}

static json_t *public_address_of(const sim_azure *cloud, const json_t *configuration)
{
    return sim_part_find(cloud, tree_string(configuration, "properties.publicIPAddress.id"));
}

/* Gives a new interface or public address its addresses, and stores it. */
static void add_part(sim_call *call, json_t *part)
{
    if (g_str_has_suffix(tree_string(part, "type"), "/publicIPAddresses"))
        tree_set(part, "properties.ipAddress", new_address("198.18", tree_string(part, "id")));
    tree_each(each, tree_get(part, ADDRESSES)) {
        json_t *public = public_address_of(call->cloud, each);
        tree_set(each, "id",
                 json_sprintf("%s/ipConfigurations/%s", tree_string(part, "id"),
                              nonempty_or(tree_string(each, "name"), "")));
        tree_set(each, "properties.privateIPAddress", new_address("10.1", tree_string(each, "id")));
        if (public != NULL)
            tree_set_string(public, "properties.ipConfiguration.id", tree_string(each, "id"));
        keep(call->cloud, public, true);
    }
    keep(call->cloud, part, true);
}

static void remove_part(sim_azure *cloud, json_t *part)
{
    tree_each(each, tree_get(part, ADDRESSES)) {
        json_t *public = public_address_of(cloud, each);
        if (public != NULL)
            tree_set(public, "properties.ipConfiguration", NULL);
        keep(cloud, public, !tree_is(public, "properties.deleteOption", "Delete"));
    }
    keep(cloud, part, false);
}

/* Requests */

void sim_get_part(sim_call *call)
{
    json_t *part = sim_part_find(call->cloud, call->path);
    if (part != NULL)
        sim_reply(call, 200, json_incref(part));
    else
        sim_refuse(call, 404, "ResourceNotFound", "There is no resource named %s.", call->name);
}

void sim_write_part(sim_call *call)
{
    if (tree_string(call->body, "location") == NULL) {
        sim_refuse_parameter(call, "location");
        return;
    }
    if (sim_part_find(call->cloud, call->path) == NULL)
        add_part(call, new_part(call, call->member, call->name, call->body));
    sim_get_part(call);
}

void sim_delete_part(sim_call *call)
{
    json_t *part = sim_part_find(call->cloud, call->path);
    if (is_in_use(part)) {
        sim_refuse(call, 409, "OperationNotAllowed", "%s is in use.", call->name);
        return;
    }
    sim_reply(call, part != NULL ? 200 : 204, NULL);
    remove_part(call->cloud, part);
}

/* A virtual machine's parts */

static json_t *disks_of(const json_t *vm)
{
    json_t *disks = json_array();
    json_array_append(disks, tree_get(vm, "properties.storageProfile.osDisk"));
    json_array_extend(disks, tree_get(vm, "properties.storageProfile.dataDisks"));
    return disks;
}

static json_t *new_disk(sim_call *call, const json_t *disk)
{
    const char *name =
        nonempty_or(tree_string(disk, "name"), arena_printf(call->memory, "%s_disk%d", call->member,
                                                            (int)tree_int(disk, "lun", -1) + 2));
    return new_part(call, "Microsoft.Compute/disks", name, NULL);
}

bool sim_parts_are_free(sim_call *call, const json_t *vm)
{
    tree_each(link, tree_get(vm, INTERFACES)) {
        const json_t *interface = sim_part_find(call->cloud, tree_string(link, "id"));
        if (interface == NULL || is_in_use(interface))
            return sim_refuse(call, 400, "InvalidResourceReference",
                              "An interface is missing or in use.");
    }
    tree_each(disk, arena_tree(call->memory, disks_of(vm))) {
        if (!tree_is(disk, "createOption", "Attach") &&
            sim_part_find(call->cloud, tree_string(new_disk(call, disk), "id")) != NULL)
            return sim_refuse(call, 409, "ConflictingUserInput",
                              "A disk of that name exists already.");
    }
    return true;
}

void sim_parts_attach_disks(sim_call *call, json_t *vm)
{
    tree_each(disk, arena_tree(call->memory, disks_of(vm))) {
        if (tree_get(disk, "diffDiskSettings") != NULL)
            continue;
        json_t *part = sim_part_find(call->cloud, tree_string(disk, "managedDisk.id"));
        part = part != NULL ? part : new_disk(call, disk);
        tree_set_string(part, "managedBy", tree_string(vm, "id"));
        keep(call->cloud, part, true);
        tree_set_string(disk, "name", tree_string(part, "name"));
        tree_set_string(disk, "managedDisk.id", tree_string(part, "id"));
        if (tree_get(disk, "deleteOption") == NULL)
            tree_set_string(disk, "deleteOption", "Detach");
    }
}

/* Compute ends the name of what it makes for a virtual machine with a suffix of its own. */
static json_t *part_from(sim_call *call, const char *type, const json_t *configuration)
{
    const char *name =
        arena_printf(call->memory, "%s-%.8s", nonempty_or(tree_string(configuration, "name"), ""),
                     sim_uuid(call->memory, call->id));
    return new_part(call, type, name, configuration);
}

static json_t *link_to_new_interface(sim_call *call, const json_t *configuration)
{
    json_t *interface = part_from(call, "Microsoft.Network/networkInterfaces", configuration);
    tree_each(each, tree_get(interface, ADDRESSES)) {
        const char *path = "properties.publicIPAddressConfiguration";
        if (tree_get(each, path) == NULL)
            continue;
        json_t *public =
            part_from(call, "Microsoft.Network/publicIPAddresses", tree_get(each, path));
        add_part(call, public);
        tree_set_string(each, "properties.publicIPAddress.id", tree_string(public, "id"));
        tree_set(each, path, NULL);
    }
    add_part(call, interface);
    return json_pack("{ss s{sb ss*}}", "id", tree_string(interface, "id"), "properties", "primary",
                     tree_bool(interface, "properties.primary"), "deleteOption",
                     tree_string(interface, "properties.deleteOption"));
}

void sim_parts_attach(sim_call *call, json_t *vm)
{
    sim_parts_attach_disks(call, vm);
    tree_each(configuration,
              tree_get(vm, "properties.networkProfile.networkInterfaceConfigurations"))
        json_array_append_new(tree_ensure_array(vm, INTERFACES),
                              link_to_new_interface(call, configuration));
    tree_each(link, tree_get(vm, INTERFACES)) {
        json_t *interface = sim_part_find(call->cloud, tree_string(link, "id"));
        tree_set_string(interface, "properties.virtualMachine.id", tree_string(vm, "id"));
        keep(call->cloud, interface, true);
    }
    json_t *set = sim_part_find(call->cloud, tree_string(vm, "properties.availabilitySet.id"));
    g_autofree char *upper =
        g_ascii_strup(tree_string(vm, "id"), -1); /* As Azure spells it there. */
    if (set != NULL)
        json_array_append_new(tree_ensure_array(set, MEMBERS), json_pack("{ss}", "id", upper));
    keep(call->cloud, set, true);
}

static void detach(sim_azure *cloud, const char *id, const char *user_path, bool deletes)
{
    json_t *part = sim_part_find(cloud, id);
    if (part == NULL)
        return;
    tree_set(part, user_path, NULL);
    if (deletes)
        remove_part(cloud, part);
    else
        keep(cloud, part, true);
}

void sim_parts_detach(sim_azure *cloud, const json_t *vm)
{
    json_auto_t *disks = disks_of(vm);
    tree_each(disk, disks)
        detach(cloud, tree_string(disk, "managedDisk.id"), "managedBy",
               tree_is(disk, "deleteOption", "Delete"));
    tree_each(link, tree_get(vm, INTERFACES))
        detach(cloud, tree_string(link, "id"), "properties.virtualMachine",
               tree_is(link, "properties.deleteOption", "Delete"));
    json_t *set = sim_part_find(cloud, tree_string(vm, "properties.availabilitySet.id"));
    json_t *members = set != NULL ? tree_ensure_array(set, MEMBERS) : NULL;
    for (size_t i = json_array_size(members); i-- > 0;) {
        if (g_ascii_strcasecmp(nonempty_or(tree_string(json_array_get(members, i), "id"), ""),
                               tree_string(vm, "id")) == 0)
            json_array_remove(members, i);
    }
    keep(cloud, set, true);
}
