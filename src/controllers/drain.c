#include "controllers/drain.h"

#include "api/core/drain_rule.h"
#include "api/kubernetes/disruption_budget.h"
#include "api/names.h"
#include "base/text.h"
#include "controllers/drain_surge.h"
#include "controllers/machine.h"
#include "controllers/machine_counts.h"

/* What blocks an eviction can end with no watch event, so evictions are also retried on a timer. */
#define EVICTION_RETRY SECONDS(10)

/* The value of the label that takes a Node out of load balancers. Kubernetes reads only the key. */
#define EXCLUDED_BY_DRAIN "drover"

typedef struct {
    const kube_pod *pod;
    pod_drain how;
} pod_plan;

drain drain_of_machine(reconcile_context *ctx, const summary *its_machine)
{
    const machine *m = its_machine != NULL && indexed_fields_of(its_machine)->has_node
                           ? ctx_open(ctx, its_machine)
                           : NULL;
    if (m == NULL || m->spec.provider_id == NULL)
        return (drain){0};
    node_search found = machine_find_node(ctx, m);
    return (drain){ctx, meta_labels(&m->meta), cluster_named(ctx, m->spec.cluster_name),
                   found.access.cluster, found.node};
}

static GPtrArray *rules_for_machine(const drain *d)
{
    summary_list all = ctx_scan_all(d->ctx, &drain_rule_kind);
    sort_summaries(all, compare_names);
    GPtrArray *rules = arena_list(ctx_arena(d->ctx));
    const json_t *cluster_labels = d->cluster.object != NULL ? d->cluster.object->labels : NULL;
    list_each(each, all) {
        const drain_rule *rule = ctx_open(d->ctx, each);
        if (drain_rule_covers_machine(rule, d->labels, cluster_labels))
            g_ptr_array_add(rules, (void *)rule);
    }
    return rules;
}

bool drain_node_is_unreachable(const drain *d)
{
    return node_is_unreachable(d->node) && workload_read_nodes_live(d->ctx, d->nodes);
}

static pod_drain plan_for(const drain *d, const GPtrArray *rules, const kube_pod *pod)
{
    /* Nobody is left to finish a Pod on an unreachable Node. */
    if (pod->meta.deleting && drain_node_is_unreachable(d) &&
        ctx_reached(d->ctx, pod->meta.deleted + SECONDS(1)))
        return (pod_drain){DRAIN_SKIP};
    const char *owner = pod_daemon_set(pod);
    bool has_daemon_set = owner != NULL && workload_get(d->ctx, d->nodes, &daemon_set_kind,
                                                        pod->meta.namespace, owner) != NULL;
    const object_meta *namespace =
        rules->len > 0 && !has_daemon_set
            ? workload_get(d->ctx, d->nodes, &namespace_kind, NULL, pod->meta.namespace)
            : NULL;
    return drain_of_pod(pod, has_daemon_set, rules,
                        namespace != NULL ? meta_labels(namespace) : NULL);
}

/* The plans for the Pods that must go. Adds the others to `skipped`, which may be NULL. */
static GPtrArray *plan_pods(const drain *d, GPtrArray *skipped)
{
    arena *memory = ctx_arena(d->ctx);
    record_list pods = workload_pods_on(d->ctx, d->nodes, d->node->meta.name);
    GPtrArray *rules = pods.count > 0 ? rules_for_machine(d) : NULL, *going = arena_list(memory);
    pod_plan *plans = arena_array(memory, pod_plan, pods.count);
    for (size_t i = 0; i < pods.count; i++) {
        plans[i] = (pod_plan){pods.items[i], plan_for(d, rules, pods.items[i])};
        if (plans[i].how.behavior != DRAIN_SKIP)
            g_ptr_array_add(going, &plans[i]);
        else if (skipped != NULL)
            g_ptr_array_add(skipped, (void *)plans[i].pod);
    }
    return going;
}

GPtrArray *drain_skipped_pods(const drain *d)
{
    GPtrArray *skipped = arena_list(ctx_arena(d->ctx));
    plan_pods(d, skipped);
    return skipped;
}

GPtrArray *drain_evicted_pods(const drain *d)
{
    GPtrArray *evicted = arena_list(ctx_arena(d->ctx));
    array_each(const pod_plan, plan, plan_pods(d, NULL)) {
        if (plan->how.behavior == DRAIN_EVICT)
            g_ptr_array_add(evicted, (void *)plan->pod);
    }
    return evicted;
}

bool drain_is_blocked(const drain *d)
{
    const GError *error = NULL;
    record_list budgets =
        workload_try_read(d->ctx, d->nodes, (workload_query){&disruption_budget_kind}, &error);
    if (budgets.count == 0)
        return false;
    record_list pods = workload_try_read(
        d->ctx, d->nodes, (workload_query){&pod_kind, .node_name = d->node->meta.name}, &error);
    for (size_t i = 0; i < pods.count; i++) {
        const kube_pod *pod = pods.items[i];
        if (forecast_eviction(pod, budgets.items, budgets.count, false).verdict == EVICTION_ALLOWED)
            continue;
        const GPtrArray *rules = rules_for_machine(d);
        workload_query its_namespace = {&namespace_kind, .name = pod->meta.namespace};
        const object_meta *namespace =
            rules->len > 0 ? workload_try_get(d->ctx, d->nodes, its_namespace, &error) : NULL;
        pod_drain how = drain_of_pod(pod, pod_daemon_set(pod) != NULL, rules,
                                     namespace != NULL ? meta_labels(namespace) : NULL);
        if (how.behavior == DRAIN_EVICT &&
            forecast_eviction(pod, budgets.items, budgets.count, pod_surges(d, pod)).verdict !=
                EVICTION_ALLOWED)
            return true;
    }
    return false;
}

void drain_cancel(const drain *d, bool was_cordoned)
{
    record_list pods = workload_pods_on(d->ctx, d->nodes, d->node->meta.name);
    for (size_t i = 0; i < pods.count; i++)
        surge_cancel(d, pods.items[i]);
    kube_node *node = ctx_edit(d->ctx, d->node);
    node->unschedulable &= was_cordoned;
    if (g_strcmp0(meta_label(&node->meta, LABEL_EXCLUDE_FROM_LOAD_BALANCERS), EXCLUDED_BY_DRAIN) ==
        0)
        meta_set_label(&node->meta, LABEL_EXCLUDE_FROM_LOAD_BALANCERS, NULL);
}

/* Reading the budgets is what triggers a reconcile when one of them allows a disruption again. */
static const disruption_budget *budget_of(const drain *d, const kube_pod *pod)
{
    record_list budgets =
        workload_list(d->ctx, d->nodes, &disruption_budget_kind, pod->meta.namespace);
    for (size_t i = 0; i < budgets.count; i++) {
        const disruption_budget *budget = budgets.items[i];
        if (budget_covers(budget, pod))
            return budget;
    }
    return NULL;
}

static const char *title_of(const drain *d, const kube_pod *pod)
{
    return arena_printf(ctx_arena(d->ctx), "Pod %s/%s", pod->meta.namespace, pod->meta.name);
}

/* Evicts the Pod unless that was just tried. Returns why it was refused, or NULL. */
static const char *evict(const drain *d, const kube_pod *pod)
{
    reconcile_context *ctx = d->ctx;
    const char *surge = surge_before_evict(d, pod);
    if (surge != NULL)
        return surge;
    query_result last = ctx_reply(ctx, pod->meta.uid);
    bool was_refused = last.error != NULL && !error_is(last.error, ERROR_NOT_FOUND);
    const disruption_budget *budget = was_refused ? budget_of(d, pod) : NULL;
    bool has_eased = budget != NULL && budget->disruptions_allowed > 0;
    if (last.when == 0 ||
        ctx_reached(ctx, last.when + (has_eased ? MILLISECONDS(500) : EVICTION_RETRY)))
        workload_evict(ctx, &pod->meta, drain_node_is_unreachable(d) ? 1 : 0);

    if (budget != NULL && error_is(last.error, ERROR_THROTTLED))
        return arena_printf(ctx_arena(ctx), "blocked by budget %s/%s, which keeps %s",
                            budget->meta.namespace, budget->meta.name, title_of(d, pod));
    return was_refused ? arena_printf(ctx_arena(ctx), "%s cannot be evicted: %s", title_of(d, pod),
                                      last.error->message)
                       : NULL;
}

reconcile_result drain_pods(const drain *d)
{
    /* Pods are listed only once the cordon shows, so that no new Pod can be missed. */
    bool is_excluded = meta_label(&d->node->meta, LABEL_EXCLUDE_FROM_LOAD_BALANCERS) != NULL;
    if (!d->node->unschedulable || !is_excluded) {
        kube_node *node = ctx_edit(d->ctx, d->node);
        node->unschedulable = true;
        if (!is_excluded)
            meta_set_label(&node->meta, LABEL_EXCLUDE_FROM_LOAD_BALANCERS, EXCLUDED_BY_DRAIN);
        return result_waiting(d->ctx, "DrainingNode", "cordoning Node %s", d->node->meta.name);
    }
    const GPtrArray *plans = plan_pods(d, NULL);
    int order = G_MAXINT, left = (int)plans->len;
    array_each(const pod_plan, plan, plans)
        order = MIN(order, plan->how.order);

    const kube_pod *named = NULL;
    const char *obstacle = NULL;
    ctx_begin_independent(d->ctx);
    array_each(const pod_plan, plan, plans) {
        if (plan->how.order != order)
            continue;
        const char *refusal = NULL;
        if (plan->how.behavior == DRAIN_WAIT_COMPLETED)
            refusal = arena_printf(ctx_arena(d->ctx), "%s must run to completion",
                                   title_of(d, plan->pod));
        else if (!plan->pod->meta.deleting)
            refusal = evict(d, plan->pod);
        if (named == NULL || (obstacle == NULL && refusal != NULL)) {
            named = plan->pod;
            obstacle = refusal;
        }
    }
    ctx_end_independent(d->ctx);

    if (!ctx_reads_complete(d->ctx))
        return result_incomplete(d->ctx);
    if (named == NULL)
        return result_settled();
    if (obstacle == NULL)
        obstacle = arena_printf(ctx_arena(d->ctx), "%s is stopping", title_of(d, named));
    return result_waiting(d->ctx, "DrainingNode", "%s; Node %s has %d Pod%s left", obstacle,
                          d->node->meta.name, left, plural_ending((gint64)left));
}
