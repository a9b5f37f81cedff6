/* Who owns a single virtual machine, and the strays: virtual machines that carry drover's tags but
 * have no object, as after restoring an old state. */
#pragma once
#include "providers/azure/client/virtual_machine.h"
#include "providers/azure/controllers/ownership.h"

/* "NAMESPACE/NAME" of its deployment, its set or its lone Machine. A pool's instances lack it. */
#define TAG_GROUP "drover-group"

/* Settled if an object in the reconciled object's namespace may take over the target, which has
 * these tags and no object yet. A target of another store needs an `adopter` with drover/adopt, or
 * NULL if that has been checked already. */
reconcile_result vm_admit(reconcile_context *ctx, const azure_target *target, const json_t *tags,
                          const object_meta *adopter);

/* The AzureMachines that have a virtual machine of that name, or are about to. */
summary_list azure_machines_naming(reconcile_context *ctx, const char *name);

/* Each returns an array of names, out of `all`, which is from virtual_machine_list. The first finds
 * the strays of any store, of one group or with NULL of the whole cluster. The second finds those
 * that Cluster API's own provider made for a deployment. */
json_t *vm_strays_find(reconcile_context *ctx, const azure_target *target, const json_t *all,
                       const char *group);
json_t *vm_strays_find_upstream(reconcile_context *ctx, const azure_target *target,
                                const json_t *all, const char *deployment);

/* adoption_check_nodes, for all virtual machines of the group, adopted or not. */
reconcile_result vm_strays_check_nodes(reconcile_context *ctx, const azure_target *target,
                                       const json_t *all, const char *group);

/* A sentence that counts them and names the first few. */
const char *vm_strays_describe(reconcile_context *ctx, const azure_target *target,
                               const json_t *names);

/* See cloud_account.remove_strays. */
reconcile_result vm_strays_remove(reconcile_context *ctx, cluster_view cluster,
                                  const char *deployment);
