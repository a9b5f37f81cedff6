/* ClusterResourceSet. */
#pragma once
#include "api/meta.h"
#include "api/rules.h"

#define ADDONS_GROUP "addons." CLUSTER_GROUP

typedef struct {
    json_t *selector;
    json_t *sources; /* spec.resources: the kind and name of each ConfigMap and Secret. */
    const char *strategy;
} resource_set_spec;

typedef struct {
    object_meta meta;
    resource_set_spec spec;
    int observed_generation;
} resource_set;

/* All that a binding needs of a set, so that a set's status wakes no binding. */
typedef struct {
    resource_set_spec spec;
    bool paused;
} resource_set_indexed_fields;

extern const api_kind resource_set_kind;
extern const kind_rules resource_set_rules;

bool resource_set_selects(const resource_set_spec *spec, const json_t *cluster_labels);

/* Whether a source that changes is applied again, and objects that exist are updated. */
bool resource_set_reconciles(const resource_set_spec *spec);
