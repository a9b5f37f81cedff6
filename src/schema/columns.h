/* The columns that `kubectl get` and `drover get` print. */
#pragma once
#include "base/tree.h"

/* A new array as in a CRD, of {name, type, jsonPath, priority}; empty for a kind with no schema.
 * Type "date" is shown as an age, and a priority above 0 only in wide output. */
json_t *schema_columns(const char *kind, const char *version);

/* What a column's jsonPath selects in `object`, or NULL. Borrowed. */
json_t *column_value(const json_t *column, const json_t *object);
