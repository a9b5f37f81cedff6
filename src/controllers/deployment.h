/* What the parts of the deployment reconciler share. */
#pragma once
#include "api/core/machine_deployment.h"
#include "controllers/machine_set.h"

typedef struct {
    const machine_set *set; /* NULL for one that is about to be created. */
    const char *id;         /* Its revision, as the rollout decision knows it. */
    int revision;
    int replicas; /* The size that it is to have. */
    summary_list machines;
    machine_counts counts;
    writes_under_way unseen; /* The set's own writes, which the cache may not show yet. */

    const rollout_member *members; /* Its part of the decision's input. */
    size_t member_count;
} member_set;

typedef struct {
    reconcile_context *ctx;
    machine_deployment *obj;
    cluster_view cluster;

    member_set *sets; /* Oldest first. */
    size_t count;
    member_set *target;  /* The one that is made from the deployment's template, or NULL. */
    member_set *current; /* The one that machines move to: the target, unless it is rolled back. */
    machine_counts counts;

    rollout_input input;
    rollout_decision decision; /* Its `goal` is NULL if none was taken. */
} deployment_scope;

#define each_set(member, self) \
    for (member_set * (member) = (self)->sets; (member) < (self)->sets + (self)->count; (member)++)

/* Under OnDelete, an old set does not replace the machines that it loses. */
static inline bool machine_set_may_create(const deployment_scope *self, const member_set *member)
{
    return !deployment_is_on_delete(self->obj) || self->current == NULL || member == self->current;
}

/* Whether a set is made from what its deployment asks for. */
bool machine_set_matches(reconcile_context *ctx, const summary *set, const machine_spec *wanted,
                         instant rollout_after);

/* Finds and counts the sets. Settled, unless some had to be adopted first. */
reconcile_result deployment_gather(deployment_scope *self);

/* The sets beside the target that are not being deleted, the highest revision first. */
GPtrArray *deployment_old_sets(const deployment_scope *self);

/* The id of the set that the deployment's template asks for, whether or not it exists. */
const char *deployment_target_id(const deployment_scope *self);

/* Adds the target, if its templates exist. It is created by deployment_save. */
reconcile_result deployment_add_set(deployment_scope *self);

/* Takes the rollout decision, and sizes the sets by it. */
void deployment_decide(deployment_scope *self);

/* Writes each set's size, revision, and what changes in place. */
void deployment_save(deployment_scope *self);

/* Deletes empty old sets beyond the history limit. */
void deployment_prune(const deployment_scope *self);

/* Writes the status, and returns the final result. */
reconcile_result deployment_report(deployment_scope *self, reconcile_result state);
