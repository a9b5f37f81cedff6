#include "controllers/health.h"

#include "api/names.h"
#include "api/selector.h"

#define CONDITION "HealthCheckSucceeded"

enum {
    DEFAULT_STARTUP_TIMEOUT = 600
};

bool health_check_covers(const health_criteria *check, const char *cluster_name,
                         const json_t *labels)
{
    return g_strcmp0(check->cluster_name, cluster_name) == 0 &&
           !selector_is_empty(check->selector) && selector_matches(check->selector, labels);
}

static int badness(condition judged)
{
    if (judged.status == CONDITION_FALSE)
        return 3;
    return judged.status == CONDITION_TRUE ? 2 - health_is_good(judged) : 0;
}

static condition worse(condition a, condition b)
{
    return badness(b) > badness(a) ? b : a;
}

static condition judge_conditions(reconcile_context *ctx, const json_t *rules,
                                  const object_meta *object, const char *reason)
{
    condition judged = {CONDITION};
    tree_each(entry, rules) {
        unhealthy_condition rule = unhealthy_condition_of(entry);
        condition found = condition_get(object, CONDITIONS, rule.type);
        if (found.status != rule.status)
            continue;
        /* With no transition time, there is no telling for how long. */
        bool is_overdue = found.since != 0 && ctx_reached(ctx, found.since + SECONDS(rule.timeout));
        const char *message =
            arena_printf(ctx_arena(ctx), "%s %s has had %s %s for %s than %d s", object->kind->name,
                         object->name, rule.type, condition_status_text(rule.status),
                         is_overdue ? "more" : "less", rule.timeout);
        judged = worse(judged, (condition){CONDITION, condition_status_of(!is_overdue),
                                           is_overdue ? reason : REASON_WITHIN_TIMEOUT, message});
    }
    return judged;
}

static condition judge_startup(reconcile_context *ctx, const health_criteria *check,
                               const machine *m, cluster_view cluster)
{
    int timeout = int_or(check->startup_timeout, DEFAULT_STARTUP_TIMEOUT);
    condition built = condition_get(&m->meta, CONDITIONS, "InfrastructureReady");
    instant start = MAX(m->meta.created, cluster.indexed->ready_since);
    if (built.status == CONDITION_TRUE)
        start = MAX(start, built.since);
    if (timeout == 0 || !ctx_reached(ctx, start + SECONDS(timeout)))
        return (condition){CONDITION};
    return (condition){CONDITION, CONDITION_FALSE, "NodeStartupTimeout",
                       arena_printf(ctx_arena(ctx), "no Node joined within %d s", timeout)};
}

condition health_judge(reconcile_context *ctx, const health_criteria *check, const machine *m,
                       cluster_view cluster, const node_search *found)
{
    if (meta_annotation(&m->meta, ANNOTATION_REMEDIATE_MACHINE) != NULL)
        return (condition){CONDITION, CONDITION_FALSE, "HasRemediateAnnotation",
                           "it is annotated " ANNOTATION_REMEDIATE_MACHINE};
    if (cluster.indexed->ready_since == 0 || found->access.problem != NULL ||
        found->ambiguity != NULL)
        return (condition){CONDITION};

    condition judged =
        judge_conditions(ctx, check->machine_conditions, &m->meta, "UnhealthyMachine");
    if (found->node != NULL) {
        judged = worse(judged, judge_conditions(ctx, check->node_conditions, &found->node->meta,
                                                "UnhealthyNode"));
        return worse(judged, (condition){CONDITION, CONDITION_TRUE, "HealthCheckSucceeded"});
    }
    if (m->node_name != NULL)
        return (condition){CONDITION, CONDITION_FALSE, "NodeDeleted",
                           arena_printf(ctx_arena(ctx), "Node %s is gone", m->node_name)};
    return worse(judged, judge_startup(ctx, check, m, cluster));
}

static condition judge_by_all(reconcile_context *ctx, const machine *m, cluster_view cluster,
                              const node_search *found)
{
    condition judged = {CONDITION};
    summary_list checks = ctx_scan_all(ctx, &health_check_kind);
    list_each(check, checks) {
        if (meta_annotation(&m->meta, ANNOTATION_SKIP_REMEDIATION) == NULL &&
            health_check_covers(check->indexed, m->spec.cluster_name, meta_labels(&m->meta)))
            judged = worse(judged, health_judge(ctx, check->indexed, m, cluster, found));
    }
    return judged;
}

/* After an outage, a Machine can be overdue before it has copied its instance's provider ID. */
static node_search find_its_node(reconcile_context *ctx, const machine *m)
{
    const object_meta *infrastructure =
        m->spec.provider_id == NULL ? referenced(ctx, m->spec.infrastructure) : NULL;
    if (infrastructure == NULL)
        return machine_find_node(ctx, m);
    return find_node(ctx, m->spec.cluster_name,
                     report_of(ctx, infrastructure, ROLE_MACHINE).provider_id, NULL);
}

bool health_failure_is_confirmed(reconcile_context *ctx, const summary *its_machine)
{
    const machine *m = ctx_open(ctx, its_machine);
    node_search found = find_its_node(ctx, m);
    if (found.access.cluster != NULL && !workload_read_nodes_live(ctx, found.access.cluster))
        return false;
    return judge_by_all(ctx, m, cluster_named(ctx, m->spec.cluster_name), &found).status ==
           CONDITION_FALSE;
}

bool health_is_in_question(reconcile_context *ctx, const machine *m, cluster_view cluster,
                           const node_search *found)
{
    condition judged = judge_by_all(ctx, m, cluster, found);
    return judged.status != CONDITION_ABSENT && !health_is_good(judged);
}

void health_report(reconcile_context *ctx, machine *m, cluster_view cluster,
                   const node_search *found)
{
    condition judged = judge_by_all(ctx, m, cluster, found);
    /* While the workload cluster is unreachable, the condition stays as it is. */
    if (!ctx_reads_complete(ctx) ||
        (judged.status == CONDITION_ABSENT && found->access.problem != NULL))
        return;
    report(ctx, &m->meta, judged);
    if (judged.status != CONDITION_FALSE)
        report(ctx, &m->meta, (condition){"OwnerRemediated", CONDITION_ABSENT});
}
