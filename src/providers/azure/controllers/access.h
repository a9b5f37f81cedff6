/* Where the resource of a pool or a machine is, and in which account. */
#pragma once
#include "controllers/pool/driver.h"
#include "providers/azure/client/target.h"

/* The Cluster's AzureCluster or AzureManagedControlPlane. Settled once it is found. */
reconcile_result azure_cluster_of(reconcile_context *ctx, cluster_view cluster,
                                  const azure_cluster **found);

/* The same, or NULL, for a Cluster that is known to refer to one. */
const azure_cluster *azure_described_by(reconcile_context *ctx, cluster_view cluster);

/* Completes `wanted`, which has the resource's group and name, from the cluster. Fails if the
 * pool has a resource somewhere else already. Settled once `target` is filled. */
reconcile_result azure_locate(reconcile_context *ctx, const object_meta *obj,
                              const azure_cluster *cluster, azure_placement wanted,
                              azure_target *target);

/* Fills `target` from a recorded placement and account, without the cluster's objects. */
reconcile_result azure_return_to(reconcile_context *ctx, const object_meta *obj,
                                 const char *placement, const char *account, azure_target *target);

/* Fills `target` from the pool's annotations. `obj` is the object being reconciled; while it is
 * being deleted, a recorded login replaces an identity that is gone. */
reconcile_result azure_return_to_pool(reconcile_context *ctx, const object_meta *obj,
                                      const object_meta *pool, azure_target *target);

/* "azure/CLOUD/SUBSCRIPTION/TENANT", as a Cluster records it. */
const char *azure_account_name(reconcile_context *ctx, const azure_placement *at,
                               const char *tenant);

void azure_report(reconcile_context *ctx, object_meta *obj, condition wanted);
