/* What drover records on the bootstrap config of a pool, if it reconciles that config. Each
 * revision of the config has a data Secret of its own, and a pool takes a new Secret's name for a
 * new revision. So an edit replaces instances, and a new token, in the same Secret, does not. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *secret_name;
    const char *digest;  /* Of what the data is made from, but for Secrets and the token. */
    const char *version; /* Of Kubernetes. */
    json_t *spec;        /* The config's, so that the data can be made again. */
} bootstrap_revision;

typedef struct {
    /* The config's generation and the pool's version that were last looked at. */
    int generation;
    const char *version;

    instant expires; /* When the token in the data ends; 0 if there is none. */

    /* The current one first, and then those to which the pool could go back. */
    bootstrap_revision *revisions;
    size_t count;
} bootstrap_state;

bootstrap_state bootstrap_state_read(arena *memory, const object_meta *config);

/* Leaves out the specs of the oldest revisions if the annotation would be too large. */
void bootstrap_state_write(object_meta *config, const bootstrap_state *state);
