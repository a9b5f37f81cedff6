/* How a Machine leaves: hooks, drain, volumes, instance, bootstrap data, Node. */
#include "api/names.h"
#include "control/core/drain.h"
#include "control/core/machine.h"

/* The least time that is given to deleting a Node, however long the drain took. */
#define NODE_DELETION_ATTEMPT SECONDS(10)

static bool control_plane_is_going(const machine_pass *mp)
{
    const cluster_view *cluster = &mp->cluster;
    if (cluster->object == NULL || cluster->traits->preexisting)
        return false;
    if (cluster->object->deleting)
        return true;
    object_ref ref = cluster->traits->control_plane;
    const summary *control_plane = pass_peek(mp->p, ref_kind(ref), ref.name);
    return control_plane != NULL && control_plane->deleting;
}

/* With a `problem` in it, there may be a Node that we cannot see. */
static node_search node_to_retire(const machine_pass *mp)
{
    const machine *m = mp->m;
    const char *provider_id = m->spec.provider_id;
    if (provider_id == NULL && mp->infrastructure != NULL)
        provider_id = report_of(mp->p, mp->infrastructure, ROLE_MACHINE).provider_id;
    if (control_plane_is_going(mp))
        return (node_search){0};

    node_search found = find_node(mp->p, m, provider_id);
    /* No Node can have joined a cluster that never ran, and none is left of one that is gone. */
    bool is_hopeless =
        mp->cluster.object == NULL || (!mp->cluster.traits->initialized && m->node_name == NULL);
    if (found.ambiguity != NULL)
        found.access.problem = found.ambiguity;
    else if (is_hopeless)
        found.access.problem = NULL;
    return found;
}

static verdict await_hook(const machine_pass *mp, const char *prefix, const char *reason,
                          const char *old_condition)
{
    const char *hook = machine_hook(mp->m, prefix);
    verdict state = hook != NULL ? verdict_waiting(mp->p, reason, "waiting for the hook %s", hook)
                                 : verdict_settled();
    report_deprecated(mp->p, &mp->m->meta, condition_of(old_condition, state));
    return state;
}

typedef struct {
    const char *done_condition, *skip_annotation, *reason;
    verdict (*run)(const drain *d);
} node_step;

static verdict cordon_and_evict(const drain *d)
{
    if (d->node->unschedulable)
        return drain_pods(d);
    /* Pods are listed only once the cordon shows, so that the list is the last word. */
    ((kube_node *)pass_edit(d->p, d->node))->unschedulable = true;
    return verdict_waiting(d->p, "DrainingNode", "cordoning Node %s", d->node->meta.name);
}

static const node_step eviction = {"DrainingSucceeded", ANNOTATION_SKIP_DRAIN, "DrainingNode",
                                   cordon_and_evict};
static const node_step detachment = {"VolumeDetachSucceeded", ANNOTATION_SKIP_VOLUMES,
                                     "WaitingForVolumeDetach", drain_volumes};

static verdict take_step(const machine_pass *mp, const node_step *step, instant *started,
                         optional_int timeout)
{
    pass *p = mp->p;
    object_meta *meta = &mp->m->meta;
    const node_search *found = &mp->found;
    if (meta_annotation(meta, step->skip_annotation) != NULL ||
        (found->node == NULL && found->access.problem == NULL) ||
        condition_get(meta, CONDITIONS_DEPRECATED, step->done_condition).status == TRUTH_TRUE)
        return verdict_settled();

    if (*started == 0)
        *started = pass_now(p);
    verdict state = verdict_settled();
    /* Times are stored in whole seconds, and a timeout must never come early. */
    if (int_or(timeout, 0) > 0 && pass_reached(p, *started + SECONDS(timeout.value + 1LL)))
        pass_event(p, true, "TimedOut", "Gave up %s after %d s", step->reason, timeout.value);
    else if (found->node == NULL)
        state = verdict_waiting(p, step->reason, "%s", found->access.problem);
    else
        state = step->run(&(drain){p, mp->m, mp->cluster, found->access.cluster, found->node});
    report_deprecated(p, meta,
                      condition_of(step->done_condition, pass_sure(p) ? state : verdict_unsure(p)));
    return state;
}

/* Steps 1 to 4 of a deletion: all that must happen while the instance still runs. */
static verdict release_node(const machine_pass *mp)
{
    machine *m = mp->m;
    verdict state =
        await_hook(mp, HOOK_PRE_DRAIN, "WaitingForPreDrainHook", "PreDrainDeleteHookSucceeded");

    /* With the instance gone, a cluster that cannot be seen is no reason to wait. */
    bool is_over = mp->infrastructure == NULL && mp->found.node == NULL;
    if (is_settled(state) && !is_over)
        state = take_step(mp, &eviction, &m->drain_started, m->spec.drain_timeout);
    if (is_settled(state) && !is_over)
        state = take_step(mp, &detachment, &m->volume_wait_started, m->spec.volume_timeout);
    if (is_settled(state))
        state = await_hook(mp, HOOK_PRE_TERMINATE, "WaitingForPreTerminateHook",
                           "PreTerminateDeleteHookSucceeded");
    return state;
}

bool gives_up_on_nodes(pass *p, const object_meta *own, const machine_spec *spec)
{
    instant first_try = tree_int(pass_notes(p), "nodeDeletionStarted", pass_now(p));
    tree_set(pass_notes(p), "nodeDeletionStarted", json_integer(first_try));
    int timeout = int_or(spec->node_deletion_timeout, DEFAULT_NODE_DELETION_TIMEOUT);
    return timeout > 0 &&
           pass_reached(p, MAX(own->deleted + SECONDS(timeout), first_try + NODE_DELETION_ATTEMPT));
}

static verdict delete_node(const machine_pass *mp)
{
    pass *p = mp->p;
    const node_search *found = &mp->found;
    if ((found->node == NULL && found->access.problem == NULL) ||
        gives_up_on_nodes(p, &mp->m->meta, &mp->m->spec))
        return verdict_settled();
    if (found->node == NULL)
        return verdict_waiting(p, "DeletingNode", "%s", found->access.problem);
    pass_delete(p, found->node);
    return verdict_waiting(p, "DeletingNode", "deleting Node %s", found->node->meta.name);
}

verdict machine_retire(machine_pass *mp)
{
    pass *p = mp->p;
    if (!meta_has_finalizer(&mp->m->meta, FINALIZER_MACHINE))
        return verdict_settled();
    mp->found = node_to_retire(mp);
    if (!pass_sure(p))
        return verdict_unsure(p);

    /* A Node that never became Ready must still be found once the instance's object is gone. */
    if (mp->m->spec.provider_id == NULL && mp->found.node != NULL)
        mp->m->spec.provider_id = mp->found.node->provider_id;

    bool is_cordoned = mp->found.node == NULL || mp->found.node->unschedulable;
    bool was_waiting = condition_status(&mp->m->meta, "Deleting") == TRUTH_TRUE;
    verdict state = release_node(mp);
    /* A Machine that nothing holds up is gone before any of its statuses would be read, except by
     * a pool's provider, which waits to hear that the drain is over. */
    if (!was_waiting && (is_settled(state) ? !mp->is_pooled : !is_cordoned))
        pass_defer_status(p, SECONDS(30));
    if (!is_settled(state))
        return state;

    state = await_deletion(p, mp->infrastructure, "WaitingForInfrastructureDeletion");
    if (!is_settled(state))
        return state;
    pass_begin_independent(p);
    verdict bootstrap = await_deletion(p, mp->bootstrap, "WaitingForBootstrapDeletion");
    state = either(bootstrap, delete_node(mp));
    pass_end_independent(p);
    if (is_settled(state))
        meta_remove_finalizer(&mp->m->meta, FINALIZER_MACHINE);
    return state;
}
