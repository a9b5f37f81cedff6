/* NodeadmConfig: the bootstrap driver that makes user data for Amazon Linux 2023 on EKS. */
#include "controllers/bootstrap.h"
#include "providers/aws/client/eks_user_data.h"
#include "providers/aws/controllers/controllers.h"
#include "providers/aws/controllers/scope.h"

static const json_t *owners_taints(const bootstrap_scope *self)
{
    if (self->pool != NULL)
        return self->pool->template.spec.taints;
    const machine *owner = ctx_get(self->ctx, &machine_kind, meta_controller(self->obj).name);
    return owner != NULL ? owner->spec.taints : NULL;
}

static reconcile_result render(bootstrap_scope *self, bootstrap_input input, const char **data)
{
    aws_scope scope;
    eks_cluster cluster = {0};
    json_t *cloud_config = NULL;
    reconcile_result state =
        scope_open(self->ctx, self->obj, cluster_named(self->ctx, self->cluster_name), &scope);
    if (is_settled(state))
        state = scope_describe_eks(&scope, &cluster);
    if (is_settled(state))
        state = bootstrap_cloud_config(self, input.spec, &cloud_config);
    if (is_settled(state))
        *data = eks_nodeadm_user_data(ctx_arena(self->ctx), &cluster, input.spec,
                                      owners_taints(self), cloud_config);
    return state;
}

static const bootstrap_driver driver = {.format = "cloud-config", .render = render};

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    object_meta *obj = record;
    reconcile_result state = bootstrap_reconcile(ctx, obj, &driver);
    if (tree_bool(obj->tree, "status.ready"))
        tree_set(obj->tree, "status.initialization.dataSecretCreated", json_true());
    return state;
}

const controller nodeadm_config_controller = {"nodeadmconfig", &nodeadm_config_kind, reconcile,
                                              .bootstrap_driver = &driver};
