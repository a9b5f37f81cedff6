/* Holds each group to the removals that a plan has shown.
 *
 * Every deletion that a reconciler records passes through here. One that would cost a group a
 * machine too many is left out, and the reconcile concludes as failed; its other effects still run.
 * A machine costs nothing if it is leaving already, or if its instance is gone.
 *
 * The limits come from a group's annotation drover/planned-removals, by which a command limits
 * another process, or else from engine_limit_removals. */
#pragma once
#include "engine/engine.h"

#define REASON_PLAN_EXCEEDED "PlanExceeded"

/* Groups are named by object_title. */
typedef struct {
    int (*allowance)(const void *data, const char *group);

    /* Optional: no object of a frozen group is reconciled, unless its annotation has a limit. */
    bool (*is_frozen)(const void *data, const char *group);
    const void *data;

    /* A machine costs nothing if a health check has failed it, or an autoscaler has marked it. */
    bool allows_repairs;
} removal_limits;

/* A zeroed `limits` lifts them. */
void engine_limit_removals(engine *self, removal_limits limits);

/* How a group has run into those limits, or NULL if none has. */
const char *engine_exceeded_limit(const engine *self);

/* For the gate: counts a node that has no Machine against the group of the object that is being
 * reconciled. The same `node` counts once. Settled if it may go. */
reconcile_result ctx_count_removal(reconcile_context *ctx, const char *node);

/* For the pool controller: the cloud has ended the instance of the Machine with that name, or is
 * ending it, or it belongs to somebody else. Deleting the Machine in this reconcile is free. */
void ctx_exempt_removal(reconcile_context *ctx, const char *name);
