/* What a group's controller and its driver tell a plan. Outside a plan, ctx_observation is NULL and
 * nobody reads anything for one. All that an observation points to lasts for the reconcile. */
#pragma once
#include "engine/rehearsal.h"
#include "rollout/rollout.h"

struct machine_size {
    int cpus, memory_mib;
};

/* A setting that the cloud has otherwise than the spec. */
typedef struct {
    const char *what;                /* In words, such as "maximum size". */
    const char *in_cloud, *in_files; /* NULL for one that is absent. Never a secret. */

    /* The field of the provider's object that decides it. A difference that comes from an edit of
     * that field is no drift. NULL if many fields do, as for a launch template. */
    const char *path;
    bool updates_machines; /* Correcting it changes the running machines in place. */
} drift;

struct group_observation {
    /* Set by the controller, if it gets as far as the rollout decision. */
    const rollout_input *input;
    reconcile_result obstacle; /* Why it cannot make the machines that the spec asks for. */
    bool is_sized_externally;
    optional_int capacity; /* The cloud's. */

    /* Of a pool whose cloud replaces the nodes. Its input has only a count of members. */
    bool is_managed, upgrades;

    /* Set by a driver. */
    int batch; /* How many nodes its cloud replaces at once; 0 for all that the limits allow. */
    GPtrArray *drift;
    const char *image; /* What a look-up has found. */
    bool adopts;       /* The cloud's group exists, and is not yet this store's. */
    machine_size size_before, size_after;
    int may_replace_more; /* If any member ends: to even out zones that the cloud chooses. */
    json_t *launch;       /* For its provider's preflight: see controllers/cloud_preflight.h. */
};

/* These two do nothing outside a plan. */

/* Keeps a copy of `input`. */
void observe_input(reconcile_context *ctx, const rollout_input *input);

/* Two values that are equal are no drift. */
void observe_drift(reconcile_context *ctx, drift found);
