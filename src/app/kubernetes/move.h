/* Moves the fleet of a state file to an API server.
 *
 * At no moment can both sides act: the Clusters arrive paused, the state file is retired, the rest
 * follows, and only then are the Clusters let go. Running it again finishes a broken-off move. */
#pragma once
#include "app/change.h"
#include "app/reporter.h"

typedef struct {
    const char *state_path, *target_kubeconfig;
    const char *workload_kubeconfig; /* May be NULL. */
    change *at_hand;                 /* Manifests that hold the fleet's Secrets, or NULL. */
    const reporter *output;
} move_options;

bool move_fleet(move_options options, GError **error);
