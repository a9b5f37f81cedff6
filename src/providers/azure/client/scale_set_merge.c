#include "providers/azure/client/scale_set_merge.h"

#include <string.h>

#define IDENTITIES "identity.userAssignedIdentities"
#define SSH OS_PROFILE ".linuxConfiguration.ssh"

/* These names have a slash, so no extension, whose part has the extension's name, can clash with
 * them. */
#define PART_KEY "login/key"
#define PART_SYSTEM_IDENTITY "identity/system"

/* Azure keeps what a PUT leaves out, so a feature has to be switched off. */
static const struct {
    const char *path, *off;
} features[] = {
    {ULTRA_SSD, "false"},
    {PROFILE ".billingProfile.maxPrice", "-1"},
    {PROFILE ".securityProfile.encryptionAtHost", "false"},
    {PROFILE ".scheduledEventsProfile.terminateNotificationProfile.enable", "false"},
};

typedef struct {
    arena *memory;
    json_t *model;
    const json_t *actual, *own_parts;
} merge;

/* Parts */

static const char *feature_part(arena *memory, const char *path)
{
    return arena_printf(memory, "feature/%s", strrchr(path, '.') + 1);
}

static const char *disk_part(arena *memory, const json_t *disk)
{
    return arena_printf(memory, "disk/%d", (int)tree_int(disk, "lun", 0));
}

static const char *interface_part(arena *memory, size_t index)
{
    return arena_printf(memory, "interface/%zu", index);
}

static const char *identity_part(arena *memory, const char *id)
{
    return arena_text(memory, g_ascii_strdown(id, -1));
}

static bool has_system_identity(const json_t *body)
{
    return strstr(nonempty_or(tree_string(body, "identity.type"), ""), "SystemAssigned") != NULL;
}

static json_t *first_key(const json_t *body)
{
    return json_array_get(tree_get(body, SSH ".publicKeys"), 0);
}

static void add_part(json_t *parts, const char *name)
{
    json_object_set_new(parts, name, json_string(""));
}

json_t *scale_set_parts(arena *memory, const json_t *body)
{
    json_t *parts = arena_tree(memory, json_object());
    tree_each(extension, tree_get(body, EXTENSIONS))
        add_part(parts, tree_string(extension, "name"));
    tree_each(disk, tree_get(body, DATA_DISKS))
        add_part(parts, disk_part(memory, disk));
    for (size_t i = 0; i < json_array_size(tree_get(body, INTERFACES)); i++)
        add_part(parts, interface_part(memory, i));
    tree_each_member(id, value, tree_get(body, IDENTITIES))
        add_part(parts, identity_part(memory, id));
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        if (tree_get(body, features[i].path) != NULL)
            add_part(parts, feature_part(memory, features[i].path));
    }
    if (has_system_identity(body))
        add_part(parts, PART_SYSTEM_IDENTITY);
    if (tree_get(first_key(body), "keyData") != NULL)
        add_part(parts, PART_KEY);
    return parts;
}

void scale_set_upgrade_parts(arena *memory, json_t *own_parts, const json_t *resource)
{
    if (json_object_get(own_parts, interface_part(memory, 0)) != NULL)
        return;
    tree_each_member(name, value, scale_set_parts(memory, resource)) {
        if (strchr(name, '/') != NULL)
            add_part(own_parts, name);
    }
}

static bool is_ours(const merge *m, const char *part)
{
    return json_object_get(m->own_parts, part) != NULL;
}

/* Network */

/* The cloud provider puts a set's instances behind the load balancers of Services. */
static void add_backend_pools(json_t *address, const json_t *wanted)
{
    const char *path = "properties.loadBalancerBackendAddressPools";
    tree_each(pool, tree_get(wanted, path)) {
        bool is_listed = false;
        tree_each(other, tree_get(address, path))
            is_listed |= azure_is_same_name(tree_string(other, "id"), tree_string(pool, "id"));
        if (!is_listed)
            json_array_append(tree_ensure_array(address, path), pool);
    }
}

static json_t *addresses_of(arena *memory, const json_t *interface, bool ipv6)
{
    json_t *found = arena_tree(memory, json_array());
    tree_each(address, tree_get(interface, ADDRESSES)) {
        if (azure_is_ipv6(address) == ipv6)
            json_array_append(found, address);
    }
    return found;
}

/* Azure wants the addresses of one interface to differ in name, and to share security groups. */
static json_t *added_address(const json_t *wanted, const json_t *first, size_t index)
{
    const char *groups = "properties.applicationSecurityGroups";
    json_t *address = tree_copy(wanted);
    tree_set(address, groups, tree_copy(tree_get(first, groups)));
    if (index > 0 && tree_string(first, "name") != NULL && !tree_is(first, "name", "ipConfig0"))
        tree_set(address, "name", json_sprintf("%s-%zu", tree_string(first, "name"), index));
    return address;
}

/* Only the subnet, the number of IPv4 addresses and acceleration are drover's to change. */
static json_t *merged_interface(arena *memory, const json_t *wanted, const json_t *actual)
{
    const char *accelerated = "properties.enableAcceleratedNetworking";
    const json_t *asked[] = {addresses_of(memory, wanted, false),
                             addresses_of(memory, wanted, true)};
    const json_t *found[] = {addresses_of(memory, actual, false),
                             addresses_of(memory, actual, true)};
    json_t *subnet = tree_get(json_array_get(asked[0], 0), "properties.subnet");
    json_t *interface = tree_copy(actual), *addresses = json_array();
    for (size_t v6 = 0; v6 <= 1; v6++) {
        for (size_t i = 0; i < MAX(json_array_size(asked[v6]), v6 * json_array_size(found[v6]));
             i++) {
            json_t *address = tree_copy(json_array_get(found[v6], i));
            if (address == NULL)
                address =
                    added_address(json_array_get(asked[v6], i), json_array_get(found[0], 0), i);
            tree_set(address, "properties.subnet", json_incref(subnet));
            add_backend_pools(address, json_array_get(asked[v6], i));
            json_array_append_new(addresses, address);
        }
    }
    tree_set(interface, ADDRESSES, addresses);
    tree_set(interface, accelerated, json_incref(tree_get(wanted, accelerated)));
    return interface;
}

static void merge_interfaces(const merge *m)
{
    json_t *all = tree_ensure_array(m->model, INTERFACES);
    size_t wanted = json_array_size(all), index = 0;
    tree_each(actual, tree_get(m->actual, INTERFACES)) {
        if (index < wanted)
            json_array_set_new(all, index,
                               merged_interface(m->memory, json_array_get(all, index), actual));
        else if (!is_ours(m, interface_part(m->memory, index)))
            json_array_append(all, actual);
        index++;
    }
}

/* The rest */

static void merge_extensions(const merge *m)
{
    tree_each(extension, tree_get(m->actual, EXTENSIONS)) {
        json_t *all = tree_ensure_array(m->model, EXTENSIONS);
        if (!is_ours(m, tree_string(extension, "name")))
            json_array_append(all, extension);
    }
}

/* Azure can refuse the disk names and the caching that the model has. They are corrected only here,
 * as a change to the model's digest would replace every instance. */
static void merge_disks(const merge *m)
{
    vm_correct_caching(tree_unshare(m->model, PROFILE ".storageProfile.osDisk"));
    tree_each(disk, tree_get(m->model, DATA_DISKS)) {
        tree_set(disk, "name", NULL);
        tree_each(actual, tree_get(m->actual, DATA_DISKS)) {
            if (tree_equal(tree_get(actual, "lun"), tree_get(disk, "lun")))
                tree_set_string(disk, "name", tree_string(actual, "name"));
        }
    }
    tree_each(disk, tree_get(m->actual, DATA_DISKS)) {
        json_t *all = tree_ensure_array(m->model, DATA_DISKS);
        if (!is_ours(m, disk_part(m->memory, disk)))
            json_array_append(all, disk);
    }
}

static void merge_identities(const merge *m)
{
    static const char *const types[2][2] = {{"None", "UserAssigned"},
                                            {"SystemAssigned", "SystemAssigned, UserAssigned"}};
    tree_each_member(id, value, tree_get(m->actual, IDENTITIES)) {
        if (!is_ours(m, identity_part(m->memory, id)))
            json_object_set_new(tree_ensure_object(m->model, IDENTITIES), id, json_object());
    }
    bool system = has_system_identity(m->model) ||
                  (has_system_identity(m->actual) && !is_ours(m, PART_SYSTEM_IDENTITY));
    if (tree_get(m->actual, "identity") != NULL)
        tree_set_string(m->model, "identity.type",
                        types[system][tree_get(m->model, IDENTITIES) != NULL]);
}

/* Azure cannot change the user or the prefix of host names. */
static void merge_login(const merge *m)
{
    const char *user = tree_string(m->actual, OS_PROFILE ".adminUsername");
    if (user == NULL)
        return;
    tree_set_string(m->model, OS_PROFILE ".adminUsername", user);
    tree_set_string(m->model, OS_PROFILE ".computerNamePrefix",
                    tree_string(m->actual, OS_PROFILE ".computerNamePrefix"));
    if (!is_ours(m, PART_KEY))
        tree_set(m->model, OS_PROFILE ".linuxConfiguration",
                 tree_copy(tree_get(m->actual, OS_PROFILE ".linuxConfiguration")));
    else if (first_key(m->model) != NULL)
        tree_set(first_key(m->model), "path", json_sprintf("/home/%s/.ssh/authorized_keys", user));
}

void scale_set_merge(arena *memory, json_t *model, const json_t *resource, const json_t *own_parts)
{
    merge m = {.memory = memory, .model = model, .actual = resource, .own_parts = own_parts};
    merge_interfaces(&m);
    merge_extensions(&m);
    merge_disks(&m);
    merge_identities(&m);
    merge_login(&m);
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        const char *path = features[i].path;
        if (tree_get(model, path) == NULL && tree_get(resource, path) != NULL &&
            is_ours(&m, feature_part(memory, path)))
            tree_set(model, path, json_loads(features[i].off, JSON_DECODE_ANY, NULL));
    }
    /* Azure refuses to turn a Spot set into a regular one. That is better than going on making Spot
     * instances for a spec that asks for none. */
    if (tree_is(resource, PROFILE ".priority", "Spot") &&
        tree_get(model, PROFILE ".priority") == NULL)
        tree_set_string(model, PROFILE ".priority", "Regular");
}

/* Imported sets */

static void add_missing(json_t *object, const json_t *others)
{
    tree_each_member(key, value, others) {
        if (json_object_get(object, key) == NULL)
            json_object_set(object, key, value);
        else if (json_is_object(value))
            add_missing(tree_unshare_member(object, key), value);
    }
}

void scale_set_keep_settings(json_t *model, const json_t *resource)
{
    static const char *const not_copied[] = {
        "id",
        "name",
        "type",
        "etag",
        "tags",
        "identity",
        "sku.capacity",
        "properties.provisioningState",
        "properties.uniqueId",
        "properties.timeCreated",
        PROFILE ".timeCreated",
        OS_PROFILE ".requireGuestProvisionSignal",
        IMAGE,
    };
    static const char *const of_the_set[] = {
        "properties.singlePlacementGroup",  "properties.overprovision",
        "properties.upgradePolicy",         PROFILE ".networkProfile.networkApiVersion",
        OS_PROFILE ".windowsConfiguration",
    };
    json_auto_t *settings = tree_copy(resource);
    for (size_t i = 0; i < G_N_ELEMENTS(not_copied); i++)
        tree_set(settings, not_copied[i], NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(of_the_set); i++)
        tree_set(model, of_the_set[i], NULL);
    add_missing(model, settings);
}
