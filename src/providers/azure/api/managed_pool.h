/* AzureManagedMachinePool: an agent pool of an AKS cluster. */
#pragma once
#include "api/meta.h"
#include "providers/azure/api/kinds.h"

/* The settings, besides the VM size, that are fixed when AKS creates the pool. NULL leaves the
 * choice to AKS. */
typedef struct {
    const char *os_type, *disk_type, *kubelet_disk_type, *priority, *public_ip_prefix;
    int disk_gb, max_pods;
    json_t *zones, *public_ip, *ultra_ssd, *fips, *encryption_at_host;
    json_t *kubelet_config, *linux_config;
} aks_shape;

/* The same paths hold below the spec and below the pool's properties in Azure. */
extern const record_type aks_shape_record;

typedef struct {
    object_meta meta;
    const char *name, *size, *mode, *scale_down_mode, *subnet;
    aks_shape shape;
    json_t *scaling;
    optional_int min_size, max_size;
    json_t *labels, *taints, *tags, *max_price;
    json_t *patches; /* See agent_pool_patches.h. */
    json_t *provider_ids;

    json_t *ready; /* A tree, so that false is written too. */
    int replicas;
    const char *error_reason, *error_message;
} azure_managed_pool;

/* Its taints as an array of "key=value:Effect". */
json_t *azure_managed_pool_taints(arena *memory, const azure_managed_pool *pool);
