/* Auto Scaling groups: the calls that define them. scaling.c makes them act. */
#include <string.h>

#include "providers/aws/sim/compute.h"

#define INVALID "ValidationError"
#define OVERRIDES "MixedInstancesPolicy.LaunchTemplate.Overrides"
#define DISTRIBUTION "MixedInstancesPolicy.InstancesDistribution"

enum {
    MOST_NAMES = 100,
    MOST_TAGS_EDITED = 25,
    USUAL_PAGE = 50,
    LARGEST_GROUP = 10000,
};

json_t *sim_group_named(sim_call *call)
{
    json_t *group = account_get(call, "group", sim_text(call, "AutoScalingGroupName"));
    return group != NULL ? group : sim_reject(call, INVALID, "AutoScalingGroup name not found");
}

void sim_group_save(sim_call *call, json_t *group)
{
    account_put(call, "group", tree_string(group, "AutoScalingGroupName"), group);
}

const char *sim_member_kind(sim_call *call, const json_t *group)
{
    return sim_id_for(call, "member-", tree_string(group, "AutoScalingGroupName"));
}

json_t *sim_group_template(const json_t *group)
{
    json_t *mixed =
        tree_get(group, "MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification");
    return mixed != NULL ? mixed : tree_get(group, "LaunchTemplate");
}

static bool resolve_template(sim_call *call, json_t *group)
{
    json_t *spec = sim_group_template(group);
    const json_t *template = sim_template_find(call, spec);
    const json_t *version = sim_template_version(template, tree_string(spec, "Version"));
    if (version == NULL)
        return sim_reject(call, INVALID, "The launch template or its version does not exist.");
    if (tree_get(version, "_data.InstanceType") == NULL && tree_get(group, OVERRIDES) == NULL)
        return sim_reject(call, INVALID, "The launch template has no instance type.");
    if (tree_get(group, "MixedInstancesPolicy") && tree_get(version, "_data.InstanceMarketOptions"))
        return sim_reject(call, INVALID, "A mixed instances policy cannot use market options.");
    if (tree_get(version, "_data.NetworkInterface") && tree_get(version, "_data.SecurityGroupId"))
        return sim_reject(call, INVALID, "With a network interface, security groups go there.");
    bool is_given_now = sim_group_template(call->params) != NULL;
    if (is_given_now && !sim_check_references(call, tree_get(version, "_data")))
        return sim_reject(call, INVALID, "The launch template is not valid: %s", call->message);
    json_object_set(spec, "LaunchTemplateId", tree_get(template, "launchTemplateId"));
    json_object_set(spec, "LaunchTemplateName", tree_get(template, "launchTemplateName"));
    return true;
}

/* A distribution is updated field by field, and is reported whole. Overrides that are not mentioned
 * stay, and an empty list comes as an empty text. */
static void apply_policy(json_t *group, const json_t *policy)
{
    json_t *distribution = json_pack(
        "{ss ss ss ss}", "OnDemandAllocationStrategy", "prioritized", "OnDemandBaseCapacity", "0",
        "OnDemandPercentageAboveBaseCapacity", "100", "SpotAllocationStrategy", "lowest-price");
    json_object_update(distribution, tree_get(group, DISTRIBUTION));
    json_object_update(distribution, tree_get(policy, "InstancesDistribution"));
    const json_t *given = tree_get(policy, "LaunchTemplate.Overrides");
    json_t *overrides =
        json_is_string(given) ? NULL : tree_copy(given ? given : tree_get(group, OVERRIDES));
    tree_set(group, "MixedInstancesPolicy", tree_copy(policy));
    tree_set(group, OVERRIDES, overrides);
    tree_set(group, DISTRIBUTION, distribution);
    json_object_del(group, "LaunchTemplate");
}

static bool apply_sizes(sim_call *call, json_t *group)
{
    int least = sim_number(group, "MinSize", -1), most = sim_number(group, "MaxSize", -1);
    if (least < 0 || least > most || most > LARGEST_GROUP)
        return sim_reject(call, INVALID, "Max bound, %d, must be from min bound, %d, to %d.", most,
                          least, LARGEST_GROUP);
    int moved = CLAMP(sim_number(group, "DesiredCapacity", least), least, most);
    int desired = sim_number(call->params, "DesiredCapacity", moved);
    if (desired < least || desired > most)
        return sim_reject(call, INVALID, "Desired capacity %d must be from %d to %d.", desired,
                          least, most);
    tree_set(group, "DesiredCapacity", json_integer(desired));
    return true;
}

static bool apply_settings(sim_call *call, json_t *group)
{
    static const char *const plain[] = {"MinSize",
                                        "MaxSize",
                                        "DefaultCooldown",
                                        "DefaultInstanceWarmup",
                                        "CapacityRebalance",
                                        "VPCZoneIdentifier",
                                        "LaunchTemplate",
                                        "TargetGroupARNs",
                                        "LoadBalancerNames",
                                        "TerminationPolicies",
                                        "HealthCheckType",
                                        "HealthCheckGracePeriod",
                                        "MaxInstanceLifetime",
                                        "PlacementGroup",
                                        "NewInstancesProtectedFromScaleIn",
                                        "DesiredCapacityType"};
    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++) {
        if (tree_get(call->params, plain[i]) != NULL)
            tree_set(group, plain[i], tree_copy(tree_get(call->params, plain[i])));
    }
    if (tree_get(call->params, "LaunchTemplate") != NULL)
        json_object_del(group, "MixedInstancesPolicy");
    else if (json_is_object(tree_get(call->params, "MixedInstancesPolicy")))
        apply_policy(group, tree_get(call->params, "MixedInstancesPolicy"));

    /* A group that drover 0.1.0 saved may be uneven, and stays so until it gets new zones. */
    if (tree_get(call->params, "VPCZoneIdentifier") != NULL)
        tree_set(group, "_balances", json_true());
    const char *subnets = tree_string(group, "VPCZoneIdentifier");
    if (subnets == NULL || *subnets == '\0' || sim_is_missing(subnets))
        return sim_reject(call, INVALID, "The subnets do not exist.");
    return apply_sizes(call, group) && resolve_template(call, group);
}

static bool put_hook(sim_call *call, json_t *group, const json_t *given)
{
    const char *name = tree_string(given, "LifecycleHookName");
    int timeout = sim_number(given, "HeartbeatTimeout", 3600);
    if (name == NULL || tree_string(given, "LifecycleTransition") == NULL)
        return sim_reject(call, INVALID, "A hook needs a name and a transition.");
    if (timeout < 30 || timeout > 7200)
        return sim_reject(call, INVALID, "HeartbeatTimeout must be from 30 to 7200.");

    json_t *hook = json_pack("{ss}", "DefaultResult", "ABANDON");
    json_object_update(hook, json_object_get(tree_get(group, "_hooks"), name));
    json_object_update(hook, (json_t *)given);
    json_object_del(hook, "Action");
    json_object_del(hook, "Version");
    tree_set(hook, "HeartbeatTimeout", json_integer(timeout));
    json_object_set_new(tree_ensure_object(group, "_hooks"), name, hook);
    return true;
}

static void note_propagation(json_t *group, const json_t *tags)
{
    tree_each(tag, tags) {
        const char *key = tree_string(tag, "Key");
        if (tree_is(tag, "PropagateAtLaunch", "true"))
            json_object_set_new(tree_ensure_object(group, "_propagated"), key, json_true());
        else
            json_object_del(tree_get(group, "_propagated"), key);
    }
}

static json_t *saved(sim_call *call, json_t *group)
{
    sim_group_save(call, group);
    return json_object();
}

static json_t *create_group(sim_call *call)
{
    const char *name = sim_text(call, "AutoScalingGroupName");
    if (name == NULL)
        return sim_reject(call, INVALID, "AutoScalingGroupName is required.");
    if (account_get(call, "group", name) != NULL)
        return sim_reject(call, "AlreadyExists", "A group named %s already exists.", name);

    const char *arn = arena_printf(
        call->memory, "arn:aws:autoscaling:%s:%s:autoScalingGroup:%s:autoScalingGroupName/%s",
        call->region, call->cloud->id, sim_new_id(call, ""), name);
    json_auto_t *group =
        json_pack("{ss ss ss ss ss s[]}", "AutoScalingGroupName", name, "AutoScalingGroupARN", arn,
                  "DefaultCooldown", "300", "HealthCheckType", "EC2", "CreatedTime",
                  instant_format(call->now).text, "SuspendedProcesses");
    if (!apply_settings(call, group) || !sim_add_tags(call, group, tree_get(call->params, "Tags")))
        return NULL;
    note_propagation(group, tree_get(call->params, "Tags"));
    tree_each(hook, tree_get(call->params, "LifecycleHookSpecificationList")) {
        if (!put_hook(call, group, hook))
            return NULL;
    }
    return saved(call, group);
}

static json_t *update_group(sim_call *call)
{
    json_auto_t *group = tree_copy(sim_group_named(call));
    if (tree_get(group, "Status") != NULL)
        return sim_reject(call, INVALID, "The group is being deleted.");
    if (group == NULL || !apply_settings(call, group))
        return NULL;
    const json_t *before = sim_group_named(call);
    if (!tree_equal(tree_get(before, DISTRIBUTION), tree_get(group, DISTRIBUTION)))
        tree_set(group, "_repurchase", json_true());
    return saved(call, group);
}

static json_t *delete_group(sim_call *call)
{
    json_t *group = sim_group_named(call);
    if (group == NULL)
        return NULL;
    if (json_array_size(account_get_all(call, sim_member_kind(call, group))) > 0 &&
        !tree_is(call->params, "ForceDelete", "true"))
        return sim_reject(call, "ResourceInUse", "The group still has instances.");
    tree_set_string(group, "Status", "Delete in progress");
    return saved(call, group);
}

static json_t *describe_groups(sim_call *call)
{
    const json_t *names = tree_get(call->params, "AutoScalingGroupNames");
    if (json_array_size(names) >
        (size_t)MIN(sim_number(call->params, "MaxRecords", USUAL_PAGE), MOST_NAMES))
        return sim_reject(call, INVALID, "There are more names than MaxRecords.");
    json_auto_t *found = json_array();
    tree_each(group, account_view_all(call, "group")) {
        if (names != NULL && !tree_contains(names, tree_string(group, "AutoScalingGroupName")))
            continue;
        json_t *entry = json_copy(group);
        json_object_set(entry, "Instances", account_view_all(call, sim_member_kind(call, group)));
        json_t *tags = tree_ensure_array(entry, "Tags");
        tree_each_member(key, value, tree_get(group, "_tags"))
            json_array_append_new(
                tags, json_pack("{sssOsb}", "Key", key, "Value", value, "PropagateAtLaunch",
                                json_object_get(tree_get(group, "_propagated"), key) != NULL));
        json_array_append_new(found, entry);
    }
    return sim_page(call, found, "AutoScalingGroups", MOST_NAMES);
}

static json_t *edit_tags(sim_call *call)
{
    bool adding = g_str_equal(call->action, "CreateOrUpdateTags");
    if (json_array_size(tree_get(call->params, "Tags")) > MOST_TAGS_EDITED)
        return sim_reject(call, INVALID, "A call takes at most %d tags.", MOST_TAGS_EDITED);
    tree_each(tag, tree_get(call->params, "Tags")) {
        json_t *group = account_get(call, "group", tree_string(tag, "ResourceId"));
        json_auto_t *list = json_pack("[O]", tag);
        if (group == NULL)
            return sim_reject(call, INVALID, "AutoScalingGroup name not found");
        if (!adding)
            sim_remove_tags(group, list);
        else if (!sim_add_tags(call, group, list))
            return NULL;
        note_propagation(group, list);
        sim_group_save(call, group);
    }
    return json_object();
}

static json_t *edit_processes(sim_call *call)
{
    bool suspending = g_str_equal(call->action, "SuspendProcesses");
    static const char *const processes[] = {
        "Launch",      "Terminate",       "AddToLoadBalancer", "AlarmNotification", "AZRebalance",
        "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy",  "ScheduledActions",
    };
    json_t *group = sim_group_named(call);
    if (group == NULL)
        return NULL;
    const json_t *named = tree_get(call->params, "ScalingProcesses");
    json_t *suspended = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
        bool was = tree_find(tree_get(group, "SuspendedProcesses"), "ProcessName", processes[i]);
        if (named == NULL || tree_contains(named, processes[i]) ? suspending : was)
            json_array_append_new(suspended, json_pack("{ss}", "ProcessName", processes[i]));
    }
    tree_set(group, "SuspendedProcesses", suspended);
    return saved(call, group);
}

static json_t *put_lifecycle_hook(sim_call *call)
{
    json_t *group = sim_group_named(call);
    return group != NULL && put_hook(call, group, call->params) ? saved(call, group) : NULL;
}

static json_t *delete_lifecycle_hook(sim_call *call)
{
    json_t *group = sim_group_named(call);
    if (group == NULL)
        return NULL;
    if (json_object_del(tree_get(group, "_hooks"), sim_text(call, "LifecycleHookName")) != 0)
        return sim_reject(call, INVALID, "No Lifecycle Hook found");
    return saved(call, group);
}

/* Warm pools, policies and scheduled actions are only kept and shown. */
static json_t *put_setting(sim_call *call)
{
    json_t *group = sim_group_named(call);
    if (group == NULL)
        return NULL;
    json_t *given = tree_copy(call->params);
    json_object_del(given, "Action");
    json_object_del(given, "Version");
    bool is_policy = g_str_equal(call->action, "PutScalingPolicy");
    if (g_str_equal(call->action, "PutWarmPool"))
        tree_set(group, "WarmPoolConfiguration", given);
    else
        json_array_append_new(tree_ensure_array(group, is_policy ? "_policies" : "_schedule"),
                              given);
    return saved(call, group);
}

static json_t *describe_settings(sim_call *call)
{
    bool of_policies = g_str_equal(call->action, "DescribePolicies");
    json_auto_t *found = json_array();
    tree_each(group, account_view_all(call, "group"))
        json_array_extend(found, tree_get(group, of_policies ? "_policies" : "_schedule"));
    return of_policies ? sim_page(call, found, "ScalingPolicies", USUAL_PAGE)
                       : sim_page(call, found, "ScheduledUpdateGroupActions", MOST_NAMES);
}

static json_t *describe_part(sim_call *call, const char *part, const char *name)
{
    const json_t *group = account_view(call, "group", sim_text(call, "AutoScalingGroupName"));
    if (group == NULL)
        return sim_reject(call, INVALID, "AutoScalingGroup name not found");
    json_auto_t *items = json_array();
    json_array_extend(items, tree_get(group, part));
    tree_each_member(key, item, tree_get(group, part))
        json_array_append(items, item);
    bool is_paged = !json_is_object(tree_get(group, part));
    return is_paged ? sim_page(call, items, name, MOST_NAMES) : json_pack("{sO}", name, items);
}

static json_t *describe_hooks(sim_call *call)
{
    return describe_part(call, "_hooks", "LifecycleHooks");
}

static json_t *describe_refreshes(sim_call *call)
{
    return describe_part(call, "_refreshes", "InstanceRefreshes");
}

static json_t *describe_activities(sim_call *call)
{
    return describe_part(call, "_activities", "Activities");
}

const sim_action sim_group_actions[] = {
    {"CreateAutoScalingGroup", create_group},
    {"UpdateAutoScalingGroup", update_group},
    {"SetDesiredCapacity", update_group},
    {"DeleteAutoScalingGroup", delete_group},
    {"DescribeAutoScalingGroups", describe_groups},
    {"CreateOrUpdateTags", edit_tags},
    {"DeleteTags", edit_tags},
    {"SuspendProcesses", edit_processes},
    {"ResumeProcesses", edit_processes},
    {"PutLifecycleHook", put_lifecycle_hook},
    {"DeleteLifecycleHook", delete_lifecycle_hook},
    {"PutWarmPool", put_setting},
    {"PutScalingPolicy", put_setting},
    {"PutScheduledUpdateGroupAction", put_setting},
    {"DescribePolicies", describe_settings},
    {"DescribeScheduledActions", describe_settings},
    {"DescribeLifecycleHooks", describe_hooks},
    {"DescribeInstanceRefreshes", describe_refreshes},
    {"DescribeScalingActivities", describe_activities},
    {0},
};
