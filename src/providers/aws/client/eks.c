#include "providers/aws/client/eks.h"

#include "base/nonempty.h"

static reconcile_result describe(const aws_access *aws, const char *name, aws_poll poll,
                                 json_t **found)
{
    return aws_list(
        aws, (aws_query){LIST_EKS_CLUSTER, .params = json_pack("{ss}", "name", name), .poll = poll},
        found);
}

reconcile_result eks_describe_cluster(const aws_access *aws, const char *name, aws_poll poll,
                                      eks_cluster *cluster)
{
    json_t *found = NULL;
    reconcile_result state = describe(aws, name, poll, &found);
    if (!is_settled(state))
        return state;
    const json_t *entry = json_array_get(found, 0);
    const json_t *network = tree_get(entry, "kubernetesNetworkConfig");
    eks_cluster described = {
        .name = name,
        .arn = tree_string(entry, "arn"),
        .endpoint = tree_string(entry, "endpoint"),
        .ca_data = tree_string(entry, "certificateAuthority.data"),
        .service_cidr = tree_string(
            network, tree_is(network, "ipFamily", "ipv6") ? "serviceIpv6Cidr" : "serviceIpv4Cidr"),
        .version = tree_string(entry, "version"),
        .vpc_id = tree_string(entry, "resourcesVpcConfig.vpcId"),
        .security_group = tree_string(entry, "resourcesVpcConfig.clusterSecurityGroupId"),
        .subnets = tree_get(entry, "resourcesVpcConfig.subnetIds"),
    };
    if (is_nonempty(described.endpoint) && is_nonempty(described.ca_data) &&
        is_nonempty(described.service_cidr)) {
        *cluster = described;
        return state;
    }
    describe(aws, name, POLL_GROUP, NULL);
    if (entry == NULL)
        return result_failed(aws->ctx, "EKSClusterNotFound", "%s has no EKS cluster %s",
                             aws->region, name);
    return result_waiting(aws->ctx, "WaitingForControlPlane",
                          "EKS cluster %s is %s, and has no endpoint yet", name,
                          aws_text(entry, "status"));
}

reconcile_result eks_login(const aws_access *aws, const char *name, workload_login *login)
{
    eks_cluster cluster = {0};
    reconcile_result state = eks_describe_cluster(aws, name, POLL_IDLE, &cluster);
    if (!is_settled(state))
        return state;
    *login = (workload_login){
        .kubeconfig = workload_kubeconfig_for(aws->ctx, cluster.endpoint, cluster.ca_data),
        .token_service = "aws",
        .token_request = arena_tree(ctx_arena(aws->ctx),
                                    json_pack("{sO ss}", "access", aws->tree, "eksCluster", name)),
        .advice = "give drover's AWS identity an access entry in the cluster",
    };
    return state;
}

reconcile_result eks_cluster_version(const aws_access *aws, const char *name, const char **version)
{
    json_t *found = NULL;
    aws_query query = {
        .listing = LIST_EKS_VERSION, .params = json_pack("{ss}", "name", name), .poll = POLL_GROUP};
    reconcile_result state = aws_list(aws, query, &found);
    *version = tree_string(json_array_get(found, 0), "version");
    return state;
}
