#include "api/core/drain_rule.h"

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

bool drain_rule_covers_pod(const drain_rule *rule, const json_t *labels,
                           const json_t *namespace_labels)
{
    return any_matches(rule->pods, labels, "namespaceSelector", namespace_labels);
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
