/* A Machine's conditions and phase, and whether they are worth a write at once. */
#include "api/provider_table.h"
#include "base/nonempty.h"
#include "controllers/health.h"
#include "controllers/machine.h"

/* How long the last view of a Node is trusted once its cluster is out of reach. */
#define CONNECTION_GRACE MINUTES(5)

/* Most Nodes have joined well before this. */
#define JOIN_HINT_AFTER MINUTES(5)

static void report_node_as(const machine_scope *self, condition_status status, const char *reason,
                           const char *message)
{
    report(self->ctx, &self->m->meta, (condition){"NodeReady", status, reason, message});
    report(self->ctx, &self->m->meta, (condition){"NodeHealthy", status, reason, message});
}

static const char *describe(const machine_scope *self, condition cause)
{
    bool explains = cause.message != NULL && *cause.message != '\0';
    return arena_printf(ctx_arena(self->ctx), "Node %s has %s %s%s%s", self->found.node->meta.name,
                        cause.type, condition_status_text(cause.status), explains ? ": " : "",
                        explains ? cause.message : "");
}

/* The provider ID of an instance that has started and has no Node, or NULL. */
static const char *unjoined_instance(const machine_scope *self)
{
    const machine *m = self->m;
    if (m->node_name != NULL || self->infrastructure == NULL)
        return NULL;
    /* A pool's Machine is made for an instance that runs, but may not have copied its ID yet. */
    const char *id = m->spec.provider_id == NULL && self->is_pooled
                         ? report_of(self->ctx, self->infrastructure, ROLE_MACHINE).provider_id
                         : m->spec.provider_id;
    node_search found = find_node(self->ctx, m->spec.cluster_name, id, NULL);
    return found.access.cluster != NULL && found.node == NULL && found.ambiguity == NULL ? id
                                                                                         : NULL;
}

/* NULL unless the Node is overdue. The age is told in steps that double, as each new message costs
 * a write. */
static const char *join_hint(const machine_scope *self)
{
    const object_meta *meta = &self->m->meta;
    instant started =
        MAX(meta->created, condition_get(meta, CONDITIONS, "InfrastructureReady").since);
    GTimeSpan age = JOIN_HINT_AFTER;
    const char *id = ctx_reached(self->ctx, started + age) ? unjoined_instance(self) : NULL;
    if (id == NULL)
        return NULL;
    while (ctx_reached(self->ctx, started + 2 * age))
        age *= 2;

    arena *memory = ctx_arena(self->ctx);
    const provider_table *provider = provider_table_of(self->infrastructure->kind);
    const char *more =
        provider != NULL && provider->join_hint != NULL ? provider->join_hint(memory, id) : NULL;
    return arena_printf(memory,
                        "its instance started more than %s ago, and no Node has joined. Look for "
                        "an expired join token, no route to the API server, or a Node without "
                        "its provider ID%s%s",
                        duration_format(age).text, more != NULL ? ". " : "", nonempty_or(more, ""));
}

static void report_node(const machine_scope *self)
{
    const machine *m = self->m;
    const node_search *found = &self->found;
    if (found->node != NULL) {
        condition ready = condition_get(&found->node->meta, CONDITIONS, "Ready"), culprit = {0};
        condition_status health = node_health(found->node, &culprit);
        report(self->ctx, &self->m->meta,
               (condition){"NodeReady", MAX(ready.status, CONDITION_UNKNOWN),
                           ready.status == CONDITION_FALSE ? "NodeNotReady" : NULL,
                           ready.status == CONDITION_TRUE ? NULL : describe(self, ready)});
        report(self->ctx, &self->m->meta,
               (condition){"NodeHealthy", health,
                           health == CONDITION_FALSE ? "NodeNotHealthy" : NULL,
                           health == CONDITION_TRUE ? NULL : describe(self, culprit)});
    } else if (found->access.problem != NULL) {
        if (m->node_name == NULL ||
            condition_get_status(&m->meta, "NodeReady") == CONDITION_ABSENT ||
            ctx_reached(self->ctx, found->access.since + CONNECTION_GRACE))
            report_node_as(self, CONDITION_UNKNOWN,
                           self->cluster.indexed->initialized ? "ConnectionDown"
                                                              : "InspectionFailed",
                           found->access.problem);
    } else if (found->ambiguity != NULL) {
        report_node_as(self, CONDITION_UNKNOWN, "InternalError", found->ambiguity);
    } else if (m->node_name != NULL) {
        report_node_as(self, CONDITION_FALSE, "NodeDeleted",
                       arena_printf(ctx_arena(self->ctx), "Node %s is gone", m->node_name));
    } else {
        report_node_as(self, CONDITION_UNKNOWN, "InspectionFailed",
                       nonempty_or(join_hint(self), "waiting for its Node to join"));
    }
}

/* The Ready condition, with the message of the first check that fails. */
static condition readiness(const machine_scope *self)
{
    static const char *const parts[] = {"BootstrapConfigReady", "InfrastructureReady",
                                        "NodeHealthy", "HealthCheckSucceeded"};
    const machine *m = self->m;
    if (m->meta.deleting)
        return (condition){"Ready", CONDITION_FALSE, NULL, "it is being deleted"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        condition part = condition_get(&m->meta, CONDITIONS, parts[i]);
        if (part.status != CONDITION_FALSE && part.status != CONDITION_UNKNOWN)
            continue;
        /* Some providers call an instance ready only once its Node has joined. */
        const char *hint = g_str_equal(parts[i], "InfrastructureReady") ? join_hint(self) : NULL;
        if (hint != NULL)
            part.message = arena_printf(ctx_arena(self->ctx), "%s; %s", part.message, hint);
        return (condition){"Ready", part.status, NULL, part.message};
    }
    /* Until its writes go through, its Node may still have the `uninitialized` taint. */
    reconcile_result written = ctx_conclude(self->ctx, result_settled());
    if (!is_settled(written) && condition_get_status(&m->meta, "Ready") != CONDITION_TRUE)
        return (condition){"Ready", CONDITION_FALSE, NULL, written.message};
    const char *gate = machine_unmet_gate(m);
    if (gate != NULL)
        return (condition){
            "Ready", CONDITION_FALSE, NULL,
            arena_printf(ctx_arena(self->ctx), "readiness gate %s is not met", gate)};
    return (condition){"Ready", CONDITION_TRUE};
}

static reconcile_result availability(const machine_scope *self)
{
    condition ready = condition_get(&self->m->meta, CONDITIONS, "Ready");
    int seconds = int_or(self->m->spec.min_ready, 0);
    if (ready.status != CONDITION_TRUE)
        return result_waiting(self->ctx, "NotReady", "%s", ready.message);
    instant available = ready.since + SECONDS(seconds);
    if (seconds > 0 && !ctx_reached(self->ctx, available))
        return result_until(result_waiting(self->ctx, "WaitingForMinReadySeconds",
                                           "it must be Ready for %d s", seconds),
                            available);
    return result_settled();
}

static const char *phase_of(const machine *m)
{
    if (m->meta.deleting)
        return "Deleting";
    if (m->node_name != NULL && m->provisioned)
        return "Running";
    if (m->spec.provider_id != NULL)
        return "Provisioned";
    return m->bootstrapped ? "Provisioning" : "Pending";
}

/* For the reasons whose older form has another status, name or severity. */
static condition in_older_words(condition current)
{
    static const struct {
        const char *reason;
        condition_status old_status;
        const char *old_reason, *severity;
    } words[] = {
        {"InspectionFailed", CONDITION_FALSE, "WaitingForNodeRef", "Info"},
        {"NodeNotHealthy", CONDITION_FALSE, "NodeConditionsFailed", "Warning"},
        {"NodeHealthyUnknown", CONDITION_UNKNOWN, "NodeConditionsFailed"},
        {"NodeDeleted", CONDITION_FALSE, "NodeNotFound", "Error"},
        {"HasRemediateAnnotation", CONDITION_FALSE, "HasRemediateMachineAnnotation", "Warning"},
        {"NodeStartupTimeout", CONDITION_FALSE, "NodeStartupTimeout", "Warning"},
        {"UnhealthyNode", CONDITION_FALSE, "UnhealthyNode", "Warning"},
        {"UnhealthyMachine", CONDITION_FALSE, "UnhealthyMachine", "Warning"},
        {"WaitingForRemediation", CONDITION_FALSE, "WaitingForRemediation", "Warning"},
        {"MachineDeleting", CONDITION_TRUE},
    };
    for (size_t i = 0; current.status != CONDITION_TRUE && i < G_N_ELEMENTS(words); i++) {
        if (g_strcmp0(current.reason, words[i].reason) == 0)
            return (condition){current.type, words[i].old_status, words[i].old_reason,
                               current.message, words[i].severity};
    }
    return current;
}

static void report_for_old_clients(const machine_scope *self)
{
    static const struct {
        const char *current, *old;
    } copies[] = {
        {"BootstrapConfigReady", "BootstrapReady"},
        {"InfrastructureReady", "InfrastructureReady"},
        {"NodeHealthy", "NodeHealthy"},
        {"HealthCheckSucceeded", "HealthCheckSucceeded"},
        {"OwnerRemediated", "OwnerRemediated"},
    };
    object_meta *meta = &self->m->meta;
    condition ready = {"Ready", CONDITION_TRUE};
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        condition copy = in_older_words(condition_get(meta, CONDITIONS, copies[i].current));
        copy.type = copies[i].old;
        report_deprecated(self->ctx, meta, copy);
        /* The older Ready leaves the Node out. */
        if (copy.status == CONDITION_FALSE && ready.status == CONDITION_TRUE &&
            !g_str_equal(copy.type, "NodeHealthy"))
            ready = (condition){"Ready", CONDITION_FALSE, copy.reason, copy.message, copy.severity};
    }
    report_deprecated(self->ctx, meta, ready);
}

/* What owners and health checks act on. */
static unsigned decisive_facts(const machine *m)
{
    condition check = condition_get(&m->meta, CONDITIONS, "HealthCheckSucceeded");
    return (unsigned)(condition_get_status(&m->meta, "Ready") == CONDITION_TRUE) |
           (unsigned)(condition_get_status(&m->meta, "Available") == CONDITION_TRUE) << 1U |
           (unsigned)(check.status == CONDITION_FALSE) << 2U;
}

static reconcile_result report_life(machine_scope *self)
{
    reconcile_context *ctx = self->ctx;
    object_meta *meta = &self->m->meta;
    unsigned before = decisive_facts(self->m);
    report(ctx, meta, self->bootstrap_ready);
    report(ctx, meta, self->infrastructure_ready);
    report_node(self);
    health_report(ctx, self->m, self->cluster, &self->found);
    report(ctx, meta, readiness(self));
    report_failure_domain(ctx, meta, &self->m->spec, self->cluster);

    reconcile_result state = availability(self);
    reconcile_result concluded = ctx_conclude(ctx, state);
    condition available = condition_of("Available", state);
    if (!is_settled(state))
        available.message = concluded.message;
    report(ctx, meta, available);
    /* Intermediate statuses are superseded within moments, so most never need to be written. */
    if (decisive_facts(self->m) == before)
        ctx_defer_status(ctx, SECONDS(30));
    return concluded;
}

reconcile_result machine_report(machine_scope *self, reconcile_result deletion)
{
    reconcile_context *ctx = self->ctx;
    machine *m = self->m;
    object_meta *meta = &m->meta;
    reconcile_result state = ctx_conclude(ctx, deletion);
    if (meta->deleting) {
        report(ctx, meta,
               (condition){"Deleting", CONDITION_TRUE,
                           is_settled(state) ? "DeletionCompleted" : state.reason, state.message});
        report(ctx, meta, readiness(self));
        report(ctx, meta, (condition){"Available", CONDITION_FALSE, "NotReady"});
        if (condition_get_status(meta, "OwnerRemediated") == CONDITION_FALSE)
            report(ctx, meta, (condition){"OwnerRemediated", CONDITION_FALSE, "MachineDeleting"});
    } else if (ctx_reads_complete(ctx)) {
        state = report_life(self);
        report(ctx, meta, (condition){"Deleting", CONDITION_FALSE});
    } else if (condition_get_status(meta, "Available") != CONDITION_TRUE) {
        /* A failed read says nothing of a Machine that was serving. */
        report(ctx, meta, condition_of("Available", state));
    }

    /* A control-plane provider writes UpToDate for its own Machines. */
    if (self->up_to_date != CONDITION_ABSENT)
        report(ctx, meta, (condition){"UpToDate", self->up_to_date});
    report(ctx, meta, (condition){"Updating", CONDITION_FALSE});
    report_for_old_clients(self);
    m->observed_generation = meta->generation;
    if (g_strcmp0(m->phase, phase_of(m)) != 0) {
        m->phase = phase_of(m);
        m->last_updated = ctx_now(ctx);
    }
    return state;
}
