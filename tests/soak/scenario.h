/* The kinds of group that the simulation runs, behind one interface. */
#pragma once
#include "fixture.h"

typedef struct {
    int replicas, surge, unavailable;
} group_shape;

/* What applies to a kind of group. */
typedef enum {
    HAS_PACING = 1 << 0, /* drover drains and replaces. Otherwise the cloud does, when asked. */
    HAS_SPREAD = 1 << 1,
    HAS_OWN_PROVIDER = 1 << 2, /* One of drover's own, with a cloud account. */
    HAS_POOL = 1 << 3,

} scenario_feature;

typedef struct {
    const char *name;
    scenario_feature features;
    const char *group;            /* The object whose spec.replicas is the size. */
    const char *cloud_pool;       /* What the group refers to, if it is a pool. */
    const char *provider_machine; /* The kind that stands behind each Machine, if it has those. */
    int zones;                    /* Over which it can be spread. */
    bool evens_zones;             /* At the cost of one more replacement. */
    bool launches_by_machine;     /* An instance is reported under the name of its Machine. */
    GTimeSpan ending_takes;       /* From the call that ends an instance to the cloud's report. */

    /* Returns a fixture with the group's objects, on which drover has not started. `setup` is for
     * the functions below. */
    fixture *(*create)(guint32 seed, group_shape shape, void **setup);
    void (*free)(void *setup);

    /* Changes what instances are made from. The Nodes of a broken revision never become Ready. */
    void (*revise)(fixture *f, int revision, bool broken);

    /* A regular expression that finds the revision in an instance's "VERSION IMAGE". */
    const char *revision_pattern;

    /* The rest are optional. */

    /* The limits that hold for `shape`, where they are not its own. */
    group_shape (*limits)(group_shape shape);

    /* For a managed pool that drover drains: only in an upgrade may a Node end with Pods on it. */
    bool (*is_upgrading)(fixture *f);

    /* For a managed pool that its cloud drains: whether that is evicting Pods now. */
    bool (*is_draining)(fixture *f);

    /* Has its cloud publish a node image, to which a restart of a managed pool moves. */
    void (*release_image)(void *setup);

    /* Sets the faults of its cloud, drawn from `random`, or with NULL none. */
    void (*upset_cloud)(void *setup, GRand *random);
    void (*reclaim)(void *setup, const char *provider_id);

    /* Gives the cluster an identity object with a Secret. */
    void (*add_identity)(fixture *f);

    /* Makes that identity reach another, empty account, or the fleet's again. */
    void (*swap_account)(fixture *f, void *setup, bool is_swapped);

    /* How many cloud resources other than instances are left. */
    size_t (*count_resources)(void *setup);

    /* Drops what the fixture has recorded of the cloud. */
    void (*forget)(void *setup);
} scenario;

/* A deployment always has a health check. */
void add_pool_health_check(fixture *f);

extern const scenario scenarios[];
extern const size_t scenario_count;

static inline bool scenario_has(const scenario *self, scenario_feature features)
{
    return (self->features & features) == features;
}

static inline group_shape scenario_limits(const scenario *self, group_shape shape)
{
    return self->limits != NULL ? self->limits(shape) : shape;
}
