#include "providers/aws/api/managed_pool.h"

#include <string.h>

#include "api/core/policy.h"
#include "base/path.h"
#include "providers/aws/api/cluster.h"
#include "providers/aws/api/machine_pool.h"
#include "schema/format.h"

#define TEMPLATE "spec.awsLaunchTemplate"
#define LABEL_NAME "[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"

enum {
    MOST_TAINTS = 50,
    LONGEST_KEY = 63, /* Of a label or a taint, with its prefix. */
};

static const record_field pool_fields[] = {
    FIELD(aws_managed_pool, name, "spec.eksNodegroupName"),
    FIELD(aws_managed_pool, provider_ids, "spec.providerIDList"),
    FIELD(aws_managed_pool, subnet_ids, "spec.subnetIDs"),
    FIELD(aws_managed_pool, zones, "spec.availabilityZones"),
    FIELD(aws_managed_pool, subnet_type, "spec.availabilityZoneSubnetType"),
    FIELD(aws_managed_pool, role_name, "spec.roleName"),
    FIELD(aws_managed_pool, role_path, "spec.rolePath"),
    FIELD(aws_managed_pool, image_type, "spec.amiType"),
    FIELD(aws_managed_pool, release, "spec.amiVersion"),
    FIELD(aws_managed_pool, instance_type, "spec.instanceType"),
    FIELD(aws_managed_pool, capacity_type, "spec.capacityType"),
    FIELD(aws_managed_pool, disk_size, "spec.diskSize"),
    FIELD(aws_managed_pool, remote_access.given, "spec.remoteAccess"),
    FIELD(aws_managed_pool, remote_access.ssh_key, "spec.remoteAccess.sshKeyName"),
    FIELD(aws_managed_pool, remote_access.sources, "spec.remoteAccess.sourceSecurityGroups"),
    FIELD(aws_managed_pool, remote_access.is_public, "spec.remoteAccess.public"),
    FIELD(aws_managed_pool, template, TEMPLATE),
    FIELD(aws_managed_pool, template_name, TEMPLATE ".name"),
    FIELD(aws_managed_pool, template_number, TEMPLATE ".versionNumber"),
    NESTED(aws_managed_pool, instance, TEMPLATE, &aws_instance_record),
    FIELD(aws_managed_pool, enclave, TEMPLATE ".enclaveOptions.enabled"),
    FIELD(aws_managed_pool, min_size, "spec.scaling.minSize"),
    FIELD(aws_managed_pool, max_size, "spec.scaling.maxSize"),
    FIELD(aws_managed_pool, labels, "spec.labels"),
    FIELD(aws_managed_pool, taints, "spec.taints"),
    FIELD(aws_managed_pool, max_unavailable, "spec.updateConfig.maxUnavailable"),
    FIELD(aws_managed_pool, max_unavailable_percentage,
          "spec.updateConfig.maxUnavailablePercentage"),
    FIELD(aws_managed_pool, repairs, "spec.nodeRepairConfig.enabled"),
    FIELD(aws_managed_pool, tags, "spec.additionalTags"),
    FIELD(aws_managed_pool, hooks, "spec.lifecycleHooks"),

    FIELD(aws_managed_pool, ready, "status.ready"),
    COUNTER(aws_managed_pool, replicas, "status.replicas"),
    FIELD(aws_managed_pool, template_id, "status.launchTemplateID"),
    FIELD(aws_managed_pool, template_version, "status.launchTemplateVersion"),
    FIELD(aws_managed_pool, failure_reason, "status.failureReason"),
    FIELD(aws_managed_pool, failure_message, "status.failureMessage"),
};
static const record_type pool_record = RECORD_TYPE(aws_managed_pool, pool_fields);

const api_kind aws_managed_pool_kind = {
    INFRASTRUCTURE_GROUP, "AWSManagedMachinePool", "awsmanagedmachinepools", "v1beta2",
    {"awsmmp"},           .record = &pool_record,
};

const char *aws_nodegroup_name(arena *memory, const aws_managed_pool *pool)
{
    return nonempty_or(pool->name, aws_default_eks_name(memory, &pool->meta));
}

bool aws_pool_borrows_template(const aws_managed_pool *pool)
{
    return is_nonempty(pool->template_name) && pool->template_number > 0 &&
           json_object_size(pool->template) == 2;
}

bool aws_pool_has_own_image(const aws_managed_pool *pool)
{
    const aws_instance_spec *spec = &pool->instance;
    return is_nonempty(spec->image_id) || is_nonempty(spec->eks_image) ||
           is_nonempty(spec->lookup.format) || is_nonempty(spec->lookup.owner) ||
           is_nonempty(spec->lookup.base_os) || g_strcmp0(pool->image_type, "CUSTOM") == 0;
}

aws_taint aws_taint_of(const json_t *entry)
{
    return (aws_taint){.key = nonempty_or(tree_string(entry, "key"), ""),
                       .value = nonempty_or(tree_string(entry, "value"), ""),
                       .effect = nonempty_or(tree_string(entry, "effect"), "")};
}

/* Rules */

static const aws_managed_pool *decode(arena *memory, const json_t *object)
{
    return object_decode(memory, &aws_managed_pool_kind, (json_t *)object);
}

static void check_key_and_value(const review *r, const char *path, const char *key,
                                const char *value)
{
    if (strlen(key) > LONGEST_KEY || !pattern_matches("^([a-z0-9.-]+/)?" LABEL_NAME "\\z", key))
        review_reject(r, path, "the key must be that of a label, and at most %d characters",
                      LONGEST_KEY);
    else if (is_nonempty(value) && !pattern_matches("^" LABEL_NAME "\\z", value))
        review_reject(r, path, "the value must be that of a label");
}

static void check_labels_and_taints(const review *r, const aws_managed_pool *pool)
{
    tree_each_member(key, value, pool->labels) {
        g_autoptr(GString) path = g_string_new("spec.labels");
        path_append_key(path, key);
        check_key_and_value(r, path->str, key, json_string_value(value));
        if (!is_nonempty(json_string_value(value)))
            review_reject(r, path->str, "EKS takes no empty value");
    }
    if (json_array_size(pool->taints) > MOST_TAINTS) {
        review_reject(r, "spec.taints", "has more than %d taints", MOST_TAINTS);
        return;
    }
    for (size_t i = 0; i < json_array_size(pool->taints); i++) {
        g_autofree char *path = g_strdup_printf("spec.taints[%zu]", i);
        aws_taint taint = aws_taint_of(json_array_get(pool->taints, i));
        check_key_and_value(r, path, taint.key, taint.value);
        for (size_t earlier = 0; earlier < i; earlier++) {
            aws_taint other = aws_taint_of(json_array_get(pool->taints, earlier));
            if (g_str_equal(other.key, taint.key) && g_str_equal(other.effect, taint.effect))
                review_reject(r, path, "has the key and the effect of an earlier taint");
        }
    }
}

static void check_sizes(const review *r, const aws_managed_pool *pool)
{
    int least = int_or(pool->min_size, 0), most = int_or(pool->max_size, G_MAXINT);
    if (least < 0 || least > most)
        review_reject(r, "spec.scaling.minSize", "must be from 0 to maxSize");
    if (most < 1)
        review_reject(r, "spec.scaling.maxSize", "must be 1 or more");
    if (pool->disk_size < 0)
        review_reject(r, "spec.diskSize", "must not be negative");
    if (tree_get(r->object, "spec.updateConfig") != NULL &&
        (pool->max_unavailable != 0) == (pool->max_unavailable_percentage != 0))
        review_reject(r, "spec.updateConfig",
                      "needs either maxUnavailable or maxUnavailablePercentage");
}

static void check_role(const review *r, const aws_managed_pool *pool)
{
    if (is_nonempty(pool->role_name) && !pattern_matches("^[\\w+=,.@-]{1,64}\\z", pool->role_name))
        review_reject(r, "spec.roleName",
                      "must be a role's name, not its ARN; its path is rolePath");
    if (is_nonempty(pool->role_path) && !pattern_matches("^/([!-~]+/)?\\z", pool->role_path))
        review_reject(r, "spec.rolePath", "must start and end with /");
    if (json_array_size(tree_get(r->object, "spec.roleAdditionalPolicies")) > 0)
        review_reject(r, "spec.roleAdditionalPolicies",
                      "drover changes nothing in IAM: attach these to the role yourself");
    if (is_nonempty(tree_string(r->object, "spec.rolePermissionsBoundary")))
        review_reject(r, "spec.rolePermissionsBoundary",
                      "drover changes nothing in IAM: set it on the role yourself");
}

static void check_template(const review *r, const aws_managed_pool *pool)
{
    const aws_instance_spec *spec = &pool->instance;
    const struct {
        bool is_set;
        const char *path, *instead;
    } barred[] = {
        {is_nonempty(pool->instance_type), "spec.instanceType", "awsLaunchTemplate.instanceType"},
        {pool->disk_size != 0, "spec.diskSize", "awsLaunchTemplate.rootVolume"},
        {pool->remote_access.given != NULL, "spec.remoteAccess", "awsLaunchTemplate.sshKeyName"},
        {is_nonempty(spec->profile), TEMPLATE ".iamInstanceProfile", "roleName"},
        {aws_instance_is_spot(spec),
         spec->spot != NULL ? TEMPLATE ".spotMarketOptions" : TEMPLATE ".marketType",
         "capacityType"},
        {is_nonempty(pool->release) && aws_pool_has_own_image(pool), "spec.amiVersion",
         "awsLaunchTemplate.ami.id"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(barred); i++) {
        if (barred[i].is_set)
            review_reject(r, barred[i].path, "EKS refuses it with this launch template: use %s",
                          barred[i].instead);
    }
    if (aws_instance_reads_tags(spec))
        review_reject(r, TEMPLATE ".instanceMetadataOptions.instanceMetadataTags",
                      "AWS then bars slashes from tag keys, and EKS's own tags have them");
    if (pool->template_number != 0 && !aws_pool_borrows_template(pool))
        review_warn(r, TEMPLATE ".versionNumber", "does nothing unless only a name is beside it");
    aws_check_template_name(r, TEMPLATE ".name");
    aws_check_instance(r, TEMPLATE);
}

static void check_pool(const review *r)
{
    g_autoptr(arena) memory = arena_new();
    const aws_managed_pool *pool = decode(memory, r->object);
    if (!pattern_matches("^[0-9A-Za-z][A-Za-z0-9_-]{0,62}\\z", aws_nodegroup_name(memory, pool)))
        review_reject(r, "spec.eksNodegroupName", "%s",
                      is_nonempty(pool->name)
                          ? "must be up to 63 letters, digits, - and _, and start with neither"
                          : "is required, as NAMESPACE_NAME has more than 63 characters");
    if (json_array_size(pool->subnet_ids) > 0 && json_array_size(pool->zones) > 0)
        review_warn(r, "spec.availabilityZones", "does nothing while spec.subnetIDs is set");
    if (pool->remote_access.is_public && json_array_size(pool->remote_access.sources) > 0)
        review_reject(r, "spec.remoteAccess.sourceSecurityGroups",
                      "must be empty if public is set");
    if (pool->template != NULL)
        check_template(r, pool);
    else if (aws_pool_has_own_image(pool))
        review_reject(r, "spec.amiType", "CUSTOM needs awsLaunchTemplate");
    check_role(r, pool);
    check_sizes(r, pool);
    check_labels_and_taints(r, pool);
    aws_check_hooks(r, pool->hooks);
    aws_check_tags(r, "spec.additionalTags");
}

/* Until the node group exists, a mistake in any field can still be mended. */
static void check_pool_update(const review *r)
{
    static const char *const fixed[] = {"spec.subnetIDs",
                                        "spec.availabilityZones",
                                        "spec.availabilityZoneSubnetType",
                                        "spec.roleName",
                                        "spec.rolePath",
                                        "spec.amiType",
                                        "spec.instanceType",
                                        "spec.capacityType",
                                        "spec.diskSize",
                                        "spec.remoteAccess",
                                        "spec.awsLaunchTemplate.name"};
    g_autoptr(arena) memory = arena_new();
    const aws_managed_pool *old = decode(memory, r->old), *pool = decode(memory, r->object);
    const char *recorded = meta_annotation(&old->meta, ANNOTATION_EKS_NODEGROUP);
    bool exists = json_is_true(old->ready) || is_nonempty(recorded);
    if ((exists || recorded != NULL) &&
        !g_str_equal(aws_nodegroup_name(memory, old), aws_nodegroup_name(memory, pool)))
        review_reject(r, "spec.eksNodegroupName", "cannot be changed: the node group is %s",
                      aws_nodegroup_name(memory, old));
    if (exists && (old->template == NULL) != (pool->template == NULL))
        review_reject(r, TEMPLATE, "can be neither added to a node group nor removed from it");
    for (size_t i = 0; i < G_N_ELEMENTS(fixed) && exists; i++)
        review_immutable(r, fixed[i]);
}

static void check_against_pool(const review *r, const machine_pool *pool)
{
    g_autoptr(arena) memory = arena_new();
    const aws_managed_pool *obj = decode(memory, r->object);
    const machine_spec *spec = &pool->template.spec;
    if (is_nonempty(obj->image_type) && g_str_has_prefix(obj->image_type, "AL2_") &&
        !aws_pool_has_own_image(obj) && spec->version != NULL && !aws_eks_has_al2(spec->version))
        review_warn(r, "spec.amiType", "EKS has no Amazon Linux 2 image for %.64s: use AL2023",
                    spec->version);
    if ((obj->template == NULL || aws_pool_borrows_template(obj)) &&
        (is_nonempty(spec->data_secret_name) || ref_kind(spec->bootstrap) != NULL))
        review_warn(
            r, TEMPLATE,
            "the bootstrap data of MachinePool %.253s is used only in a template of drover's",
            pool->meta.name);
    if (json_array_size(spec->taints) > 0 && json_array_size(obj->taints) == 0)
        review_warn(r, "spec.taints",
                    "EKS takes its taints from here, and not from MachinePool %.253s",
                    pool->meta.name);
    aws_check_replicas(r, pool, "spec.scaling", int_or(obj->min_size, 0),
                       int_or(obj->max_size, G_MAXINT));
}

static void survey_pools(const review *group, size_t count)
{
    aws_survey_pools(group, count, &aws_managed_pool_kind, check_against_pool);
}

static const pool_capabilities capabilities = {
    .managed = true,
    .min_size_path = "spec.scaling.minSize",
    .max_size_path = "spec.scaling.maxSize",
};

const kind_rules aws_managed_pool_rules = {
    &aws_managed_pool_kind, AWS_VERSIONS(),
    .check = check_pool,    .check_update = check_pool_update,
    .survey = survey_pools, .surveyed_with = &machine_pool_kind,
    .pool = &capabilities,
};
