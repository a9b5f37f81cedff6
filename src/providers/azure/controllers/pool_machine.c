/* The reconciler of AzureMachinePoolMachines. All of a pool's share its two reads.
 *
 * Each change to those would wake every one, so one whose instance is steady reads nothing. Its
 * pool watches for it, and clears its provisioning state when there is news. */
#include <string.h>

#include "api/kubernetes/node.h"
#include "api/names.h"
#include "controllers/gate.h"
#include "engine/workload.h"
#include "providers/azure/api/future.h"
#include "providers/azure/api/machine_pool.h"
#include "providers/azure/api/pool_machine.h"
#include "providers/azure/client/scale_set.h"
#include "providers/azure/controllers/controllers.h"
#include "providers/azure/controllers/ownership.h"

enum {
    GRACE_MINUTES = 5 /* Longer than a reboot, or a host's maintenance. */
};

typedef struct {
    pass *p;
    azure_pool_machine *own;
    const summary *pool;
    azure_target target;
    scale_set set;
    const char *id;
    azure_instance instance;
    bool is_listed;
} instance_pass;

static const azure_pool_traits *pool_traits_of(const instance_pass *s)
{
    return s->pool->traits;
}

/* An object whose provider ID is not of its pool's set stands for no instance. */
static bool is_of_set(const instance_pass *s)
{
    const char *expected = scale_set_provider_id(pass_arena(s->p), &s->target, s->id);
    return expected != NULL && g_ascii_strcasecmp(expected, s->own->provider_id) == 0;
}

static verdict find_instance(instance_pass *s)
{
    verdict state = azure_return_to(s->p, &s->own->meta, pool_traits_of(s)->placement,
                                    pool_traits_of(s)->account, &s->target);
    if (!is_settled(state) || azure_pool_machine_is_steady(s->own))
        return state;
    s->target.is_going = s->pool->deleting; /* To share the reads of the pool. */
    if (!scale_set_read(s->p, &s->target, false, &s->set))
        return verdict_unsure(s->p);
    s->id = arena_text(pass_arena(s->p), g_path_get_basename(s->own->provider_id));
    if (s->set.resource == NULL && s->target.tenant == NULL)
        return verdict_waiting(s->p, "WaitingForPool", "its pool has not been found in Azure yet");
    s->is_listed = is_of_set(s) && scale_set_instance(&s->set, s->id, &s->instance);
    return state;
}

static bool is_gone(instance_pass *s)
{
    if (!is_of_set(s))
        return true;
    bool is_confirmed = !s->is_listed && (s->set.resource == NULL ||
                                          scale_set_lacks_instance(s->p, &s->target, s->id));
    azure_report(s->p, &s->own->meta,
                 (condition){CONDITION_INSTANCE_GONE, is_confirmed ? TRUTH_TRUE : TRUTH_ABSENT});
    return is_confirmed;
}

static verdict judge_instance(instance_pass *s)
{
    const azure_instance *instance = &s->instance;
    if (g_str_equal(instance->state, "Failed"))
        return verdict_waiting(s->p, "InstanceFailed", "Azure reports the instance as Failed");
    if (g_str_equal(instance->state, "Creating"))
        return verdict_waiting(s->p, "InstanceCreating", "Azure is creating the instance");
    if (azure_instance_is_halted(instance))
        return verdict_waiting(s->p, "InstanceStopped", "the instance is %s", instance->power);
    return verdict_settled();
}

static void report_bootstrap(instance_pass *s)
{
    const char *state = s->instance.bootstrap;
    bool has_failed = state != NULL && g_str_has_prefix(state, "failed");
    azure_report(
        s->p, &s->own->meta,
        (condition){CONDITION_BOOTSTRAPPED,
                    state != NULL ? truth_of(g_str_equal(state, "succeeded")) : TRUTH_ABSENT,
                    has_failed ? "BootstrapFailed" : "BootstrapInProgress", NULL,
                    has_failed ? "Error" : "Info"});
}

/* The grace period runs from the condition's last change, and so survives a restart. */
static verdict report_instance(instance_pass *s)
{
    azure_pool_machine *own = s->own;
    verdict health = judge_instance(s);
    bool is_creating = g_str_equal(s->instance.state, "Creating");
    condition running = condition_of(CONDITION_RUNNING, health);
    running.status = is_creating ? TRUTH_UNKNOWN : running.status;
    azure_report(s->p, &own->meta, running);
    report_bootstrap(s);
    own->state = s->instance.state;
    own->instance_name = s->instance.name;

    instant since = condition_get(&own->meta, CONDITIONS_OLD_FORM, CONDITION_RUNNING).since;
    bool is_lost =
        running.status == TRUTH_FALSE && pass_reached(s->p, since + MINUTES(GRACE_MINUTES));
    if (is_lost && own->failure_reason == NULL)
        pass_event(s->p, true, "FailedVMState", "%s", health.message);
    own->failure_reason = is_lost ? "UpdateError" : NULL;
    own->failure_message = is_lost ? health.message : NULL;
    return health;
}

static verdict report_absence(instance_pass *s)
{
    verdict gone = verdict_waiting(s->p, FAILURE_INSTANCE_GONE, "Azure no longer has the instance");
    s->own->failure_reason = gone.reason;
    s->own->failure_message = gone.message;
    s->own->ready = json_false();
    azure_report(s->p, &s->own->meta, condition_of(CONDITION_RUNNING, gone));
    return gone;
}

static verdict judge_node(instance_pass *s, const kube_node *node)
{
    azure_pool_machine *own = s->own;
    own->ready = json_boolean(node != NULL && condition_status(&node->meta, "Ready") == TRUTH_TRUE);
    if (node == NULL && own->node != NULL)
        return verdict_waiting(s->p, "NodeNotFound", "its Node has been deleted");
    if (node == NULL)
        return verdict_waiting(s->p, "NodeProvisioning", "no Node has its provider ID yet");
    own->node = arena_tree(pass_arena(s->p), node_reference(node->meta.name, node->meta.uid));
    own->version = node->kubelet_version;
    if (!json_is_true(own->ready))
        return verdict_waiting(s->p, "NodeConditionsFailed", "Node %s is not Ready",
                               node->meta.name);
    return verdict_settled();
}

static verdict report_node(instance_pass *s)
{
    pass *p = s->p;
    workload_access access = pass_workload(p, s->target.at.cluster);
    if (access.cluster == NULL) {
        verdict unknown =
            verdict_waiting(p, "WaitingForNodeRef", "its Node cannot be seen: %s", access.problem);
        azure_report(p, &s->own->meta,
                     (condition){"NodeHealthy", TRUTH_UNKNOWN, unknown.reason, unknown.message});
        return unknown;
    }
    summary_list nodes = workload_nodes_with_id(p, access.cluster, s->own->provider_id);
    verdict health =
        nodes.count > 1
            ? verdict_waiting(p, "NodeProvisioning", "several Nodes have its provider ID")
            : judge_node(s, nodes.count == 1 ? pass_open(p, nodes.items[0]) : NULL);
    azure_report(p, &s->own->meta, condition_of("NodeHealthy", health));
    return health;
}

static verdict observe(instance_pass *s)
{
    azure_pool_machine *own = s->own;
    keep_finalizer(s->p, &own->meta, FINALIZER_AZURE_POOL_MACHINE);
    const char *model = meta_annotation(&own->meta, ANNOTATION_AZURE_MODEL);
    if (model != NULL)
        own->latest_model = json_boolean(g_strcmp0(model, pool_traits_of(s)->model) == 0);
    if (azure_pool_machine_is_steady(own))
        return report_node(s);
    if (is_gone(s))
        return report_absence(s);
    if (!s->is_listed)
        return verdict_waiting(s->p, "InstanceNotListed", "the scale set does not list it");
    verdict instance = report_instance(s);
    return either(instance, report_node(s));
}

/* Deleting this object directly drains the Node too. */
static verdict request_permit(instance_pass *s)
{
    gate_subject instance = {.cluster_name = s->target.at.cluster,
                             .provider_id = s->own->provider_id,
                             .machine = pass_get(s->p, &machine_kind, s->own->meta.name),
                             .object = &s->own->meta};
    verdict state = gate_request(s->p, instance);
    azure_report(s->p, &s->own->meta, condition_of(CONDITION_DRAINED, state));
    return state;
}

/* The instance is another store's now, so its Machine must go without touching the Node. */
static verdict abandon(instance_pass *s)
{
    const machine *its_machine = pass_get(s->p, &machine_kind, s->own->meta.name);
    if (its_machine != NULL) {
        object_meta *draft = pass_edit(s->p, its_machine);
        meta_set_annotation(draft, ANNOTATION_PAUSED, "true");
        meta_remove_finalizer(draft, FINALIZER_MACHINE);
        pass_delete(s->p, its_machine);
    }
    meta_remove_finalizer(&s->own->meta, FINALIZER_AZURE_POOL_MACHINE);
    return verdict_settled();
}

static verdict retire(instance_pass *s)
{
    pass *p = s->p;
    object_meta *meta = &s->own->meta;
    if (azure_is_foreign(&s->target, meta->namespace, s->pool->name, s->set.tags))
        return abandon(s);
    bool has_gone = is_gone(s);
    verdict drained = request_permit(s);
    if (!is_settled(drained))
        return drained;
    azure_work work = azure_work_follow(p, meta, &s->target, FUTURE_OF_INSTANCE, s->id);

    /* The object stays for as long as the instance is listed, or the pool would make it again. */
    if (has_gone) {
        meta_remove_finalizer(meta, FINALIZER_AZURE_POOL_MACHINE);
        return verdict_settled();
    }
    if (s->is_listed)
        s->own->state = s->instance.state;
    if (s->pool->deleting)
        return verdict_waiting(p, "Deleting", "it goes with its scale set");
    if (!work.running && g_strcmp0(s->instance.state, "Deleting") != 0 &&
        pass_under_way(p, s->pool).mutations == 0)
        azure_work_start(p, &s->target, scale_set_delete_instance(p, &s->target, s->id));
    scale_set_read(p, &s->target, true, &s->set);
    return azure_work_verdict(p, &work, "Deleting", "deleting the instance");
}

/* A Machine knows only the timeout of its MachinePool, so it is told when this one has passed. */
static void limit_drain(const instance_pass *s)
{
    int seconds = pool_traits_of(s)->drain_seconds;
    const machine *its_machine =
        seconds > 0 ? pass_get(s->p, &machine_kind, s->own->meta.name) : NULL;
    if (its_machine == NULL || its_machine->drain_started == 0 ||
        condition_status(&its_machine->meta, CONDITION_DRAINED) == TRUTH_TRUE ||
        meta_annotation(&its_machine->meta, ANNOTATION_SKIP_DRAIN) != NULL ||
        !pass_reached(s->p, its_machine->drain_started + SECONDS(seconds + 1LL)))
        return;
    meta_set_annotation(pass_edit(s->p, its_machine), ANNOTATION_SKIP_DRAIN, "true");
    pass_event(s->p, true, "TimedOut", "Gave up draining its Node after %d s", seconds);
}

static verdict reconcile(pass *p, void *record)
{
    azure_pool_machine *own = record;
    object_meta *meta = &own->meta;
    instance_pass s = {p, own,
                       pass_peek(p, &azure_machine_pool_kind, azure_pool_machine_pool(own))};
    bool is_paused = cluster_named(p, meta_label(meta, LABEL_CLUSTER)).traits->paused ||
                     meta_annotation(meta, ANNOTATION_PAUSED) != NULL ||
                     (s.pool != NULL && pool_traits_of(&s)->paused);
    if (is_paused)
        return verdict_paused(p);
    if (meta->deleting && !meta_has_finalizer(meta, FINALIZER_AZURE_POOL_MACHINE))
        return verdict_settled();
    if (s.pool == NULL || own->provider_id == NULL) {
        if (meta->deleting) /* With no pool there is no way to the instance. */
            meta_remove_finalizer(meta, FINALIZER_AZURE_POOL_MACHINE);
        return verdict_waiting(p, "WaitingForPool", "it belongs to no AzureMachinePool");
    }

    limit_drain(&s);
    verdict reached = find_instance(&s);
    if (is_settled(reached))
        reached = meta->deleting ? retire(&s) : observe(&s);
    reached = pass_conclude(p, reached);
    azure_report(p, meta, condition_of("Ready", reached));
    return reached;
}

const controller azure_pool_machine_controller = {"azuremachinepoolmachine",
                                                  &azure_pool_machine_kind, reconcile};
