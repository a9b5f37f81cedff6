/* The preflight refuses what the cloud would refuse, and nothing else. */
#include <string.h>

#include "aws_fixture.h"
#include "azure_fixture.h"
#include "base/yaml.h"
#include "eks_fixture.h"
#include "planning.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CORE "apiVersion: cluster.x-k8s.io/v1beta2, kind: "
#define POOL(spec) "{" CORE "MachinePool, metadata: {name: web}, spec: {" spec "}}"
#define DEPLOYMENT(spec) "{" CORE "MachineDeployment, metadata: {name: web}, spec: {" spec "}}"
#define ASG(spec) "{" AWS_VERSION ", kind: AWSMachinePool, metadata: {name: web}, spec: {" spec "}}"
#define LAUNCH(spec) ASG("awsLaunchTemplate: {" spec "}")
#define SET(spec)                                                                               \
    "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureMachinePool, metadata: {" \
    "name: web}, spec: {" spec "}}"
#define VERSION(number) "template: {spec: {version: " number "}}"
#define TEMPLATE_V2 "template: {spec: {infrastructureRef: {name: v2}}}"

/* `patches` is YAML: merge patches, separated by commas. The result has a line for each check:
 * "STATUS CHECK: TEXT". */
static char *preflight_of(fixture *f, change *edit, const char *patches)
{
    g_autofree char *list = g_strdup_printf("[%s]", patches);
    json_t *documents = arena_tree(edit->memory, yaml_parse(list, strlen(list), NULL));
    g_assert_nonnull(documents);
    tree_each(patch, documents)
        change_add(edit, (step){.type = STEP_PATCH,
                                .kind = kind_of_object(patch),
                                .namespace = "default",
                                .name = tree_string(patch, "metadata.name"),
                                .body = patch});
    simulation_stop(fixture_simulation(f));
    g_autoptr(change_plan) plan = fixture_plan(f, edit, true);
    static const char *const statuses[] = {"failed", "warning", "not made", "passed"};
    GString *lines = g_string_new(NULL);
    array_each(const preflight_result, result, plan->preflight) {
        g_autofree char *text = result->message ? preflight_result_text(result) : g_strdup("");
        g_string_append_printf(lines, "%s %s: %s\n", statuses[result->status], result->check, text);
    }
    g_assert_cmpint(plan_passes_preflight(plan, NULL), !=, g_str_has_prefix(lines->str, "failed"));
    g_test_queue_free(lines->str);
    return g_string_free(lines, false);
}

static const char *preflight_after(fixture *f, const char *patches)
{
    g_autoptr(change) edit = change_new();
    return preflight_of(f, edit, patches);
}

/* Plans the objects of those kinds as new ones. drover has never run on them. */
static const char *preflight_of_new(fixture *f, change *edit, const char *const *kinds)
{
    for (; *kinds != NULL; kinds++) {
        tree_each(object, fixture_list(f, *kinds)) {
            step added = {.type = STEP_APPLY,
                          .kind = kind_of_object(object),
                          .namespace = "default",
                          .name = tree_string(object, "metadata.name"),
                          .body = arena_tree(edit->memory, tree_copy(object))};
            tree_keep_only(tree_get(added.body, "metadata"), NAMES("name", "namespace"));
            change_add(edit, added);
            embedded_forget(fixture_simulation(f)->objects, added.kind, "default", added.name);
        }
    }
    return preflight_of(f, edit, "");
}

/* The worst result comes first, so "passed" means that all did. */
#define assert_worst(lines, pattern) g_assert_cmpstr(begins_with(lines, pattern), ==, pattern)

static const char *begins_with(const char *lines, const char *pattern)
{
    g_autofree char *first = g_strndup(lines, strcspn(lines, "\n"));
    return g_pattern_match_simple(pattern, first) ? pattern : lines;
}

/* AWS. A fleet has 3 instances of 2 vCPUs in two subnets, and rolls with a surge of 1. */

typedef struct {
    const char *name;
    const char *edit; /* For a deployment: also of the template v2, which `template` makes. */
    aws_faults faults;
    const char *worst;
    const char *template;
} aws_case;

#define LACKS "*the credentials for account * lack "
#define NEW_TYPE LAUNCH("instanceType: m5.xlarge")

static const aws_case pool_cases[] = {
    {"all-is-well", NEW_TYPE, {0}, "passed*"},
    {"no-change", "", {.vcpu_quota = 1}, ""},
    {"image",
     LAUNCH("ami: {id: ami-missing}"),
     {0},
     "failed image: AWSMachinePool default/web: spec.awsLaunchTemplate.ami: *no image "
     "ami-missing*"},
    {"deprecated-image", LAUNCH("ami: {id: ami-deprecated}"), {0}, "passed*"},
    {"look-up", LAUNCH("imageLookupBaseOS: missing"), {0}, "failed image: *no x86_64 image named*"},
    {"profile",
     LAUNCH("iamInstanceProfile: missing"),
     {0},
     "failed instance profile: *iamInstanceProfile: *no instance profile missing"},
    {"profile-that-spreads", LAUNCH("iamInstanceProfile: recent"), {0}, "warning dry run: *"},
    {"key", LAUNCH("sshKeyName: missing"), {0}, "failed dry run: *sshKeyName: InvalidKeyPair*"},
    {"type", LAUNCH("instanceType: m5.missing"), {0}, "failed instance type: *instanceType: *"},
    {"one-of-several-types",
     ASG("mixedInstancesPolicy: {overrides: [{instanceType: m5.large}, {instanceType: "
         "m5.missing}]}, awsLaunchTemplate: {sshKeyName: new}"),
     {0},
     "warning instance type: *overrides: *m5.missing"},
    {"security-group",
     LAUNCH("additionalSecurityGroups: [{id: sg-missing}]"),
     {0},
     "failed security groups: *additionalSecurityGroups: *sg-missing"},
    {"subnet",
     ASG("subnets: [{id: subnet-missing}]") "," POOL("replicas: 4"),
     {0},
     "failed subnets: AWSMachinePool default/web: spec.subnets: *subnet-missing"},
    {"architecture",
     LAUNCH("ami: {id: ami-arm64}"),
     {0},
     "failed architecture: *instanceType: m5.large cannot run image ami-arm64, which is for "
     "arm64"},
    {"architecture-of-overrides",
     ASG("mixedInstancesPolicy: {overrides: [{instanceType: m6g.large}, {instanceType: "
         "m7g.large}]}, awsLaunchTemplate: {ami: {id: ami-1}}"),
     {0},
     "failed architecture: *spec.mixedInstancesPolicy.overrides: m6g.large cannot run*"},
    {"overrides-of-two-architectures",
     ASG("mixedInstancesPolicy: {overrides: [{instanceType: m5.large}, {instanceType: "
         "m7g.large}]}, awsLaunchTemplate: {ami: {id: ami-1}}"),
     {0},
     "failed *: one image cannot serve both*"},

    {"permission",
     NEW_TYPE,
     {.denied = NAMES("TerminateInstanceInAutoScalingGroup")},
     "failed permissions" LACKS "autoscaling:TerminateInstanceInAutoScalingGroup"},
    {"permission-for-later",
     POOL("replicas: 4"),
     {.denied = NAMES("TerminateInstanceInAutoScalingGroup")},
     "warning" LACKS "*later change*"},
    {"permission-in-a-scale-down",
     POOL("replicas: 2"),
     {.denied = NAMES("SuspendProcesses")},
     "warning" LACKS "autoscaling:SuspendProcesses"},
    {"permission-by-dry-run",
     NEW_TYPE,
     {.denied = NAMES("CreateLaunchTemplateVersion")},
     "failed permissions" LACKS "ec2:CreateLaunchTemplateVersion"},
    {"pass-role",
     LAUNCH("iamInstanceProfile: nodes"),
     {.denied = NAMES("PassRole")},
     "failed permissions" LACKS "iam:PassRole"},
    {"launch-without-template",
     NEW_TYPE,
     {.denied = NAMES("RunInstances")},
     "warning" LACKS "ec2:RunInstances, unless from a launch template"},
    {"condition",
     NEW_TYPE,
     {.conditional = NAMES("UpdateAutoScalingGroup")},
     "not made permissions: autoscaling:UpdateAutoScalingGroup depends on a condition*"},
    {"service-control-policy", NEW_TYPE, {.has_conditional_scp = true}, "not made permissions*"},
    {"no-check-is-permitted",
     LAUNCH("iamInstanceProfile: nodes"),
     {.denied = NAMES("SimulatePrincipalPolicy", "GetServiceQuota", "GetInstanceProfile",
                      "DescribeSecurityGroups"),
      .vcpu_quota = 1},
     "not made permissions: SimulatePrincipalPolicy: AccessDenied*"},

    {"quota-fits", NEW_TYPE, {.vcpu_quota = 14}, "passed*"},
    {"quota",
     NEW_TYPE,
     {.vcpu_quota = 13},
     "failed quota: MachinePool default/web: *(L-1216C47A)*: 7 vCPUs are free, and the plan "
     "needs "
     "8 more at its peak"},
    {"quota-of-another-family", LAUNCH("instanceType: p3.2xlarge"), {.vcpu_quota = 6}, "passed*"},
    {"quota-of-spot",
     ASG("mixedInstancesPolicy: {instancesDistribution: {onDemandPercentageAboveBaseCapacity: "
         "0}}"),
     {.vcpu_quota = 6},
     "passed*"},
    {"quota-with-a-choice",
     ASG("mixedInstancesPolicy: {overrides: [{instanceType: m5.large}, {instanceType: "
         "x1.large}]}") "," POOL("replicas: 4"),
     {.vcpu_quota = 6},
     "not made quota*"},
    {"scale-down-over-the-limits",
     POOL("replicas: 2"),
     {.vcpu_quota = 1, .subnet_addresses = 1},
     "passed*"},
    {"addresses-fit", POOL("replicas: 6"), {.subnet_addresses = 3}, "passed*"},
    {"addresses",
     POOL("replicas: 7"),
     {.subnet_addresses = 3},
     "failed addresses: *subnet-1a, subnet-1b: 3 addresses are free, and the plan needs 4 "
     "more*"},
};

static const aws_case deployment_cases[] = {
    {"all-is-well", DEPLOYMENT(TEMPLATE_V2), {0}, "passed*", "instanceType: m5.xlarge"},
    {"image",
     DEPLOYMENT(TEMPLATE_V2),
     {0},
     "failed *: AWSMachineTemplate default/v2: spec.template.spec.ami: *ami-missing*",
     "ami: {id: ami-missing}"},
    {"architecture", DEPLOYMENT(TEMPLATE_V2), {0}, "failed architecture*", "ami: {id: ami-arm64}"},
    {"subnet",
     DEPLOYMENT(TEMPLATE_V2),
     {0},
     "failed subnets: *spec.template.spec.subnet: *",
     "subnet: {id: subnet-missing}"},
    {"launch",
     DEPLOYMENT("replicas: 4"),
     {.denied = NAMES("RunInstances")},
     "failed permissions" LACKS "ec2:RunInstances"},
    {"secret",
     DEPLOYMENT("replicas: 4"),
     {.denied = NAMES("CreateSecret")},
     "failed permissions" LACKS "secretsmanager:CreateSecret"},
    {"parameter",
     DEPLOYMENT(TEMPLATE_V2),
     {.denied = NAMES("CreateSecret", "DeleteParameter")},
     "failed permissions" LACKS "ssm:DeleteParameter",
     "cloudInit: {secureSecretsBackend: ssm-parameter-store}"},
    {"unprotected-data",
     DEPLOYMENT(TEMPLATE_V2),
     {.denied = NAMES("CreateSecret")},
     "passed*",
     "cloudInit: {insecureSkipSecretsManager: true}"},
    {"quota-fits",
     DEPLOYMENT(TEMPLATE_V2),
     {.vcpu_quota = 14},
     "passed*",
     "instanceType: m5.xlarge"},
    {"quota",
     DEPLOYMENT(TEMPLATE_V2),
     {.vcpu_quota = 13},
     "failed quota*needs 8 more*",
     "instanceType: m5.xlarge"},
    {"addresses-of-all-zones", DEPLOYMENT("replicas: 6"), {.subnet_addresses = 3}, "passed*"},
    {"addresses-of-a-new-subnet",
     DEPLOYMENT(TEMPLATE_V2),
     {.subnet_addresses = 2},
     "failed addresses*subnet-3a: 2 addresses are free, and the plan needs 3 more*",
     "subnet: {id: subnet-3a}"},
    {"scale-down",
     DEPLOYMENT("replicas: 1"),
     {.denied = NAMES("RunInstances"), .vcpu_quota = 1},
     "passed*"},
};

static void run_aws_case(aws_fixture *aws, const aws_case *c)
{
    *aws->faults = c->faults;
    json_array_clear(aws->calls);
    const char *lines = preflight_after(aws->fixture, c->edit);
    assert_worst(lines, c->worst);
    aws_assert_only_reads(aws);
    g_assert_cmpint(aws->launched, ==, 3);
}

#define NODEGROUP(spec) \
    "{" AWS_VERSION ", kind: AWSManagedMachinePool, metadata: {name: web}, spec: {" spec "}}"
#define NEW_RELEASE NODEGROUP("amiVersion: 1.33.9-20300101")

/* EKS adds four nodes for an update, as there are two zones. */
static const aws_case nodegroup_cases[] = {
    {"all-is-well", NEW_RELEASE, {.vcpu_quota = 14}, "passed*"},
    {"quota", NEW_RELEASE, {.vcpu_quota = 11}, "failed quota: *5 vCPUs are free*"},
    {"permission",
     NEW_RELEASE,
     {.denied = NAMES("UpdateNodegroupVersion")},
     "failed permissions" LACKS "eks:UpdateNodegroupVersion"},
    {"permission-to-shrink",
     POOL("replicas: 2"),
     {.denied = NAMES("TerminateInstanceInAutoScalingGroup")},
     "*" LACKS "autoscaling:TerminateInstanceInAutoScalingGroup"},
    {"template",
     NODEGROUP("awsLaunchTemplate: {additionalSecurityGroups: [{id: sg-missing}]}"),
     {0},
     "failed security groups: *additionalSecurityGroups: *sg-missing"},
};

static void test_nodegroup(const void *row)
{
    g_autoptr(aws_fixture) aws =
        eks_fixture_with_pool(3, "awsLaunchTemplate: {instanceType: m5.large}");
    run_aws_case(aws, row);
}

static void test_new_nodegroup(void)
{
    g_autoptr(aws_fixture) aws = eks_fixture_new(1);
    g_autoptr(change) edit = change_new();
    simulation_stop(fixture_simulation(aws->fixture));
    eks_add_pool(aws, 1, "instanceType: m5.missing, amiType: AL2023_x86_64_STANDARD");
    assert_worst(preflight_of_new(aws->fixture, edit, NAMES("awsmmp", "mp")),
                 "failed instance type: AWSManagedMachinePool default/web: spec.instanceType: *");
}

static void test_pool(const void *row)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(3, "");
    run_aws_case(aws, row);
}

static void test_deployment(const void *row)
{
    const aws_case *c = row;
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_add_deployment(aws, 3, "");
    aws_add_template(aws, "v2", c->template != NULL ? c->template : "");
    aws_settle(aws);
    run_aws_case(aws, c);
}

/* The simulator enforces the quota, so the least that passes must be enough. */
static void test_least_quota_suffices(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(3, "");
    aws->faults->vcpu_quota = 14;
    fixture_patch(aws->fixture, AWS_POOL, "spec: {awsLaunchTemplate: {instanceType: m5.xlarge}}");
    aws_settle(aws);
    g_assert_cmpint(aws_count_alive(aws, "instanceType", "m5.xlarge"), ==, 3);

    fixture_patch(aws->fixture, "mp/web", "spec: {replicas: 4}");
    aws_await_reason(aws, AWS_POOL, "LaunchFailed");
}

static void test_repair_is_not_refused(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_add_deployment(aws, 3, "");
    aws_settle(aws);
    simulation_stop(fixture_simulation(aws->fixture));
    aws_reclaim(aws, tree_string(json_array_get(aws_alive(aws), 0), "instanceId"));
    fixture_run_for(aws->fixture, MINUTES(5));
    aws->faults->denied = NAMES("RunInstances");
    const char *lines =
        preflight_after(aws->fixture, DEPLOYMENT("template: {metadata: {labels: {a: b}}}"));
    assert_worst(lines, "warning" LACKS "ec2:RunInstances");
}

#define OTHER(replicas) "{" CORE "MachinePool, metadata: {name: other}, spec: {" replicas "}}"

static void test_groups_share_a_quota(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(3, "");
    aws_add_pool(aws, "other", 3, "");
    aws_settle(aws);
    aws->faults->vcpu_quota = 14;
    const char *grows = preflight_after(aws->fixture, POOL("replicas: 4") "," OTHER("replicas: 4"));
    assert_worst(grows,
                 "failed quota*2 vCPUs are free*needs 4 more at its peak, with other groups");
    const char *moves = preflight_after(aws->fixture, POOL("replicas: 6") "," OTHER("replicas: 1"));
    assert_worst(moves, "warning quota*");
    const char *rolls =
        preflight_after(aws->fixture, POOL(VERSION("v1.34.0")) "," OTHER(VERSION("v1.34.0")));
    assert_worst(rolls, "warning quota*needs 4 more*");
}

static void test_slow_cloud(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_with_pool(3, "");
    network_set_faults(fixture_simulation(aws->fixture)->network, (faults){.latency = SECONDS(11)});
    aws->faults->vcpu_quota = 1;
    const char *lines = preflight_after(aws->fixture, POOL("replicas: 4"));
    assert_worst(lines, "not made *: AWS did not answer in time");
}

static void test_role_with_a_path(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    fixture_apply(aws->fixture,
                  "{" AWS_VERSION ", kind: AWSClusterRoleIdentity, metadata: {name: own}, spec: {"
                  " roleARN: 'arn:aws:iam::123456789012:role/own', allowedNamespaces: {},"
                  " sourceIdentityRef: {kind: AWSClusterControllerIdentity, name: default}}}");
    fixture_patch(aws->fixture, "awsc/shop",
                  "spec: {identityRef: {kind: AWSClusterRoleIdentity, name: own}}");
    aws_add_pool(aws, "web", 3, "");
    aws_settle(aws);
    const char *lines = preflight_after(aws->fixture, NEW_TYPE);
    assert_worst(lines, "passed*");
    g_assert_true(aws_was_sent(aws, "SimulatePrincipalPolicy",
                               "PolicySourceArn=arn:aws:iam::123456789012:role/simulated/own"));

    aws->faults->denied = NAMES("GetRole");
    lines = preflight_after(aws->fixture, NEW_TYPE);
    assert_worst(lines, "not made permissions: IAM does not know *:role/own");
}

static size_t calls_for_new_pools(int count, bool skips)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_settle(aws);
    simulation_stop(fixture_simulation(aws->fixture));
    for (int i = 0; i < count; i++)
        aws_add_pool(aws, arena_printf(aws->memory, "pool-%d", i), 1,
                     arena_printf(aws->memory,
                                  "subnets: [{id: subnet-%d}], awsLaunchTemplate: {ami: {id: "
                                  "ami-%d}, iamInstanceProfile: nodes-%d, "
                                  "additionalSecurityGroups: [{id: sg-%d}]}",
                                  i, i, i, i));
    json_array_clear(aws->calls);
    g_autoptr(change) edit = change_new();
    edit->skips_preflight = skips;
    const char *lines = preflight_of_new(aws->fixture, edit, NAMES("awsmp", "mp"));
    assert_worst(lines, skips ? "" : "not made *: only the first 5 *");
    aws_assert_only_reads(aws);
    return aws_count_calls(aws, NULL);
}

/* Each pool has an image, a subnet, a security group and a profile of its own. */
static void test_calls_are_batched(void)
{
    int count = g_test_thorough() ? 1000 : 40;
    size_t calls = calls_for_new_pools(count, false) - calls_for_new_pools(count, true);
    g_test_message("%d pools: %zu calls", count, calls);
    g_assert_cmpuint(calls, <=, 21 + 3 * (size_t)(count / 200));
}

static void test_new_pool(void)
{
    g_autoptr(aws_fixture) aws = aws_fixture_new(1);
    aws_settle(aws);
    simulation_stop(fixture_simulation(aws->fixture));
    aws_add_pool(aws, "web", 3, "");
    aws->faults->denied = NAMES("CreateAutoScalingGroup", "CreateLaunchTemplate");
    g_autoptr(change) edit = change_new();
    const char *lines = preflight_of_new(aws->fixture, edit, NAMES("awsmp", "mp"));
    assert_worst(lines, "failed permissions" LACKS "autoscaling:CreateAutoScalingGroup");
    assert_mentions(lines, "lack ec2:CreateLaunchTemplate\n");
}

/* Azure. A fleet has 3 machines of 2 vCPUs, and rolls with a surge of 1. */

typedef struct {
    const char *name;
    const char *edit;
    sim_azure_faults faults;
    const char *worst;
    const char *denied; /* A read that the role lacks. */
} azure_case;

#define SETS "Microsoft.Compute/virtualMachineScaleSets"
#define JOIN "Microsoft.Network/virtualNetworks/subnets/join/action"
#define LARGER SET("template: {vmSize: Standard_D4s_v3}")
#define IMAGE_OF(image) SET("template: {image: {" image "}}")
#define GALLERY "/subscriptions/sub/resourceGroups/Shop/providers/Microsoft.Compute/galleries/own"

static const azure_case set_cases[] = {
    {"all-is-well", LARGER, {0}, "passed*"},
    {"community-image",
     IMAGE_OF("computeGallery: {gallery: g, name: missing, version: 1.0.0}"),
     {0},
     "failed image: AzureMachinePool default/web: spec.template.image: westeurope has no image *"},
    {"version-of-own-image",
     IMAGE_OF("id: " GALLERY "/images/node/versions/missing"),
     {0},
     "failed image*"},
    {"own-image", IMAGE_OF("id: " GALLERY "/images/node"), {0}, "passed*"},
    {"managed-image",
     IMAGE_OF("id: " GROUP_ID "/Microsoft.Compute/images/missing"),
     {0},
     "failed image*"},
    {"marketplace-image",
     IMAGE_OF("marketplace: {publisher: p, offer: missing, sku: s, version: 1.0.0}"),
     {0},
     "failed image*"},
    {"latest-image",
     IMAGE_OF("marketplace: {publisher: p, offer: o, sku: s, version: latest}"),
     {0},
     "passed*"},
    {"architecture",
     IMAGE_OF("id: " GALLERY "/images/arm64/versions/1.0.0"),
     {0},
     "failed architecture: *vmSize: Standard_D2s_v3 cannot run the image, which is for Arm64"},
    {"default-image-on-arm",
     SET("template: {vmSize: Standard_D2ps_v5}"),
     {0},
     "failed configuration: *spec.template.vmSize: *x64*"},
    {"restricted-size", SET("template: {vmSize: Standard_M8ms}"), {0}, "failed VM size*"},
    {"unlisted-size", SET("template: {vmSize: Standard_Z9}"), {0}, "not made VM size*"},
    {"subnet",
     SET("template: {networkInterfaces: [{subnetName: missing}]}"),
     {0},
     "failed subnets: *networkInterfaces: */subnets/missing does not exist"},

    {"permission",
     LARGER,
     {.lacked_action = SETS "/virtualMachines/DELETE"},
     "failed permissions: *lack " SETS "/virtualMachines/delete on *"},
    {"linked-permission",
     LARGER,
     {.lacked_action = "Microsoft.Network/*"},
     "failed permissions: *lack " JOIN " on */subnets/nodes"},
    {"growth-links-nothing", POOL("replicas: 4"), {.lacked_action = JOIN}, "passed*"},
    {"role-assignment",
     SET("identity: SystemAssigned"),
     {.lacked_action = "Microsoft.Authorization/*/Write"},
     "failed permissions: *lack Microsoft.Authorization/roleAssignments/write on *Shop"},
    {"narrow-roles", LARGER, {.has_narrow_roles = true}, "passed*"},
    {"permissions-not-listed",
     LARGER,
     {.lacked_action = JOIN},
     "not made permissions*",
     "Microsoft.Authorization/permissions/read"},
    {"permission-in-a-scale-down", POOL("replicas: 2"), {.lacked_action = "*/delete"}, "warning*"},

    {"quota-fits", LARGER, {.vcpu_quota = 14}, "passed*"},
    {"quota",
     LARGER,
     {.vcpu_quota = 13},
     "failed quota: *Total Regional vCPUs *: 7 vCPUs are free, and the plan needs 8 more*"},
    {"quota-of-a-new-family",
     SET("template: {vmSize: Standard_E4ds_v5}"),
     {.family_vcpu_quota = 11},
     "failed quota: *11 vCPUs are free, and the plan needs 12 more*"},
    {"quota-not-readable",
     LARGER,
     {.vcpu_quota = 1},
     "not made quota: AuthorizationFailed*",
     "Microsoft.Compute/locations/usages/read"},
    {"scale-down-over-the-limits", POOL("replicas: 2"), {.vcpu_quota = 1}, "passed*"},
    {"addresses-fit", POOL("replicas: 11"), {.subnet_prefix_length = 28}, "passed*"},
    {"addresses",
     POOL("replicas: 12"),
     {.subnet_prefix_length = 28},
     "failed addresses: */subnets/nodes: 8 addresses are free, and the plan needs 9 more*"},
};

#define POOLS "Microsoft.ContainerService/managedClusters/agentPools"
#define DEALLOCATES                                                                         \
    "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureManagedMachinePool, " \
    "metadata: {name: web}, spec: {scaleDownMode: Deallocate}}"

static const azure_case aks_cases[] = {
    {"surge-fits", POOL(VERSION("v1.34.0")), {.vcpu_quota = 8}, "passed*"},
    {"surge", POOL(VERSION("v1.34.0")), {.vcpu_quota = 7}, "failed quota*needs 2 more*"},
    {"permission",
     POOL("replicas: 4"),
     {.lacked_action = POOLS "/write"},
     "failed permissions: AzureManagedMachinePool default/web: *lack " POOLS "/write on *"},
    {"narrow-roles", POOL("replicas: 4"), {.has_narrow_roles = true}, "passed*"},
    {"stopped-nodes-may-start",
     DEALLOCATES "," POOL("replicas: 4"),
     {.vcpu_quota = 6},
     "not made quota*"},
    {"scale-down", POOL("replicas: 2"), {.vcpu_quota = 1}, "passed*"},
};

static void run_azure_case(azure_fixture *azure, const azure_case *c)
{
    azure_settle(azure);
    *azure->faults = c->faults;
    azure->denied_action = c->denied;
    const char *lines = preflight_after(azure->f, c->edit);
    assert_worst(lines, c->worst);
    g_assert_cmpint(azure->faults->writes, ==, 0);
}

static void test_set(const void *row)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, false);
    azure_add_set(azure, "web", 3, "");
    run_azure_case(azure, row);
}

#define VMS "Microsoft.Compute/virtualMachines"
#define TO_TEMPLATE(name) DEPLOYMENT("template: {spec: {infrastructureRef: {name: " name "}}}")

static const azure_case vm_cases[] = {
    {"surge-fits", TO_TEMPLATE("larger"), {.vcpu_quota = 14}, "passed*"},
    {"surge", TO_TEMPLATE("larger"), {.vcpu_quota = 13}, "failed quota*"},
    {"image",
     TO_TEMPLATE("no-image"),
     {0},
     "failed image: AzureMachineTemplate default/no-image: spec.template.spec.image: *"},
    {"subnet", TO_TEMPLATE("no-subnet"), {0}, "failed subnets: *missing does not exist"},
    {"permission",
     DEPLOYMENT("replicas: 4"),
     {.lacked_action = VMS "/write"},
     "failed permissions: *lack " VMS "/write on *"},
    {"addresses", DEPLOYMENT("replicas: 12"), {.subnet_prefix_length = 28}, "failed addresses*"},
    {"scale-down", DEPLOYMENT("replicas: 2"), {.vcpu_quota = 1}, "passed*"},
};

static void test_vms(const void *row)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, false);
    azure_add_deployment(azure, 3, "");
    azure_add_template(azure, "larger", "vmSize: Standard_D4s_v3");
    azure_add_template(azure, "no-image",
                       "image: {computeGallery: {gallery: g, name: missing, version: 1.0.0}}");
    azure_add_template(azure, "no-subnet", "subnetName: missing");
    run_azure_case(azure, row);
}

static void test_aks(const void *row)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, true);
    azure_add_aks_pool(azure, "web", 3, "");
    run_azure_case(azure, row);
}

static int reads_for_new_sets(int count, bool skips)
{
    g_autoptr(azure_fixture) azure = azure_fixture_new(1, false);
    azure_settle(azure);
    simulation_stop(fixture_simulation(azure->f));
    for (int i = 0; i < count; i++) {
        g_autofree char *name = g_strdup_printf("set-%d", i);
        azure_add_set(azure, name, 1, "");
    }
    azure->faults->reads = 0;
    g_autoptr(change) edit = change_new();
    edit->skips_preflight = skips;
    const char *lines = preflight_of_new(azure->f, edit, NAMES("amp", "mp"));
    assert_worst(lines, skips ? "" : "passed*");
    return azure->faults->reads;
}

static void test_reads_are_shared(void)
{
    int count = g_test_thorough() ? 1000 : 20;
    g_assert_cmpint(reads_for_new_sets(count, false) - reads_for_new_sets(count, true), ==, 5);
}

#define add_cases(prefix, cases, test)                                      \
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {                      \
        g_autofree char *path = g_strconcat(prefix, (cases)[i].name, NULL); \
        g_test_add_data_func(path, &(cases)[i], test);                      \
    }

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_cases("/aws/pool/", pool_cases, test_pool);
    add_cases("/aws/nodegroup/", nodegroup_cases, test_nodegroup);
    g_test_add_func("/aws/new-nodegroup", test_new_nodegroup);
    add_cases("/aws/deployment/", deployment_cases, test_deployment);
    g_test_add_func("/aws/least-quota-suffices", test_least_quota_suffices);
    g_test_add_func("/aws/repair-is-not-refused", test_repair_is_not_refused);
    g_test_add_func("/aws/groups-share-a-quota", test_groups_share_a_quota);
    g_test_add_func("/aws/role-with-a-path", test_role_with_a_path);
    g_test_add_func("/aws/slow-cloud", test_slow_cloud);
    g_test_add_func("/aws/new-pool", test_new_pool);
    g_test_add_func("/calls/aws", test_calls_are_batched);
    add_cases("/azure/set/", set_cases, test_set);
    add_cases("/azure/vm/", vm_cases, test_vms);
    add_cases("/azure/aks/", aks_cases, test_aks);
    g_test_add_func("/calls/azure", test_reads_are_shared);
    return g_test_run();
}
