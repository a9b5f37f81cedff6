/* A Cluster's counters, and the conditions that sum up its parts. Workers are counted from the
 * status of their deployment or set, so a change to one of their Machines does not wake the
 * Cluster. As upstream, pools are left out. */
#include "api/core/machine_deployment.h"
#include "api/names.h"
#include "base/nonempty.h"
#include "controllers/cluster/internal.h"
#include "controllers/cluster_members.h"
#include "controllers/machine_counts.h"
#include "engine/fence.h"
#include "engine/workload.h"

/* An API server that restarts within this time is not reported as down. */
#define CONNECTION_GRACE SECONDS(40)

#define LONGEST_DEFERRAL SECONDS(10)

/* Any group's change wakes the Cluster, which reads them all. So with this many, it pauses between
 * counts for as long as they change. */
#define MANY_GROUPS 50
#define PAUSE_PER_GROUP MILLISECONDS(5)

/* The control plane, or the workers. */
typedef struct {
    replica_counts counts;
    aggregate ready, up_to_date;
} machine_totals;

typedef struct {
    reconcile_context *ctx;
    arena *memory;
    int groups;
    machine_totals control_plane, workers;
    aggregate workers_available, rolling_out, scaling_up, scaling_down, remediating;
} totals;

static void add_number(optional_int *sum, int more)
{
    *sum = some_int((int)MIN((gint64)int_or(*sum, 0) + more, G_MAXINT));
}

static void add_counts(replica_counts *sum, int desired, group_status more)
{
    add_number(&sum->desired, desired);
    add_number(&sum->replicas, more.replicas);
    add_number(&sum->ready, more.ready);
    add_number(&sum->available, more.available);
    add_number(&sum->up_to_date, more.up_to_date);
}

static void add_condition(const totals *self, aggregate *sum, const object_meta *object,
                          const char *type)
{
    aggregate_add(self->memory, sum, object->kind, object->name,
                  condition_get(object, CONDITIONS, type));
}

/* For a condition that the object need not have. */
static void add_if_reported(const totals *self, aggregate *sum, const object_meta *object)
{
    if (condition_get_status(object, sum->type) != CONDITION_ABSENT)
        add_condition(self, sum, object, sum->type);
}

static void add_group(totals *self, const object_meta *group, const machine_set_spec *spec,
                      group_status status)
{
    self->groups++;
    add_counts(&self->workers.counts, int_or(spec->replicas, 0), status);
    add_condition(self, &self->scaling_up, group, "ScalingUp");
    add_condition(self, &self->scaling_down, group, "ScalingDown");
    add_if_reported(self, &self->remediating, group);
    if (status.replicas == 0)
        return;
    add_condition(self, &self->workers.ready, group, "MachinesReady");
    add_condition(self, &self->workers.up_to_date, group, "MachinesUpToDate");
}

/* In order, so that a message names the same one each time. */
static summary_list by_name(summary_list list)
{
    sort_summaries(list, compare_names);
    return list;
}

static void add_groups(totals *self, const char *cluster_name)
{
    reconcile_context *ctx = self->ctx;
    summary_list deployments =
        by_name(ctx_scan_labelled(ctx, &machine_deployment_kind, LABEL_CLUSTER, cluster_name));
    list_each(each, deployments) {
        const machine_deployment *deployment = ctx_open(ctx, each);
        add_group(self, &deployment->meta, &deployment->spec, deployment->status);
        add_condition(self, &self->workers_available, &deployment->meta, "Available");
        add_condition(self, &self->rolling_out, &deployment->meta, "RollingOut");
    }
    summary_list sets =
        by_name(ctx_scan_labelled(ctx, &machine_set_kind, LABEL_CLUSTER, cluster_name));
    list_each(each, sets) {
        if (((const machine_set_indexed_fields *)each->indexed)->deployment != NULL)
            continue;
        const machine_set *set = ctx_open(ctx, each);
        add_group(self, &set->meta, &set->spec, set->status);
    }
}

static void add_machine(totals *self, const summary *m)
{
    const machine_indexed_fields *indexed = indexed_fields_of(m);
    machine_totals *side = indexed->control_plane ? &self->control_plane : &self->workers;
    if (indexed->control_plane || m->controller_uid == NULL)
        add_counts(&side->counts, 1,
                   (group_status){.replicas = 1,
                                  .ready = indexed->ready,
                                  .available = indexed->available,
                                  .up_to_date = indexed->up_to_date});

    /* A Machine is decoded only if the message may name it. */
    condition ready = {"Ready", condition_status_of(indexed->ready)};
    if (!indexed->ready && side->ready.worst != CONDITION_FALSE)
        ready = condition_get(ctx_open(self->ctx, m), CONDITIONS, ready.type);
    aggregate_add(self->memory, &side->ready, m->kind, m->name, ready);
    aggregate_add(self->memory, &side->up_to_date, m->kind, m->name,
                  (condition){"UpToDate", condition_status_of(!indexed->outdated)});
    if (indexed->check_failed && indexed->remediation != NULL)
        aggregate_add(self->memory, &self->remediating, m->kind, m->name,
                      (condition){"Remediating", CONDITION_TRUE, NULL, indexed->remediation});
}

static machine_totals no_machines(const char *ready_type, const char *up_to_date_type)
{
    return (machine_totals){
        .ready = {ready_type, "Ready", .empty_reason = "NoReplicas"},
        .up_to_date = {up_to_date_type, "UpToDate", .empty_reason = "NoReplicas"},
    };
}

/* Returns whether the totals will soon be superseded, and so need not be written yet. */
static bool report_machines(const cluster_scope *scope)
{
    reconcile_context *ctx = scope->ctx;
    capi_cluster *obj = scope->obj;
    totals self = {
        .ctx = ctx,
        .memory = ctx_arena(ctx),
        .control_plane = no_machines("ControlPlaneMachinesReady", "ControlPlaneMachinesUpToDate"),
        .workers = no_machines("WorkerMachinesReady", "WorkerMachinesUpToDate"),
        .workers_available = {"WorkersAvailable", "Available", .empty_reason = "NoWorkers"},
        .rolling_out = {"RollingOut", "RollingOut", .is_negative = true},
        .scaling_up = {"ScalingUp", "ScalingUp", .is_negative = true},
        .scaling_down = {"ScalingDown", "ScalingDown", .is_negative = true},
        .remediating = {"Remediating", "Remediating", .is_negative = true},
    };
    if (scope->control_plane != NULL) {
        add_if_reported(&self, &self.rolling_out, scope->control_plane);
        add_if_reported(&self, &self.scaling_up, scope->control_plane);
        add_if_reported(&self, &self.scaling_down, scope->control_plane);
    }
    add_groups(&self, obj->meta.name);
    summary_list machines = by_name(cluster_ungrouped_machines(ctx, obj));
    list_each(each, machines)
        add_machine(&self, each);
    if (!ctx_reads_complete(ctx))
        return false;

    obj->workers = self.workers.counts;
    obj->control_plane_counts =
        ref_kind(obj->control_plane) != NULL
            ? control_plane_counts_of(scope->control_plane,
                                      ctx_contract(ctx, ref_kind(obj->control_plane)))
            : self.control_plane.counts;
    const aggregate *const sums[] = {
        &self.workers_available, &self.control_plane.ready, &self.control_plane.up_to_date,
        &self.workers.ready,     &self.workers.up_to_date,  &self.rolling_out,
        &self.scaling_up,        &self.scaling_down,        &self.remediating,
    };
    bool is_changing = false;
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
        report(ctx, &obj->meta, aggregate_result(self.memory, sums[i]));
        is_changing |= sums[i]->culprits > 0;
    }
    if (!is_changing || self.groups < MANY_GROUPS)
        return is_changing;
    tree_set(ctx_scratch(ctx), "nextCount",
             json_integer(ctx_now(ctx) + self.groups * PAUSE_PER_GROUP));
    return false; /* A status that was put off would be lost in the pause. */
}

/* The watch on the Nodes is the probe. */
static void report_connection(const cluster_scope *self)
{
    object_meta *meta = &self->obj->meta;
    workload_access access = ctx_any_workload(self->ctx, meta->name);
    condition probe = {CONDITION_CONNECTION_PROBE, CONDITION_TRUE, "ProbeSucceeded"};
    if (access.cluster == NULL && (condition_get_status(meta, probe.type) != CONDITION_TRUE ||
                                   ctx_reached(self->ctx, access.since + CONNECTION_GRACE)))
        probe = (condition){probe.type, CONDITION_FALSE, "ProbeFailed", access.problem};
    report(self->ctx, meta, probe);
}

static void require(const cluster_scope *self, aggregate *available, const char *type,
                    bool is_negative)
{
    condition found = condition_get(&self->obj->meta, CONDITIONS, type);
    if (is_negative && found.status == CONDITION_TRUE && !is_nonempty(found.message))
        found.message = "it is True";
    if (is_negative && found.status > CONDITION_UNKNOWN)
        found.status = condition_status_of(found.status == CONDITION_FALSE);
    aggregate_add(ctx_arena(self->ctx), available, NULL, NULL, found);
}

static condition availability(const cluster_scope *self)
{
    static const char *const parts[] = {CONDITION_CONNECTION_PROBE, "InfrastructureReady",
                                        "ControlPlaneAvailable", "WorkersAvailable"};
    aggregate available = {"Available", "Available"};
    require(self, &available, "Deleting", true);
    if (condition_get_status(&self->obj->meta, CONDITION_FLEET_VERIFIED) == CONDITION_FALSE)
        require(self, &available, CONDITION_FLEET_VERIFIED, false);
    /* After a failed read, the other parts may be out of date. */
    if (!ctx_reads_complete(self->ctx))
        require(self, &available, "Settled", false);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        require(self, &available, parts[i], false);
    tree_each(gate, self->obj->availability_gates)
        require(self, &available, tree_string(gate, "conditionType"),
                tree_is(gate, "polarity", "Negative"));
    return aggregate_result(ctx_arena(self->ctx), &available);
}

static bool has_same_status(const capi_cluster *obj, const capi_cluster *stored)
{
    return obj->provisioned == stored->provisioned && obj->initialized == stored->initialized &&
           tree_equal(obj->failure_domains, stored->failure_domains) &&
           tree_equal(tree_get(obj->meta.tree, "status"), tree_get(stored->meta.tree, "status"));
}

static const char *phase_of(const cluster_scope *self)
{
    const capi_cluster *obj = self->obj;
    if (obj->meta.deleting)
        return "Deleting";
    return obj->provisioned && (self->preexisting || cluster_has_endpoint(obj)) ? "Provisioned"
                                                                                : "Provisioning";
}

reconcile_result cluster_report(const cluster_scope *self, reconcile_result state)
{
    reconcile_context *ctx = self->ctx;
    capi_cluster *obj = self->obj;
    obj->observed_generation = obj->meta.generation;
    obj->phase = phase_of(self);
    condition deleting = {"Deleting", CONDITION_FALSE};
    if (obj->meta.deleting)
        deleting = (condition){deleting.type, CONDITION_TRUE, state.reason, state.message};
    report(ctx, &obj->meta, deleting);
    report(ctx, &obj->meta, condition_of("Settled", state));
    if (ctx_fencing(ctx) == FENCING_READ_ONLY) /* Nobody reads the rest in a plan's copy. */
        return result_settled();

    report_connection(self);
    if (ctx_reads_complete(ctx))
        cluster_report_control_plane(self);
    const capi_cluster *stored = ctx_get(ctx, &cluster_kind, obj->meta.name);
    bool only_totals_change = stored != NULL && has_same_status(obj, stored);
    instant next_count = tree_int(ctx_scratch(ctx), "nextCount", 0);
    bool is_due = ctx_reached(ctx, next_count);
    bool may_wait = is_due && report_machines(self);
    condition available = availability(self);
    if (may_wait && only_totals_change &&
        available.status == condition_get_status(&obj->meta, available.type))
        ctx_defer_status(ctx, LONGEST_DEFERRAL);
    report(ctx, &obj->meta, available);
    return is_due ? result_settled()
                  : result_waiting(ctx, "Counting", "its machines are about to be counted");
}
