/* An object's writes to Azure. They go one at a time, with back-off, and each operation is
 * polled to its end, also across a restart. */
#pragma once
#include "providers/azure/client/target.h"

typedef struct {
    const char *description; /* For logs and plans: the action and its subject. */
    azure_call call;
} azure_write;

azure_write azure_write_of(arena *memory, const char *action, const char *subject, azure_call call);

typedef struct {
    reconcile_context *ctx;
    const azure_target *target;
    bool running;
    const char *problem; /* Why the last write failed, until another has succeeded. */
    bool refused;        /* Repeating the write is not expected to help. */
    const char *last;    /* The description of the last write that succeeded. */
    const char *sent;    /* The description of the last write, whatever came of it. */
} azure_work;

/* Polls the object's operation, and updates its entry in status.longRunningOperationStates. */
azure_work azure_work_follow(reconcile_context *ctx, object_meta *obj, const azure_target *target,
                             const char *name);

/* Sends the write, unless it is backing off: because it has failed, or because it succeeded and is
 * wanted again straight away. */
void azure_work_start(const azure_work *work, azure_write wanted);

/* Sends a write for a resource that has no object, and does not follow its operation. A `tolerant`
 * one may fail without stopping the later effects. */
void azure_send(reconcile_context *ctx, const azure_target *target, azure_write write,
                bool tolerant);

/* Records that the resource needs no write, so that the last one may be sent again at any time. */
void azure_work_is_done(reconcile_context *ctx);

/* Whether Azure has refused this very write, and accepted no other since. */
bool azure_work_was_refused(reconcile_context *ctx, azure_write write);

/* The result of a reconcile that wants a write: failed if Azure refuses it, and otherwise
 * waiting. */
reconcile_result azure_work_result(const azure_work *work, const char *reason, const char *doing);

/* Whether a provisioning state is one in which nothing is under way. */
bool azure_is_at_rest(const char *state);
