#include "api/kubernetes/disruption_budget.h"

#include "api/condition.h"
#include "api/selector.h"

bool budget_covers(const disruption_budget *budget, const kube_pod *pod)
{
    return budget->selector != NULL && g_str_equal(budget->meta.namespace, pod->meta.namespace) &&
           selector_matches(budget->selector, meta_labels(&pod->meta));
}

static eviction_verdict verdict_of(const disruption_budget *budget, const kube_pod *pod,
                                   bool surges)
{
    bool is_ready = pod_is_ready(pod);
    bool is_met = budget->desired_healthy > 0 && budget->current_healthy >= budget->desired_healthy;
    if (budget->disruptions_allowed > 0 ||
        (!is_ready && (is_met || g_strcmp0(budget->unhealthy_pod_policy, "AlwaysAllow") == 0)))
        return EVICTION_ALLOWED;

    /* The disruption controller allows nothing if it cannot tell how many Pods there should be. */
    condition allowed = condition_get(&budget->meta, CONDITIONS, "DisruptionAllowed");
    if (g_strcmp0(allowed.reason, "SyncFailed") == 0 || budget->expected_pods == 0)
        return allowed.status == CONDITION_ABSENT ? EVICTION_BUSY : EVICTION_BLOCKED;
    if (budget->expected_pods + surges <= budget->desired_healthy)
        return EVICTION_BLOCKED;
    return budget->current_healthy + (surges && is_ready) > budget->desired_healthy
               ? EVICTION_ALLOWED
               : EVICTION_BUSY;
}

eviction_forecast forecast_eviction(const kube_pod *pod, const void *const *budgets, size_t count,
                                    bool surges)
{
    eviction_forecast forecast = {EVICTION_ALLOWED};
    if (pod_ignores_budgets(pod))
        return forecast;
    for (size_t i = 0; i < count; i++) {
        if (!budget_covers(budgets[i], pod))
            continue;
        if (forecast.budget != NULL)
            return (eviction_forecast){EVICTION_TWO_BUDGETS, forecast.budget, budgets[i]};
        forecast = (eviction_forecast){verdict_of(budgets[i], pod, surges), budgets[i]};
    }
    return forecast;
}

static const record_field budget_fields[] = {
    FIELD(disruption_budget, selector, "spec.selector"),
    FIELD(disruption_budget, unhealthy_pod_policy, "spec.unhealthyPodEvictionPolicy"),
    FIELD(disruption_budget, disruptions_allowed, "status.disruptionsAllowed"),
    FIELD(disruption_budget, current_healthy, "status.currentHealthy"),
    FIELD(disruption_budget, desired_healthy, "status.desiredHealthy"),
    FIELD(disruption_budget, expected_pods, "status.expectedPods"),
};

const api_kind disruption_budget_kind = {
    "policy",
    "PodDisruptionBudget",
    "poddisruptionbudgets",
    "v1",
    {"pdb"},
    .record = &(const record_type)RECORD_TYPE(disruption_budget, budget_fields),
};
