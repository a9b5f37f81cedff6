#include "providers/aws/client/autoscaling.h"

#include <stdlib.h>
#include <string.h>

#include "engine/permit.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/client/lifecycle_hook.h"

#define MIXED "MixedInstancesPolicy"
#define MIXED_TEMPLATE MIXED ".LaunchTemplate.LaunchTemplateSpecification"
#define OVERRIDES MIXED ".LaunchTemplate.Overrides"
#define DISTRIBUTION MIXED ".InstancesDistribution"
#define ON_DEMAND_SHARE "OnDemandPercentageAboveBaseCapacity"

enum {
    MOST_PROTECTED = 50, /* In one call. */
    MOST_TAGS_EDITED = 25,
};

static member_state state_of(const char *name)
{
    static const struct {
        const char *pattern;
        member_state state;
    } states[] = {
        {"Pending:Wait", MEMBER_HELD_AT_START}, {"Pending*", MEMBER_STARTING},
        {"InService", MEMBER_IN_SERVICE},       {"Terminating:Wait", MEMBER_HELD_AT_END},
        {"Terminat*", MEMBER_ENDING},
    };
    for (size_t i = 0; name != NULL && i < G_N_ELEMENTS(states); i++) {
        if (g_pattern_match_simple(states[i].pattern, name))
            return states[i].state;
    }
    return MEMBER_ASIDE;
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const asg_member *)a)->id, ((const asg_member *)b)->id);
}

static void read_members(reconcile_context *ctx, const json_t *instances, asg_group *group)
{
    group->members = arena_array(ctx_arena(ctx), asg_member, json_array_size(instances));
    tree_each(entry, instances) {
        group->members[group->member_count++] = (asg_member){
            .id = aws_text(entry, "InstanceId"),
            .provider_id = ec2_provider_id(ctx, aws_text(entry, "AvailabilityZone"),
                                           aws_text(entry, "InstanceId")),
            .zone = aws_text(entry, "AvailabilityZone"),
            .type = tree_string(entry, "InstanceType"),
            .state = state_of(tree_string(entry, "LifecycleState")),
            .template_id = tree_string(entry, "LaunchTemplate.LaunchTemplateId"),
            .template_version = aws_number(entry, "LaunchTemplate.Version"),
            .is_protected = tree_is(entry, "ProtectedFromScaleIn", "true"),
            .weight = MAX(aws_number(entry, "WeightedCapacity"), 1),
        };
        const asg_member *added = &group->members[group->member_count - 1];
        group->active += added->state <= MEMBER_IN_SERVICE;
        group->units.active += added->state <= MEMBER_IN_SERVICE ? added->weight : 0;
    }
    qsort(group->members, group->member_count, sizeof(asg_member), by_id);
}

static const json_t *template_of(const json_t *entry)
{
    return tree_get(entry, tree_get(entry, MIXED_TEMPLATE) ? MIXED_TEMPLATE : "LaunchTemplate");
}

static asg_settings read_settings(arena *memory, const json_t *entry)
{
    json_t *subnets = arena_tree(memory, json_array());
    g_auto(GStrv) ids = g_strsplit(aws_text(entry, "VPCZoneIdentifier"), ",", -1);
    for (char **id = ids; *id != NULL; id++)
        json_array_append_new(subnets, json_string(g_strstrip(*id)));

    json_t *shares = tree_get(entry, DISTRIBUTION);
    return (asg_settings){
        .min_size = aws_number(entry, "MinSize"),
        .max_size = aws_number(entry, "MaxSize"),
        .desired = aws_number(entry, "DesiredCapacity"),
        .cooldown = aws_number(entry, "DefaultCooldown"),
        .warmup = aws_number(entry, "DefaultInstanceWarmup"),
        .rebalance = tree_is(entry, "CapacityRebalance", "true"),
        .subnets = subnets,
        .template_id = tree_string(template_of(entry), "LaunchTemplateId"),
        .template_version = tree_string(template_of(entry), "Version"),
        .is_mixed = tree_get(entry, MIXED_TEMPLATE) != NULL,
        .instance_types = aws_column(memory, tree_get(entry, OVERRIDES), "InstanceType"),
        .on_demand_strategy = tree_string(shares, "OnDemandAllocationStrategy"),
        .spot_strategy = tree_string(shares, "SpotAllocationStrategy"),
        .on_demand_base = aws_number(shares, "OnDemandBaseCapacity"),
        .on_demand_share =
            tree_get(shares, ON_DEMAND_SHARE) != NULL ? aws_number(shares, ON_DEMAND_SHARE) : 100,
        .policy = tree_get(entry, MIXED),
    };
}

static reconcile_result query_group(const aws_access *aws, const char *name, aws_poll poll,
                                    json_t **items)
{
    aws_query query = {LIST_GROUPS, name, .watch_key = aws_watch_key(aws, "group", name), poll};
    return aws_list(aws, query, items);
}

/* Turns the desired capacity from units into instances. With weights, the last instance can take a
 * group above its capacity. */
static void read_weights(const json_t *entry, asg_group *group)
{
    asg_weights *units = &group->units;
    units->lightest = json_array_size(tree_get(entry, OVERRIDES)) > 0 ? G_MAXINT : 1;
    units->heaviest = 1;
    tree_each(each, tree_get(entry, OVERRIDES)) {
        int weight = MAX(aws_number(each, "WeightedCapacity"), 1);
        units->lightest = MIN(units->lightest, weight);
        units->heaviest = MAX(units->heaviest, weight);
    }
    units->desired = group->settings.desired;
    int lacking = units->desired - units->active;
    group->settings.desired = group->active + (lacking > 0 ? (lacking - 1) / units->lightest + 1
                                                           : lacking / units->heaviest);
}

int asg_units(const asg_group *group, int instances)
{
    return instances == group->settings.desired
               ? group->units.desired
               : group->units.active + (instances - group->active) * group->units.lightest;
}

const asg_group *asg_read(reconcile_context *ctx, const json_t *entry)
{
    arena *memory = ctx_arena(ctx);
    asg_group *group = arena_array(memory, asg_group, 1);
    *group = (asg_group){
        .name = aws_text(entry, "AutoScalingGroupName"),
        .arn = tree_string(entry, "AutoScalingGroupARN"),
        .status = nonempty_or(tree_string(entry, "Status"), NULL),
        .settings = read_settings(memory, entry),
        .template_name = tree_string(template_of(entry), "LaunchTemplateName"),
        .tags = tree_get(entry, "tags"),
        .suspended = aws_column(memory, tree_get(entry, "SuspendedProcesses"), "ProcessName"),
        .warm = aws_number(entry, "WarmPoolSize"),
    };
    read_members(ctx, tree_get(entry, "Instances"), group);
    read_weights(entry, group);
    return group;
}

reconcile_result asg_find(const aws_access *aws, const char *name, const asg_group **found)
{
    json_t *items = NULL;
    reconcile_result state = query_group(aws, name, POLL_GROUP, &items);
    *found = json_array_size(items) > 0 ? asg_read(aws->ctx, json_array_get(items, 0)) : NULL;
    return state;
}

const char *asg_cluster_in_tags(const json_t *tags, const char *expected)
{
    static const char *const prefixes[] = {"kubernetes.io/cluster/", AWS_PROVIDER "/cluster/"};
    const char *found = tree_string(tags, "KubernetesCluster");
    tree_each_member(key, value, tags) {
        for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
            if (g_str_has_prefix(key, prefixes[i]) && g_strcmp0(found, expected) != 0)
                found = key + strlen(prefixes[i]);
        }
    }
    return found;
}

void asg_watch(const aws_access *aws, const char *name)
{
    query_group(aws, name, POLL_BUSY, NULL);
}

aws_change asg_change_of(const aws_access *aws, const char *action, const char *name,
                         const char *part, json_t *params)
{
    tree_set_string(params, "AutoScalingGroupName", name);
    return (aws_change){AWS_AUTOSCALING, action, name, params, {aws_watch_key(aws, part, name)}};
}

static reconcile_result change_group(const aws_access *aws, const char *action, const char *name,
                                     json_t *params)
{
    asg_watch(aws, name);
    return aws_make(aws, asg_change_of(aws, action, name, "group", params));
}

/* An update replaces all overrides, so it must repeat their weights, and the overrides that name no
 * instance type. */
static void put_overrides(json_t *params, const asg_settings *settings)
{
    const json_t *present = tree_get(settings->policy, "LaunchTemplate.Overrides");
    tree_each(type, settings->instance_types) {
        json_t *found = tree_find(present, "InstanceType", json_string_value(type));
        json_array_append_new(tree_ensure_array(params, OVERRIDES),
                              found ? json_incref(found) : json_pack("{sO}", "InstanceType", type));
    }
    tree_each(each, json_array_size(settings->instance_types) == 0 ? present : NULL) {
        if (tree_get(each, "InstanceType") == NULL)
            json_array_append(tree_ensure_array(params, OVERRIDES), each);
    }
}

static void put_source(json_t *params, const asg_settings *settings)
{
    tree_set(params, settings->is_mixed ? MIXED_TEMPLATE : "LaunchTemplate",
             json_pack("{ss* ss*}", "LaunchTemplateId", settings->template_id, "Version",
                       settings->template_version));
    if (!settings->is_mixed)
        return;
    put_overrides(params, settings);
    aws_put_text(params, DISTRIBUTION ".OnDemandAllocationStrategy", settings->on_demand_strategy);
    aws_put_text(params, DISTRIBUTION ".SpotAllocationStrategy", settings->spot_strategy);

    /* An update keeps what it does not mention, so the defaults of these two are spelt out. */
    tree_set(params, DISTRIBUTION ".OnDemandBaseCapacity", json_integer(settings->on_demand_base));
    tree_set(params, DISTRIBUTION "." ON_DEMAND_SHARE, json_integer(settings->on_demand_share));

    /* No spec has the last two settings, so the group keeps its own. AWS takes a number of pools
     * only with the strategy lowest-price. */
    const json_t *present = tree_get(settings->policy, "InstancesDistribution");
    aws_put_text(params, DISTRIBUTION ".SpotMaxPrice", tree_string(present, "SpotMaxPrice"));
    if (g_strcmp0(settings->spot_strategy, "lowest-price") == 0)
        aws_put_number(params, DISTRIBUTION ".SpotInstancePools",
                       aws_number(present, "SpotInstancePools"));
}

static json_t *params_of(const asg_settings *settings)
{
    json_auto_t *subnets = tree_sorted_strings(settings->subnets);
    g_autofree char *subnet_list = tree_join(subnets, ",");
    json_t *params =
        json_pack("{si si si si si sb ss}", "MinSize", settings->min_size, "MaxSize",
                  settings->max_size, "DesiredCapacity", settings->desired, "DefaultCooldown",
                  settings->cooldown, "DefaultInstanceWarmup", settings->warmup,
                  "CapacityRebalance", settings->rebalance, "VPCZoneIdentifier", subnet_list);
    put_source(params, settings);
    return params;
}

static json_t *tag_list_of(const char *name, const json_t *tags, bool propagate)
{
    json_t *list = aws_tag_list(tags);
    tree_each(tag, list)
        json_object_update_new(tag,
                               json_pack("{sssssb}", "ResourceId", name, "ResourceType",
                                         "auto-scaling-group", "PropagateAtLaunch", propagate));
    return list;
}

reconcile_result asg_create(const aws_access *aws, const char *name, const asg_settings *settings,
                            const json_t *tags, const aws_hook *hooks, size_t hook_count)
{
    json_t *params = params_of(settings);
    tree_set(params, "Tags", tag_list_of(name, tags, false));
    for (size_t i = 0; i < hook_count; i++)
        json_array_append_new(tree_ensure_array(params, "LifecycleHookSpecificationList"),
                              asg_hook_params(&hooks[i]));
    aws_change change = asg_change_of(aws, "CreateAutoScalingGroup", name, "group", params);
    change.watch_keys[1] = aws_watch_key(aws, "hooks", name);
    change.harmless = ERROR_EXISTS;
    asg_watch(aws, name);
    return aws_make(aws, change);
}

asg_difference asg_compare(reconcile_context *ctx, const asg_group *group,
                           const asg_settings *wanted)
{
    asg_settings actual = group->settings;
    if (wanted->on_demand_strategy == NULL)
        actual.on_demand_strategy = NULL;
    if (wanted->spot_strategy == NULL)
        actual.spot_strategy = NULL;
    asg_difference found = {.present = arena_tree(ctx_arena(ctx), params_of(&actual)),
                            .wanted = arena_tree(ctx_arena(ctx), params_of(wanted))};
    tree_each_member(name, value, found.wanted) {
        if (tree_equal(value, json_object_get(found.present, name))) {
            json_object_del(found.present, name);
            json_object_del(found.wanted, name);
        }
    }
    return found;
}

void asg_require_permits(const aws_access *aws, const asg_group *group)
{
    for (size_t i = 0; i < group->member_count; i++) {
        if (group->members[i].state != MEMBER_ENDING)
            ctx_require_permit(aws->ctx, group->members[i].provider_id);
    }
}

reconcile_result asg_update(const aws_access *aws, const asg_group *group,
                            const asg_settings *wanted)
{
    /* Sending only what differs cannot undo what an autoscaler did a moment ago. */
    json_t *params = asg_compare(aws->ctx, group, wanted).wanted;
    if (json_object_size(params) == 0)
        return result_settled();
    if (MIN(wanted->desired, wanted->max_size) < MIN(group->settings.desired, group->active))
        asg_require_permits(aws, group);

    /* An empty list is spelt as an empty text. With no list, the group may keep its overrides. */
    if (wanted->is_mixed && json_array_size(wanted->instance_types) == 0 &&
        json_array_size(group->settings.instance_types) > 0)
        tree_set_string(params, OVERRIDES, "");
    if (wanted->desired != group->settings.desired)
        tree_set(params, "DesiredCapacity", json_integer(asg_units(group, wanted->desired)));
    return change_group(aws, "UpdateAutoScalingGroup", group->name, json_incref(params));
}

/* A new array of up to `most` items from `first` on. */
static json_t *slice_of(const json_t *array, size_t first, size_t most)
{
    json_t *slice = json_array();
    for (size_t i = first; i < first + most; i++)
        json_array_append(slice, json_array_get(array, i));
    return slice;
}

reconcile_result asg_protect(const aws_access *aws, const asg_group *group, const json_t *ids,
                             bool protect)
{
    reconcile_result state = result_settled();
    for (size_t first = 0; first < json_array_size(ids); first += MOST_PROTECTED) {
        json_t *params = json_pack("{sb so}", "ProtectedFromScaleIn", protect, "InstanceIds",
                                   slice_of(ids, first, MOST_PROTECTED));
        state =
            first_unsettled(state, change_group(aws, "SetInstanceProtection", group->name, params));
    }
    return state;
}

static reconcile_result edit_tags(const aws_access *aws, const char *action, const char *name,
                                  const json_t *tags, bool propagate)
{
    json_auto_t *list = tag_list_of(name, tags, propagate);
    reconcile_result state = result_settled();
    for (size_t first = 0; first < json_array_size(list); first += MOST_TAGS_EDITED) {
        json_t *params = json_pack("{so}", "Tags", slice_of(list, first, MOST_TAGS_EDITED));
        aws_change change = {
            AWS_AUTOSCALING, action, name, params, {aws_watch_key(aws, "group", name)}};
        asg_watch(aws, name);
        state = first_unsettled(state, aws_make(aws, change));
    }
    return state;
}

reconcile_result asg_retag(const aws_access *aws, const asg_group *group, tag_changes changes,
                           bool propagate)
{
    reconcile_result removal = edit_tags(aws, "DeleteTags", group->name, changes.remove, propagate);
    return first_unsettled(
        edit_tags(aws, "CreateOrUpdateTags", group->name, changes.set, propagate), removal);
}

/* Makes no call if no process is chosen, as AWS takes an empty list for all processes. */
static reconcile_result edit_processes(const aws_access *aws, const char *action, const char *name,
                                       const json_t *processes, const json_t *except)
{
    json_auto_t *chosen = json_array();
    tree_each(each, processes) {
        if (!tree_contains(except, json_string_value(each)))
            json_array_append(chosen, each);
    }
    if (json_array_size(chosen) == 0)
        return result_settled();
    json_t *params = json_pack("{sO}", "ScalingProcesses", chosen);
    return change_group(aws, action, name, params);
}

reconcile_result asg_suspend_only(const aws_access *aws, const asg_group *group,
                                  const json_t *processes)
{
    reconcile_result first =
        edit_processes(aws, "SuspendProcesses", group->name, processes, group->suspended);
    return first_unsettled(
        first, edit_processes(aws, "ResumeProcesses", group->name, group->suspended, processes));
}

reconcile_result asg_delete(const aws_access *aws, const asg_group *group)
{
    asg_require_permits(aws, group);
    json_t *params = json_pack("{sb}", "ForceDelete", true);
    return change_group(aws, "DeleteAutoScalingGroup", group->name, params);
}

reconcile_result asg_terminate(const aws_access *aws, const asg_group *group,
                               const asg_member *member, bool shrink)
{
    ctx_require_permit(aws->ctx, member->provider_id);
    aws_change change = {
        .api = AWS_AUTOSCALING,
        .action = "TerminateInstanceInAutoScalingGroup",
        .subject = member->id,
        .params =
            json_pack("{sssb}", "InstanceId", member->id, "ShouldDecrementDesiredCapacity", shrink),
        .watch_keys = {aws_watch_key(aws, "group", group->name)},
        .hold = AWS_READS_LAG,
        .key = aws_watch_key(aws, "terminate", member->id),
        .once = true,
        .harmless = shrink ? ERROR_FAILED : ERROR_INVALID, /* The group has noticed its end. */
    };
    return aws_make(aws, change);
}

reconcile_result asg_query(const aws_access *aws, aws_listing_id listing, const char *group,
                           const char *part, aws_poll poll, json_t **items)
{
    json_t *params = json_pack("{ss}", "AutoScalingGroupName", group);
    aws_query query = {listing, .params = params, aws_watch_key(aws, part, group), poll};
    return aws_list(aws, query, items);
}

reconcile_result asg_launch_failure(const aws_access *aws, const asg_group *group,
                                    const char **failure)
{
    json_t *activities = NULL;
    reconcile_result state =
        asg_query(aws, LIST_LATEST_ACTIVITIES, group->name, "activities", POLL_GROUP, &activities);
    *failure = NULL;
    tree_each(activity, activities) {
        if (!g_str_has_prefix(aws_text(activity, "Description"), "Launching"))
            continue;
        if (tree_is(activity, "StatusCode", "Failed") ||
            tree_is(activity, "StatusCode", "Cancelled"))
            *failure = aws_text(activity, "StatusMessage");
        break;
    }
    return state;
}

reconcile_result asg_is_refreshing(const aws_access *aws, const asg_group *group,
                                   bool *is_refreshing)
{
    static const char *const unfinished[] = {"Pending",    "InProgress",         "Baking",
                                             "Cancelling", "RollbackInProgress", NULL};
    json_t *items = NULL;
    reconcile_result state =
        asg_query(aws, LIST_LATEST_REFRESH, group->name, "refresh", POLL_GROUP, &items);
    *is_refreshing = g_strv_contains(unfinished, aws_text(json_array_get(items, 0), "Status"));
    if (*is_refreshing)
        asg_query(aws, LIST_LATEST_REFRESH, group->name, "refresh", POLL_BUSY, NULL);
    return state;
}
