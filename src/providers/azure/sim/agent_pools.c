#include <string.h>

#include "base/yaml.h"
#include "providers/azure/sim/state.h"

#define POOL_TYPE "Microsoft.ContainerService/managedClusters/agentPools"
#define SPOT_LABEL "kubernetes.azure.com/scalesetpriority"
#define SPOT_TAINT SPOT_LABEL "=spot:NoSchedule"
#define USUAL_VERSION "1.33.0"

enum {
    SCALE_SECONDS = 60,
    UPGRADE_SECONDS = 180,
    LARGEST_POOL = 1000,
    USUAL_DISK_GB = 128,
};

static const char *node_group(sim_call *call)
{
    return arena_printf(call->memory, "MC_%s_%s_anywhere", call->group, call->member);
}

static const char *cluster_key(sim_call *call)
{
    const char *key =
        arena_printf(call->memory, "/%s/%s/%s", call->subscription, call->group, call->member);
    return sim_lower(call->memory, key);
}

static const char *cluster_version(sim_call *call)
{
    return tree_string(json_object_get(call->cloud->clusters, cluster_key(call)),
                       "kubernetesVersion");
}

static bool require_cluster(sim_call *call)
{
    return !g_str_equal(call->member, "missing") ||
           sim_refuse(call, 404, "ResourceNotFound", "There is no such AKS cluster.");
}

void sim_get_aks_cluster(sim_call *call)
{
    if (require_cluster(call))
        sim_reply(call, 200,
                  json_pack("{ss ss ss ss s{ss ss* ss* ss}}", "id", call->path, "name",
                            call->member, "type", "Microsoft.ContainerService/ManagedClusters",
                            "location", "anywhere", "properties", "provisioningState", "Succeeded",
                            "kubernetesVersion", cluster_version(call), "currentKubernetesVersion",
                            cluster_version(call), "nodeResourceGroup", node_group(call)));
}

void sim_list_aks_credentials(sim_call *call)
{
    if (!require_cluster(call))
        return;
    world_api_server server = world_get_api_server(call->cloud->shared);
    json_t *user = strstr(call->member, "local") != NULL
                       ? json_pack("{ss}", "token", AKS_TOKEN)
                       : json_pack("{s{ss s[sss]}}", "exec", "command", "kubelogin", "args",
                                   "get-token", "--server-id", AKS_AUDIENCE);
    json_auto_t *file =
        json_pack("{ss s[{ss s{ss ss}}] s[{ss s{ss ss}}] s[{ss so}]}", "current-context",
                  call->member, "clusters", "name", call->member, "cluster", "server", server.url,
                  "certificate-authority-data", server.ca_data, "contexts", "name", call->member,
                  "context", "cluster", call->member, "user", "clusterUser", "users", "name",
                  "clusterUser", "user", user);
    g_autofree char *text = yaml_dump(file);
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    sim_reply(call, 200,
              json_pack("{s[{ss ss}]}", "kubeconfigs", "name", "clusterUser", "value", encoded));
}

bool sim_aks_authenticates(G_GNUC_UNUSED void *cloud, const char *token)
{
    return g_str_equal(token, AKS_TOKEN);
}

void sim_write_aks_cluster(sim_call *call)
{
    json_t *properties = tree_get(call->body, "properties");
    json_object_set(call->cloud->clusters, cluster_key(call), properties);
    world_save(call->cloud->shared,
               arena_printf(call->memory, "azure/cluster%s", cluster_key(call)), properties);
    sim_get_aks_cluster(call);
}

static bool require_pool(sim_call *call)
{
    return call->fleet != NULL ||
           sim_refuse(call, 404, "NotFound", "There is no pool named %s.", call->name);
}

void sim_abort_pool(sim_call *call)
{
    if (!require_pool(call))
        return;
    sim_operations_cancel(call);
    tree_set_string(sim_fleet_resource(call->fleet), STATE, "Canceled");
    sim_fleet_save(call->cloud, call->fleet);
    sim_reply(call, 204, NULL);
}

void sim_get_pool(sim_call *call)
{
    if (require_pool(call))
        sim_reply(call, 200, json_incref(sim_fleet_resource(call->fleet)));
}

static json_t *pools_of_cluster(sim_call *call)
{
    g_autofree char *pools = call->id != NULL ? g_path_get_dirname(call->id) : g_strdup(call->path);
    return sim_fleets_below(call->cloud, pools);
}

void sim_list_pools(sim_call *call)
{
    if (require_cluster(call))
        sim_reply_list(call, pools_of_cluster(call));
}

void sim_list_pool_machines(sim_call *call)
{
    if (!require_pool(call))
        return;
    json_t *machines = json_array();
    tree_each_member(id, instance, sim_fleet_instances(call->fleet)) {
        const char *name = tree_string(instance, "node");
        json_array_append_new(machines,
                              json_pack("{ss++ ss ss s{ss}}", "id", call->path, "/", name, "name",
                                        name, "type", POOL_TYPE "/machines", "properties",
                                        "resourceId", tree_string(instance, "resourceID")));
    }
    sim_reply_list(call, machines);
}

static const char *latest_image(const sim_call *call, const json_t *pool)
{
    return arena_printf(call->memory, "AKS%s-202601.%02d.0",
                        nonempty_or(tree_string(pool, "osSKU"), "Ubuntu"),
                        1 + call->cloud->faults.node_image_releases);
}

void sim_get_upgrade_profile(sim_call *call)
{
    const json_t *pool = tree_get(sim_fleet_resource(call->fleet), "properties");
    if (require_pool(call))
        sim_reply(call, 200,
                  json_pack("{ss ss ss s{sO* sO* ss}}", "id", call->path, "name", "default", "type",
                            POOL_TYPE "/upgradeProfiles", "properties", "kubernetesVersion",
                            tree_get(pool, "currentOrchestratorVersion"), "osType",
                            tree_get(pool, "osType"), "latestNodeImageVersion",
                            latest_image(call, pool)));
}

static bool may_stop_being_system(sim_call *call)
{
    const json_t *own = sim_fleet_resource(call->fleet);
    if (!tree_is(own, "properties.mode", "System"))
        return true;
    tree_each(pool, arena_tree(call->memory, pools_of_cluster(call))) {
        if (pool != own && tree_is(pool, "properties.mode", "System") &&
            !tree_is(pool, STATE, "Deleting"))
            return true;
    }
    return sim_refuse(call, 400, "OperationNotAllowed", "A cluster needs one System pool.");
}

static bool is_idle(sim_call *call)
{
    const json_t *pool = sim_fleet_resource(call->fleet);
    return pool == NULL || tree_is(pool, STATE, "Succeeded") || tree_is(pool, STATE, "Failed") ||
           tree_is(pool, STATE, "Canceled") ||
           sim_refuse(call, 409, "OperationNotAllowed", "Another operation is in progress.");
}

static json_t *usual_properties(void)
{
    return json_pack("{si ss ss si ss sb ss s{ss} ss sb ss sb sb ss ss s{} sb}", "count", 1,
                     "osDiskType", "Managed", "kubeletDiskType", "OS", "maxPods", 110, "type",
                     "VirtualMachineScaleSets", "enableAutoScaling", false, "scaleDownMode",
                     "Delete", "powerState", "code", "Running", "orchestratorVersion",
                     USUAL_VERSION, "enableNodePublicIP", false, "mode", "User",
                     "enableEncryptionAtHost", false, "enableUltraSSD", false, "osType", "Linux",
                     "osSKU", "Ubuntu", "upgradeSettings", "enableFIPS", false);
}

static void mark_as_spot(json_t *pool)
{
    json_object_set_new(tree_ensure_object(pool, "nodeLabels"), SPOT_LABEL, json_string("spot"));
    if (!tree_contains(tree_get(pool, "nodeTaints"), SPOT_TAINT))
        json_array_append_new(tree_ensure_array(pool, "nodeTaints"), json_string(SPOT_TAINT));
    tree_set_string(pool, "scaleSetEvictionPolicy", "Delete");
}

/* A PUT keeps what it leaves out, and a GET omits what is empty or the default. */
static json_t *merged(sim_call *call, const json_t *before)
{
    static const char *const collections[] = {"nodeLabels", "nodeTaints", "tags",
                                              "availabilityZones"};
    const json_t *given = tree_get(call->body, "properties");
    json_t *pool = arena_tree(call->memory, before ? tree_copy(before) : usual_properties());
    tree_each_member(key, value, given) {
        if (!json_is_null(value) && !g_str_equal(key, "currentOrchestratorVersion"))
            json_object_set_new(pool, key, tree_copy(value));
    }
    if (tree_is(pool, "scaleSetPriority", "Spot"))
        mark_as_spot(pool);
    else
        tree_set(pool, "scaleSetPriority", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(collections); i++) {
        const json_t *items = tree_get(pool, collections[i]);
        if (json_object_size(items) + json_array_size(items) == 0)
            tree_set(pool, collections[i], NULL);
    }
    if (tree_int(pool, "osDiskSizeGB", 0) == 0)
        tree_set(pool, "osDiskSizeGB", json_integer(USUAL_DISK_GB));
    if (!tree_bool(pool, "enableAutoScaling")) {
        tree_set(pool, "minCount", NULL);
        tree_set(pool, "maxCount", NULL);
    }
    return pool;
}

static bool fits_cluster(sim_call *call, const json_t *pool)
{
    const char *limit = cluster_version(call);
    if (limit != NULL && strverscmp(tree_string(pool, "orchestratorVersion"), limit) > 0)
        return sim_refuse(call, 400, "NodePoolMcVersionIncompatible",
                          "A pool cannot be above its control plane, which runs %s.", limit);
    tree_each(other, arena_tree(call->memory, pools_of_cluster(call))) {
        if ((tree_get(other, "properties.podSubnetID") == NULL) !=
            (tree_get(pool, "podSubnetID") == NULL))
            return sim_refuse(call, 400, "InvalidParameter",
                              "All of a cluster's pools have a podSubnetID, or none.");
    }
    return true;
}

/* Unlike Compute, AKS refuses a property that it does not know. */
static bool has_known_properties(sim_call *call)
{
    static const char *const known[] = {"availabilityZones",
                                        "capacityReservationGroupID",
                                        "count",
                                        "creationData",
                                        "currentOrchestratorVersion",
                                        "eTag",
                                        "enableAutoScaling",
                                        "enableCustomCATrust",
                                        "enableEncryptionAtHost",
                                        "enableFIPS",
                                        "enableNodePublicIP",
                                        "enableUltraSSD",
                                        "gatewayProfile",
                                        "gpuInstanceProfile",
                                        "gpuProfile",
                                        "hostGroupID",
                                        "kubeletConfig",
                                        "kubeletDiskType",
                                        "linuxOSConfig",
                                        "localDNSProfile",
                                        "maxCount",
                                        "maxPods",
                                        "messageOfTheDay",
                                        "minCount",
                                        "mode",
                                        "networkProfile",
                                        "nodeImageVersion",
                                        "nodeLabels",
                                        "nodePublicIPPrefixID",
                                        "nodeTaints",
                                        "orchestratorVersion",
                                        "osDiskSizeGB",
                                        "osDiskType",
                                        "osSKU",
                                        "osType",
                                        "podIPAllocationMode",
                                        "podSubnetID",
                                        "powerState",
                                        "provisioningState",
                                        "proximityPlacementGroupID",
                                        "scaleDownMode",
                                        "scaleSetEvictionPolicy",
                                        "scaleSetPriority",
                                        "securityProfile",
                                        "spotMaxPrice",
                                        "status",
                                        "tags",
                                        "type",
                                        "upgradeSettings",
                                        "vmSize",
                                        "vnetSubnetID",
                                        "windowsProfile",
                                        "workloadRuntime",
                                        NULL};
    tree_each_member(key, value, tree_get(call->body, "properties")) {
        if (!g_strv_contains(known, key))
            return sim_refuse(call, 400, "UnmarshalError", "unknown field \"%s\"", key);
    }
    return true;
}

static bool is_valid(sim_call *call, const json_t *before, const json_t *pool)
{
    static const char *const fixed[] = {
        "vmSize",       "osDiskSizeGB",     "osType",       "osDiskType",
        "maxPods",      "scaleSetPriority", "vnetSubnetID", "availabilityZones",
        "spotMaxPrice", "podSubnetID",      "enableFIPS",   "enableEncryptionAtHost"};
    bool is_system = tree_is(pool, "mode", "System");
    gint64 count = tree_int(pool, "count", -1);
    const char *size = tree_string(pool, "vmSize"),
               *version = tree_string(pool, "orchestratorVersion");
    if (size == NULL || g_ascii_strncasecmp(size, "Standard_", strlen("Standard_")) != 0)
        return sim_refuse(call, 400, "InvalidParameter", "vmSize is missing or not valid.");
    if (count < is_system || count > LARGEST_POOL || version == NULL || !g_ascii_isdigit(*version))
        return sim_refuse(call, 400, "InvalidParameter",
                          "count or orchestratorVersion is not valid.");
    if (before == NULL)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++) {
        if (!tree_equal(tree_get(before, fixed[i]), tree_get(pool, fixed[i])))
            return sim_refuse(call, 400, "PropertyChangeNotAllowed", "%s cannot be changed.",
                              fixed[i]);
    }
    if (strverscmp(version, tree_string(before, "orchestratorVersion")) < 0)
        return sim_refuse(call, 400, "OperationNotAllowed", "A pool cannot be downgraded.");
    if (!tree_is(before, "orchestratorVersion", version) && tree_int(before, "count", 0) != count)
        return sim_refuse(call, 400, "OperationNotAllowed",
                          "A pool cannot be scaled and upgraded at once.");
    return is_system || may_stop_being_system(call);
}

static void create_pool(sim_call *call)
{
    call->fleet = sim_fleet_new(call, POOL_TYPE);
    tree_set_string(call->fleet, "group", node_group(call));
    tree_set(call->fleet, "set",
             json_sprintf("aks-%s-%08u-vmss", call->name, g_str_hash(call->id) % 100000000));
}

static const char *state_during(const json_t *before, const json_t *pool)
{
    if (before == NULL)
        return "Creating";
    if (!tree_is(before, "currentOrchestratorVersion", tree_string(pool, "orchestratorVersion")) ||
        !tree_is(before, "osSKU", tree_string(pool, "osSKU")))
        return "Upgrading";
    return tree_int(before, "count", 0) != tree_int(pool, "count", 0) ? "Scaling" : "Updating";
}

/* An upgrade that fails is resumed by the next write. */
static void start_operation(sim_call *call, json_t *pool, const char *state, bool upgrades)
{
    tree_set(call->fleet, "upgrading", json_boolean(upgrades));
    tree_set_string(pool, "provisioningState", state);
    tree_set(sim_fleet_resource(call->fleet), "properties", json_incref(pool));
    sim_fleet_touch(call->fleet);

    json_t *operation =
        sim_operation_start(call, upgrades ? UPGRADE_SECONDS : SCALE_SECONDS, false);
    tree_each_member(id, instance, sim_fleet_instances(call->fleet)) {
        if (upgrades || tree_is(instance, "state", "Failed"))
            sim_fleet_doom(call->cloud, call->fleet, operation, instance);
    }
    sim_fleet_resize(call->cloud, call->fleet, operation, tree_int(pool, "count", 0));
    sim_fleet_save(call->cloud, call->fleet);
}

void sim_write_pool(sim_call *call)
{
    const json_t *before = tree_get(sim_fleet_resource(call->fleet), "properties");
    if (before != NULL && call->cloud->faults.ignores_tags)
        tree_set(call->body, "properties.tags", NULL);
    json_t *pool = merged(call, before);
    if (!require_cluster(call) || !sim_preconditions_hold(call, tree_string(before, "eTag")) ||
        !is_idle(call) || !has_known_properties(call) || !is_valid(call, before, pool) ||
        !fits_cluster(call, pool) ||
        !sim_references_allow(call, call->body, tree_int(pool, "count", 0)) ||
        !sim_quota_allows(call, tree_string(pool, "vmSize"), tree_int(pool, "count", 0)) ||
        !sim_spend(call, "/PutAgentPool", call->id, 1))
        return;

    const char *state =
        tree_bool(call->fleet, "upgrading") ? "Upgrading" : state_during(before, pool);
    bool is_new = before == NULL, upgrades = g_str_equal(state, "Upgrading");
    if (is_new) {
        create_pool(call);
        tree_set_string(pool, "currentOrchestratorVersion",
                        tree_string(pool, "orchestratorVersion"));
    }
    if (is_new || upgrades)
        tree_set_string(pool, "nodeImageVersion", latest_image(call, pool));
    start_operation(call, pool, state, upgrades);
    sim_reply(call, is_new ? 201 : 200, json_incref(sim_fleet_resource(call->fleet)));
}

/* Nodes that have the newest image already are left alone. */
void sim_upgrade_pool_image(sim_call *call)
{
    if (!require_pool(call) || !is_idle(call))
        return;
    json_t *pool =
        arena_tree(call->memory, tree_copy(tree_get(call->fleet, "resource.properties")));
    bool is_outdated = !tree_is(pool, "nodeImageVersion", latest_image(call, pool));
    tree_set_string(pool, "nodeImageVersion", latest_image(call, pool));
    start_operation(call, pool, "UpgradingNodeImageVersion",
                    is_outdated || tree_bool(call->fleet, "upgrading"));
    sim_reply(call, 202, json_incref(sim_fleet_resource(call->fleet)));
}

void sim_delete_pool(sim_call *call)
{
    json_t *pool = sim_fleet_resource(call->fleet);
    if (pool == NULL) {
        sim_reply(call, 204, NULL);
    } else if (tree_is(pool, STATE, "Deleting") || (is_idle(call) && may_stop_being_system(call))) {
        tree_set_string(pool, STATE, "Deleting");
        sim_operation_start(call, SCALE_SECONDS, true);
        sim_fleet_save(call->cloud, call->fleet);
        sim_reply(call, 202, NULL);
    }
}
