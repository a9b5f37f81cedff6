/* From a change to its end, on a state file or an API server. The command runs the controllers
 * itself, unless a manager does, or another command that holds the Lease or the file's lock. */
#pragma once
#include "app/connection.h"
#include "app/plan/plan.h"

typedef struct {
    store_location store;
    const char *cloud; /* "real" or "simulated". NULL: the state file's, or else "real". */
    const char *workload_kubeconfig; /* A path, or NULL. */
    bool watch;                      /* Keep the fleet healthy afterwards, until interrupted. */
    bool waits_for_turn;             /* If another command has the store. */
    bool prune;                      /* Delete the groups that have left the files. */
    char *const *only;               /* Optional: "KIND/NAME" of each group to touch. */
    bool no_refresh;                 /* Plan from the state alone. */
    bool skip_preflight;

    /* Sees the plan before anything is changed, and may refuse it. */
    bool (*approve)(const change *wanted, const change_plan *plan, GError **error);

    /* With `watch`: reads the files again, on SIGHUP. The result is taken over. */
    change *(*read_again)(GError **error);
    const reporter *output;
} apply_options;

/* Plans the change, has the plan approved, makes the change, and waits for the machines. No group
 * loses more machines than the plan has shown. */
bool change_apply(change *wanted, const apply_options *options, GError **error);

/* Only the plan. */
change_plan *change_predict(change *wanted, const apply_options *options, GError **error);
