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
    if (judged.status == TRUTH_FALSE)
        return 3;
    return judged.status == TRUTH_TRUE ? 2 - health_is_good(judged) : 0;
}

static condition worse(condition a, condition b)
{
    return badness(b) > badness(a) ? b : a;
}

static condition judge_conditions(pass *p, const json_t *rules, const object_meta *object,
                                  const char *reason)
{
    condition judged = {CONDITION};
    tree_each(entry, rules) {
        unhealthy_condition rule = unhealthy_condition_of(entry);
        condition found = condition_get(object, CONDITIONS, rule.type);
        if (found.status != rule.status)
            continue;
        /* With no transition time, there is no telling for how long. */
        bool is_overdue = found.since != 0 && pass_reached(p, found.since + SECONDS(rule.timeout));
        const char *message = arena_printf(
            pass_arena(p), "%s %s has had %s %s for %s than %d s", object->kind->name, object->name,
            rule.type, truth_text(rule.status), is_overdue ? "more" : "less", rule.timeout);
        judged = worse(judged, (condition){CONDITION, truth_of(!is_overdue),
                                           is_overdue ? reason : REASON_WITHIN_TIMEOUT, message});
    }
    return judged;
}

static condition judge_startup(pass *p, const health_criteria *check, const machine *m,
                               cluster_view cluster)
{
    int timeout = int_or(check->startup_timeout, DEFAULT_STARTUP_TIMEOUT);
    condition built = condition_get(&m->meta, CONDITIONS, "InfrastructureReady");
    instant start = MAX(m->meta.created, cluster.traits->ready_since);
    if (built.status == TRUTH_TRUE)
        start = MAX(start, built.since);
    if (timeout == 0 || !pass_reached(p, start + SECONDS(timeout)))
        return (condition){CONDITION};
    return (condition){CONDITION, TRUTH_FALSE, "NodeStartupTimeout",
                       arena_printf(pass_arena(p), "no Node joined within %d s", timeout)};
}

condition health_judge(pass *p, const health_criteria *check, const machine *m,
                       cluster_view cluster, const node_search *found)
{
    if (meta_annotation(&m->meta, ANNOTATION_REMEDIATE_MACHINE) != NULL)
        return (condition){CONDITION, TRUTH_FALSE, "HasRemediateAnnotation",
                           "it is annotated " ANNOTATION_REMEDIATE_MACHINE};
    if (cluster.traits->ready_since == 0 || found->access.problem != NULL ||
        found->ambiguity != NULL)
        return (condition){CONDITION};

    condition judged = judge_conditions(p, check->machine_conditions, &m->meta, "UnhealthyMachine");
    if (found->node != NULL) {
        judged = worse(judged, judge_conditions(p, check->node_conditions, &found->node->meta,
                                                "UnhealthyNode"));
        return worse(judged, (condition){CONDITION, TRUTH_TRUE, "HealthCheckSucceeded"});
    }
    if (m->node_name != NULL)
        return (condition){CONDITION, TRUTH_FALSE, "NodeDeleted",
                           arena_printf(pass_arena(p), "Node %s is gone", m->node_name)};
    return worse(judged, judge_startup(p, check, m, cluster));
}

static condition judge_by_all(pass *p, const machine *m, cluster_view cluster,
                              const node_search *found)
{
    condition judged = {CONDITION};
    summary_list checks = pass_scan_all(p, &health_check_kind);
    list_each(check, checks) {
        if (meta_annotation(&m->meta, ANNOTATION_SKIP_REMEDIATION) == NULL &&
            health_check_covers(check->traits, m->spec.cluster_name, meta_labels(&m->meta)))
            judged = worse(judged, health_judge(p, check->traits, m, cluster, found));
    }
    return judged;
}

/* After an outage, a Machine can be overdue before it has copied its instance's provider ID. */
static node_search find_its_node(pass *p, const machine *m)
{
    const object_meta *infrastructure =
        m->spec.provider_id == NULL ? referenced(p, m->spec.infrastructure) : NULL;
    if (infrastructure == NULL)
        return machine_find_node(p, m);
    return find_node(p, m->spec.cluster_name,
                     report_of(p, infrastructure, ROLE_MACHINE).provider_id, NULL);
}

bool health_failure_is_confirmed(pass *p, const summary *its_machine)
{
    const machine *m = pass_open(p, its_machine);
    node_search found = find_its_node(p, m);
    if (found.access.cluster != NULL && !workload_read_nodes_live(p, found.access.cluster))
        return false;
    return judge_by_all(p, m, cluster_named(p, m->spec.cluster_name), &found).status == TRUTH_FALSE;
}

void health_report(pass *p, machine *m, cluster_view cluster, const node_search *found)
{
    condition judged = judge_by_all(p, m, cluster, found);
    /* Out of sight is neither better nor worse. */
    if (!pass_sure(p) || (judged.status == TRUTH_ABSENT && found->access.problem != NULL))
        return;
    report(p, &m->meta, judged);
    if (judged.status != TRUTH_FALSE)
        report(p, &m->meta, (condition){"OwnerRemediated", TRUTH_ABSENT});
}
