#include "api/provider_table.h"
#include "providers/aws/api/cluster.h"
#include "providers/aws/api/kinds.h"
#include "providers/aws/api/machine.h"
#include "providers/aws/api/machine_pool.h"
#include "providers/aws/api/managed_pool.h"
#include "providers/aws/api/nodeadm_config.h"
#include "providers/aws/client/client.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/import/import.h"
#include "providers/aws/sim/sim_aws.h"

static const char *const pool_in_place_paths[] = {
    "spec.additionalTags",    "spec.minSize",
    "spec.maxSize",           "spec.refreshPreferences",
    "spec.defaultCoolDown",   "spec.defaultInstanceWarmup",
    "spec.capacityRebalance", "spec.suspendProcesses",
    "spec.lifecycleHooks",    NULL,
};

/* What a pool's launch template and its group take from the cluster. */
static const char *const cluster_replacing_paths[] = {
    "spec.sshKeyName",        "spec.imageLookupFormat", "spec.imageLookupOrg",
    "spec.imageLookupBaseOS", "spec.network",           NULL,
};

static const char *const tag_paths[] = {"spec.additionalTags", NULL};

static const provider_kind kinds[] = {
    {&aws_machine_pool_kind, &aws_machine_pool_rules, &aws_pool_controller,
     .in_place_paths = pool_in_place_paths, .updating_paths = tag_paths},
    {&aws_managed_pool_kind, &aws_managed_pool_rules, &aws_managed_pool_controller,
     .replacing_paths = (const char *const[]){"spec.amiVersion", "spec.awsLaunchTemplate", NULL},
     .updating_paths =
         (const char *const[]){"spec.additionalTags", "spec.labels", "spec.taints", NULL},
     .warning_conditions = (const char *const[]){"NodegroupHealthy", "UpdateSucceeded",
                                                 "VersionApplied", "SpecApplied", NULL}},
    {&aws_machine_kind, &aws_machine_rules, &aws_machine_controller},
    {&aws_machine_template_kind, &aws_machine_template_rules, &aws_template_controller},
    {&aws_cluster_kind, &aws_cluster_rules, .replacing_paths = cluster_replacing_paths,
     .updating_paths = tag_paths},
    {&aws_control_plane_kind, &aws_control_plane_rules, .replacing_paths = cluster_replacing_paths,
     .updating_paths = tag_paths, .has_native_login = true},
    {&nodeadm_config_kind, &nodeadm_config_rules, &nodeadm_config_controller,
     .secret_verbs = (const char *const[]){"create", "patch", "delete", NULL}},
    {&nodeadm_template_kind, &nodeadm_template_rules},
    {&aws_controller_identity_kind, &aws_controller_identity_rules},
    {&aws_role_identity_kind, &aws_role_identity_rules},
    {&aws_static_identity_kind, &aws_static_identity_rules},
    {0},
};

static service *client_new(loop *events, http_client *http, bool simulated)
{
    g_auto(GStrv) environment =
        simulated ? g_strsplit("AWS_ACCESS_KEY_ID=SIMULATED AWS_SECRET_ACCESS_KEY=none", " ", -1)
                  : g_get_environ();
    return aws_client_new(
        &(aws_client_options){.events = events, .http = http, .environment = environment});
}

/* A zone's name starts with its region's, as in eu-west-1a or us-west-2-lax-1a. */
static const char *join_hint(arena *memory, const char *provider_id)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^aws:///([a-z-]+\\d+)[a-z0-9-]*/(i-\\w+)\\z", provider_id, 0, 0);
    if (g_strv_length(parts) < 3)
        return NULL;
    return arena_printf(memory,
                        "On AWS, also check its security groups, and that its role may join the "
                        "cluster or read the bootstrap data. For its console, run `aws ec2 "
                        "get-console-output --output text --region %s --instance-id %s`",
                        parts[1], parts[2]);
}

const provider_table aws_provider = {
    .name = "aws",
    .title = "AWS",
    .kinds = kinds,
    .identity_namespace = AWS_PROVIDER_NAMESPACE,
    .client_new = client_new,
    .credential_variables =
        (const char *const[]){"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                              "AWS_CONTAINER_AUTHORIZATION_TOKEN", NULL},
    .importer = &aws_importer,
    .simulator = &simulated_aws,
    .preflight = &aws_preflight,
    .join_hint = join_hint,
};
