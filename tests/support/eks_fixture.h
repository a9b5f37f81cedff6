/* An aws_fixture whose Cluster "shop" is the EKS cluster "shop", at version 1.33. */
#pragma once
#include "aws_fixture.h"

#define EKS_POOL "awsmmp/web"
#define EKS_NODEGROUP "/clusters/shop/node-groups/web"

aws_fixture *eks_fixture_new(guint32 seed);

/* A MachinePool and an AWSManagedMachinePool, both "web", for the node group "web". `spec` is
 * merged into the latter's. */
void eks_add_pool(aws_fixture *self, int replicas, const char *spec);

/* A fixture on which that pool has settled. */
aws_fixture *eks_fixture_with_pool(int replicas, const char *spec);

/* A call by somebody else, which must succeed. `body` is YAML. */
void eks_meddle(aws_fixture *self, const char *method, const char *path, const char *body);

/* The node group "web" and its Auto Scaling group, as the simulator has them; or NULL. */
json_t *eks_nodegroup_of(aws_fixture *self);
json_t *eks_group_of(aws_fixture *self);
