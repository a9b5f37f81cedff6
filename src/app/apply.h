/* From a change to its end, on a state file or an API server. */
#pragma once
#include "app/connection.h"
#include "app/plan/plan.h"

typedef struct {
    store_location store;
    const char *cloud; /* "real" or "simulated". NULL: the state file's, or else "real". */
    const char *workload_kubeconfig; /* A path, or NULL. */
    bool watch;                      /* Keep the fleet healthy afterwards, until interrupted. */

    /* Sees the plan before anything is changed, and may refuse it. NULL: no plan is made. */
    bool (*approve)(const change_plan *plan, GError **error);
    const reporter *output;
} apply_options;

/* Rehearses the change, has it approved, makes it, and waits for the machines. */
bool change_apply(change *wanted, const apply_options *options, GError **error);

/* Only the plan. */
change_plan *change_predict(change *wanted, const apply_options *options, GError **error);
