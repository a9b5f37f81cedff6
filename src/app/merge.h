/* Bringing one stored object into line with a manifest, three ways as `kubectl apply` does: what
 * the manifest says is set, what it said last time and no longer does is removed, and the rest
 * stays. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

typedef enum {
    MERGE_UNCHANGED,
    MERGE_CREATED,
    MERGE_CHANGED,
} merge_outcome;

/* A new tree: `written` without status, nulls and what a server fills in. The owners and finalizers
 * of an object that was dumped from a server go too. */
json_t *merge_intent(const json_t *written);

/* For store_request.version: drover cannot convert other people's kinds, so their server must. */
const char *merge_version_of(const json_t *written);

/* Runs the loop until it is done. `outcome` may be NULL. */
bool merge_apply(loop *events, store *objects, const json_t *written, merge_outcome *outcome,
                 GError **error);
