/* MachineDrainRule. */
#pragma once
#include "api/core/kinds.h"
#include "api/meta.h"

typedef struct {
    object_meta meta;
    const char *behavior;
    int order;
    json_t *machines, *pods;
} drain_rule;

bool drain_rule_covers_machine(const drain_rule *rule, const json_t *labels,
                               const json_t *cluster_labels);
bool drain_rule_covers_pod(const drain_rule *rule, const json_t *labels,
                           const json_t *namespace_labels);
