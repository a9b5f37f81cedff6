#include "providers/azure/client/catalogue.h"

#include <math.h>

static const record_field size_fields[] = {
    FIELD(azure_size, cpus, "cpus"),
    FIELD(azure_size, gpus, "gpus"),
    FIELD(azure_size, restricted_zones, "restrictedZones"),
    FIELD(azure_size, memory_mib, "memory"),
    FIELD(azure_size, accelerated_networking, "acceleratedNetworking"),
    FIELD(azure_size, ephemeral_disk, "ephemeralDisk"),
    FIELD(azure_size, host_encryption, "hostEncryption"),
    FIELD(azure_size, ultra_disk, "ultraDisk"),
    FIELD(azure_size, is_arm, "arm"),
    FIELD(azure_size, needs_generation_2, "generation2"),
    FIELD(azure_size, family, "family"),
    FIELD(azure_size, is_restricted, "restricted"),
    FIELD(azure_size, zones, "zones"),
    FIELD(azure_size, ultra_disk_zones, "ultraDiskZones"),
};
const record_type azure_size_record = RECORD_TYPE(azure_size, size_fields);

static const char *capability(const json_t *capabilities, const char *name)
{
    return nonempty_or(tree_string(tree_find(capabilities, "name", name), "value"), "");
}

bool azure_add_size(json_t *all, const json_t *item)
{
    const char *name = tree_string(item, "name");
    if (name == NULL || !tree_is(item, "resourceType", "virtualMachines"))
        return true;
    const json_t *has = tree_get(item, "capabilities");
    const json_t *place = json_array_get(tree_get(item, "locationInfo"), 0);
    json_auto_t *ultra_zones = json_array();
    tree_each(detail, tree_get(place, "zoneDetails")) {
        if (azure_is_same_name(capability(tree_get(detail, "capabilities"), "UltraSSDAvailable"),
                               "true"))
            json_array_extend(ultra_zones,
                              tree_get(detail, tree_get(detail, "name") ? "name" : "Name"));
    }
    json_auto_t *restricted = json_array();
    tree_each(restriction, tree_get(item, "restrictions"))
        json_array_extend(restricted, tree_get(restriction, "restrictionInfo.zones"));
    double memory_gb = fmax(g_ascii_strtod(capability(has, "MemoryGB"), NULL), 0);
    azure_size size = {
        .cpus = (int)g_ascii_strtoll(capability(has, "vCPUs"), NULL, 10),
        .gpus = (int)g_ascii_strtoll(capability(has, "GPUs"), NULL, 10),
        .restricted_zones = restricted,
        .memory_mib = (int)fmin(memory_gb * 1024, G_MAXINT),
        .accelerated_networking =
            azure_is_same_name(capability(has, "AcceleratedNetworkingEnabled"), "true"),
        .ephemeral_disk = azure_is_same_name(capability(has, "EphemeralOSDiskSupported"), "true"),
        .host_encryption = azure_is_same_name(capability(has, "EncryptionAtHostSupported"), "true"),
        .ultra_disk = azure_is_same_name(capability(has, "UltraSSDAvailable"), "true"),
        .is_arm = azure_is_same_name(capability(has, "CpuArchitectureType"), "Arm64"),
        .needs_generation_2 = azure_is_same_name(capability(has, "HyperVGenerations"), "V2"),
        .family = tree_string(item, "family"),
        .is_restricted = tree_find(tree_get(item, "restrictions"), "type", "Location") != NULL,
        .zones = tree_get(place, "zones"),
        .ultra_disk_zones = ultra_zones,
    };
    g_autofree char *key = g_ascii_strdown(name, -1);
    json_object_set_new(all, key, record_to_tree(&azure_size_record, &size));
    return true;
}

bool azure_find_size(reconcile_context *ctx, const azure_target *target, const char *location,
                     const char *name, bool optional, azure_size *size)
{
    arena *memory = ctx_arena(ctx);
    const char *filter = azure_escaped(memory, arena_printf(memory, "location eq '%s'", location));
    const char *path =
        azure_path(memory,
                   arena_printf(memory, "/subscriptions/%s/providers/Microsoft.Compute/skus",
                                target->at.subscription),
                   arena_printf(memory, "2021-07-01&$filter=%s", filter));
    azure_call list = {.reading = READ_SIZES, .path = path, .may_be_forbidden = true};
    g_autofree char *key = g_ascii_strdown(name, -1);
    query_spec query = {AZURE_SERVICE, azure_request(target, list), .period = G_TIME_SPAN_DAY,
                        .optional = optional};
    const json_t *found = json_object_get(ctx_query(ctx, query).value, key);
    record_read(&azure_size_record, found, size);
    return found != NULL;
}

const char *azure_find_image_version(reconcile_context *ctx, const azure_target *target,
                                     const char *location, const char *publisher, const char *offer,
                                     const char *sku, const char *prefix)
{
    arena *memory = ctx_arena(ctx);
    const char *id =
        arena_printf(memory,
                     "/subscriptions/%s/providers/Microsoft.Compute/locations/%s/publishers/%s/"
                     "artifacttypes/vmimage/offers/%s/skus/%s/versions",
                     target->at.subscription, location, publisher, offer, sku);
    azure_call list = {.reading = READ_LIST, .path = azure_path(memory, id, COMPUTE_API)};
    const char *newest = NULL;
    tree_each(image, azure_look_up(ctx, target, list)) {
        const char *version = tree_string(image, "name");
        if (version != NULL && g_str_has_prefix(version, prefix) && g_strcmp0(version, newest) > 0)
            newest = version;
    }
    return newest;
}

const char *azure_find_client_id(reconcile_context *ctx, const azure_target *target,
                                 const char *identity_id)
{
    azure_call get = {.path = azure_path(ctx_arena(ctx), identity_id, "2023-01-31")};
    return tree_string(azure_look_up(ctx, target, get), "properties.clientId");
}
