/* The Azure kinds, and the names that drover shares with the provider that defined them. */
#pragma once
#include "api/kind.h"
#include "base/nonempty.h"

extern const api_kind azure_machine_kind;
extern const api_kind azure_machine_template_kind;
extern const api_kind azure_machine_pool_kind;
extern const api_kind azure_pool_machine_kind;
extern const api_kind azure_managed_pool_kind;

/* drover only reads these kinds. */
extern const api_kind azure_cluster_kind;
extern const api_kind azure_control_plane_kind;
extern const api_kind azure_identity_kind;

#define AZURE_FORMER_GROUP "exp." INFRASTRUCTURE_GROUP

#define FINALIZER_AZURE_MACHINE "azuremachine.infrastructure.cluster.x-k8s.io"
#define FINALIZER_AZURE_POOL_MACHINE "azuremachinepoolmachine.infrastructure.cluster.x-k8s.io"
#define FINALIZER_AZURE_MANAGED_POOL "azurecluster.infrastructure.cluster.x-k8s.io"
#define LABEL_AZURE_POOL "azuremachinepool.infrastructure.cluster.x-k8s.io/machine-pool"
#define LABEL_AGENT_POOL_MODE \
    "azuremanagedmachinepool.infrastructure.cluster.x-k8s.io/agentpoolmode"
#define ANNOTATION_AZURE_TAGS "sigs.k8s.io/cluster-api-provider-azure-last-applied-tags-vmss"
#define ANNOTATION_AZURE_VM_TAGS "sigs.k8s.io/cluster-api-provider-azure-last-applied-tags-vm"
#define ANNOTATION_WINDOWS_VERSION "windowsServerVersion"
#define ANNOTATION_DELETE_FOR_MOVE "clusterctl.cluster.x-k8s.io/delete-for-move"
#define ANNOTATION_BLOCK_MOVE "clusterctl.cluster.x-k8s.io/block-move"

#define CONDITION_CLOUD_CONFIG "CloudConfigReady"

/* Labels and taints that AKS keeps for itself start with this. */
#define AKS_PREFIX "kubernetes.azure.com"

/* What drover records on these kinds. */
#define ANNOTATION_AZURE_PLACEMENT "drover/azure-placement"
#define ANNOTATION_AZURE_MODEL "drover/azure-model"
#define ANNOTATION_AZURE_IMAGE "drover/azure-default-image"
#define ANNOTATION_AZURE_PARTS "drover/azure-extensions" /* See scale_set_merge.h. */
#define ANNOTATION_AZURE_VM_ID "drover/azure-vm-id"
#define ANNOTATION_AZURE_ROLE "drover/azure-role"
#define ANNOTATION_AZURE_ADOPTING "drover/azure-adopting"
#define ANNOTATION_AZURE_REQUESTED "drover/azure-requested" /* A creation may be on its way. */
#define ANNOTATION_AZURE_LEFTOVERS "drover/azure-leftovers" /* See vm_parts.h. */
#define ANNOTATION_AZURE_PATCHED "drover/azure-patched"     /* The patches that all nodes have. */
