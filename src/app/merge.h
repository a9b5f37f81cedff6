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

/* A new tree: the part of `live` that one entry of its managedFields names, or NULL. */
json_t *merge_managed_fields(const json_t *live, const json_t *entry);

/* A new tree: the fields of `live` that Flux, Argo CD, Helm or kubectl have applied server-side,
 * according to its managedFields. */
json_t *merge_applied_server_side(const json_t *live);

/* Whether the object has been applied from a file, by drover or by another tool. */
bool merge_was_applied(const json_t *live);

/* The first field that `patch` changes and the object's file sets, for g_free; or NULL. A number
 * or a switch comes with the file's value: "spec.replicas: 3". */
char *merge_first_conflict(const json_t *live, const json_t *patch);

typedef struct {
    merge_outcome outcome;
    json_t *before, *after; /* New references. `before` is NULL for a new object. */
} merge_result;

/* Runs the loop until it is done. The fields of `also_applied` count as having been in the manifest
 * last time. It and `result` may be NULL. */
bool merge_apply(loop *events, store *objects, const json_t *written, const json_t *also_applied,
                 merge_result *result, GError **error);
