/* The rollout decision: what a group of machines should add and remove next, or why it waits.
 *
 * It is a pure function in O(n + removals * log n), with no clock, no store and no engine. A caller
 * applies one decision, stores its state, and asks again when a member changes or at `recheck_at`.
 * A revision is any text that is equal for machines that are made alike. */
#pragma once
#include "api/core/policy.h"

typedef struct {
    const char *name;     /* NULL for one that has been asked for and does not exist yet. */
    const char *revision; /* NULL if it is not known, which counts as outdated. */
    const char *zone;     /* May be NULL. */
    const void *source;   /* The caller's own. */
    instant created;
    instant ready_since; /* Read only for the canary and the warm-up. 0 counts as long ago. */
    int revision_number; /* Of outdated members that serve, the lowest goes first. */

    /* The member stands for this many more that are just like it, and is in `remove` once for each
     * of them that goes. Must be 0 if it may be removed as broken, or as marked at a scale-down. */
    int copies;

    bool joined;    /* It has a Node. */
    bool ready;     /* Its Machine is Ready. */
    bool available; /* It has been Ready for minReadySeconds. */
    /* It goes before others that are not available. One that does not exist yet and is unhealthy
     * counts against its revision once the deadline passes. */
    bool unhealthy;
    bool leaving;   /* It is being drained or ended, and still counts against the surge. */
    bool marked;    /* It goes before all others, when any must go. */
    bool protected; /* It goes after all others. */
    bool replace;   /* It is outdated, whatever its revision. */
    bool blocked;   /* A budget would refuse its drain, so it goes after its equals. */
    bool broken;    /* It is past repair: it goes at once, outside the limits. */

    /* An operator has asked for its replacement. That comes before it goes, even with a surge of 0,
     * and waits for no pause, window or canary. */
    bool urgent;
} rollout_member;

typedef struct {
    int replicas, surge, unavailable;
} rollout_limits;

/* Limits under which a rollout can always move: if both are 0, one member may be unavailable. */
rollout_limits rollout_limits_of(int replicas, int surge, int unavailable);

/* Waits that the manifest asks for. They do not count against the progress deadline. */
typedef struct {
    GTimeSpan launch;    /* Hooks that hold a new machine. */
    GTimeSpan min_ready; /* Already part of a member's `available`. */
    GTimeSpan warmup;    /* How long a new machine is Ready before an old one goes for it. */
    GTimeSpan end;       /* Hooks and timeouts that hold a leaving machine. */
} rollout_delays;

typedef enum {
    ROLLOUT_ROLLING,
    ROLLOUT_PAUSED,    /* It scales, on the last good revision, and replaces nothing. */
    ROLLOUT_ON_DELETE, /* It scales on the target, and outdated members are nothing to wait for. */
} rollout_mode;

typedef enum {
    DELETE_ANY, /* In an arbitrary order that is the same at each decision. */
    DELETE_OLDEST,
    DELETE_NEWEST,
} rollout_delete_order;

/* Whether the Pods that the last batch evicted, and the DaemonSets on the new Nodes, are up. */
typedef enum {
    WORKLOADS_AVAILABLE,
    WORKLOADS_UNKNOWN, /* It is too early to tell, or they cannot be read. */
    WORKLOADS_UNAVAILABLE,
} rollout_workloads;

enum {
    ROLLOUT_COMPLETED_KEPT = 8,

    /* While a rollout waits for workloads, as those of a batch must fit in an annotation. */
    ROLLOUT_LARGEST_BATCH = 50,
};

/* How new machines of the goal have fared. All zero while they last. */
typedef struct {
    int failed_joins;
    instant last_failed_join;
    int launches; /* Counted when a machine leaves within an hour of its own. It decays. */
    int overruns; /* How often in a row `launches` rose while it was far above the size. */
    instant last_loss;
    instant newest_lost; /* When the newest of the lost machines was made. */
    int growth_losses;   /* How many of the losses were of the last good revision. */
} rollout_backoff;

/* All zero for a group that has none yet, be it new, at rest or in mid-rollout. It changes at the
 * start and the end of a rollout, a window or a paced batch, and between them at most four times in
 * a deadline. */
typedef struct {
    const char *target;
    const char *completed[ROLLOUT_COMPLETED_KEPT]; /* The last good revision first. */
    const char *rolled_back_to;                    /* Set while the target is given up. */
    instant restarted;
    bool canary_passed;
    int replicas;

    bool was_rolling; /* It was replacing members inside a maintenance window. */
    /* After the window has closed: how many up-to-date members the group has once the replacements
     * under way are finished, or 0. */
    int finish_at;

    int urgent;          /* Members that are yet to be removed. A change restarts the deadline. */
    int remaining;       /* Machines left to add or remove at the last progress; 0 at rest. */
    instant progress_at; /* 0 while the deadline's clock is stopped. */

    const char *finished; /* The input's `stamp`, while no rollout is left to do for it. */
    const char *zone;     /* With zone_by_zone: the one being replaced; "" for members with none. */

    bool in_batch; /* With a soak. */
    instant batch_ended;

    /* While the rollout waits for workloads: the members made since `new_since` are yet to be
     * checked, and the workloads have been available since `workloads_since`, or that is 0. */
    instant new_since, workloads_since;

    rollout_backoff backoff;
} rollout_state;

typedef struct {
    instant now;
    instant running_since; /* The time before the controller started is no lack of progress. */
    rollout_policy policy; /* With a deadline of 0, the state holds only a back-off. */
    rollout_limits limits;
    rollout_delays delays;
    rollout_mode mode;
    rollout_delete_order order;
    rollout_state state;

    const char *target; /* The revision that the spec asks for. Never NULL. */
    instant restarted;  /* Members that were made before it are outdated. May be 0. */
    bool spec_changed;  /* Restarts the deadline. A new target or size does so anyway. */
    bool unreachable;   /* The Nodes cannot be read, so members' health is not known. */
    bool awaits_hook; /* A hook with no timeout holds a leaving member, which stops the deadline. */
    bool awaits_groups;          /* One that policy.after names has not finished. */
    rollout_workloads workloads; /* Read only while state.new_since is set. */
    const char *stamp;           /* Stands for the spec that `target` comes from. May be NULL. */

    /* Members that serve go as `unavailable` allows, even before one of the target has served. */
    bool trusts_target;

    /* Optional: earlier revisions that the group can still make, newest first, ending in NULL. */
    const char *const *earlier;
    bool grows_on_target; /* It can roll back to `earlier` ones, but cannot grow on them. */

    /* With policy.spread, the zones to fill evenly, ending in NULL. NULL if a cloud chooses. */
    const char *const *zones;

    /* The cloud would end a member of a fuller zone by itself, so zones count before health. */
    bool cloud_rebalances;

    /* For a group that is one part of a rollout, as a deployment's set is. */
    bool is_superseded;            /* All of its members are to be replaced in the end. */
    const char *zone;              /* The rollout's state.zone. */
    const char *const *neighbours; /* With `zone`: the zone of each machine that stays in the other
                                      parts, ending in NULL. May be NULL. */

    const rollout_member *members;
    size_t member_count;
} rollout_input;

typedef enum {
    WAIT_NONE,
    WAIT_SCALING,  /* For what this decision adds and removes, or for members that are asked for. */
    WAIT_STARTING, /* For `member` to become available. */
    WAIT_LEAVING,  /* For `member` to go. */

    /* From here on the group does less than its limits allow. */
    WAIT_UNREACHABLE,
    WAIT_PAUSED,
    WAIT_GROUPS,
    WAIT_WORKLOADS,
    WAIT_CANARY_READY,

    /* These last `until` a time. */
    WAIT_CANARY_TRIAL,
    WAIT_WARMUP,
    WAIT_SOAK,
    WAIT_WINDOW,
    WAIT_JOIN_BACKOFF,   /* New machines keep failing to join. */
    WAIT_LAUNCH_BACKOFF, /* The group has launched far more than its size without converging. */
} rollout_wait_reason;

typedef struct {
    rollout_wait_reason reason;
    const rollout_member *member; /* May be NULL. */
    instant until;
    const void *source; /* The caller's own: what it knows of WAIT_GROUPS or WAIT_WORKLOADS. */
} rollout_wait;

typedef enum {
    PROGRESS_COMPLETE, /* The rollout has finished. A later repair does not change that. */
    PROGRESS_RUNNING,
    PROGRESS_ON_HOLD,
    PROGRESS_OVERDUE,
} rollout_progress;

/* Of the members before the decision is applied. */
typedef struct {
    int up_to_date, outdated; /* Of those that are not leaving. */
    int leaving;
    int to_replace; /* The outdated, with those of them that are leaving. */
} rollout_counts;

typedef struct {
    rollout_state state;
    const char *goal; /* The revision that members move to: the target, unless it is rolled back. */

    /* What any new machine is to be made from, also when `add` is 0 and others launch it. */
    const char *revision;
    int add;
    const char **add_zones; /* One for each, or NULL if `zones` was. */

    const rollout_member **remove; /* The first to go first. They point into `members`. */
    size_t remove_count;

    rollout_wait wait;
    rollout_progress progress;
    bool rolls_back; /* This decision gives the target up. The next one starts on the way back. */
    bool is_held;    /* Outdated members are not being replaced as fast as the limits allow. */
    bool forgets_workloads; /* Those that were evicted before this decision hold nothing up now. */
    rollout_counts counts;
    instant recheck_at; /* When the clock alone may change the decision; 0 for never. */
} rollout_decision;

/* The result borrows from `input`, and its arrays are in `memory`. */
rollout_decision rollout_decide(arena *memory, const rollout_input *given);

/* Up to `count` members that a scale-down would take, the first to go first, ending in NULL. */
const rollout_member **rollout_victims(arena *memory, const rollout_input *input, int count);

static inline bool rollout_is_expired(const rollout_input *input, const rollout_member *member,
                                      instant when)
{
    return input->policy.max_age != 0 && member->name != NULL &&
           member->created + input->policy.max_age <= when;
}

/* Whether a member is of the revision `goal`, and was made since `restarted`. */
static inline bool rollout_is_current(const rollout_member *member, const char *goal,
                                      instant restarted)
{
    return (member->revision == goal || g_strcmp0(member->revision, goal) == 0) &&
           (member->name == NULL || member->created >= restarted);
}

/* Whether a member is to be replaced whatever its revision. */
static inline bool rollout_must_replace(const rollout_input *input, const rollout_member *member)
{
    return member->replace || member->urgent || rollout_is_expired(input, member, input->now);
}

/* Whether a member is to be replaced, unless the rollout is rolled back. */
static inline bool rollout_is_outdated(const rollout_input *input, const rollout_member *member)
{
    return !rollout_is_current(member, input->target, input->restarted) ||
           rollout_must_replace(input, member);
}

/* Whether the policy's maintenance window holds replacements back: WAIT_WINDOW or WAIT_NONE. For
 * either, `until` is when to ask again, or 0. */
rollout_wait rollout_window(const rollout_policy *policy, instant now);
