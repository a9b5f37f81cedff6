/* asoManagedClustersAgentPoolPatches: merge patches for the object that upstream hands to Azure
 * Service Operator. Its spec has the agent pool's properties, so drover applies them to those. */
#pragma once
#include "api/rules.h"
#include "providers/azure/api/managed_pool.h"

/* The patched properties in Azure's spelling, by what AKS does when they change. None is NULL. */
typedef struct {
    json_t *fixed;     /* It takes them only for a new pool. */
    json_t *in_place;  /* It keeps the nodes. */
    json_t *replacing; /* It replaces every node, as for osSKU, or is not known not to. */
} aks_patches;

/* A patch that admission would refuse is left out. */
aks_patches aks_patches_read(arena *memory, const azure_managed_pool *pool);

void aks_patches_check(const review *r, const azure_managed_pool *pool);
void aks_patches_check_update(const review *r);
