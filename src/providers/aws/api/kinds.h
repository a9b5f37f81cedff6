/* The AWS kinds, and the names that drover shares with Cluster API's own AWS provider. */
#pragma once
#include "api/kind.h"

extern const api_kind aws_machine_pool_kind;
extern const api_kind aws_managed_pool_kind;
extern const api_kind aws_machine_kind;
extern const api_kind aws_machine_template_kind;
extern const api_kind aws_cluster_kind;
extern const api_kind aws_control_plane_kind;
extern const api_kind aws_controller_identity_kind;
extern const api_kind aws_role_identity_kind;
extern const api_kind aws_static_identity_kind;
extern const api_kind nodeadm_config_kind;
extern const api_kind nodeadm_template_kind;

#define FINALIZER_AWS_POOL "awsmachinepool.infrastructure.cluster.x-k8s.io"
#define FINALIZER_AWS_MANAGED_POOL "awsmanagedmachinepools.infrastructure.cluster.x-k8s.io"
#define FINALIZER_AWS_MACHINE "awsmachine.infrastructure.cluster.x-k8s.io"

#define AWS_PROVIDER "sigs.k8s.io/cluster-api-provider-aws"
#define AWS_PROVIDER_NAMESPACE "capa-system"
#define ANNOTATION_AWS_TAGS AWS_PROVIDER "-last-applied-tags"
#define ANNOTATION_AWS_GROUPS AWS_PROVIDER "-last-applied-security-groups"

/* drover's own, which let an object find its resources when all around it has gone. */
#define ANNOTATION_AWS_PLACE "drover/aws-place"
#define ANNOTATION_AWS_TEMPLATE "drover/aws-launch-template"
#define ANNOTATION_AWS_KEPT_KEY "drover/aws-kept-ssh-key"
#define ANNOTATION_AWS_KEPT_GROUPS "drover/aws-kept-security-groups"
#define ANNOTATION_AWS_PARKED "drover/aws-bootstrap-data"
#define ANNOTATION_AWS_ORIGIN "drover/aws-imported-template"
#define ANNOTATION_AWS_HOOKS "drover/aws-applied-hooks"
#define ANNOTATION_AWS_GROWTH "drover/aws-growing-to"
#define ANNOTATION_AWS_PLACEMENT "drover/aws-placement"
#define ANNOTATION_AWS_RETAGGING "drover/aws-retagging"
#define ANNOTATION_AWS_LAUNCH "drover/aws-launched-in"
#define ANNOTATION_AWS_ATTEMPT "drover/aws-launch-attempt"
#define ANNOTATION_AWS_ADOPTING "drover/aws-adopting"

/* Of a managed node group. The first is its ARN, or empty from its creation until AWS answers. */
#define ANNOTATION_EKS_NODEGROUP "drover/eks-nodegroup"
#define ANNOTATION_EKS_UPDATE "drover/eks-update"
#define ANNOTATION_EKS_HOOKS "drover/eks-lifecycle-hooks"

/* Set by the user on either kind of pool: where its bootstrap data waits, or "plain". */
#define ANNOTATION_AWS_USER_DATA "drover/user-data"

/* On the Auto Scaling group of a managed node group. */
#define AWS_TAG_NODE_GROUP "eks:nodegroup-name"

/* The lifecycle hook that drover puts on a group. */
#define AWS_DRAIN_HOOK "drover-drain"

/* What drover 0.1.0 left on a pool and on its group during an instance refresh. */
#define ANNOTATION_AWS_REFRESH "drover/aws-refresh"
#define AWS_READY_HOOK "drover-ready"
