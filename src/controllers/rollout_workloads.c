#include "controllers/rollout_workloads.h"

#include "api/kubernetes/apps.h"
#include "api/names.h"
#include "api/state_annotation.h"
#include "base/nonempty.h"
#include "base/text.h"
#include "controllers/drain.h"

/* How long the workload cluster's controllers get to react to a drain, or to a new Node. */
#define REACTION_TIME SECONDS(5)

#define WAITING "WaitingForWorkloads"

enum {
    OLD_NODES_SAMPLED = 3
};

/* The annotation ANNOTATION_LAST_BATCH has two maps, whose keys are KIND/NAMESPACE/NAME:
 * "evicted" gives how many Pods each workload had available, and "daemonSets" whether each was
 * Ready on the old Nodes. */

static json_t *notes_of(reconcile_context *ctx, const object_meta *obj)
{
    json_t *notes = state_annotation_read(ctx_arena(ctx), obj, ANNOTATION_LAST_BATCH);
    return notes != NULL ? notes : arena_tree(ctx_arena(ctx), json_object());
}

static void store_notes(object_meta *obj, const json_t *notes)
{
    if (json_object_size(notes) > 0)
        state_annotation_write(obj, ANNOTATION_LAST_BATCH, notes);
    else
        meta_set_annotation(obj, ANNOTATION_LAST_BATCH, NULL);
}

static const char *key_of(reconcile_context *ctx, const kube_pod *pod, owner_ref owner)
{
    return arena_printf(ctx_arena(ctx), "%s/%s/%s", owner.kind->name, pod->meta.namespace,
                        owner.name);
}

/* Its `kind` is NULL if the key is malformed. */
static workload_query query_of(reconcile_context *ctx, const char *key)
{
    char **parts = arena_own(ctx_arena(ctx), g_strsplit(key, "/", 3), (GDestroyNotify)g_strfreev);
    const api_kind *kind = g_strv_length(parts) == 3 ? kind_by_alias(parts[0]) : NULL;
    if (kind == NULL)
        return (workload_query){0};
    return (workload_query){kind, parts[1], parts[2], .trigger_kind = kind,
                            .trigger_name = parts[2]};
}

static void note_node(const drain *d, json_t *notes)
{
    array_each(const kube_pod, pod, drain_evicted_pods(d)) {
        owner_ref owner = workload_of_pod(ctx_arena(d->ctx), pod);
        const char *key = kind_has_replicas(owner.kind) ? key_of(d->ctx, pod, owner) : NULL;
        if (key == NULL || json_object_get(tree_get(notes, "evicted"), key) != NULL)
            continue;
        const GError *error = NULL;
        const kube_workload *found =
            workload_try_get(d->ctx, d->nodes, query_of(d->ctx, key), &error);
        /* One that cannot be read is taken to have been whole. */
        int available = found != NULL ? found->available : (error != NULL) * G_MAXINT;
        json_object_set_new(tree_ensure_object(notes, "evicted"), key, json_integer(available));
    }
}

void note_evicted_workloads(reconcile_context *ctx, object_meta *obj, const rollout_input *input,
                            const rollout_decision *decision)
{
    json_t *notes = notes_of(ctx, obj);
    for (size_t i = 0; i < decision->remove_count; i++) {
        const rollout_member *victim = decision->remove[i];
        bool is_replaced = input->is_superseded || rollout_is_outdated(input, victim);
        drain d = is_replaced && !victim->broken && !victim->urgent
                      ? drain_of_machine(ctx, victim->source)
                      : (drain){0};
        if (d.node != NULL)
            note_node(&d, notes);
    }
    store_notes(obj, notes);
    ctx_checkpoint(ctx);
}

void forget_evicted_workloads(reconcile_context *ctx, object_meta *obj)
{
    json_t *notes = notes_of(ctx, obj);
    json_object_del(notes, "evicted");
    store_notes(obj, notes);
}

/* Judging */

typedef struct {
    reconcile_context *ctx;
    const rollout_input *input;
    workload *nodes;
    const GError *error;
    rollout_workloads verdict;
    reconcile_result why;
} judgement;

static void find(judgement *j, rollout_workloads verdict, reconcile_result why)
{
    if (verdict > j->verdict) {
        j->verdict = verdict;
        j->why = why;
    }
}

/* When the controllers have had time to react to `event`, or 0 if that time has not come. */
static instant after_reaction(judgement *j, instant event)
{
    if (event != 0 && ctx_reached(j->ctx, event + REACTION_TIME))
        return event + REACTION_TIME;
    find(j, WORKLOADS_UNKNOWN, result_waiting(j->ctx, WAITING, "about to check the workloads"));
    return 0;
}

/* When the last batch was first seen to have gone, or 0 while it is leaving. */
static instant drained_at(const judgement *j)
{
    json_t *scratch = ctx_scratch(j->ctx);
    instant when = tree_int(scratch, "drainedAt", ctx_now(j->ctx));
    for (size_t i = 0; i < j->input->member_count; i++) {
        const rollout_member *each = &j->input->members[i];
        when = each->leaving && rollout_is_outdated(j->input, each) ? 0 : when;
    }
    tree_set(scratch, "drainedAt", when != 0 ? json_integer(when) : NULL);
    return when;
}

static void judge_evicted(judgement *j, const json_t *evicted, instant drained)
{
    instant since = drained == 0 || evicted != NULL ? after_reaction(j, drained) : 0;
    tree_each_member(key, before, evicted) {
        workload_query wanted = query_of(j->ctx, key);
        wanted.since = since;
        if (wanted.kind == NULL || !kind_has_replicas(wanted.kind))
            continue;
        const kube_workload *now = workload_try_get(j->ctx, j->nodes, wanted, &j->error);
        int needed = now != NULL ? (int)MIN(json_integer_value(before), workload_replicas(now)) : 0;
        if (now != NULL && !now->meta.deleting && now->available < needed)
            find(j, WORKLOADS_UNAVAILABLE,
                 result_waiting(j->ctx, WAITING,
                                "%s %s/%s has %d available Pod%s, and had %d before the last batch",
                                wanted.kind->name, wanted.namespace, wanted.name, now->available,
                                plural_ending(now->available), needed));
    }
}

/* Adds to `found` the DaemonSets on the Node, and whether each is Ready there or was already. */
static void read_daemon_sets(judgement *j, const kube_node *node, instant since, json_t *found)
{
    record_list pods = workload_try_read(
        j->ctx, j->nodes, (workload_query){&pod_kind, .node_name = node->meta.name, .since = since},
        &j->error);
    for (size_t i = 0; i < pods.count; i++) {
        const kube_pod *pod = pods.items[i];
        owner_ref owner = meta_controller(&pod->meta);
        const char *key = owner.kind == &daemon_set_kind ? key_of(j->ctx, pod, owner) : NULL;
        if (key != NULL && !json_is_true(json_object_get(found, key)))
            json_object_set_new(found, key, json_boolean(pod_is_ready(pod)));
    }
}

/* A DaemonSet that is Ready on none of a few old Nodes is broken whatever the new revision does.
 * NULL when no old Node is left. */
static json_t *sample_old_nodes(judgement *j)
{
    json_t *found = arena_tree(ctx_arena(j->ctx), json_object());
    int sampled = 0;
    for (size_t i = 0; i < j->input->member_count && sampled < OLD_NODES_SAMPLED; i++) {
        const rollout_member *each = &j->input->members[i];
        bool serves = each->available && !each->leaving && rollout_is_outdated(j->input, each);
        const kube_node *node = serves ? drain_of_machine(j->ctx, each->source).node : NULL;
        if (node != NULL)
            read_daemon_sets(j, node, 0, found);
        sampled += node != NULL;
    }
    return sampled > 0 && j->error == NULL ? found : NULL;
}

/* A Pod that fits on no Node is in no Node's list, but its DaemonSet counts it. */
static bool lacks_pods(judgement *j, const char *key)
{
    workload_query wanted = query_of(j->ctx, key);
    const kube_daemon_set *found = wanted.kind == &daemon_set_kind
                                       ? workload_try_get(j->ctx, j->nodes, wanted, &j->error)
                                       : NULL;
    return found != NULL && found->unavailable > 0;
}

static void judge_new_node(judgement *j, const rollout_member *member, const json_t *on_old_nodes)
{
    const kube_node *node = drain_of_machine(j->ctx, member->source).node;
    if (node == NULL)
        return;
    instant ready = condition_get(ctx_open(j->ctx, member->source), CONDITIONS, "Ready").since;
    json_t *here = arena_tree(ctx_arena(j->ctx), json_object());
    read_daemon_sets(j, node, json_object_size(on_old_nodes) > 0 ? after_reaction(j, ready) : 0,
                     here);
    tree_each_member(key, was_ready, on_old_nodes) {
        if (json_is_true(was_ready) && json_object_get(here, key) == NULL && lacks_pods(j, key))
            json_object_set_new(here, key, json_false());
    }
    tree_each_member(key, is_ready, here) {
        if (json_is_true(is_ready) || json_is_false(json_object_get(on_old_nodes, key)))
            continue;
        workload_query named = query_of(j->ctx, key);
        find(j, WORKLOADS_UNAVAILABLE,
             result_waiting(j->ctx, WAITING, "DaemonSet %s/%s has no Ready Pod on the new Node %s",
                            named.namespace, named.name, node->meta.name));
    }
}

rollout_workloads check_workloads(reconcile_context *ctx, object_meta *obj,
                                  const rollout_input *input, reconcile_result *why)
{
    workload_access access = ctx_workload(ctx, nonempty_or(meta_label(obj, LABEL_CLUSTER), ""));
    if (access.cluster == NULL) {
        *why = result_waiting(ctx, WAITING, "%s", access.problem);
        return WORKLOADS_UNKNOWN;
    }
    judgement j = {ctx, input, access.cluster};
    json_t *notes = notes_of(ctx, obj), *sample = sample_old_nodes(&j);
    if (sample != NULL)
        tree_set(notes, "daemonSets", json_object_size(sample) > 0 ? json_incref(sample) : NULL);
    store_notes(obj, notes);

    instant drained = drained_at(&j);
    judge_evicted(&j, tree_get(notes, "evicted"), drained);
    summary_list sets = obj->kind == &machine_deployment_kind
                            ? ctx_scan_controlled(ctx, &machine_set_kind, obj->uid)
                            : (summary_list){0};
    list_each(set, sets)
        judge_evicted(&j, tree_get(notes_of(ctx, ctx_open(ctx, set)), "evicted"), drained);

    for (size_t i = 0; input->state.new_since != 0 && i < input->member_count; i++) {
        const rollout_member *each = &input->members[i];
        if (each->ready && !each->leaving && each->created >= input->state.new_since &&
            !rollout_is_outdated(input, each))
            judge_new_node(&j, each, tree_get(notes, "daemonSets"));
    }
    /* What could not be read says nothing against the new revision. */
    *why = j.error != NULL ? result_failed(ctx, "WorkloadsUnreadable",
                                           "cannot check the workloads: %s", j.error->message)
                           : j.why;
    return j.error != NULL ? WORKLOADS_UNKNOWN : j.verdict;
}
