/* From the Pods' summaries to findings. Pods with the same fault share one. */
#include <string.h>

#include "app/plan/workloads/internal.h"

/* The Pods that drains would evict under one budget. */
typedef struct {
    int evicted;
    int lost;           /* Of those, the ones that will not run again, */
    int maybe_lost;     /* and with them, those that may not. */
    bool asks_for_lost; /* One of the `lost` needs an allowed disruption. */
} budget_use;

typedef struct {
    const inventory *found;
    arena *memory;
    workload_report *report;
    GHashTable *findings; /* By what tells them apart. */
    GHashTable *uses;     /* Of budget_use, by disruption_budget. */
} judge;

static bool goes_surely(const pod_summary *pod)
{
    return pod->node->member->fate == FATE_GOES;
}

/* `found` borrows its strings. */
static void add_finding(const judge *self, const pod_summary *pod, workload_finding found)
{
    arena *memory = self->memory;
    const node_summary *node = pod->node;
    char *key = g_strdup_printf("%d %" G_GINT64_FORMAT " %s %s", found.type, found.drain_timeout,
                                node->cluster->key.title, found.subject.title);
    workload_finding *kept = g_hash_table_lookup(self->findings, key);
    if (kept == NULL) {
        kept = arena_own(memory, g_memdup2(&found, sizeof found), g_free);
        kept->subject =
            object_key_of(memory, found.subject.kind, found.subject.namespace, found.subject.name);
        kept->cluster = node->cluster->key.title;
        kept->is_certain = false;
        kept->other_budget = arena_copy(memory, found.other_budget);
        kept->unplaced.resource = arena_copy(memory, found.unplaced.resource);
        kept->unplaced.zone = arena_copy(memory, found.unplaced.zone);
        g_ptr_array_add(self->report->findings, kept);
    }
    g_hash_table_insert(self->findings, key, kept);
    kept->is_certain |= found.is_certain && goes_surely(pod);
    if (kept->pod_count < FINDING_PODS_NAMED)
        kept->pods[kept->pod_count] =
            (named_pod){.namespace = arena_copy(memory, pod->workload->key.namespace),
                        .name = arena_copy(memory, pod->name),
                        .node = arena_copy(memory, node->traits.name),
                        .group = node->group->shown->key.title};
    kept->pod_count++;
}

static workload_finding about_workload(const pod_summary *pod, finding_type type)
{
    return (workload_finding){.type = type, .subject = pod->workload->key, .is_certain = true};
}

/* Budgets */

/* False if a group may get Nodes of which nothing is known, as the Pod might fit those. */
static bool is_homeless(const judge *self, const pod_summary *pod)
{
    return pod->unplaced.cause != MISFIT_NONE && self->found->newcomers == NULL;
}

static bool may_lose_out(const judge *self, const pod_summary *pod)
{
    return pod->competes && self->found->newcomers == NULL;
}

/* Only drover's own drain surges. */
static bool surges(const pod_summary *pod)
{
    return pod->workload->surges && pod->behavior == DRAIN_EVICT &&
           !pod->node->group->is_drained_by_cloud;
}

static eviction_verdict verdict_of(const pod_summary *pod)
{
    return surges(pod) ? pod->after_surge : pod->eviction.verdict;
}

/* A Pod that is not Ready may go although the budget has no disruption left. */
static bool needs_allowed_disruption(const pod_summary *pod)
{
    return pod->is_ready || pod->eviction.verdict != EVICTION_ALLOWED;
}

static void count_use(const judge *self, const pod_summary *pod)
{
    const disruption_budget *budget = pod->eviction.budget;
    if (budget == NULL || pod->eviction.second != NULL || !pod->node->is_removed)
        return;
    if (!g_hash_table_contains(self->uses, budget))
        g_hash_table_insert(self->uses, (void *)budget, g_new0(budget_use, 1));
    budget_use *use = g_hash_table_lookup(self->uses, budget);
    bool is_lost = (!pod_has_controller(pod) && !pod->is_released) || is_homeless(self, pod);
    bool competes = may_lose_out(self, pod);
    bool is_surely_lost = is_lost && !competes && goes_surely(pod);
    use->evicted++;
    use->lost += is_surely_lost;
    use->maybe_lost += is_lost || competes;
    use->asks_for_lost |= is_surely_lost && needs_allowed_disruption(pod);
}

/* Whether the Pod's budget refuses an eviction in the end, if it has `spare` disruptions. With 5
 * Pods and minAvailable 3, two Pods can be lost, and a third is refused. So is a Pod that would
 * come back, if its turn comes after both. */
static blockage running_out(const judge *self, const pod_summary *pod, int spare)
{
    const budget_use *use = g_hash_table_lookup(self->uses, pod->eviction.budget);
    if (use == NULL || use->maybe_lost == 0 || !needs_allowed_disruption(pod))
        return BLOCKS_NEVER;
    if (use->lost > spare && use->asks_for_lost)
        return BLOCKS_SURELY;
    return use->maybe_lost >= spare && use->evicted > spare ? BLOCKS_POSSIBLY : BLOCKS_NEVER;
}

/* The judges of a drain return whether the Pod will surely stay where it is. */
static bool hold_up(const judge *self, const pod_summary *pod, workload_finding found)
{
    found.drain_timeout = pod->node->group->drain_timeout;
    add_finding(self, pod, found);
    return finding_blocks(&found) && found.type != FINDING_BUDGET_RUNS_OUT;
}

static bool judge_eviction(const judge *self, const pod_summary *pod)
{
    const disruption_budget *budget = pod->eviction.budget;
    if (budget == NULL)
        return false;
    eviction_verdict verdict = verdict_of(pod);
    if (verdict == EVICTION_ALLOWED &&
        running_out(self, pod, budget->disruptions_allowed) == BLOCKS_NEVER)
        return false;
    int when_all_healthy =
        MAX(budget->expected_pods, budget->current_healthy) - budget->desired_healthy;
    blockage runs_out = running_out(self, pod, when_all_healthy);
    const object_meta *meta = &budget->meta;
    g_autofree char *title = object_title(meta->kind, meta->namespace, meta->name);
    workload_finding found = {.type = FINDING_BUDGET_BUSY,
                              .subject = {meta->kind, meta->namespace, meta->name, title},
                              .is_certain = true,
                              .healthy = budget->current_healthy,
                              .needed = budget->desired_healthy,
                              .expected = budget->expected_pods};
    if (verdict == EVICTION_TWO_BUDGETS) {
        found.type = FINDING_SEVERAL_BUDGETS;
        found.other_budget = pod->eviction.second->meta.name;
    } else if (verdict == EVICTION_BLOCKED) {
        found.type = FINDING_BUDGET_BLOCKS;
    } else if (runs_out != BLOCKS_NEVER) {
        found.type = FINDING_BUDGET_RUNS_OUT;
        found.is_certain = runs_out == BLOCKS_SURELY;
    }
    return hold_up(self, pod, found);
}

static bool judge_drain(const judge *self, const pod_summary *pod)
{
    if (pod->behavior == DRAIN_WAIT_COMPLETED)
        return hold_up(self, pod,
                       about_workload(pod, pod->always_restarts ? FINDING_NEVER_COMPLETES
                                                                : FINDING_AWAITS_COMPLETION));
    if (pod->behavior != DRAIN_EVICT)
        return false;
    bool stays = judge_eviction(self, pod);
    if (!surges(pod) || !needs_allowed_disruption(pod) ||
        !(is_homeless(self, pod) || may_lose_out(self, pod)))
        return stays;
    workload_finding found = about_workload(pod, FINDING_SURGE_HAS_NO_ROOM);
    found.is_certain = pod->is_ready && !may_lose_out(self, pod);
    return hold_up(self, pod, found) || stays;
}

/* What becomes of a Pod that goes */

static void judge_placement(const judge *self, const pod_summary *pod)
{
    const object_key *newcomers = self->found->newcomers;
    workload_finding found = about_workload(pod, FINDING_NO_ROOM);
    found.is_certain = newcomers == NULL;
    found.unplaced = pod->unplaced;
    if (pod->unplaced.cause == MISFIT_VOLUME)
        found.type = FINDING_VOLUME_STRANDED;
    else if (newcomers != NULL)
        found = (workload_finding){.type = FINDING_NEEDS_NEW_NODES, .subject = *newcomers};
    add_finding(self, pod, found);
}

static void judge_pod(const judge *self, const pod_summary *pod)
{
    bool stays = judge_drain(self, pod);
    /* A Pod that the drain waits for has done its work by the time it goes. */
    if (pod->is_released || (pod->behavior == DRAIN_WAIT_COMPLETED && !pod->always_restarts))
        return;
    if (!pod_has_controller(pod))
        add_finding(self, pod, about_workload(pod, FINDING_NO_CONTROLLER));
    else if (pod->unplaced.cause != MISFIT_NONE)
        judge_placement(self, pod);
    if (pod->workload->replicas == 1 && pod->is_ready && !stays && !surges(pod) &&
        !is_homeless(self, pod))
        add_finding(self, pod, about_workload(pod, FINDING_SINGLE_REPLICA));
    if (pod->has_local_data && pod_has_controller(pod))
        add_finding(self, pod, about_workload(pod, FINDING_EMPTY_DIR));
}

void judge_pods(const inventory *found, arena *memory, workload_report *report)
{
    g_autoptr(GHashTable) findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    const judge self = {
        .found = found, .memory = memory, .report = report, .findings = findings, .uses = uses};
    array_each(const node_summary, node, found->nodes)
        report->nodes += node_may_go(node);
    report->pods += (int)found->pods->len;
    array_each(const pod_summary, pod, found->pods)
        count_use(&self, pod);
    array_each(const pod_summary, pod, found->pods)
        judge_pod(&self, pod);
}

static int worst_first(const void *a, const void *b)
{
    const workload_finding *first = *(const workload_finding *const *)a;
    const workload_finding *second = *(const workload_finding *const *)b;
    if (finding_blocks(first) != finding_blocks(second))
        return finding_blocks(second) - finding_blocks(first);
    if (first->type != second->type)
        return (int)first->type - (int)second->type;
    if (first->is_certain != second->is_certain)
        return second->is_certain - first->is_certain;
    return strcmp(first->subject.title, second->subject.title);
}

void sort_findings(workload_report *report)
{
    g_ptr_array_sort(report->findings, worst_first);
}
