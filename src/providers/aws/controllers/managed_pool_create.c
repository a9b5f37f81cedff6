/* Looks up what a new node group needs, and creates it. */
#include "providers/aws/client/catalogue.h"
#include "providers/aws/client/eks.h"
#include "providers/aws/controllers/managed_pool.h"
#include "providers/aws/controllers/subnets.h"

/* The role that clusterawsadm makes for node groups. */
#define USUAL_ROLE "eks-nodegroup.cluster-api-provider-aws.sigs.k8s.io"

static const char *role_of(const eks_scope *eks, const eks_cluster *cluster)
{
    g_auto(GStrv) parts = g_strsplit(nonempty_or(cluster->arn, ""), ":", 3);
    return arena_printf(ctx_arena(eks->ctx), "arn:%s:iam::%s:role%s%s",
                        g_strv_length(parts) == 3 ? parts[1] : "aws", eks->scope.account,
                        nonempty_or(eks->obj->role_path, "/"),
                        nonempty_or(eks->obj->role_name, USUAL_ROLE));
}

static reconcile_result resolve_image_type(const eks_scope *eks, const char **image_type)
{
    const aws_managed_pool *obj = eks->obj;
    const char *name = nonempty_or(obj->instance_type, eks->template_type);
    *image_type = eks->has_own_image ? NULL : obj->image_type;
    if (eks->has_own_image || *image_type != NULL)
        return result_settled();
    ec2_type type = {0};
    reconcile_result state =
        is_nonempty(name) ? ec2_describe_type(&eks->scope.aws, name, &type) : result_settled();
    *image_type =
        arena_printf(ctx_arena(eks->ctx), "AL2023_%s_%s", type.is_arm ? "ARM_64" : "x86_64",
                     type.nvidia_gpus > 0 ? "NVIDIA" : "STANDARD");
    return state;
}

reconcile_result eks_resolve_subnets(const eks_scope *eks, json_t **ids)
{
    const aws_managed_pool *obj = eks->obj;
    *ids = obj->subnet_ids;
    return json_array_size(*ids) > 0
               ? result_settled()
               : resolve_zone_subnets(&eks->scope, obj->zones, obj->subnet_type,
                                      eks->pool->context.pool->failure_domains, NULL, ids);
}

/* With no source at all, EKS would open SSH to the internet. */
static reconcile_result resolve_access(const eks_scope *eks, const eks_cluster *cluster,
                                       nodegroup_facts *facts)
{
    const aws_remote_access *access = &eks->obj->remote_access;
    if (access->given == NULL)
        return result_settled();
    facts->ssh_key = nonempty_or(access->ssh_key, eks->scope.cluster->ssh_key);
    if (!is_nonempty(facts->ssh_key))
        return result_failed(eks->ctx, "InvalidConfiguration",
                             "remoteAccess has no sshKeyName, and neither has the cluster");
    if (access->is_public)
        return result_settled();
    facts->ssh_sources = arena_tree(ctx_arena(eks->ctx), json_array());
    json_array_extend(facts->ssh_sources, access->sources);
    const char *inherited[] = {cluster->security_group,
                               aws_cluster_group(eks->scope.cluster, "bastion")};
    for (size_t i = 0; i < G_N_ELEMENTS(inherited); i++) {
        if (is_nonempty(inherited[i]) && !tree_contains(facts->ssh_sources, inherited[i]))
            json_array_append_new(facts->ssh_sources, json_string(inherited[i]));
    }
    if (json_array_size(facts->ssh_sources) == 0)
        return result_failed(eks->ctx, "InvalidConfiguration",
                             "remoteAccess needs sourceSecurityGroups, or else public");
    return result_settled();
}

reconcile_result eks_create(eks_scope *eks, int size)
{
    const aws_scope *scope = &eks->scope;
    nodegroup_facts facts = {.cluster = scope->cluster_name,
                             .name = eks->name,
                             .tags = scope_tags(scope, eks->obj->tags, eks->obj->meta.name),
                             .revision = eks->wanted,
                             .sizes = eks_sizes_for(eks, size)};
    eks_cluster cluster = {0};
    reconcile_result state =
        eks_describe_cluster(&scope->aws, scope->cluster_name, POLL_GROUP, &cluster);
    state = first_unsettled(state, resolve_access(eks, &cluster, &facts));
    state = first_unsettled(state, eks_resolve_subnets(eks, &facts.subnets));
    state = first_unsettled(state, resolve_image_type(eks, &facts.image_type));
    if (!is_settled(state) || !is_settled(state = eks_ensure_template(eks)))
        return state;
    facts.role = role_of(eks, &cluster);
    facts.revision.version = NULL; /* EKS takes none but its cluster's. */

    json_object_set_new(facts.tags, eks_upstream_tag(eks), json_string("owned"));
    meta_set_annotation(scope->obj, ANNOTATION_EKS_NODEGROUP, "");
    aws_begin_tagging(scope, eks->obj->tags, true);
    aws_record_growth(scope, NULL, size);
    return first_unsettled(nodegroup_create(&scope->aws, eks->obj, &facts),
                           aws_under_way(eks->ctx, "CreateNodegroup"));
}
