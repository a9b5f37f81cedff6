/* The provider objects that a Cluster, a group or a Machine refers to. */
#pragma once
#include "api/core/contract.h"

typedef struct {
    const api_kind *kind; /* NULL when there is no such reference. */
    const char *name;
    const api_kind *served; /* What needs a controller: `kind`, or what such a template makes. */
    provider_role role;
} provider_reference;

/* The infrastructure comes first; then the bootstrap config or the control plane. */
typedef struct {
    provider_reference items[2];
} provider_references;

/* Of an object of any kind. The names are borrowed from it. */
provider_references references_of(const json_t *object);

/* Whether drover has no controller for the machines, the pool or the bootstrap config. */
bool reference_is_unreconciled(provider_reference reference);

/* Adds the names of such kinds that the object needs to the keys of `kinds`. */
void references_add_unreconciled(json_t *kinds, const json_t *object);

/* A sentence that names them, for g_free; NULL if there are none. */
char *describe_unreconciled(const json_t *kinds);
