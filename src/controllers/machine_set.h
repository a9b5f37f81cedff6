/* What the parts of the MachineSet reconciler share. */
#pragma once
#include "api/core/machine_set.h"
#include "controllers/machine_counts.h"
#include "controllers/rolling_update.h"

/* The labels that a set's Machines, and their provider objects, get from it. */
json_t *labels_from_set(reconcile_context *ctx, const char *set_name,
                        const machine_set_indexed_fields *set);

static inline int machine_set_replicas(const machine_set *set)
{
    return set->meta.deleting ? 0 : MAX(int_or(set->spec.replicas, 1), 0);
}

static inline rollout_delete_order delete_order_named(const char *name)
{
    if (g_strcmp0(name, "Oldest") == 0)
        return DELETE_OLDEST;
    return g_strcmp0(name, "Newest") == 0 ? DELETE_NEWEST : DELETE_ANY;
}

/* The fields of a template that replace machines, as one text. */
const char *template_description(reconcile_context *ctx, const machine_spec *spec);

/* A set as a group of one revision, which replaces nothing. Its members are `machines`, in that
 * order. Its deployment uses this too, to learn which machines the set will remove. */
rollout_input machine_set_as_group(reconcile_context *ctx, const machine_set *set,
                                   cluster_view cluster, summary_list machines);

/* Marks as broken the members that a health check has handed to the set, and that may go now. */
void machine_set_choose_repairs(reconcile_context *ctx, const machine_set *set,
                                cluster_view cluster, const rollout_input *group);

/* Whether its deployment is to replace all of its Machines. */
bool machine_set_is_superseded(reconcile_context *ctx, const machine_set *set);

/* Adds to `group` what the set must know of its deployment's rollout. */
void machine_set_join_rollout(reconcile_context *ctx, const machine_set *set, rollout_input *group);
