/* A Machine's conditions and phase, and whether they are worth a write at once. */
#include "controllers/health.h"
#include "controllers/machine.h"

/* How long the last view of a Node is trusted once its cluster is out of reach. */
#define CONNECTION_GRACE MINUTES(5)

static void report_node_as(const machine_pass *mp, truth status, const char *reason,
                           const char *message)
{
    report(mp->p, &mp->m->meta, (condition){"NodeReady", status, reason, message});
    report(mp->p, &mp->m->meta, (condition){"NodeHealthy", status, reason, message});
}

static const char *describe(const machine_pass *mp, condition cause)
{
    bool explains = cause.message != NULL && *cause.message != '\0';
    return arena_printf(pass_arena(mp->p), "Node %s has %s %s%s%s", mp->found.node->meta.name,
                        cause.type, truth_text(cause.status), explains ? ": " : "",
                        explains ? cause.message : "");
}

static void report_node(const machine_pass *mp)
{
    const machine *m = mp->m;
    const node_search *found = &mp->found;
    if (found->node != NULL) {
        condition ready = condition_get(&found->node->meta, CONDITIONS, "Ready"), culprit = {0};
        truth health = node_health(found->node, &culprit);
        report(mp->p, &mp->m->meta,
               (condition){"NodeReady", MAX(ready.status, TRUTH_UNKNOWN), NULL,
                           ready.status == TRUTH_TRUE ? NULL : describe(mp, ready)});
        report(mp->p, &mp->m->meta,
               (condition){"NodeHealthy", health, NULL,
                           health == TRUTH_TRUE ? NULL : describe(mp, culprit)});
    } else if (found->access.problem != NULL) {
        if (m->node_name == NULL || condition_status(&m->meta, "NodeReady") == TRUTH_ABSENT ||
            pass_reached(mp->p, found->access.since + CONNECTION_GRACE))
            report_node_as(mp, TRUTH_UNKNOWN, "ConnectionDown", found->access.problem);
    } else if (found->ambiguity != NULL) {
        report_node_as(mp, TRUTH_UNKNOWN, "InternalError", found->ambiguity);
    } else if (m->node_name != NULL) {
        report_node_as(mp, TRUTH_FALSE, "NodeDeleted",
                       arena_printf(pass_arena(mp->p), "Node %s is gone", m->node_name));
    } else {
        report_node_as(mp, TRUTH_UNKNOWN, "NodeDoesNotExist", "waiting for its Node to join");
    }
}

/* The first thing that is wrong. */
static condition readiness(const machine_pass *mp)
{
    static const char *const parts[] = {"BootstrapConfigReady", "InfrastructureReady",
                                        "NodeHealthy", "HealthCheckSucceeded"};
    const machine *m = mp->m;
    if (m->meta.deleting)
        return (condition){"Ready", TRUTH_FALSE, NULL, "it is being deleted"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        condition part = condition_get(&m->meta, CONDITIONS, parts[i]);
        if (part.status == TRUTH_FALSE || part.status == TRUTH_UNKNOWN)
            return (condition){"Ready", part.status, NULL, part.message};
    }
    /* Until its writes go through, its Node may still be closed to Pods. */
    verdict written = pass_conclude(mp->p, verdict_settled());
    if (!is_settled(written) && condition_status(&m->meta, "Ready") != TRUTH_TRUE)
        return (condition){"Ready", TRUTH_FALSE, NULL, written.message};
    const char *gate = machine_unmet_gate(m);
    if (gate != NULL)
        return (condition){"Ready", TRUTH_FALSE, NULL,
                           arena_printf(pass_arena(mp->p), "readiness gate %s is not met", gate)};
    return (condition){"Ready", TRUTH_TRUE};
}

static verdict availability(const machine_pass *mp)
{
    condition ready = condition_get(&mp->m->meta, CONDITIONS, "Ready");
    int seconds = int_or(mp->m->spec.min_ready, 0);
    if (ready.status != TRUTH_TRUE)
        return verdict_waiting(mp->p, "NotReady", "%s", ready.message);
    instant available = ready.since + SECONDS(seconds);
    if (seconds > 0 && !pass_reached(mp->p, available))
        return verdict_until(verdict_waiting(mp->p, "WaitingForMinReadySeconds",
                                             "it must be Ready for %d s", seconds),
                             available);
    return verdict_settled();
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

static void report_for_old_clients(const machine_pass *mp)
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
    object_meta *meta = &mp->m->meta;
    condition ready = {"Ready", TRUTH_TRUE};
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        condition copy = condition_get(meta, CONDITIONS, copies[i].current);
        copy.type = copies[i].old;
        report_deprecated(mp->p, meta, copy);
        /* The older Ready leaves the Node out. */
        if (copy.status == TRUTH_FALSE && ready.status == TRUTH_TRUE &&
            !g_str_equal(copy.type, "NodeHealthy"))
            ready = (condition){"Ready", TRUTH_FALSE, copy.reason, copy.message};
    }
    report_deprecated(mp->p, meta, ready);
}

/* What owners and health checks act on. */
static unsigned decisive_facts(const machine *m)
{
    condition check = condition_get(&m->meta, CONDITIONS, "HealthCheckSucceeded");
    return (unsigned)(condition_status(&m->meta, "Ready") == TRUTH_TRUE) |
           (unsigned)(condition_status(&m->meta, "Available") == TRUTH_TRUE) << 1U |
           (unsigned)(check.status == TRUTH_FALSE) << 2U;
}

static verdict report_life(machine_pass *mp)
{
    pass *p = mp->p;
    object_meta *meta = &mp->m->meta;
    unsigned before = decisive_facts(mp->m);
    report(p, meta, mp->bootstrap_ready);
    report(p, meta, mp->infrastructure_ready);
    report_node(mp);
    health_report(p, mp->m, mp->cluster, &mp->found);
    report(p, meta, readiness(mp));
    report_failure_domain(p, meta, &mp->m->spec, mp->cluster);

    verdict state = availability(mp);
    verdict concluded = pass_conclude(p, state);
    condition available = condition_of("Available", state);
    if (!is_settled(state))
        available.message = concluded.message;
    report(p, meta, available);
    /* The steps on the way are overtaken within moments, and most never need a write. */
    if (decisive_facts(mp->m) == before)
        pass_defer_status(p, SECONDS(30));
    return concluded;
}

verdict machine_report(machine_pass *mp, verdict deletion)
{
    pass *p = mp->p;
    machine *m = mp->m;
    object_meta *meta = &m->meta;
    verdict state = pass_conclude(p, deletion);
    if (meta->deleting) {
        report(p, meta,
               (condition){"Deleting", TRUTH_TRUE,
                           is_settled(state) ? "DeletionCompleted" : state.reason, state.message});
        report(p, meta, readiness(mp));
        report(p, meta, (condition){"Available", TRUTH_FALSE, "NotReady"});
        if (condition_status(meta, "OwnerRemediated") == TRUTH_FALSE)
            report(p, meta, (condition){"OwnerRemediated", TRUTH_FALSE, "MachineDeleting"});
    } else if (pass_sure(p)) {
        state = report_life(mp);
        report(p, meta, (condition){"Deleting", TRUTH_FALSE});
    } else if (condition_status(meta, "Available") != TRUTH_TRUE) {
        /* A failed read says nothing of a Machine that was serving. */
        report(p, meta, condition_of("Available", state));
    }

    /* A control-plane provider writes UpToDate for its own Machines. */
    if (mp->up_to_date != TRUTH_ABSENT)
        report(p, meta, (condition){"UpToDate", mp->up_to_date});
    report(p, meta, (condition){"Updating", TRUTH_FALSE});
    report_for_old_clients(mp);
    m->observed_generation = meta->generation;
    if (g_strcmp0(m->phase, phase_of(m)) != 0) {
        m->phase = phase_of(m);
        m->last_updated = pass_now(p);
    }
    return state;
}
