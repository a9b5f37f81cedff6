/* What a plan finds out about the Pods on the Nodes that it removes. */
#pragma once
#include "app/group.h"

/* From the worst to the mildest. The comments name each one's subject. */
typedef enum {
    /* These keep a drain from ever finishing. */
    FINDING_BUDGET_BLOCKS,     /* A budget that allows no eviction even when all is healthy. */
    FINDING_BUDGET_RUNS_OUT,   /* A budget that is used up by Pods which do not come back. */
    FINDING_SEVERAL_BUDGETS,   /* A budget that shares Pods with `other_budget`. */
    FINDING_SURGE_HAS_NO_ROOM, /* A Deployment whose Pod waits for a replacement that cannot run. */
    FINDING_NEVER_COMPLETES,   /* A workload that the drain waits for, and that always restarts. */

    FINDING_VOLUME_STRANDED, /* A workload whose volume no Node that is left can use. */
    FINDING_NO_ROOM,         /* A workload that no Node that is left can take. */
    FINDING_NEEDS_NEW_NODES, /* A group that is new or autoscaled, without which Pods do not fit. */
    FINDING_SINGLE_REPLICA,  /* A workload that is down until its Pod has started elsewhere. */
    FINDING_NO_CONTROLLER,   /* A Pod that nothing makes again. */
    FINDING_BUDGET_BUSY,     /* A budget that allows evictions once more of its Pods are healthy. */
    FINDING_AWAITS_COMPLETION, /* A workload that the drain waits for. */
    FINDING_EMPTY_DIR,         /* A workload that loses the data of an emptyDir. */
} finding_type;

/* Why a Node cannot take a Pod, in the order of the tests. */
typedef enum {
    MISFIT_NONE,
    MISFIT_NO_NODE,
    MISFIT_VOLUME,
    MISFIT_SELECTOR,
    MISFIT_TAINT,
    MISFIT_ANTI_AFFINITY,
    MISFIT_RESOURCE,
} misfit_cause;

typedef struct {
    misfit_cause cause;
    const char *resource; /* With MISFIT_RESOURCE. */
    const char *zone;     /* With MISFIT_VOLUME, if the volume names one. */
} pod_misfit;

typedef struct {
    const char *namespace, *name, *node;
    const char *group; /* The title of the Node's. */
} named_pod;

enum {
    FINDING_PODS_NAMED = 10
};

typedef struct {
    finding_type type;
    object_key subject;
    const char *cluster; /* Its title. */

    /* False if it depends on which Nodes the cloud takes, or on which Pods get the room. */
    bool is_certain;

    /* For one that holds a drain up: when the drain gives up and the Pod is ended, or 0. */
    GTimeSpan drain_timeout;

    int pod_count;
    named_pod pods[FINDING_PODS_NAMED]; /* The first of them. */

    int healthy, needed, expected; /* Of a budget. */
    const char *other_budget;
    pod_misfit unplaced;
} workload_finding;

typedef struct {
    int nodes, pods;     /* That go or may go, without the Pods of DaemonSets. */
    GPtrArray *findings; /* Of workload_finding, the worst first. */

    /* An array of sentences: what could not be read. Unless it is empty, findings may be missing.
     */
    json_t *unread;
} workload_report;

/* Whether it keeps a drain from finishing, or may. */
bool finding_blocks(const workload_finding *finding);

typedef enum {
    BLOCKS_NEVER,
    BLOCKS_POSSIBLY,
    BLOCKS_SURELY,
} blockage;

/* The worst of its findings. `report` may be NULL. */
blockage workload_blockage(const workload_report *report);

/* False for NULL. */
bool workload_report_is_complete(const workload_report *report);

/* A new tree. `report` may be NULL. */
json_t *workload_report_to_json(const workload_report *report);
