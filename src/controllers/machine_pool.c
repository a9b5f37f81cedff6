/* MachinePool: passes bootstrap data to a provider's pool, and reports on what that makes. */
#include "controllers/machine_pool.h"

#include "api/names.h"
#include "api/rules.h"
#include "controllers/controllers.h"
#include "controllers/group_events.h"
#include "controllers/node_search.h"
#include "controllers/orphan.h"
#include "controllers/pool/operation.h"
#include "controllers/rolling_update.h"

typedef struct {
    reconcile_context *ctx;
    machine_pool *obj;
    const object_meta *bootstrap, *infrastructure;
    reconcile_result bootstrap_found, infrastructure_found;
    bool is_former; /* The reference names another object than `infrastructure`. */
    provider_report reported;
    summary_list machines;
} machine_pool_scope;

static reconcile_result await_provider(reconcile_context *ctx, const object_meta *provider,
                                       const provider_report *reported, const char *reason)
{
    if (reported->done)
        return result_settled();
    const char *message = provider_condition(ctx, "Ready", provider, reported).message;
    return result_waiting(ctx, reason, "%s",
                          message != NULL ? message : "its provider is not done");
}

static reconcile_result follow_bootstrap(const machine_pool_scope *self)
{
    machine_pool *obj = self->obj;
    machine_spec *spec = &obj->template.spec;
    obj->bootstrapped |= ref_kind(spec->bootstrap) == NULL;
    if (self->bootstrap == NULL)
        return self->bootstrap_found;

    control_provider(self->ctx, &obj->meta, self->bootstrap, obj->cluster_name);
    provider_report reported = report_of(self->ctx, self->bootstrap, ROLE_BOOTSTRAP);
    if (reported.done && reported.data_secret_name != NULL) {
        spec->data_secret_name = reported.data_secret_name;
        obj->bootstrapped = true;
    }
    return await_provider(self->ctx, self->bootstrap, &reported, "WaitingForDataSecret");
}

static const char *node_name_of(const machine_pool_scope *self, const char *provider_id)
{
    const kube_node *node = find_node(self->ctx, self->obj->cluster_name, provider_id, NULL).node;
    return node != NULL ? node->meta.name : NULL;
}

/* For the history of a pool without Machines: the instances that are not among those that `stay`.
 */
static void note_ends(const machine_pool_scope *self, const json_t *stay, const char *reason)
{
    if (self->reported.machine_kind != NULL || self->machines.count > 0 ||
        tree_equal(stay, self->obj->provider_ids))
        return;
    json_auto_t *staying = tree_set_of(stay, "");
    tree_each(id, self->obj->provider_ids) {
        if (json_is_string(id) && json_object_get(staying, json_string_value(id)) == NULL)
            ctx_note_machine(self->ctx,
                             (machine_note){.uid = self->obj->meta.uid,
                                            .instance = json_string_value(id),
                                            .node = node_name_of(self, json_string_value(id)),
                                            .reason = reason});
    }
}

static reconcile_result follow_infrastructure(const machine_pool_scope *self)
{
    machine_pool *obj = self->obj;
    const provider_report *reported = &self->reported;
    if (self->infrastructure == NULL)
        return self->infrastructure_found;

    control_provider(self->ctx, &obj->meta, self->infrastructure, obj->cluster_name);
    obj->provisioned = reported->done;
    obj->failure_reason = reported->failure_reason;
    obj->failure_message = reported->failure_message;
    /* An empty list beside a count that is not 0 is a provider halfway through an update. */
    bool has_ids = json_array_size(reported->provider_ids) > 0;
    if (reported->done && (has_ids || int_or(reported->replicas, 0) == 0)) {
        note_ends(self, reported->provider_ids,
                  managed_end_reason(self->ctx, self->infrastructure));
        obj->provider_ids = has_ids ? reported->provider_ids : NULL;
    }
    return await_provider(self->ctx, self->infrastructure, reported, "WaitingForInfrastructure");
}

/* A condition of the infrastructure object. Absent unless drover's pool controller reconciles it,
 * as another provider's condition of the same type may mean something else. */
static condition condition_of_provider(const machine_pool_scope *self, const char *type)
{
    condition found = {0};
    if (self->infrastructure != NULL && pool_capabilities_of(self->infrastructure->kind) != NULL)
        found = condition_get(self->infrastructure, CONDITIONS_OLD_FORM, type);
    found.type = type;
    return found;
}

/* A provider is "done" once the pool exists. What it has left to do, such as a rollout, and what it
 * has given up on, is only in its condition Settled. */
static reconcile_result await_provider_work(const machine_pool_scope *self)
{
    const object_meta *provider = self->infrastructure;
    condition found = condition_of_provider(self, "Settled");
    if (provider == NULL || found.status != CONDITION_FALSE || found.reason == NULL ||
        found.message == NULL)
        return result_settled();
    const char *word =
        provider_condition(self->ctx, found.type, provider, &(provider_report){.ready = found})
            .reason;
    word = word != NULL ? word : "WaitingForInfrastructure";
    if (g_strcmp0(found.severity, "Error") == 0)
        return result_failed(self->ctx, word, "%s (%s %s)", found.message, provider->kind->name,
                             provider->name);
    reconcile_result said = result_waiting(self->ctx, word, "%s", found.message);
    if (g_str_equal(said.reason, result_paused(self->ctx).reason))
        said.cause = CAUSE_PAUSED;
    return said;
}

static reconcile_result retire(const machine_pool_scope *self)
{
    reconcile_context *ctx = self->ctx;
    /* Once its provider's object has gone, nothing tells whether the pool had Machines. */
    if (self->infrastructure != NULL)
        note_ends(self, NULL, END_GROUP_DELETED);
    reconcile_result state =
        await_deletion(ctx, self->infrastructure, "WaitingForInfrastructureDeletion");
    state =
        first_unsettled(state, await_deletion(ctx, self->bootstrap, "WaitingForBootstrapDeletion"));
    if (!is_settled(state))
        return state;
    list_each(each, self->machines)
        delete_machine_for(ctx, each, END_GROUP_DELETED);
    state = machine_counts_result(ctx, machine_counts_of(self->machines), 0);
    if (is_settled(state))
        state = pool_remove_nodes(ctx, self->obj);
    if (is_settled(state))
        meta_remove_finalizer(&self->obj->meta, FINALIZER_POOL);
    return state;
}

static const char *phase_of(const machine_pool *obj, int replicas)
{
    if (obj->meta.deleting)
        return "Deleting";
    if (condition_get_status(&obj->meta, "Progressing") == CONDITION_FALSE ||
        condition_get_status(&obj->meta, "RolledBack") == CONDITION_TRUE)
        return "Failed";
    if (!obj->provisioned && obj->node_refs != NULL)
        return "Provisioned";
    if (!obj->provisioned)
        return obj->bootstrapped ? "Provisioning" : "Pending";
    if (obj->status.nodes_ready == replicas)
        return "Running";
    if (pool_is_sized_externally(obj))
        return "Scaling";
    return obj->status.nodes_ready < replicas ? "ScalingUp" : "ScalingDown";
}

/* Without Machines, the Nodes are all there is to count. */
static reconcile_result count(const machine_pool_scope *self, int replicas)
{
    machine_pool *obj = self->obj;
    bool has_machines = self->reported.machine_kind != NULL;
    int outdated = 0, nodes_ready = pool_follow_nodes(self->ctx, obj, has_machines, &outdated);
    int listed = (int)json_array_size(obj->provider_ids);
    nodes_ready = nodes_ready >= 0 ? nodes_ready : MIN(obj->status.nodes_ready, listed);
    /* A managed pool may list instances that it has scaled away and keeps switched off. */
    if (!has_machines && self->infrastructure != NULL && self->reported.done &&
        rules_of(self->infrastructure->kind) != NULL)
        listed = MIN(listed, MAX(int_or(self->reported.replicas, listed), nodes_ready));
    machine_counts counts = {.all = listed,
                             .ready = nodes_ready,
                             .available = nodes_ready,
                             .up_to_date = MAX(listed - outdated, 0)};
    if (has_machines)
        counts = machine_counts_of(self->machines);
    /* drover's pools list a new instance before its Machine can say that it is up to date. */
    if (has_machines && !obj->meta.deleting && self->infrastructure != NULL &&
        pool_capabilities_of(self->infrastructure->kind) != NULL)
        counts.up_to_date = MIN(MAX(listed, counts.all) - counts.outdated, listed);

    obj->status = (group_status){obj->status.observed_generation,
                                 listed,
                                 counts.ready,
                                 counts.available,
                                 counts.up_to_date,
                                 nodes_ready,
                                 nodes_ready};
    obj->unavailable = listed - nodes_ready;
    reconcile_result state = machine_counts_result(self->ctx, counts, replicas);
    if (counts.available != replicas)
        state = first_unsettled(state,
                                result_waiting(self->ctx, "WaitingForNodes",
                                               "%d of %d Nodes are Ready", nodes_ready, replicas));
    return state;
}

/* drover's own controller of pools keeps the deadline, and the MachinePool repeats what it says. */
static bool mirror_progress(const machine_pool_scope *self)
{
    condition progress = condition_of_provider(self, "Progressing");
    condition rolled_back = condition_of_provider(self, "RolledBack");
    if (progress.status == CONDITION_ABSENT)
        return false;
    /* The older form keeps no reason while it is true, so it says Unknown instead. */
    progress.reason = progress.reason != NULL ? progress.reason : "Complete";
    if (g_str_equal(progress.reason, progress.type))
        progress.status = CONDITION_TRUE;
    rolled_back.status = rolled_back.status != CONDITION_ABSENT ? CONDITION_TRUE : CONDITION_ABSENT;
    report(self->ctx, &self->obj->meta, progress);
    report(self->ctx, &self->obj->meta, rolled_back);
    meta_set_annotation(&self->obj->meta, ANNOTATION_ROLLOUT_STATE, NULL);
    return true;
}

/* The progress deadline for another provider's pool, of which only the counts are known. */
static reconcile_result track_progress(const machine_pool_scope *self, int replicas,
                                       reconcile_result state)
{
    machine_pool *obj = self->obj;
    const machine_spec *spec = &obj->template.spec;
    rollout_input input = {
        .limits.replicas = replicas + !obj->provisioned,
        .delays.min_ready = SECONDS(int_or(spec->min_ready, 0)),
        .mode = ROLLOUT_ON_DELETE,
        .target = spec->version != NULL ? spec->version : "",
        .member_count = (size_t)CLAMP(obj->status.ready, 0, replicas),
    };
    reconcile_result policy = rolling_update_read(self->ctx, &obj->meta, &obj->meta, &input);
    if (!is_settled(policy))
        return policy;
    input.policy = (rollout_policy){.deadline = input.policy.deadline};
    rollout_member *members = arena_array(ctx_arena(self->ctx), rollout_member, input.member_count);
    for (int i = 0; i < (int)input.member_count; i++)
        members[i] = (rollout_member){
            .revision = input.target, .ready = true, .available = i < obj->status.available};
    input.members = members;
    rollout_decision decision = rolling_update_decide(self->ctx, &obj->meta, &input);
    return rolling_update_report(self->ctx, &obj->meta, CONDITIONS, &input, &decision, state);
}

static reconcile_result advance(const machine_pool_scope *self, int replicas)
{
    reconcile_context *ctx = self->ctx;
    object_meta *meta = &self->obj->meta;
    reconcile_result bootstrap = follow_bootstrap(self),
                     infrastructure = follow_infrastructure(self);
    reconcile_result counted = count(self, replicas), work = await_provider_work(self);
    /* A command returns once a pool is paused, so the pool must first reach its size. */
    if (g_strcmp0(work.reason, "Paused") == 0 && self->obj->status.available < replicas)
        work = first_unsettled(counted, work);
    reconcile_result state =
        first_unsettled(first_unsettled(bootstrap, infrastructure), first_unsettled(work, counted));
    state = ctx_conclude(ctx, work.state == RESULT_FAILED ? work : state);
    if (!ctx_reads_complete(ctx))
        return state;
    report_deprecated(ctx, meta, condition_of("BootstrapReady", bootstrap));
    report_deprecated(ctx, meta, condition_of("InfrastructureReady", infrastructure));
    report_deprecated(ctx, meta, condition_of("ReplicasReady", counted));

    if (!mirror_progress(self))
        state = track_progress(self, replicas, state);
    return self->is_former ? pool_refuse_reference(ctx, self->obj, self->infrastructure) : state;
}

static reconcile_result reconcile(reconcile_context *ctx, void *record)
{
    machine_pool *obj = record;
    cluster_view cluster = cluster_named(ctx, obj->cluster_name);
    if (report_pause(ctx, &obj->meta, cluster)) {
        rolling_update_pause(ctx, &obj->meta, CONDITIONS);
        return result_paused(ctx);
    }
    if (release_if_orphaning(&obj->meta, FINALIZER_POOL))
        return result_settled();
    if (cluster.object == NULL && !obj->meta.deleting)
        return cluster_missing(ctx, obj->cluster_name);
    belong_to_cluster(&obj->meta, cluster);
    keep_finalizer(ctx, &obj->meta, FINALIZER_POOL);

    const machine_spec *spec = &obj->template.spec;
    const object_meta *former = pool_former_infrastructure(ctx, obj);
    machine_pool_scope self = {
        .ctx = ctx,
        .obj = obj,
        .infrastructure = former,
        .is_former = former != NULL,
        .machines = ctx_scan_controlled(ctx, &machine_kind, obj->meta.uid),
    };
    if (ref_kind(spec->bootstrap) != NULL)
        self.bootstrap_found = find_provider(ctx, spec->bootstrap, &self.bootstrap);
    if (former == NULL)
        self.infrastructure_found = find_provider(ctx, spec->infrastructure, &self.infrastructure);
    if (self.infrastructure != NULL)
        self.reported = report_of(ctx, self.infrastructure, ROLE_POOL);
    /* Also while deleting, as the provider drains an instance through its Machine. */
    if (self.reported.machine_kind != NULL)
        pool_follow_instances(ctx, obj,
                              kind_of(spec->infrastructure.group, self.reported.machine_kind),
                              self.machines);

    int replicas = MAX(int_or(obj->replicas, 1), 0);
    reconcile_result state = result_incomplete(ctx);
    if (ctx_reads_complete(ctx))
        state = obj->meta.deleting ? ctx_conclude(ctx, retire(&self)) : advance(&self, replicas);
    obj->status.observed_generation = obj->meta.generation;
    obj->phase = phase_of(obj, replicas);
    report(ctx, &obj->meta, condition_of("Settled", state));
    report_deprecated(ctx, &obj->meta, condition_of("Ready", state));
    if (state.state == RESULT_WAITING)
        ctx_defer_status(ctx, SECONDS(2));
    return state;
}

const controller pool_controller = {
    .name = "machinepool",
    .kind = &machine_pool_kind,
    .reconcile = reconcile,
    .release = orphan_dependents,
};
