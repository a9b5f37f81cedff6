/* A kind of group that the seeded simulation can put through its paces. */
#pragma once
#include "rig.h"

typedef struct {
    int replicas, surge, unavailable;
} group_shape;

typedef struct {
    const char *name;
    const char *group; /* The object whose spec.replicas is the size. */

    /* Returns the rig on which the group has been asked for. `owner` is for the functions below. */
    rig *(*create)(guint32 seed, group_shape shape, void **owner);
    void (*free)(void *owner);

    /* Changes what instances are made from. Revisions count up, except to revert. */
    void (*revise)(rig *self, void *owner, int revision, bool broken);

    /* Optional: faults of its cloud, drawn from `random`, or with NULL none. */
    void (*upset_cloud)(void *owner, GRand *random);
    void (*reclaim)(void *owner, const char *provider_id);

    /* Optional: how many cloud resources other than instances are left. */
    size_t (*count_resources)(void *owner);

    /* Optional: the limits that hold for `shape`, where they are not its own. */
    group_shape (*limits)(group_shape shape);

    /* Optional: drops what the rig has noted of the cloud. */
    void (*forget)(void *owner);

    const char *cloud_pool;   /* What the group refers to, if it is a pool. */
    bool launches_by_machine; /* An instance's group is the name of its Machine. */
    bool cloud_rolls;         /* The cloud drains and replaces, and drover only asks. */
} subject;

extern const subject subjects[];
extern const size_t subject_count;
