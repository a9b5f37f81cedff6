#include <string.h>

#include "base/patch.h"
#include "providers/azure/sim/state.h"

#define SET_TYPE "Microsoft.Compute/virtualMachineScaleSets"
#define OS_PROFILE PROFILE ".osProfile"

enum {
    LAUNCH_SECONDS = 45,
    UPDATE_SECONDS = 5,
    DELETE_SECONDS = 30,
    LARGEST_SET = 1000,
    LONGEST_CUSTOM_DATA = 87380,
};

bool sim_require_set(sim_call *call)
{
    return call->fleet != NULL ||
           sim_refuse(call, 404, "ResourceNotFound", "There is no scale set named %s.", call->name);
}

void sim_get_set(sim_call *call)
{
    if (sim_require_set(call) && sim_spend(call, "/GetVMScaleSet", call->id, 1))
        sim_reply(call, 200, json_incref(sim_fleet_resource(call->fleet)));
}

void sim_list_sets(sim_call *call)
{
    sim_reply_list(call, sim_fleets_below(call->cloud, call->path));
}

bool sim_refuse_parameter(sim_call *call, const char *path)
{
    return sim_refuse(call, 400, "InvalidParameter", "%s is missing or not valid.", path);
}

bool sim_has_login(const json_t *os_profile)
{
    const json_t *keys = tree_get(os_profile, "linuxConfiguration.ssh.publicKeys");
    const char *key = tree_string(json_array_get(keys, 0), "keyData");
    return (key != NULL && g_str_has_prefix(key, "ssh-")) ||
           tree_string(os_profile, "adminPassword") != NULL;
}

bool sim_has_valid_profile(sim_call *call, const json_t *profile, const char *size)
{
    const json_t *storage = tree_get(profile, "storageProfile");
    if (json_string_length(tree_get(profile, "osProfile.customData")) > LONGEST_CUSTOM_DATA)
        return sim_refuse_parameter(call, "customData");
    if (json_object_size(tree_get(storage, "imageReference")) == 0)
        return sim_refuse_parameter(call, "imageReference");
    if (tree_get(storage, "osDisk.diffDiskSettings") != NULL &&
        !tree_is(storage, "osDisk.caching", "ReadOnly"))
        return sim_refuse_parameter(call, "osDisk.caching");

    /* The Cluster API project's images are of Hyper-V generation 1. */
    const char *image = tree_string(storage, "imageReference.communityGalleryImageId");
    if (image != NULL && strstr(image, "/ClusterAPI-") != NULL &&
        (!sim_boots_generation_1(size) ||
         tree_is(profile, "securityProfile.securityType", "TrustedLaunch")))
        return sim_refuse(call, 400, "BadRequest", "This needs an image of Hyper-V generation 2.");
    return true;
}

static bool is_valid(sim_call *call, const json_t *set)
{
    static const char *const names[] = {"location", "sku.name", OS_PROFILE ".computerNamePrefix",
                                        OS_PROFILE ".adminUsername"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (tree_string(set, names[i]) == NULL)
            return sim_refuse_parameter(call, names[i]);
    }
    gint64 capacity = tree_int(set, "sku.capacity", -1);
    if (g_ascii_strncasecmp(tree_string(set, "sku.name"), "Standard_", strlen("Standard_")) != 0)
        return sim_refuse_parameter(call, "sku.name");
    if (capacity < 0 || capacity > LARGEST_SET)
        return sim_refuse_parameter(call, "sku.capacity");
    if (json_array_size(tree_get(set, PROFILE ".networkProfile.networkInterfaceConfigurations")) ==
        0)
        return sim_refuse_parameter(call, "networkInterfaceConfigurations");
    if (tree_is(set, "properties.orchestrationMode", "Flexible") &&
        tree_get(set, "properties.platformFaultDomainCount") == NULL)
        return sim_refuse_parameter(call, "platformFaultDomainCount");
    return call->fleet != NULL || sim_has_login(tree_get(set, OS_PROFILE)) ||
           sim_refuse_parameter(call, "adminPassword");
}

static bool has_valid_parts(sim_call *call, const json_t *set)
{
    const char *identity = tree_string(set, "identity.type");
    tree_each(disk, tree_get(call->body, PROFILE ".storageProfile.dataDisks")) {
        if (tree_get(disk, "name") != NULL)
            return sim_refuse_parameter(call, "dataDisk.name");
    }
    if (tree_is(set, "properties.orchestrationMode", "Flexible") && identity != NULL &&
        strstr(identity, "SystemAssigned") != NULL)
        return sim_refuse_parameter(call, "identity.type");
    return sim_has_valid_profile(call, tree_get(set, PROFILE), tree_string(set, "sku.name"));
}

static bool may_change(sim_call *call, const json_t *before, const json_t *after)
{
    static const char *const fixed[] = {
        "location",
        "properties.orchestrationMode",
        "properties.platformFaultDomainCount",
        PROFILE ".priority",
        PROFILE ".storageProfile.osDisk.managedDisk.storageAccountType",
        OS_PROFILE ".adminUsername",
        OS_PROFILE ".computerNamePrefix",
    };
    if (tree_is(before, STATE, "Deleting"))
        return sim_refuse(call, 409, "OperationNotAllowed", "The scale set is being deleted.");
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (!tree_equal(tree_get(before, fixed[i]), tree_get(after, fixed[i])))
            return sim_refuse(call, 409, "PropertyChangeNotAllowed", "%s cannot be changed.",
                              fixed[i]);
    }
    return true;
}

/* Like a PATCH, a PUT keeps what it leaves out. */
static json_t *merged(sim_call *call)
{
    static const char *const replaced[] = {"tags", "identity",
                                           PROFILE ".storageProfile.imageReference"};
    static const char *const ignored[] = {"id", "name", "type", "etag", STATE};
    json_t *set = call->fleet != NULL
                      ? tree_copy(sim_fleet_resource(call->fleet))
                      : json_pack("{ss ss ss s{ss}}", "name", call->name, "id", call->id, "type",
                                  SET_TYPE, "properties", "orchestrationMode", "Uniform");
    for (size_t i = 0; i < G_N_ELEMENTS(replaced); i++) {
        if (tree_get(call->body, replaced[i]) != NULL)
            tree_set(set, replaced[i], NULL);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        tree_set(call->body, ignored[i], NULL);
    patch_apply(set, call->body);
    return arena_tree(call->memory, set);
}

/* Azure never returns custom data, passwords or protected settings. Returns the digest of the
 * custom data. */
static const char *take_secrets(sim_call *call, json_t *set)
{
    const char *data = tree_string(set, OS_PROFILE ".customData");
    char *digest = data != NULL ? g_strdup(digest_of_text(data).text) : NULL;
    world_report_data(call->cloud->shared, digest, data);
    tree_set(set, OS_PROFILE ".customData", NULL);
    tree_set(set, OS_PROFILE ".adminPassword", NULL);
    tree_each(extension, tree_get(set, PROFILE ".extensionProfile.extensions"))
        tree_set(extension, "properties.protectedSettings", NULL);
    return digest != NULL ? arena_text(call->memory, digest)
                          : tree_string(call->fleet, "customData");
}

static void fill_in(sim_call *call, json_t *set)
{
    const char *identity = tree_string(set, "identity.type");
    const char *unique = sim_uuid(call->memory, tree_string(set, "id"));
    if (identity != NULL && strstr(identity, "SystemAssigned") != NULL)
        tree_set_string(set, "identity.principalId", sim_uuid(call->memory, unique));
    if (g_strcmp0(identity, "None") == 0)
        tree_set(set, "identity", NULL);
    tree_set_string(set, "sku.tier", "Standard");
    tree_set_string(set, "properties.uniqueId", unique);
    if (call->fleet == NULL)
        tree_set_string(set, "properties.timeCreated",
                        instant_format(loop_now(world_loop(call->cloud->shared))).text);
}

static void store_set(json_t *fleet, json_t *set, const char *custom_data)
{
    const json_t *before = sim_fleet_resource(fleet);
    bool new_model = !tree_equal(tree_get(before, PROFILE), tree_get(set, PROFILE)) ||
                     !tree_is(before, "sku.name", tree_string(set, "sku.name")) ||
                     g_strcmp0(custom_data, tree_string(fleet, "customData")) != 0;
    bool changes = new_model || !tree_equal(before, set);
    tree_set(fleet, "revision", json_integer(tree_int(fleet, "revision", 0) + new_model));
    tree_set_string(fleet, "customData", custom_data);
    tree_set(fleet, "resource", json_incref(set));
    if (changes)
        sim_fleet_touch(fleet);
}

void sim_write_set(sim_call *call)
{
    const json_t *before = sim_fleet_resource(call->fleet);
    if (g_str_equal(call->request->method, "PATCH") && !sim_require_set(call))
        return;
    if (before != NULL && call->cloud->faults.ignores_tags)
        tree_set(call->body, "tags", NULL);
    json_t *set = merged(call);
    if (!sim_preconditions_hold(call, tree_string(before, "etag")) || !is_valid(call, set) ||
        !has_valid_parts(call, set) || (before != NULL && !may_change(call, before, set)) ||
        !sim_references_allow(call, set, tree_int(set, "sku.capacity", 0)) ||
        !sim_quota_allows(call, tree_string(set, "sku.name"), tree_int(set, "sku.capacity", 0)) ||
        !sim_spend(call, "/CreateVMScaleSet", call->id, 1))
        return;

    const char *custom_data = take_secrets(call, set);
    bool is_new = call->fleet == NULL;
    fill_in(call, set);
    if (is_new)
        call->fleet = sim_fleet_new(call, SET_TYPE);
    store_set(call->fleet, set, custom_data);
    tree_set_string(set, STATE, is_new ? "Creating" : "Updating");

    gint64 capacity = tree_int(set, "sku.capacity", 0);
    bool resizes = is_new || tree_get(call->body, "sku.capacity") != NULL;
    json_t *operation = sim_operation_start(call, resizes ? LAUNCH_SECONDS : UPDATE_SECONDS, false);
    if (resizes)
        sim_fleet_resize(call->cloud, call->fleet, operation, capacity);
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, is_new ? 201 : 200, json_incref(set));
}

void sim_delete_set(sim_call *call)
{
    if (call->fleet == NULL) {
        sim_reply(call, 204, NULL);
        return;
    }
    tree_set_string(sim_fleet_resource(call->fleet), STATE, "Deleting");
    sim_operation_start(call, DELETE_SECONDS, true);
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, 202, NULL);
}

void sim_write_autoscale_setting(sim_call *call)
{
    const char *key = sim_lower(call->memory, call->path);
    if (tree_get(call->body, "properties.profiles") == NULL) {
        sim_refuse_parameter(call, "profiles");
        return;
    }
    tree_set_string(call->body, "id", call->path);
    tree_set_string(call->body, "name", call->name);
    json_object_set(call->cloud->autoscale, key, call->body);
    world_save(call->cloud->shared, arena_printf(call->memory, "azure/autoscale%s", key),
               call->body);
    sim_reply(call, 200, json_incref(call->body));
}

void sim_list_autoscale_settings(sim_call *call)
{
    json_t *found = json_array();
    tree_each_member(key, setting, call->cloud->autoscale) {
        if (g_str_has_prefix(key, sim_lower(call->memory, call->path)))
            json_array_append(found, setting);
    }
    sim_reply_list(call, found);
}
