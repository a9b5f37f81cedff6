/* The kinds' schemas, in the forms that other programs take. */
#pragma once
#include "api/kind.h"

/* A new CustomResourceDefinition with every served version, or NULL for a kind without rules.
 * It lacks only spec.conversion, which a kind with several versions needs. */
json_t *schema_crd(const api_kind *kind);

/* A new JSON Schema for one version of a kind that has rules. */
json_t *schema_json(const api_kind *kind, const char *version);
