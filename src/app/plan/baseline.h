/* Where a plan starts: a throw-away simulation of the fleet as it is, with its engine stopped. */
#pragma once
#include "app/plan/sample_set.h"
#include "app/session.h"

typedef struct {
    session *copy;
    sample_set *samples;
    bool is_exact;     /* The fleet itself is simulated, and this is its twin. */
    bool is_uncertain; /* Some of its machines could not be built, so counts may be too low. */
    json_t *notes;     /* Texts on what had to be assumed. */
} baseline;

/* Where the fleet is described. With nothing set, it is an empty simulated one. */
typedef struct {
    const char *simulated; /* The path of its state file. */

    /* What these files build. Clusters and templates that no file has are taken to exist. */
    change *earlier;

    /* A real fleet, which is only read. Deployments are taken over as they stand, mid-rollout or
     * not, and pools are built anew in the simulated cloud. */
    loop *events;
    store *objects;
    bool all_namespaces; /* Otherwise those that the change is about. */
    bool only_changed;   /* Just the objects that it is about: enough to rehearse the writes. */

    int most_simulated; /* Machines of one deployment: see miniature.h. 0 for the usual. */
} fleet;

baseline *baseline_open(fleet from, const change *planned, GError **error);
void baseline_free(baseline *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(baseline, baseline_free)

/* A copy that is not exact runs without the real identities, whose Secrets it does not have. */
void baseline_set_identities_aside(baseline *self, bool aside);
