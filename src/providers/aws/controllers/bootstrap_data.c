#include "providers/aws/controllers/bootstrap_data.h"

#include <string.h>

#include "providers/aws/client/eks_user_data.h"
#include "providers/aws/controllers/image.h"

reconcile_result aws_bootstrap_data_of(const aws_scope *scope, const aws_instance_spec *instance,
                                       const machine_spec *spec, bootstrap_data *data)
{
    reconcile_context *ctx = scope->ctx;
    eks_os os = eks_image_of(scope, instance, spec).os;
    if (ref_kind(spec->bootstrap) == &nodeadm_config_kind && os != EKS_OS_AL2023)
        return result_failed(ctx, "InvalidConfiguration",
                             "a NodeadmConfig needs an image of Amazon Linux 2023: see "
                             "ami.eksLookupType and imageLookupBaseOS");
    if (!has_no_bootstrap_source(spec) || os == EKS_OS_NONE)
        return bootstrap_data_of(ctx, scope->obj->namespace, spec, data);
    if (os == EKS_OS_AL2)
        return result_failed(ctx, "InvalidConfiguration",
                             "drover makes no bootstrap data for Amazon Linux 2: set "
                             "ami.eksLookupType to AmazonLinux2023, or name a Secret in "
                             "bootstrap.dataSecretName");
    eks_cluster cluster = {0};
    reconcile_result state = scope_describe_eks(scope, &cluster);
    if (!is_settled(state))
        return state;
    const char *text = os == EKS_OS_BOTTLEROCKET
                           ? eks_bottlerocket_settings(ctx_arena(ctx), &cluster, spec->taints)
                           : eks_node_config(ctx_arena(ctx), &cluster, NULL, spec->taints);
    *data = (bootstrap_data){.secret_name = "", .bytes = text, .length = strlen(text)};
    return state;
}
