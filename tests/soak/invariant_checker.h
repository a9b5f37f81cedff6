/* Sees every change to the stores and the clouds, and fails the test when a guarantee is broken. */
#pragma once
#include "rollout_invariants.h"

typedef struct {
    const scenario *about;
    fixture *fixture;
    fleet_model *fleet;
    rollout_record rollout;

    /* The widest limits that have held since the group was last at rest. */
    int most_instances, least_serving;
    int least_for_urgent; /* A machine that is replaced on request spends no maxUnavailable. */
    int disrupted; /* Since then too. Until drover can know of it, it counts on such a machine. */

    GTimeSpan silent_until; /* Watches bring no news before then. */
    bool is_frozen;         /* drover is in the wrong place or has an old state. */

    /* An old state was accepted. An instance that has no object in it is drained and ended, but its
     * Node is left to the cloud controller manager, and its bootstrap data to the operator. */
    bool has_lost_objects;

    /* Optional, for a profile's own invariants: drover has taken away a member that served. */
    void (*on_removal)(void *data, const member *removed);
    void *data;

    int machines;
    json_t *launched_for; /* A set of names, as the keys of an object. */
    GRegex *revision_pattern;
} invariant_checker;

void checker_start(invariant_checker *self, const scenario *about, fixture *f, group_shape shape);
void checker_stop(invariant_checker *self);

/* Checks the group as one that has converged on `shape`, whose limits then hold alone. */
void checker_check_at_rest(invariant_checker *self, group_shape shape);

void checker_note_resize(invariant_checker *self, group_shape shape);
void checker_note_replace(invariant_checker *self, member *chosen);
void checker_note_disruption(invariant_checker *self, member *harmed);
void checker_note_silence(invariant_checker *self, GTimeSpan duration);

/* The fleet is being taken apart, so no limit holds any longer. */
void checker_lift_limits(invariant_checker *self);

/* Around a change of the whole store, which is not drover's doing. */
void checker_look_away(invariant_checker *self);
void checker_look_again(invariant_checker *self);
