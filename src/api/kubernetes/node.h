#pragma once
#include "api/condition.h"
#include "api/kubernetes/kinds.h"

typedef struct {
    object_meta meta;
    const char *provider_id;
    bool unschedulable;
    json_t *info;
    const char *kubelet_version;
    json_t *attached_volumes;
} kube_node;

typedef struct {
    bool ready;
    const char *kubelet_version;
} node_indexed_fields;

/* Ready, and under no pressure. Unless true, `culprit` is the condition to blame. */
condition_status node_health(const kube_node *node, condition *culprit);

/* Whether its kubelet has stopped reporting. */
bool node_is_unreachable(const kube_node *node);

typedef struct {
    const char *key, *value, *effect;
} node_taint;

/* Taints are told apart by key and effect. */
void node_set_taint(kube_node *node, node_taint taint, bool present);

/* An entry of a Machine's spec.taints. */
node_taint node_taint_of(const json_t *entry, bool *enforced);

/* A reference for a status. */
json_t *node_reference(const char *name, const char *uid);
