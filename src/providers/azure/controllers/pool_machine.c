/* The reconciler of AzureMachinePoolMachines, which share their pool's two queries. A change to
 * those would wake them all, so the object of a steady instance makes no query. The pool clears
 * that object's provisioning state when the instance changes. */
#include <string.h>

#include "api/kubernetes/node.h"
#include "api/names.h"
#include "controllers/gate.h"
#include "engine/workload.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/pool_machine.h"
#include "providers/azure/client/scale_set.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/ownership.h"

enum {
    GRACE_MINUTES = 5 /* Longer than a reboot, or a host's maintenance. */
};

typedef struct {
    reconcile_context *ctx;
    azure_pool_machine *obj;
    const summary *pool;
    azure_target target;
    scale_set set;
    const char *id;
    azure_instance instance;
    bool is_listed;
    bool has_successor; /* Another instance has its ID now. */
} instance_scope;

static const azure_pool_indexed_fields *pool_indexed_fields_of(const instance_scope *s)
{
    return s->pool->indexed;
}

/* False if the object's provider ID names no instance of its pool's scale set. */
static bool is_of_set(const instance_scope *s)
{
    const char *expected = scale_set_provider_id(ctx_arena(s->ctx), &s->target, s->id);
    return azure_is_same_name(expected, s->obj->provider_id);
}

static reconcile_result find_instance(instance_scope *s)
{
    reconcile_result state =
        azure_return_to(s->ctx, &s->obj->meta, pool_indexed_fields_of(s)->placement,
                        pool_indexed_fields_of(s)->account, &s->target);
    if (!is_settled(state) || azure_pool_machine_is_steady(s->obj))
        return state;
    s->target.is_deleting = s->pool->deleting; /* To share the reads of the pool. */
    if (!scale_set_read(s->ctx, &s->target, false, &s->set))
        return result_incomplete(s->ctx);
    s->id = arena_text(ctx_arena(s->ctx), g_path_get_basename(s->obj->provider_id));
    if (s->set.resource == NULL && s->target.tenant == NULL)
        return result_waiting(s->ctx, "WaitingForPool", "its pool has not been found in Azure yet");
    const json_t *entry = is_of_set(s) ? json_object_get(s->set.instances, s->id) : NULL;
    record_read(&azure_instance_record, entry, &s->instance);
    s->has_successor = azure_instance_is_successor(
        &s->instance, meta_annotation(&s->obj->meta, ANNOTATION_AZURE_VM_ID));
    s->is_listed = entry != NULL && !s->has_successor;
    return state;
}

static bool is_gone(instance_scope *s)
{
    if (!is_of_set(s))
        return true;
    bool is_confirmed = !s->is_listed && (s->set.resource == NULL || s->has_successor ||
                                          scale_set_lacks_instance(s->ctx, &s->target, s->id));
    azure_report(
        s->ctx, &s->obj->meta,
        (condition){CONDITION_INSTANCE_GONE, is_confirmed ? CONDITION_TRUE : CONDITION_ABSENT});
    return is_confirmed;
}

static reconcile_result judge_instance(instance_scope *s)
{
    const azure_instance *instance = &s->instance;
    if (g_str_equal(instance->state, "Failed"))
        return result_waiting(s->ctx, "InstanceFailed", "Azure reports the instance as Failed: %s",
                              nonempty_or(instance->problem, "no reason given"));
    if (g_str_equal(instance->state, "Creating"))
        return result_waiting(s->ctx, "InstanceCreating", "Azure is creating the instance");
    if (azure_instance_is_halted(instance))
        return result_waiting(s->ctx, "InstanceStopped", "the instance is %s", instance->power);
    return result_settled();
}

static void report_bootstrap(instance_scope *s)
{
    const char *state = s->instance.bootstrap;
    bool has_failed = state != NULL && g_str_has_prefix(state, "failed");
    azure_report(s->ctx, &s->obj->meta,
                 (condition){CONDITION_BOOTSTRAPPED,
                             state != NULL ? condition_status_of(g_str_equal(state, "succeeded"))
                                           : CONDITION_ABSENT,
                             has_failed ? "BootstrapFailed" : "BootstrapInProgress", NULL,
                             has_failed ? "Error" : "Info"});
}

/* An instance counts as failed once it has been down for the grace period. That is counted from the
 * condition's last change, and so survives a restart. */
static reconcile_result report_instance(instance_scope *s)
{
    azure_pool_machine *obj = s->obj;
    reconcile_result health = judge_instance(s);
    bool is_creating = g_str_equal(s->instance.state, "Creating");
    condition running = condition_of(CONDITION_RUNNING, health);
    running.status = is_creating ? CONDITION_UNKNOWN : running.status;
    azure_report(s->ctx, &obj->meta, running);
    report_bootstrap(s);
    obj->state = s->instance.state;
    obj->instance_name = s->instance.name;
    const char *priority =
        tree_string(s->set.resource, "properties.virtualMachineProfile.priority");
    instance_facts_write(&obj->meta, azure_instance_facts(&s->instance, priority));

    instant since = condition_get(&obj->meta, CONDITIONS_OLD_FORM, CONDITION_RUNNING).since;
    bool is_lost =
        running.status == CONDITION_FALSE && ctx_reached(s->ctx, since + MINUTES(GRACE_MINUTES));
    if (is_lost && obj->failure_reason == NULL)
        ctx_event(s->ctx, true, "FailedVMState", "%s", health.message);
    obj->failure_reason = is_lost ? "UpdateError" : NULL;
    obj->failure_message = is_lost ? health.message : NULL;
    return health;
}

static reconcile_result report_absence(instance_scope *s)
{
    reconcile_result gone =
        result_waiting(s->ctx, FAILURE_INSTANCE_GONE, "Azure no longer has the instance");
    s->obj->failure_reason = gone.reason;
    s->obj->failure_message = gone.message;
    s->obj->ready = json_false();
    azure_report(s->ctx, &s->obj->meta, condition_of(CONDITION_RUNNING, gone));
    return gone;
}

static reconcile_result judge_node(instance_scope *s, const kube_node *node)
{
    azure_pool_machine *obj = s->obj;
    obj->ready =
        json_boolean(node != NULL && condition_get_status(&node->meta, "Ready") == CONDITION_TRUE);
    if (node == NULL && obj->node != NULL)
        return result_waiting(s->ctx, "NodeNotFound", "its Node has been deleted");
    if (node == NULL)
        return result_waiting(s->ctx, "NodeProvisioning", "no Node has its provider ID yet");
    obj->node = arena_tree(ctx_arena(s->ctx), node_reference(node->meta.name, node->meta.uid));
    obj->version = node->kubelet_version;
    if (!json_is_true(obj->ready))
        return result_waiting(s->ctx, "NodeConditionsFailed", "Node %s is not Ready",
                              node->meta.name);
    return result_settled();
}

static reconcile_result report_node(instance_scope *s)
{
    reconcile_context *ctx = s->ctx;
    workload_access access = ctx_workload(ctx, s->target.at.cluster);
    if (access.cluster == NULL) {
        reconcile_result unknown =
            result_waiting(ctx, "WaitingForNodeRef", "its Node cannot be seen: %s", access.problem);
        azure_report(
            ctx, &s->obj->meta,
            (condition){"NodeHealthy", CONDITION_UNKNOWN, unknown.reason, unknown.message});
        return unknown;
    }
    summary_list nodes = workload_nodes_with_id(ctx, access.cluster, s->obj->provider_id);
    reconcile_result health =
        nodes.count > 1
            ? result_waiting(ctx, "NodeProvisioning", "several Nodes have its provider ID")
            : judge_node(s, nodes.count == 1 ? ctx_open(ctx, nodes.items[0]) : NULL);
    azure_report(ctx, &s->obj->meta, condition_of("NodeHealthy", health));
    return health;
}

static reconcile_result observe(instance_scope *s)
{
    azure_pool_machine *obj = s->obj;
    keep_finalizer(s->ctx, &obj->meta, FINALIZER_AZURE_POOL_MACHINE);
    const char *model = meta_annotation(&obj->meta, ANNOTATION_AZURE_MODEL);
    if (model != NULL)
        obj->latest_model = json_boolean(g_strcmp0(model, pool_indexed_fields_of(s)->model) == 0);
    if (azure_pool_machine_is_steady(obj))
        return report_node(s);
    if (is_gone(s))
        return report_absence(s);
    if (!s->is_listed)
        return result_waiting(s->ctx, "InstanceNotListed", "the scale set does not list it");
    reconcile_result instance = report_instance(s);
    return first_unsettled(instance, report_node(s));
}

/* Deleting this object directly drains the Node too. */
static reconcile_result request_permit(instance_scope *s)
{
    /* The object may spell the subscription in capitals, which its Node does not. */
    const char *provider_id = is_of_set(s)
                                  ? scale_set_provider_id(ctx_arena(s->ctx), &s->target, s->id)
                                  : s->obj->provider_id;
    gate_subject instance = {.cluster_name = s->target.at.cluster,
                             .provider_id = provider_id,
                             .machine = ctx_get(s->ctx, &machine_kind, s->obj->meta.name),
                             .object = &s->obj->meta};
    reconcile_result state = gate_request(s->ctx, instance);
    azure_report(s->ctx, &s->obj->meta, condition_of(CONDITION_DRAINED, state));
    return state;
}

/* The instance is another store's now, so its Machine must go without touching the Node. */
static reconcile_result abandon(instance_scope *s)
{
    const machine *its_machine = ctx_get(s->ctx, &machine_kind, s->obj->meta.name);
    if (its_machine != NULL) {
        object_meta *draft = ctx_edit(s->ctx, its_machine);
        meta_set_annotation(draft, ANNOTATION_PAUSED, "true");
        meta_remove_finalizer(draft, FINALIZER_MACHINE);
        ctx_delete(s->ctx, its_machine);
    }
    meta_remove_finalizer(&s->obj->meta, FINALIZER_AZURE_POOL_MACHINE);
    return result_settled();
}

static reconcile_result retire(instance_scope *s)
{
    reconcile_context *ctx = s->ctx;
    object_meta *meta = &s->obj->meta;
    if (azure_is_foreign(&s->target, meta->namespace, s->pool->name, s->set.tags))
        return abandon(s);
    bool has_gone = is_gone(s);
    reconcile_result drained = request_permit(s);
    if (!is_settled(drained))
        return drained;
    azure_work work = azure_work_follow(ctx, meta, &s->target, s->id);

    /* The object stays for as long as the instance is listed, or the pool would make it again. */
    if (has_gone) {
        meta_remove_finalizer(meta, FINALIZER_AZURE_POOL_MACHINE);
        return result_settled();
    }
    if (s->is_listed)
        s->obj->state = s->instance.state;
    if (s->pool->deleting)
        return result_waiting(ctx, "Deleting", "it goes with its scale set");
    if (!work.running && g_strcmp0(s->instance.state, "Deleting") != 0 &&
        ctx_under_way(ctx, s->pool).mutations == 0)
        azure_work_start(&work, scale_set_delete_instance(ctx, &s->target, s->id));
    scale_set_read(ctx, &s->target, true, &s->set);
    return azure_work_result(&work, "Deleting", "deleting the instance");
}

/* A Machine knows only its MachinePool's drain timeout. Once the AzureMachinePool's has passed,
 * the Machine is told to skip the drain. */
static void limit_drain(const instance_scope *s)
{
    int seconds = pool_indexed_fields_of(s)->drain_seconds;
    const machine *its_machine =
        seconds > 0 ? ctx_get(s->ctx, &machine_kind, s->obj->meta.name) : NULL;
    if (its_machine == NULL || its_machine->drain_started == 0 ||
        condition_get_status(&its_machine->meta, CONDITION_DRAINED) == CONDITION_TRUE ||
        meta_annotation(&its_machine->meta, ANNOTATION_SKIP_DRAIN) != NULL ||
        !ctx_reached(s->ctx, its_machine->drain_started + SECONDS(seconds + 1LL)))
        return;
    meta_set_annotation(ctx_edit(s->ctx, its_machine), ANNOTATION_SKIP_DRAIN, "true");
    ctx_event(s->ctx, true, "TimedOut", "Gave up draining its Node after %d s", seconds);
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    azure_pool_machine *obj = record;
    object_meta *meta = &obj->meta;
    instance_scope s = {ctx, obj,
                        ctx_peek(ctx, &azure_machine_pool_kind, azure_pool_machine_pool(obj))};
    bool is_paused = cluster_named(ctx, meta_label(meta, LABEL_CLUSTER)).indexed->paused ||
                     meta_annotation(meta, ANNOTATION_PAUSED) != NULL ||
                     (s.pool != NULL && pool_indexed_fields_of(&s)->paused);
    if (is_paused)
        return result_paused(ctx);
    if (meta->deleting && !meta_has_finalizer(meta, FINALIZER_AZURE_POOL_MACHINE))
        return result_settled();
    if (s.pool == NULL || obj->provider_id == NULL) {
        if (meta->deleting) /* Without its pool, the instance cannot be reached. */
            meta_remove_finalizer(meta, FINALIZER_AZURE_POOL_MACHINE);
        return result_waiting(ctx, "WaitingForPool", "it belongs to no AzureMachinePool");
    }

    limit_drain(&s);
    reconcile_result reached = find_instance(&s);
    if (is_settled(reached))
        reached = meta->deleting ? retire(&s) : observe(&s);
    reached = ctx_conclude(ctx, reached);
    /* Health checks and rollouts go by Ready, which trouble with an API must not make false. */
    if (is_settled(ctx_conclude(ctx, result_settled())) ||
        condition_get_status(meta, "Ready") != CONDITION_TRUE)
        azure_report(ctx, meta, condition_of("Ready", reached));
    return reached;
}

const controller azure_pool_machine_controller = {"azuremachinepoolmachine",
                                                  &azure_pool_machine_kind, reconcile};
