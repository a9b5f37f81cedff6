/* Schemas in words. */
#pragma once
#include "schema/schema.h"

/* The type and its limits, as in "list of string, at most 100 items, required". For g_free. */
char *schema_describe(const schema *shape);

/* The schema of the items of a list or map, at any depth; any other is its own. */
const schema *schema_innermost(const schema *shape);
