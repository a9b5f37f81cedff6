#include "scenario.h"

#include <string.h>

#include "api/names.h"
#include "aws_fixture.h"
#include "azure_fixture.h"
#include "eks_fixture.h"

#define POOL "mp/web"

static fixture *stopped(fixture *f)
{
    simulation_stop(fixture_simulation(f));
    return f;
}

void add_pool_health_check(fixture *f)
{
    fixture_apply(
        f, "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineHealthCheck, metadata: {name: web},"
           " spec: {clusterName: shop, selector: {matchLabels: {" LABEL_POOL ": web}},"
           "  checks: {nodeStartupTimeoutSeconds: 300, unhealthyNodeConditions: ["
           "   {type: Ready, status: 'False', timeoutSeconds: 60},"
           "   {type: Ready, status: Unknown, timeoutSeconds: 60}]}}}");
}

/* Half of the pools have one. */
static void perhaps_add_pool_health_check(fixture *f, guint32 seed)
{
    if (seed / 10 % 2 != 0)
        add_pool_health_check(f);
}

static void shape_deployment(fixture *f, group_shape shape)
{
    fixture_patch(f, WEB, "spec: {" ROLLING("%d", "%d") "}", shape.surge, shape.unavailable);
    web_add_health_check(f, "");
}

/* A deployment of any provider */

static fixture *create_generic(guint32 seed, group_shape shape, void **setup)
{
    fixture *f = *setup = stopped(web_seeded(seed));
    web_create(f, "web", shape.replicas, "");
    shape_deployment(f, shape);
    return f;
}

static void free_generic(void *setup)
{
    fixture_free(setup);
}

static void revise_generic(fixture *f, int revision, bool broken)
{
    fixture_patch(f, WEB,
                  "spec: {template: {spec: {version: v1.34.%d, infrastructureRef: {name: %s}}}}",
                  revision, broken ? "broken" : "v1");
}

/* AWS */

static fixture *create_ec2(guint32 seed, group_shape shape, void **setup)
{
    aws_fixture *aws = *setup = aws_fixture_new(seed);
    stopped(aws->fixture);
    aws_add_template(aws, "broken", "ami: {id: ami-broken}");
    aws_add_deployment(aws, shape.replicas, "");
    shape_deployment(aws->fixture, shape);
    return aws->fixture;
}

/* Refresh preferences are percentages, so the shape of an Auto Scaling pool is read as tenths more
 * and quarters fewer. */
static int percent_more(group_shape shape)
{
    return 10 * MIN(shape.surge, 5);
}

static int percent_fewer(group_shape shape)
{
    return 25 * MIN(shape.unavailable, 2);
}

static group_shape limits_of_asg(group_shape shape)
{
    return (group_shape){.replicas = shape.replicas,
                         .surge = (MAX(shape.replicas, 1) * percent_more(shape) + 99) / 100,
                         .unavailable = (shape.replicas * percent_fewer(shape) + 99) / 100};
}

static fixture *create_asg(guint32 seed, group_shape shape, void **setup)
{
    aws_fixture *aws = *setup = aws_fixture_new(seed);
    stopped(aws->fixture);
    g_autofree char *spec = g_strdup_printf(
        "maxSize: 60, refreshPreferences: {minHealthyPercentage: %d, maxHealthyPercentage: %d}",
        100 - percent_fewer(shape), 100 + percent_more(shape));
    aws_add_pool(aws, "web", shape.replicas, spec);
    perhaps_add_pool_health_check(aws->fixture, seed);
    return aws->fixture;
}

static void free_aws(void *setup)
{
    aws_fixture_free(setup);
}

static void forget_aws(void *setup)
{
    aws_fixture *aws = setup;
    json_array_clear(aws->calls);
    arena_free(aws->memory);
    aws->memory = arena_new();
}

static void revise_asg(fixture *f, int revision, bool broken)
{
    fixture_patch(f, AWS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-%s%d}}}",
                  broken ? "broken" : "0", revision);
}

static fixture *create_nodeadm(guint32 seed, group_shape shape, void **setup)
{
    fixture *f = create_asg(seed, shape, setup);
    aws_use_eks(*setup, "shop");
    aws_use_nodeadm(f, POOL, "");
    return f;
}

/* The config and the image change together, and must make one rollout. */
static void revise_nodeadm(fixture *f, int revision, bool broken)
{
    fixture_patch(f, "nodeadmconfig/web", "spec: {kubelet: {flags: [--v=%d]}}", revision);
    revise_asg(f, revision, broken);
}

static void upset_aws(void *setup, GRand *random)
{
    aws_faults *odds = ((aws_fixture *)setup)->faults;
    *odds = (aws_faults){0};
    if (random != NULL)
        *odds = (aws_faults){.lag = SECONDS(g_rand_int_range(random, 0, 30)),
                             .throttled = g_rand_int_range(random, 0, 20),
                             .page_size = g_rand_int_range(random, 0, 3)};
}

static void reclaim_ec2(void *setup, const char *provider_id)
{
    aws_reclaim(setup, strrchr(provider_id, '/') + 1);
}

static void add_aws_identity(fixture *f)
{
    fixture_apply(
        f, "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: drover-system},"
           " stringData: {AccessKeyID: FLEET, SecretAccessKey: secret}}\n---\n"
           "{" AWS_VERSION ", kind: AWSClusterStaticIdentity, metadata: {name: me},"
           " spec: {secretRef: login, allowedNamespaces: {}}}");
    fixture_patch(f, fixture_count(f, "awsmcp") > 0 ? "awsmcp/shop" : "awscluster/shop",
                  "spec: {identityRef: {kind: AWSClusterStaticIdentity, name: me}}");
}

static void swap_aws_account(fixture *f, G_GNUC_UNUSED void *setup, bool is_swapped)
{
    fixture_patch(f, "secret/drover-system/login", "stringData: {AccessKeyID: %s}",
                  is_swapped ? "STRANGER" : "FLEET");
}

static size_t count_aws(void *setup)
{
    return aws_count_resources(setup, "group") + aws_count_resources(setup, "template") +
           aws_count_resources(setup, "secret") + aws_count_resources(setup, "nodegroup");
}

/* Two node groups in three have a template with an image of their own. */
static fixture *create_nodegroup(guint32 seed, group_shape shape, void **setup)
{
    aws_fixture *aws = *setup = eks_fixture_new(seed);
    stopped(aws->fixture);
    bool has_template = seed / 11 % 3 != 2;
    g_autofree char *spec =
        g_strdup_printf("updateConfig: {maxUnavailable: %d}, scaling: {%s}, %s",
                        MAX(shape.unavailable, 1), seed / 13 % 2 ? "minSize: 0, maxSize: 60" : "",
                        has_template ? "awsLaunchTemplate: {ami: {id: ami-00}}" : "");
    eks_add_pool(aws, shape.replicas, spec);
    web_annotate(aws->fixture, EKS_POOL, "drover/user-data", "plain");
    if (has_template)
        fixture_patch(aws->fixture, POOL,
                      "spec: {template: {spec: {bootstrap: {dataSecretName: join}}}}");
    return aws->fixture;
}

/* An odd revision changes only the label. */
static void revise_nodegroup(fixture *f, int revision, G_GNUC_UNUSED bool broken)
{
    fixture_patch(f, EKS_POOL, "spec: {labels: {revision: r%d}}", revision);
    if (revision % 2 != 0)
        return;
    if (tree_get(fixture_get(f, EKS_POOL), "spec.awsLaunchTemplate") != NULL)
        fixture_patch(f, EKS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-0%d}}}", revision);
    else
        fixture_patch(f, EKS_POOL, "spec: {amiVersion: 1.33.0-%d}", 1000 + revision);
}

static void upset_eks(void *setup, GRand *random)
{
    upset_aws(setup, random);
    ((aws_fixture *)setup)->faults->eks_version = "1.33";
}

static bool eks_is_upgrading(fixture *f)
{
    sim_aws *cloud = simulation_cloud(fixture_simulation(f), &simulated_aws);
    const json_t *nodegroup =
        json_object_get(sim_aws_resources(cloud, "nodegroup"), AWS_REGION "/shop/web");
    return tree_is(nodegroup, "_update.type", "VersionUpdate");
}

/* Azure */

static fixture *create_scale_set(guint32 seed, group_shape shape, void **setup)
{
    azure_fixture *azure = *setup = azure_fixture_new(seed, false);
    stopped(azure->f);
    g_autofree char *spec = g_strdup_printf(
        "orchestrationMode: %s, strategy: {rollingUpdate: {maxSurge: %d, maxUnavailable: %d}}",
        seed % 2 == 0 ? "Uniform" : "Flexible", shape.surge, shape.unavailable);
    azure_add_set(azure, "web", shape.replicas, spec);
    perhaps_add_pool_health_check(azure->f, seed);
    return azure->f;
}

/* Each seed has other parts that could be left behind. */
static fixture *create_vms(guint32 seed, group_shape shape, void **setup)
{
    static const char *const specs[] = {
        "identity: SystemAssigned, allocatePublicIP: true",
        "dataDisks: [{nameSuffix: data, diskSizeGB: 8}], networkInterfaces: [{}, {}]",
        "disableVMBootstrapExtension: false",
    };
    azure_fixture *azure = *setup = azure_fixture_new(seed, false);
    stopped(azure->f);
    const char *usual = specs[seed / 7 % G_N_ELEMENTS(specs)];
    g_autofree char *spec =
        g_strconcat("spotVMOptions: {evictionPolicy: ", seed / 21 % 2 ? "Delete" : "Deallocate",
                    "}, ", usual, NULL);
    azure_add_template(azure, "broken",
                       "image: {id: '" GROUP_ID "/Microsoft.Compute/images/broken'}");
    azure_add_deployment(azure, shape.replicas, spec);
    shape_deployment(azure->f, shape);
    return azure->f;
}

static fixture *create_aks(guint32 seed, group_shape shape, void **setup)
{
    azure_fixture *azure = *setup = azure_fixture_new(seed, true);
    stopped(azure->f);
    azure_add_aks_pool(azure, "web", shape.replicas, "");
    return azure->f;
}

static void free_azure(void *setup)
{
    azure_fixture_free(setup);
}

static void revise_scale_set(fixture *f, int revision, bool broken)
{
    fixture_patch(f, "amp/web",
                  "spec: {template: {image: {id: '" GROUP_ID "/Microsoft.Compute/images/%s%d'}}}",
                  broken ? "broken" : "good", revision);
}

/* AKS takes no downgrade, so a revision that goes back changes only the label. */
static void revise_aks(fixture *f, int revision, G_GNUC_UNUSED bool broken)
{
    g_autofree char *version = g_strdup_printf("v1.33.%d", 100 + revision);
    fixture_patch(f, "ammp/web", "spec: {nodeLabels: {revision: r%d}}", revision);
    if (revision % 2 == 0 &&
        strverscmp(version, tree_string(fixture_get(f, POOL), "spec.template.spec.version")) > 0)
        fixture_patch(f, POOL, "spec: {template: {spec: {version: %s}}}", version);
}

static void upset_azure(void *setup, GRand *random)
{
    sim_azure_faults *odds = ((azure_fixture *)setup)->faults;
    bool is_swapped = odds->other_account;
    int releases = odds->node_image_releases;
    *odds = (sim_azure_faults){0};
    if (random != NULL)
        *odds = (sim_azure_faults){.failures = g_rand_int_range(random, 0, 2),
                                   .conflicts = g_rand_int_range(random, 0, 3),
                                   .throttled = g_rand_int_range(random, 0, 3),
                                   .retry_after_seconds = 5,
                                   .page_size = g_rand_int_range(random, 0, 3)};
    odds->other_account = is_swapped;
    odds->node_image_releases = releases;
}

static void release_aks_image(void *setup)
{
    ((azure_fixture *)setup)->faults->node_image_releases++;
}

static void reclaim_vm(void *setup, const char *provider_id)
{
    sim_azure_evict(((azure_fixture *)setup)->cloud, provider_id);
}

static const char *azure_cluster_of(fixture *f)
{
    return fixture_count(f, "azureclusters") > 0 ? "azurecluster/shop"
                                                 : "azuremanagedcontrolplane/shop";
}

static void add_azure_identity(fixture *f)
{
    fixture_apply(f,
                  "{apiVersion: v1, kind: Secret, metadata: {name: login},"
                  " stringData: {clientSecret: secret}}\n---\n"
                  "{apiVersion: " INFRASTRUCTURE_GROUP "/v1beta1, kind: AzureClusterIdentity,"
                  " metadata: {name: me}, spec: {type: ServicePrincipal, tenantID: t, clientID: c,"
                  " clientSecret: {name: login}, allowedNamespaces: {}}}");
    fixture_patch(f, azure_cluster_of(f), "spec: {identityRef: {name: me}}");
}

/* A token that has been given out stays one of its tenant, so drover starts again. */
static void swap_azure_account(fixture *f, void *setup, bool is_swapped)
{
    ((azure_fixture *)setup)->faults->other_account = is_swapped;
    if (fixture_simulation(f)->running != NULL)
        fixture_restart(f);
}

static size_t count_azure(void *setup)
{
    return (size_t)(azure_call_arm(setup, "GET", SET_ID("web"), NULL) != NULL) +
           (size_t)(azure_call_arm(setup, "GET", POOL_ID("web"), NULL) != NULL) +
           azure_count_parts(setup);
}

const scenario scenarios[] = {
    {
        .name = "deployment",
        .features = HAS_PACING | HAS_SPREAD,
        .group = WEB,
        .provider_machine = "LabMachine." INFRASTRUCTURE_GROUP,
        .zones = 3,
        .ending_takes = SECONDS(5),
        .create = create_generic,
        .free = free_generic,
        .revise = revise_generic,
        .revision_pattern = "^v1\\.34\\.(\\d+)",
    },
    {
        .name = "ec2",
        .features = HAS_PACING | HAS_SPREAD | HAS_OWN_PROVIDER,
        .group = WEB,
        .provider_machine = "awsmachines",
        .zones = 2,
        .launches_by_machine = true,
        .create = create_ec2,
        .free = free_aws,
        .revise = revise_generic,
        .revision_pattern = "^v1\\.34\\.(\\d+)",
        .upset_cloud = upset_aws,
        .reclaim = reclaim_ec2,
        .add_identity = add_aws_identity,
        .swap_account = swap_aws_account,
        .count_resources = count_aws,
        .forget = forget_aws,
    },
    {
        .name = "asg",
        .features = HAS_PACING | HAS_OWN_PROVIDER | HAS_POOL,
        .group = POOL,
        .cloud_pool = AWS_POOL,
        .provider_machine = "awsmachines",
        .create = create_asg,
        .free = free_aws,
        .revise = revise_asg,
        .revision_pattern = "ami-0(\\d+)",
        .limits = limits_of_asg,
        .evens_zones = true,
        .upset_cloud = upset_aws,
        .reclaim = reclaim_ec2,
        .add_identity = add_aws_identity,
        .swap_account = swap_aws_account,
        .count_resources = count_aws,
        .forget = forget_aws,
    },
    {
        .name = "scale-set",
        .features = HAS_PACING | HAS_OWN_PROVIDER | HAS_POOL,
        .group = POOL,
        .cloud_pool = "amp/web",
        .provider_machine = "ampm",
        .ending_takes = SECONDS(60),
        .create = create_scale_set,
        .free = free_azure,
        .revise = revise_scale_set,
        .revision_pattern = "images/good(\\d+)",
        .upset_cloud = upset_azure,
        .reclaim = reclaim_vm,
        .add_identity = add_azure_identity,
        .swap_account = swap_azure_account,
        .count_resources = count_azure,
    },
    {
        .name = "aks",
        .features = HAS_OWN_PROVIDER | HAS_POOL,
        .group = POOL,
        .cloud_pool = "ammp/web",
        .create = create_aks,
        .free = free_azure,
        .revise = revise_aks,
        .is_draining = azure_aks_is_draining,
        .release_image = release_aks_image,
        .revision_pattern = "^v?1\\.33\\.1(\\d\\d)",
        .upset_cloud = upset_azure,
        .add_identity = add_azure_identity,
        .swap_account = swap_azure_account,
        .count_resources = count_azure,
    },
    {
        .name = "azure-vm",
        .features = HAS_PACING | HAS_SPREAD | HAS_OWN_PROVIDER,
        .group = WEB,
        .provider_machine = "azuremachines",
        .zones = 3,
        .launches_by_machine = true,
        .ending_takes = SECONDS(60),
        .create = create_vms,
        .free = free_azure,
        .revise = revise_generic,
        .revision_pattern = "^v1\\.34\\.(\\d+)",
        .upset_cloud = upset_azure,
        .reclaim = reclaim_vm,
        .add_identity = add_azure_identity,
        .swap_account = swap_azure_account,
        .count_resources = count_azure,
    },
    {
        .name = "eks",
        .features = HAS_OWN_PROVIDER | HAS_POOL,
        .group = POOL,
        .cloud_pool = EKS_POOL,
        .create = create_nodegroup,
        .free = free_aws,
        .revise = revise_nodegroup,
        .revision_pattern = "(?:ami-0|1\\.33\\.0-1)(\\d+)",
        .is_upgrading = eks_is_upgrading,
        .upset_cloud = upset_eks,
        .reclaim = reclaim_ec2,
        .add_identity = add_aws_identity,
        .swap_account = swap_aws_account,
        .count_resources = count_aws,
        .forget = forget_aws,
    },
    {
        .name = "nodeadm",
        .features = HAS_PACING | HAS_OWN_PROVIDER | HAS_POOL,
        .group = POOL,
        .cloud_pool = AWS_POOL,
        .provider_machine = "awsmachines",
        .create = create_nodeadm,
        .free = free_aws,
        .revise = revise_nodeadm,
        .revision_pattern = "ami-0(\\d+)",
        .limits = limits_of_asg,
        .evens_zones = true,
        .upset_cloud = upset_aws,
        .reclaim = reclaim_ec2,
        .add_identity = add_aws_identity,
        .swap_account = swap_aws_account,
        .count_resources = count_aws,
        .forget = forget_aws,
    },
};
const size_t scenario_count = G_N_ELEMENTS(scenarios);
