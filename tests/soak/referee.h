/* Sees every change to the stores and the clouds, and fails the test when a guarantee is broken. */
#pragma once
#include "subject.h"

typedef struct {
    const subject *about;
    rig *rig;

    /* The widest limits that have held since the group last settled. */
    int most_instances, least_serving;
    int reclaimed; /* Since then too. Until drover can know of it, it counts on such an instance. */
    int machines;

    json_t *instances; /* Each is a set, as the keys of an object. */
    json_t *ready;     /* Provider IDs of Ready Nodes, with since when. */
    json_t *wanted;    /* Provider IDs of Machines that are not being deleted. */
    json_t *launched_for;
} referee;

void referee_start(referee *self, const subject *about, rig *r);
void referee_stop(referee *self);

/* The group has settled at `shape`, or has been given it as well. */
void referee_reset_limits(referee *self, group_shape shape);
void referee_widen_limits(referee *self, group_shape shape);
