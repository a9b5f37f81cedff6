#include "providers/azure/api/cluster.h"

#include <string.h>

#define FIELDS_OF_BOTH                                                          \
    FIELD(azure_cluster, subscription, "spec.subscriptionID"),                  \
        FIELD(azure_cluster, environment, "spec.azureEnvironment"),             \
        FIELD(azure_cluster, location, "spec.location"),                        \
        FIELD(azure_cluster, identity_name, "spec.identityRef.name"),           \
        FIELD(azure_cluster, identity_namespace, "spec.identityRef.namespace"), \
        FIELD(azure_cluster, tags, "spec.additionalTags")

static const record_field cluster_fields[] = {
    FIELDS_OF_BOTH,
    FIELD(azure_cluster, group, "spec.resourceGroup"),
    FIELD(azure_cluster, network, "spec.networkSpec.vnet.name"),
    FIELD(azure_cluster, network_group, "spec.networkSpec.vnet.resourceGroup"),
    FIELD(azure_cluster, address_ranges, "spec.networkSpec.vnet.cidrBlocks"),
    FIELD(azure_cluster, config_overrides, "spec.cloudProviderConfigOverrides"),
    FIELD(azure_cluster, subnets, "spec.networkSpec.subnets"),
    FIELD(azure_cluster, outbound, "spec.networkSpec.nodeOutboundLB"),
    FIELD(azure_cluster, balancer, "spec.networkSpec.nodeOutboundLB.name"),
    FIELD(azure_cluster, backend_pool, "spec.networkSpec.nodeOutboundLB.backendPool.name"),
};

static const record_field control_plane_fields[] = {
    FIELDS_OF_BOTH,
    FIELD(azure_cluster, group, "spec.resourceGroupName"),
    FIELD(azure_cluster, network, "spec.virtualNetwork.name"),
    FIELD(azure_cluster, network_group, "spec.virtualNetwork.resourceGroup"),
    FIELD(azure_cluster, subnet, "spec.virtualNetwork.subnet.name"),
    FIELD(azure_cluster, node_group, "spec.nodeResourceGroupName"),
    FIELD(azure_cluster, version, "spec.version"),
    FIELD(azure_cluster, auto_upgrade_version, "status.autoUpgradeVersion"),
    FIELD(azure_cluster, initialized, "status.initialized"),
};

static const record_field login_fields[] = {
    FIELD(azure_login, type, "type"),
    FIELD(azure_login, tenant, "tenantID"),
    FIELD(azure_login, client, "clientID"),
    FIELD(azure_login, secret_name, "clientSecret.name"),
    FIELD(azure_login, secret_namespace, "clientSecret.namespace"),
    FIELD(azure_login, certificate_path, "certPath"),
};
static const record_type azure_login_record = RECORD_TYPE(azure_login, login_fields);

static const record_field identity_fields[] = {
    NESTED(azure_identity, login, "spec", &azure_login_record),
    FIELD(azure_identity, allowed_namespaces, "spec.allowedNamespaces"),
};

const api_kind azure_cluster_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureCluster",
    "azureclusters",
    .record = &(const record_type)RECORD_TYPE(azure_cluster, cluster_fields),
};

const api_kind azure_control_plane_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureManagedControlPlane",
    "azuremanagedcontrolplanes",
    .short_names = {"amcp"},
    .record = &(const record_type)RECORD_TYPE(azure_cluster, control_plane_fields),
};

const api_kind azure_identity_kind = {
    INFRASTRUCTURE_GROUP,
    "AzureClusterIdentity",
    "azureclusteridentities",
    .record = &(const record_type)RECORD_TYPE(azure_identity, identity_fields),
};

const char *azure_cluster_group(const azure_cluster *cluster)
{
    return nonempty_or(cluster->group, cluster->meta.name);
}

static azure_network network_of_aks(arena *memory, const azure_cluster *cluster)
{
    const char *name = cluster->meta.name, *group = azure_cluster_group(cluster);
    const char *subnet = nonempty_or(cluster->subnet, name);
    return (azure_network){
        .group = nonempty_or(cluster->node_group, arena_printf(memory, "MC_%s_%s_%s", group, name,
                                                               nonempty_or(cluster->location, ""))),
        .name = nonempty_or(cluster->network, name),
        .network_group = nonempty_or(cluster->network_group, group),
        .only_subnet = subnet,
        .first_subnet = subnet,
        .balancer = "kubernetes",
        .backend_pool = "aksOutboundBackendPool",
    };
}

static void choose_subnet(arena *memory, const azure_cluster *cluster, azure_network *network)
{
    const json_t *first = NULL;
    size_t count = 0;
    tree_each(subnet, cluster->subnets) {
        bool is_for_nodes = tree_is(subnet, "role", "node") || tree_is(subnet, "role", "cluster");
        if (is_for_nodes && count++ == 0)
            first = subnet;
    }
    const char *name = cluster->meta.name;
    network->first_subnet =
        nonempty_or(tree_string(first, "name"), arena_printf(memory, "%s-node-subnet", name));
    network->only_subnet = count <= 1 ? network->first_subnet : NULL;
    network->security_group = nonempty_or(tree_string(first, "securityGroup.name"),
                                          arena_printf(memory, "%s-node-nsg", name));
    network->route_table = nonempty_or(tree_string(first, "routeTable.name"),
                                       arena_printf(memory, "%s-node-routetable", name));
}

azure_network azure_cluster_network(arena *memory, const azure_cluster *cluster)
{
    if (cluster->meta.kind == &azure_control_plane_kind)
        return network_of_aks(memory, cluster);
    azure_network network = {
        .group = azure_cluster_group(cluster),
        .name = nonempty_or(cluster->network, arena_printf(memory, "%s-vnet", cluster->meta.name)),
        .network_group = nonempty_or(cluster->network_group, azure_cluster_group(cluster)),
        .balancer =
            cluster->outbound != NULL ? nonempty_or(cluster->balancer, cluster->meta.name) : NULL,
        .balancer_is_unnamed = !is_nonempty(cluster->balancer),
    };
    if (network.balancer != NULL)
        network.backend_pool =
            nonempty_or(cluster->backend_pool,
                        arena_printf(memory, "%s-outboundBackendPool", network.balancer));
    tree_each(range, cluster->address_ranges)
        network.has_ipv6 |= strchr(nonempty_or(json_string_value(range), ""), ':') != NULL;
    choose_subnet(memory, cluster, &network);
    return network;
}

static const record_field placement_fields[] = {
    FIELD(azure_placement, environment, "environment"),
    FIELD(azure_placement, subscription, "subscription"),
    FIELD(azure_placement, group, "group"),
    FIELD(azure_placement, name, "name"),
    FIELD(azure_placement, cluster, "cluster"),
    FIELD(azure_placement, aks_cluster, "aksCluster"),
    FIELD(azure_placement, flexible, "flexible"),
    FIELD(azure_placement, is_vm, "vm"),
    FIELD(azure_placement, store, "store"),
    FIELD(azure_placement, claimed, "claimed"),
    FIELD(azure_placement, identity_name, "identity.name"),
    FIELD(azure_placement, identity_namespace, "identity.namespace"),
    NESTED(azure_placement, login, "login", &azure_login_record),
};
static const record_type placement_record = RECORD_TYPE(azure_placement, placement_fields);

bool azure_placement_parse(arena *memory, const char *text, azure_placement *placement)
{
    azure_placement found;
    record_read(&placement_record,
                text != NULL ? arena_tree(memory, tree_parse(text, strlen(text), NULL)) : NULL,
                &found);
    if (!found.subscription || !found.group || !found.name || !found.cluster || !found.store)
        return false;
    *placement = found;
    return true;
}

void azure_placement_record(object_meta *pool, const azure_placement *placement)
{
    json_auto_t *tree = record_to_tree(&placement_record, placement);
    g_autofree char *text = tree_dump_sorted(tree);
    meta_set_annotation(pool, ANNOTATION_AZURE_PLACEMENT, text);
}
