/* MachinePool: passes bootstrap data to a provider's pool, and reports on what that makes. */
#include "controllers/pool.h"

#include "api/names.h"
#include "api/rules.h"
#include "controllers/controllers.h"
#include "controllers/rolling_update.h"

typedef struct {
    pass *p;
    machine_pool *own;
    const object_meta *bootstrap, *infrastructure;
    bool is_former; /* The reference names another object than `infrastructure`. */
    provider_report reported;
    summary_list machines;
} pool_pass;

/* Unless another pool has it, in which case this one must neither use it nor delete it. */
static const object_meta *provider_of(pass *p, const machine_pool *pool, object_ref ref)
{
    const object_meta *provider = referenced(p, ref);
    owner_ref owner = provider != NULL ? meta_controller(provider) : (owner_ref){0};
    return owner.kind == &machine_pool_kind && g_strcmp0(owner.name, pool->meta.name) != 0
               ? NULL
               : provider;
}

static verdict provider_missing(pass *p, object_ref ref)
{
    const object_meta *taken = referenced(p, ref);
    if (taken == NULL)
        return reference_missing(p, ref);
    return verdict_failed(p, "OwnedByAnother", "%s %s belongs to MachinePool %s", ref.kind,
                          ref.name, meta_controller(taken).name);
}

static verdict await_provider(pass *p, const object_meta *provider, const provider_report *reported,
                              const char *reason)
{
    if (reported->done)
        return verdict_settled();
    const char *message = provider_condition(p, "Ready", provider, reported).message;
    return verdict_waiting(p, reason, "%s", message != NULL ? message : "its provider is not done");
}

static verdict follow_bootstrap(const pool_pass *pp)
{
    machine_pool *own = pp->own;
    machine_spec *spec = &own->template.spec;
    if (ref_kind(spec->bootstrap) == NULL) {
        own->bootstrapped = true;
        return verdict_settled();
    }
    if (pp->bootstrap == NULL)
        return provider_missing(pp->p, spec->bootstrap);

    control_provider(pp->p, &own->meta, pp->bootstrap, own->cluster_name);
    provider_report reported = report_of(pp->p, pp->bootstrap, ROLE_BOOTSTRAP);
    if (reported.done && reported.data_secret_name != NULL) {
        spec->data_secret_name = reported.data_secret_name;
        own->bootstrapped = true;
    }
    return await_provider(pp->p, pp->bootstrap, &reported, "WaitingForDataSecret");
}

static verdict follow_infrastructure(const pool_pass *pp)
{
    machine_pool *own = pp->own;
    const provider_report *reported = &pp->reported;
    if (pp->infrastructure == NULL)
        return provider_missing(pp->p, own->template.spec.infrastructure);

    control_provider(pp->p, &own->meta, pp->infrastructure, own->cluster_name);
    own->provisioned = reported->done;
    own->failure_reason = reported->failure_reason;
    own->failure_message = reported->failure_message;
    /* An empty list beside a count that is not 0 is a provider halfway through an update. */
    bool has_ids = json_array_size(reported->provider_ids) > 0;
    if (reported->done && (has_ids || int_or(reported->replicas, 0) == 0))
        own->provider_ids = has_ids ? reported->provider_ids : NULL;
    return await_provider(pp->p, pp->infrastructure, reported, "WaitingForInfrastructure");
}

/* Absent unless drover's controller of pools runs the provider, as others' mean something else. */
static condition condition_of_provider(const pool_pass *pp, const char *type)
{
    condition found = {0};
    if (pp->infrastructure != NULL && pool_capabilities_of(pp->infrastructure->kind) != NULL)
        found = condition_get(pp->infrastructure, CONDITIONS_OLD_FORM, type);
    found.type = type;
    return found;
}

/* A provider is "done" once the pool exists. What it has left to do, such as a rollout, and what it
 * has given up on, is only in its condition Settled. */
static verdict await_provider_work(const pool_pass *pp)
{
    const object_meta *provider = pp->infrastructure;
    condition found = condition_of_provider(pp, "Settled");
    if (provider == NULL || found.status != TRUTH_FALSE || found.reason == NULL ||
        found.message == NULL)
        return verdict_settled();
    const char *word =
        provider_condition(pp->p, found.type, provider, &(provider_report){.ready = found}).reason;
    verdict said =
        verdict_waiting(pp->p, word != NULL ? word : "WaitingForInfrastructure", "%s %s: %s",
                        provider->kind->name, provider->name, found.message);
    if (g_strcmp0(found.severity, "Error") == 0)
        said.state = VERDICT_FAILED;
    if (g_str_equal(said.reason, verdict_paused(pp->p).reason))
        said.cause = CAUSE_PAUSED;
    return said;
}

static verdict retire(const pool_pass *pp)
{
    pass *p = pp->p;
    verdict state = await_deletion(p, pp->infrastructure, "WaitingForInfrastructureDeletion");
    state = either(state, await_deletion(p, pp->bootstrap, "WaitingForBootstrapDeletion"));
    if (!is_settled(state))
        return state;
    list_each(each, pp->machines)
        pass_delete_summary(p, each);
    state = tally_verdict(p, tally_of(pp->machines), 0);
    if (is_settled(state))
        state = pool_remove_nodes(p, pp->own);
    if (is_settled(state))
        meta_remove_finalizer(&pp->own->meta, FINALIZER_POOL);
    return state;
}

static const char *phase_of(const machine_pool *own, int replicas)
{
    if (own->meta.deleting)
        return "Deleting";
    if (condition_status(&own->meta, "Progressing") == TRUTH_FALSE ||
        condition_status(&own->meta, "RolledBack") == TRUTH_TRUE)
        return "Failed";
    if (!own->provisioned && own->node_refs != NULL)
        return "Provisioned";
    if (!own->provisioned)
        return own->bootstrapped ? "Provisioning" : "Pending";
    if (own->status.nodes_ready == replicas)
        return "Running";
    if (pool_is_sized_externally(own))
        return "Scaling";
    return own->status.nodes_ready < replicas ? "ScalingUp" : "ScalingDown";
}

/* Without Machines, the Nodes are all there is to count. */
static verdict count(const pool_pass *pp, int replicas)
{
    machine_pool *own = pp->own;
    bool has_machines = pp->reported.machine_kind != NULL;
    int outdated = 0, nodes_ready = pool_follow_nodes(pp->p, own, has_machines, &outdated);
    int listed = (int)json_array_size(own->provider_ids);
    nodes_ready = nodes_ready >= 0 ? nodes_ready : MIN(own->status.nodes_ready, listed);
    tally counts = {.all = listed,
                    .ready = nodes_ready,
                    .available = nodes_ready,
                    .up_to_date = listed - outdated};
    if (has_machines)
        counts = tally_of(pp->machines);

    own->status = (group_status){own->status.observed_generation,
                                 listed,
                                 counts.ready,
                                 counts.available,
                                 counts.up_to_date,
                                 nodes_ready,
                                 nodes_ready};
    own->unavailable = listed - nodes_ready;
    verdict state = tally_verdict(pp->p, counts, replicas);
    if (counts.available != replicas)
        state = either(state, verdict_waiting(pp->p, "WaitingForNodes", "%d of %d Nodes are Ready",
                                              nodes_ready, replicas));
    return state;
}

/* drover's own controller of pools keeps the deadline, and the MachinePool repeats what it says. */
static bool mirror_progress(const pool_pass *pp)
{
    condition progress = condition_of_provider(pp, "Progressing");
    condition rolled_back = condition_of_provider(pp, "RolledBack");
    if (progress.status == TRUTH_ABSENT)
        return false;
    /* The older form keeps no reason while it is true, so it says Unknown instead. */
    progress.reason = progress.reason != NULL ? progress.reason : "Complete";
    if (g_str_equal(progress.reason, progress.type))
        progress.status = TRUTH_TRUE;
    rolled_back.status = rolled_back.status != TRUTH_ABSENT ? TRUTH_TRUE : TRUTH_ABSENT;
    report(pp->p, &pp->own->meta, progress);
    report(pp->p, &pp->own->meta, rolled_back);
    meta_set_annotation(&pp->own->meta, ANNOTATION_ROLLOUT_STATE, NULL);
    return true;
}

/* Of any other pool, all that is known is how many of its machines serve. */
static verdict track_progress(const pool_pass *pp, int replicas, verdict state)
{
    machine_pool *own = pp->own;
    const machine_spec *spec = &own->template.spec;
    rollout_input input = {
        .limits.replicas = replicas + !own->provisioned,
        .delays.min_ready = SECONDS(int_or(spec->min_ready, 0)),
        .mode = ROLLOUT_ON_DELETE,
        .target = spec->version != NULL ? spec->version : "",
        .member_count = (size_t)CLAMP(own->status.ready, 0, replicas),
    };
    verdict policy = rolling_update_read(pp->p, &own->meta, &own->meta, &input);
    if (!is_settled(policy))
        return policy;
    input.policy = (rollout_policy){.deadline = input.policy.deadline};
    rollout_member *members = arena_array(pass_arena(pp->p), rollout_member, input.member_count);
    for (int i = 0; i < (int)input.member_count; i++)
        members[i] = (rollout_member){
            .revision = input.target, .ready = true, .available = i < own->status.available};
    input.members = members;
    rollout_decision decision = rolling_update_decide(pp->p, &own->meta, &input);
    return rolling_update_report(pp->p, &own->meta, CONDITIONS, &input, &decision, state);
}

static verdict advance(const pool_pass *pp, int replicas)
{
    pass *p = pp->p;
    object_meta *meta = &pp->own->meta;
    verdict bootstrap = follow_bootstrap(pp), infrastructure = follow_infrastructure(pp);
    verdict counted = count(pp, replicas), work = await_provider_work(pp);
    verdict state = either(either(bootstrap, infrastructure), either(work, counted));
    state = pass_conclude(p, work.state == VERDICT_FAILED ? work : state);
    if (!pass_sure(p))
        return state;
    report_deprecated(p, meta, condition_of("BootstrapReady", bootstrap));
    report_deprecated(p, meta, condition_of("InfrastructureReady", infrastructure));
    report_deprecated(p, meta, condition_of("ReplicasReady", counted));

    if (!mirror_progress(pp))
        state = track_progress(pp, replicas, state);
    return pp->is_former ? pool_refuse_reference(p, pp->own, pp->infrastructure) : state;
}

static verdict reconcile(pass *p, void *record)
{
    machine_pool *own = record;
    cluster_view cluster = cluster_named(p, own->cluster_name);
    if (report_pause(p, &own->meta, cluster)) {
        rolling_update_pause(p, &own->meta, CONDITIONS);
        return verdict_paused(p);
    }
    if (is_orphaning(&own->meta)) {
        meta_remove_finalizer(&own->meta, FINALIZER_POOL);
        return verdict_settled();
    }
    if (cluster.object == NULL && !own->meta.deleting)
        return cluster_missing(p, own->cluster_name);
    belong_to_cluster(&own->meta, cluster);
    keep_finalizer(p, &own->meta, FINALIZER_POOL);

    const machine_spec *spec = &own->template.spec;
    const object_meta *former = pool_former_infrastructure(p, own);
    pool_pass pp = {
        .p = p,
        .own = own,
        .bootstrap = provider_of(p, own, spec->bootstrap),
        .infrastructure = former != NULL ? former : provider_of(p, own, spec->infrastructure),
        .is_former = former != NULL,
        .machines = pool_machines(p, own),
    };
    if (pp.infrastructure != NULL)
        pp.reported = report_of(p, pp.infrastructure, ROLE_POOL);
    /* Also while deleting, as the provider drains an instance through its Machine. */
    if (pp.reported.machine_kind != NULL)
        pool_follow_instances(p, own, kind_of(spec->infrastructure.group, pp.reported.machine_kind),
                              pp.machines);

    int replicas = MAX(int_or(own->replicas, 1), 0);
    verdict state = verdict_unsure(p);
    if (pass_sure(p))
        state = own->meta.deleting ? pass_conclude(p, retire(&pp)) : advance(&pp, replicas);
    own->status.observed_generation = own->meta.generation;
    own->phase = phase_of(own, replicas);
    report(p, &own->meta, condition_of("Settled", state));
    report_deprecated(p, &own->meta, condition_of("Ready", state));
    if (state.state == VERDICT_WAITING)
        pass_defer_status(p, SECONDS(2));
    return state;
}

const controller pool_controller = {"machinepool", &machine_pool_kind, reconcile};
