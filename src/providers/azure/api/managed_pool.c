#include "providers/azure/api/managed_pool.h"

static const record_field shape_fields[] = {
    FIELD(aks_shape, os_type, "osType"),
    FIELD(aks_shape, disk_type, "osDiskType"),
    FIELD(aks_shape, kubelet_disk_type, "kubeletDiskType"),
    FIELD(aks_shape, priority, "scaleSetPriority"),
    FIELD(aks_shape, public_ip_prefix, "nodePublicIPPrefixID"),
    FIELD(aks_shape, disk_gb, "osDiskSizeGB"),
    FIELD(aks_shape, max_pods, "maxPods"),
    FIELD(aks_shape, zones, "availabilityZones"),
    FIELD(aks_shape, public_ip, "enableNodePublicIP"),
    FIELD(aks_shape, ultra_ssd, "enableUltraSSD"),
    FIELD(aks_shape, fips, "enableFIPS"),
    FIELD(aks_shape, encryption_at_host, "enableEncryptionAtHost"),
    FIELD(aks_shape, kubelet_config, "kubeletConfig"),
    FIELD(aks_shape, linux_config, "linuxOSConfig"),
};
const record_type aks_shape_record = RECORD_TYPE(aks_shape, shape_fields);

static const record_field pool_fields[] = {
    FIELD(azure_managed_pool, name, "spec.name"),
    FIELD(azure_managed_pool, size, "spec.sku"),
    FIELD(azure_managed_pool, mode, "spec.mode"),
    FIELD(azure_managed_pool, scale_down_mode, "spec.scaleDownMode"),
    FIELD(azure_managed_pool, subnet, "spec.subnetName"),
    NESTED(azure_managed_pool, shape, "spec", &aks_shape_record),
    FIELD(azure_managed_pool, scaling, "spec.scaling"),
    FIELD(azure_managed_pool, min_size, "spec.scaling.minSize"),
    FIELD(azure_managed_pool, max_size, "spec.scaling.maxSize"),
    FIELD(azure_managed_pool, labels, "spec.nodeLabels"),
    FIELD(azure_managed_pool, taints, "spec.taints"),
    FIELD(azure_managed_pool, tags, "spec.additionalTags"),
    FIELD(azure_managed_pool, max_price, "spec.spotMaxPrice"),
    FIELD(azure_managed_pool, patches, "spec.asoManagedClustersAgentPoolPatches"),
    FIELD(azure_managed_pool, provider_ids, "spec.providerIDList"),
    FIELD(azure_managed_pool, ready, "status.ready"),
    COUNTER(azure_managed_pool, replicas, "status.replicas"),
    FIELD(azure_managed_pool, error_reason, "status.errorReason"),
    FIELD(azure_managed_pool, error_message, "status.errorMessage"),
};

const api_kind azure_managed_pool_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureManagedMachinePool",
    "azuremanagedmachinepools",
    "v1beta1",
    {"ammp"},
    .record = &(const record_type)RECORD_TYPE(azure_managed_pool, pool_fields),
};

json_t *azure_managed_pool_taints(arena *memory, const azure_managed_pool *pool)
{
    json_t *taints = arena_tree(memory, json_array());
    tree_each(taint, pool->taints) {
        json_array_append_new(taints, json_pack("s++++", tree_string(taint, "key"), "=",
                                                tree_string(taint, "value"), ":",
                                                tree_string(taint, "effect")));
    }
    return taints;
}
