/* azure.json, which the cloud provider reads on a node, and the Secret that carries it there. */
#pragma once
#include "providers/azure/api/cluster.h"

typedef struct {
    const char *cloud, *tenant, *subscription, *location;
    azure_network network;
    const char *client, *client_secret; /* For nodes that have no identity of their own. */
    bool uses_managed_identity;
    const char *managed_identity;
    const json_t *overrides; /* The cluster's rate limits and back-off. */
} azure_cloud_config;

/* Puts the file into `secret` under each of the keys that bootstrap templates mount. */
void azure_cloud_config_store(const azure_cloud_config *config, object_meta *secret);
