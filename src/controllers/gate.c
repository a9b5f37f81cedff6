#include "controllers/gate.h"

#include "api/core/policy.h"
#include "api/names.h"
#include "base/nonempty.h"
#include "controllers/drain.h"
#include "engine/orphan.h"
#include "engine/permit.h"
#include "engine/removal_limit.h"

/* Deleting a Cluster ends its control plane only if a provider or its own Machines run that. */
bool gate_control_plane_is_going(reconcile_context *ctx, const char *cluster_name)
{
    cluster_view cluster = cluster_named(ctx, cluster_name);
    if (cluster.object == NULL || cluster.indexed->preexisting)
        return false;
    if (ref_kind(cluster.indexed->control_plane) == NULL)
        return cluster.object->deleting && cluster.indexed->initialized;
    object_ref ref = cluster.indexed->control_plane;
    const summary *control_plane = ctx_peek(ctx, ref_kind(ref), ref.name);
    if (control_plane == NULL)
        return g_strcmp0(cluster.indexed->deleted_control_plane, ref.name) == 0;
    return (control_plane->deleting || cluster.object->deleting) &&
           meta_annotation(ctx_open(ctx, control_plane), ANNOTATION_MANAGED_BY) == NULL;
}

static bool needs_no_drain(reconcile_context *ctx, gate_subject subject)
{
    return subject.provider_id == NULL || instance_is_gone(subject.object) ||
           (subject.machine != NULL && instance_is_gone(&subject.machine->meta)) ||
           gate_control_plane_is_going(ctx, subject.cluster_name);
}

static bool skips_drain(const object_meta *object)
{
    return object != NULL && meta_annotation(object, ANNOTATION_SKIP_DRAIN) != NULL;
}

static bool is_waived(reconcile_context *ctx, gate_subject subject)
{
    const machine *m = subject.machine;
    instant started = subject.drain_started != 0 ? subject.drain_started : ctx_object(ctx)->deleted;
    if (m == NULL)
        return skips_drain(subject.object) || skips_drain(ctx_object(ctx)) ||
               has_timed_out(ctx, started, subject.drain_timeout);
    return skips_drain(&m->meta) || has_timed_out(ctx, m->drain_started, m->spec.drain_timeout);
}

static bool has_passed(const machine *m, const char *step)
{
    return m != NULL &&
           condition_get(&m->meta, CONDITIONS_DEPRECATED, step).status == CONDITION_TRUE;
}

/* A Machine runs its hooks, its drain and its wait for volumes when it is deleted. */
static reconcile_result await_machine(reconcile_context *ctx, const machine *m)
{
    condition deleting = condition_get(&m->meta, CONDITIONS, "Deleting");
    if (m->meta.deleting && (has_passed(m, CONDITION_PRE_TERMINATE_HOOKS) ||
                             g_strcmp0(deleting.reason, "WaitingForInfrastructureDeletion") == 0))
        return result_settled();
    ctx_delete(ctx, m);
    return result_waiting(ctx, "Draining", "%s (Machine %s)",
                          nonempty_or(deleting.message, "draining"), m->meta.name);
}

node_search gate_find_node(reconcile_context *ctx, gate_subject subject)
{
    const char *known_name = subject.machine != NULL ? subject.machine->node_name : NULL;
    node_search found = find_node(ctx, subject.cluster_name, subject.provider_id, known_name);
    cluster_view cluster = cluster_named(ctx, subject.cluster_name);
    bool never_ran = cluster.object != NULL && !cluster.indexed->initialized &&
                     cluster.indexed->workload_uid == NULL && known_name == NULL;
    if (found.node != NULL)
        return found;
    if (found.ambiguity != NULL)
        found.access.problem = found.ambiguity;
    else if (found.access.cluster == NULL && never_ran)
        found.access.problem = NULL;
    else if (found.access.cluster != NULL && cluster.object == NULL)
        found.access.problem = arena_printf(
            ctx_arena(ctx), "without Cluster %s, there is no telling whether %s has a Node",
            subject.cluster_name, subject.provider_id);
    else if (found.access.cluster != NULL)
        workload_read_nodes_live(ctx, found.access.cluster);
    return found;
}

static reconcile_result drain_node(reconcile_context *ctx, gate_subject subject,
                                   const node_search *found)
{
    drain d = {.ctx = ctx,
               .labels =
                   meta_labels(subject.machine != NULL ? &subject.machine->meta : ctx_object(ctx)),
               .cluster = cluster_named(ctx, subject.cluster_name),
               .nodes = found->access.cluster,
               .node = found->node};
    reconcile_result state = drain_pods(&d);
    return is_settled(state) ? drain_volumes(&d) : state;
}

static reconcile_result await_empty_node(reconcile_context *ctx, gate_subject subject)
{
    const machine *m = subject.machine;
    if (has_passed(m, CONDITION_DRAINED)) {
        /* Somebody may have opened the Node to Pods again since. */
        const kube_node *node =
            find_node(ctx, subject.cluster_name, subject.provider_id, m->node_name).node;
        if (node == NULL || node->unschedulable)
            return result_settled();
    }
    node_search found = gate_find_node(ctx, subject);
    if (found.access.problem != NULL)
        return result_waiting(ctx, "Draining", "%s", found.access.problem);
    if (found.node == NULL)
        return result_settled();
    if (subject.has_left_pool &&
        condition_get_status(&found.node->meta, "Ready") != CONDITION_TRUE) {
        workload_read_nodes_live(ctx, found.access.cluster);
        return result_settled();
    }
    return drain_node(ctx, subject, &found);
}

static reconcile_result grant(reconcile_context *ctx, reconcile_result state,
                              const char *provider_id)
{
    if (is_settled(state) && ctx_is_being_orphaned(ctx))
        state = result_waiting(ctx, REASON_ORPHANING, "its group is being orphaned");
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);
    if (is_settled(state))
        ctx_grant_permit(ctx, provider_id);
    return state;
}

reconcile_result gate_request(reconcile_context *ctx, gate_subject subject)
{
    /* The engine counts a Machine against a plan's limit as it is deleted. */
    reconcile_result state = result_settled();
    if (subject.machine != NULL)
        state = await_machine(ctx, subject.machine);
    else if (subject.provider_id != NULL && pool_capabilities_of(ctx_object(ctx)->kind) != NULL)
        state = ctx_count_removal(ctx, subject.provider_id);
    if (is_settled(state) && !needs_no_drain(ctx, subject) && !is_waived(ctx, subject))
        state = await_empty_node(ctx, subject);
    return grant(ctx, state, subject.provider_id);
}

reconcile_result gate_delegate(reconcile_context *ctx, const char *cluster_name, int nodes,
                               int spared)
{
    workload_access access = ctx_workload(ctx, cluster_name);
    reconcile_result state =
        access.cluster != NULL
            ? result_settled()
            : result_waiting(ctx, REASON_WORKLOAD_UNREACHABLE, "%s", access.problem);
    /* The cloud does not say which nodes it will choose, so they go by number. */
    for (int i = nodes; i > spared && access.cluster != NULL; i--)
        state = ctx_count_removal(ctx, arena_printf(ctx_arena(ctx), "node %d of the pool", i));
    return grant(ctx, state, PERMIT_MANAGED_POOL);
}
