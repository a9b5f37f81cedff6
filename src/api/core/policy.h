/* drover's rollout settings, which are annotations of a MachineDeployment or a MachinePool. */
#pragma once
#include "api/meta.h"
#include "base/error.h"

#define DEFAULT_DEADLINE MINUTES(10)

typedef struct {
    GTimeSpan deadline;
    int history_limit;
    GTimeSpan canary; /* 0 for none. */
    bool auto_rollback;
    GTimeSpan max_age; /* 0 for none. */
    const char *window;
    bool spread;
    const char *after; /* See policy_after. */
    bool zone_by_zone, wait_for_workloads;
    GTimeSpan soak; /* 0 for none. */

    /* For pools. A deployment has fields for these. */
    bool paused;
    instant restarted;
} rollout_policy;

/* False, naming the annotation, if one is malformed. */
bool policy_read(const object_meta *group, rollout_policy *policy, GError **error);

typedef struct {
    const api_kind *kind; /* MachineDeployment or MachinePool. */
    const char *namespace, *name;
} group_ref;

/* Of group_ref: the groups in a value of drover/after, on a group in `namespace`. NULL if it is
 * malformed. */
GPtrArray *policy_after(arena *memory, const char *value, const char *namespace, GError **error);

/* What a provider's pool kind can do. Its kind_rules point to this. */
typedef struct pool_capabilities {
    /* The cloud drains and replaces the nodes, so of the policies only the deadline, the window
     * and the order of groups apply. */
    bool managed;
    bool restarts;                 /* A restart gives its nodes the cloud's newest image. */
    bool replaces_only_to_upgrade; /* No edit but a later Kubernetes version replaces its nodes. */

    /* Optional: the paths of the fields that bound its MachinePool's replicas. */
    const char *min_size_path, *max_size_path;

    /* The rest matter only for a pool that is not managed. */
    bool always_spreads;  /* Its cloud would replace instances to even the zones out. */
    bool replaces_marked; /* A member with the delete-machine annotation is replaced. */
    bool grows_on_target; /* It cannot launch an earlier revision while a rollout is held. */

    /* It is also rolled and repaired while an autoscaler owns its size. */
    bool rolls_when_autoscaled;

    /* The paths of the fields whose change makes a new revision, ending in NULL. They are kept for
     * history, undo and rollback, which a kind without them lacks. */
    const char *const *revision_fields;
} pool_capabilities;

/* NULL unless drover's pool controller runs `kind`. `kind` may be NULL. */
const pool_capabilities *pool_capabilities_of(const api_kind *kind);

/* The groups that can honour a policy. */
typedef enum {
    FOR_ANY_GROUP,
    FOR_OWN_GROUPS,   /* Deployments, and pools of drover's own providers. */
    FOR_PACED_GROUPS, /* The same, without managed pools. */
    FOR_OWN_POOLS,
    FOR_RESTARTABLE_POOLS,
} policy_scope;

typedef struct {
    const char *key;
    const char *example;
    const char *description;
    policy_scope scope;
    enum {
        POLICY_SWITCH,
        POLICY_COUNT,
        POLICY_SECONDS,
        POLICY_DURATION,
        POLICY_WINDOW,
        POLICY_GROUPS,
        POLICY_TIME
    } format;
    size_t offset; /* Of its member in rollout_policy. */
    gint64 least;  /* For a number or a duration. */
} policy_annotation;

/* Ends in an empty entry. */
extern const policy_annotation policy_annotations[];

/* Stores `value` in `policy`, or says what is wrong with it. */
bool policy_parse(const policy_annotation *known, const char *value, rollout_policy *policy,
                  GError **error);
