#include "providers/aws/import/import.h"

#include "providers/aws/client/access.h"
#include "providers/aws/client/eks.h"
#include "providers/aws/controllers/scope.h"

void aws_import_owner(const aws_import *self, imported_group *group, const json_t *tags)
{
    static const owner_tag tools[] = {
        {"*eksctl.io/*", "eksctl"},
        {"kops.k8s.io/*", "kOps"},
        {"aws:cloudformation:*", "CloudFormation"},
        {AWS_PROVIDER "/*", "Cluster API's AWS provider"},
        {0},
    };
    group->other_owner = import_owner_in_tags(tags, tools);
    if (tree_string(tags, TAG_STORE) != NULL)
        group->left_out = arena_printf(self->memory, "drover manages it already, as %s",
                                       aws_text(tags, TAG_OWNER));
}

static reconcile_result read_fleet(reconcile_context *ctx, const import_request *request,
                                   imported_fleet *fleet)
{
    aws_import self = {.ctx = ctx, .memory = ctx_arena(ctx), .request = request, .fleet = fleet};
    if (!aws_region_is_valid(request->place))
        return result_failed(ctx, "InvalidRegion", "--region must be one such as eu-west-1");
    reconcile_result state =
        aws_access_of(ctx, "default", request->place, (aws_identity_ref){0}, &self.aws);
    if (is_settled(state) && request->is_managed)
        state = eks_describe_cluster(&self.aws, request->cluster, POLL_RARELY, &(eks_cluster){0});
    if (!is_settled(state))
        return state;

    fleet->kind = request->is_managed ? &aws_control_plane_kind : &aws_cluster_kind;
    fleet->spec_names_cluster = request->is_managed;
    fleet->spec = arena_tree(self.memory, json_pack("{ss* ss}", "eksClusterName",
                                                    request->is_managed ? request->cluster : NULL,
                                                    "region", request->place));
    state = aws_import_groups(&self);
    return request->is_managed ? first_unsettled(state, aws_import_nodegroups(&self)) : state;
}

const importer aws_importer = {
    .place = {"region", "REGION", "On AWS: the region"},
    .managed_cluster = {"eks-cluster", "NAME", "On AWS: an EKS cluster"},
    .read = read_fleet,
};
