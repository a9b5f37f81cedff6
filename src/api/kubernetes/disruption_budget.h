/* PodDisruptionBudget, and how the API server would answer an eviction. */
#pragma once
#include "api/kubernetes/pod.h"

typedef struct {
    object_meta meta;
    json_t *selector;
    const char *unhealthy_pod_policy;
    int disruptions_allowed, current_healthy, desired_healthy, expected_pods;
} disruption_budget;

bool budget_covers(const disruption_budget *budget, const kube_pod *pod);

/* From the best to the worst. */
typedef enum {
    EVICTION_ALLOWED,
    EVICTION_BUSY,        /* Refused until more of the budget's Pods are healthy. */
    EVICTION_BLOCKED,     /* Refused even when all of them are. */
    EVICTION_TWO_BUDGETS, /* The API server evicts no Pod that is under several budgets. */
} eviction_verdict;

typedef struct {
    eviction_verdict verdict;
    const disruption_budget *budget; /* The first that covers the Pod, or NULL. */
    const disruption_budget *second; /* With EVICTION_TWO_BUDGETS. */
} eviction_forecast;

/* By the budgets' status. They may be of any namespaces. With `surges`, a replacement of the Pod is
 * taken to be Ready first: see workload_surges in apps.h. */
eviction_forecast forecast_eviction(const kube_pod *pod, const void *const *budgets, size_t count,
                                    bool surges);
