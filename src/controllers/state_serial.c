/* Telling the latest state of a fleet from an old copy of it. The Cluster has a serial, and so has
 * a Lease in the workload cluster, which no backup of the state holds. The serial goes up before
 * and after each burst of work, first in the state, and then in the Lease. So a state that is
 * behind its Lease is not the latest, and of two copies in use at once only one can act. */
#include "api/kubernetes/lease.h"
#include "api/names.h"
#include "api/state_annotation.h"
#include "controllers/cluster_members.h"
#include "controllers/fleet.h"

#define LEASE_NAMESPACE "kube-system"
#define LONGEST_UNRECORDED SECONDS(30)
#define BURST_ENDS_AFTER SECONDS(5)
#define LONGEST_CONNECTING SECONDS(30)

typedef struct {
    const char *lease;        /* Its name, which stays when the Cluster is moved. */
    const char *workload_uid; /* Of the cluster that has it. */
    int serial;
    const char *writer; /* Tells apart two copies that have reached the same serial. */
} state_serial;

static const record_field serial_fields[] = {
    FIELD(state_serial, lease, "lease"),
    FIELD(state_serial, workload_uid, "cluster"),
    FIELD(state_serial, serial, "serial"),
    FIELD(state_serial, writer, "writer"),
};
static const record_type serial_record = RECORD_TYPE(state_serial, serial_fields);

static state_serial serial_of(reconcile_context *ctx, const capi_cluster *obj)
{
    state_serial found;
    record_read(&serial_record,
                state_annotation_read(ctx_arena(ctx), &obj->meta, ANNOTATION_STATE_SERIAL), &found);
    const char *uid = meta_annotation(&obj->meta, ANNOTATION_WORKLOAD_UID);
    if (found.lease != NULL && g_strcmp0(found.workload_uid, uid) == 0)
        return found;
    return (state_serial){.lease = arena_printf(ctx_arena(ctx), "drover-%s", obj->meta.uid),
                          .workload_uid = uid};
}

static const char *this_writer(reconcile_context *ctx)
{
    json_t *scratch = ctx_scratch(ctx);
    if (tree_get(scratch, "writer") == NULL)
        tree_set(scratch, "writer", json_sprintf("%08x%08x", ctx_random(ctx), ctx_random(ctx)));
    return tree_string(scratch, "writer");
}

static bool is_held(reconcile_context *ctx, const kube_lease *lease)
{
    return lease != NULL && g_strcmp0(lease->holder, this_writer(ctx)) == 0;
}

static bool is_level(state_serial state, const kube_lease *lease)
{
    return lease != NULL
               ? lease->transitions == state.serial && g_strcmp0(lease->holder, state.writer) == 0
               : state.serial == 0;
}

static bool is_behind(reconcile_context *ctx, state_serial state, const kube_lease *lease)
{
    /* The Lease goes with the fleet, and is not there before the first serial has reached it. */
    if (lease == NULL)
        return state.serial > 1;
    /* Replacing the Cluster with kubectl drops its annotations. */
    if (state.serial == 0 && is_held(ctx, lease))
        return false;
    return lease->transitions >= state.serial && !is_level(state, lease);
}

/* It names one Lease at one moment, so an annotation that is left in place accepts nothing else. */
static const char *acceptance_of(reconcile_context *ctx, state_serial state,
                                 const kube_lease *lease)
{
    return lease != NULL ? arena_printf(ctx_arena(ctx), "%d", lease->transitions)
                         : arena_printf(ctx_arena(ctx), "%d-without-lease", state.serial);
}

static reconcile_result outdated(reconcile_context *ctx, const capi_cluster *obj,
                                 state_serial state, const kube_lease *lease)
{
    const char *finding =
        lease != NULL
            ? arena_printf(ctx_arena(ctx), "another copy of it has changed the fleet, at serial %d",
                           lease->transitions)
            : "the fleet's Lease has gone, as it does when another copy deletes the fleet";
    return result_failed(ctx, REASON_STATE_OUTDATED,
                         "this state is at serial %d, and %s (Lease %s/%s in the workload "
                         "cluster). Nothing is created, deleted or forgotten with it. Use the "
                         "latest state; if that is lost, annotate Cluster %s with %s: \"%s\"",
                         state.serial, finding, LEASE_NAMESPACE, state.lease, obj->meta.name,
                         ANNOTATION_ACCEPT_STATE, acceptance_of(ctx, state, lease));
}

static bool is_next_serial_owed(reconcile_context *ctx, int serial)
{
    return tree_int(ctx_scratch(ctx), "serialOwed", 0) > serial;
}

/* Whether work has been done that the serial does not show yet. */
static bool has_unrecorded_work(reconcile_context *ctx, int serial)
{
    fence_status fence = fence_get(ctx);
    /* A command is about to exit, whereas a manager can wait for the end of a burst of work. */
    GTimeSpan quiet = ctx_is_standalone(ctx) ? MILLISECONDS(100) : BURST_ENDS_AFTER;
    if (fence.first_use != 0 &&
        ctx_reached(ctx, MIN(fence.last_use + quiet, fence.first_use + LONGEST_UNRECORDED))) {
        /* The write may fail, so what is owed is kept. */
        tree_set(ctx_scratch(ctx), "serialOwed", json_integer(serial + 1));
        fence_forget_uses(ctx);
    }
    return is_next_serial_owed(ctx, serial) || fence_get(ctx).first_use != 0;
}

/* The serial with which this burst of work begins, or 0 between bursts. */
static gint64 burst_serial(reconcile_context *ctx, int serial, bool has_work)
{
    json_t *scratch = ctx_scratch(ctx);
    bool is_requested = fence_get(ctx).is_requested;
    if (has_work || is_requested)
        tree_set(scratch, "lastWork", json_integer(ctx_now(ctx)));
    if (ctx_reached(ctx, tree_int(scratch, "lastWork", 0) + BURST_ENDS_AFTER))
        tree_set(scratch, "burst", NULL);
    else if (is_requested && tree_get(scratch, "burst") == NULL)
        tree_set(scratch, "burst", json_integer(serial + 1));
    return tree_int(scratch, "burst", 0);
}

static void write_serial(reconcile_context *ctx, capi_cluster *obj, workload *nodes,
                         state_serial state, const kube_lease *lease)
{
    json_auto_t *tree = record_to_tree(&serial_record, &state);
    state_annotation_write(&obj->meta, ANNOTATION_STATE_SERIAL, tree);
    ctx_checkpoint(ctx);
    kube_lease *draft = lease != NULL
                            ? ctx_edit_unchanged(ctx, lease)
                            : object_new(ctx_arena(ctx), &lease_kind, LEASE_NAMESPACE, state.lease);
    draft->holder = state.writer;
    draft->transitions = state.serial;
    meta_set_label(&draft->meta, LABEL_CLUSTER, obj->meta.name);
    if (lease == NULL)
        workload_create(ctx, nodes, draft);
}

/* For when the Lease cannot be read. */
static fleet_check by_last_check(reconcile_context *ctx, const capi_cluster *obj,
                                 const char *problem)
{
    const json_t *is_latest = tree_get(ctx_scratch(ctx), "isLatest");
    bool is_open = is_latest != NULL ? json_is_true(is_latest) : serial_of(ctx, obj).serial == 0;
    return (fleet_check){.fence = is_open ? FENCE_OPEN : FENCE_CLOSED,
                         .why = result_waiting(ctx, REASON_WORKLOAD_UNREACHABLE, "%s", problem)};
}

fleet_check state_serial_check(reconcile_context *ctx, capi_cluster *obj, workload *nodes)
{
    if (ctx_skips_serial(ctx))
        return (fleet_check){.fence = FENCE_OPEN};
    state_serial state = serial_of(ctx, obj);
    const GError *error = NULL;
    const kube_lease *lease =
        workload_poll(ctx, nodes, &lease_kind, LEASE_NAMESPACE, state.lease, &error);
    if (error != NULL || !ctx_reads_complete(ctx))
        return by_last_check(ctx, obj, error != NULL ? error->message : "");
    if (lease == NULL && obj->meta.deleting && !cluster_has_machines(ctx, obj))
        return (fleet_check){.fence = FENCE_OPEN};

    bool was_behind = is_behind(ctx, state, lease);
    const char *accepted = meta_annotation(&obj->meta, ANNOTATION_ACCEPT_STATE);
    bool is_latest = !was_behind || g_strcmp0(accepted, acceptance_of(ctx, state, lease)) == 0;
    tree_set(ctx_scratch(ctx), "isLatest", json_boolean(is_latest));
    if (!is_latest)
        return (fleet_check){.fence = FENCE_CLOSED, .why = outdated(ctx, obj, state, lease)};
    if (ctx_fencing(ctx) != FENCING_ON)
        return (fleet_check){.fence = FENCE_OPEN};

    bool has_work = has_unrecorded_work(ctx, state.serial);
    gint64 burst = burst_serial(ctx, state.serial, has_work);
    bool is_open = burst != 0 && !was_behind && is_held(ctx, lease) && lease->transitions >= burst;
    bool is_due = is_next_serial_owed(ctx, state.serial) || (burst != 0 && !is_open);
    if (lease != NULL ? lease->transitions >= state.serial && (is_due || !is_level(state, lease))
                      : state.serial == 0 && is_due) {
        state.serial = (lease != NULL ? lease->transitions : 0) + 1;
        state.writer = this_writer(ctx);
    }
    if (!is_level(state, lease))
        write_serial(ctx, obj, nodes, state, lease);
    fleet_check checked = {.fence = is_open ? FENCE_OPEN : FENCE_ON_REQUEST};
    if (has_work)
        checked.recording = result_waiting(ctx, "RecordingState", "the state's serial is going up");
    return checked;
}

void state_serial_forget_check(reconcile_context *ctx)
{
    tree_set(ctx_scratch(ctx), "isLatest", NULL);
    tree_set(ctx_scratch(ctx), "unreachableSince", NULL);
}

/* Deletions go on in the end, so that a drain's timeout frees a fleet whose cluster has died. */
fleet_check state_serial_unknown(reconcile_context *ctx, const capi_cluster *obj,
                                 const char *problem)
{
    fleet_check checked = by_last_check(ctx, obj, problem);
    json_t *scratch = ctx_scratch(ctx);
    if (checked.fence == FENCE_OPEN || tree_get(scratch, "isLatest") != NULL)
        return checked;
    instant since = tree_int(scratch, "unreachableSince", ctx_now(ctx));
    tree_set(scratch, "unreachableSince", json_integer(since));
    if (ctx_reached(ctx, since + LONGEST_CONNECTING))
        checked.fence = FENCE_UNVERIFIED;
    return checked;
}

reconcile_result state_serial_remove(reconcile_context *ctx, const capi_cluster *obj)
{
    state_serial state = serial_of(ctx, obj);
    workload *nodes = state.serial > 0 ? ctx_workload(ctx, obj->meta.name).cluster : NULL;
    const GError *error = NULL;
    const kube_lease *lease =
        nodes != NULL ? workload_poll(ctx, nodes, &lease_kind, LEASE_NAMESPACE, state.lease, &error)
                      : NULL;
    return await_deletion(ctx, lease != NULL ? &lease->meta : NULL, "DeletingLease");
}
