/* The AWS account and region in which a Cluster's machines run. */
#include <string.h>

#include "api/names.h"
#include "controllers/cloud_account.h"
#include "providers/aws/api/machine_pool.h"
#include "providers/aws/client/autoscaling.h"
#include "providers/aws/client/ec2.h"
#include "providers/aws/client/eks.h"
#include "providers/aws/client/nodegroup.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/strays.h"

static bool serves(const cluster_indexed_fields *cluster)
{
    return ref_kind(aws_cluster_ref(cluster)) != NULL;
}

/* Signs in to whatever account the credentials reach, be it the fleet's or not. */
static reconcile_result sign_in(reconcile_context *ctx, cluster_view cluster, aws_access *aws,
                                const char **account)
{
    object_ref ref = aws_cluster_ref(cluster.indexed);
    const aws_cluster *found = (const aws_cluster *)referenced(ctx, ref);
    if (found == NULL)
        return reference_missing(ctx, ref);
    reconcile_result state =
        aws_access_of(ctx, found->meta.namespace, found->region, found->identity, aws);
    return is_settled(state) ? aws_identify(aws, account) : state;
}

static reconcile_result identify(reconcile_context *ctx, cluster_view cluster, const char **name)
{
    aws_access aws = {0};
    const char *account = NULL;
    reconcile_result state = sign_in(ctx, cluster, &aws, &account);
    if (is_settled(state))
        *name = arena_printf(ctx_arena(ctx), "aws/%s/%s", account, aws.region);
    return state;
}

/* Sets `*group` to the Auto Scaling group of a pool's node group, if that is the one that the pool
 * records: another account may have a node group of the same name. */
static reconcile_result find_nodegroup(const aws_access *aws, cluster_view cluster,
                                       const aws_managed_pool *pool, const asg_group **group)
{
    reconcile_context *ctx = aws->ctx;
    const aws_cluster *plane =
        (const aws_cluster *)referenced(ctx, aws_cluster_ref(cluster.indexed));
    const eks_nodegroup *nodegroup = NULL;
    const asg_group *found = NULL;
    reconcile_result state = nodegroup_find(aws, aws_cluster_name(ctx, plane, cluster.object->name),
                                            aws_nodegroup_name(ctx_arena(ctx), pool), &nodegroup);
    if (nodegroup == NULL || nodegroup->group_name == NULL)
        return state;
    state = asg_find(aws, nodegroup->group_name, &found);
    bool is_recorded =
        g_strcmp0(meta_annotation(&pool->meta, ANNOTATION_EKS_NODEGROUP), nodegroup->arn) == 0;
    for (size_t i = 0; found != NULL && !is_recorded && i < found->member_count; i++)
        is_recorded = tree_contains(pool->provider_ids, found->members[i].provider_id);
    *group = is_recorded ? found : NULL;
    return state;
}

static void add_members(json_t *provider_ids, const asg_group *group)
{
    for (size_t i = 0; group != NULL && i < group->member_count; i++)
        json_array_append_new(provider_ids, json_string(group->members[i].provider_id));
}

static reconcile_result finds_fleet(reconcile_context *ctx, cluster_view cluster)
{
    aws_access aws = {0};
    const char *account = NULL, *missing = NULL, *name = cluster.object->name;
    reconcile_result state = sign_in(ctx, cluster, &aws, &account);
    if (!is_settled(state))
        return state;
    aws_require_account(&aws, account);

    /* A group's ARN names its region and its account. */
    const char *here = arena_printf(ctx_arena(ctx), ":autoscaling:%s:%s:", aws.region, account);
    summary_list pools = ctx_scan_labelled(ctx, &aws_machine_pool_kind, LABEL_CLUSTER, name);
    list_each(each, pools) {
        const aws_machine_pool *pool = ctx_open(ctx, each);
        if (!is_nonempty(pool->provider_id) || !meta_has_finalizer(&pool->meta, FINALIZER_AWS_POOL))
            continue;
        if (strstr(pool->provider_id, here) != NULL)
            return result_settled();
        missing = pool->provider_id;
    }
    summary_list managed = ctx_scan_labelled(ctx, &aws_managed_pool_kind, LABEL_CLUSTER, name);
    list_each(each, managed) {
        const aws_managed_pool *pool = ctx_open(ctx, each);
        const asg_group *group = NULL;
        if (json_array_size(pool->provider_ids) == 0 ||
            !meta_has_finalizer(&pool->meta, FINALIZER_AWS_MANAGED_POOL))
            continue;
        state = first_unsettled(state, find_nodegroup(&aws, cluster, pool, &group));
        if (group != NULL)
            return result_settled();
        missing = aws_nodegroup_name(ctx_arena(ctx), pool);
    }
    summary_list machines = ctx_scan_labelled(ctx, &aws_machine_kind, LABEL_CLUSTER, name);
    list_each(each, machines) {
        const aws_machine *obj = ctx_open(ctx, each);
        const char *id = aws_instance_id_of(obj->provider_id);
        const ec2_instance *instance = NULL;
        if (id == NULL || !meta_has_finalizer(&obj->meta, FINALIZER_AWS_MACHINE))
            continue;
        state = first_unsettled(state, ec2_find(&aws, id, POLL_GROUP, &instance));
        if (instance != NULL)
            return result_settled();
        missing = id;
    }
    if (!is_settled(state) || missing == NULL)
        return state;
    return result_failed(ctx, "WrongCloudAccount",
                         "account %s has none of the fleet's resources in %s, such as %s", account,
                         aws.region, missing);
}

static reconcile_result list_pool_instances(reconcile_context *ctx, cluster_view cluster,
                                            json_t *provider_ids)
{
    aws_access aws = {0};
    const char *account = NULL;
    reconcile_result state = sign_in(ctx, cluster, &aws, &account);
    if (!is_settled(state))
        return state;
    summary_list pools =
        ctx_scan_labelled(ctx, &aws_machine_pool_kind, LABEL_CLUSTER, cluster.object->name);
    list_each(each, pools) {
        const aws_machine_pool *pool = ctx_open(ctx, each);
        const asg_group *group = NULL;
        state = first_unsettled(state, asg_find(&aws, cloud_name_of(&pool->meta), &group));
        if (group != NULL && g_strcmp0(group->arn, pool->provider_id) == 0)
            add_members(provider_ids, group);
    }
    summary_list managed =
        ctx_scan_labelled(ctx, &aws_managed_pool_kind, LABEL_CLUSTER, cluster.object->name);
    list_each(each, managed) {
        const asg_group *group = NULL;
        state = first_unsettled(state, find_nodegroup(&aws, cluster, ctx_open(ctx, each), &group));
        add_members(provider_ids, group);
    }
    return state;
}

/* The keys may be of any account, as the identity of the workload cluster is checked separately. */
static reconcile_result log_in_to_eks(reconcile_context *ctx, cluster_view cluster,
                                      workload_login *login)
{
    const aws_cluster *found = (const aws_cluster *)referenced(ctx, cluster.indexed->control_plane);
    if (found == NULL)
        return reference_missing(ctx, cluster.indexed->control_plane);
    aws_access aws = {0};
    reconcile_result state =
        aws_access_of(ctx, found->meta.namespace, found->region, found->identity, &aws);
    return is_settled(state)
               ? eks_login(&aws, aws_cluster_name(ctx, found, cluster.object->name), login)
               : state;
}

static void credentials(reconcile_context *ctx, cluster_view cluster, GPtrArray *records)
{
    const aws_cluster *found =
        (const aws_cluster *)referenced(ctx, aws_cluster_ref(cluster.indexed));
    if (found != NULL)
        aws_credential_records(ctx, found->identity, records);
}

const cloud_account aws_account = {
    .serves = serves,
    .identify = identify,
    .finds_fleet = finds_fleet,
    .list_pool_instances = list_pool_instances,
    .workload_login = log_in_to_eks,
    .credentials = credentials,
    .remove_strays = strays_remove,
};
