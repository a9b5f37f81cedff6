/* How a Machine leaves: hooks, drain, volumes, instance, bootstrap data, Node. */
#include "api/names.h"
#include "api/rules.h"
#include "controllers/drain.h"
#include "controllers/gate.h"
#include "controllers/machine.h"

/* The least time that is given to deleting a Node, however long the drain took. */
#define NODE_DELETION_ATTEMPT SECONDS(10)

static bool is_another_machines(const machine_pass *mp, const char *provider_id)
{
    const kube_node *node = find_node(mp->p, mp->m->spec.cluster_name, provider_id, NULL).node;
    const char *holder =
        node != NULL ? meta_annotation(&node->meta, NODE_ANNOTATION_MACHINE) : NULL;
    const machine *other = pass_get(mp->p, &machine_kind, holder);
    return other != NULL && !g_str_equal(holder, mp->m->meta.name) &&
           g_strcmp0(other->spec.provider_id, provider_id) == 0;
}

/* An instance can run before its Machine has been told of it. */
static const char *unreported_provider_id(const machine_pass *mp)
{
    if (mp->infrastructure == NULL)
        return NULL;
    const char *provider_id = report_of(mp->p, mp->infrastructure, ROLE_MACHINE).provider_id;
    /* drover's own providers refuse a second object for an instance, and never end it for that. */
    bool is_refused =
        rules_of(mp->infrastructure->kind) != NULL && is_another_machines(mp, provider_id);
    return is_refused ? NULL : provider_id;
}

static gate_subject subject_of(const machine_pass *mp)
{
    const machine *m = mp->m;
    const char *provider_id =
        m->spec.provider_id != NULL ? m->spec.provider_id : unreported_provider_id(mp);
    return (gate_subject){.cluster_name = m->spec.cluster_name,
                          .provider_id = provider_id,
                          .machine = m,
                          .object = mp->infrastructure};
}

/* With a `problem` in it, there may be a Node that cannot be seen. */
static node_search node_to_retire(const machine_pass *mp, gate_subject subject)
{
    if (gate_control_plane_is_going(mp->p, subject.cluster_name))
        return (node_search){0};
    /* The cache will do once there is nothing left for this controller to end. */
    if (mp->infrastructure == NULL || mp->infrastructure->deleting ||
        instance_is_gone(mp->infrastructure))
        return find_node(mp->p, subject.cluster_name, subject.provider_id, mp->m->node_name);
    return gate_find_node(mp->p, subject);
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

static const node_step eviction = {CONDITION_DRAINED, ANNOTATION_SKIP_DRAIN, "DrainingNode",
                                   drain_pods};
static const node_step detachment = {"VolumeDetachSucceeded", ANNOTATION_SKIP_VOLUMES,
                                     "WaitingForVolumeDetach", drain_volumes};

static verdict take_step(const machine_pass *mp, const node_step *step, instant *started,
                         optional_int timeout)
{
    pass *p = mp->p;
    object_meta *meta = &mp->m->meta;
    const node_search *found = &mp->found;
    bool is_done =
        condition_get(meta, CONDITIONS_DEPRECATED, step->done_condition).status == TRUTH_TRUE;
    bool was_uncordoned = step == &eviction && found->node != NULL && !found->node->unschedulable;
    if (meta_annotation(meta, step->skip_annotation) != NULL ||
        (found->node == NULL && found->access.problem == NULL) || (is_done && !was_uncordoned))
        return verdict_settled();

    if (*started == 0)
        *started = pass_now(p);
    verdict state = verdict_settled();
    if (has_timed_out(p, *started, timeout))
        pass_event(p, true, "TimedOut", "Gave up %s after %d s", step->reason, timeout.value);
    else if (found->node == NULL)
        state = verdict_waiting(p, step->reason, "%s", found->access.problem);
    else
        state = step->run(&(drain){.p = p,
                                   .labels = meta_labels(meta),
                                   .cluster = mp->cluster,
                                   .nodes = found->access.cluster,
                                   .node = found->node});
    report_deprecated(p, meta,
                      condition_of(step->done_condition, pass_sure(p) ? state : verdict_unsure(p)));
    return state;
}

/* A Node whose instance is gone has no Pods left to move, and no budget can hold it. */
static void note_instance_gone(const machine_pass *mp)
{
    if (instance_is_gone(mp->infrastructure))
        report(mp->p, &mp->m->meta, (condition){CONDITION_INSTANCE_GONE, TRUTH_TRUE});
}

/* Steps 1 to 4 of a deletion: all that must happen while the instance still runs. */
static verdict release_node(const machine_pass *mp)
{
    machine *m = mp->m;
    verdict state =
        await_hook(mp, HOOK_PRE_DRAIN, REASON_PRE_DRAIN_HOOK, "PreDrainDeleteHookSucceeded");

    /* With nothing left to end, a cluster that cannot be seen is no reason to wait. */
    bool is_over =
        instance_is_gone(&m->meta) || (mp->infrastructure == NULL && mp->found.node == NULL);
    if (is_settled(state) && !is_over)
        state = take_step(mp, &eviction, &m->drain_started, m->spec.drain_timeout);
    if (is_settled(state) && !is_over)
        state = take_step(mp, &detachment, &m->volume_wait_started, m->spec.volume_timeout);
    if (is_settled(state))
        state = await_hook(mp, HOOK_PRE_TERMINATE, REASON_PRE_TERMINATE_HOOK,
                           CONDITION_PRE_TERMINATE_HOOKS);
    return state;
}

/* Another provider ends an instance as soon as its object is deleted, so that takes a permit. */
static verdict delete_infrastructure(const machine_pass *mp, gate_subject subject)
{
    verdict state = mp->infrastructure != NULL && !mp->infrastructure->deleting
                        ? gate_request(mp->p, subject)
                        : verdict_settled();
    return is_settled(state)
               ? await_deletion(mp->p, mp->infrastructure, "WaitingForInfrastructureDeletion")
               : state;
}

bool gives_up_on_nodes(pass *p, const object_meta *own, const machine_spec *spec)
{
    instant first_try = tree_int(pass_notes(p), "nodeDeletionStarted", pass_now(p));
    tree_set(pass_notes(p), "nodeDeletionStarted", json_integer(first_try));
    int timeout = int_or(spec->node_deletion_timeout, DEFAULT_NODE_DELETION_TIMEOUT);
    return timeout > 0 &&
           pass_reached(p, MAX(own->deleted + SECONDS(timeout), first_try + NODE_DELETION_ATTEMPT));
}

static verdict delete_node(const machine_pass *mp, gate_subject subject)
{
    pass *p = mp->p;
    const node_search *found = &mp->found;
    if ((found->node == NULL && found->access.problem == NULL) ||
        gives_up_on_nodes(p, &mp->m->meta, &mp->m->spec))
        return verdict_settled();
    if (found->node == NULL)
        return verdict_waiting(p, "DeletingNode", "%s", found->access.problem);
    verdict state = gate_request(p, subject);
    if (is_settled(state))
        pass_delete(p, found->node);
    return either(state,
                  verdict_waiting(p, "DeletingNode", "deleting Node %s", found->node->meta.name));
}

verdict machine_retire(machine_pass *mp)
{
    pass *p = mp->p;
    if (!meta_has_finalizer(&mp->m->meta, FINALIZER_MACHINE))
        return verdict_settled();
    gate_subject subject = subject_of(mp);
    mp->found = node_to_retire(mp, subject);
    if (!pass_sure(p))
        return verdict_unsure(p);

    /* Both must still be known once the instance's object is gone. */
    if (mp->m->spec.provider_id == NULL && mp->found.node != NULL)
        mp->m->spec.provider_id = mp->found.node->provider_id;
    note_instance_gone(mp);

    bool is_cordoned = mp->found.node == NULL || mp->found.node->unschedulable;
    bool was_waiting = condition_status(&mp->m->meta, "Deleting") == TRUTH_TRUE;
    verdict state = release_node(mp);
    /* A Machine that nothing holds up is gone before any of its statuses would be read, except by
     * drover's own providers, which ask the gate again. */
    bool is_awaited = mp->is_pooled || instance_is_gone(&mp->m->meta) ||
                      (mp->infrastructure != NULL && rules_of(mp->infrastructure->kind) != NULL);
    if (!was_waiting && (is_settled(state) ? !is_awaited : !is_cordoned))
        pass_defer_status(p, SECONDS(30));
    if (is_settled(state))
        state = delete_infrastructure(mp, subject);
    if (!is_settled(state))
        return state;

    pass_begin_independent(p);
    verdict bootstrap = await_deletion(p, mp->bootstrap, "WaitingForBootstrapDeletion");
    state = either(bootstrap, delete_node(mp, subject));
    pass_end_independent(p);
    if (is_settled(state))
        meta_remove_finalizer(&mp->m->meta, FINALIZER_MACHINE);
    return state;
}
