/* Where a plan starts: a throw-away simulation of the fleet as it is, with its engine stopped. */
#pragma once
#include "cli/run/session.h"

typedef struct {
    session *copy;
    bool is_exact;    /* The fleet itself is simulated, and this is its twin. */
    bool is_doubtful; /* Some of its machines could not be built, so counts may be too low. */
    json_t *notes;    /* Texts on what had to be assumed. */
} origin;

void origin_free(origin *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(origin, origin_free)

/* A simulated fleet. Takes over `copy`. */
origin *origin_of_simulated(state_file *copy, const change *planned, GError **error);

/* What `earlier` builds. Clusters and templates that neither change has are taken to exist. */
origin *origin_of_files(change *earlier, const change *planned, GError **error);

/* A real fleet, which is only read. Deployments are taken over as they stand, mid-rollout or not,
 * and pools are built anew in the simulated cloud. Unless `whole`, it has only the objects that
 * `planned` is about, which is enough to rehearse the writes. */
typedef struct {
    loop *events;
    store *objects;
    bool all_namespaces; /* Otherwise those that `planned` is about. */
    bool whole;
} real_fleet;

origin *origin_of_real(real_fleet fleet, const change *planned, GError **error);

/* A copy that is not exact runs without the real identities, whose Secrets it does not have. */
void origin_set_identities_aside(origin *self, bool aside);
