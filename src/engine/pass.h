/* One run of a reconciler: it reads, records effects, and gives a verdict. It does no I/O.
 *
 * Whatever it reads, misses included, runs it again when it changes. A read that cannot be answered
 * looks like a miss and makes the pass unsure: if it is pending the whole pass is discarded, and if
 * it failed only the object's own status is written. Everything returned lasts for the pass. */
#pragma once
#include "api/meta.h"
#include "base/error.h"

typedef struct pass pass;
typedef struct cloud_account cloud_account;

typedef enum {
    VERDICT_SETTLED,
    VERDICT_WAITING,
    VERDICT_PENDING,
    VERDICT_FAILED,
} verdict_state;

/* Why an object is not settled, for code that must tell these cases apart. */
typedef enum {
    CAUSE_OTHER,
    CAUSE_CLOCK,  /* It waits for a time. */
    CAUSE_PAUSED, /* It waits for a person. */
    CAUSE_READ_FAILED,
    CAUSE_WRITE_FAILED,
} verdict_cause;

/* Unless settled or pending, `reason` is a condition's reason and `message` is for people. */
typedef struct {
    verdict_state state;
    verdict_cause cause;
    const char *reason;
    const char *message;
    instant until; /* With CAUSE_CLOCK. */
} verdict;

typedef struct controller {
    const char *name; /* As --controllers spells it. */
    const api_kind *kind;

    /* `record` is the kind's struct, and the pass's own copy: what differs when this returns is
     * written after the other effects, metadata and spec first and then the status. Its tree is a
     * draft (base/tree.h), so replace a member that is a subtree, and never edit it. */
    verdict (*reconcile)(pass *p, void *record);

    /* For a provider whose objects stand for resources in a cloud account. */
    const cloud_account *account;
    bool keeps_fence; /* The Cluster's: see engine/fence.h. */

    /* Optional, for a kind of machine template. Appends to `names` the failure domains in which
     * that Cluster's subnets can hold the template's machines. It runs in a MachineSet's pass. */
    verdict (*failure_domains)(pass *p, const void *template, const char *cluster_name,
                               json_t *names);
} controller;

/* Verdicts */

verdict verdict_settled(void);
verdict verdict_waiting(pass *p, const char *reason, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Marks a wait that the clock will end, so that `apply` does not take it for a stall. */
verdict verdict_until(verdict waiting, instant until);

/* A wait that only a person ends. `apply` does not wait with it. */
verdict verdict_on_hold(pass *p, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Waiting will not help: somebody must change something. */
verdict verdict_failed(pass *p, const char *reason, const char *format, ...) G_GNUC_PRINTF(3, 4);

static inline bool is_settled(verdict state)
{
    return state.state == VERDICT_SETTLED;
}

/* `first`, unless that is settled. */
static inline verdict either(verdict first, verdict second)
{
    return is_settled(first) ? second : first;
}

/* Whether every read so far was answered. */
bool pass_sure(const pass *p);

/* The verdict of a pass that is not sure: pending, or failed with the read's error. */
verdict verdict_unsure(pass *p);

/* What to report in conditions: `reached`, unless the pass is unsure or its last effects failed.
 * After such a failure, passes write only their own status until a back-off has run out. */
verdict pass_conclude(pass *p, verdict reached);

/* Surroundings */

arena *pass_arena(pass *p);
const object_meta *pass_own(const pass *p);
instant pass_now(const pass *p);
guint32 pass_random(pass *p);

/* Tags what this store makes in a cloud, so that another store leaves it alone. */
const char *pass_store_identity(const pass *p);

/* Whether the store is the embedded one, on which no other controller acts. */
bool pass_is_standalone(const pass *p);

/* The controller that this process runs for `kind`, or NULL. */
const controller *pass_controller(const pass *p, const api_kind *kind);

/* All that it was started with, ending in NULL. */
const controller *const *pass_controllers(const pass *p);

/* Whether `when` has come. If not, there will be a pass when it does. */
bool pass_reached(pass *p, instant when);

/* An object for notes to this object's later passes. It does not survive a restart. */
json_t *pass_notes(pass *p);

/* Cached objects, in the namespace of the pass's object unless the kind is cluster-scoped */

/* What a scan knows of an object without opening it. */
typedef struct {
    const api_kind *kind;
    const char *namespace, *name, *uid;
    const char *controller_uid; /* NULL when it has no controller. */
    instant created;
    bool deleting;
    const json_t *labels; /* Equal maps are the same pointer. */
    const void *traits;   /* The kind's traits struct, if it has one. */
} summary;

/* In no particular order. The array is the caller's to sort or shorten. */
typedef struct {
    const summary **items;
    size_t count;
} summary_list;

#define list_each(item, list)                                     \
    for (const summary *const *item##_at = (list).items, *(item); \
         item##_at < (list).items + (list).count && ((item) = *item##_at); item##_at++)

/* The kind's record, or NULL. `name` may be NULL. Never edit it: see pass_edit. */
const void *pass_get(pass *p, const api_kind *kind, const char *name);

/* For a reference that names its namespace. Check that it may be followed. */
const void *pass_get_in(pass *p, const api_kind *kind, const char *namespace, const char *name);

/* These run the pass again only when a summary changes, which is far less often. */
const summary *pass_peek(pass *p, const api_kind *kind, const char *name);
summary_list pass_scan_all(pass *p, const api_kind *kind);

/* In every namespace that is cached. A change to them runs no pass again. */
summary_list pass_list_everywhere(pass *p, const api_kind *kind);

/* Those that `uid` controls, or with NULL, those that have no controller. */
summary_list pass_scan_controlled(pass *p, const api_kind *kind, const char *uid);

/* Those with that value of the cluster-name, pool-name or deployment-name label. */
summary_list pass_scan_labelled(pass *p, const api_kind *kind, const char *label,
                                const char *value);

/* Those whose kind's lookup_key is `key`. */
summary_list pass_scan_key(pass *p, const api_kind *kind, const char *key);

/* The record behind a summary from this pass, be it of the store or of a workload cluster. */
const void *pass_open(pass *p, const summary *object);

/* The contract of a provider kind that this pass has read. */
provider_contract pass_contract(pass *p, const api_kind *kind);

typedef struct {
    int creates, deletes, mutations;
} writes_under_way;

/* What that object's own last pass is still doing. The cache may show some of it already. */
writes_under_way pass_under_way(pass *p, const summary *object);

/* The decoded value of one key of a Secret, with a NUL after it, read on demand and kept fresh.
 * NULL if the Secret or the key is absent. `length` may be NULL. */
const char *pass_secret(pass *p, const char *namespace, const char *name, const char *key,
                        size_t *length);

/* Whether a Secret of the object's namespace exists and can be read. The pass stays sure if not. */
bool pass_secret_is_readable(pass *p, const char *name);

/* Effects. They run in order after the pass, and stop at the first failure. */

/* A copy of a record that this pass read. What differs at the end of the pass is written, at this
 * place in the order. Asking twice gives the same copy. */
void *pass_edit(pass *p, const void *record);

/* The same, but the write fails if the object has changed since it was read. */
void *pass_edit_unchanged(pass *p, const void *record);

/* Writes the changes made so far to the pass's own object, before any later effect. */
void pass_checkpoint(pass *p);

/* `record` comes from object_new or object_decode, and is encoded at the end of the pass. A name
 * that is taken is a failure. */
void pass_create(pass *p, void *record);

/* An object that is already gone counts as deleted. */
void pass_delete(pass *p, const void *record);
void pass_delete_summary(pass *p, const summary *object);

/* Effects recorded between these two run side by side, and do not stop each other. */
void pass_begin_independent(pass *p);
void pass_end_independent(pass *p);

/* An Event about the pass's object, once the effects before it have succeeded. A pass that
 * writes nothing else sends none. */
void pass_event(pass *p, bool warning, const char *reason, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Nothing depends on this pass's status, so it may wait for a lull in the engine's writes, and be
 * overtaken meanwhile. */
void pass_defer_status(pass *p, GTimeSpan at_most);

/* Services (engine/service.h). Requests are taken over by the pass. */

typedef struct {
    const char *service;
    json_t *request;   /* Equal requests share one answer, across objects. */
    const char *topic; /* A mutation that names it makes the answer pending again. */

    /* The answer is read again at each multiple of the shortest period that anybody asks for, so
     * that reads fall together. Meanwhile the old answer stands, and an equal one wakes nobody. */
    GTimeSpan period;
    bool optional; /* Its failure leaves the pass sure. */
} question;

/* Neither is set while it is pending. Never edit `value`. */
typedef struct {
    json_t *value; /* JSON null if the service gave no result. */
    const GError *error;
    instant when; /* When the request was sent. */
} answer;

answer pass_ask(pass *p, question asked);

typedef struct {
    const char *service;
    json_t *request;
    const char *description; /* For logs and plans: "CreateGroup web". No secrets. */
    const char *topics[3];   /* The reads that it outdates, whether or not it succeeds. */
    const char *reply_key;   /* Optional: keeps the outcome for pass_reply. */
    bool tolerant;           /* Its failure stops nothing; the next pass judges the reply. */
    const char *action;      /* What a plan counts it as: "CreateGroup". */
} mutation;

void pass_mutate(pass *p, mutation wanted);

/* The outcome of the last mutation with that key, if any. It is kept until a pass settles without
 * asking for it, and does not survive a restart. */
answer pass_reply(pass *p, const char *reply_key);
