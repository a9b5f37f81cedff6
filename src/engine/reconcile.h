/* One run of a reconciler: it reads, records effects, and gives a verdict. It does no I/O.
 *
 * Whatever it reads, misses included, runs it again when it changes. A read that cannot be answered
 * looks like a miss and makes the pass unsure: if it is pending the whole pass is discarded, and if
 * it failed only the object's own status is written. Everything returned lasts for the pass. */
#pragma once
#include "api/meta.h"
#include "base/error.h"

typedef struct reconcile_context reconcile_context;
typedef struct cloud_account cloud_account;

typedef enum {
    RESULT_SETTLED,
    RESULT_WAITING,
    RESULT_PENDING,
    RESULT_FAILED,
} result_state;

/* Why an object is not settled, for code that must tell these cases apart. */
typedef enum {
    CAUSE_OTHER,
    CAUSE_CLOCK,  /* It waits for a time. */
    CAUSE_PAUSED, /* It waits for a person. */
    CAUSE_READ_FAILED,
    CAUSE_WRITE_FAILED,
} result_cause;

/* Unless settled or pending, `reason` is a condition's reason and `message` is for people. */
typedef struct {
    result_state state;
    result_cause cause;
    const char *reason;
    const char *message;
    instant until; /* With CAUSE_CLOCK. */
} reconcile_result;

typedef struct controller {
    const char *name; /* As --controllers spells it. */
    const api_kind *kind;

    /* `record` is the kind's struct, and the pass's own copy: what differs when this returns is
     * written after the other effects, metadata and spec first and then the status. Its tree is a
     * draft (base/tree.h), so replace a member that is a subtree, and never edit it. */
    reconcile_result (*reconcile)(reconcile_context *ctx, void *record);

    /* For a provider whose objects stand for resources in a cloud account. */
    const cloud_account *account;
    bool keeps_fence; /* The Cluster's: see engine/fence.h. */

    /* Optional, for a kind of machine template. Appends to `names` the failure domains in which
     * that Cluster's subnets can hold the template's machines. It runs in a MachineSet's pass. */
    reconcile_result (*failure_domains)(reconcile_context *ctx, const void *template,
                                        const char *cluster_name, json_t *names);
} controller;

/* Verdicts */

reconcile_result result_settled(void);
reconcile_result result_waiting(reconcile_context *ctx, const char *reason, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Marks a wait that the clock will end, so that `apply` does not take it for a stall. */
reconcile_result result_until(reconcile_result waiting, instant until);

/* A wait that only a person ends. `apply` does not wait with it. */
reconcile_result result_on_hold(reconcile_context *ctx, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

/* Waiting will not help: somebody must change something. */
reconcile_result result_failed(reconcile_context *ctx, const char *reason, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

static inline bool is_settled(reconcile_result state)
{
    return state.state == RESULT_SETTLED;
}

/* `first`, unless that is settled. */
static inline reconcile_result first_unsettled(reconcile_result first, reconcile_result second)
{
    return is_settled(first) ? second : first;
}

/* Whether every read so far was answered. */
bool ctx_reads_complete(const reconcile_context *ctx);

/* The verdict of a pass that is not sure: pending, or failed with the read's error. */
reconcile_result result_incomplete(reconcile_context *ctx);

/* What to report in conditions: `reached`, unless the pass is unsure or its last effects failed.
 * After such a failure, passes write only their own status until a back-off has run out. */
reconcile_result ctx_conclude(reconcile_context *ctx, reconcile_result reached);

/* Surroundings */

arena *ctx_arena(reconcile_context *ctx);
const object_meta *ctx_object(const reconcile_context *ctx);
instant ctx_now(const reconcile_context *ctx);
guint32 ctx_random(reconcile_context *ctx);

/* Tags what this store makes in a cloud, so that another store leaves it alone. */
const char *ctx_store_identity(const reconcile_context *ctx);

/* Whether the store is the embedded one, on which no other controller acts. */
bool ctx_is_standalone(const reconcile_context *ctx);

/* The controller that this process runs for `kind`, or NULL. */
const controller *ctx_controller(const reconcile_context *ctx, const api_kind *kind);

/* All that it was started with, ending in NULL. */
const controller *const *ctx_controllers(const reconcile_context *ctx);

/* Whether `when` has come. If not, there will be a pass when it does. */
bool ctx_reached(reconcile_context *ctx, instant when);

/* An object for notes to this object's later passes. It does not survive a restart. */
json_t *ctx_scratch(reconcile_context *ctx);

/* Cached objects, in the namespace of the pass's object unless the kind is cluster-scoped */

/* What a scan knows of an object without opening it. */
typedef struct {
    const api_kind *kind;
    const char *namespace, *name, *uid;
    const char *controller_uid; /* NULL when it has no controller. */
    instant created;
    bool deleting;
    const json_t *labels; /* Equal maps are the same pointer. */
    const void *indexed;  /* The kind's traits struct, if it has one. */
} summary;

/* In no particular order. The array is the caller's to sort or shorten. */
typedef struct {
    const summary **items;
    size_t count;
} summary_list;

#define list_each(item, list)                                     \
    for (const summary *const *item##_at = (list).items, *(item); \
         item##_at < (list).items + (list).count && ((item) = *item##_at); item##_at++)

/* The kind's record, or NULL. `name` may be NULL. Never edit it: see ctx_edit. */
const void *ctx_get(reconcile_context *ctx, const api_kind *kind, const char *name);

/* For a reference that names its namespace. Check that it may be followed. */
const void *ctx_get_in(reconcile_context *ctx, const api_kind *kind, const char *namespace,
                       const char *name);

/* These run the pass again only when a summary changes, which is far less often. */
const summary *ctx_peek(reconcile_context *ctx, const api_kind *kind, const char *name);
summary_list ctx_scan_all(reconcile_context *ctx, const api_kind *kind);

/* In every namespace that is cached. A change to them runs no pass again. */
summary_list ctx_list_everywhere(reconcile_context *ctx, const api_kind *kind);

/* Those that `uid` controls, or with NULL, those that have no controller. */
summary_list ctx_scan_controlled(reconcile_context *ctx, const api_kind *kind, const char *uid);

/* Those with that value of the cluster-name, pool-name or deployment-name label. */
summary_list ctx_scan_labelled(reconcile_context *ctx, const api_kind *kind, const char *label,
                               const char *value);

/* Those whose kind's lookup_key is `key`. */
summary_list ctx_scan_key(reconcile_context *ctx, const api_kind *kind, const char *key);

/* The record behind a summary from this pass, be it of the store or of a workload cluster. */
const void *ctx_open(reconcile_context *ctx, const summary *object);

/* The contract of a provider kind that this pass has read. */
provider_contract ctx_contract(reconcile_context *ctx, const api_kind *kind);

typedef struct {
    int creates, deletes, mutations;
} writes_under_way;

/* What that object's own last pass is still doing. The cache may show some of it already. */
writes_under_way ctx_under_way(reconcile_context *ctx, const summary *object);

/* The decoded value of one key of a Secret, with a NUL after it, read on demand and kept fresh.
 * NULL if the Secret or the key is absent. `length` may be NULL. */
const char *ctx_secret(reconcile_context *ctx, const char *namespace, const char *name,
                       const char *key, size_t *length);

/* Whether a Secret of the object's namespace exists and can be read. The pass stays sure if not. */
bool ctx_secret_is_readable(reconcile_context *ctx, const char *name);

/* Effects. They run in order after the pass, and stop at the first failure. */

/* A copy of a record that this pass read. What differs at the end of the pass is written, at this
 * place in the order. Asking twice gives the same copy. */
void *ctx_edit(reconcile_context *ctx, const void *record);

/* The same, but the write fails if the object has changed since it was read. */
void *ctx_edit_unchanged(reconcile_context *ctx, const void *record);

/* Writes the changes made so far to the pass's own object, before any later effect. */
void ctx_checkpoint(reconcile_context *ctx);

/* `record` comes from object_new or object_decode, and is encoded at the end of the pass. A name
 * that is taken is a failure. */
void ctx_create(reconcile_context *ctx, void *record);

/* An object that is already gone counts as deleted. */
void ctx_delete(reconcile_context *ctx, const void *record);
void ctx_delete_summary(reconcile_context *ctx, const summary *object);

/* Effects recorded between these two run side by side, and do not stop each other. */
void ctx_begin_independent(reconcile_context *ctx);
void ctx_end_independent(reconcile_context *ctx);

/* An Event about the pass's object, once the effects before it have succeeded. A pass that
 * writes nothing else sends none. */
void ctx_event(reconcile_context *ctx, bool warning, const char *reason, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Nothing depends on this pass's status, so it may wait for a lull in the engine's writes, and be
 * overtaken meanwhile. */
void ctx_defer_status(reconcile_context *ctx, GTimeSpan at_most);

/* Services (engine/service.h). Requests are taken over by the pass. */

typedef struct {
    const char *service;
    json_t *request;       /* Equal requests share one answer, across objects. */
    const char *watch_key; /* A mutation that names it makes the answer pending again. */

    /* The answer is read again at each multiple of the shortest period that anybody asks for, so
     * that reads fall together. Meanwhile the old answer stands, and an equal one wakes nobody. */
    GTimeSpan period;
    bool optional; /* Its failure leaves the pass sure. */
} query_spec;

/* Neither is set while it is pending. Never edit `value`. */
typedef struct {
    json_t *value; /* JSON null if the service gave no result. */
    const GError *error;
    instant when; /* When the request was sent. */
} query_result;

query_result ctx_query(reconcile_context *ctx, query_spec asked);

typedef struct {
    const char *service;
    json_t *request;
    const char *description;   /* For logs and plans: "CreateGroup web". No secrets. */
    const char *watch_keys[3]; /* The reads that it outdates, whether or not it succeeds. */
    const char *reply_key;     /* Optional: keeps the outcome for ctx_reply. */
    bool tolerant;             /* Its failure stops nothing; the next pass judges the reply. */
    const char *action;        /* What a plan counts it as: "CreateGroup". */
} mutation;

void ctx_mutate(reconcile_context *ctx, mutation wanted);

/* The outcome of the last mutation with that key, if any. It is kept until a pass settles without
 * asking for it, and does not survive a restart. */
query_result ctx_reply(reconcile_context *ctx, const char *reply_key);
