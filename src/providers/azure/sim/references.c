/* Images and subnets, which exist unless they have "missing" in their IDs, and the caller's
 * permissions. An image with "arm64" in its ID is for Arm. */
#include <string.h>

#include "providers/azure/sim/state.h"

enum {
    USUAL_PREFIX_LENGTH = 16,
    RESERVED_ADDRESSES = 5,
};

static bool is_missing(const char *id)
{
    return id != NULL && strstr(id, "missing") != NULL;
}

static bool require_resource(sim_call *call)
{
    return !is_missing(call->path) ||
           sim_refuse(call, 404, is_missing(call->group) ? "ResourceGroupNotFound" : "NotFound",
                      "%s was not found.", call->path);
}

/* What a community gallery holds has no ID of its own. */
void sim_get_image(sim_call *call)
{
    if (!require_resource(call))
        return;
    const char *public = strcasestr(call->path, "/communityGalleries/");
    json_t *image = json_pack("{ss ss s{}}", "name", strrchr(call->path, '/') + 1, "location",
                              "anywhere", "properties");
    tree_set_string(image, public != NULL ? "identifier.uniqueId" : "id",
                    public != NULL ? public : call->path);
    bool in_gallery = strcasestr(call->path, "galleries/") != NULL;
    if (in_gallery != (strcasestr(call->path, "/versions/") != NULL))
        tree_set_string(image, "properties.architecture",
                        strstr(call->path, "arm64") != NULL ? "Arm64" : "x64");
    sim_reply(call, 200, image);
}

static const char *subnet_of(const json_t *resource)
{
    const json_t *interface = json_array_get(
        tree_get(sim_profile_of(resource), "networkProfile.networkInterfaceConfigurations"), 0);
    const json_t *address = json_array_get(tree_get(interface, "properties.ipConfigurations"), 0);
    return address != NULL ? tree_string(address, "properties.subnet.id")
                           : tree_string(resource, "properties.vnetSubnetID");
}

/* Each instance takes one address, in its fleet's first subnet. */
static json_t *users_of(sim_call *call, const char *subnet)
{
    json_t *users = arena_tree(call->memory, json_array());
    tree_each_member(key, fleet, call->cloud->fleets) {
        const char *its_subnet = subnet_of(sim_fleet_resource(fleet));
        if (its_subnet == NULL || g_ascii_strcasecmp(its_subnet, subnet) != 0)
            continue;
        tree_each_member(id, instance, sim_fleet_instances(fleet))
            json_array_append_new(
                users, json_pack("{so}", "id", json_sprintf("%s/%s/ipConfigurations/0", key, id)));
    }
    return users;
}

static int prefix_length(const sim_call *call)
{
    int length = call->cloud->faults.subnet_prefix_length;
    return length > 0 ? CLAMP(length, 8, 29) : USUAL_PREFIX_LENGTH;
}

void sim_get_subnet(sim_call *call)
{
    if (require_resource(call))
        sim_reply(call, 200,
                  json_pack("{ss ss s{so sO}}", "id", call->path, "name", call->name, "properties",
                            "addressPrefix", json_sprintf("10.0.0.0/%d", prefix_length(call)),
                            "ipConfigurations", users_of(call, call->path)));
}

bool sim_references_allow(sim_call *call, const json_t *resource, gint64 count)
{
    const char *subnet = subnet_of(resource);
    const json_t *image = tree_get(sim_profile_of(resource), "storageProfile.imageReference");
    if (is_missing(call->group))
        return require_resource(call);
    if (image != NULL && is_missing(arena_text(call->memory, tree_dump(image))))
        return sim_refuse(call, 404, "GalleryImageNotFound", "The image was not found.");
    if (is_missing(subnet))
        return sim_refuse(call, 400, "InvalidResourceReference", "%s was not found.", subnet);
    gint64 more = count - (gint64)json_object_size(sim_fleet_instances(call->fleet));
    if (subnet == NULL || more <= 0 || call->cloud->faults.subnet_prefix_length == 0)
        return true;
    gint64 all = ((gint64)1 << (32 - prefix_length(call))) - RESERVED_ADDRESSES;
    return (gint64)json_array_size(users_of(call, subnet)) + more <= all ||
           sim_refuse(call, 400, "SubnetIsFull", "%s has too few free addresses.", subnet);
}

void sim_list_permissions(sim_call *call)
{
    const sim_azure_faults *faults = &call->cloud->faults;
    if (!require_resource(call))
        return;
    bool is_of_group = g_regex_match_simple("/resourceGroups/[^/]+/providers/Microsoft.Authoriz",
                                            call->path, G_REGEX_CASELESS, 0);
    json_t *roles = json_pack("[{s[s] s[]}]", "actions", "*/read", "notActions");
    if (!is_of_group || !faults->has_narrow_roles)
        json_array_append_new(
            roles, json_pack("{s[s] s[s*]}", "actions", "*", "notActions", faults->lacked_action));
    sim_reply_list(call, roles);
}
