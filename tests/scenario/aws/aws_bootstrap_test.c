/* How bootstrap data reaches AWS's instances: what drover makes for EKS, and what a pool protects.
 */
#include <string.h>

#include "aws_fixture.h"
#include "base/yaml.h"

#define JOIN(token) "#cloud-config\nruncmd: [join " token "]\n"
#define TAINTS "[{key: gpu, value: 'yes', effect: NoSchedule, propagation: Always}]"

static void launch_with(aws_fixture *self, const char *settings)
{
    fixture_patch(self->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {%s}}", settings);
}

static size_t count_ready_nodes(aws_fixture *self)
{
    size_t count = 0;
    tree_each(node, fixture_list(self->fixture, "nodes"))
        count += tree_is(tree_find(tree_get(node, "status.conditions"), "type", "Ready"), "status",
                         "True");
    return count;
}

static bool says(aws_fixture *self, const char *object, const char *text)
{
    return strstr(web_annotation(self->fixture, object, "drover/status-notes"), text) != NULL;
}

/* EKS */

static aws_fixture *on_eks(const char *name, const char *group)
{
    aws_fixture *self = aws_fixture_new(1);
    aws_use_eks(self, name);
    if (g_str_equal(group, WEB))
        aws_add_deployment(self, 2, "");
    else
        aws_add_pool(self, "web", 2, "");
    fixture_patch(self->fixture, group,
                  "spec: {template: {spec: {bootstrap: {dataSecretName: ''}}}}");
    return self;
}

static json_t *parsed(aws_fixture *self, const char *text)
{
    return arena_tree(self->memory, yaml_parse(text, strlen(text), NULL));
}

static void assert_in_the_clusters_group(aws_fixture *self)
{
    tree_each(instance, aws_alive(self)) {
        const json_t *groups =
            tree_get(json_array_get(tree_get(instance, "networkInterfaceSet"), 0), "groupSet");
        g_assert_cmpuint(json_array_size(groups), ==, 1);
        g_assert_true(g_str_has_prefix(tree_string(json_array_get(groups, 0), "groupId"), "sg-0"));
    }
}

static void a_group_with_no_source_gets_a_node_config(const void *group)
{
    g_autoptr(aws_fixture) self = on_eks("Shop_ipv6", group);
    fixture_patch(self->fixture, group,
                  "spec: {template: {spec: {version: v1.31.0, taints: " TAINTS "}}}");
    aws_settle(self);
    const json_t *config = parsed(self, aws_last_bootstrap_data(self));
    g_assert_cmpstr(tree_string(config, "kind"), ==, "NodeConfig");
    g_assert_true(tree_equal(
        tree_get(config, "spec"),
        parsed(self, "{cluster: {name: Shop_ipv6, apiServerEndpoint: 'https://127.0.0.1:9',"
                     "  certificateAuthority: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==,"
                     "  cidr: 'fd30:1c53:5f8a::/108'}, kubelet: {config: {registerWithTaints:"
                     "  [{key: gpu, value: 'yes', effect: NoSchedule}]}}}")));
    g_assert_cmpstr(tree_string(aws_last_call(self, "GetParameter"), "params.Name"), ==,
                    "/aws/service/eks/optimized-ami/1.31/amazon-linux-2023/x86_64/standard/"
                    "recommended/image_id");
    g_assert_cmpuint(count_ready_nodes(self), ==, 2);
    g_assert_cmpuint(aws_count_calls(self, "DescribeCluster"), ==, 1);
    g_assert_cmpuint(aws_count_calls(self, "CreateSecret"), ==, 0);

    fixture_restart(self->fixture);
    fixture_patch(self->fixture, group, "spec: {template: {spec: {taints: null}}}");
    fixture_run(self->fixture);
    g_assert_cmpint(self->launched, ==, 2);
    assert_in_the_clusters_group(self);
}

static void bottlerocket_gets_toml(void)
{
    g_autoptr(aws_fixture) self = on_eks("shop", "mp/web");
    launch_with(self, "imageLookupBaseOS: bottlerocket");
    fixture_patch(self->fixture, "mp/web", "spec: {template: {spec: {taints: " TAINTS "}}}");
    aws_settle(self);
    g_assert_cmpstr(aws_last_bootstrap_data(self), ==,
                    "[settings.kubernetes]\n"
                    "\"cluster-name\" = \"shop\"\n"
                    "\"api-server\" = \"https://127.0.0.1:9\"\n"
                    "\"cluster-certificate\" = \"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==\"\n"
                    "\"cluster-dns-ip\" = \"10.100.0.10\"\n\n"
                    "[settings.kubernetes.node-taints]\n"
                    "\"gpu\" = [\"yes:NoSchedule\"]\n");
    fixture_patch(self->fixture, "awsmcp/shop", "spec: {eksClusterName: ipv6}");
    aws_add_pool(self, "six", 1, "awsLaunchTemplate: {imageLookupBaseOS: bottlerocket}");
    fixture_patch(self->fixture, "mp/six",
                  "spec: {template: {spec: {bootstrap: {dataSecretName: ''}}}}");
    aws_settle(self);
    g_assert_nonnull(strstr(aws_last_bootstrap_data(self), "\"fd30:1c53:5f8a::a\""));
}

static const struct image_case {
    const char *name, *settings, *parameter;
} images[] = {
    {"/image/pinned-al2023", "imageLookupBaseOS: al2023-nvidia-v20250901",
     "/eks/optimized-ami/1.33/amazon-linux-2023/x86_64/nvidia/"
     "amazon-eks-node-al2023-x86_64-nvidia-1.33-v20250901/image_id"},
    {"/image/pinned-bottlerocket",
     "imageLookupBaseOS: bottlerocket-fips-1.47.0, instanceType: m7g.large",
     "/bottlerocket/aws-k8s-1.33-fips/arm64/1.47.0/image_id"},
    {"/image/bottlerocket", "imageLookupBaseOS: bottlerocket-nvidia",
     "/bottlerocket/aws-k8s-1.33-nvidia/x86_64/latest/image_id"},
};

static void an_image_is_read_from_its_parameter(const void *row)
{
    const struct image_case *c = row;
    g_autoptr(aws_fixture) self = on_eks("shop", "mp/web");
    launch_with(self, c->settings);
    aws_settle(self);
    g_assert_nonnull(tree_find(self->calls, "params.Name",
                               arena_printf(self->memory, "/aws/service%s", c->parameter)));
}

static void a_pinned_release_stays_and_a_newer_one_is_told(const void *row)
{
    const char *const *names = row;
    g_autoptr(aws_fixture) self = on_eks("shop", "mp/web");
    launch_with(self, arena_printf(self->memory, "imageLookupBaseOS: %s", names[0]));
    aws_settle(self);
    const char *image =
        arena_copy(self->memory, tree_string(json_array_get(aws_alive(self), 0), "imageId"));
    launch_with(self, arena_printf(self->memory, "imageLookupBaseOS: %s-%s", names[0], names[1]));
    aws_settle(self);
    g_assert_false(says(self, AWS_POOL, "newer"));

    self->faults->image_releases = 1;
    fixture_run_for(self->fixture, MINUTES(250));
    g_assert_cmpint(self->launched, ==, 2);
    g_assert_true(says(self, AWS_POOL, image) && says(self, AWS_POOL, names[2]));
    launch_with(self, arena_printf(self->memory, "imageLookupBaseOS: %s-%s", names[0], names[2]));
    aws_settle(self);
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_false(says(self, AWS_POOL, image) || says(self, AWS_POOL, "newer"));
}

static void a_deployment_is_told_of_a_newer_image(void)
{
    g_autoptr(aws_fixture) self = on_eks("shop", WEB);
    aws_settle(self);
    const char *image =
        arena_copy(self->memory, tree_string(json_array_get(aws_alive(self), 0), "imageId"));
    g_assert_true(says(self, "awsmt/v1", image) && !says(self, "awsmt/v1", "newer"));
    self->faults->image_releases = 1;
    fixture_run_for(self->fixture, MINUTES(250));
    g_assert_true(says(self, "awsmt/v1", image) && says(self, "awsmt/v1", "newer"));
}

static void an_upgrade_is_not_told_as_a_newer_image(const void *group)
{
    g_autoptr(aws_fixture) self = on_eks("shop", group);
    self->faults->eks_version = "1.34";
    aws_settle(self);
    const char *provider = g_str_equal(group, WEB) ? "awsmt/v1" : AWS_POOL;
    fixture_patch(self->fixture, group, "spec: {template: {spec: {version: v1.34.1}}}");
    for (int i = 0; i < 360 && self->ended < 2; i++) {
        fixture_run_for(self->fixture, SECONDS(5));
        g_assert_false(says(self, provider, "newer"));
    }
    g_assert_cmpint(self->ended, ==, 2);
}

static void a_group_with_no_version_has_its_clusters(void)
{
    g_autoptr(aws_fixture) self = on_eks("shop", "mp/web");
    self->faults->eks_version = "1.32";
    self->faults->eks_is_creating = true;
    fixture_patch(self->fixture, "mp/web", "spec: {template: {spec: {version: null}}}");
    aws_await_reason(self, AWS_POOL, "WaitingForControlPlane");
    self->faults->eks_is_creating = false;
    fixture_run_for(self->fixture, MINUTES(5));
    g_assert_cmpstr(tree_string(json_array_get(fixture_list(self->fixture, "nodes"), 1),
                                "status.nodeInfo.kubeletVersion"),
                    ==, "v1.32.0");
}

static const struct refusal_case {
    const char *name, *cluster, *settings, *reason;
} refusals[] = {
    {"/refused/no-such-cluster", "missing", "", "EKSClusterNotFound"},
    {"/refused/amazon-linux-2", "shop", "ami: {id: ami-1, eksLookupType: AmazonLinux}",
     "InvalidConfiguration"},
    {"/refused/no-such-release", "shop", "imageLookupBaseOS: al2023-v20990101", "ImageNotFound"},
};

static void nothing_is_made_that_could_not_join(const void *row)
{
    const struct refusal_case *c = row;
    g_autoptr(aws_fixture) self = on_eks(c->cluster, "mp/web");
    launch_with(self, c->settings);
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, c->reason);
    g_assert_cmpuint(json_array_size(fixture_mutations(self->fixture)), ==, 0);
}

#define NODEADM "nodeadmconfig/web"

static aws_fixture *with_nodeadm(const char *group, const char *spec)
{
    aws_fixture *self = on_eks("shop", group);
    aws_use_nodeadm(self->fixture, group, spec);
    return self;
}

static void a_nodeadm_config_is_merged_with_the_clusters_facts(const void *group)
{
    g_autoptr(aws_fixture) self =
        with_nodeadm(group, "kubelet: {flags: [--v=2], config: {maxPods: 9}}");
    fixture_patch(self->fixture, group,
                  "spec: {template: {spec: {version: v1.31.0, taints: " TAINTS "}}}");
    aws_settle(self);
    const char *mime = aws_last_bootstrap_data(self), *part = strstr(mime, "apiVersion:");
    const json_t *config = parsed(
        self, arena_printf(self->memory, "%.*s", (int)(g_strrstr(part, "\n--") - part), part));
    g_assert_cmpstr(tree_string(config, "spec.cluster.cidr"), ==, "10.100.0.0/16");
    g_assert_true(
        tree_equal(tree_get(config, "spec.kubelet"),
                   parsed(self, "{flags: [--v=2], config: {maxPods: 9, registerWithTaints:"
                                " [{key: gpu, value: 'yes', effect: NoSchedule}]}}")));
    g_assert_nonnull(
        strstr(tree_string(aws_last_call(self, "GetParameter"), "params.Name"), "2023"));
    g_assert_cmpuint(count_ready_nodes(self), ==, 2);
    g_assert_cmpuint(aws_count_calls(self, "CreateSecret"), ==, 0);
    assert_in_the_clusters_group(self);
}

static void an_edit_to_a_pools_nodeadm_config_is_a_revision(void)
{
    g_autoptr(aws_fixture) self = with_nodeadm("mp/web", "");
    aws_settle(self);
    fixture_restart(self->fixture);
    fixture_run(self->fixture);
    g_assert_cmpuint(aws_count_calls(self, "CreateLaunchTemplateVersion"), ==, 0);
    fixture_patch(self->fixture, NODEADM, "spec: {preNodeadmCommands: [touch /here]}");
    aws_settle(self);
    g_assert_nonnull(strstr(aws_last_bootstrap_data(self), "\ntouch /here\n"));
    g_assert_cmpint(self->launched, ==, 4);
    g_assert_cmpint(self->undrained, ==, 0);
}

static void a_nodeadm_config_sends_no_secret_in_the_plain_unasked(void)
{
    g_autoptr(aws_fixture) self = with_nodeadm(
        "mp/web", "files: [{path: /key, contentFrom: {secret: {name: join, key: value}}}]");
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, "InvalidConfiguration");
    g_assert_cmpuint(aws_count_resources(self, "template"), ==, 0);
    web_annotate(self->fixture, AWS_POOL, "drover/user-data", "plain");
    aws_settle(self);
    g_assert_nonnull(strstr(aws_last_bootstrap_data(self), "first-token"));
}

static void a_nodeadm_config_is_not_for_bottlerocket(void)
{
    g_autoptr(aws_fixture) self = with_nodeadm("mp/web", "");
    launch_with(self, "imageLookupBaseOS: bottlerocket");
    fixture_run(self->fixture);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==, "InvalidConfiguration");
    g_assert_cmpint(self->launched, ==, 0);
}

/* As a fleet of 0.1.0 does, to sign in natively. */
static void naming_the_eks_cluster_replaces_nothing(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(
        2, "awsLaunchTemplate: {sshKeyName: key, ami: {eksLookupType: AmazonLinux2023}}");
    aws_use_eks(self, "shop");
    fixture_patch(self->fixture, "awsmcp/shop",
                  "spec: {network: {securityGroupOverrides: {node: sg-node}}}");
    fixture_run(self->fixture);
    g_assert_cmpuint(aws_count_calls(self, "CreateLaunchTemplateVersion"), ==, 0);
    g_assert_null(fixture_waiting_reason(self->fixture, AWS_POOL));
}

/* Protected data */

static bool templates_hold(aws_fixture *self, const char *text)
{
    tree_each(call, self->calls) {
        const char *encoded = tree_string(call, "params.LaunchTemplateData.UserData");
        gsize length = 0;
        g_autofree char *bytes = encoded != NULL ? (char *)g_base64_decode(encoded, &length) : NULL;
        if (bytes != NULL && g_strstr_len(bytes, (gssize)length, text) != NULL)
            return true;
    }
    return false;
}

static void assert_leaves_nothing(aws_fixture *self)
{
    fixture_delete(self->fixture, "mp/web");
    aws_settle(self);
    g_assert_cmpuint(aws_count_resources(self, "secret") + aws_count_resources(self, "template"),
                     ==, 0);
}

static void tokens_rotate_out_of_sight(const void *backend)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_pool(self, "web", 1, "");
    if (backend != NULL)
        web_annotate(self->fixture, AWS_POOL, "drover/user-data", backend);
    aws_settle(self);

    /* Each new instance is still booting when the data changes. */
    for (int i = 2; i <= 8; i++) {
        fixture_patch(self->fixture, "mp/web", "spec: {replicas: %d}", i);
        fixture_run_for(self->fixture, SECONDS(8));
        aws_set_bootstrap_data(self, arena_printf(self->memory, JOIN("%d-token"), i));
        fixture_run_for(self->fixture, MINUTES(31));
        fixture_restart(self->fixture);
        g_assert_cmpuint(aws_count_resources(self, "secret"), <=, 3);
    }
    g_assert_cmpstr(aws_last_bootstrap_data(self), ==, JOIN("8-token"));
    g_assert_nonnull(aws_last_call(self, backend != NULL ? "PutParameter" : "CreateSecret"));
    g_assert_false(templates_hold(self, "-token]"));
    g_assert_cmpuint(count_ready_nodes(self), ==, 8);
    g_assert_cmpint(self->ended, ==, 0);
    fixture_run_for(self->fixture, MINUTES(31));
    g_assert_cmpuint(aws_count_resources(self, "secret"), ==, 1);
    aws_set_bootstrap_data(self, JOIN("last-token"));
    aws_settle(self);
    assert_leaves_nothing(self);
}

static void data_that_comes_back_is_there(const void *minutes)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    aws_set_bootstrap_data(self, JOIN("second-token"));
    fixture_run_for(self->fixture, MINUTES(GPOINTER_TO_INT(minutes)));
    aws_set_bootstrap_data(self, JOIN("first-token"));
    fixture_run_for(self->fixture, MINUTES(90));
    fixture_patch(self->fixture, "mp/web", "spec: {replicas: 2}");
    aws_settle(self);
    g_assert_cmpuint(count_ready_nodes(self), ==, 2);
}

static void forget_protection(aws_fixture *self)
{
    simulation_stop(fixture_simulation(self->fixture));
    fixture_patch(
        self->fixture, AWS_POOL,
        "metadata: {annotations: {drover/user-data: null, drover/aws-bootstrap-data: null}}");
    simulation_start(fixture_simulation(self->fixture));
}

static void an_older_pool_stays_plain_until_it_is_asked(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_add_pool(self, "web", 2, "");
    web_annotate(self->fixture, AWS_POOL, "drover/user-data", "plain");
    aws_settle(self);
    g_assert_false(says(self, AWS_POOL, "plain"));
    forget_protection(self);
    aws_set_bootstrap_data(self, JOIN("second-token"));
    aws_settle(self);
    g_assert_true(templates_hold(self, "second-token") && says(self, AWS_POOL, "plain user data"));
    g_assert_cmpuint(aws_count_calls(self, "CreateSecret"), ==, 0);

    web_annotate(self->fixture, AWS_POOL, "drover/user-data", "secrets-manager");
    aws_set_bootstrap_data(self, JOIN("third-token"));
    aws_settle(self);
    g_assert_false(templates_hold(self, "third-token") || says(self, AWS_POOL, "plain"));
    g_assert_cmpint(self->launched, ==, 2);
}

static void the_template_tells_a_state_that_has_forgotten(const void *deletes_at_once)
{
    g_autoptr(aws_fixture) self = aws_fixture_with_pool(1, "");
    if (deletes_at_once != NULL)
        fixture_delete(self->fixture, AWS_POOL);
    forget_protection(self);
    aws_set_bootstrap_data(self, JOIN("second-token"));
    fixture_run(self->fixture);
    g_assert_false(templates_hold(self, "second-token"));
    assert_leaves_nothing(self);
}

static void no_template_is_made_without_its_data(void)
{
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    self->faults->denied = (const char *const[]){"CreateSecret", NULL};
    aws_add_pool(self, "web", 1, "");
    aws_await_reason(self, AWS_POOL, "AWSAccessDenied");
    g_assert_cmpuint(aws_count_resources(self, "template"), ==, 0);
}

#define NODE_CONFIG "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"

static const struct data_case {
    const char *name, *data;
    bool is_refused;
} other_data[] = {
    {"/plain/node-config", NODE_CONFIG},
    {"/plain/mime", "MIME-Version: 1.0\n\n--b\nContent-Type: application/node.eks.aws\n"},
    {"/plain/bottlerocket", "[settings.kubernetes]\ncluster-name = 'shop'\n"},
    {"/refused/bottlerocket-with-a-token", "[settings.kubernetes]\nbootstrap-token = 'a.b'\n",
     true},
    {"/refused/hybrid-node", NODE_CONFIG "spec: {hybrid: {ssm: {activationCode: c}}}\n", true},
    {"/refused/unknown-data", "machine: {token: a.b}\n", true},
};

static void data_that_no_hook_can_hand_over_goes_plain_only_if_harmless(const void *row)
{
    const struct data_case *c = row;
    g_autoptr(aws_fixture) self = aws_fixture_new(1);
    aws_set_bootstrap_data(self, c->data);
    aws_add_pool(self, "web", 1, "");
    aws_add_deployment(self, 1, "");
    fixture_run_for(self->fixture, MINUTES(3));
    g_assert_cmpint(self->launched, ==, c->is_refused ? 0 : 2);
    g_assert_cmpstr(fixture_waiting_reason(self->fixture, AWS_POOL), ==,
                    c->is_refused ? "InvalidConfiguration" : NULL);
    g_assert_cmpint(templates_hold(self, c->data), ==, !c->is_refused);
}

int main(int argc, char **argv)
{
    static const char *const al2023[] = {"al2023", "v20250901", "v20250902"};
    static const char *const bottlerocket[] = {"bottlerocket", "1.47.0", "1.48.0"};
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/node-config/pool", "mp/web", a_group_with_no_source_gets_a_node_config);
    g_test_add_data_func("/node-config/deployment", WEB, a_group_with_no_source_gets_a_node_config);
    ADD_TEST(bottlerocket_gets_toml);
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++)
        g_test_add_data_func(images[i].name, &images[i], an_image_is_read_from_its_parameter);
    g_test_add_data_func("/pinned/al2023", al2023, a_pinned_release_stays_and_a_newer_one_is_told);
    g_test_add_data_func("/pinned/bottlerocket", bottlerocket,
                         a_pinned_release_stays_and_a_newer_one_is_told);
    ADD_TEST(a_deployment_is_told_of_a_newer_image);
    ADD_TEST(a_group_with_no_version_has_its_clusters);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        g_test_add_data_func(refusals[i].name, &refusals[i], nothing_is_made_that_could_not_join);
    g_test_add_data_func("/nodeadm/pool", "mp/web",
                         a_nodeadm_config_is_merged_with_the_clusters_facts);
    g_test_add_data_func("/nodeadm/deployment", WEB,
                         a_nodeadm_config_is_merged_with_the_clusters_facts);
    ADD_TEST(an_edit_to_a_pools_nodeadm_config_is_a_revision);
    ADD_TEST(a_nodeadm_config_sends_no_secret_in_the_plain_unasked);
    ADD_TEST(a_nodeadm_config_is_not_for_bottlerocket);
    ADD_TEST(naming_the_eks_cluster_replaces_nothing);
    g_test_add_data_func("/rotation/secrets-manager", NULL, tokens_rotate_out_of_sight);
    g_test_add_data_func("/rotation/ssm", "ssm-parameter-store", tokens_rotate_out_of_sight);
    g_test_add_data_func("/comes-back/before-deletion", GINT_TO_POINTER(45),
                         data_that_comes_back_is_there);
    g_test_add_data_func("/comes-back/after-deletion", GINT_TO_POINTER(62),
                         data_that_comes_back_is_there);
    ADD_TEST(an_older_pool_stays_plain_until_it_is_asked);
    g_test_add_data_func("/forgotten/rotation", NULL,
                         the_template_tells_a_state_that_has_forgotten);
    g_test_add_data_func("/forgotten/deletion", "yes",
                         the_template_tells_a_state_that_has_forgotten);
    ADD_TEST(no_template_is_made_without_its_data);
    for (size_t i = 0; i < G_N_ELEMENTS(other_data); i++)
        g_test_add_data_func(other_data[i].name, &other_data[i],
                             data_that_no_hook_can_hand_over_goes_plain_only_if_harmless);
    g_test_add_data_func("/upgrade-is-no-newer-image/pool", "mp/web",
                         an_upgrade_is_not_told_as_a_newer_image);
    g_test_add_data_func("/upgrade-is-no-newer-image/deployment", WEB,
                         an_upgrade_is_not_told_as_a_newer_image);
    return g_test_run();
}
