/* What a provider tells the core of the cloud account in which a Cluster's machines run. */
#pragma once
#include "controllers/common.h"

/* Each function is called in the Cluster's reconcile. */
struct cloud_account {
    /* Whether the Cluster refers to one of this provider's cluster objects. */
    bool (*serves)(const cluster_indexed_fields *cluster);

    /* Settled once `account` names what the Cluster's credentials reach now, in words for people,
     * such as "cloud/account/region"; or is NULL, as the Cluster has nothing of this provider's. A
     * failed read must leave the reconcile's reads complete. */
    reconcile_result (*identify)(reconcile_context *ctx, cluster_view cluster,
                                 const char **account);

    /* For a Cluster that has recorded no account. Settled if its objects record no cloud resource,
     * or if one that they record is found. Failed if they record some and none is found. */
    reconcile_result (*finds_fleet)(reconcile_context *ctx, cluster_view cluster);

    /* Optional, for a Cluster that has recorded no workload cluster, and whose recorded Nodes are
     * all gone. Appends the provider IDs that its pools have in the cloud now. */
    reconcile_result (*list_pool_instances)(reconcile_context *ctx, cluster_view cluster,
                                            json_t *provider_ids);

    /* Called in any reconcile, for a Cluster whose control plane's kind has_native_login. Settled
     * once `login` is filled. A failed call to the cloud must leave the reads complete. */
    reconcile_result (*workload_login)(reconcile_context *ctx, cluster_view cluster,
                                       workload_login *login);

    /* Adds the records of the identities and Secrets that the Cluster signs in with. */
    void (*credentials)(reconcile_context *ctx, cluster_view cluster, GPtrArray *records);

    /* Optional, and also called in a deployment's reconcile. Settled when no instance runs that has
     * this store's tags but no object. `deployment` narrows that to one deployment's, or is
     * NULL. */
    reconcile_result (*remove_strays)(reconcile_context *ctx, cluster_view cluster,
                                      const char *deployment);
};
