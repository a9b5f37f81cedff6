/* Auto Scaling groups as AWSMachinePools. */
#include "providers/aws/client/autoscaling.h"
#include "providers/aws/client/catalogue.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/client/launch_spec.h"
#include "providers/aws/client/launch_template.h"
#include "providers/aws/client/lifecycle_hook.h"
#include "providers/aws/import/import.h"

#define MIXED "MixedInstancesPolicy"
#define OVERRIDES MIXED ".LaunchTemplate.Overrides"
#define DISTRIBUTION MIXED ".InstancesDistribution"

typedef struct {
    const aws_import *import;
    const json_t *entry; /* As AWS describes it. */
    const asg_group *group;
    imported_group *out;
} candidate;

/* What the whole region has, of which one read serves all groups. */
typedef struct {
    json_t *groups, *policies, *schedule;
    instance_list tagged; /* The instances with the cluster's tag. */
} region;

static const kept_setting kept_settings[] = {
    {"TargetGroupARNs", "target groups"},
    {"LoadBalancerNames", "load balancers"},
    {"WarmPoolConfiguration", "a warm pool"},
    {"TerminationPolicies", "termination policies", "Default"},
    {"HealthCheckType", "health checks", "EC2"},
    {"MaxInstanceLifetime", "a maximum lifetime", "0"},
    {"NewInstancesProtectedFromScaleIn", "scale-in protection", "false"},
    {"InstanceMaintenancePolicy", "a maintenance policy"},
    {"PlacementGroup", "a placement group"},
    {"EnabledMetrics", "metrics"},
    {DISTRIBUTION ".SpotMaxPrice", "a spot price"},
    {"tags", "tags"},
    {0},
};

static bool has_tag(const asg_group *group, const char *key)
{
    return json_object_get(group->tags, key) != NULL;
}

static bool is_control_plane(const asg_group *group)
{
    return has_tag(group, "k8s.io/role/master") || has_tag(group, "k8s.io/role/control-plane");
}

static bool has_template_overrides(const json_t *entry)
{
    bool found = false;
    tree_each(each, tree_get(entry, OVERRIDES))
        found |= tree_get(each, "LaunchTemplateSpecification") || tree_get(each, "ImageId");
    return found;
}

static const char *obstacle_of(const candidate *self, bool is_refreshing)
{
    const asg_group *group = self->group;
    const char *ours = self->import->request->cluster,
               *tagged = asg_cluster_in_tags(group->tags, ours);
    if (tagged != NULL && !g_str_equal(tagged, ours))
        return arena_printf(self->import->memory, "its tags say that it is of cluster %s", tagged);
    if (has_tag(group, AWS_TAG_NODE_GROUP))
        return "EKS runs it for a managed node group";
    if (is_control_plane(group))
        return "it runs the control plane";
    if (group->status != NULL)
        return "it is being deleted";
    if (is_refreshing)
        return "an instance refresh is running";
    if (group->template_name == NULL)
        return "it has a launch configuration, and drover needs a launch template";
    if (has_template_overrides(self->entry))
        return "some of its instance types have a template or an image of their own";
    if (!g_str_equal(nonempty_or(tree_string(self->entry, "DesiredCapacityType"), "units"),
                     "units"))
        return "its capacity counts vCPUs or memory, and drover counts instances";
    if (tree_is(self->entry, "WarmPoolConfiguration.InstanceReusePolicy.ReuseOnScaleIn", "true"))
        return "its warm pool would bring back instances that drover has drained";
    if (json_array_size(group->settings.subnets) == 0)
        return "it names no subnets";
    return NULL;
}

/* What else changes the group's size, or NULL. drover would undo those changes if it sized the
 * pool. */
static const char *sizer_of(const asg_group *group, const region *all)
{
    if (has_tag(group, "k8s.io/cluster-autoscaler/enabled"))
        return "the cluster autoscaler";
    tree_each(policy, all->policies) {
        if (tree_is(policy, "AutoScalingGroupName", group->name) &&
            !tree_is(policy, "Enabled", "false"))
            return "its scaling policies";
    }
    return tree_find(all->schedule, "AutoScalingGroupName", group->name) != NULL
               ? "its scheduled actions"
               : NULL;
}

static void describe_mix(const candidate *self)
{
    const asg_settings *settings = &self->group->settings;
    json_t *policy = tree_ensure_object(self->out->spec, "mixedInstancesPolicy");
    tree_each(type, settings->instance_types)
        json_array_append_new(tree_ensure_array(policy, "overrides"),
                              json_pack("{sO}", "instanceType", type));
    tree_set(policy, "instancesDistribution",
             json_pack("{ss* si si ss*}", "onDemandAllocationStrategy",
                       settings->on_demand_strategy, "onDemandBaseCapacity",
                       settings->on_demand_base, "onDemandPercentageAboveBaseCapacity",
                       settings->on_demand_share, "spotAllocationStrategy",
                       settings->spot_strategy));
    tree_each(each, tree_get(self->entry, OVERRIDES))
        import_list_kept(self->out, each,
                         (const kept_setting[]){{"WeightedCapacity", "weights"},
                                                {"InstanceRequirements", "instance requirements"},
                                                {0}});
    if (self->group->units.heaviest > 1)
        import_add_note(self->out, "replicas counts instances; minSize and maxSize count "
                                   "weighted units, as AWS does.");
}

static void describe_settings(const candidate *self)
{
    const asg_settings *settings = &self->group->settings;
    json_t *spec = self->out->spec;
    tree_set(spec, "minSize", json_integer(settings->min_size));
    tree_set(spec, "maxSize", json_integer(settings->max_size));
    tree_each(id, settings->subnets)
        json_array_append_new(tree_ensure_array(spec, "subnets"), json_pack("{sO}", "id", id));
    aws_put_flag(spec, "capacityRebalance", settings->rebalance);
    if (settings->cooldown > 0 && settings->cooldown != aws_pool_seconds(NULL))
        tree_set(spec, "defaultCoolDown", json_sprintf("%ds", settings->cooldown));
    if (settings->warmup > 0)
        tree_set(spec, "defaultInstanceWarmup", json_sprintf("%ds", settings->warmup));
    tree_set(spec, "suspendProcesses.processes", aws_pool_process_fields(self->group->suspended));
    import_list_kept(self->out, self->entry, kept_settings);
    if (settings->is_mixed)
        describe_mix(self);
}

static reconcile_result describe_hooks(const candidate *self)
{
    json_t *names = NULL;
    reconcile_result state = asg_list_hooks(&self->import->aws, self->group, &names);
    tree_each(name, names) {
        if (!aws_hook_is_drovers(json_string_value(name)))
            json_array_append_new(self->out->kept,
                                  json_sprintf("the hook %s", json_string_value(name)));
    }
    return state;
}

static void note_earlier_instances(const candidate *self, const launch_template *template,
                                   int version)
{
    int count = 0;
    for (size_t i = 0; i < self->group->member_count; i++) {
        const asg_member *each = &self->group->members[i];
        count +=
            g_strcmp0(each->template_id, template->id) != 0 || each->template_version != version;
    }
    if (count > 0)
        import_add_note(self->out,
                        "Instances with other settings than these: %d. They stay "
                        "until a change, or `drover rollout restart`.",
                        count);
}

/* An image that has been withdrawn no longer says which device is its root. */
static const char *likely_root(const json_t *data)
{
    return tree_find(tree_get(data, "BlockDeviceMapping"), "DeviceName", "/dev/xvda") != NULL
               ? "/dev/xvda"
               : "/dev/sda1";
}

static reconcile_result describe_instances(const candidate *self, const json_t *data)
{
    const char *image = tree_string(data, "ImageId");
    ec2_root root = {0};
    if (image == NULL) {
        self->out->left_out = "its launch template names no image";
        return result_settled();
    }
    reconcile_result state = ec2_describe_root(&self->import->aws, image, &root);
    json_t *spec = launch_spec_of(data, nonempty_or(root.device, likely_root(data)));
    if (root.device != NULL)
        tree_set(spec, "rootVolume.deviceName", NULL);
    tree_set(self->out->spec, "awsLaunchTemplate", spec);
    if (!g_str_has_prefix(image, "ami-"))
        import_add_note(self->out, "AWS looks its image up at each launch. Writing an image's "
                                   "ID pins it, and replaces the instances.");
    tree_each(name, arena_tree(self->import->memory, launch_data_beyond_spec(data)))
        json_array_append_new(self->out->kept,
                              json_sprintf("the template's %s", json_string_value(name)));
    return state;
}

static reconcile_result describe_template(const candidate *self)
{
    const aws_access *aws = &self->import->aws;
    const launch_template *template = NULL;
    reconcile_result state = template_find(aws, self->group->template_name, &template);
    const json_t *version = template_version(template, self->group->settings.template_version);
    if (version == NULL) {
        self->out->left_out = "its launch template, or the version that it launches, is gone";
        return state;
    }
    int number = aws_number(version, "versionNumber");
    json_auto_t *data = launch_data_of_reply(tree_get(version, "launchTemplateData"));
    state = first_unsettled(describe_instances(self, data),
                            template_user_data(aws, template->id, number, &self->out->user_data));
    self->out->is_user_data_harmless =
        self->out->user_data != NULL && aws_user_data_is_harmless(self->out->user_data);
    note_earlier_instances(self, template, number);
    return state;
}

static reconcile_result describe(const candidate *self, const region *all)
{
    imported_group *out = self->out;
    bool is_refreshing = false;
    reconcile_result state = asg_is_refreshing(&self->import->aws, self->group, &is_refreshing);
    aws_import_owner(self->import, out, self->group->tags);
    out->left_out = nonempty_or(out->left_out, obstacle_of(self, is_refreshing));
    if (out->left_out != NULL)
        return state;
    out->kind = &aws_machine_pool_kind;
    out->replicas = self->group->settings.desired;
    out->sized_by = sizer_of(self->group, all);
    describe_settings(self);
    state = first_unsettled(state, describe_hooks(self));
    return first_unsettled(state, describe_template(self));
}

static bool is_of_cluster(const aws_import *import, const asg_group *group, const region *all)
{
    const char *cluster = import->request->cluster;
    bool has_tagged_member = false;
    for (size_t i = 0; i < group->member_count; i++)
        has_tagged_member |= ec2_pick(all->tagged, group->members[i].id) != NULL;
    return has_tagged_member || g_strcmp0(asg_cluster_in_tags(group->tags, cluster), cluster) == 0;
}

static reconcile_result read_region(const aws_import *import, region *all)
{
    const aws_access *aws = &import->aws;
    const char *key =
        arena_printf(import->memory, "kubernetes.io/cluster/%s", import->request->cluster);
    reconcile_result reads[] = {
        aws_list(aws, (aws_query){LIST_GROUPS_IN_FULL, .poll = POLL_RARELY}, &all->groups),
        aws_list(aws, (aws_query){LIST_SCALING_POLICIES, .poll = POLL_RARELY}, &all->policies),
        aws_list(aws, (aws_query){LIST_SCHEDULED_ACTIONS, .poll = POLL_RARELY}, &all->schedule),
        ec2_find_tagged(aws, key, "*", POLL_RARELY, &all->tagged),
    };
    return first_unsettled(first_unsettled(reads[0], reads[1]),
                           first_unsettled(reads[2], reads[3]));
}

reconcile_result aws_import_groups(const aws_import *import)
{
    const import_request *request = import->request;
    region all = {0};
    reconcile_result state = read_region(import, &all);
    tree_each(entry, is_settled(state) ? all.groups : NULL) {
        const asg_group *group = asg_read(import->ctx, entry);
        bool is_managed = request->is_managed && has_tag(group, AWS_TAG_NODE_GROUP);
        if (request->groups != NULL ? !import_wants(request, group->name)
                                    : is_managed || !is_of_cluster(import, group, &all))
            continue;
        candidate next = {
            .import = import,
            .entry = entry,
            .group = group,
            .out = import_add_group(import->ctx, import->fleet, "Auto Scaling group", group->name)};
        state = first_unsettled(state, describe(&next, &all));
    }
    return state;
}
