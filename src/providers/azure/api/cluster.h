/* What a pool needs to know of its cluster, from either of the two kinds that describe one. */
#pragma once
#include "api/meta.h"
#include "providers/azure/api/kinds.h"

typedef struct {
    object_meta meta;
    const char *subscription, *environment, *location;
    const char *identity_name, *identity_namespace;
    const char *group;
    json_t *tags;
    const char *network, *network_group;

    /* AzureCluster */
    json_t *subnets, *address_ranges, *config_overrides, *outbound;
    const char *balancer, *backend_pool;

    /* AzureManagedControlPlane */
    const char *node_group;
    const char *subnet;
    const char *version, *auto_upgrade_version;
    bool initialized;
} azure_cluster;

/* The network of a cluster's instances. A name that the cluster's object leaves out gets
 * upstream's default. */
typedef struct {
    const char *group; /* The resource group of scale sets. */
    const char *name, *network_group;
    const char *only_subnet; /* NULL if there are several for nodes. */
    const char *first_subnet, *security_group, *route_table;
    const char *balancer, *backend_pool; /* NULL without an outbound load balancer. */
    bool balancer_is_unnamed, has_ipv6;
} azure_network;

azure_network azure_cluster_network(arena *memory, const azure_cluster *cluster);
const char *azure_cluster_group(const azure_cluster *cluster);

typedef struct {
    const char *type, *tenant, *client;
    const char *secret_name, *secret_namespace;
    const char *certificate_path;
} azure_login;

typedef struct {
    object_meta meta;
    azure_login login;
    json_t *allowed_namespaces;
} azure_identity;

/* Where the resource of a pool or a machine is, and which identity reaches it. It is kept in an
 * annotation, so that the pool can be deleted after its cluster's objects, and is never created
 * again in another place. */
typedef struct {
    const char *environment, *subscription, *group, *name;
    const char *cluster;     /* The Cluster's name. */
    const char *aks_cluster; /* NULL unless it is an AKS pool. */
    bool flexible, is_vm;
    const char *store; /* The store identity that the resource is tagged with. */
    bool claimed;      /* The pool has taken over a resource that does not have that tag yet. */
    const char *identity_name, *identity_namespace;
    azure_login login; /* Set only if the identity and its Secret are in the pool's namespace. */
} azure_placement;

/* False if `text`, which may be NULL, is not a whole placement. */
bool azure_placement_parse(arena *memory, const char *text, azure_placement *placement);
void azure_placement_record(object_meta *pool, const azure_placement *placement);
