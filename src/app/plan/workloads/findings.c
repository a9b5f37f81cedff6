#include "app/plan/workloads/findings.h"

#include "api/kubernetes/kinds.h"

bool finding_blocks(const workload_finding *finding)
{
    return finding->type <= FINDING_NEVER_COMPLETES && finding->drain_timeout == 0;
}

blockage workload_blockage(const workload_report *report)
{
    blockage worst = BLOCKS_NEVER;
    array_each(const workload_finding, each, report != NULL ? report->findings : NULL) {
        if (finding_blocks(each))
            worst = MAX(worst, each->is_certain ? BLOCKS_SURELY : BLOCKS_POSSIBLY);
    }
    return worst;
}

bool workload_report_is_complete(const workload_report *report)
{
    return report != NULL && json_array_size(report->unread) == 0;
}

static json_t *pods_to_json(const workload_finding *finding)
{
    json_t *pods = json_array();
    for (int i = 0; i < MIN(finding->pod_count, FINDING_PODS_NAMED); i++) {
        named_pod pod = finding->pods[i];
        json_array_append_new(pods, json_pack("{ss ss ss ss}", "namespace", pod.namespace, "name",
                                              pod.name, "node", pod.node, "group", pod.group));
    }
    return pods;
}

static json_t *finding_to_json(const workload_finding *finding)
{
    static const char *const types[] = {
        [FINDING_BUDGET_BLOCKS] = "budgetBlocks",
        [FINDING_BUDGET_RUNS_OUT] = "budgetRunsOut",
        [FINDING_SEVERAL_BUDGETS] = "severalBudgets",
        [FINDING_SURGE_HAS_NO_ROOM] = "surgeHasNoRoom",
        [FINDING_NEVER_COMPLETES] = "neverCompletes",
        [FINDING_VOLUME_STRANDED] = "volumeStranded",
        [FINDING_NO_ROOM] = "noRoom",
        [FINDING_NEEDS_NEW_NODES] = "needsNewNodes",
        [FINDING_SINGLE_REPLICA] = "singleReplica",
        [FINDING_NO_CONTROLLER] = "noController",
        [FINDING_BUDGET_BUSY] = "budgetBusy",
        [FINDING_AWAITS_COMPLETION] = "awaitsCompletion",
        [FINDING_EMPTY_DIR] = "emptyDir",
    };
    static const char *const causes[] = {
        [MISFIT_NO_NODE] = "noNode",
        [MISFIT_VOLUME] = "volume",
        [MISFIT_SELECTOR] = "selector",
        [MISFIT_TAINT] = "taint",
        [MISFIT_ANTI_AFFINITY] = "antiAffinity",
        [MISFIT_RESOURCE] = "resource",
    };
    object_key subject = finding->subject;
    json_t *tree = json_pack(
        "{ss ss ss ss ss sb sb si so ss* ss* ss* ss*}", "type", types[finding->type], "kind",
        subject.kind->name, "namespace", subject.namespace, "name", subject.name, "cluster",
        finding->cluster, "blocks", finding_blocks(finding), "certain", finding->is_certain,
        "podCount", finding->pod_count, "pods", pods_to_json(finding), "otherBudget",
        finding->other_budget, "cause", causes[finding->unplaced.cause], "resource",
        finding->unplaced.resource, "zone", finding->unplaced.zone);
    if (finding->drain_timeout != 0)
        tree_set(tree, "drainTimeoutSeconds", json_integer(finding->drain_timeout / SECONDS(1)));
    if (subject.kind == &disruption_budget_kind)
        json_object_update_new(tree, json_pack("{si si si}", "currentHealthy", finding->healthy,
                                               "desiredHealthy", finding->needed, "expectedPods",
                                               finding->expected));
    return tree;
}

json_t *workload_report_to_json(const workload_report *report)
{
    if (report == NULL)
        return json_pack("{sb}", "checked", false);
    json_t *findings = json_array();
    array_each(const workload_finding, each, report->findings)
        json_array_append_new(findings, finding_to_json(each));
    return json_pack("{sb sb si si so sO}", "checked", workload_report_is_complete(report),
                     "blocked", workload_blockage(report) != BLOCKS_NEVER, "nodes", report->nodes,
                     "pods", report->pods, "findings", findings, "unread", report->unread);
}
