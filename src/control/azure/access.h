/* Where a pool's resource is, who may reach it, and whose it is. */
#pragma once
#include "cloud/azure/target.h"
#include "control/pool/instance.h"

/* The AzureCluster or AzureManagedControlPlane of the pool's Cluster. Settled once it is found. */
verdict azure_cluster_of(pass *p, const pool_context *context, const azure_cluster **cluster);

/* Completes `wanted`, which has the resource's group and name, from the cluster. Fails if the
 * pool has a resource somewhere else already. Settled once `target` is filled. */
verdict azure_locate(pass *p, const object_meta *own, const azure_cluster *cluster,
                     azure_placement wanted, azure_target *target);

/* The same from a placement that was recorded, which needs none of the cluster's objects. */
verdict azure_return_to(pass *p, const object_meta *own, const char *placement,
                        azure_target *target);

/* Whether the tags of a resource say that another store, or another pool, has it. */
bool azure_is_foreign(const azure_target *target, const char *namespace, const char *pool_name,
                      const json_t *tags);

/* Settled unless it is foreign and not being adopted. Stores the finalizer and the placement,
 * before anything is made. */
verdict azure_claim(pass *p, object_meta *own, const azure_target *target, const json_t *tags,
                    const char *finalizer);

/* For a pool that goes while its instances stay: its MachinePool must not delete their Nodes. */
void azure_spare_nodes(pass *p, const pool_context *context);

/* Whether drover has ever tagged the resource as the target's store's. */
bool azure_is_stamped(const azure_target *target, const json_t *tags);

/* All the tags that the resource should have: those of other writers, `wanted`, and drover's. */
json_t *azure_tags_for(pass *p, object_meta *own, const azure_target *target, const json_t *actual,
                       const json_t *wanted);

/* Whether a failed verdict is one that somebody must act on, and so goes into a failure field. */
bool azure_needs_attention(verdict reached);

void azure_report(pass *p, object_meta *own, condition wanted);
