/* What the files of the scale-set driver share in one reconcile of an AzureMachinePool. */
#pragma once
#include "providers/azure/client/scale_set_model.h"
#include "providers/azure/controllers/ownership.h"
#include "providers/azure/controllers/roles.h"
#include "providers/azure/controllers/vm_settings.h"

/* The revision that a set gives new instances. */
#define TAG_MODEL "drover-model"
/* Instances created before this time were made from an earlier model. */
#define TAG_MODEL_SINCE "drover-model-since"
#define REVISION_UNKNOWN "unknown"

typedef struct {
    reconcile_context *ctx;
    pool_scope *pool;
    azure_machine_pool *obj;
    const azure_cluster *cluster;
    azure_target target;
    scale_set set;
    azure_work work;
    vm_settings settings; /* Unless the pool is being deleted. */

    pool_revision wanted; /* What the spec asks for. It has an id if `resolved` is settled. */
    reconcile_result resolved;
    optional_int other_images; /* From scale_set_count_other_images, once that is needed. */
    bool is_enrolling;         /* Some instance's object does not record its revision yet. */
    bool is_changing;          /* The scale set should be read more often. */
} scale_set_scope;

/* desired_model.c */

/* Sets `wanted` and `resolved`, and the revision of the group. */
void scale_set_resolve(scale_set_scope *s);

/* Lists what managing the set, which exists, would change beside its tags. */
reconcile_result scale_set_list_changes(scale_set_scope *s, json_t *changes);

/* Settled once `model` is filled. Only one `for_writing` is checked against the size. */
reconcile_result scale_set_model_of(scale_set_scope *s, const pool_revision *revision,
                                    bool for_writing, json_t **model);

/* preflight_description.c */
json_t *scale_set_describe_launch(scale_set_scope *s);

/* scale_set_write.c: the driver's `ensure`. */
reconcile_result scale_set_ensure(pool_scope *self, const pool_revision *revision, int capacity);
