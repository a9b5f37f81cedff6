/* The steps of the check of workloads: groups.c says which machines go, inventory.c reads what runs
 * on them, placement.c looks for Nodes for it, and judge.c says what will go wrong. */
#pragma once
#include "api/core/drain_rule.h"
#include "api/kubernetes/disruption_budget.h"
#include "api/scheduling/constraints.h"
#include "app/plan/plan.h"

/* Groups */

typedef enum {
    FATE_STAYS,
    FATE_MAY_GO, /* Some of its group go, and the cloud chooses which. */
    FATE_GOES,
} machine_fate;

typedef struct {
    const char *name, *provider_id; /* The plan knows it by one of them. */
    machine_fate fate;
    bool skips_drain;
    const GPtrArray *drain_rules; /* Those that cover it, by name. May be NULL. */
} listed_machine;

/* A group that loses or gains machines, as it is after the change. */
typedef struct {
    planned_group *shown;
    const rollout_input *scale_down; /* As in its group_record. */
    GPtrArray *members;              /* Of listed_machine. */
    GTimeSpan drain_timeout;
    bool is_drained_by_cloud; /* It knows nothing of drain rules, timeouts and surges. */

    /* What its new machines get. Either may be NULL. */
    const json_t *failure_domains, *taints;
} changing_group;

/* Those that the plan names go, and the others stay. */
void set_fates_by_name(const changing_group *group);

/* One of a plan's `clusters`. */
typedef struct {
    object_key key;
    const char *workload_uid;     /* As the Cluster has recorded it, or NULL. */
    GPtrArray *groups;            /* Of changing_group. */
    const object_key *autoscaled; /* One of its groups that an autoscaler may grow, or NULL. */
} changing_cluster;

/* The inventory: small summaries of one workload cluster's objects */

typedef struct node_summary {
    node_traits traits;
    bool is_ready, is_cordoned;
    json_t *allocatable; /* NULL if it is not known, and then so is `available`. */
    json_t *available;   /* What its Pods leave of that. */
    json_t *overhead;    /* The requests of Pods that its successor would have too. */
    json_t *keeps_away;  /* The anti-affinity terms of its Pods, or NULL. */
    int pod_count;

    /* NULL unless it is of a group that changes. */
    const changing_cluster *cluster;
    const changing_group *group;
    const listed_machine *member;

    /* Set by placement.c. */
    bool is_removed;
    struct node_summary *successor;
} node_summary;

static inline bool node_may_go(const node_summary *node)
{
    return node->member != NULL && node->member->fate != FATE_STAYS;
}

/* What controls a Pod, or else the Pod itself. */
typedef struct {
    object_key key;
    int replicas; /* 0 if it has no such field, or is not found. */
    bool surges;
} workload_summary;

/* A Pod on a Node that goes or may go. */
typedef struct {
    const char *name;
    const node_summary *node;
    workload_summary *workload;
    json_t *constraints; /* Of a pod_constraints. Equal trees are the same pointer. */
    json_t *claims;      /* May be NULL. */

    drain_behavior behavior;
    eviction_forecast eviction;
    eviction_verdict after_surge; /* In place of that verdict, if its workload surges. */
    bool is_ready, always_restarts, has_local_data;
    bool is_released; /* By a surge, so it has its replacement already. */

    /* Set by placement.c. */
    pod_misfit unplaced;
    bool competes; /* For a resource that does not suffice for all. Other Pods may get it. */
} pod_summary;

static inline bool pod_has_controller(const pod_summary *pod)
{
    return pod->workload->key.kind != &pod_kind;
}

typedef struct {
    arena *memory;
    const GPtrArray *clusters; /* Of changing_cluster: all that share this workload cluster. */
    GPtrArray *nodes;          /* Of node_summary. */
    GPtrArray *pods;           /* Of pod_summary. */

    /* Set by placement.c: a group that may get Nodes of which nothing is known, or NULL. */
    const object_key *newcomers;
} inventory;

/* snapshot.c */

typedef void (*snapshot_visitor)(void *data, const void *record);

/* Visits the record of each object of the kind, a page at a time. A record lasts for its call. */
bool snapshot_each(loop *events, store *cluster, const api_kind *kind, snapshot_visitor visit,
                   void *data, GError **error);

/* inventory.c */

/* Fills `nodes` and `pods`. After a failure they hold what could be read, which may be nothing. */
bool inventory_read(inventory *self, loop *events, store *cluster, GError **error);

/* victims.c */

/* Corrects the names of those that scale-downs take, in `memory`, and drops the Pods that stay. */
void choose_victims(inventory *self, arena *memory);

/* placement.c */

/* Gives each Pod that has a controller a Node of those that are left, or says why there is none. */
void place_pods(inventory *self);

/* judge.c */

/* Adds to the report, whose memory is `memory`. */
void judge_pods(const inventory *found, arena *memory, workload_report *report);
void sort_findings(workload_report *report);
