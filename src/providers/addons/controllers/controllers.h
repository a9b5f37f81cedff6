/* A set's controller enters the set into the binding of each Cluster that it selects, and sums
 * those bindings up. A binding's controller does the applying, and so works behind its Cluster's
 * fence. */
#pragma once
#include "engine/reconcile.h"

extern const controller resource_set_controller, binding_controller;

/* The reasons of the older condition ResourcesApplied. */
#define REASON_APPLY_FAILED "ApplyFailed"
#define REASON_NO_SOURCE "RetrievingResourceFailed"
#define REASON_UNREACHABLE "RemoteClusterClientFailed"
#define REASON_WRONG_TYPE "WrongSecretType"

typedef struct {
    const object_meta *object; /* NULL if there is a problem. */
    reconcile_result problem;
    bool holds_set; /* None of the set's sources is applied while it has this problem. */
} source_reading;

/* `reference` is an item of a set's `resources`. */
source_reading read_source(reconcile_context *ctx, const json_t *reference);
