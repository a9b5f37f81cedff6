/* Telling the latest state of a fleet from an old copy of it. The Cluster has a serial, and so has
 * a Lease in the workload cluster, which no backup of the state holds. The serial goes up before
 * and after each spell of work; first in the state, and then in the Lease. So a state that is
 * behind its Lease is not the latest, and of two copies in use at once only one can act. */
#include "api/kubernetes/lease.h"
#include "api/memo.h"
#include "api/names.h"
#include "controllers/cluster_members.h"
#include "controllers/fleet.h"

#define LEASE_NAMESPACE "kube-system"
#define LONGEST_UNRECORDED SECONDS(30)
#define SPELL_ENDS_AFTER SECONDS(5)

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

static state_serial serial_of(pass *p, const capi_cluster *own)
{
    state_serial found;
    record_read(&serial_record, memo_read(pass_arena(p), &own->meta, ANNOTATION_STATE_SERIAL),
                &found);
    const char *uid = meta_annotation(&own->meta, ANNOTATION_WORKLOAD_UID);
    if (found.lease != NULL && g_strcmp0(found.workload_uid, uid) == 0)
        return found;
    return (state_serial){.lease = arena_printf(pass_arena(p), "drover-%s", own->meta.uid),
                          .workload_uid = uid};
}

static const char *this_writer(pass *p)
{
    json_t *notes = pass_notes(p);
    if (tree_get(notes, "writer") == NULL)
        tree_set(notes, "writer", json_sprintf("%08x%08x", pass_random(p), pass_random(p)));
    return tree_string(notes, "writer");
}

static bool is_held(pass *p, const kube_lease *lease)
{
    return lease != NULL && g_strcmp0(lease->holder, this_writer(p)) == 0;
}

static bool is_level(state_serial state, const kube_lease *lease)
{
    return lease != NULL
               ? lease->transitions == state.serial && g_strcmp0(lease->holder, state.writer) == 0
               : state.serial == 0;
}

static bool is_behind(pass *p, state_serial state, const kube_lease *lease)
{
    /* The Lease goes with the fleet, and is not there before the first serial has reached it. */
    if (lease == NULL)
        return state.serial > 1;
    /* Replacing the Cluster with kubectl drops its annotations. */
    if (state.serial == 0 && is_held(p, lease))
        return false;
    return lease->transitions >= state.serial && !is_level(state, lease);
}

/* It names one Lease at one moment, so an annotation that is left in place accepts nothing else. */
static const char *acceptance_of(pass *p, state_serial state, const kube_lease *lease)
{
    return lease != NULL ? arena_printf(pass_arena(p), "%d", lease->transitions)
                         : arena_printf(pass_arena(p), "%d-without-lease", state.serial);
}

static verdict outdated(pass *p, const capi_cluster *own, state_serial state,
                        const kube_lease *lease)
{
    const char *finding =
        lease != NULL
            ? arena_printf(pass_arena(p), "another copy of it has changed the fleet, at serial %d",
                           lease->transitions)
            : "the fleet's Lease has gone, as it does when another copy deletes the fleet";
    return verdict_failed(p, REASON_STATE_OUTDATED,
                          "this state is at serial %d, and %s (Lease %s/%s in the workload "
                          "cluster). Nothing is created, deleted or forgotten with it. Use the "
                          "latest state; if that is lost, annotate Cluster %s with %s: \"%s\"",
                          state.serial, finding, LEASE_NAMESPACE, state.lease, own->meta.name,
                          ANNOTATION_ACCEPT_STATE, acceptance_of(p, state, lease));
}

static bool is_next_serial_owed(pass *p, int serial)
{
    return tree_int(pass_notes(p), "serialOwed", 0) > serial;
}

/* Whether work has been done that the serial does not show yet. */
static bool has_unrecorded_work(pass *p, int serial)
{
    fence_status fence = fence_get(p);
    /* A command is about to exit, whereas a manager can wait for the end of a spell of work. */
    GTimeSpan quiet = pass_is_standalone(p) ? MILLISECONDS(100) : SPELL_ENDS_AFTER;
    if (fence.first_use != 0 &&
        pass_reached(p, MIN(fence.last_use + quiet, fence.first_use + LONGEST_UNRECORDED))) {
        /* The write may fail, so what is owed is kept. */
        tree_set(pass_notes(p), "serialOwed", json_integer(serial + 1));
        fence_forget_uses(p);
    }
    return is_next_serial_owed(p, serial) || fence_get(p).first_use != 0;
}

/* The serial with which this spell of work begins, or 0 between spells. */
static gint64 spell_serial(pass *p, int serial, bool has_work)
{
    json_t *notes = pass_notes(p);
    bool is_requested = fence_get(p).is_requested;
    if (has_work || is_requested)
        tree_set(notes, "lastWork", json_integer(pass_now(p)));
    if (pass_reached(p, tree_int(notes, "lastWork", 0) + SPELL_ENDS_AFTER))
        tree_set(notes, "spell", NULL);
    else if (is_requested && tree_get(notes, "spell") == NULL)
        tree_set(notes, "spell", json_integer(serial + 1));
    return tree_int(notes, "spell", 0);
}

static void write_serial(pass *p, capi_cluster *own, workload *nodes, state_serial state,
                         const kube_lease *lease)
{
    json_auto_t *tree = record_to_tree(&serial_record, &state);
    memo_write(&own->meta, ANNOTATION_STATE_SERIAL, tree);
    pass_checkpoint(p);
    kube_lease *draft = lease != NULL
                            ? pass_edit_unchanged(p, lease)
                            : object_new(pass_arena(p), &lease_kind, LEASE_NAMESPACE, state.lease);
    draft->holder = state.writer;
    draft->transitions = state.serial;
    meta_set_label(&draft->meta, LABEL_CLUSTER, own->meta.name);
    if (lease == NULL)
        workload_create(p, nodes, draft);
}

fleet_check state_serial_check(pass *p, capi_cluster *own, workload *nodes)
{
    state_serial state = serial_of(p, own);
    const GError *error = NULL;
    const kube_lease *lease =
        workload_poll(p, nodes, &lease_kind, LEASE_NAMESPACE, state.lease, &error);
    if (error != NULL || !pass_sure(p))
        return state_serial_unknown(p, own, error != NULL ? error->message : "");
    if (lease == NULL && own->meta.deleting && !cluster_has_machines(p, own))
        return (fleet_check){.fence = FENCE_OPEN};

    bool was_behind = is_behind(p, state, lease);
    const char *accepted = meta_annotation(&own->meta, ANNOTATION_ACCEPT_STATE);
    bool is_latest = !was_behind || g_strcmp0(accepted, acceptance_of(p, state, lease)) == 0;
    tree_set(pass_notes(p), "isLatest", json_boolean(is_latest));
    if (!is_latest)
        return (fleet_check){.fence = FENCE_CLOSED, .why = outdated(p, own, state, lease)};
    if (pass_fencing(p) != FENCING_ON)
        return (fleet_check){.fence = FENCE_OPEN};

    bool has_work = has_unrecorded_work(p, state.serial);
    gint64 spell = spell_serial(p, state.serial, has_work);
    bool is_open = spell != 0 && !was_behind && is_held(p, lease) && lease->transitions >= spell;
    bool is_due = is_next_serial_owed(p, state.serial) || (spell != 0 && !is_open);
    if (lease != NULL ? lease->transitions >= state.serial && (is_due || !is_level(state, lease))
                      : state.serial == 0 && is_due) {
        state.serial = (lease != NULL ? lease->transitions : 0) + 1;
        state.writer = this_writer(p);
    }
    if (!is_level(state, lease))
        write_serial(p, own, nodes, state, lease);
    fleet_check checked = {.fence = is_open ? FENCE_OPEN : FENCE_ON_REQUEST};
    if (has_work)
        checked.recording = verdict_waiting(p, "RecordingState", "the state's serial is going up");
    return checked;
}

void state_serial_forget_check(pass *p)
{
    tree_set(pass_notes(p), "isLatest", NULL);
}

fleet_check state_serial_unknown(pass *p, const capi_cluster *own, const char *problem)
{
    verdict why = verdict_waiting(p, REASON_WORKLOAD_UNREACHABLE, "%s", problem);
    const json_t *is_latest = tree_get(pass_notes(p), "isLatest");
    if (json_is_false(is_latest))
        return (fleet_check){.fence = FENCE_CLOSED, .why = why};
    /* Deletions go on, so that a drain's timeout still frees a fleet whose cluster has died. */
    bool may_be_old = is_latest == NULL && serial_of(p, own).serial > 0;
    return (fleet_check){.fence = may_be_old ? FENCE_UNVERIFIED : FENCE_OPEN, .why = why};
}

verdict state_serial_remove(pass *p, const capi_cluster *own)
{
    state_serial state = serial_of(p, own);
    workload *nodes = state.serial > 0 ? pass_workload(p, own->meta.name).cluster : NULL;
    const GError *error = NULL;
    const kube_lease *lease =
        nodes != NULL ? workload_poll(p, nodes, &lease_kind, LEASE_NAMESPACE, state.lease, &error)
                      : NULL;
    return await_deletion(p, lease != NULL ? &lease->meta : NULL, "DeletingLease");
}
