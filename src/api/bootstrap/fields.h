/* Copying fields from a spec into the files that are made from it. */
#pragma once
#include "base/tree.h"

typedef struct {
    const char *from;
    const char *to; /* NULL: the same path. */
} field_name;

/* A new object with the fields of `source` that `names` lists, in that order, so that the result
 * does not depend on how a store orders keys. `names` ends in an empty row. */
static inline json_t *pick_fields(const json_t *source, const field_name *names)
{
    json_t *picked = json_object();
    for (; names->from != NULL; names++)
        tree_set(picked, names->to != NULL ? names->to : names->from,
                 json_incref(tree_get(source, names->from)));
    return picked;
}
