/* How a Machine leaves: hooks, drain, volumes, instance, bootstrap data, Node. */
#include "api/names.h"
#include "api/rules.h"
#include "controllers/drain.h"
#include "controllers/gate.h"
#include "controllers/machine.h"

/* The least time that is given to deleting a Node, however long the drain took. */
#define NODE_DELETION_ATTEMPT SECONDS(10)

static bool is_another_machines(const machine_scope *self, const char *provider_id)
{
    const kube_node *node =
        find_node(self->ctx, self->m->spec.cluster_name, provider_id, NULL).node;
    const char *holder =
        node != NULL ? meta_annotation(&node->meta, NODE_ANNOTATION_MACHINE) : NULL;
    const machine *other = ctx_get(self->ctx, &machine_kind, holder);
    return other != NULL && !g_str_equal(other->meta.name, self->m->meta.name) &&
           g_strcmp0(other->spec.provider_id, provider_id) == 0;
}

/* An instance can run before its Machine has been told of it. */
static const char *unreported_provider_id(const machine_scope *self)
{
    if (self->infrastructure == NULL)
        return NULL;
    const char *provider_id = report_of(self->ctx, self->infrastructure, ROLE_MACHINE).provider_id;
    /* drover's own providers refuse a second object for an instance, and never end it for that. */
    bool is_refused =
        rules_of(self->infrastructure->kind) != NULL && is_another_machines(self, provider_id);
    return is_refused ? NULL : provider_id;
}

static gate_subject subject_of(const machine_scope *self)
{
    const machine *m = self->m;
    const char *provider_id =
        m->spec.provider_id != NULL ? m->spec.provider_id : unreported_provider_id(self);
    return (gate_subject){.cluster_name = m->spec.cluster_name,
                          .provider_id = provider_id,
                          .machine = m,
                          .object = self->infrastructure};
}

/* If the result has a `problem`, a Node may exist although none was found. */
static node_search node_to_retire(const machine_scope *self, gate_subject subject)
{
    if (gate_control_plane_is_going(self->ctx, subject.cluster_name))
        return (node_search){0};
    /* A Node can register just as its instance is ended, and must not be left behind. */
    bool may_be_late =
        self->infrastructure == NULL && self->m->node_name == NULL && subject.provider_id != NULL;
    /* Otherwise the cache will do once there is nothing left for this controller to end. */
    if (!may_be_late && (self->infrastructure == NULL || self->infrastructure->deleting ||
                         instance_is_gone(self->infrastructure)))
        return find_node(self->ctx, subject.cluster_name, subject.provider_id, self->m->node_name);
    return gate_find_node(self->ctx, subject);
}

static reconcile_result await_hook(const machine_scope *self, const char *prefix,
                                   const char *reason, const char *old_condition)
{
    const char *hook = machine_hook(self->m, prefix);
    reconcile_result state =
        hook != NULL ? result_waiting(self->ctx, reason, "waiting for the hook %s", hook)
                     : result_settled();
    report_deprecated(self->ctx, &self->m->meta, condition_of(old_condition, state));
    return state;
}

typedef struct {
    const char *done_condition, *skip_annotation, *reason;
    reconcile_result (*run)(const drain *d);
} node_step;

static const node_step eviction = {CONDITION_DRAINED, ANNOTATION_SKIP_DRAIN, "DrainingNode",
                                   drain_pods};
static const node_step detachment = {"VolumeDetachSucceeded", ANNOTATION_SKIP_VOLUMES,
                                     "WaitingForVolumeDetach", drain_volumes};

static reconcile_result take_step(const machine_scope *self, const node_step *step,
                                  instant *started, optional_int timeout)
{
    reconcile_context *ctx = self->ctx;
    object_meta *meta = &self->m->meta;
    const node_search *found = &self->found;
    bool is_done =
        condition_get(meta, CONDITIONS_DEPRECATED, step->done_condition).status == CONDITION_TRUE;
    bool was_uncordoned = step == &eviction && found->node != NULL && !found->node->unschedulable;
    if (meta_annotation(meta, step->skip_annotation) != NULL ||
        (found->node == NULL && found->access.problem == NULL) || (is_done && !was_uncordoned))
        return result_settled();

    if (*started == 0)
        *started = ctx_now(ctx);
    reconcile_result state = result_settled();
    if (has_timed_out(ctx, *started, timeout))
        ctx_event(ctx, true, "TimedOut", "Gave up %s after %d s", step->reason, timeout.value);
    else if (found->node == NULL)
        state = result_waiting(ctx, step->reason, "%s", found->access.problem);
    else
        state = step->run(&(drain){.ctx = ctx,
                                   .labels = meta_labels(meta),
                                   .cluster = self->cluster,
                                   .nodes = found->access.cluster,
                                   .node = found->node});
    report_deprecated(ctx, meta,
                      condition_of(step->done_condition,
                                   ctx_reads_complete(ctx) ? state : result_incomplete(ctx)));
    return state;
}

/* The hooks, the drain and the volumes: all that must happen while the instance still runs. */
static reconcile_result release_node(const machine_scope *self)
{
    machine *m = self->m;
    reconcile_result state =
        await_hook(self, HOOK_PRE_DRAIN, REASON_PRE_DRAIN_HOOK, "PreDrainDeleteHookSucceeded");

    /* With nothing left to end, an unreachable cluster is no reason to wait. */
    bool is_over =
        instance_is_gone(&m->meta) || (self->infrastructure == NULL && self->found.node == NULL);
    if (is_settled(state) && !is_over)
        state = take_step(self, &eviction, &m->drain_started, m->spec.drain_timeout);
    if (is_settled(state) && !is_over)
        state = take_step(self, &detachment, &m->volume_wait_started, m->spec.volume_timeout);
    if (is_settled(state))
        state = await_hook(self, HOOK_PRE_TERMINATE, REASON_PRE_TERMINATE_HOOK,
                           CONDITION_PRE_TERMINATE_HOOKS);
    return state;
}

/* Another provider ends an instance as soon as its object is deleted, so that takes a permit. */
static reconcile_result delete_infrastructure(const machine_scope *self, gate_subject subject)
{
    reconcile_result state = self->infrastructure != NULL && !self->infrastructure->deleting
                                 ? gate_request(self->ctx, subject)
                                 : result_settled();
    return is_settled(state)
               ? await_deletion(self->ctx, self->infrastructure, "WaitingForInfrastructureDeletion")
               : state;
}

bool gives_up_on_nodes(reconcile_context *ctx, const object_meta *obj, const machine_spec *spec)
{
    instant first_try = tree_int(ctx_scratch(ctx), "nodeDeletionStarted", ctx_now(ctx));
    tree_set(ctx_scratch(ctx), "nodeDeletionStarted", json_integer(first_try));
    int timeout = int_or(spec->node_deletion_timeout, DEFAULT_NODE_DELETION_TIMEOUT);
    return timeout > 0 && ctx_reached(ctx, MAX(obj->deleted + SECONDS(timeout),
                                               first_try + NODE_DELETION_ATTEMPT));
}

static reconcile_result delete_node(const machine_scope *self, gate_subject subject)
{
    reconcile_context *ctx = self->ctx;
    const node_search *found = &self->found;
    if ((found->node == NULL && found->access.problem == NULL) ||
        gives_up_on_nodes(ctx, &self->m->meta, &self->m->spec))
        return result_settled();
    if (found->node == NULL)
        return result_waiting(ctx, "DeletingNode", "%s", found->access.problem);
    reconcile_result state = gate_request(ctx, subject);
    if (is_settled(state))
        ctx_delete(ctx, found->node);
    return first_unsettled(
        state, result_waiting(ctx, "DeletingNode", "deleting Node %s", found->node->meta.name));
}

reconcile_result machine_retire(machine_scope *self)
{
    reconcile_context *ctx = self->ctx;
    if (!meta_has_finalizer(&self->m->meta, FINALIZER_MACHINE))
        return result_settled();
    gate_subject subject = subject_of(self);
    self->found = node_to_retire(self, subject);
    if (!ctx_reads_complete(ctx))
        return result_incomplete(ctx);

    /* The provider ID, and that the instance is gone, must outlast the infrastructure object. */
    if (self->m->spec.provider_id == NULL)
        self->m->spec.provider_id =
            self->found.node != NULL ? self->found.node->provider_id : subject.provider_id;
    if (instance_is_gone(self->infrastructure))
        report(ctx, &self->m->meta, (condition){CONDITION_INSTANCE_GONE, CONDITION_TRUE});

    bool is_cordoned = self->found.node == NULL || self->found.node->unschedulable;
    bool was_waiting = condition_get_status(&self->m->meta, "Deleting") == CONDITION_TRUE;
    reconcile_result state = release_node(self);
    /* A Machine that nothing blocks is gone within moments, so its status writes are deferred. But
     * drover's own providers read that status when they ask the gate. */
    bool is_awaited =
        self->is_pooled || instance_is_gone(&self->m->meta) ||
        (self->infrastructure != NULL && rules_of(self->infrastructure->kind) != NULL);
    if (!was_waiting && (is_settled(state) ? !is_awaited : !is_cordoned))
        ctx_defer_status(ctx, SECONDS(30));
    if (is_settled(state))
        state = delete_infrastructure(self, subject);
    if (!is_settled(state))
        return state;

    ctx_begin_independent(ctx);
    reconcile_result bootstrap =
        await_deletion(ctx, self->bootstrap, "WaitingForBootstrapDeletion");
    state = first_unsettled(bootstrap, delete_node(self, subject));
    ctx_end_independent(ctx);
    if (is_settled(state))
        meta_remove_finalizer(&self->m->meta, FINALIZER_MACHINE);
    return state;
}
