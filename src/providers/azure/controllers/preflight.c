/* The preflight's checks of what virtual machines are made from, and of the room for them. */
#include "providers/azure/controllers/preflight.h"

#include <string.h>

#include "base/nonempty.h"
#include "providers/azure/controllers/controllers.h"

#define CHECK_SIZE "VM size"
#define GALLERY_API "2023-07-03"
#define IN_COMPUTE "(?i)^(/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft\\.Compute"

enum {
    RESERVED_ADDRESSES = 5 /* Of each prefix of a subnet. */
};

const json_t *azure_check_read(const azure_check *self, const char *check, const char *kind,
                               azure_call call)
{
    if (!preflight_may_read(self->group, check, kind, call.path))
        return NULL;
    azure_target target = {.credentials = self->launch.credentials, .tenant = self->launch.tenant};
    query_result got = ctx_query(self->ctx, (query_spec){.service = AZURE_SERVICE,
                                                         .request = azure_request(&target, call),
                                                         .optional = true});
    if (got.value == NULL)
        preflight_skip(self->group, check, "%s",
                       got.error != NULL ? got.error->message : "Azure did not answer in time");
    return got.value;
}

static preflight_field field_at(const azure_check *self, const char *path)
{
    return (preflight_field){.object = self->launch.object, .path = path};
}

static const char *in_location(const azure_check *self, const char *rest)
{
    return arena_printf(ctx_arena(self->ctx),
                        "/subscriptions/%s/providers/Microsoft.Compute/locations/%s/%s",
                        self->launch.subscription, self->launch.location, rest);
}

/* Images */

/* NULL unless it exists. */
static const json_t *find_image(const azure_check *self, const char *kind, const char *id,
                                const char *api, azure_reading reading)
{
    azure_call get = {.reading = (int)reading, .path = azure_path(ctx_arena(self->ctx), id, api)};
    const json_t *found = azure_check_read(self, CHECK_IMAGE, kind, get);
    if (json_is_object(found) || json_array_size(found) > 0) {
        preflight_pass(self->group, CHECK_IMAGE);
        return found;
    }
    g_autofree char *name = azure_image_key(self->launch.image);
    if (found != NULL)
        preflight_fault(self->group, CHECK_IMAGE, true, field_at(self, self->launch.image_field),
                        "%s has no image %s", self->launch.location, name);
    return NULL;
}

static bool is_one_version(const char *version)
{
    return is_nonempty(version) && g_ascii_strcasecmp(version, "latest") != 0;
}

/* Checks the image and its version. Returns the image's definition, which has the architecture. */
static const json_t *find_in_gallery(const azure_check *self, const char *definition,
                                     const char *version)
{
    const json_t *found = find_image(self, "images", definition, GALLERY_API, READ_RESOURCE);
    if (found != NULL && is_one_version(version))
        find_image(self, "image versions",
                   arena_printf(ctx_arena(self->ctx), "%s/versions/%s", definition, version),
                   GALLERY_API, READ_RESOURCE);
    return found;
}

/* Only a new image is checked: a set still grows on a deprecated one, which the marketplace no
 * longer shows. */
static const json_t *find_in_marketplace(const azure_check *self, const json_t *image)
{
    arena *memory = ctx_arena(self->ctx);
    const char *version = tree_string(image, "version");
    if (!self->launch.is_image_new || tree_get(image, "offer") == NULL ||
        tree_get(image, "sku") == NULL)
        return NULL;
    const char *versions = in_location(
        self, arena_printf(memory, "publishers/%s/artifacttypes/vmimage/offers/%s/skus/%s/versions",
                           tree_string(image, "publisher"), tree_string(image, "offer"),
                           tree_string(image, "sku")));
    if (!is_one_version(version))
        return find_image(self, "images", versions, COMPUTE_API, READ_LIST);
    return find_image(self, "images", arena_printf(memory, "%s/%s", versions, version), COMPUTE_API,
                      READ_RESOURCE);
}

static const json_t *find_referenced_image(const azure_check *self)
{
    const json_t *image = self->launch.image;
    const char *id = nonempty_or(tree_string(image, "id"), "");
    g_auto(GStrv) own = g_regex_split_simple(
        IN_COMPUTE "/galleries/[^/]+/images/[^/]+)(?:/versions/|)([^/]*)\\z", id, 0, 0);
    g_auto(GStrv) shared =
        g_regex_split_simple("^/CommunityGalleries/([^/]+)/Images/([^/]+)/Versions/([^/]+)\\z",
                             nonempty_or(tree_string(image, "communityGalleryImageId"), ""), 0, 0);
    if (g_strv_length(own) > 1)
        return find_in_gallery(self, own[1], own[2]);
    if (g_strv_length(shared) > 3)
        return find_in_gallery(
            self,
            in_location(self, arena_printf(ctx_arena(self->ctx), "communityGalleries/%s/images/%s",
                                           shared[1], shared[2])),
            shared[3]);
    if (g_regex_match_simple(IN_COMPUTE "/images/[^/]+)\\z", id, 0, 0))
        return find_image(self, "images", id, COMPUTE_API, READ_RESOURCE);
    return tree_get(image, "publisher") != NULL ? find_in_marketplace(self, image) : NULL;
}

static void check_image(const azure_check *self)
{
    const azure_launch *launch = &self->launch;
    const char *architecture = tree_string(find_referenced_image(self), "properties.architecture");
    if (architecture == NULL || launch->size.cpus == 0)
        return;
    if ((g_ascii_strcasecmp(architecture, "Arm64") == 0) == launch->size.is_arm)
        preflight_pass(self->group, CHECK_ARCHITECTURE);
    else
        preflight_fault(self->group, CHECK_ARCHITECTURE, true, field_at(self, launch->size_field),
                        "%s cannot run the image, which is for %s", launch->size_name,
                        architecture);
}

/* Sizes and quotas */

/* A size that is not listed is left for Azure to accept or refuse. */
static void check_size(const azure_check *self)
{
    const azure_launch *launch = &self->launch;
    if (launch->size.cpus == 0)
        preflight_skip(self->group, CHECK_SIZE,
                       "%s is not listed, or the role lacks Microsoft.Compute/skus/read; nor can "
                       "its quota be checked",
                       launch->size_name);
    else if (launch->size.is_restricted)
        preflight_fault(self->group, CHECK_SIZE,
                        launch->former_size.cpus == 0 || !launch->former_size.is_restricted,
                        field_at(self, launch->size_field),
                        "%s is not available to the subscription in %s", launch->size_name,
                        launch->location);
    else
        preflight_pass(self->group, CHECK_SIZE);
}

static void use_quota(const azure_check *self, const json_t *usages, const char *name, int per_new,
                      int per_old)
{
    arena *memory = ctx_arena(self->ctx);
    tree_each(usage, name != NULL ? usages : NULL) {
        const char *listed = nonempty_or(tree_string(usage, "name.value"), "");
        if (g_ascii_strcasecmp(listed, name) != 0 || tree_int(usage, "limit", -1) < 0)
            continue;
        preflight_limit limit = {
            .check = CHECK_QUOTA,
            .name = arena_printf(memory, "%s of subscription %s in %s",
                                 nonempty_or(tree_string(usage, "name.localizedValue"), listed),
                                 self->launch.subscription, self->launch.location),
            .unit = "vCPUs",
            .free = tree_int(usage, "limit", 0) - MAX(tree_int(usage, "currentValue", 0), 0)};
        preflight_use(self->group, limit, per_new, per_old);
    }
}

/* A Spot machine counts against one quota, and any other against its region's and its family's. */
static void check_quota(const azure_check *self)
{
    const azure_size *size = &self->launch.size, *former = &self->launch.former_size;
    if (size->cpus == 0 || (self->group->ended > 0 && former->cpus == 0))
        return;
    azure_call list = {
        .reading = READ_LIST,
        .path = azure_path(ctx_arena(self->ctx), in_location(self, "usages"), COMPUTE_API)};
    const json_t *usages = azure_check_read(self, CHECK_QUOTA, "regions", list);
    use_quota(self, usages, self->launch.is_spot ? "lowPriorityCores" : "cores", size->cpus,
              former->cpus);
    if (self->launch.is_spot)
        return;
    bool is_same = g_strcmp0(size->family, former->family) == 0;
    use_quota(self, usages, size->family, size->cpus, is_same ? former->cpus : 0);
    if (!is_same)
        use_quota(self, usages, former->family, 0, former->cpus);
}

/* Subnets */

/* 0 for an IPv6 prefix. */
static gint64 addresses_in(const json_t *prefix)
{
    g_auto(GStrv) parts = g_strsplit(nonempty_or(json_string_value(prefix), ""), "/", 2);
    guint64 length = 0;
    bool is_ipv4 = g_strv_length(parts) == 2 && strchr(parts[0], ':') == NULL &&
                   g_ascii_string_to_unsigned(parts[1], 10, 0, 29, &length, NULL);
    return is_ipv4 ? ((gint64)1 << (32 - length)) - RESERVED_ADDRESSES : 0;
}

static int addresses_given_back(const azure_check *self, const char *id)
{
    tree_each_member(former, count, self->launch.former_subnets) {
        if (g_ascii_strcasecmp(former, id) == 0)
            return (int)json_integer_value(count);
    }
    return 0;
}

/* Azure's list of a subnet's used addresses does not tell IPv6 from IPv4, so in a dual-stack subnet
 * none counts as used. */
static void check_subnet(const azure_check *self, const char *id, int per_machine)
{
    azure_call get = {.path = azure_path(ctx_arena(self->ctx), id, NETWORK_API)};
    const json_t *subnet = azure_check_read(self, CHECK_SUBNETS, "subnets", get);
    if (json_is_null(subnet))
        preflight_fault(self->group, CHECK_SUBNETS, true, field_at(self, self->launch.subnet_field),
                        "%s does not exist", id);
    if (!json_is_object(subnet))
        return;
    preflight_pass(self->group, CHECK_SUBNETS);

    const json_t *prefixes = tree_get(subnet, "properties.addressPrefixes");
    gint64 all = json_array_size(prefixes) > 0
                     ? 0
                     : addresses_in(tree_get(subnet, "properties.addressPrefix"));
    gint64 used = (gint64)json_array_size(tree_get(subnet, "properties.ipConfigurations"));
    tree_each(prefix, prefixes) {
        all += addresses_in(prefix);
        used = addresses_in(prefix) > 0 ? used : 0;
    }
    preflight_limit limit = {.check = CHECK_ADDRESSES,
                             .name = nonempty_or(tree_string(subnet, "id"), id),
                             .unit = "addresses",
                             .free = all - used};
    if (all > 0)
        preflight_use(self->group, limit, per_machine, addresses_given_back(self, id));
}

static void check(reconcile_context *ctx, const preflight_group *group)
{
    azure_check self = {.ctx = ctx, .group = group};
    record_read(&azure_launch_record, group->launch, &self.launch);
    const azure_launch *launch = &self.launch;
    azure_check_permissions(&self);

    /* A set still grows on the model that it has. */
    if (launch->refusal != NULL)
        preflight_fault(group, CHECK_CONFIGURATION, !launch->exists || group->is_revised,
                        field_at(&self, NULL), "%s", launch->refusal);
    if (group->launched > 0 || !launch->exists) {
        check_size(&self);
        check_image(&self);
    } else if (!group->others_launch) {
        return;
    }
    if (launch->may_restart && group->launched > group->ended) {
        preflight_skip(group, CHECK_QUOTA, "a pool may grow by starting its stopped nodes");
        return;
    }
    check_quota(&self);
    tree_each_member(id, count, launch->subnets)
        check_subnet(&self, id, (int)json_integer_value(count));
}

const cloud_preflight azure_preflight = {.describe = azure_describe_deployment, .check = check};
