/* The life of a managed node group, against the simulated EKS. */
#include <string.h>

#include "eks_fixture.h"
#include "engine/removal_limit.h"

#define POOL "mp/web"
#define TEMPLATE "awsLaunchTemplate: {instanceType: m5.large}"
#define MIME "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=x\n\n--x--\n"
#define UPGRADE "UpdateNodegroupVersion"
#define CONFIGURE "UpdateNodegroupConfig"
#define TERMINATE "TerminateInstanceInAutoScalingGroup"
#define HAND_MADE                                                                \
    "nodegroupName: web, nodeRole: 'arn:aws:iam::123456789012:role/team/nodes'," \
    " subnets: [subnet-1a, subnet-1b], scalingConfig: {minSize: 2, maxSize: 2, desiredSize: 2}"
#define UPSTREAM_TAG "tags: {kubernetes.io/cluster/shop: owned}"

static size_t alive(aws_fixture *self)
{
    return json_array_size(aws_alive(self));
}

static void resize(aws_fixture *self, int replicas)
{
    fixture_patch(self->fixture, POOL, "spec: {replicas: %d}", replicas);
}

static void ask_for_version(aws_fixture *self, const char *version)
{
    fixture_patch(self->fixture, POOL, "spec: {template: {spec: {version: %s}}}", version);
}

static void ask_for_upgrade(aws_fixture *self)
{
    self->faults->eks_version = "1.34";
    fixture_run_for(self->fixture, MINUTES(2));
    ask_for_version(self, "v1.34.1");
}

static const char *condition_of_pool(aws_fixture *self, const char *type, const char *field)
{
    return web_condition(self->fixture, EKS_POOL, type, field);
}

static void assert_says(aws_fixture *self, const char *type, const char *text)
{
    const char *message = condition_of_pool(self, type, "message");
    if (message == NULL || strstr(message, text) == NULL)
        g_error("%s says '%s', and not '%s'", type, message, text);
}

static void assert_sizes(aws_fixture *self, int least, int desired, int most)
{
    const json_t *sizes = tree_get(eks_nodegroup_of(self), "scalingConfig");
    g_assert_cmpint(tree_int(sizes, "minSize", -1), ==, least);
    g_assert_cmpint(tree_int(sizes, "desiredSize", -1), ==, desired);
    g_assert_cmpint(tree_int(sizes, "maxSize", -1), ==, most);
    g_assert_cmpuint(alive(self), ==, desired);
}

/* A Pod on each Node, none of which may be evicted. */
static void pin_pods(aws_fixture *self)
{
    const json_t *nodes = fixture_list(self->fixture, "nodes");
    tree_each(node, nodes) {
        const char *name = tree_string(node, "metadata.name");
        fixture_add_pod(self->fixture, name, name, "db");
    }
    fixture_add_budget(self->fixture, "db", (int)json_array_size(nodes));
}

static void free_pods(aws_fixture *self)
{
    fixture_add_budget(self->fixture, "db", 0);
}

static int count_cordoned(aws_fixture *self)
{
    int count = 0;
    tree_each(node, fixture_list(self->fixture, "nodes"))
        count += tree_bool(node, "spec.unschedulable");
    return count;
}

static int count_upgrades(aws_fixture *self)
{
    int count = 0;
    tree_each_member(id, update, sim_aws_resources(self->cloud, "update"))
        count += tree_is(update, "type", "VersionUpdate");
    return count;
}

static void scale_by_hand(aws_fixture *self, int capacity)
{
    aws_meddle_scaling(self, "SetDesiredCapacity&AutoScalingGroupName=%s&DesiredCapacity=%d",
                       tree_string(eks_group_of(self), "AutoScalingGroupName"), capacity);
}

static void use_bootstrap_data(aws_fixture *self, const char *text)
{
    aws_set_bootstrap_data(self, text);
    web_annotate(self->fixture, EKS_POOL, "drover/user-data", "plain");
    fixture_patch(self->fixture, POOL,
                  "spec: {template: {spec: {bootstrap: {dataSecretName: join}}}}");
}

static void delete_pool(aws_fixture *self)
{
    fixture_delete(self->fixture, POOL);
    aws_settle(self);
    g_assert_null(fixture_get(self->fixture, EKS_POOL));
}

/* Sizes */

static void a_pool_comes_up_grows_and_goes(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, TEMPLATE);
    assert_sizes(self, 2, 2, 2);
    g_assert_cmpint(tree_int(fixture_get(self->fixture, POOL), "status.readyReplicas", 0), ==, 2);
    g_assert_cmpstr(condition_of_pool(self, "NodegroupHealthy", "status"), ==, "True");
    resize(self, 4);
    aws_settle(self);
    assert_sizes(self, 4, 4, 4);

    guint64 writes = fixture_writes(self->fixture);
    size_t mutations = json_array_size(fixture_mutations(self->fixture));
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, mutations);
    g_assert_cmpuint(fixture_writes(self->fixture), <=, writes + 1); /* The state's serial. */

    delete_pool(self);
    g_assert_cmpuint(alive(self) + fixture_count(self->fixture, "nodes"), ==, 0);
    g_assert_cmpuint(aws_count_resources(self, "nodegroup") + aws_count_resources(self, "group") +
                         aws_count_resources(self, "template"),
                     ==, 0);
}

/* What drover must keep from happening. */
static void eks_itself_ignores_budgets(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(3, "scaling: {minSize: 0, maxSize: 5}");
    pin_pods(self);
    simulation_stop(fixture_simulation(self->fixture));
    eks_meddle(self, "POST", EKS_NODEGROUP "/update-config", "scalingConfig: {desiredSize: 2}");
    fixture_run_for(self->fixture, MINUTES(14));
    g_assert_cmpint(self->ended, ==, 0);
    fixture_run_for(self->fixture, MINUTES(2));
    g_assert_cmpint(self->undrained, ==, 1);
    eks_meddle(self, "DELETE", EKS_NODEGROUP, "{}");
    fixture_run_for(self->fixture, MINUTES(6));
    g_assert_cmpint(self->undrained, ==, 3);
}

static void a_scale_in_waits_for_budgets_and_keeps_zones_even(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(6, "");
    pin_pods(self);
    resize(self, 2);
    fixture_run_for(self->fixture, MINUTES(40));
    assert_says(self, "Settled", "blocked by budget default/db");
    fixture_restart(self->fixture);
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpint(count_cordoned(self), ==, 4);
    g_assert_cmpuint(aws_count_calls(self, TERMINATE), ==, 0);

    free_pods(self);
    aws_settle(self);
    assert_sizes(self, 2, 2, 2);
    g_assert_cmpint(aws_count_alive(self, "subnetId", "subnet-1a"), ==, 1);
    g_assert_cmpint(self->launched, ==, 6);
    g_assert_cmpint(self->undrained, ==, 0);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 2);
    g_assert_null(web_annotation(self->fixture, EKS_POOL, "drover/retiring"));
}

static const json_t *node_in(aws_fixture *self, const char *zone)
{
    tree_each(node, fixture_list(self->fixture, "nodes")) {
        if (strstr(tree_string(node, "spec.providerID"), zone) != NULL)
            return node;
    }
    g_error("there is no Node in %s", zone);
}

static void a_free_zone_does_not_run_ahead_of_a_blocked_one(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(6, "");
    tree_each(node, fixture_list(self->fixture, "nodes")) {
        const char *name = tree_string(node, "metadata.name");
        if (strstr(tree_string(node, "spec.providerID"), "eu-west-1a") != NULL)
            fixture_add_pod(self->fixture, name, name, "db");
    }
    fixture_add_budget(self->fixture, "db", 3);
    resize(self, 2);
    fixture_run_for(self->fixture, MINUTES(40));
    g_assert_cmpint(self->undrained, ==, 0);
    g_assert_cmpint(self->ended, ==, 1);

    free_pods(self);
    aws_settle(self);
    assert_sizes(self, 2, 2, 2);
    g_assert_cmpint(self->launched, ==, 6);
}

static void a_sick_node_does_not_empty_its_zone(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(3, "");
    g_assert_cmpint(aws_count_alive(self, "subnetId", "subnet-1b"), ==, 1);
    fixture_patch_status(self->fixture, fixture_name(self->fixture, node_in(self, "eu-west-1b")),
                         "conditions: [{type: Ready, status: 'False'}]");
    fixture_run_for(self->fixture, SECONDS(10));
    resize(self, 2);
    fixture_run_for(self->fixture, MINUTES(40));
    g_assert_cmpint(self->launched, ==, 3);
    g_assert_cmpint(aws_count_alive(self, "subnetId", "subnet-1a"), ==, 1);
}

static void a_scale_in_can_be_taken_back(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(3, "");
    pin_pods(self);
    const char *node =
        fixture_name(self->fixture, json_array_get(fixture_list(self->fixture, "nodes"), 0));
    fixture_patch(self->fixture, node, "spec: {unschedulable: true}");
    resize(self, 0);
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpint(count_cordoned(self), ==, 3);
    resize(self, 3);
    aws_settle(self);
    g_assert_cmpint(self->ended, ==, 0);
    g_assert_cmpint(count_cordoned(self), ==, 1);
    g_assert_true(tree_bool(fixture_get(self->fixture, node), "spec.unschedulable"));
}

static void a_drain_timeout_counts_from_the_drain(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "");
    pin_pods(self);
    fixture_patch(
        self->fixture, POOL,
        "spec: {replicas: 1, template: {spec: {deletion: {nodeDrainTimeoutSeconds: 600}}}}");
    fixture_run_for(self->fixture, MINUTES(9));
    g_assert_cmpuint(aws_count_calls(self, TERMINATE), ==, 0);
    fixture_run_for(self->fixture, MINUTES(2));
    g_assert_cmpuint(aws_count_calls(self, TERMINATE), ==, 1);
}

static void a_deletion_waits_for_budgets(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "scaling: {minSize: 1, maxSize: 9}");
    web_annotate(self->fixture, POOL, "cluster.x-k8s.io/replicas-managed-by", "autoscaler");
    pin_pods(self);
    fixture_delete(self->fixture, POOL);
    fixture_run_for(self->fixture, MINUTES(40));
    g_assert_cmpuint(aws_count_calls(self, "DeleteNodegroup"), ==, 0);
    assert_sizes(self, 1, 2, 2); /* The autoscaler has no room for the evicted Pods. */
    free_pods(self);
    aws_settle(self);
    g_assert_null(eks_nodegroup_of(self));
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_growth_that_reads_hide_is_not_cut(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(1, "scaling: {minSize: 0, maxSize: 9}");
    self->faults->lag = SECONDS(100);
    resize(self, 5);
    fixture_run_for(self->fixture, SECONDS(60));
    pin_pods(self);
    fixture_restart(self->fixture);
    resize(self, 3);
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpint(self->ended, ==, 0);
    free_pods(self);
    aws_settle(self);
    g_assert_cmpuint(alive(self), ==, 3);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void an_autoscaler_owns_the_size_within_the_bounds(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "scaling: {minSize: 1, maxSize: 9}");
    web_annotate(self->fixture, POOL, "cluster.x-k8s.io/replicas-managed-by", "autoscaler");
    scale_by_hand(self, 5);
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpint(tree_int(fixture_get(self->fixture, POOL), "spec.replicas", 0), ==, 5);
    g_assert_cmpuint(aws_count_calls(self, CONFIGURE), ==, 0);

    fixture_patch(self->fixture, EKS_POOL, "spec: {scaling: {maxSize: 3}}");
    aws_settle(self);
    assert_sizes(self, 1, 3, 3);
    g_assert_cmpuint(aws_count_calls(self, TERMINATE), ==, 2);

    ask_for_upgrade(self);
    aws_settle(self);
    assert_sizes(self, 1, 3, 3);
    g_assert_cmpuint(aws_count_calls(self, TERMINATE), ==, 2);
}

static void replicas_out_of_bounds_change_nothing(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "scaling: {minSize: 2, maxSize: 3}");
    resize(self, 0);
    aws_await_reason(self, EKS_POOL, "ReplicasOutOfBounds");
    fixture_run_for(self->fixture, MINUTES(10));
    assert_sizes(self, 2, 2, 3);
}

static void health_issues_are_reported_and_stop_nothing(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "");
    self->faults->lacks_capacity = true;
    resize(self, 4);
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpstr(condition_of_pool(self, "NodegroupHealthy", "reason"), ==,
                    "AsgInstanceLaunchFailures");
    assert_says(self, "NodegroupHealthy", "no t3.medium capacity");
    g_assert_true(tree_bool(fixture_get(self->fixture, EKS_POOL), "status.ready"));

    resize(self, 2);
    aws_settle(self);
    assert_sizes(self, 2, 2, 2);
    g_assert_cmpint(self->ended, ==, 0);
    g_assert_cmpstr(condition_of_pool(self, "NodegroupHealthy", "status"), ==, "True");
}

static void a_failed_creation_says_why_and_can_be_deleted(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    eks_add_pool(self, 1, "amiVersion: 1.33.0-broken");
    aws_await_reason(self, EKS_POOL, "CreateFailed");
    fixture_run_for(self->fixture, MINUTES(1));
    assert_says(self, "Ready", "NodeCreationFailure");
    delete_pool(self);
    g_assert_cmpuint(alive(self), ==, 0);
}

static void a_refused_creation_can_be_mended(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    eks_add_pool(self, 1, "roleName: missing");
    aws_await_reason(self, EKS_POOL, "AWSRefused");
    fixture_patch(self->fixture, EKS_POOL, "spec: {roleName: nodes}");
    aws_settle(self);
    assert_sizes(self, 1, 1, 1);
}

static void a_node_group_that_reads_hide_is_deleted_too(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    self->faults->lag = SECONDS(90);
    eks_add_pool(self, 1, "");
    aws_await_calls(self, "CreateNodegroup", 1);
    delete_pool(self);
    g_assert_null(eks_nodegroup_of(self));
}

/* Upgrades */

static void an_upgrade_waits_for_the_cluster_and_replaces_each_node_once(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(4, TEMPLATE);
    fixture_patch(self->fixture, EKS_POOL, "spec: {awsLaunchTemplate: {instanceType: c5.large}}");
    ask_for_version(self, "v1.35.0");
    aws_await_reason(self, EKS_POOL, "WaitingForControlPlane");
    self->faults->eks_version = "1.36";
    resize(self, 2);
    aws_settle(self);
    g_assert_cmpuint(aws_count_calls(self, UPGRADE), ==, 1);
    g_assert_cmpuint(aws_count_calls(self, TERMINATE), ==, 2);
    g_assert_null(tree_get(aws_last_call(self, UPGRADE), "params.force"));
    g_assert_cmpstr(tree_string(eks_nodegroup_of(self), "version"), ==, "1.35");
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 2);
    g_assert_cmpuint(fixture_count(self->fixture, "nodes"), ==, 2);
    g_assert_null(web_annotation(self->fixture, EKS_POOL, "drover/eks-update"));
}

static void a_pool_grows_after_its_upgrade(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(1, "");
    ask_for_upgrade(self);
    resize(self, 3);
    aws_await_calls(self, UPGRADE, 1);
    g_assert_cmpint(self->launched, ==, 1);
    aws_settle(self);
    assert_sizes(self, 3, 3, 3);
}

static void a_budget_fails_an_upgrade_which_is_tried_ever_less_often(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "");
    pin_pods(self);
    self->faults->unanswered = UPGRADE;
    ask_for_upgrade(self);
    aws_await_calls(self, UPGRADE, 1);
    fixture_restart(self->fixture);
    self->faults->unanswered = NULL;
    aws_await_reason(self, EKS_POOL, "UpdateFailed");
    fixture_run_for(self->fixture, SECONDS(5));
    assert_says(self, "UpdateSucceeded", "PodEvictionFailure");
    g_assert_cmpuint(count_upgrades(self), ==, 1);
    fixture_run_for(self->fixture, MINUTES(110));
    g_assert_cmpuint(count_upgrades(self), ==, 4);
    g_assert_cmpuint(fixture_count(self->fixture, "pods"), ==, 2);

    free_pods(self);
    aws_settle(self);
    g_assert_cmpstr(tree_string(eks_nodegroup_of(self), "version"), ==, "1.34");
    assert_sizes(self, 2, 2, 2);
    g_assert_cmpint(self->undrained, ==, 0);
    g_assert_null(condition_of_pool(self, "UpdateSucceeded", "status"));
}

static void a_bad_image_costs_no_serving_node(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "amiVersion: 1.33.0-20250101");
    const json_t *first = aws_alive(self);
    fixture_patch(self->fixture, EKS_POOL, "spec: {amiVersion: 1.33.1-broken}");
    aws_await_reason(self, EKS_POOL, "UpdateFailed");
    fixture_patch(self->fixture, EKS_POOL, "spec: {amiVersion: 1.33.0-20250101}");
    aws_settle(self);
    assert_sizes(self, 2, 2, 2);
    tree_each(instance, first)
        g_assert_nonnull(
            tree_find(aws_alive(self), "instanceId", tree_string(instance, "instanceId")));
}

static void a_window_and_a_pause_hold_an_upgrade_but_no_growth(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(1, TEMPLATE);
    web_annotate(self->fixture, POOL, "drover/maintenance-window", "01:00-02:00");
    fixture_patch(self->fixture, EKS_POOL, "spec: {awsLaunchTemplate: {instanceType: c5.large}}");
    resize(self, 2);
    fixture_run_for(self->fixture, MINUTES(45));
    assert_sizes(self, 2, 2, 2);
    web_annotate(self->fixture, POOL, "drover/rollout-paused", "true");
    fixture_run_for(self->fixture, MINUTES(30));
    g_assert_cmpuint(aws_count_calls(self, UPGRADE), ==, 0);
    web_annotate(self->fixture, POOL, "drover/rollout-paused", NULL);
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c5.large"), ==, 2);
}

static void nothing_is_downgraded(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(1, "amiVersion: 1.33.5-20250301");
    fixture_patch(self->fixture, EKS_POOL, "spec: {amiVersion: 1.33.5-20250201}");
    aws_settle(self);
    assert_says(self, "VersionApplied", "cannot take it back to 1.33.5-20250201");
    ask_for_version(self, "v1.32.0");
    aws_settle(self);
    assert_says(self, "VersionApplied", "cannot take it back to 1.32");
    g_assert_cmpuint(aws_count_calls(self, UPGRADE), ==, 0);
}

static void the_surge_of_somebody_elses_update_is_left_alone(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, "");
    self->faults->lag = SECONDS(40);
    eks_meddle(self, "POST", EKS_NODEGROUP "/update-version", "{}");
    fixture_run_for(self->fixture, MINUTES(20));
    g_assert_cmpint(self->most_alive, ==, 6);
    assert_sizes(self, 2, 2, 2);
    g_assert_cmpuint(aws_count_calls(self, TERMINATE) + aws_count_calls(self, CONFIGURE), ==, 0);
}

static void user_data_replaces_nodes_and_tags_do_not(void)
{
    g_autoptr(aws_fixture) self =
        eks_fixture_with_pool(1, TEMPLATE ", additionalTags: {a: b, c: d}");
    fixture_patch(self->fixture, EKS_POOL, "spec: {additionalTags: {a: null, c: e}}");
    aws_settle(self);
    const json_t *tagged[] = {tree_get(eks_nodegroup_of(self), "tags"),
                              tree_get(eks_group_of(self), "_tags"),
                              tree_get(aws_resource(self, "template", "shop-web"), "_tags"),
                              tree_get(json_array_get(aws_alive(self), 0), "_tags")};
    for (size_t i = 0; i < G_N_ELEMENTS(tagged); i++)
        g_assert_true(tree_is(tagged[i], "c", "e") && tree_get(tagged[i], "a") == NULL);
    g_assert_cmpint(self->launched, ==, 1);

    use_bootstrap_data(self, "#cloud-config\n");
    aws_await_reason(self, EKS_POOL, "InvalidConfiguration");
    for (int round = 1; round <= 5; round++) {
        use_bootstrap_data(self, arena_printf(self->memory, MIME "%d", round));
        aws_settle(self);
        g_assert_cmpuint(aws_count_calls(self, UPGRADE), ==, round);
    }
    g_assert_cmpuint(aws_count_calls(self, "DeleteLaunchTemplateVersions"), >, 0);
}

static void an_image_of_ones_own_is_sent_without_versions(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    eks_add_pool(self, 1, "amiType: AL2_x86_64, awsLaunchTemplate: {ami: {id: ami-01}}");
    use_bootstrap_data(self, "#cloud-config\n");
    aws_settle(self);
    ask_for_upgrade(self);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
    fixture_patch(self->fixture, EKS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-02}}}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "imageId", "ami-02"), ==, 1);
}

static void data_that_may_hold_a_credential_needs_consent(void)
{
    for (int exists = 0; exists <= 1; exists++) {
        g_autoptr(aws_fixture) self = eks_fixture_new(1);
        eks_add_pool(self, 1, TEMPLATE);
        if (exists)
            aws_settle(self);
        fixture_forget(self->fixture);
        use_bootstrap_data(self, MIME);
        web_annotate(self->fixture, EKS_POOL, "drover/user-data", NULL);
        aws_await_reason(self, EKS_POOL, "InvalidConfiguration");
        assert_says(self, "Settled", "may hold a credential");
        g_assert_cmpuint(fixture_count_mutations(self->fixture, "CreateLaunchTemplate"), ==, 0);

        web_annotate(self->fixture, EKS_POOL, "drover/user-data", "plain");
        aws_settle(self);
        g_assert_cmpuint(fixture_count_mutations(self->fixture, "CreateLaunchTemplate"), ==, 1);
    }
}

static void a_nodeadm_config_is_merged_by_eks(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    fixture_apply(self->fixture,
                  "{apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: NodeadmConfig,"
                  " metadata: {name: web}, spec: {preNodeadmCommands: [one]}}");
    eks_add_pool(self, 1, TEMPLATE);
    fixture_patch(self->fixture, POOL,
                  "spec: {template: {spec: {bootstrap: {dataSecretName: null, configRef: {"
                  " apiGroup: bootstrap.cluster.x-k8s.io, kind: NodeadmConfig, name: web}}}}}");
    aws_settle(self);
    fixture_restart(self->fixture);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
    fixture_patch(self->fixture, "NodeadmConfig.bootstrap.cluster.x-k8s.io/web",
                  "spec: {preNodeadmCommands: [two]}");
    aws_settle(self);
    g_assert_cmpint(count_upgrades(self), ==, 1);
}

static int allow_one(G_GNUC_UNUSED const void *data, G_GNUC_UNUSED const char *group)
{
    return 1;
}

static void a_plans_limit_holds_a_scale_in_and_an_upgrade(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(3, "");
    engine_limit_removals(fixture_simulation(self->fixture)->running,
                          (removal_limits){.allowance = allow_one});
    ask_for_upgrade(self);
    aws_await_reason(self, EKS_POOL, "PlanExceeded");
    resize(self, 1);
    fixture_run_for(self->fixture, MINUTES(10));
    g_assert_cmpint(count_upgrades(self), ==, 0);
    g_assert_cmpint(self->ended, <=, 1);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, EKS_POOL), ==, "PlanExceeded");
}

/* Settings and ownership */

static void settings_change_in_place_and_keep_what_the_spec_cannot_say(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(
        1, "labels: {a.b/c: d, e: f}, taints: [{key: k, value: v, effect: no-schedule},"
           " {key: k, value: '', effect: no-execute}],"
           " lifecycleHooks: [{name: logs, lifecycleTransition: "
           "'autoscaling:EC2_INSTANCE_TERMINATING'}]");
    eks_meddle(self, "POST", EKS_NODEGROUP "/update-config",
               "updateConfig: {maxUnavailable: 1, updateStrategy: MINIMAL}");
    fixture_run_for(self->fixture, MINUTES(2));
    fixture_patch(
        self->fixture, EKS_POOL,
        "spec: {labels: {a.b/c: x, e: null}, taints: [{key: k, value: w, effect: no-schedule}],"
        " updateConfig: {maxUnavailablePercentage: 30}, nodeRepairConfig: {enabled: true},"
        " lifecycleHooks: null}");
    aws_settle(self);
    json_auto_t *shown = tree_copy(eks_nodegroup_of(self));
    tree_keep_only(
        shown, (const char *const[]){"labels", "taints", "updateConfig", "nodeRepairConfig", NULL});
    g_autofree char *text = g_strdelimit(tree_dump_sorted(shown), "\"", '\'');
    g_assert_cmpstr(text, ==,
                    "{'labels':{'a.b/c':'x'},'nodeRepairConfig':{'enabled':true},"
                    "'taints':[{'effect':'NO_SCHEDULE','key':'k','value':'w'}],"
                    "'updateConfig':{'maxUnavailablePercentage':30,'updateStrategy':'MINIMAL'}}");
    const json_t *hooks = tree_get(eks_group_of(self), "_hooks");
    g_assert_true(tree_get(hooks, "Terminate-LC-Hook") != NULL && tree_get(hooks, "logs") == NULL);
    g_assert_cmpint(self->launched, ==, 1);
}

static const struct claim {
    const char *name, *made_with, *spec;
    bool adopts;
    const char *reason, *message; /* NULL if the node group is taken over. */
} claims[] = {
    {"/claim/hand-made", "", "", false, "OwnedByAnother", "drover/adopt"},
    {"/claim/hand-made-adopted", "instanceTypes: [m5.large, c5.large]",
     "roleName: nodes, instanceType: c5.large", true},
    {"/claim/fixed-field-differs", "diskSize: 30", "diskSize: 40", true, "ImmutableFieldDiffers",
     "has 30 for spec.diskSize"},
    {"/claim/upstreams", UPSTREAM_TAG, ""},
    {"/claim/upstreams-would-change", UPSTREAM_TAG ", labels: {a: b}", "", false, "OwnedByAnother",
     "its labels"},
    {"/claim/another-store", "tags: {'drover:store': x, 'drover:owner': shop/default/web}", "",
     false, "OwnedByAnotherStore", "drover/adopt"},
    {"/claim/another-store-adopted", "tags: {'drover:store': x, 'drover:owner': shop/default/web}",
     "", true},
    {"/claim/another-object", "tags: {'drover:store': x, 'drover:owner': shop/default/db}", "",
     true, "OwnedByAnother", "default/db"},
};

static void make_by_hand(aws_fixture *self, const char *more)
{
    eks_meddle(self, "POST", "/clusters/shop/node-groups",
               arena_printf(self->memory, "{" HAND_MADE ", %s}", more));
    fixture_run_for(self->fixture, MINUTES(2));
}

static void a_node_group_that_exists_is_claimed_or_left(const void *row)
{
    const struct claim *c = row;
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    make_by_hand(self, c->made_with);
    eks_add_pool(self, 2, c->spec);
    web_annotate(self->fixture, EKS_POOL, "drover/adopt", c->adopts ? "true" : NULL);
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, EKS_POOL), ==, c->reason);
    if (c->reason != NULL)
        assert_says(self, "Settled", c->message);
    size_t tagged = fixture_count_mutations(self->fixture, "TagResource");
    g_assert_cmpuint(tagged, ==, c->reason == NULL);
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, tagged);
    delete_pool(self);
    g_assert_cmpuint(alive(self), ==, c->reason != NULL ? 2 : 0);
}

static void a_pool_of_cluster_apis_provider_is_carried_on(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    make_by_hand(self, UPSTREAM_TAG);
    simulation_stop(fixture_simulation(self->fixture));
    eks_add_pool(self, 3, "");
    fixture_patch(
        self->fixture, EKS_POOL,
        "metadata: {finalizers: [awsmanagedmachinepools.infrastructure.cluster.x-k8s.io]}");
    simulation_start(fixture_simulation(self->fixture));
    aws_settle(self);
    assert_sizes(self, 3, 3, 3);
    g_assert_cmpint(self->ended, ==, 0);
}

/* As after a take-over, when the Cluster has recorded no account. */
static void another_account_gets_no_second_node_group(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(1, "");
    aws_forget_account(self, "awsmmp");
    aws_swap_account(self, true);
    aws_await_reason(self, "cluster/shop", "WrongCloudAccount");
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpuint(aws_count_calls(self, "CreateNodegroup"), ==, 0);
    aws_swap_account(self, false);
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 1);
}

static void a_borrowed_template_is_never_written(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_new(1);
    aws_meddle_ec2(
        self,
        "CreateLaunchTemplate&LaunchTemplateName=mine&LaunchTemplateData.InstanceType=m6g.large");
    aws_meddle_ec2(self, "CreateLaunchTemplateVersion&LaunchTemplateName=mine&LaunchTemplateData."
                         "InstanceType=c6g.large");
    json_auto_t *before = tree_copy(aws_resource(self, "template", "mine"));
    eks_add_pool(self, 1, "awsLaunchTemplate: {name: mine, versionNumber: 1}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "m6g.large"), ==, 1);
    fixture_patch(self->fixture, EKS_POOL, "spec: {awsLaunchTemplate: {versionNumber: 2}}");
    aws_settle(self);
    g_assert_cmpint(aws_count_alive(self, "instanceType", "c6g.large"), ==, 1);
    delete_pool(self);
    g_assert_true(tree_equal(before, aws_resource(self, "template", "mine")));
}

static void an_orphaned_node_group_stays(void)
{
    g_autoptr(aws_fixture) self = eks_fixture_with_pool(2, TEMPLATE);
    web_annotate(self->fixture, POOL, "drover/orphan", "true");
    aws_settle(self);
    g_assert_null(fixture_get(self->fixture, EKS_POOL));
    assert_sizes(self, 2, 2, 2);
    g_assert_null(tree_get(eks_nodegroup_of(self), "tags.drover:store"));
    g_assert_null(tree_get(aws_resource(self, "template", "shop-web"), "_tags.drover:store"));
}

static void a_cluster_that_is_not_ekss_is_refused(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    eks_add_pool(self, 1, "");
    aws_await_reason(self, EKS_POOL, "NotAnEKSCluster");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ADD_TEST(a_pool_comes_up_grows_and_goes);
    ADD_TEST(eks_itself_ignores_budgets);
    ADD_TEST(a_scale_in_waits_for_budgets_and_keeps_zones_even);
    ADD_TEST(a_free_zone_does_not_run_ahead_of_a_blocked_one);
    ADD_TEST(a_sick_node_does_not_empty_its_zone);
    ADD_TEST(a_scale_in_can_be_taken_back);
    ADD_TEST(a_drain_timeout_counts_from_the_drain);
    ADD_TEST(a_deletion_waits_for_budgets);
    ADD_TEST(a_growth_that_reads_hide_is_not_cut);
    ADD_TEST(an_autoscaler_owns_the_size_within_the_bounds);
    ADD_TEST(replicas_out_of_bounds_change_nothing);
    ADD_TEST(health_issues_are_reported_and_stop_nothing);
    ADD_TEST(a_failed_creation_says_why_and_can_be_deleted);
    ADD_TEST(a_refused_creation_can_be_mended);
    ADD_TEST(a_node_group_that_reads_hide_is_deleted_too);
    ADD_TEST(an_upgrade_waits_for_the_cluster_and_replaces_each_node_once);
    ADD_TEST(a_pool_grows_after_its_upgrade);
    ADD_TEST(a_budget_fails_an_upgrade_which_is_tried_ever_less_often);
    ADD_TEST(a_bad_image_costs_no_serving_node);
    ADD_TEST(a_window_and_a_pause_hold_an_upgrade_but_no_growth);
    ADD_TEST(nothing_is_downgraded);
    ADD_TEST(the_surge_of_somebody_elses_update_is_left_alone);
    ADD_TEST(user_data_replaces_nodes_and_tags_do_not);
    ADD_TEST(an_image_of_ones_own_is_sent_without_versions);
    ADD_TEST(data_that_may_hold_a_credential_needs_consent);
    ADD_TEST(a_nodeadm_config_is_merged_by_eks);
    ADD_TEST(a_plans_limit_holds_a_scale_in_and_an_upgrade);
    ADD_TEST(settings_change_in_place_and_keep_what_the_spec_cannot_say);
    ADD_TEST(a_pool_of_cluster_apis_provider_is_carried_on);
    ADD_TEST(another_account_gets_no_second_node_group);
    ADD_TEST(a_borrowed_template_is_never_written);
    ADD_TEST(an_orphaned_node_group_stays);
    ADD_TEST(a_cluster_that_is_not_ekss_is_refused);
    for (size_t i = 0; i < G_N_ELEMENTS(claims); i++)
        g_test_add_data_func(claims[i].name, &claims[i],
                             a_node_group_that_exists_is_claimed_or_left);
    return g_test_run();
}
