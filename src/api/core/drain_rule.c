#include "api/core/drain_rule.h"

#include "api/names.h"
#include "api/selector.h"

static bool any_matches(const json_t *alternatives, const json_t *labels,
                        const char *outer_selector, const json_t *outer_labels)
{
    tree_each(entry, alternatives) {
        if (selector_matches(tree_get(entry, "selector"), labels) &&
            selector_matches(tree_get(entry, outer_selector), outer_labels))
            return true;
    }
    return json_array_size(alternatives) == 0;
}

bool drain_rule_covers_machine(const drain_rule *rule, const json_t *labels,
                               const json_t *cluster_labels)
{
    return any_matches(rule->machines, labels, "clusterSelector", cluster_labels);
}

pod_drain drain_of_pod(const kube_pod *pod, bool has_daemon_set, const GPtrArray *rules,
                       const json_t *namespace_labels)
{
    const char *wish = meta_label(&pod->meta, LABEL_DRAIN);
    drain_behavior awaited = pod_is_finished(pod) ? DRAIN_SKIP : DRAIN_WAIT_COMPLETED;
    if (has_daemon_set || pod_is_mirror(pod) ||
        (wish != NULL && g_ascii_strcasecmp(wish, "skip") == 0))
        return (pod_drain){DRAIN_SKIP};
    if (wish != NULL && g_ascii_strcasecmp(wish, "wait-completed") == 0)
        return (pod_drain){awaited};

    array_each(const drain_rule, rule, rules) {
        if (!any_matches(rule->pods, meta_labels(&pod->meta), "namespaceSelector",
                         namespace_labels))
            continue;
        if (g_strcmp0(rule->behavior, "WaitCompleted") == 0)
            return (pod_drain){awaited};
        return (pod_drain){g_strcmp0(rule->behavior, "Skip") == 0 ? DRAIN_SKIP : DRAIN_EVICT,
                           rule->order};
    }
    return (pod_drain){DRAIN_EVICT};
}

static const record_field rule_fields[] = {
    FIELD(drain_rule, behavior, "spec.drain.behavior"),
    FIELD(drain_rule, order, "spec.drain.order"),
    FIELD(drain_rule, machines, "spec.machines"),
    FIELD(drain_rule, pods, "spec.pods"),
};

const api_kind drain_rule_kind = {
    CLUSTER_GROUP,
    "MachineDrainRule",
    "machinedrainrules",
    "v1beta2",
    .record = &(const record_type)RECORD_TYPE(drain_rule, rule_fields),
};
