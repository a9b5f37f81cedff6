/* Signing in to an AKS cluster's API server. */
#pragma once
#include "engine/workload.h"
#include "providers/azure/client/target.h"

/* Settled once `login` is filled for the cluster of `target`. A failure to read the cluster's
 * credentials leaves the reconcile's reads complete. */
reconcile_result aks_login(reconcile_context *ctx, const azure_target *target,
                           workload_login *login);

/* What aks_login needs of a reply to listClusterUserCredential, as a new tree. NULL if the reply
 * holds no kubeconfig. */
json_t *aks_read_credentials(const json_t *reply);
