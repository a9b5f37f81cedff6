/* AKS pools as AzureManagedMachinePools. */
#include <string.h>

#include "providers/azure/api/vm_template.h"
#include "providers/azure/client/agent_pool.h"
#include "providers/azure/import/import.h"

static const kept_setting kept_settings[] = {
    {"vnetSubnetID", "a subnet"},
    {"podSubnetID", "a subnet for Pods"},
    {"osSKU", "osSKU", "Ubuntu"},
    {"upgradeSettings", "upgrade settings"},
    {"proximityPlacementGroupID", "a placement group"},
    {"capacityReservationGroupID", "a capacity reservation"},
    {"hostGroupID", "a host group"},
    {"gpuInstanceProfile", "GPU partitions"},
    {"gpuProfile", "GPU drivers"},
    {"networkProfile", "a network profile"},
    {"workloadRuntime", "a workload runtime", "OCIContainer"},
    {"securityProfile.enableSecureBoot", "secure boot"},
    {"securityProfile.enableVTPM", "a virtual TPM"},
    {0},
};

static const char *obstacle_of(const azure_import *self, const agent_pool *pool)
{
    const char *type = tree_string(pool->properties, "type");
    if (type != NULL && !g_str_equal(type, "VirtualMachineScaleSets"))
        return arena_printf(self->memory, "it is of type %s, and drover needs a scale set", type);
    if (g_strcmp0(pool->state, "Succeeded") != 0)
        return arena_printf(self->memory, "it is %s, and any write would go on with that operation",
                            nonempty_or(pool->state, "not ready"));
    return g_strcmp0(pool->power, "Stopped") == 0 ? "it is stopped" : NULL;
}

/* "key=value:Effect" */
static json_t *taint_of(const char *text)
{
    const char *effect = strrchr(text, ':');
    size_t end = effect != NULL ? (size_t)(effect - text) : strlen(text);
    size_t key = MIN(strcspn(text, "="), end), value = MIN(key + 1, end);
    return json_pack("{ss% ss% ss}", "key", text, key, "value", text + value, end - value, "effect",
                     effect != NULL ? effect + 1 : "");
}

static void describe_nodes(json_t *spec, const json_t *properties)
{
    tree_each_member(key, value, tree_get(properties, "nodeLabels")) {
        if (!g_str_has_prefix(key, AKS_PREFIX))
            json_object_set(tree_ensure_object(spec, "nodeLabels"), key, value);
    }
    tree_each(taint, tree_get(properties, "nodeTaints")) {
        if (json_is_string(taint) && !g_str_has_prefix(json_string_value(taint), AKS_PREFIX))
            json_array_append_new(tree_ensure_array(spec, "taints"),
                                  taint_of(json_string_value(taint)));
    }
}

static void describe_shape(json_t *spec, const json_t *properties)
{
    json_auto_t *shape = agent_pool_shape_of(properties);
    tree_each_member(key, value, shape) {
        if (!json_is_false(value) && !tree_is(value, "", "Regular") && !tree_is(value, "", "OS"))
            json_object_set(spec, key, value);
    }
    tree_set(spec, "spotMaxPrice", azure_price_text(tree_get(properties, "spotMaxPrice")));
}

static void describe(const azure_import *self, const char *name)
{
    azure_target target = azure_import_target(self, name);
    agent_pool pool;
    if (!agent_pool_read(self->ctx, &target, false, &pool) || pool.properties == NULL)
        return;
    imported_group *out = import_add_group(self->ctx, self->fleet, "AKS pool", name);
    json_t *spec = out->spec;
    out->kind = &azure_managed_pool_kind;
    out->replicas = pool.count;
    out->version = nonempty_or(pool.running_version, pool.version);
    tree_set_string(spec, "mode", pool.mode);
    tree_set_string(spec, "sku", pool.size);
    if (tree_bool(pool.properties, "enableAutoScaling")) {
        out->sized_by = "the cluster autoscaler";
        tree_set(spec, "scaling",
                 json_pack("{sI sI}", "minSize",
                           (json_int_t)tree_int(pool.properties, "minCount", 0), "maxSize",
                           (json_int_t)tree_int(pool.properties, "maxCount", 0)));
    }
    tree_set_string(spec, "scaleDownMode", tree_string(pool.properties, "scaleDownMode"));
    describe_shape(spec, pool.properties);
    describe_nodes(spec, pool.properties);
    import_list_kept(out, pool.properties, kept_settings);
    azure_import_tags(self, out, pool.tags);
    out->left_out = nonempty_or(out->left_out, obstacle_of(self, &pool));
}

reconcile_result azure_import_agent_pools(const azure_import *self)
{
    const char *type = arena_printf(self->memory, "Microsoft.ContainerService/managedClusters/%s",
                                    self->at.aks_cluster);
    const json_t *cluster = azure_import_read(self, (azure_call){0}, type, AKS_API);
    if (cluster == NULL)
        return result_failed(self->ctx, "NotAnAKSCluster",
                             "resource group %s has no AKS cluster %s", self->at.group,
                             self->at.aks_cluster);
    const char *version = tree_string(cluster, "properties.currentKubernetesVersion");
    self->fleet->kind = &azure_control_plane_kind;
    tree_set_string(self->fleet->spec, "resourceGroupName", self->at.group);
    tree_set_string(self->fleet->spec, "location", tree_string(cluster, "location"));
    tree_set(self->fleet->spec, "version", version != NULL ? json_sprintf("v%s", version) : NULL);

    azure_target any = azure_import_target(self, "any");
    tree_each(each, agent_pool_list(self->ctx, &any)) {
        const char *name = tree_string(each, "name");
        if (name != NULL && import_wants(self->request, name))
            describe(self, name);
    }
    return result_settled();
}
