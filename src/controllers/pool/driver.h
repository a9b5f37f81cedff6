/* What a cloud supplies to the one controller of pools, which reconciles its pool kind.
 *
 * The controller owns pausing, the members' objects and Machines, the provider IDs, the size, the
 * history, the rollout decision, the gate and the order of deletion. A driver only talks to its
 * cloud. In each reconcile the controller calls observe, resolve, end (for each member that is
 * leaving), ensure and report; for a pool that is being deleted, observe, then destroy or else end
 * and ensure (with no revision), and report. What the kind can do is declared in its kind_rules
 * (pool_capabilities, api/core/policy.h). */
#pragma once
#include "controllers/machine_pool_member.h"
#include "controllers/observation.h"

typedef enum {
    INSTANCE_ACTIVE,  /* Starting or running, and part of the capacity. */
    INSTANCE_STANDBY, /* No part of the capacity, and left alone until its Machine is deleted. */
    INSTANCE_HELD,    /* The cloud has chosen to end it, and waits for its drain. */
    INSTANCE_ENDING,  /* Past draining. */
} instance_state;

typedef struct {
    /* Set by observe. */
    const void *instance; /* The driver's own. */
    const char *id, *provider_id, *zone;
    const char *revision; /* NULL if it is not known. May be set as late as in resolve. */
    instant created;      /* 0: when its object was. */
    instance_state state;
    const summary *object; /* NULL if it has none yet. */
    bool protected;        /* It goes last. */
    bool marked;           /* It goes first, as it does if its Machine is marked. */
    bool replace;          /* Replace it within the limits, whatever its revision. */
    bool failed;           /* Replace it: at once, unless its Node is Ready. */

    /* Set by the controller, after observe. */
    const summary *machine; /* NULL if it has none yet. */
    bool leaving;
    const char *end_reason; /* If this reconcile has chosen it for removal. */
} pool_member;

/* The cloud's group, as observe found it. */
typedef struct {
    bool exists;
    bool is_foreign;  /* On deletion only: it is somebody else's, so it and its Nodes stay. */
    bool is_deleting; /* The cloud is deleting it, so no member gets a new object. */

    /* How many active instances it wants, counting a growth that reads may not show yet. The
     * controller takes what is above the active members for instances that are on their way. */
    int capacity;
    const char *revision; /* What it launches now, or NULL. May be set as late as in resolve. */

    /* An instance that the cloud launched now would get older bootstrap data, whose token may have
     * ended. May be set as late as in resolve. */
    bool has_old_data;

    pool_member *members; /* In a stable order. A managed pool has them only for `end`. */
    size_t member_count;
    json_t *provider_ids; /* Of a managed pool. */

    /* Not settled while the cloud changes the group by itself. Drains go on, and `ensure` is
     * called with the capacity as it is, but nothing is added or chosen for removal. */
    reconcile_result busy;
} pool_group;

/* What instances are made from. */
typedef struct {
    /* Equal for equal instances, also when an edit is taken back. Short: it is stored and shown. */
    const char *id;
    json_t *resolved; /* Optional, and stored with it: what look-ups found, such as the image. */

    /* The pool's own record and its MachinePool. For an earlier revision they are copies with the
     * `revision_fields`, the version and the bootstrap data's name as they were then. */
    const void *object;
    const machine_pool *pool;
} pool_revision;

typedef struct {
    reconcile_context *ctx;
    object_meta *obj;     /* The kind's record. */
    void *cloud;          /* The driver's own: `context_size` bytes, zeroed for each reconcile. */
    pool_context context; /* Unless `obj` is being deleted, it has a MachinePool. */
    pool_group group;

    /* The size that is wanted, without the surge; 0 on deletion. It is set before resolve, which
     * may correct it, as to the bounds of the spec. */
    int size;
    bool sized_externally; /* Set before observe, which may change it. */

    /* Set by resolve, also when that fails. The limits are for `size`. */
    int surge, unavailable;
    rollout_delays delays; /* All but min_ready. */
    rollout_delete_order order;
    rollout_mode mode;    /* ROLLOUT_ON_DELETE if the spec turns replacements off. */
    bool ignores_version; /* The spec names its image, so a version alone replaces nothing. */
    bool keeps_members;   /* The spec forbids ending instances, so none is chosen for removal. */

    /* Of a managed pool. Either makes an upgrade, whatever the revision. */
    bool restarts; /* Set before resolve, which clears it once the nodes have the newest image. */
    bool replaces_nodes; /* Set by set_limits or resolve: for an edit, the cloud replaces them all.
                          */

    /* Set by the controller, for ensure and report. */
    pool_revision target;      /* Its id is NULL if resolve did not settle. */
    bool is_decided;           /* Whether the reconcile got as far as the next three. */
    rollout_decision decision; /* Zeroed for a managed pool. */
    json_t *provider_ids;      /* For spec.providerIDList; NULL for none. Also set on deletion. */
    reconcile_result resolved, ensured, ended,
        rolled; /* `rolled` is the decision's reason to wait. */
} pool_scope;

#define pool_each_member(each, self)                   \
    for (pool_member * (each) = (self)->group.members; \
         (each) < (self)->group.members + (self)->group.member_count; (each)++)

struct pool_driver {
    size_t context_size;
    const char *finalizer;         /* Added by observe, and removed by the controller. */
    const api_kind *instance_kind; /* NULL for a managed pool. */

    /* Reaches the cloud, claims the group, and fills `group`. Unless it is settled, only report
     * follows. It must cope with missing owners while `obj` is being deleted. */
    reconcile_result (*observe)(pool_scope *self);

    /* A new record of `instance_kind`, with its name, spec and finalizer. The controller adds the
     * owner and the cluster's and the pool's labels, and creates it. */
    object_meta *(*new_object)(pool_scope *self, const pool_member *member);

    /* Whether an object that no member has is sure to have lost its instance. Lists can lag. */
    bool (*is_gone)(pool_scope *self, const summary *object);

    /* The part of resolve that needs only `obj` and `size`: it sets the limits, from `surge` to
     * `keeps_members`. A plan that does not read the cloud calls it alone, with no `cloud`. */
    void (*set_limits)(pool_scope *self);

    /* Sets the `id` and `resolved` of what the spec asks for. If it does not settle, the group
     * still scales and drains, and nothing is replaced. */
    reconcile_result (*resolve)(pool_scope *self, pool_revision *target);

    /* Creates the group, or brings its settings up to date, so that it launches `revision` and
     * wants `capacity` instances. The capacity never rises before the revision is in place, and is
     * never below the active members. A NULL revision leaves the group's as it is. The revision
     * changes only while every member has its object.
     * A managed pool gets its `size`, and a revision only when its cloud may start to upgrade. */
    reconcile_result (*ensure)(pool_scope *self, const pool_revision *revision, int capacity);

    /* Optional: keeps the cloud from ending a held member, whose drain has not finished. */
    reconcile_result (*hold)(pool_scope *self, const pool_member *member);

    /* Ends a member for which this reconcile has a permit. With `shrink` the capacity falls by one,
     * and otherwise the cloud may launch another. NULL if the instance's object does that
     * itself, or if a managed pool's cloud honours disruption budgets when it shrinks. */
    reconcile_result (*end)(pool_scope *self, const pool_member *member, bool shrink);

    /* Deletes the group and all that was made for it. The reconcile has a permit for each member.
     * Settled once nothing is left. */
    reconcile_result (*destroy)(pool_scope *self);

    /* Called alone, for a pool that is orphaned. Settled once the group, if it is this pool's, has
     * none of drover's tags and hooks. It keeps its members, and all that it needs to launch more.
     */
    reconcile_result (*release)(pool_scope *self);

    /* Writes the kind's own status, and asks for faster reads while `state` is not settled. Called
     * last in each reconcile that is not paused. The controller sets Settled, Progressing and
     * RolledBack. */
    void (*report)(pool_scope *self, reconcile_result state);
};

/* The body of the kind's reconciler. */
reconcile_result pool_reconcile(reconcile_context *ctx, void *record, const pool_driver *driver);

/* The `release` of the kind's controller. */
reconcile_result pool_release(reconcile_context *ctx, void *record);
