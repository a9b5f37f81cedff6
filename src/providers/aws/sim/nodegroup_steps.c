/* What EKS does for a node group over time, through a launch template and an Auto Scaling group of
 * its own: creating, updating, draining what the group ends, and deleting. */
#include <string.h>

#include "providers/aws/sim/nodegroups.h"

#define END_HOOK "Terminate-LC-Hook"
#define SMALL_STEP_TAKES SECONDS(10)
#define NOTICES_SIZE_AFTER SECONDS(60)
#define GIVES_UP_AFTER MINUTES(15)
#define DELETION_DRAINS_FOR MINUTES(5)

typedef struct {
    sim_call *call;
    json_t *nodegroup;
    const char *name; /* Of its Auto Scaling group and its template. */
    json_t *group;    /* NULL if there is none. */
} managed_group;

/* Takes over `params`. */
static const json_t *invoke(const managed_group *self, const sim_action *actions,
                            const char *action, json_t *params)
{
    sim_call inner = *self->call;
    inner.action = action;
    inner.params = arena_tree(inner.memory, params);
    while (!g_str_equal(actions->name, action))
        actions++;
    return arena_tree(inner.memory, actions->serve(&inner));
}

static json_t *members_of(const managed_group *self)
{
    return self->group != NULL
               ? account_get_all(self->call, sim_member_kind(self->call, self->group))
               : NULL;
}

static const json_t *instance_of(const managed_group *self, const json_t *member)
{
    return account_get(self->call, "instance", tree_string(member, "InstanceId"));
}

static bool has_node(const json_t *instance)
{
    return tree_bool(instance, "_joined") && tree_is(instance, "instanceState.name", "running");
}

static bool is_ready(const managed_group *self, const json_t *member)
{
    const json_t *instance = instance_of(self, member);
    return !is_leaving(member) && has_node(instance) &&
           strstr(sim_image_name(self->call, tree_string(instance, "imageId")), "broken") == NULL;
}

static bool has_waited(const managed_group *self, const json_t *resource, GTimeSpan time)
{
    return self->call->now >= tree_int(resource, "_since", 0) + time;
}

static bool drain(const managed_group *self, const json_t *member)
{
    const json_t *instance = instance_of(self, member);
    return !has_node(instance) ||
           world_drain(self->call->cloud->shared, tree_string(instance, "privateDnsName"));
}

static void release(const managed_group *self, const json_t *member)
{
    invoke(self, sim_member_actions, "CompleteLifecycleAction",
           json_pack("{ss ss sO}", "AutoScalingGroupName", self->name, "LifecycleHookName",
                     END_HOOK, "InstanceId", tree_get(member, "InstanceId")));
}

/* Whoever has chosen an instance, EKS drains it for a while, and then ends it whatever is left. */
static void serve_hook(const managed_group *self)
{
    bool is_deleting = tree_is(self->nodegroup, "status", "DELETING");
    tree_each(member, members_of(self)) {
        if (json_object_get(tree_get(member, "_waits"), END_HOOK) != NULL &&
            (has_waited(self, member, is_deleting ? DELETION_DRAINS_FOR : GIVES_UP_AFTER) ||
             drain(self, member)))
            release(self, member);
    }
}

/* The Auto Scaling group */

static int size_of(const managed_group *self, const char *name)
{
    return sim_number(self->group, name, 0);
}

static void resize(const managed_group *self, int least, int most, int desired)
{
    json_object_update_new(self->group, json_pack("{si si si}", "MinSize", least, "MaxSize", most,
                                                  "DesiredCapacity", CLAMP(desired, least, most)));
    sim_group_save(self->call, self->group);
}

static void grow(const managed_group *self, int by)
{
    resize(self, size_of(self, "MinSize"), size_of(self, "MaxSize") + by,
           size_of(self, "DesiredCapacity") + by);
}

static void launch_version(const managed_group *self, const char *version)
{
    tree_set_string(sim_group_template(self->group), "Version", version);
    sim_group_save(self->call, self->group);
}

static json_t *group_params(const managed_group *self)
{
    const json_t *nodegroup = self->nodegroup, *sizes = tree_get(nodegroup, "scalingConfig");
    g_autofree char *subnets = tree_join(tree_get(nodegroup, "subnets"), ",");
    json_t *params = json_pack(
        "{ss sO sO sO ss s[{ss ss si ss}] s[{ss sO} {ss sO} {ss ss}]}", "AutoScalingGroupName",
        self->name, "MinSize", tree_get(sizes, "minSize"), "MaxSize", tree_get(sizes, "maxSize"),
        "DesiredCapacity", tree_get(sizes, "desiredSize"), "VPCZoneIdentifier", subnets,
        "LifecycleHookSpecificationList", "LifecycleHookName", END_HOOK, "LifecycleTransition",
        "autoscaling:EC2_INSTANCE_TERMINATING", "HeartbeatTimeout", 1800, "DefaultResult",
        "CONTINUE", "Tags", "Key", "eks:cluster-name", "Value", tree_get(nodegroup, "clusterName"),
        "Key", "eks:nodegroup-name", "Value", tree_get(nodegroup, "nodegroupName"), "Key",
        "k8s.io/cluster-autoscaler/enabled", "Value", "true");
    tree_set(params, "MixedInstancesPolicy",
             json_pack("{s{s{ss ss}} s{si}}", "LaunchTemplate", "LaunchTemplateSpecification",
                       "LaunchTemplateName", self->name, "Version", "1", "InstancesDistribution",
                       "OnDemandPercentageAboveBaseCapacity",
                       tree_is(nodegroup, "capacityType", "SPOT") ? 0 : 100));
    return params;
}

static json_t *template_params(const managed_group *self, const json_t *nodegroup)
{
    return json_pack("{ss so}", "LaunchTemplateName", self->name, "LaunchTemplateData",
                     tree_copy(tree_get(nodegroup, "_data")));
}

/* Health */

static void set_issue(const managed_group *self, const char *code, const char *message)
{
    tree_set(self->nodegroup, "health.issues",
             code != NULL ? json_pack("[{ss ss s[s]}]", "code", code, "message", message,
                                      "resourceIds", self->name)
                          : json_array());
}

static const char *launch_failure(const managed_group *self)
{
    return json_array_size(members_of(self)) < (size_t)size_of(self, "DesiredCapacity")
               ? tree_string(json_array_get(tree_get(self->group, "_activities"), 0),
                             "StatusMessage")
               : NULL;
}

static void come_to_rest(const managed_group *self)
{
    const char *failure = launch_failure(self);
    if (self->group == NULL)
        set_issue(self, "AutoScalingGroupNotFound", "The Auto Scaling group was not found.");
    else if (!tree_is(self->nodegroup, "_version",
                      tree_string(sim_group_template(self->group), "Version")))
        set_issue(self, "Ec2LaunchTemplateVersionMismatch", "The group launches another version.");
    else
        set_issue(self, failure != NULL ? "AsgInstanceLaunchFailures" : NULL, failure);
    const char *status =
        json_array_size(tree_get(self->nodegroup, "health.issues")) > 0 ? "DEGRADED" : "ACTIVE";
    if (!tree_is(self->nodegroup, "status", status))
        sim_nodegroup_enter(self->call, self->nodegroup, status);
}

/* EKS takes a while to notice sizes that were set through Auto Scaling. */
static bool follow_sizes(const managed_group *self)
{
    json_auto_t *sizes =
        json_pack("{si si si}", "minSize", size_of(self, "MinSize"), "maxSize",
                  size_of(self, "MaxSize"), "desiredSize", size_of(self, "DesiredCapacity"));
    bool differs =
        self->group != NULL && !tree_equal(sizes, tree_get(self->nodegroup, "scalingConfig"));
    instant since = tree_int(self->nodegroup, "_differs_since", self->call->now);
    tree_set(self->nodegroup, "_differs_since", differs ? json_integer(since) : NULL);
    if (differs && self->call->now >= since + NOTICES_SIZE_AFTER)
        json_object_set(self->nodegroup, "scalingConfig", sizes);
    return differs;
}

/* Creating and deleting */

static void fail_creation(const managed_group *self, const char *code, const char *message)
{
    set_issue(self, code, message);
    sim_nodegroup_enter(self->call, self->nodegroup, "CREATE_FAILED");
}

static void step_creation(const managed_group *self)
{
    json_t *nodegroup = self->nodegroup;
    int ready = 0;
    tree_each(member, members_of(self))
        ready += is_ready(self, member);
    if (!has_waited(self, nodegroup, SMALL_STEP_TAKES))
        return;
    if (tree_bool(nodegroup, "_cannot_merge")) {
        fail_creation(self, "Ec2LaunchTemplateInvalidConfiguration",
                      "User data was not in the MIME multipart format.");
    } else if (tree_get(nodegroup, "resources") == NULL) {
        invoke(self, sim_template_actions, "CreateLaunchTemplate",
               template_params(self, nodegroup));
        invoke(self, sim_group_actions, "CreateAutoScalingGroup", group_params(self));
        tree_set(nodegroup, "resources.autoScalingGroups", json_pack("[{ss}]", "name", self->name));
        tree_set_string(nodegroup, "_version", "1");
    } else if (ready >= size_of(self, "DesiredCapacity")) {
        come_to_rest(self);
    } else if (has_waited(self, nodegroup, GIVES_UP_AFTER)) {
        const char *failure = launch_failure(self);
        fail_creation(self, failure != NULL ? "AsgInstanceLaunchFailures" : "NodeCreationFailure",
                      nonempty_or(failure, "Instances failed to join the Kubernetes cluster."));
    }
}

/* Returns whether anything is left. */
static bool step_deletion(const managed_group *self)
{
    if (self->group == NULL) {
        invoke(self, sim_template_actions, "DeleteLaunchTemplate",
               json_pack("{ss}", "LaunchTemplateName", self->name));
        return !has_waited(self, self->nodegroup, SMALL_STEP_TAKES);
    }
    if (size_of(self, "MaxSize") > 0)
        resize(self, 0, 0, 0);
    if (json_array_size(members_of(self)) == 0 || has_waited(self, self->nodegroup, GIVES_UP_AFTER))
        invoke(self, sim_group_actions, "DeleteAutoScalingGroup",
               json_pack("{ss ss}", "AutoScalingGroupName", self->name, "ForceDelete", "true"));
    return true;
}

/* Updates */

static void end_update(const managed_group *self, const char *code, const char *message)
{
    json_auto_t *update = tree_copy(tree_get(self->nodegroup, "_update"));
    json_t *after = tree_get(update, "_after");
    tree_set_string(update, "status", code != NULL ? "Failed" : "Successful");
    if (code != NULL) {
        tree_set(update, "errors",
                 json_pack("[{ss ss}]", "errorCode", code, "errorMessage", message));
    } else {
        json_object_set(after, "tags", tree_get(self->nodegroup, "tags"));
        json_object_clear(self->nodegroup);
        json_object_update(self->nodegroup, after);
    }
    json_object_del(self->nodegroup, "_update");
    json_object_del(update, "_after");
    sim_update_save(self->call, update);
    come_to_rest(self);
}

/* Assumes the worst of EKS: the added nodes stay, and those being drained stay cordoned. */
static void fail_upgrade(const managed_group *self, const char *code, const char *message)
{
    launch_version(self, tree_string(self->nodegroup, "_version"));
    end_update(self, code, message);
}

static void finish_config_update(const managed_group *self, const json_t *update)
{
    const json_t *sizes = tree_get(update, "_after.scalingConfig");
    if (tree_get(update, "_sizes") != NULL)
        resize(self, sim_number(sizes, "minSize", 0), sim_number(sizes, "maxSize", 0),
               sim_number(update, "_sizes.desiredSize", size_of(self, "DesiredCapacity")));
    end_update(self, NULL, NULL);
}

static void begin_upgrade(const managed_group *self, json_t *update)
{
    const json_t *config = tree_get(self->nodegroup, "updateConfig");
    int size = size_of(self, "DesiredCapacity");
    int batch = sim_number(config, "maxUnavailable",
                           (size * sim_number(config, "maxUnavailablePercentage", 0) + 99) / 100);
    json_auto_t *zones = json_object();
    tree_each(subnet, tree_get(self->nodegroup, "subnets"))
        json_object_set(zones, sim_zone_of(self->call, json_string_value(subnet)), subnet);
    bool surges = size > 0 && !tree_is(config, "updateStrategy", "MINIMAL");
    int surge = surges ? MAX(2 * (int)json_object_size(zones), batch) : 0;

    const json_t *made = invoke(self, sim_template_actions, "CreateLaunchTemplateVersion",
                                template_params(self, tree_get(update, "_after")));
    const char *version = tree_string(made, "launchTemplateVersion.versionNumber");
    tree_set_string(update, "_after._version", version);
    json_object_update_new(update, json_pack("{si si sI}", "_batch", MAX(batch, 1), "_surge", surge,
                                             "_since", (json_int_t)self->call->now));
    launch_version(self, version);
    grow(self, surge);
}

static void replace_batch(const managed_group *self, json_t *update, const json_t *outdated)
{
    bool is_overdue = has_waited(self, update, GIVES_UP_AFTER);
    for (size_t i = 0; i < MIN(json_array_size(outdated), (size_t)tree_int(update, "_batch", 1));
         i++) {
        const json_t *member = json_array_get(outdated, i);
        if (!drain(self, member) && !(is_overdue && tree_bool(update, "_force")))
            continue;
        invoke(self, sim_member_actions, "TerminateInstanceInAutoScalingGroup",
               json_pack("{sO}", "InstanceId", tree_get(member, "InstanceId")));
        release(self, member);
        tree_set(update, "_since", json_integer(self->call->now));
    }
    if (has_waited(self, update, GIVES_UP_AFTER))
        fail_upgrade(self, "PodEvictionFailure", "Reached max retries while trying to evict pods.");
}

static void step_upgrade(const managed_group *self, json_t *update)
{
    json_auto_t *outdated = json_array();
    int ready = 0, leaving = 0, surge = sim_number(update, "_surge", 0);
    tree_each(member, members_of(self)) {
        if (is_leaving(member))
            leaving++;
        else if (!tree_is(update, "_after._version", tree_string(member, "LaunchTemplate.Version")))
            json_array_append(outdated, member);
        else
            ready += is_ready(self, member);
    }
    int lacking = size_of(self, "DesiredCapacity") - ready - (int)json_array_size(outdated);
    if (json_array_size(outdated) == 0 && surge > 0) {
        /* The group chooses what goes, so this honours no disruption budget for long. */
        grow(self, -surge);
        tree_set(update, "_surge", json_integer(0));
    } else if (lacking > 0) {
        if (has_waited(self, update, GIVES_UP_AFTER))
            fail_upgrade(self, "NodeCreationFailure", "New nodes did not become Ready.");
    } else if (json_array_size(outdated) > 0) {
        replace_batch(self, update, outdated);
    } else if (lacking == 0 && leaving == 0) {
        invoke(self, sim_template_actions, "DeleteLaunchTemplateVersions",
               json_pack("{ss s[O]}", "LaunchTemplateName", self->name, "LaunchTemplateVersion",
                         tree_get(self->nodegroup, "_version")));
        end_update(self, NULL, NULL);
    }
}

static void step_update(const managed_group *self)
{
    json_t *update = tree_unshare(self->nodegroup, "_update");
    if (!has_waited(self, self->nodegroup, SMALL_STEP_TAKES))
        return;
    if (self->group == NULL)
        end_update(self, "Unknown", "The Auto Scaling group was not found.");
    else if (tree_is(update, "type", "ConfigUpdate"))
        finish_config_update(self, update);
    else if (tree_get(update, "_batch") == NULL)
        begin_upgrade(self, update);
    else
        step_upgrade(self, update);
}

bool sim_nodegroup_step(sim_call *call, json_t *nodegroup)
{
    json_auto_t *before = tree_copy(nodegroup);
    const char *status = tree_string(before, "status");
    const char *name = arena_printf(call->memory, "eks-%s-%s", tree_string(before, "nodegroupName"),
                                    tree_string(before, "_id"));
    managed_group self = {call, nodegroup, name, account_get(call, "group", name)};
    bool is_busy = g_str_has_suffix(status, "ING");
    serve_hook(&self);
    if (g_str_equal(status, "DELETING") && !step_deletion(&self)) {
        account_remove(call, "nodegroup", sim_nodegroup_key(call, nodegroup));
        return false;
    }
    if (g_str_equal(status, "CREATING")) {
        step_creation(&self);
    } else if (g_str_equal(status, "UPDATING")) {
        step_update(&self);
    } else if (g_str_equal(status, "ACTIVE") || g_str_equal(status, "DEGRADED")) {
        is_busy = follow_sizes(&self);
        come_to_rest(&self);
    }
    if (!tree_equal(before, nodegroup))
        sim_nodegroup_save(call, nodegroup);
    return is_busy;
}
