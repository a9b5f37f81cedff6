/* What a reconciler can do. One reconcile reads through its context, records effects, and returns a
 * result. It does no I/O: the engine carries out the effects afterwards.
 *
 * Where controller-runtime has Watches and Owns, a read is its own subscription: the object is
 * reconciled again when anything that it read changes, or something that it missed appears. A read
 * that has no result looks like a miss, and leaves the reads incomplete. If that read is still
 * pending, the whole reconcile is discarded; if it failed, only the object's status is written.
 * Whatever these functions return lasts until the reconcile ends. */
#pragma once
#include "api/meta.h"
#include "base/error.h"

typedef struct reconcile_context reconcile_context;
typedef struct bootstrap_driver bootstrap_driver;
typedef struct cloud_account cloud_account;
typedef struct machine_size machine_size;
struct machine_spec;
typedef struct pool_driver pool_driver;
typedef struct workload_login workload_login;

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

    /* `record` is a private copy of the object, as the kind's struct. Changes to it are written
     * after the other effects: metadata and spec first, then the status. Its tree is a draft
     * (base/tree.h), so replace a member that is a subtree, and never edit it in place. */
    reconcile_result (*reconcile)(reconcile_context *ctx, void *record);

    /* Optional, for an object that is orphaned (engine/orphan.h). Settled once nothing in the cloud
     * says that it is drover's, and its dependents have gone. It ends no machine. */
    reconcile_result (*release)(reconcile_context *ctx, void *record);

    /* For a provider whose objects stand for resources in a cloud account. */
    const cloud_account *account;
    bool keeps_fence; /* Set by the Cluster controller: see engine/fence.h. */

    /* Set by the Cluster controller, and called in any reconcile that needs a workload cluster with
     * no kubeconfig Secret. Settled with `login` untouched if there is no other way in. */
    reconcile_result (*workload_login)(reconcile_context *ctx, const char *cluster_name,
                                       workload_login *login);

    /* Optional, for a kind of machine template. Appends to `names` the failure domains in which
     * that Cluster's subnets can hold the template's machines. The MachineSet controller calls
     * it. */
    reconcile_result (*failure_domains)(reconcile_context *ctx, const void *template,
                                        const char *cluster_name, json_t *names);

    /* Optional, for a kind of machine template, in a plan. Sets `size` if the cloud tells it. A
     * failure must leave the reconcile's reads complete. */
    void (*machine_size)(reconcile_context *ctx, const void *template, const char *cluster_name,
                         machine_size *size);

    /* For a kind of machine template: it writes Secrets that bootstrap configs may name, so a plan
     * has to run it. */
    bool supplies_secrets;

    /* Optional, for a kind of machine template, in a plan. Settled if the provider makes the data
     * of such machines itself, as they name no source for it. */
    reconcile_result (*check_bootstrap_data)(reconcile_context *ctx, const void *template,
                                             const struct machine_spec *spec);

    const pool_driver *pool_driver;           /* For a provider's kind of pool. */
    const bootstrap_driver *bootstrap_driver; /* For a kind of bootstrap config. */
} controller;

/* Results */

reconcile_result result_settled(void);

/* Copies `reason`, and formats the message, into the reconcile's memory. */
reconcile_result result_new(reconcile_context *ctx, result_state state, result_cause cause,
                            const char *reason, const char *format, ...) G_GNUC_PRINTF(5, 6);

#define result_waiting(ctx, reason, ...) \
    result_new(ctx, RESULT_WAITING, CAUSE_OTHER, reason, __VA_ARGS__)

/* Marks a wait that the clock will end, so that `apply` does not take it for a stall. */
reconcile_result result_until(reconcile_result waiting, instant until);

/* A wait that only a person ends. `apply` does not wait with it. */
#define result_on_hold(ctx, ...) \
    result_new(ctx, RESULT_WAITING, CAUSE_PAUSED, "Paused", __VA_ARGS__)

/* Waiting will not help: somebody must change something. */
#define result_failed(ctx, reason, ...) \
    result_new(ctx, RESULT_FAILED, CAUSE_OTHER, reason, __VA_ARGS__)

static inline bool is_settled(reconcile_result state)
{
    return state.state == RESULT_SETTLED;
}

/* `first`, unless that is settled. */
static inline reconcile_result first_unsettled(reconcile_result first, reconcile_result second)
{
    return is_settled(first) ? second : first;
}

/* Whether every read so far has had a result. */
bool ctx_reads_complete(const reconcile_context *ctx);

/* What to return when the reads are incomplete: pending, or failed with the read's error. */
reconcile_result result_incomplete(reconcile_context *ctx);

/* The result to report in conditions: `reached`, unless the reads are incomplete or the last
 * effects failed. After such a failure, only the object's status is written until a back-off
 * ends. */
reconcile_result ctx_conclude(reconcile_context *ctx, reconcile_result reached);

/* The context */

arena *ctx_arena(reconcile_context *ctx);
const object_meta *ctx_object(const reconcile_context *ctx);
instant ctx_now(const reconcile_context *ctx);
guint32 ctx_random(reconcile_context *ctx);

/* The value that tags this store's cloud resources, so that another store leaves them alone. */
const char *ctx_store_identity(const reconcile_context *ctx);

/* Whether the store is the embedded one, on which no other controller acts. */
bool ctx_is_standalone(const reconcile_context *ctx);

/* Whether the process exits once the objects have settled, as a plain `apply` does. */
bool ctx_is_one_shot(reconcile_context *ctx);

/* The controller that this process runs for `kind`, or NULL. */
const controller *ctx_controller(const reconcile_context *ctx, const api_kind *kind);

/* All controllers that the engine was started with, ending in NULL. */
const controller *const *ctx_controllers(const reconcile_context *ctx);

/* Whether `when` has come. If not, the object is requeued for then, as with RequeueAfter. */
bool ctx_reached(reconcile_context *ctx, instant when);

/* A JSON object that this object's later reconciles see too. It does not survive a restart. */
json_t *ctx_scratch(reconcile_context *ctx);

/* Cached objects, in the reconciled object's namespace unless the kind is cluster-scoped */

/* What the cache knows of an object without decoding it. */
typedef struct {
    const api_kind *kind;
    const char *namespace, *name, *uid;
    const char *controller_uid; /* NULL when it has no controller. */
    instant created;
    bool deleting;
    const json_t *labels; /* Equal maps are the same pointer. */
    const void *indexed;  /* The kind's indexed fields, if it has any. */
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

/* These requeue the object only when a summary changes, which is far less often. */
const summary *ctx_peek(reconcile_context *ctx, const api_kind *kind, const char *name);
summary_list ctx_scan_all(reconcile_context *ctx, const api_kind *kind);

/* Lists every cached namespace, and subscribes to nothing. */
summary_list ctx_list_everywhere(reconcile_context *ctx, const api_kind *kind);

/* Those that `uid` controls, or with NULL, those that have no controller. */
summary_list ctx_scan_controlled(reconcile_context *ctx, const api_kind *kind, const char *uid);

/* Those with that value of the cluster-name, pool-name or deployment-name label. */
summary_list ctx_scan_labelled(reconcile_context *ctx, const api_kind *kind, const char *label,
                               const char *value);

/* Those whose kind's lookup_key is `key`. */
summary_list ctx_scan_key(reconcile_context *ctx, const api_kind *kind, const char *key);

/* The record behind a summary that this reconcile got from the store or a workload cluster. */
const void *ctx_open(reconcile_context *ctx, const summary *object);

/* The contract of a provider kind that this reconcile has read. */
provider_contract ctx_contract(reconcile_context *ctx, const api_kind *kind);

typedef struct {
    int creates, deletes, mutations;
} writes_under_way;

/* The effects of that object's last reconcile, if it is still waiting for them. The cache may show
 * some of them already. */
writes_under_way ctx_under_way(reconcile_context *ctx, const summary *object);

/* The decoded value of one key of a Secret, with a NUL after it, read on demand and kept fresh.
 * NULL if the Secret or the key is absent. `length` may be NULL. */
const char *ctx_secret(reconcile_context *ctx, const char *namespace, const char *name,
                       const char *key, size_t *length);

/* Whether a Secret in the object's namespace exists and can be read. A failure to read it leaves
 * the reads complete. */
bool ctx_secret_is_readable(reconcile_context *ctx, const char *name);

/* Effects. They run in order after the reconcile, and stop at the first failure. */

/* An editable copy of a record that this reconcile read. The changes that it has when the reconcile
 * ends are written at this place in the order. A second call gives the same copy. */
void *ctx_edit(reconcile_context *ctx, const void *record);

/* The same, but the write fails if the object has changed since it was read. */
void *ctx_edit_unchanged(reconcile_context *ctx, const void *record);

/* Writes the changes made so far to the reconciled object, before any later effect. */
void ctx_checkpoint(reconcile_context *ctx);

/* `record` comes from object_new or object_decode, and is encoded at the end of the reconcile. A
 * name that is taken is a failure. */
void ctx_create(reconcile_context *ctx, void *record);

/* An object that is already gone counts as deleted. */
void ctx_delete(reconcile_context *ctx, const void *record);
void ctx_delete_summary(reconcile_context *ctx, const summary *object);

/* Effects recorded between these two run concurrently, and do not stop each other. */
void ctx_begin_independent(reconcile_context *ctx);
void ctx_end_independent(reconcile_context *ctx);

/* Sends an Event about the object, once the effects before it have succeeded. A reconcile that
 * writes nothing else sends none. */
#define ctx_event(ctx, ...) ctx_event_about(ctx, ctx_object(ctx), __VA_ARGS__)

/* The same, about another object. */
void ctx_event_about(reconcile_context *ctx, const object_meta *object, bool warning,
                     const char *reason, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* What the history cannot see in a write: why a Machine is deleted, or in a pool without Machines,
 * which instance joins or ends. */
typedef struct {
    const char *uid;              /* Of the Machine, or of such a MachinePool. */
    const char *instance, *node;  /* For such a pool. An end need not name the Node. */
    const char *reason, *message; /* For an end: see api/core/end_reasons.h. */
} machine_note;

/* Tells the engine's observer at once, so the write may never follow. */
void ctx_note_machine(reconcile_context *ctx, machine_note note);

/* Says that nothing depends on this status. Its write may then wait for a lull in the engine's
 * writes, and a later status may replace it meanwhile. */
void ctx_defer_status(reconcile_context *ctx, GTimeSpan at_most);

/* Services (engine/service.h). These functions take over `request`. */

typedef struct {
    const char *service;
    json_t *request;       /* Equal requests share one result, across objects. */
    const char *watch_key; /* A mutation that names this key makes the query pending again. */

    /* The query is repeated at each multiple of its subscribers' shortest period, so that reads
     * fall together. Meanwhile the old result stands, and an equal one requeues nobody. */
    GTimeSpan period;
    bool optional; /* Its failure leaves the reads complete. */
} query_spec;

/* Neither `value` nor `error` is set while the query is pending. Never edit `value`. */
typedef struct {
    json_t *value; /* JSON null if the service gave no result. */
    const GError *error;
    instant when; /* When the request was sent. */
} query_result;

query_result ctx_query(reconcile_context *ctx, query_spec spec);

typedef struct {
    const char *service;
    json_t *request;
    const char *description;   /* For logs and plans: "CreateGroup web". No secrets. */
    const char *watch_keys[3]; /* The queries that it outdates, even if it fails. */
    const char *reply_key;     /* Optional: keeps the outcome for ctx_reply. */
    bool tolerant;             /* Its failure stops no later effect: see ctx_reply. */
} mutation;

void ctx_mutate(reconcile_context *ctx, mutation wanted);

/* The outcome of the last mutation with that key, if any. It is kept until a reconcile settles
 * without calling this function, and does not survive a restart. */
query_result ctx_reply(reconcile_context *ctx, const char *reply_key);
