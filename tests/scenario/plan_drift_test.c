/* A plan starts from what is there. In each case drover is stopped and the world moves on. The plan
 * must say what has moved, change nothing, and count what drover then does. */
#include <string.h>

#include "api/core/kinds.h"
#include "aws_fixture.h"
#include "azure_fixture.h"
#include "eks_fixture.h"
#include "planning.h"
#include "providers/aws/api/kinds.h"

#define NO_CHANGE NULL

static void stop(fixture *f)
{
    simulation_stop(fixture_simulation(f));
}

/* With a merge patch in JSON for the object "web" of that kind, or with NO_CHANGE. */
static change_plan *make_plan(fixture *f, const api_kind *kind, const char *patch, bool refresh)
{
    g_autoptr(change) edit = change_new();
    if (patch != NULL)
        change_add(edit, (step){.type = STEP_PATCH,
                                .kind = kind,
                                .namespace = "default",
                                .name = "web",
                                .body = arena_tree(edit->memory, json_loads(patch, 0, NULL))});
    return fixture_plan(f, edit, refresh);
}

static change_plan *plan_unchanged(fixture *f)
{
    return make_plan(f, NULL, NO_CHANGE, true);
}

static const planned_group *only_group(const change_plan *plan)
{
    g_assert_cmpint(plan->groups->len, ==, 1);
    return plan->groups->pdata[0];
}

static void assert_summary(const change_plan *plan, machine_changes wanted)
{
    g_assert_cmpstr(plan->problem, ==, NULL);
    g_assert_cmpint(plan->summary.create, ==, wanted.create);
    g_assert_cmpint(plan->summary.replace, ==, wanted.replace);
    g_assert_cmpint(plan->summary.remove, ==, wanted.remove);
    g_assert_cmpint(plan->summary.update_in_place, ==, wanted.update_in_place);
}

static const field_edit *drift_in(const change_plan *plan, const char *what)
{
    array_each(const field_edit, found, only_group(plan)->drift) {
        if (strstr(found->path, what) != NULL)
            return found;
    }
    g_error("the plan shows no drift in %s", what);
}

static void assert_capacity_drift(const change_plan *plan, int in_cloud, int in_files)
{
    const field_edit *found = drift_in(plan, "desired capacity");
    g_assert_cmpint(json_integer_value(found->old), ==, in_cloud);
    g_assert_cmpint(json_integer_value(found->value), ==, in_files);
}

/* AWS */

static aws_fixture *stopped_pool(int replicas)
{
    aws_fixture *aws = aws_fixture_with_pool(replicas, "");
    stop(aws->fixture);
    return aws;
}

/* Lets drover go on, and compares what it does with the plan. */
static void assert_comes_true(aws_fixture *aws, const change_plan *plan)
{
    int launched = aws->launched, ended = aws->ended;
    simulation_start(fixture_simulation(aws->fixture));
    aws_settle(aws);
    g_assert_cmpint(aws->launched - launched, ==, plan->summary.create + plan->summary.replace);
    g_assert_cmpint(aws->ended - ended, ==, plan->summary.remove + plan->summary.replace);
}

static void scale_by_hand(aws_fixture *aws, int capacity)
{
    aws_meddle_scaling(aws, "UpdateAutoScalingGroup&AutoScalingGroupName=web&DesiredCapacity=%d",
                       capacity);
    fixture_run_for(aws->fixture, MINUTES(5));
}

static void test_at_rest(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){0});
    g_assert_false(plan_changes_anything(plan));
}

static void test_scaled_by_hand(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    scale_by_hand(aws, 6);
    g_autoptr(change_plan) stored = make_plan(aws->fixture, NULL, NO_CHANGE, false);
    g_assert_false(plan_changes_anything(stored));

    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.remove = 3});
    assert_capacity_drift(plan, 6, 3);
    g_assert_cmpint(only_group(plan)->machines.least_available, ==, 3);
    assert_comes_true(aws, plan);
}

static void test_an_edit_is_no_drift(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    json_array_clear(aws->calls);
    g_autoptr(change_plan) plan = make_plan(
        aws->fixture, &machine_pool_kind,
        "{\"spec\": {\"replicas\": 5, \"template\": {\"spec\": {\"version\": \"v1.34.0\"}}}}",
        true);
    assert_summary(plan, (machine_changes){.create = 2, .replace = 3});
    g_assert_cmpint(only_group(plan)->drift->len, ==, 0);
    aws_assert_only_reads(aws);
}

static void test_new_image(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    aws->faults->image_releases = 1;
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.replace = 3});
    g_assert_true(plan_replaces_machines(plan));
    assert_comes_true(aws, plan);
    g_assert_cmpint(aws_count_alive(aws, "imageId", only_group(plan)->image), ==, 3);
}

/* The instances that it then launches are replaced, and the others stay. */
static void test_template_edited_by_hand(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    aws_meddle_ec2(aws, "CreateLaunchTemplateVersion&LaunchTemplateName=web&"
                        "LaunchTemplateData.ImageId=ami-0123456789abcdef0&"
                        "LaunchTemplateData.InstanceType=m5.4xlarge");
    aws_meddle_scaling(aws, "UpdateAutoScalingGroup&AutoScalingGroupName=web&"
                            "LaunchTemplate.LaunchTemplateName=web&LaunchTemplate.Version=2");
    scale_by_hand(aws, 0);
    fixture_run_for(aws->fixture, MINUTES(10));
    scale_by_hand(aws, 3);
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.replace = 3});
    const field_edit *found = drift_in(plan, "InstanceType");
    g_assert_cmpstr(json_string_value(found->old), ==, "m5.4xlarge");
    g_assert_cmpstr(json_string_value(found->value), ==, "m5.large");
    assert_comes_true(aws, plan);
}

static void test_group_edited_by_hand(void)
{
    static const char *const drifts[][3] = {
        {"maximum size", "7", "10"},
        {"suspended process", "HealthCheck", NULL},
        {"lifecycle hook", "audit", NULL},
        {"tag team", "bank", "shop"},
    };
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(2, "additionalTags: {team: shop}");
    stop(aws->fixture);
    aws_meddle_scaling(aws, "UpdateAutoScalingGroup&AutoScalingGroupName=web&MaxSize=7");
    aws_meddle_scaling(
        aws, "SuspendProcesses&AutoScalingGroupName=web&ScalingProcesses.member.1=HealthCheck");
    aws_meddle_scaling(aws, "PutLifecycleHook&AutoScalingGroupName=web&LifecycleHookName=audit&"
                            "LifecycleTransition=autoscaling:EC2_INSTANCE_TERMINATING");
    aws_meddle_scaling(aws, "CreateOrUpdateTags&Tags.member.1.ResourceId=web&Tags.member.1.Key="
                            "team&Tags.member.1.Value=bank");
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    g_assert_cmpint(only_group(plan)->drift->len, ==, G_N_ELEMENTS(drifts));
    for (size_t i = 0; i < G_N_ELEMENTS(drifts); i++) {
        const field_edit *found = drift_in(plan, drifts[i][0]);
        g_assert_cmpstr(json_string_value(found->old), ==, drifts[i][1]);
        g_assert_cmpstr(json_string_value(found->value), ==, drifts[i][2]);
    }
    assert_comes_true(aws, plan);
}

/* AWS puts the first new instance in the other zone, which costs one more. */
static void test_subnet_swapped(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(6);
    const char *patch =
        "{\"spec\": {\"subnets\": [{\"id\": \"subnet-1a\"}, {\"id\": \"subnet-9b\"}]}}";
    g_autoptr(change_plan) plan = make_plan(aws->fixture, &aws_machine_pool_kind, patch, true);
    assert_summary(plan, (machine_changes){.replace = 3});
    g_assert_cmpint(only_group(plan)->may_replace_more, ==, 1);
    g_assert_cmpint(only_group(plan)->drift->len, ==, 0);
    g_assert_cmpint(only_group(plan)->size_after.cpus, ==, 2);
    fixture_patch(aws->fixture, AWS_POOL, "%s", patch);
    simulation_start(fixture_simulation(aws->fixture));
    aws_settle(aws);
    g_assert_cmpint(aws->ended, ==, 3 + 1);
}

static void assert_unread(aws_fixture *aws, const char *cause)
{
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    g_assert_true(plan->is_uncertain);
    g_assert_true(only_group(plan)->is_unread);
    g_assert_nonnull(strstr(plan->problem, cause));
}

static void test_unreachable(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    network_set_faults(fixture_simulation(aws->fixture)->network, (faults){.refused = 100});
    assert_unread(aws, "MachinePool default/web");
}

static void test_throttled(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    aws->faults->throttled = 100;
    assert_unread(aws, "MachinePool default/web");
}

static void test_forbidden(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    aws->faults->denied = (const char *const[]){"DescribeAutoScalingGroups", NULL};
    assert_unread(aws, "DescribeAutoScalingGroups");
}

static void test_would_not_finish(void)
{
    g_autoptr(aws_fixture) aws = stopped_pool(3);
    g_autoptr(change_plan) plan =
        make_plan(aws->fixture, &machine_pool_kind, "{\"spec\": {\"replicas\": 11}}", true);
    g_assert_nonnull(strstr(plan->problem, "ReplicasOutOfBounds"));
    g_assert_false(plan->is_uncertain);
}

static void test_autoscaled(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(3, "");
    fixture_patch(aws->fixture, "mp/web",
                  "metadata: {annotations: {cluster.x-k8s.io/replicas-managed-by: external}}");
    scale_by_hand(aws, 5);
    aws_settle(aws);
    stop(aws->fixture);
    for (int refresh = 0; refresh <= 1; refresh++) {
        g_autoptr(change_plan) plan =
            make_plan(aws->fixture, &machine_pool_kind, "{\"spec\": {\"replicas\": 3}}", refresh);
        g_assert_false(plan_changes_anything(plan));
        g_assert_cmpint(plan->groups->len, ==, 0);
    }
}

static bool has_ended_one(G_GNUC_UNUSED fixture *f, void *aws)
{
    return ((const aws_fixture *)aws)->ended > 0;
}

static void test_under_way(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(4, "");
    fixture_patch(aws->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {instanceType: m5.xlarge}}");
    fixture_run_until(aws->fixture, has_ended_one, aws);
    stop(aws->fixture);
    fixture_run_for(aws->fixture, MINUTES(10));
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    g_assert_true(only_group(plan)->is_under_way);
    g_assert_cmpint(only_group(plan)->drift->len, ==, 0);
    g_assert_cmpint(plan->summary.replace + plan->summary.remove, ==, 3);
    assert_comes_true(aws, plan);
}

/* With a state that has never heard of the group. */
static void test_adoption(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_settle(aws);
    json_t *earlier = fixture_back_up(aws->fixture);
    aws_add_pool(aws, "web", 3, "");
    aws_settle(aws);
    json_t *cluster = fixture_get(aws->fixture, "cluster/shop");
    aws_meddle_scaling(aws, "CreateOrUpdateTags&Tags.member.1.ResourceId=web&"
                            "Tags.member.1.ResourceType=auto-scaling-group&"
                            "Tags.member.1.Key=drover:store&Tags.member.1.Value=another&"
                            "Tags.member.1.PropagateAtLaunch=false");
    fixture_restore(aws->fixture, earlier);
    stop(aws->fixture);
    embedded_import(fixture_simulation(aws->fixture)->objects, cluster);
    aws_add_pool(aws, "web", 3, "");
    g_autoptr(change_plan) refused = plan_unchanged(aws->fixture);
    g_assert_nonnull(strstr(refused->problem, "OwnedByAnotherStore"));
    g_assert_cmpint(refused->summary.create, ==, 0);

    fixture_patch(aws->fixture, AWS_POOL, "metadata: {annotations: {drover/adopt: 'true'}}");
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){0});
    g_assert_true(only_group(plan)->is_adopted);
    g_assert_cmpint(only_group(plan)->machines.before, ==, 3);
    assert_comes_true(aws, plan);
}

/* Deployments, whose Machines still say that they are available */

static aws_fixture *deployment_of_three(void)
{
    aws_fixture *aws = aws_fixture_new(1);
    aws_add_deployment(aws, 3, "");
    aws_settle(aws);
    return aws;
}

static void test_instance_gone(void)
{
    g_autoptr(aws_fixture) aws = deployment_of_three();
    stop(aws->fixture);
    aws_reclaim(aws, tree_string(json_array_get(aws_alive(aws), 0), "instanceId"));
    fixture_run_for(aws->fixture, MINUTES(5));
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.replace = 1});
    g_assert_false(plan_needs_consent(plan, false));
}

/* With a state that knows one of the three instances. */
static void test_instances_adopted(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_add_deployment(aws, 1, "");
    aws_settle(aws);
    json_t *earlier = fixture_back_up(aws->fixture);
    fixture_patch(aws->fixture, "md/web", "spec: {replicas: 3}");
    aws_settle(aws);
    json_t *cluster = fixture_get(aws->fixture, "cluster/shop");
    fixture_restore(aws->fixture, earlier);
    stop(aws->fixture);
    embedded_import(fixture_simulation(aws->fixture)->objects, cluster);
    fixture_patch(aws->fixture, "md/web", "spec: {replicas: 4}");
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.create = 1});
    g_assert_true(only_group(plan)->is_adopted);
    assert_comes_true(aws, plan);
}

/* Of a large fleet, only the machines whose Nodes are in trouble are looked up. */
static void test_large_fleet(void)
{
    g_autoptr(aws_fixture) aws = deployment_of_three();
    stop(aws->fixture);
    fixture_patch_status(aws->fixture, "md/web", "status: {replicas: 1000}");
    size_t before = aws_count_calls(aws, "DescribeInstances");
    g_autoptr(change_plan) healthy = plan_unchanged(aws->fixture);
    assert_summary(healthy, (machine_changes){0});
    g_assert_cmpuint(aws_count_calls(aws, "DescribeInstances"), ==, before);

    aws_reclaim(aws, tree_string(json_array_get(aws_alive(aws), 0), "instanceId"));
    fixture_run_for(aws->fixture, MINUTES(5));
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.replace = 1});
}

static void fail_a_node(aws_fixture *aws, GTimeSpan ago)
{
    stop(aws->fixture);
    world_leave(
        fixture_simulation(aws->fixture)->shared,
        tree_string(json_array_get(fixture_list(aws->fixture, "nodes"), 0), "metadata.name"));
    fixture_run_for(aws->fixture, ago);
}

static void test_node_failed(const void *minutes_ago)
{
    g_autoptr(aws_fixture) aws = deployment_of_three();
    fixture_apply(aws->fixture,
                  "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: "
                  "{name: web}, spec: {clusterName: shop, selector: {matchLabels: "
                  "{cluster.x-k8s.io/deployment-name: web}}, checks: {unhealthyNodeConditions: "
                  "[{type: Ready, status: Unknown, timeoutSeconds: 300}]}}}");
    aws_settle(aws);
    fail_a_node(aws, MINUTES(GPOINTER_TO_INT(minutes_ago)));
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.replace = 1});
    g_assert_true(plan_needs_consent(plan, false));
    g_assert_false(plan_needs_consent(plan, true));
    assert_comes_true(aws, plan);
}

static void test_node_failed_unchecked(void)
{
    g_autoptr(aws_fixture) aws = deployment_of_three();
    fail_a_node(aws, MINUTES(10));
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    g_assert_nonnull(strstr(plan->problem, "no health check replaces it"));

    /* A rollout is the cure. */
    g_autoptr(change_plan) cure =
        make_plan(aws->fixture, &machine_deployment_kind,
                  "{\"spec\": {\"template\": {\"spec\": {\"version\": \"v1.34.0\"}}}}", true);
    assert_summary(cure, (machine_changes){.replace = 3});
}

static void test_nodegroup_edited_by_hand(void)
{
    g_autoptr(aws_fixture) aws = eks_fixture_with_pool(2, "labels: {a: b}, scaling: {maxSize: 5}");
    stop(aws->fixture);
    eks_meddle(aws, "POST", EKS_NODEGROUP "/update-config",
               "{labels: {removeLabels: [a]}, scalingConfig: {maxSize: 9, desiredSize: 4}}");
    fixture_run_for(aws->fixture, MINUTES(5));
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.remove = 2, .update_in_place = 2});
    assert_capacity_drift(plan, 4, 2);
    g_assert_cmpstr(json_string_value(drift_in(plan, "label a")->value), ==, "b");
    g_assert_cmpstr(json_string_value(drift_in(plan, "maximum size")->old), ==, "9");
    assert_comes_true(aws, plan);
}

static void test_nodegroup_update_settings(void)
{
    static const struct {
        const char *strategy;
        int max_unavailable, peak, least_available;
    } cases[] = {{"DEFAULT", 1, 12, 7}, {"DEFAULT", 6, 14, 2}, {"MINIMAL", 2, 8, 6}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *spec =
            g_strdup_printf("updateConfig: {maxUnavailable: %d}", cases[i].max_unavailable);
        g_autoptr(aws_fixture) aws = eks_fixture_with_pool(8, spec);
        eks_meddle(aws, "POST", EKS_NODEGROUP "/update-config",
                   arena_printf(aws->memory,
                                "updateConfig: {maxUnavailable: %d, updateStrategy: %s}",
                                cases[i].max_unavailable, cases[i].strategy));
        stop(aws->fixture);
        fixture_run_for(aws->fixture, MINUTES(1));
        const char *patch = "{\"spec\": {\"amiVersion\": \"1.33.9-20300101\"}}";
        g_autoptr(change_plan) unread =
            make_plan(aws->fixture, &aws_managed_pool_kind, patch, false);
        assert_summary(unread, (machine_changes){.replace = 8});
        g_autoptr(change_plan) plan = make_plan(aws->fixture, &aws_managed_pool_kind, patch, true);
        assert_summary(plan, (machine_changes){.replace = 8});
        g_assert_cmpint(only_group(plan)->machines.peak, ==, cases[i].peak);
        g_assert_cmpint(only_group(plan)->machines.least_available, ==, cases[i].least_available);
        g_assert_cmpuint(only_group(plan)->drift->len, ==, 0);

        fixture_patch(aws->fixture, EKS_POOL, "%s", patch);
        simulation_start(fixture_simulation(aws->fixture));
        aws_settle(aws);
        g_assert_cmpint(aws->most_alive, ==, cases[i].peak);
    }
}

/* A look-up finds a newer image, with no edit. */
static void test_nodegroup_new_image(void)
{
    g_autoptr(aws_fixture) aws =
        eks_fixture_with_pool(2, "awsLaunchTemplate: {ami: {eksLookupType: AmazonLinux2023}}");
    stop(aws->fixture);
    aws->faults->image_releases = 1;
    g_autoptr(change_plan) plan = plan_unchanged(aws->fixture);
    assert_summary(plan, (machine_changes){.replace = 2});
    g_assert_nonnull(drift_in(plan, "image"));
}

/* Azure */

static void test_scale_set_scaled_by_hand(void)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, false);
    azure_add_set(azure, "web", 3, "");
    azure_settle(azure);
    stop(azure->f);
    azure_call_arm(azure, "PATCH", SET_ID("web"), "sku: {capacity: 6}");
    fixture_run_for(azure->f, MINUTES(10));
    g_autoptr(change_plan) plan = plan_unchanged(azure->f);
    assert_summary(plan, (machine_changes){.remove = 3});
    assert_capacity_drift(plan, 6, 3);
}

static void test_managed_pool_taint(void)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, true);
    azure_add_aks_pool(azure, "web", 3, "");
    azure_settle(azure);
    stop(azure->f);
    const api_kind *kind = kind_of("infrastructure.cluster.x-k8s.io", "AzureManagedMachinePool");
    for (int refresh = 0; refresh <= 1; refresh++) {
        g_autoptr(change_plan) plan = make_plan(azure->f, kind,
                                                "{\"spec\": {\"taints\": [{\"key\": \"a\", "
                                                "\"value\": \"b\", \"effect\": \"NoExecute\"}]}}",
                                                refresh);
        assert_summary(plan, (machine_changes){.update_in_place = 3});
        g_assert_cmpint(only_group(plan)->unreached->len + only_group(plan)->drift->len, ==, 0);
    }
}

static void add_set(azure_fixture *azure)
{
    azure_add_set(azure, "web", 3, "");
}

static void add_aks_pool(azure_fixture *azure)
{
    azure_add_aks_pool(azure, "web", 3, "");
}

static void add_deployment(azure_fixture *azure)
{
    azure_add_deployment(azure, 3, "");
}

static const struct lost_case {
    const char *name;
    void (*add)(azure_fixture *azure);
} lost_cases[] = {
    {"/drift/scale-set/owned-elsewhere", add_set},
    {"/drift/managed-pool/owned-elsewhere", add_aks_pool},
    {"/drift/deployment/owned-elsewhere", add_deployment},
};

/* The group is applied anew to a state that has lost it. */
static void test_owned_elsewhere(const void *row)
{
    const struct lost_case *c = row;
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, c->add == add_aks_pool);
    azure_settle(azure);
    json_t *earlier = fixture_back_up(azure->f);
    c->add(azure);
    azure_settle(azure);
    json_t *cluster = fixture_get(azure->f, "cluster/shop");
    fixture_restore(azure->f, earlier);
    stop(azure->f);
    embedded_import(fixture_simulation(azure->f)->objects, cluster);
    fixture_change_identity(azure->f);
    c->add(azure);
    g_autoptr(change_plan) plan = plan_unchanged(azure->f);
    assert_mentions(plan->problem, "OwnedElsewhere");
    g_assert_cmpint(plan->summary.create, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/drift/nodegroup/edited-by-hand", test_nodegroup_edited_by_hand);
    g_test_add_func("/drift/nodegroup/update-settings", test_nodegroup_update_settings);
    g_test_add_func("/drift/nodegroup/new-image", test_nodegroup_new_image);
    g_test_add_func("/drift/pool/at-rest", test_at_rest);
    g_test_add_func("/drift/pool/scaled-by-hand", test_scaled_by_hand);
    g_test_add_func("/drift/pool/an-edit-is-no-drift", test_an_edit_is_no_drift);
    g_test_add_func("/drift/pool/new-image", test_new_image);
    g_test_add_func("/drift/pool/template-edited-by-hand", test_template_edited_by_hand);
    g_test_add_func("/drift/pool/group-edited-by-hand", test_group_edited_by_hand);
    g_test_add_func("/drift/pool/subnet-swapped", test_subnet_swapped);
    g_test_add_func("/drift/pool/unreachable", test_unreachable);
    g_test_add_func("/drift/pool/throttled", test_throttled);
    g_test_add_func("/drift/pool/forbidden", test_forbidden);
    g_test_add_func("/drift/pool/would-not-finish", test_would_not_finish);
    g_test_add_func("/drift/pool/autoscaled", test_autoscaled);
    g_test_add_func("/drift/pool/under-way", test_under_way);
    g_test_add_func("/drift/pool/adoption", test_adoption);
    g_test_add_func("/drift/deployment/instances-adopted", test_instances_adopted);
    g_test_add_func("/drift/deployment/large-fleet", test_large_fleet);
    g_test_add_func("/drift/deployment/instance-gone", test_instance_gone);
    g_test_add_data_func("/drift/deployment/node-failed-just-now", GINT_TO_POINTER(1),
                         test_node_failed);
    g_test_add_data_func("/drift/deployment/node-failed-long-ago", GINT_TO_POINTER(10),
                         test_node_failed);
    g_test_add_func("/drift/deployment/node-failed-unchecked", test_node_failed_unchecked);
    g_test_add_func("/drift/scale-set/scaled-by-hand", test_scale_set_scaled_by_hand);
    g_test_add_func("/drift/managed-pool/taint", test_managed_pool_taint);
    for (size_t i = 0; i < G_N_ELEMENTS(lost_cases); i++)
        g_test_add_data_func(lost_cases[i].name, &lost_cases[i], test_owned_elsewhere);
    return g_test_run();
}
