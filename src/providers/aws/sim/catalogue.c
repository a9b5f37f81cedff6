/* Images, instance types, subnets and security groups, all made up as they are asked for. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define VPC_ID "vpc-00000000000000001"

static const char zone_letters[] = "abc";

const char *sim_zone_of(sim_call *call, const char *subnet)
{
    int last = *subnet != '\0' ? subnet[strlen(subnet) - 1] : 'a';
    int letter = strchr(zone_letters, last) != NULL ? last : zone_letters[(guchar)last % 3];
    return arena_printf(call->memory, "%s%c", call->region, letter);
}

const char *sim_image_name(sim_call *call, const char *id)
{
    const char *name = tree_string(account_get(call, "image", id), "name");
    return name != NULL ? name : id;
}

const char *sim_image_named(sim_call *call, const char *name)
{
    const char *id = sim_id_for(call, "ami-", name);
    if (account_get(call, "image", id) == NULL)
        account_put(call, "image", id, arena_tree(call->memory, json_pack("{ss}", "name", name)));
    return id;
}

const char *sim_image_architecture(sim_call *call, const char *id)
{
    return strstr(sim_image_name(call, id), "arm64") != NULL ? "arm64" : "x86_64";
}

static json_t *image_entry(sim_call *call, const char *id, int release)
{
    time_text created = instant_format(instant_parse("2025-01-01T00:00:00Z") + MINUTES(release));
    return json_pack("{ss ss ss ss ss ss s[{ss s{si}}]}", "imageId", id, "architecture",
                     sim_image_architecture(call, id), "name", sim_image_name(call, id),
                     "imageState", "available", "creationDate", created.text, "rootDeviceName",
                     "/dev/sda1", "blockDeviceMapping", "deviceName", "/dev/sda1", "ebs",
                     "volumeSize", 8);
}

static const char *first_value(const sim_call *call, const char *filter)
{
    return json_string_value(json_array_get(sim_filter(call, filter), 0));
}

static json_t *describe_images(sim_call *call)
{
    json_auto_t *images = json_array();
    tree_each(entry, tree_get(call->params, "ImageId")) {
        const char *id = json_string_value(entry);
        if (id == NULL || sim_is_missing(id) || !g_str_has_prefix(id, "ami-"))
            return sim_reject(call, "InvalidAMIID.NotFound", "The image does not exist.");
        json_array_append_new(images, image_entry(call, id, 0));
    }
    bool shows_deprecated = tree_is(call->params, "IncludeDeprecated", "true");
    tree_each(entry, sim_filter(call, "image-id")) {
        const char *id = nonempty_or(json_string_value(entry), "missing");
        if (!sim_is_missing(id) &&
            (shows_deprecated || !strstr(sim_image_name(call, id), "deprecated")))
            json_array_append_new(images, image_entry(call, id, 0));
    }
    const char *pattern = first_value(call, "name"), *processor = first_value(call, "architecture");
    bool is_shown = pattern != NULL && !sim_is_missing(pattern) &&
                    (strstr(pattern, "deprecated") == NULL || shows_deprecated);
    for (int release = 0; is_shown && release <= call->cloud->faults.image_releases; release++) {
        char *name = arena_printf(call->memory, "%s-%s-%d", pattern,
                                  processor != NULL ? processor : "x86_64", release);
        const char *id = sim_image_named(call, g_strdelimit(name, "*?", 'v'));
        json_array_append_new(images, image_entry(call, id, release));
    }
    return json_pack("{sO}", "imagesSet", images);
}

int sim_cpus_of(const char *type)
{
    const char *size = strchr(type, '.') != NULL ? strchr(type, '.') + 1 : "";
    int multiple = g_ascii_isdigit(*size) ? (int)MIN(g_ascii_strtoull(size, NULL, 10), 112) : 1;
    return strstr(size, "xlarge") != NULL ? 4 * multiple : 2;
}

const char *sim_type_architecture(const char *type)
{
    const char *generation = type + strspn(type, G_CSET_a_2_z);
    return generation[strspn(generation, G_CSET_DIGITS)] == 'g' ? "arm64" : "x86_64";
}

static bool is_type(const char *type)
{
    return type != NULL && strchr(type, '.') != NULL && !sim_is_missing(type);
}

static json_t *type_entry(const char *type)
{
    int cpus = sim_cpus_of(type);
    json_t *entry = json_pack("{ss s{s[s]} s{si} s{si}}", "instanceType", type, "processorInfo",
                              "supportedArchitectures", sim_type_architecture(type), "vCpuInfo",
                              "defaultVCpus", cpus, "memoryInfo", "sizeInMiB", cpus * 4096);
    if (*type == 'g' || *type == 'p')
        tree_set(entry, "gpuInfo.gpus",
                 json_pack("[{sssi}]", "manufacturer", "NVIDIA", "count", 1));
    return entry;
}

static json_t *describe_instance_types(sim_call *call)
{
    json_auto_t *types = json_array();
    tree_each(entry, tree_get(call->params, "InstanceType")) {
        const char *type = json_string_value(entry);
        if (!is_type(type))
            return sim_reject(call, "InvalidInstanceType", "There is no instance type %s.",
                              type != NULL ? type : "");
        json_array_append_new(types, type_entry(type));
    }
    tree_each(entry, sim_filter(call, "instance-type")) {
        if (is_type(json_string_value(entry)))
            json_array_append_new(types, type_entry(json_string_value(entry)));
    }
    return sim_page(call, types, "instanceTypeSet", 100);
}

static bool filters_find_nothing(sim_call *call)
{
    const json_t *filters = tree_get(call->params, "Filter");
    return filters != NULL && sim_is_missing(arena_text(call->memory, tree_dump(filters)));
}

static json_t *describe_subnets(sim_call *call)
{
    json_t *ids = tree_get(call->params, "SubnetId");
    if (ids == NULL)
        ids = sim_filter(call, "subnet-id");
    if (ids == NULL) {
        ids = arena_tree(call->memory, json_array());
        hex_digest digest = digest_of_tree(tree_get(call->params, "Filter"));
        for (const char *zone = zone_letters; *zone != '\0' && !filters_find_nothing(call); zone++)
            json_array_append_new(ids, json_sprintf("subnet-%.16s%c", digest.text, *zone));
    }
    const json_t *zones = sim_filter(call, "availability-zone");
    if (zones == NULL)
        zones = sim_filter(call, "availabilityZone");

    json_t *subnets = json_array();
    tree_each(entry, ids) {
        const char *id = json_is_string(entry) ? json_string_value(entry) : "missing";
        const char *zone = sim_zone_of(call, id);
        if (!sim_is_missing(id) && (zones == NULL || tree_contains(zones, zone)))
            json_array_append_new(subnets,
                                  json_pack("{ss si ss ss}", "subnetId", id,
                                            "availableIpAddressCount", sim_free_addresses(call, id),
                                            "availabilityZone", zone, "vpcId", VPC_ID));
    }
    return json_pack("{so}", "subnetSet", subnets);
}

static json_t *describe_security_groups(sim_call *call)
{
    json_auto_t *groups = json_array();
    tree_each(id, sim_filter(call, "group-id")) {
        if (!sim_is_missing(json_string_value(id)))
            json_array_append_new(groups, json_pack("{sO ss}", "groupId", id, "vpcId", VPC_ID));
    }
    if (sim_filter(call, "group-id") != NULL || filters_find_nothing(call))
        return json_pack("{sO}", "securityGroupInfo", groups);
    const char *id = sim_id_for(call, "sg-", digest_of_tree(tree_get(call->params, "Filter")).text);
    return json_pack("{s[{ss}]}", "securityGroupInfo", "groupId", id);
}

const sim_action sim_catalogue_actions[] = {
    {"DescribeImages", describe_images},
    {"DescribeInstanceTypes", describe_instance_types},
    {"DescribeSubnets", describe_subnets},
    {"DescribeSecurityGroups", describe_security_groups},
    {0},
};
