/* AWSMachinePool: sizing, draining, ownership, deletion and cost. */
#include <string.h>

#include "aws_fixture.h"

#define OWNED_TAG "sigs.k8s.io/cluster-api-provider-aws/cluster/"

static json_t *group_of(aws_fixture *self)
{
    return aws_resource(self, "group", "web");
}

static const char *first_instance(aws_fixture *self)
{
    return arena_printf(self->memory, "%s",
                        tree_string(json_array_get(aws_alive(self), 0), "instanceId"));
}

static void assert_all_gone(aws_fixture *self)
{
    g_assert_cmpuint(aws_count_resources(self, "group") + aws_count_resources(self, "template"), ==,
                     0);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 0);
    g_assert_cmpuint(fixture_count(self->fixture, "awsmp") + fixture_count(self->fixture, "awsm"),
                     ==, 0);
    g_assert_cmpuint(fixture_count(self->fixture, "machines"), ==, 0);
}

static void a_pool_comes_up_with_a_machine_for_each_instance(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    const json_t *pool = fixture_get(self->fixture, AWS_POOL);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpuint(fixture_count(self->fixture, "machines"), ==, 3);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, "mp/web"), "status.readyReplicas", 0), ==,
                    3);
    g_assert_cmpuint(json_array_size(tree_get(pool, "spec.providerIDList")), ==, 3);
    g_assert_cmpstr(tree_string(json_array_get(tree_get(pool, "status.instances"), 0), "version"),
                    ==, "v1.33.2");
    g_assert_cmpstr(tree_string(group_of(self), "VPCZoneIdentifier"), ==, "subnet-1a,subnet-1b");
    g_assert_cmpint(aws_count_alive(self, "keyName", "shop-key"), ==, 3);
    g_assert_cmpstr(web_condition(self->fixture, AWS_POOL, "Ready", "status"), ==, "True");
}

static void keep_four_pods(fixture *f, G_GNUC_UNUSED void *data)
{
    int up = 0;
    tree_each(pod, fixture_list(f, "pods"))
        up += tree_get(pod, "metadata.deletionTimestamp") == NULL;
    g_assert_cmpint(up, >=, 4);
}

static const char *open_node(aws_fixture *self)
{
    tree_each(node, fixture_list(self->fixture, "nodes")) {
        if (!tree_bool(node, "spec.unschedulable"))
            return tree_string(node, "metadata.name");
    }
    g_assert_not_reached();
}

static void put_a_pod_on_each_node(aws_fixture *self, int min_available)
{
    tree_each(node, fixture_list(self->fixture, "nodes"))
        fixture_add_pod(self->fixture, tree_string(node, "metadata.name"),
                        tree_string(node, "metadata.name"), "shop");
    fixture_add_budget(self->fixture, "shop", min_available);
}

static void scaling_in_respects_a_budget(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(5, "");
    put_a_pod_on_each_node(self, 4);
    fixture_on_change(self->fixture, keep_four_pods, NULL);
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 3}");

    /* Far longer than any hook would wait. */
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpint(self->ended, ==, 1);
    fixture_add_pod(self->fixture, "moved", open_node(self), "shop");
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 2);
    g_assert_cmpint(self->launched, ==, 5);
    g_assert_cmpint(self->undrained, ==, 0);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 3);
}

static void scaling_in_takes_the_marked_and_keeps_zones_even(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(6, "minSize: 6");
    const char *marked = web_machine(self->fixture, 2);
    web_annotate(self->fixture, marked, "cluster.x-k8s.io/delete-machine", "yes");
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 2}");
    fixture_patch(self->fixture, AWS_POOL, "spec: {minSize: 1, maxSize: 2}");
    aws_settle(self);
    g_assert_null(fixture_get(self->fixture, marked));
    g_assert_cmpint(aws_count_alive(self, "subnetId", "subnet-1a"), ==, 1);
    g_assert_cmpint(aws_count_alive(self, "subnetId", "subnet-1b"), ==, 1);
    g_assert_cmpstr(tree_string(group_of(self), "MaxSize"), ==, "2");
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_stale_read_does_not_let_the_group_choose(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    const char *only = web_machine(self->fixture, 0);
    self->faults->lag = SECONDS(30);
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 3}");
    fixture_run_for(self->fixture, SECONDS(5));
    fixture_restart(self->fixture);
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 2}");
    aws_settle(self);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 2);
    g_assert_false(aws_was_sent(self, "UpdateAutoScalingGroup", "DesiredCapacity=2"));
    g_assert_nonnull(fixture_get(self->fixture, only));
}

/* Stale reads keep drover from letting go of what the group holds, and so widen each window. */
static void growing_again_leaves_room_for_what_is_ending(void)
{
    for (int replicas = 3; replicas <= 5; replicas += 2) {
        g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "minSize: 0");
        self->faults->lag = SECONDS(30);
        fixture_patch(self->fixture, "mp/web", "spec: {replicas: 0}");
        aws_await_calls(self, "TerminateInstanceInAutoScalingGroup", 3);
        fixture_patch(self->fixture, "mp/web", "spec: {replicas: %d}", replicas);
        aws_settle(self);
        g_assert_cmpuint(json_array_size(aws_alive(self)), ==, replicas);
        g_assert_cmpint(self->most_alive, ==, replicas);
    }
}

static void an_instance_ends_before_its_replacement_is_launched(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    self->faults->lag = SECONDS(30);
    const char *machines[] = {web_machine(self->fixture, 0), web_machine(self->fixture, 1)};
    fixture_delete(self->fixture, machines[0]);
    fixture_delete(self->fixture, machines[1]);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 5);
    g_assert_cmpint(self->most_alive, ==, 3);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void scaling_in_chooses_only_when_nodes_can_be_seen(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    store *nodes = fixture_simulation(self->fixture)->nodes_link;
    store_link_cut(nodes, ERROR_UNAUTHORIZED);
    fixture_run_for(self->fixture, MINUTES(1));
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 1}");
    fixture_run_for(self->fixture, MINUTES(5));
    tree_each(each, fixture_list(self->fixture, "machines"))
        g_assert_null(tree_get(each, "metadata.deletionTimestamp"));
    store_link_restore(nodes);
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 1);
}

static void a_stale_read_does_not_lower_the_capacity_twice(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    const char *other = web_machine(self->fixture, 0);
    web_annotate(self->fixture, web_machine(self->fixture, 2), "cluster.x-k8s.io/delete-machine",
                 "yes");
    self->faults->lag = SECONDS(60);
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 2}");
    fixture_run_for(self->fixture, SECONDS(10));
    fixture_delete(self->fixture, other);
    fixture_run_for(self->fixture, SECONDS(10));
    g_assert_cmpuint(aws_count_calls(self, "TerminateInstanceInAutoScalingGroup"), ==, 2);
    g_assert_cmpint(tree_int(group_of(self), "DesiredCapacity", 0), ==, 2);
}

static void a_drain_that_is_held_up_does_not_hold_up_growth(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    put_a_pod_on_each_node(self, 2);
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 1}");
    fixture_run_for(self->fixture, MINUTES(1));
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 4}");
    fixture_run_for(self->fixture, MINUTES(2));
    g_assert_cmpint(self->launched, ==, 4 + 1); /* The surge makes room for the one that drains. */
    g_assert_cmpint(self->ended, ==, 0);
}

static void an_autoscalers_victim_is_held_until_it_is_drained(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    web_annotate(self->fixture, "mp/web", "cluster.x-k8s.io/replicas-managed-by", "autoscaler");
    put_a_pod_on_each_node(self, 3);
    aws_meddle_scaling(self, "SetDesiredCapacity&AutoScalingGroupName=web&DesiredCapacity=2");
    fixture_run_for(self->fixture, MINUTES(20));
    g_assert_cmpint(self->ended, ==, 0);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, "mp/web"), "spec.replicas", 0), ==, 2);

    fixture_add_pod(self->fixture, "moved", open_node(self), "shop");
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 1);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void an_autoscaled_pool_follows_new_bounds(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    web_annotate(self->fixture, "mp/web", "cluster.x-k8s.io/replicas-managed-by", "autoscaler");
    fixture_patch(self->fixture, AWS_POOL, "spec: {minSize: 5, maxSize: 10}");
    aws_settle(self);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, "mp/web"), "spec.replicas", 0), ==, 5);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 5);

    fixture_patch(self->fixture, AWS_POOL, "spec: {minSize: 1, maxSize: 2}");
    aws_settle(self);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, "mp/web"), "spec.replicas", 0), ==, 2);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void replicas_out_of_bounds_change_nothing(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 200}");
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, "ReplicasOutOfBounds");
    g_assert_cmpint(self->launched + self->ended, ==, 2);
}

static void outside_changes_are_repaired(void)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(2, "suspendProcesses: {processes: {azRebalance: true}}");
    aws_meddle_scaling(
        self,
        "UpdateAutoScalingGroup&AutoScalingGroupName=web&DesiredCapacity=4&DefaultCooldown=7");
    aws_meddle_scaling(self, "ResumeProcesses&AutoScalingGroupName=web");
    aws_meddle_scaling(
        self, "SuspendProcesses&AutoScalingGroupName=web&ScalingProcesses.member.1=HealthCheck");
    fixture_run(self->fixture);
    const json_t *suspended = tree_get(group_of(self), "SuspendedProcesses");
    g_assert_cmpuint(json_array_size(suspended), ==, 1);
    g_assert_nonnull(tree_find(suspended, "ProcessName", "AZRebalance"));
    g_assert_cmpstr(tree_string(group_of(self), "DefaultCooldown"), ==, "300");
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 2);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_pool_with_launches_suspended_launches_nothing(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_pool(self, "web", 2, "minSize: 1, suspendProcesses: {all: true}");
    fixture_run(self->fixture);
    g_assert_cmpint(self->launched, ==, 0);
    g_assert_cmpint(tree_int(group_of(self), "DesiredCapacity", 0), ==, 2);
}

static void only_its_own_tags_and_unlisted_hooks_are_removed(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(
        1, "additionalTags: {team: a, old: b}, refreshPreferences: {disable: true},"
           " lifecycleHooks: [{name: logs, lifecycleTransition: "
           "'autoscaling:EC2_INSTANCE_TERMINATING'}]");
    aws_meddle_scaling(self,
                       "CreateOrUpdateTags&Tags.member.1.ResourceId=web&Tags.member.1.Key=audit");
    fixture_patch(self->fixture, AWS_POOL,
                  "spec: {additionalTags: {team: c, old: null}, lifecycleHooks: null}");
    fixture_run(self->fixture);
    g_assert_nonnull(tree_get(group_of(self), "_tags.audit"));
    g_assert_null(tree_get(group_of(self), "_hooks.logs"));
    g_assert_nonnull(tree_get(group_of(self), "_hooks.drover-drain"));
    const json_t *tagged[] = {group_of(self), aws_resource(self, "template", "web")};
    for (size_t i = 0; i < G_N_ELEMENTS(tagged); i++) {
        g_assert_cmpstr(tree_string(tagged[i], "_tags.team"), ==, "c");
        g_assert_null(tree_get(tagged[i], "_tags.old"));
    }
}

static void replace_one(const void *kind)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    put_a_pod_on_each_node(self, 2);
    const char *name =
        tree_string(json_array_get(fixture_list(self->fixture, kind), 0), "metadata.name");
    fixture_delete(self->fixture, arena_printf(self->memory, "%s/%s", (const char *)kind, name));
    fixture_run_for(self->fixture, MINUTES(3));
    g_assert_cmpint(self->ended, ==, 0);
    fixture_add_pod(self->fixture, "moved", open_node(self), "shop");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(self->ended, ==, 1);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_reclaimed_instance_loses_its_machine_and_node(void)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(2, "awsLaunchTemplate: {spotMarketOptions: {}}");
    g_assert_true(
        tree_bool(json_array_get(fixture_list(self->fixture, "awsm"), 0), "status.interruptible"));
    aws_reclaim(self, first_instance(self));
    fixture_run_for(self->fixture, MINUTES(2));
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpuint(fixture_count(self->fixture, "machines"), ==, 2);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 2);
}

static void a_launch_failure_is_a_condition(const void *spec)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_pool(self, "web", 1, spec);
    aws_await_reason(self, AWS_POOL,
                     strstr(spec, "scarce") != NULL ? "LaunchFailed" : "AWSRefused");
    fixture_run_for(self->fixture, SECONDS(5));
    const char *message = web_condition(self->fixture, AWS_POOL, "Ready", "message");
    g_assert_true(strstr(message, "scarce") != NULL || strstr(message, "missing") != NULL);

    fixture_patch(self->fixture, AWS_POOL,
                  "spec: {awsLaunchTemplate: {instanceType: m5.large, iamInstanceProfile: ok}}");
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
}

static void scaling_in_names_the_right_that_it_lacks(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "");
    self->faults->denied =
        (const char *const[]){"TerminateInstanceInAutoScalingGroup", "CompleteLifecycleAction",
                              "DescribeScalingActivities", NULL};
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 2}");
    aws_await_reason(self, AWS_POOL, "AWSAccessDenied");
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpint(self->ended, ==, 0);
    self->faults->denied++; /* The rest only make it slower. */
    aws_settle(self);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 2);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void deletion_works_in_this_order(const void *order)
{
    g_autoptr(aws_fixture) self =
        aws_fixture_with_pool(2, "minSize: 2, awsLaunchTemplate: {name: other}");
    put_a_pod_on_each_node(self, 0);
    g_auto(GStrv) steps = g_strsplit(order, " ", -1);
    for (char **step = steps; *step != NULL; step++) {
        if (g_str_equal(*step, "wait"))
            fixture_run_for(self->fixture, MINUTES(1));
        else if (g_str_equal(*step, "restart"))
            fixture_restart(self->fixture);
        else if (fixture_get(self->fixture, *step) != NULL)
            fixture_delete(self->fixture, *step);
    }
    aws_settle(self);
    assert_all_gone(self);
    g_assert_cmpint(self->launched, ==, 2);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void deletion_ends_each_instance_when_it_is_empty(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(3, "minSize: 3");
    put_a_pod_on_each_node(self, 1);
    fixture_delete(self->fixture, "mp/web");
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpint(self->ended, ==, 2);
    fixture_delete(self->fixture, "pdb/shop");
    aws_settle(self);
    assert_all_gone(self);
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_group_that_reads_do_not_show_yet_is_not_leaked(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    self->faults->lag = SECONDS(30);
    aws_add_pool(self, "web", 2, "");
    aws_await_calls(self, "CreateAutoScalingGroup", 1);
    fixture_restart(self->fixture);
    fixture_delete(self->fixture, "mp/web");
    aws_settle(self);
    assert_all_gone(self);
}

/* As Cluster API's own provider makes them, with the spec of aws_add_pool. */
static void make_upstream_group(aws_fixture *self, const char *cluster)
{
    g_autofree char *digest = g_compute_checksum_for_string(
        G_CHECKSUM_SHA256, "#cloud-config\nruncmd: [join first-token]\n", -1);
    const char *tags[][2] = {
        {arena_printf(self->memory, OWNED_TAG "%s", cluster), "owned"},
        {arena_printf(self->memory, "kubernetes.io/cluster/%s", cluster), "owned"},
        {"Name", "web"},
        {"sigs.k8s.io/cluster-api-provider-aws/role", "node"},
        {"sigs.k8s.io/cluster-api-provider-aws/bootstrap-data-secret", "default/join"},
        {"sigs.k8s.io/cluster-api-provider-aws/bootstrap-data-hash", digest},
    };
    g_autoptr(GString) data =
        g_string_new("LaunchTemplateData.InstanceType=m5.large&LaunchTemplateData.ImageId=ami-1"
                     "&LaunchTemplateData.SecurityGroupId.1=sg-node"
                     "&LaunchTemplateData.TagSpecification.1.ResourceType=instance");
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
        g_string_append_printf(data,
                               "&LaunchTemplateData.TagSpecification.1.Tag.%zu.Key=%s"
                               "&LaunchTemplateData.TagSpecification.1.Tag.%zu.Value=%s",
                               i + 1, tags[i][0], i + 1, tags[i][1]);
    aws_meddle_ec2(self,
                   "CreateLaunchTemplate&LaunchTemplateName=web&%s&TagSpecification.1.ResourceType="
                   "launch-template"
                   "&TagSpecification.1.Tag.1.Key=%s&TagSpecification.1.Tag.1.Value=owned",
                   data->str, tags[0][0]);
    aws_meddle_scaling(
        self,
        "CreateAutoScalingGroup&AutoScalingGroupName=web&MinSize=0&MaxSize=10&DesiredCapacity=2"
        "&VPCZoneIdentifier=subnet-1b,subnet-1a&DefaultInstanceWarmup=300"
        "&LaunchTemplate.LaunchTemplateName=web&LaunchTemplate.Version=$Latest"
        "&Tags.member.1.Key=%s&Tags.member.1.Value=owned",
        tags[0][0]);
    fixture_run_for(self->fixture, MINUTES(1));
    aws_meddle_ec2(self, "CreateLaunchTemplateVersion&LaunchTemplateName=web&%s", data->str);
}

static void an_upstream_group_is_adopted_as_it_is(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    make_upstream_group(self, "shop");
    aws_add_pool(self, "web", 2, "awsLaunchTemplate: {name: ignored-upstream, ami: {id: ami-1}}");
    aws_settle(self);
    fixture_restart(self->fixture);
    fixture_run(self->fixture);
    g_assert_cmpuint(fixture_count_mutations(self->fixture, "CreateLaunchTemplate"), ==, 0);
    g_assert_cmpuint(fixture_count_mutations(self->fixture, "UpdateAutoScalingGroup"), ==, 1);
    g_assert_cmpstr(tree_string(group_of(self), "LaunchTemplate.Version"), ==, "2");
    g_assert_cmpuint(fixture_count(self->fixture, "machines"), ==, 2);

    aws_set_bootstrap_data(self, "second token");
    fixture_run(self->fixture);
    g_assert_cmpuint(aws_count_calls(self, "CreateLaunchTemplateVersion"), ==, 1);
    g_assert_null(tree_get(aws_last_call(self, "CreateLaunchTemplateVersion"),
                           "params.LaunchTemplateData.KeyName"));
    g_assert_cmpint(self->ended, ==, 0);
}

static void assert_refused_and_left_alone(aws_fixture *self, const char *reason)
{
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, reason);
    g_assert_cmpstr(tree_string(fixture_get(self->fixture, AWS_POOL), "status.failureReason"), ==,
                    "InvalidConfiguration");
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
}

static void another_clusters_group_is_refused(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    make_upstream_group(self, "other");
    aws_add_pool(self, "web", 5, "");
    web_annotate(self->fixture, AWS_POOL, "drover/adopt", "true");
    assert_refused_and_left_alone(self, "OwnedByAnother");
    fixture_delete(self->fixture, "mp/web");
    aws_settle(self);
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, 2);
    g_assert_cmpuint(aws_count_resources(self, "template"), ==, 1);
}

static const struct take_over_case {
    const char *name, *spec, *change;
    int replicas;
} take_overs[] = {
    {"/take-over/size", "", "DesiredCapacity", 1},
    {"/take-over/bounds", "maxSize: 3", "MaxSize", 2},
    {"/take-over/type", "awsLaunchTemplate: {instanceType: c5.large}", "the instances", 2},
    {"/take-over/processes", "suspendProcesses: {processes: {healthCheck: true}}", "processes", 2},
};

static void a_take_over_that_changes_more_than_tags_must_be_asked_for(const void *row)
{
    const struct take_over_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    make_upstream_group(self, "shop");
    for (int is_asked = 0; is_asked <= 1; is_asked++) {
        aws_add_pool(self, "web", c->replicas, "awsLaunchTemplate: {ami: {id: ami-1}}");
        fixture_patch(self->fixture, AWS_POOL, "spec: {%s}", c->spec);
        assert_refused_and_left_alone(self, "OwnedByAnother");
        g_assert_nonnull(
            strstr(web_condition(self->fixture, AWS_POOL, "Ready", "message"), c->change));
        if (is_asked)
            web_annotate(self->fixture, AWS_POOL, "drover/adopt", "true");
        else
            fixture_delete(self->fixture, "mp/web");
        aws_settle(self);
        g_assert_cmpint(json_array_size(fixture_mutations(self->fixture)) > 0, ==, is_asked);
    }
    g_assert_cmpuint(json_array_size(aws_alive(self)), ==, c->replicas);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void the_wrong_account_is_never_taken_for_an_empty_one(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    aws_swap_account(self, true);
    fixture_delete(self->fixture, "mp/web");
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpuint(fixture_count(self->fixture, "awsm"), ==, 2);
    g_assert_cmpuint(aws_count_calls(self, NULL), ==, aws_count_calls(self, "GetCallerIdentity"));
    aws_swap_account(self, false);
    aws_settle(self);
    assert_all_gone(self);
}

static void another_stores_group_is_adopted_only_when_asked(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    aws_meddle_scaling(
        self, "CreateOrUpdateTags&Tags.member.1.ResourceId=web&Tags.member.1.Key=drover:store"
              "&Tags.member.1.Value=lost");
    assert_refused_and_left_alone(self, "OwnedByAnotherStore");
    g_assert_nonnull(
        strstr(web_condition(self->fixture, AWS_POOL, "Ready", "message"), "drover/adopt"));

    web_annotate(self->fixture, AWS_POOL, "drover/adopt", "true");
    aws_settle(self);
    g_assert_cmpstr(tree_string(group_of(self), "_tags.drover:store"), !=, "lost");
    g_assert_null(tree_get(fixture_get(self->fixture, AWS_POOL), "status.failureReason"));
    g_assert_cmpint(self->launched + self->ended, ==, 2);
}

static void two_pools_cannot_share_a_template(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    aws_add_pool(self, "second", 1, "awsLaunchTemplate: {name: web, instanceType: c5.large}");
    aws_await_reason(self, "awsmp/second", "OwnedByAnother");
    fixture_delete(self->fixture, "mp/second");
    aws_settle(self);
    g_assert_cmpstr(tree_string(aws_resource(self, "template", "web"), "latestVersionNumber"), ==,
                    "1");
}

static void a_pool_of_the_same_name_in_another_namespace_is_refused(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    fixture_apply(
        self->fixture,
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: shop, namespace: "
        "other},"
        " spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, "
        "name: shop}}}\n---\n"
        "{" AWS_VERSION
        ", kind: AWSCluster, metadata: {name: shop, namespace: other}, spec: {region: " AWS_REGION
        "}}\n---\n"
        "{apiVersion: v1, kind: Secret, metadata: {name: join, namespace: other}, stringData: "
        "{value: x}}\n---\n"
        "{" AWS_VERSION ", kind: AWSMachinePool, metadata: {name: web, namespace: other,"
        " annotations: {drover/adopt: 'true'}}, spec: {maxSize: 9, awsLaunchTemplate: "
        "{instanceType: c5.large}}}\n---\n"
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: web, "
        "namespace: other},"
        " spec: {clusterName: shop, replicas: 5, template: {spec: {clusterName: shop, version: "
        "v1.33.2,"
        " bootstrap: {dataSecretName: join}, infrastructureRef: {apiGroup: "
        "infrastructure.cluster.x-k8s.io,"
        " kind: AWSMachinePool, name: web}}}}}");
    aws_await_reason(self, "awsmp/other/web", "OwnedByAnother");
    fixture_run(self->fixture);
    g_assert_nonnull(strstr(web_condition(self->fixture, "awsmp/other/web", "Ready", "message"),
                            "belongs to default/web"));
    fixture_delete(self->fixture, "mp/other/web");
    aws_settle(self);
    g_assert_null(fixture_get(self->fixture, "awsmp/other/web"));
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 2);
}

static void a_fleet_with_no_recorded_account_is_refused_in_the_wrong_one(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "");
    aws_forget_account(self, "awsmp");
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    aws_swap_account(self, true);
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, "WrongCloudAccount");
    fixture_delete(self->fixture, "mp/web");
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_null(web_annotation(self->fixture, "cluster/shop", "drover/cloud-account"));
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
    g_assert_cmpuint(fixture_count(self->fixture, "awsm"), ==, 2);

    aws_swap_account(self, false);
    aws_settle(self);
    assert_all_gone(self);
}

static void no_pool_is_made_without_a_security_group(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_remove_security_groups(self);
    aws_add_pool(self, "web", 1, "");
    assert_refused_and_left_alone(self, "InvalidConfiguration");
    g_assert_nonnull(strstr(web_condition(self->fixture, AWS_POOL, "Ready", "message"),
                            "securityGroupOverrides"));
}

static void a_pool_keeps_the_security_groups_that_no_spec_names(const void *is_adopted)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    if (is_adopted) {
        make_upstream_group(self, "shop");
        aws_remove_security_groups(self);
    }
    aws_add_pool(self, "web", 2, "awsLaunchTemplate: {ami: {id: ami-1}}");
    web_annotate(self->fixture, AWS_POOL, "drover/adopt", "true");
    aws_settle(self);
    aws_remove_security_groups(self);
    fixture_run(self->fixture);
    g_assert_cmpint(self->launched, ==, 2);

    fixture_patch(self->fixture, AWS_POOL,
                  "spec: {awsLaunchTemplate: {additionalSecurityGroups: [{id: sg-2}]}}");
    aws_settle(self);
    const json_t *groups = tree_get(aws_last_call(self, "CreateLaunchTemplateVersion"),
                                    "params.LaunchTemplateData.SecurityGroupId");
    g_assert_true(tree_contains(groups, "sg-node") && tree_contains(groups, "sg-2"));
}

static void a_zone_adds_no_public_subnet_and_takes_none_away(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(2, "availabilityZones: [eu-west-1a]");
    g_assert_cmpstr(tree_string(group_of(self), "VPCZoneIdentifier"), ==, "subnet-1a");

    /* Release 0.1.0 gave such a pool the public one too. */
    aws_meddle_scaling(
        self,
        "UpdateAutoScalingGroup&AutoScalingGroupName=web&VPCZoneIdentifier=subnet-1a,subnet-2a");
    fixture_run(self->fixture);
    g_assert_cmpstr(tree_string(group_of(self), "VPCZoneIdentifier"), ==, "subnet-1a,subnet-2a");
}

static void removed_overrides_leave_the_group(void)
{
    const char *path = "MixedInstancesPolicy.LaunchTemplate.Overrides";
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(
        1,
        "mixedInstancesPolicy: {overrides: [{instanceType: c5.large}], instancesDistribution: {}}");
    g_assert_nonnull(tree_get(group_of(self), path));
    fixture_patch(self->fixture, AWS_POOL, "spec: {mixedInstancesPolicy: {overrides: null}}");
    aws_settle(self);
    g_assert_null(tree_get(group_of(self), path));
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpuint(aws_count_calls(self, "UpdateAutoScalingGroup"), ==, 1);
}

static void many_tags_are_set_and_removed(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    size_t before = json_object_size(tree_get(group_of(self), "_tags"));
    fixture_patch(self->fixture, AWS_POOL, "spec: {%s}", aws_many_tags(self, "key", 44));
    aws_settle(self);
    g_assert_cmpuint(json_object_size(tree_get(group_of(self), "_tags")), ==, before + 44);
    fixture_patch(self->fixture, AWS_POOL, "spec: {additionalTags: null}");
    aws_settle(self);
    g_assert_cmpuint(json_object_size(tree_get(group_of(self), "_tags")), ==, before);
    g_assert_nonnull(fixture_refusal(
        self->fixture,
        arena_printf(self->memory,
                     "{" AWS_VERSION ", kind: AWSCluster, metadata: {name: full}, spec: {%s}}",
                     aws_many_tags(self, "key", 45))));
}

static void too_many_tags_with_the_clusters_are_refused(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    simulation_stop(fixture_simulation(self->fixture));
    fixture_patch(self->fixture, "awsc/shop", "spec: {%s}", aws_many_tags(self, "shop", 20));
    fixture_patch(self->fixture, AWS_POOL, "spec: {%s}", aws_many_tags(self, "web", 25));
    simulation_start(fixture_simulation(self->fixture));
    fixture_run(self->fixture);
    g_assert_nonnull(strstr(web_condition(self->fixture, AWS_POOL, "Ready", "message"), "51 tags"));
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
}

static void a_new_profile_is_tried_again_soon(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_pool(self, "web", 1, "awsLaunchTemplate: {iamInstanceProfile: recent}");
    fixture_run_for(self->fixture, SECONDS(30));
    g_assert_cmpint(self->launched, ==, 1);
}

static const struct image_case {
    const char *name, *version, *spec;
    const char *reason, *parameter;
} images[] = {
    {"/image/eks-1.32", "v1.32.9", "", .parameter = "/1.32/amazon-linux-2/"},
    {"/image/eks-1.33", "v1.33.0", "", .parameter = "/1.33/amazon-linux-2023/x86_64/standard/"},
    {"/image/withdrawn", "v1.33.0", "awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux}}",
     "ImageNotFound"},
    {"/image/deprecated", "v1.33.0", "awsLaunchTemplate: {imageLookupBaseOS: deprecated}"},
    {"/image/two-architectures", "v1.33.0",
     "mixedInstancesPolicy: {overrides: [{instanceType: m6i.large}, {instanceType: m6g.large}]}",
     "InvalidConfiguration"},
};

static void an_eks_pool_gets_an_image_that_can_run(const void *row)
{
    const struct image_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    fixture_apply(
        self->fixture,
        "{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: AWSManagedControlPlane,"
        " metadata: {name: shop}, spec: {region: " AWS_REGION "}}");
    fixture_patch(self->fixture, "cluster/shop",
                  "spec: {controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: "
                  "AWSManagedControlPlane, name: shop}}");
    aws_add_pool(self, "web", 1, c->spec);
    fixture_patch(self->fixture, "mp/web", "spec: {template: {spec: {version: %s}}}", c->version);
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, c->reason);
    g_assert_cmpint(self->launched, ==, c->reason == NULL);
    if (c->parameter != NULL)
        g_assert_nonnull(
            strstr(tree_string(aws_last_call(self, "GetParameter"), "params.Name"), c->parameter));
}

static void idle_pools_are_cheap(const void *count)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    for (int i = 0; i < GPOINTER_TO_INT(count); i++)
        aws_add_pool(self, arena_printf(self->memory, "pool-%d", i), 1, "");
    aws_settle(self);
    fixture_run(self->fixture);
    guint64 writes = fixture_writes(self->fixture);
    size_t mutations = json_array_size(fixture_mutations(self->fixture)), most = 0, all = 0;
    int hours = g_test_thorough() ? 24 : 1;
    for (int hour = 0; hour < hours; hour++) {
        json_array_clear(self->calls);
        fixture_run_for(self->fixture, MINUTES(60));
        most = MAX(most, aws_count_calls(self, NULL));
        all += aws_count_calls(self, NULL);
    }
    g_test_message("%d idle pools: %zu calls in %d hours, at most %zu in one",
                   GPOINTER_TO_INT(count), all, hours, most);
    g_assert_cmpuint(most, <=, 240);
    g_assert_cmpuint(fixture_writes(self->fixture), ==, writes);
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
}

int main(int argc, char **argv)
{
    static const char *const orders[][2] = {
        {"/deletion/all-together", "awsc/shop cluster/shop mp/web awsmp/web"},
        {"/deletion/cluster-description-first", "awsc/shop secret/join wait restart mp/web"},
        {"/deletion/cluster-alone", "cluster/shop"},
        {"/deletion/cloud-pool-first", "awsmp/web wait mp/web"},
    };
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_pool_comes_up_with_a_machine_for_each_instance);
    ADD_TEST(scaling_in_respects_a_budget);
    ADD_TEST(scaling_in_takes_the_marked_and_keeps_zones_even);
    ADD_TEST(a_stale_read_does_not_let_the_group_choose);
    ADD_TEST(growing_again_leaves_room_for_what_is_ending);
    ADD_TEST(an_instance_ends_before_its_replacement_is_launched);
    ADD_TEST(scaling_in_chooses_only_when_nodes_can_be_seen);
    ADD_TEST(a_stale_read_does_not_lower_the_capacity_twice);
    ADD_TEST(a_drain_that_is_held_up_does_not_hold_up_growth);
    ADD_TEST(an_autoscalers_victim_is_held_until_it_is_drained);
    ADD_TEST(an_autoscaled_pool_follows_new_bounds);
    ADD_TEST(replicas_out_of_bounds_change_nothing);
    ADD_TEST(outside_changes_are_repaired);
    ADD_TEST(a_pool_with_launches_suspended_launches_nothing);
    ADD_TEST(only_its_own_tags_and_unlisted_hooks_are_removed);
    g_test_add_data_func("/replace/by-deleting-the-machine", "machine", replace_one);
    g_test_add_data_func("/replace/by-deleting-the-awsmachine", "awsm", replace_one);
    ADD_TEST(a_reclaimed_instance_loses_its_machine_and_node);
    g_test_add_data_func("/launch-failure/capacity", "awsLaunchTemplate: {instanceType: m5.scarce}",
                         a_launch_failure_is_a_condition);
    g_test_add_data_func("/launch-failure/profile",
                         "awsLaunchTemplate: {iamInstanceProfile: missing}",
                         a_launch_failure_is_a_condition);
    ADD_TEST(scaling_in_names_the_right_that_it_lacks);
    for (size_t i = 0; i < G_N_ELEMENTS(orders); i++)
        g_test_add_data_func(orders[i][0], orders[i][1], deletion_works_in_this_order);
    ADD_TEST(deletion_ends_each_instance_when_it_is_empty);
    ADD_TEST(a_group_that_reads_do_not_show_yet_is_not_leaked);
    ADD_TEST(an_upstream_group_is_adopted_as_it_is);
    ADD_TEST(another_clusters_group_is_refused);
    for (size_t i = 0; i < G_N_ELEMENTS(take_overs); i++)
        g_test_add_data_func(take_overs[i].name, &take_overs[i],
                             a_take_over_that_changes_more_than_tags_must_be_asked_for);
    ADD_TEST(the_wrong_account_is_never_taken_for_an_empty_one);
    ADD_TEST(another_stores_group_is_adopted_only_when_asked);
    ADD_TEST(two_pools_cannot_share_a_template);
    ADD_TEST(a_pool_of_the_same_name_in_another_namespace_is_refused);
    ADD_TEST(a_fleet_with_no_recorded_account_is_refused_in_the_wrong_one);
    ADD_TEST(no_pool_is_made_without_a_security_group);
    ADD_TEST(a_zone_adds_no_public_subnet_and_takes_none_away);
    ADD_TEST(removed_overrides_leave_the_group);
    ADD_TEST(too_many_tags_with_the_clusters_are_refused);
    ADD_TEST(many_tags_are_set_and_removed);
    ADD_TEST(a_new_profile_is_tried_again_soon);
    g_test_add_data_func("/kept-groups/adopted", "yes",
                         a_pool_keeps_the_security_groups_that_no_spec_names);
    g_test_add_data_func("/kept-groups/own", NULL,
                         a_pool_keeps_the_security_groups_that_no_spec_names);
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++)
        g_test_add_data_func(images[i].name, &images[i], an_eks_pool_gets_an_image_that_can_run);
    g_test_add_data_func("/idle/1", GINT_TO_POINTER(1), idle_pools_are_cheap);
    g_test_add_data_func("/idle/100", GINT_TO_POINTER(100), idle_pools_are_cheap);
    return g_test_run();
}
