/* The preflight's checks of what instances are made from, and of the room for them. All groups'
 * images, instance types, subnets and security groups are read in one call each. */
#include "providers/aws/controllers/preflight.h"

#include "providers/aws/client/quota.h"
#include "providers/aws/controllers/controllers.h"

#define CHECK_INSTANCE_TYPE "instance type"
#define CHECK_SECURITY_GROUPS "security groups"

enum {
    MOST_CPUS = 4096
};

preflight_field aws_instance_field(const aws_check *self, const char *name)
{
    const char *path = self->launch.is_pool ? "spec.awsLaunchTemplate" : "spec.template.spec";
    if (self->launch.lacks_template)
        path = "spec";
    return (preflight_field){
        .object = self->launch.object,
        .path = name ? arena_printf(ctx_arena(self->aws.ctx), "%s.%s", path, name) : path};
}

static preflight_field types_field(const aws_check *self)
{
    if (!self->launch.has_overrides)
        return aws_instance_field(self, "instanceType");
    return (preflight_field){.object = self->launch.object,
                             .path = "spec.mixedInstancesPolicy.overrides"};
}

static preflight_field subnets_field(const aws_check *self)
{
    if (!self->launch.names_subnets)
        return (preflight_field){.object = self->launch.cluster, .path = "spec.network.subnets"};
    return self->launch.is_pool
               ? (preflight_field){.object = self->launch.object,
                                   .path = self->launch.nodegroup != NULL ? "spec.subnetIDs"
                                                                          : "spec.subnets"}
               : aws_instance_field(self, "subnet");
}

bool aws_check_has_read(const aws_check *self, const char *check, reconcile_result state)
{
    if (!is_settled(state))
        preflight_skip(self->group, check, "%s",
                       nonempty_or(state.message, "AWS did not answer in time"));
    return is_settled(state);
}

/* Whether it could be read. `*found` is NULL if it does not exist. */
static bool find(const aws_check *self, const char *check, aws_listing_id listing, const char *id,
                 const json_t **found)
{
    /* A deprecated image still launches. */
    json_t *params =
        listing == LIST_IMAGES_BY_ID ? json_pack("{sb}", "IncludeDeprecated", true) : NULL;
    json_t *items = NULL;
    reconcile_result state = aws_list(
        &self->aws,
        (aws_query){.listing = listing, .key = id, .params = params, .poll = POLL_RARELY}, &items);
    *found = json_array_get(items, 0);
    if (*found != NULL)
        preflight_pass(self->group, check);
    return aws_check_has_read(self, check, state);
}

/* What the controller's own look-ups have found wrong. A pool still grows on its old template. */
static void check_resolved(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    bool is_certain = !launch->has_group || self->group->is_revised;
    if (g_strcmp0(launch->refusal_reason, "ImageNotFound") == 0)
        preflight_fault(self->group, CHECK_IMAGE, is_certain, aws_instance_field(self, "ami"), "%s",
                        launch->refusal);
    else if (g_strcmp0(launch->refusal_reason, "SubnetNotFound") == 0)
        preflight_fault(self->group, CHECK_SUBNETS, is_certain, subnets_field(self), "%s",
                        launch->refusal);
    else if (g_strcmp0(launch->refusal_reason, "InvalidConfiguration") == 0)
        preflight_fault(self->group, CHECK_CONFIGURATION, is_certain,
                        aws_instance_field(self, NULL), "%s", launch->refusal);
}

/* Returns its architecture, or NULL. */
static const char *check_image(const aws_check *self)
{
    const char *id = self->launch.image;
    const json_t *image = NULL;
    if (id != NULL && g_str_has_prefix(id, "ami-") &&
        g_strcmp0(self->launch.refusal_reason, "ImageNotFound") != 0 &&
        find(self, CHECK_IMAGE, LIST_IMAGES_BY_ID, id, &image) && image == NULL)
        preflight_fault(self->group, CHECK_IMAGE, true, aws_instance_field(self, "ami"),
                        "%s has no image %s that account %s may use", self->aws.region, id,
                        self->launch.account);
    return tree_string(image, "architecture");
}

/* A pool needs only one of its instance types to exist, but AWS refuses the pool if any of them
 * cannot run its image. */
static void check_types(const aws_check *self, const char *architecture)
{
    const json_t *types = self->launch.types;
    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    tree_each(each, types) {
        const char *name = json_string_value(each);
        const json_t *type = NULL;
        if (find(self, CHECK_INSTANCE_TYPE, LIST_INSTANCE_TYPES_BY_NAME, name, &type) && !type)
            g_ptr_array_add(missing, (char *)name);
        const json_t *supported = tree_get(type, "processorInfo.supportedArchitectures");
        if (architecture == NULL || json_array_size(supported) == 0)
            continue;
        if (tree_contains(supported, architecture))
            preflight_pass(self->group, CHECK_ARCHITECTURE);
        else
            preflight_fault(self->group, CHECK_ARCHITECTURE, true, types_field(self),
                            "%s cannot run image %s, which is for %s", name, self->launch.image,
                            architecture);
    }
    array_each(const char, name, missing)
        preflight_fault(self->group, CHECK_INSTANCE_TYPE, missing->len == json_array_size(types),
                        types_field(self), "%s has no instance type %s", self->aws.region, name);
}

/* `vpc` is that of its subnets, or NULL. */
static void check_security_groups(const aws_check *self, const char *vpc)
{
    tree_each_member(id, unused, self->launch.security_groups) {
        const json_t *found = NULL;
        if (!find(self, CHECK_SECURITY_GROUPS, LIST_SECURITY_GROUPS_BY_ID, id, &found))
            continue;
        preflight_field field =
            tree_find(self->launch.own_security_groups, "id", id) != NULL
                ? aws_instance_field(self, "additionalSecurityGroups")
                : (preflight_field){.object = self->launch.cluster,
                                    .path = "spec.network.securityGroupOverrides"};
        const char *its_vpc = tree_string(found, "vpcId");
        if (found == NULL)
            preflight_fault(self->group, CHECK_SECURITY_GROUPS, true, field,
                            "%s has no security group %s", self->aws.region, id);
        else if (vpc != NULL && its_vpc != NULL && !g_str_equal(vpc, its_vpc))
            preflight_fault(self->group, CHECK_SECURITY_GROUPS, false, field,
                            "%s is in %s, and must be associated with the subnets' %s", id, its_vpc,
                            vpc);
    }
}

/* Returns their VPC, or NULL. A group goes on launching after one of its subnets has gone. */
static const char *check_subnets(const aws_check *self, bool must_exist)
{
    const aws_launch *launch = &self->launch;
    const char *vpc = NULL;
    gint64 free = 0;
    bool is_counted = true, stays = false;
    tree_each(each, launch->subnets) {
        const char *id = json_string_value(each);
        const json_t *subnet = NULL;
        bool is_kept = tree_contains(launch->former_subnets, id);
        if (find(self, CHECK_SUBNETS, LIST_SUBNETS_BY_ID, id, &subnet) && !subnet && must_exist)
            preflight_fault(self->group, CHECK_SUBNETS, !(launch->has_group && is_kept),
                            subnets_field(self), "%s has no subnet %s", self->aws.region, id);
        is_counted &= tree_get(subnet, "availableIpAddressCount") != NULL &&
                      !tree_is(subnet, "ipv6Native", "true");
        free += aws_number(subnet, "availableIpAddressCount");
        stays |= is_kept;
        vpc = nonempty_or(vpc, tree_string(subnet, "vpcId"));
    }
    json_auto_t *sorted = tree_sorted_strings(launch->subnets);
    g_autofree char *name = tree_join(sorted, ", ");
    preflight_limit limit = {
        .check = CHECK_ADDRESSES, .name = name, .unit = "addresses", .free = free};
    if (is_counted && is_nonempty(name))
        preflight_use(self->group, limit, 1, stays);
    return vpc;
}

static bool counts_against(const aws_check *self, const json_t *type, const char *code)
{
    return g_strcmp0(ec2_quota_of(aws_text(type, ""), self->launch.is_spot), code) == 0;
}

/* `unknown` if AWS does not tell. */
static int cpus_of(const aws_check *self, const json_t *type, int unknown)
{
    json_t *items = NULL;
    aws_query query = {
        .listing = LIST_INSTANCE_TYPES_BY_NAME, .key = aws_text(type, ""), .poll = POLL_RARELY};
    aws_list(&self->aws, query, &items);
    int cpus = aws_number(json_array_get(items, 0), "vCpuInfo.defaultVCpus");
    return cpus > 0 ? cpus : unknown;
}

/* New machines are taken to be of the smallest type, and old ones of the largest. */
static void use_quota(const aws_check *self, const char *code, bool takes_from_it)
{
    int per_new = takes_from_it ? MOST_CPUS : 0, per_old = 0;
    tree_each(type, takes_from_it ? self->launch.types : NULL) {
        int cpus = cpus_of(self, type, 0);
        per_new = MIN(per_new, cpus);
    }
    tree_each(type, self->launch.former_types) {
        int cpus = counts_against(self, type, code) ? cpus_of(self, type, MOST_CPUS) : 0;
        per_old = MAX(per_old, cpus);
    }
    ec2_quota quota;
    reconcile_result state = ec2_read_quota(&self->aws, code, &quota);
    if (takes_from_it ? !aws_check_has_read(self, CHECK_QUOTA, state) : !is_settled(state))
        return;
    preflight_limit limit = {.check = CHECK_QUOTA,
                             .name = arena_printf(ctx_arena(self->aws.ctx),
                                                  "%s (%s) of account %s in %s", quota.name, code,
                                                  self->launch.account, self->aws.region),
                             .unit = "vCPUs",
                             .free = quota.limit - quota.used};
    preflight_use(self->group, limit, per_new, per_old);
}

/* The one quota that all of its new machines count against, or NULL. */
static const char *quota_of_new(const aws_check *self)
{
    const aws_launch *launch = &self->launch;
    if (self->group->launched == 0 || launch->is_reserved)
        return NULL;
    const char *code =
        ec2_quota_of(aws_text(json_array_get(launch->types, 0), ""), launch->is_spot);
    bool is_one = !launch->splits_purchase;
    tree_each(type, launch->types)
        is_one &= counts_against(self, type, code);
    if (!is_one)
        preflight_skip(self->group, CHECK_QUOTA, "AWS may choose among several quotas for a pool");
    else if (code == NULL)
        preflight_skip(self->group, CHECK_QUOTA, "drover does not know an instance family's quota");
    return is_one ? code : NULL;
}

/* Old machines give their vCPUs back to their own quotas, which may be other ones. */
static void check_quota(const aws_check *self)
{
    const char *code = quota_of_new(self);
    json_auto_t *used = json_pack("[s*]", code);
    if (code != NULL)
        use_quota(self, code, true);
    tree_each(type, self->group->others_launch ? self->launch.former_types : NULL) {
        code = ec2_quota_of(aws_text(type, ""), self->launch.is_spot);
        if (code == NULL || self->group->ended == 0 || tree_contains(used, code))
            continue;
        json_array_append_new(used, json_string(code));
        use_quota(self, code, false);
    }
}

static void check(reconcile_context *ctx, const preflight_group *group)
{
    aws_check self = {.group = group};
    record_read(&aws_launch_record, group->launch, &self.launch);
    self.aws = (aws_access){.ctx = ctx,
                            .region = tree_string(self.launch.access, "region"),
                            .tree = self.launch.access};
    bool needs_parts = group->launched > 0 || group->is_revised;
    aws_check_permissions(&self);
    if (needs_parts) {
        check_resolved(&self);
        check_types(&self, check_image(&self));
        check_security_groups(&self, check_subnets(&self, true));
    } else if (group->others_launch) {
        check_subnets(&self, false);
    }
    check_quota(&self);
}

const cloud_preflight aws_preflight = {.describe = aws_describe_deployment, .check = check};
