#include "providers/aws/client/listing.h"

#include "base/digest.h"
#include "base/tree.h"

#define KEPT(...) .kept = ((const char *const[]){__VA_ARGS__, NULL})

static const char *const instance_fields[] = {
    "instanceId",
    "instanceType",
    "imageId",
    "instanceState.name",
    "stateReason.message",
    "placement.availabilityZone",
    "instanceLifecycle",
    "subnetId",
    "launchTime",
    "privateDnsName",
    "privateIpAddress",
    "dnsName",
    "ipAddress",
    "ipv6Address",
    "blockDeviceMapping",
    "networkInterfaceSet",
    "privateDnsNameOptions",
    NULL,
};

/* EC2 is asked by filter, since one unknown name or ID in a parameter fails the whole call. A call
 * takes 200 filter values, and a search by machine spends four on the states. */
static const aws_listing listings[] = {
    [LIST_GROUPS] = {AWS_AUTOSCALING, "DescribeAutoScalingGroups", "AutoScalingGroups", 100,
                     .key_name = "AutoScalingGroupNames", "AutoScalingGroupName", 100,
                     KEPT("AutoScalingGroupName", "AutoScalingGroupARN", "Status", "MinSize",
                          "MaxSize", "DesiredCapacity", "DefaultCooldown", "DefaultInstanceWarmup",
                          "CapacityRebalance", "VPCZoneIdentifier", "LaunchTemplate",
                          "MixedInstancesPolicy", "SuspendedProcesses", "Instances",
                          "WarmPoolSize")},
    [LIST_GROUPS_IN_FULL] = {AWS_AUTOSCALING, "DescribeAutoScalingGroups", "AutoScalingGroups",
                             100},
    [LIST_SCALING_POLICIES] = {AWS_AUTOSCALING, "DescribePolicies", "ScalingPolicies", 50,
                               KEPT("AutoScalingGroupName", "Enabled")},
    [LIST_SCHEDULED_ACTIONS] = {AWS_AUTOSCALING, "DescribeScheduledActions",
                                "ScheduledUpdateGroupActions", 100, KEPT("AutoScalingGroupName")},
    [LIST_HOOKS] = {AWS_AUTOSCALING, "DescribeLifecycleHooks", "LifecycleHooks",
                    KEPT("LifecycleHookName", "LifecycleTransition", "HeartbeatTimeout",
                         "DefaultResult", "NotificationTargetARN", "RoleARN",
                         "NotificationMetadata")},
    [LIST_LATEST_REFRESH] = {AWS_AUTOSCALING, "DescribeInstanceRefreshes", "InstanceRefreshes", 1,
                             true, KEPT("Status")},
    [LIST_LATEST_ACTIVITIES] = {AWS_AUTOSCALING, "DescribeScalingActivities", "Activities", 5, true,
                                KEPT("StatusCode", "StatusMessage", "Description")},
    [LIST_TEMPLATES] = {AWS_EC2, "DescribeLaunchTemplates", "launchTemplates", 200,
                        .key_name = "launch-template-name", "launchTemplateName", 200,
                        KEPT("launchTemplateId", "launchTemplateName", "latestVersionNumber",
                             "defaultVersionNumber")},
    [LIST_TEMPLATE_VERSIONS] = {AWS_EC2, "DescribeLaunchTemplateVersions",
                                "launchTemplateVersionSet", 200,
                                KEPT("versionNumber", "versionDescription", "launchTemplateData")},
    [LIST_USER_DATA] = {AWS_EC2, "DescribeLaunchTemplateVersions", "launchTemplateVersionSet",
                        KEPT("launchTemplateData.userData")},
    [LIST_INSTANCES] = {AWS_EC2, "DescribeInstances", "reservationSet", 1000,
                        KEPT("instanceId", "instanceType", "imageId",
                             "placement.availabilityZone")},
    [LIST_INSTANCES_IN_FULL] = {AWS_EC2, "DescribeInstances", "reservationSet", 1000,
                                .kept = instance_fields},
    [LIST_INSTANCES_BY_ID] = {AWS_EC2, "DescribeInstances", "reservationSet", 1000,
                              .key_name = "instance-id", "instanceId", 200, instance_fields},
    [LIST_INSTANCES_BY_MACHINE] = {AWS_EC2, "DescribeInstances", "reservationSet", 1000,
                                   .key_name = "tag:" AWS_TAG_MACHINE, "tags." AWS_TAG_MACHINE, 196,
                                   instance_fields},
    [LIST_IMAGES] = {AWS_EC2, "DescribeImages", "imagesSet",
                     KEPT("imageId", "name", "creationDate", "rootDeviceName",
                          "blockDeviceMapping")},
    [LIST_INSTANCE_TYPES] = {AWS_EC2, "DescribeInstanceTypes", "instanceTypeSet",
                             KEPT("processorInfo.supportedArchitectures", "vCpuInfo.defaultVCpus",
                                  "memoryInfo.sizeInMiB", "gpuInfo.gpus")},
    [LIST_SUBNETS] = {AWS_EC2, "DescribeSubnets", "subnetSet",
                      KEPT("subnetId", "availabilityZone", "vpcId")},
    [LIST_SECURITY_GROUPS] = {AWS_EC2, "DescribeSecurityGroups", "securityGroupInfo",
                              KEPT("groupId")},
    [LIST_EKS_CLUSTER] = {AWS_EKS, "DescribeCluster", "cluster",
                          KEPT("arn", "status", "version", "endpoint", "certificateAuthority.data",
                               "kubernetesNetworkConfig", "resourcesVpcConfig")},
    [LIST_EKS_VERSION] = {AWS_EKS, "DescribeCluster", "cluster", KEPT("version")},
    [LIST_NODEGROUPS] = {AWS_EKS, "ListNodegroups", "nodegroups"},
    [LIST_NODEGROUP] = {AWS_EKS, "DescribeNodegroup", "nodegroup",
                        KEPT("nodegroupArn", "status", "version", "releaseVersion", "amiType",
                             "nodeRole", "capacityType", "scalingConfig", "instanceTypes",
                             "subnets", "remoteAccess", "diskSize", "labels", "taints", "tags",
                             "resources", "health", "updateConfig", "nodeRepairConfig",
                             "launchTemplate")},
    [LIST_NODEGROUP_UPDATE] = {AWS_EKS, "DescribeUpdate", "update", KEPT("status", "errors")},
    [LIST_PARAMETER] = {AWS_SSM, "GetParameter", "Parameter", KEPT("Value")},
    [LIST_CALLER] = {AWS_STS, "GetCallerIdentity", "", KEPT("Account", "Arn")},

    [LIST_IMAGES_BY_ID] = {AWS_EC2, "DescribeImages", "imagesSet", .key_name = "image-id",
                           "imageId", 200, KEPT("imageId", "architecture")},
    [LIST_INSTANCE_TYPES_BY_NAME] = {AWS_EC2, "DescribeInstanceTypes", "instanceTypeSet", 100,
                                     .key_name = "instance-type", "instanceType", 200,
                                     KEPT("instanceType", "processorInfo.supportedArchitectures",
                                          "vCpuInfo.defaultVCpus")},
    [LIST_SUBNETS_BY_ID] = {AWS_EC2, "DescribeSubnets", "subnetSet", .key_name = "subnet-id",
                            "subnetId", 200,
                            KEPT("subnetId", "vpcId", "availableIpAddressCount", "ipv6Native")},
    [LIST_SECURITY_GROUPS_BY_ID] = {AWS_EC2, "DescribeSecurityGroups", "securityGroupInfo",
                                    .key_name = "group-id", "groupId", 200,
                                    KEPT("groupId", "vpcId")},
    [LIST_INSTANCE_SIZES] = {AWS_EC2, "DescribeInstances", "reservationSet", 1000,
                             KEPT("instanceType", "instanceLifecycle", "placement.tenancy",
                                  "cpuOptions")},
    [LIST_QUOTA] = {AWS_SERVICE_QUOTAS, "GetServiceQuota", "Quota", KEPT("QuotaName", "Value")},
    [LIST_ROLE] = {AWS_IAM, "GetRole", "Role", KEPT("Arn")},
    [LIST_PROFILE] = {AWS_IAM, "GetInstanceProfile", "InstanceProfile", KEPT("Arn")},
    [LIST_DECISIONS] = {AWS_IAM, "SimulatePrincipalPolicy", "EvaluationResults",
                        .first_page_only = true,
                        KEPT("EvalActionName", "EvalDecision", "MissingContextValues",
                             "OrganizationsDecisionDetail", "ResourceSpecificResults")},
    [TRY_RUN_INSTANCES] = {AWS_EC2, "RunInstances", "refusal", .is_dry_run = true},
    [TRY_CREATE_TEMPLATE] = {AWS_EC2, "CreateLaunchTemplate", "refusal", .is_dry_run = true},
    [TRY_CREATE_VERSION] = {AWS_EC2, "CreateLaunchTemplateVersion", "refusal", .is_dry_run = true},
};

const aws_listing *aws_listing_get(aws_listing_id id)
{
    return &listings[id];
}

json_t *aws_listing_params(const aws_listing *listing, const json_t *params, json_t *keys)
{
    json_t *all = params != NULL ? tree_copy(params) : json_object();
    bool is_ec2 = listing->api == AWS_EC2;
    aws_put_number(all, is_ec2 ? "MaxResults" : "MaxRecords", listing->page_size);
    aws_put_flag(all, "DryRun", listing->is_dry_run);
    if (keys != NULL && is_ec2)
        json_array_append_new(tree_ensure_array(all, "Filter"),
                              json_pack("{sssO}", "Name", listing->key_name, "Value", keys));
    else if (keys != NULL)
        json_object_set(all, listing->key_name, keys);
    return all;
}

static void keep_tags(json_t *kept, const json_t *tags, const char *key, const char *value)
{
    tree_each(tag, tags) {
        json_object_set(tree_ensure_object(kept, "tags"), tree_string(tag, key),
                        tree_get(tag, value));
    }
}

/* User data holds join tokens, so only its digest is kept unless it is what was asked for. */
static void digest_user_data(json_t *data)
{
    const char *encoded = tree_string(data, "userData");
    if (encoded == NULL)
        return;
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &length);
    tree_set_string(data, "userData", digest_of_bytes(bytes, length).text);
}

static void keep_item(const aws_listing *listing, const json_t *item, json_t *items)
{
    json_t *kept = listing->kept != NULL ? json_object() : tree_draft(item);
    for (const char *const *path = listing->kept; path != NULL && *path != NULL; path++)
        tree_set(kept, *path, json_incref(tree_get(item, *path)));
    keep_tags(kept, tree_get(item, "tagSet"), "key", "value");
    keep_tags(kept, tree_get(item, "Tags"), "Key", "Value");
    if (listing != &listings[LIST_USER_DATA])
        digest_user_data(tree_get(kept, "launchTemplateData"));
    json_array_append_new(items, kept);
}

bool aws_listing_collect(const aws_listing *listing, const json_t *page, json_t *items)
{
    const json_t *found = listing->is_dry_run ? NULL : tree_get(page, listing->items);
    if (json_is_object(found) && listing->api != AWS_EC2 && listing->api != AWS_AUTOSCALING) {
        keep_item(listing, found, items);
        return true;
    }
    tree_each(item, found) {
        const json_t *reserved = tree_get(item, "instancesSet");
        if (reserved == NULL)
            keep_item(listing, item, items);
        tree_each(instance, reserved)
            keep_item(listing, instance, items);
    }
    return json_is_array(found) || json_is_string(found);
}

bool aws_listing_collect_refusal(const aws_listing *listing, const GError *refusal, json_t *items)
{
    bool is_denied = error_is(refusal, ERROR_FORBIDDEN);
    if (!listing->is_dry_run ||
        !(is_denied || error_is(refusal, ERROR_INVALID) || error_is(refusal, ERROR_NOT_FOUND)))
        return false;
    json_array_append_new(items,
                          json_pack("{ss sb}", "message", refusal->message, "denied", is_denied));
    return true;
}

const char *aws_listing_next(const aws_listing *listing, const json_t *page)
{
    bool is_lower = listing->api == AWS_EC2 || listing->api == AWS_EKS;
    const char *cursor = tree_string(page, is_lower ? "nextToken" : "NextToken");
    return listing->first_page_only || cursor == NULL || *cursor == '\0' ? NULL : cursor;
}
