#include "eks_fixture.h"

#include <string.h>

#include "base/yaml.h"

aws_fixture *eks_fixture_new(guint32 seed)
{
    aws_fixture *self = aws_fixture_new(seed);
    self->faults->eks_version = "1.33";
    fixture_delete(self->fixture, "awsc/shop");
    fixture_patch(self->fixture, "cluster/shop",
                  "spec: {infrastructureRef: null, controlPlaneRef: {name: shop,"
                  " apiGroup: controlplane.cluster.x-k8s.io, kind: AWSManagedControlPlane}}");
    fixture_apply(
        self->fixture,
        "{apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: AWSManagedControlPlane,"
        " metadata: {name: shop, annotations: {cluster.x-k8s.io/managed-by: external}},"
        " spec: {region: " AWS_REGION ", eksClusterName: shop, sshKeyName: shop-key,"
        "  network: {subnets: [{id: subnet-1a}, {id: subnet-1b},"
        "   {id: subnet-2a, isPublic: true}]}}}");
    return self;
}

void eks_add_pool(aws_fixture *self, int replicas, const char *spec)
{
    fixture_apply(self->fixture, "{" AWS_VERSION ", kind: AWSManagedMachinePool,"
                                 " metadata: {name: web}, spec: {eksNodegroupName: web}}");
    fixture_patch(self->fixture, EKS_POOL, "spec: {%s}", spec);
    fixture_apply(self->fixture,
                  "{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: web},"
                  " spec: {clusterName: shop, replicas: %d, template: {spec: {"
                  "  clusterName: shop, version: v1.33.2, bootstrap: {dataSecretName: ''},"
                  "  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io,"
                  "   kind: AWSManagedMachinePool, name: web}}}}}",
                  replicas);
}

aws_fixture *eks_fixture_with_pool(int replicas, const char *spec)
{
    aws_fixture *self = eks_fixture_new(1);
    eks_add_pool(self, replicas, spec);
    aws_settle(self);
    return self;
}

void eks_meddle(aws_fixture *self, const char *method, const char *path, const char *body)
{
    json_auto_t *tree = yaml_parse(body, strlen(body), NULL);
    g_autofree char *text = tree_dump(tree);
    aws_meddle(self, (http_request){
                         .method = method, .url = path, .body = text, .body_length = strlen(text)});
}

json_t *eks_nodegroup_of(aws_fixture *self)
{
    return aws_resource(self, "nodegroup", "shop/web");
}

json_t *eks_group_of(aws_fixture *self)
{
    const json_t *groups = tree_get(eks_nodegroup_of(self), "resources.autoScalingGroups");
    return groups != NULL
               ? aws_resource(self, "group", tree_string(json_array_get(groups, 0), "name"))
               : NULL;
}
