#include "subject.h"

#include <string.h>

#include "aws_rig.h"
#include "azure_rig.h"

#define POOL "mp/web"

static void shape_deployment(rig *r, group_shape shape)
{
    rig_patch(r, WEB, "spec: {" ROLLING("%d", "%d") "}", shape.surge, shape.unavailable);
    web_add_health_check(r, "");
}

/* A deployment of any provider */

static rig *create_generic(guint32 seed, group_shape shape, void **owner)
{
    rig *r = *owner = web_seeded(seed);
    web_create(r, "web", shape.replicas, "");
    shape_deployment(r, shape);
    return r;
}

static void free_generic(void *owner)
{
    rig_free(owner);
}

static void revise_generic(rig *r, G_GNUC_UNUSED void *owner, int revision, bool broken)
{
    rig_patch(r, WEB,
              "spec: {template: {spec: {version: v1.34.%d, infrastructureRef: {name: %s}}}}",
              revision, broken ? "broken" : "v1");
}

/* AWS */

static rig *create_ec2(guint32 seed, group_shape shape, void **owner)
{
    aws_rig *aws = *owner = aws_rig_new(seed);
    aws_add_template(aws, "broken", "ami: {id: ami-broken}");
    aws_add_deployment(aws, shape.replicas, "");
    shape_deployment(aws->rig, shape);
    return aws->rig;
}

static rig *create_asg(guint32 seed, group_shape shape, void **owner)
{
    aws_rig *aws = *owner = aws_rig_new(seed);
    aws_add_pool(aws, "web", shape.replicas,
                 "refreshPreferences: {minHealthyPercentage: 100, maxHealthyPercentage: 110}");
    return aws->rig;
}

/* Those of its refresh preferences: a tenth more, which rounds up to one, and none fewer. */
static group_shape limits_of_asg(group_shape shape)
{
    return (group_shape){shape.replicas, 1, 0};
}

static void free_aws(void *owner)
{
    aws_rig_free(owner);
}

static void forget_aws(void *owner)
{
    aws_rig *aws = owner;
    json_array_clear(aws->calls);
    arena_free(aws->memory);
    aws->memory = arena_new();
}

static void revise_asg(rig *r, G_GNUC_UNUSED void *owner, int revision, bool broken)
{
    rig_patch(r, AWS_POOL, "spec: {awsLaunchTemplate: {ami: {id: ami-%s%d}}}",
              broken ? "broken" : "0", revision);
}

static void upset_aws(void *owner, GRand *random)
{
    aws_faults *odds = ((aws_rig *)owner)->faults;
    *odds = (aws_faults){0};
    if (random != NULL)
        *odds = (aws_faults){.lag = SECONDS(g_rand_int_range(random, 0, 30)),
                             .throttled = g_rand_int_range(random, 0, 20),
                             .page_size = g_rand_int_range(random, 0, 3)};
}

static void reclaim_ec2(void *owner, const char *provider_id)
{
    sim_aws_reclaim(((aws_rig *)owner)->cloud, AWS_REGION, strrchr(provider_id, '/') + 1);
}

static size_t count_aws(void *owner)
{
    return aws_count_resources(owner, "group") + aws_count_resources(owner, "template") +
           aws_count_resources(owner, "secret");
}

/* Azure */

static rig *create_scale_set(guint32 seed, group_shape shape, void **owner)
{
    azure_rig *azure = *owner = azure_rig_new(seed, false);
    g_autofree char *spec = g_strdup_printf(
        "orchestrationMode: %s, strategy: {rollingUpdate: {maxSurge: %d, maxUnavailable: %d}}",
        seed % 2 == 0 ? "Uniform" : "Flexible", shape.surge, shape.unavailable);
    azure_add_set(azure, "web", shape.replicas, spec);
    return azure->r;
}

static rig *create_aks(guint32 seed, group_shape shape, void **owner)
{
    azure_rig *azure = *owner = azure_rig_new(seed, true);
    azure_add_aks_pool(azure, "web", shape.replicas, "");
    return azure->r;
}

static void free_azure(void *owner)
{
    azure_rig_free(owner);
}

static void revise_scale_set(rig *r, G_GNUC_UNUSED void *owner, int revision, bool broken)
{
    rig_patch(r, "amp/web",
              "spec: {template: {image: {id: '" GROUP_ID "/Microsoft.Compute/images/%s%d'}}}",
              broken ? "broken" : "good", revision);
}

/* AKS takes no downgrade, so a revision that goes back changes only the label. */
static void revise_aks(rig *r, G_GNUC_UNUSED void *owner, int revision, G_GNUC_UNUSED bool broken)
{
    g_autofree char *version = g_strdup_printf("v1.33.%d", 100 + revision);
    rig_patch(r, "ammp/web", "spec: {nodeLabels: {revision: r%d}}", revision);
    if (revision % 2 == 0 &&
        strverscmp(version, tree_string(rig_get(r, POOL), "spec.template.spec.version")) > 0)
        rig_patch(r, POOL, "spec: {template: {spec: {version: %s}}}", version);
}

static void upset_azure(void *owner, GRand *random)
{
    sim_azure_faults *odds = ((azure_rig *)owner)->faults;
    *odds = (sim_azure_faults){0};
    if (random != NULL)
        *odds = (sim_azure_faults){.failures = g_rand_int_range(random, 0, 2),
                                   .conflicts = g_rand_int_range(random, 0, 3),
                                   .throttled = g_rand_int_range(random, 0, 3),
                                   .retry_after_seconds = 5,
                                   .page_size = g_rand_int_range(random, 0, 3)};
}

static void reclaim_vm(void *owner, const char *provider_id)
{
    sim_azure_evict(((azure_rig *)owner)->cloud, provider_id);
}

static size_t count_azure(void *owner)
{
    return (size_t)(azure_call_arm(owner, "GET", SET_ID("web"), NULL) != NULL) +
           (size_t)(azure_call_arm(owner, "GET", POOL_ID("web"), NULL) != NULL);
}

const subject subjects[] = {
    {"deployment", WEB, create_generic, free_generic, revise_generic},
    {"ec2", WEB, create_ec2, free_aws, revise_generic, upset_aws, reclaim_ec2, count_aws,
     .forget = forget_aws, .launches_by_machine = true},
    {"asg", POOL, create_asg, free_aws, revise_asg, upset_aws, reclaim_ec2, count_aws,
     limits_of_asg, forget_aws, AWS_POOL},
    {"scale-set", POOL, create_scale_set, free_azure, revise_scale_set, upset_azure, reclaim_vm,
     count_azure, .cloud_pool = "amp/web"},
    {"aks", POOL, create_aks, free_azure, revise_aks, upset_azure, NULL, count_azure,
     .cloud_pool = "ammp/web", .cloud_rolls = true},
};
const size_t subject_count = G_N_ELEMENTS(subjects);
