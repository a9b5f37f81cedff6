#include "controllers/gate.h"

#include "api/names.h"
#include "base/given.h"
#include "controllers/drain.h"
#include "engine/permit.h"

/* Deleting a Cluster ends its control plane only if a provider or its own Machines run that. */
bool gate_control_plane_is_going(pass *p, const char *cluster_name)
{
    cluster_view cluster = cluster_named(p, cluster_name);
    if (cluster.object == NULL || cluster.traits->preexisting)
        return false;
    if (ref_kind(cluster.traits->control_plane) == NULL)
        return cluster.object->deleting && cluster.traits->initialized;
    object_ref ref = cluster.traits->control_plane;
    const summary *control_plane = pass_peek(p, ref_kind(ref), ref.name);
    return control_plane != NULL && (control_plane->deleting || cluster.object->deleting) &&
           meta_annotation(pass_open(p, control_plane), ANNOTATION_MANAGED_BY) == NULL;
}

static bool needs_no_drain(pass *p, gate_subject subject)
{
    return subject.provider_id == NULL || instance_is_gone(subject.object) ||
           (subject.machine != NULL && instance_is_gone(&subject.machine->meta)) ||
           gate_control_plane_is_going(p, subject.cluster_name);
}

static bool skips_drain(const object_meta *object)
{
    return object != NULL && meta_annotation(object, ANNOTATION_SKIP_DRAIN) != NULL;
}

static bool is_waived(pass *p, gate_subject subject)
{
    const machine *m = subject.machine;
    if (m == NULL)
        return skips_drain(subject.object) || skips_drain(pass_own(p)) ||
               has_timed_out(p, pass_own(p)->deleted, subject.drain_timeout);
    return skips_drain(&m->meta) || has_timed_out(p, m->drain_started, m->spec.drain_timeout);
}

static bool has_passed(const machine *m, const char *step)
{
    return m != NULL && condition_get(&m->meta, CONDITIONS_DEPRECATED, step).status == TRUTH_TRUE;
}

/* A Machine runs its hooks, its drain and its wait for volumes when it is deleted. */
static verdict await_machine(pass *p, const machine *m)
{
    condition deleting = condition_get(&m->meta, CONDITIONS, "Deleting");
    if (m->meta.deleting && (has_passed(m, CONDITION_PRE_TERMINATE_HOOKS) ||
                             g_strcmp0(deleting.reason, "WaitingForInfrastructureDeletion") == 0))
        return verdict_settled();
    pass_delete(p, m);
    bool explains = is_given(deleting.message);
    return verdict_waiting(p, "Draining", "draining Machine %s%s%s", m->meta.name,
                           explains ? ": " : "", explains ? deleting.message : "");
}

node_search gate_find_node(pass *p, gate_subject subject)
{
    const char *known_name = subject.machine != NULL ? subject.machine->node_name : NULL;
    node_search found = find_node(p, subject.cluster_name, subject.provider_id, known_name);
    cluster_view cluster = cluster_named(p, subject.cluster_name);
    bool never_ran = cluster.object != NULL && !cluster.traits->initialized &&
                     cluster.traits->workload_uid == NULL && known_name == NULL;
    if (found.node != NULL)
        return found;
    if (found.ambiguity != NULL)
        found.access.problem = found.ambiguity;
    else if (found.access.cluster == NULL && never_ran)
        found.access.problem = NULL;
    else if (found.access.cluster != NULL && cluster.object == NULL)
        found.access.problem = arena_printf(
            pass_arena(p), "without Cluster %s, there is no telling whether %s has a Node",
            subject.cluster_name, subject.provider_id);
    else if (found.access.cluster != NULL)
        workload_read_nodes_live(p, found.access.cluster);
    return found;
}

static verdict drain_node(pass *p, gate_subject subject, const node_search *found)
{
    drain d = {.p = p,
               .labels =
                   meta_labels(subject.machine != NULL ? &subject.machine->meta : pass_own(p)),
               .cluster = cluster_named(p, subject.cluster_name),
               .nodes = found->access.cluster,
               .node = found->node};
    verdict state = drain_pods(&d);
    return is_settled(state) ? drain_volumes(&d) : state;
}

static verdict await_empty_node(pass *p, gate_subject subject)
{
    const machine *m = subject.machine;
    if (has_passed(m, CONDITION_DRAINED)) {
        /* Somebody may have opened the Node to Pods again since. */
        const kube_node *node =
            find_node(p, subject.cluster_name, subject.provider_id, m->node_name).node;
        if (node == NULL || node->unschedulable)
            return verdict_settled();
    }
    node_search found = gate_find_node(p, subject);
    if (found.access.problem != NULL)
        return verdict_waiting(p, "Draining", "%s", found.access.problem);
    if (found.node == NULL)
        return verdict_settled();
    if (subject.has_left_pool && condition_status(&found.node->meta, "Ready") != TRUTH_TRUE) {
        workload_read_nodes_live(p, found.access.cluster);
        return verdict_settled();
    }
    return drain_node(p, subject, &found);
}

static verdict grant(pass *p, verdict state, const char *provider_id)
{
    if (!pass_sure(p))
        return verdict_unsure(p);
    if (is_settled(state))
        pass_grant_permit(p, provider_id);
    return state;
}

verdict gate_request(pass *p, gate_subject subject)
{
    verdict state = subject.machine != NULL ? await_machine(p, subject.machine) : verdict_settled();
    if (is_settled(state) && !needs_no_drain(p, subject) && !is_waived(p, subject))
        state = await_empty_node(p, subject);
    return grant(p, state, subject.provider_id);
}

verdict gate_delegate(pass *p, const char *cluster_name)
{
    workload_access access = pass_workload(p, cluster_name);
    verdict state = access.cluster != NULL
                        ? verdict_settled()
                        : verdict_waiting(p, REASON_WORKLOAD_UNREACHABLE, "%s", access.problem);
    return grant(p, state, PERMIT_MANAGED_POOL);
}
