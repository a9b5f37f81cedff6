/* The settings in which a resource differs from its spec, for plans and for refusals. */
#pragma once

#include "base/arena.h"

/* Appends {"name", "actual", "wanted"} to `changes`, with the values as text. `actual` and `wanted`
 * may be NULL. */
void azure_add_change(json_t *changes, const char *name, const json_t *actual,
                      const json_t *wanted);

/* A change is a sentence, or comes from azure_add_change. */
const char *azure_describe_change(arena *memory, const json_t *change);
