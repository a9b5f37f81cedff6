/* Disruption budgets. No controller keeps their status here, so it is worked out when needed. */

#include "api/core/group.h"
#include "api/kubernetes/kinds.h"
#include "api/selector.h"
#include "store/embedded/internal.h"

bool pod_is_running(const json_t *pod)
{
    return tree_string(pod, "spec.nodeName") != NULL &&
           !tree_is(pod, "status.phase", "Succeeded") && !tree_is(pod, "status.phase", "Failed");
}

static bool is_healthy(const json_t *pod)
{
    const json_t *ready = tree_find(tree_get(pod, "status.conditions"), "type", "Ready");
    return tree_is(ready, "status", "True") && tree_get(pod, "metadata.deletionTimestamp") == NULL;
}

static bool covers(const json_t *budget, const json_t *pod)
{
    const json_t *selector = tree_get(budget, "spec.selector");
    return selector != NULL && selector_matches(selector, tree_get(pod, "metadata.labels"));
}

static bool budget_allows(const json_t *budget, const json_t *pods, const json_t *leaving,
                          GError **error)
{
    int total = 0, healthy = 0;
    tree_each(pod, pods) {
        if (covers(budget, pod)) {
            total++;
            healthy += is_healthy(pod);
        }
    }
    const json_t *most_missing = tree_get(budget, "spec.maxUnavailable");
    int needed = most_missing != NULL
                     ? total - count_or_percent(most_missing, total, true)
                     : count_or_percent(tree_get(budget, "spec.minAvailable"), total, true);
    return healthy - is_healthy(leaving) >= needed ||
           fail(error, ERROR_THROTTLED, "the disruption budget %s needs %d healthy pods and has %d",
                tree_string(budget, "metadata.name"), needed, healthy);
}

bool embedded_may_evict(embedded *self, const json_t *pod, GError **error)
{
    if (!pod_is_running(pod) || tree_is(pod, "status.phase", "Pending") ||
        tree_get(pod, "metadata.deletionTimestamp") != NULL)
        return true;

    const char *namespace = tree_string(pod, "metadata.namespace");
    json_auto_t *budgets = embedded_list(&self->base, &disruption_budget_kind, namespace);
    tree_each(budget, budgets) {
        if (!covers(budget, pod))
            continue;
        json_auto_t *pods = embedded_list(&self->base, &pod_kind, namespace);
        if (!budget_allows(budget, pods, pod, error))
            return false;
    }
    return true;
}
