/* What the files of the scale-set driver share in one reconcile of an AzureMachinePool. */
#pragma once
#include "providers/azure/client/scale_set_model.h"
#include "providers/azure/controllers/ownership.h"

/* The revision that a set gives new instances. */
#define TAG_MODEL "drover-model"
#define REVISION_UNKNOWN "unknown"

typedef struct {
    reconcile_context *ctx;
    pool_scope *pool;
    azure_machine_pool *obj;
    const azure_cluster *cluster;
    azure_target target;
    scale_set set;
    azure_work work;

    pool_revision wanted; /* What the spec asks for. It has an id if `resolved` is settled. */
    reconcile_result resolved;
    bool is_enrolling; /* Some instance's object does not record its revision yet. */
    bool is_changing;  /* The scale set should be read more often. */
} scale_set_scope;

/* desired_model.c */

/* Sets `wanted` and `resolved`, and the revision of the group. */
void scale_set_resolve(scale_set_scope *s);

/* Lists what managing the set, which exists, would change beside its tags. */
reconcile_result scale_set_list_changes(scale_set_scope *s, json_t *changes);

/* Settled once `model` is filled. Only one `for_writing` is checked against the size. */
reconcile_result scale_set_model_of(scale_set_scope *s, const pool_revision *revision,
                                    bool for_writing, json_t **model);

void scale_set_write_cloud_config(scale_set_scope *s);

/* roles.c: gives the set's identity its role, and removes assignments that are no longer needed. */
reconcile_result scale_set_sync_roles(scale_set_scope *s, const azure_machine_pool *spec);

/* scale_set_write.c: the driver's `ensure`. */
reconcile_result scale_set_ensure(pool_scope *self, const pool_revision *revision, int capacity);

/* The tag by which a cluster's resources are known. */
static inline const char *owned_tag(const scale_set_scope *s)
{
    return arena_printf(ctx_arena(s->ctx), "sigs.k8s.io_cluster-api-provider-azure_cluster_%s",
                        s->target.at.cluster);
}
