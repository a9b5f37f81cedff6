/* ClusterResourceSetBinding: what the sets have applied to the Cluster of the same name. */
#pragma once
#include "api/meta.h"
#include "api/names.h"
#include "api/rules.h"

/* A binding has no status. So this holds, as JSON, why each source that has failed did so. */
#define ANNOTATION_APPLY_FAILURES ANNOTATION_PREFIX "apply-failures"

#define BINDING_SET_NAME "clusterResourceSetName"

typedef struct {
    object_meta meta;
    const char *cluster_name;
    json_t *sets; /* spec.bindings */
} resource_set_binding;

/* All that a set needs of its bindings. It has no times, so that bindings share one copy. */
typedef struct {
    json_t *sets, *owners; /* Their keys are the sets' names, and the owners' UIDs. */
    json_t *hashes;        /* Of what is applied, by binding_key. */
    json_t *failures;      /* Messages, by binding_key. */
} binding_indexed_fields;

extern const api_kind binding_kind;
extern const kind_rules binding_rules;

/* "SET/KIND/NAME". `source` is an item of a set's or a binding's `resources`. */
const char *binding_key(arena *memory, const char *set_name, const json_t *source);

/* The annotation as a map, or NULL. */
json_t *binding_failures(arena *memory, const resource_set_binding *binding);
