/* MachineDrainRule, and what a drain does with a Pod. */
#pragma once
#include "api/core/kinds.h"
#include "api/kubernetes/pod.h"

typedef struct {
    object_meta meta;
    const char *behavior;
    int order;
    json_t *machines, *pods;
} drain_rule;

bool drain_rule_covers_machine(const drain_rule *rule, const json_t *labels,
                               const json_t *cluster_labels);

typedef enum {
    DRAIN_SKIP,
    DRAIN_WAIT_COMPLETED,
    DRAIN_EVICT,
} drain_behavior;

typedef struct {
    drain_behavior behavior;
    int order; /* The lowest goes first. */
} pod_drain;

/* `rules` are those that cover the machine, sorted by name. `has_daemon_set` says whether the one
 * that pod_daemon_set names exists. */
pod_drain drain_of_pod(const kube_pod *pod, bool has_daemon_set, const GPtrArray *rules,
                       const json_t *namespace_labels);
