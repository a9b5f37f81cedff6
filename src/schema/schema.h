/* The shapes of objects, compiled on first use from schemas/; its README gives the notation.
 * Schemas last as long as the program. */
#pragma once
#include "base/tree.h"
#include "schema/fault.h"
#include "schema/format.h"

typedef enum {
    SCHEMA_ANY,
    SCHEMA_STRING,
    SCHEMA_BOOL,
    SCHEMA_INT32,
    SCHEMA_INT64,
    SCHEMA_NUMBER,
    SCHEMA_INT_OR_STRING,
    SCHEMA_LIST,
    SCHEMA_MAP,
    SCHEMA_OBJECT,
} schema_type;

typedef struct schema schema;

struct schema {
    schema_type type;
    const char *name; /* Its name as a field of its parent. */
    const char *about;
    bool required;

    /* Bounds on a number, or on the size of anything else. */
    gint64 least, most;
    const text_format *format;
    const char *pattern;
    json_t *choices;
    json_t *fallback;  /* The default. */
    bool has_defaults; /* Some field below it has a default. */

    const schema *items; /* Of a list or a map. */
    const text_format *key_format;
    json_t *keys; /* The fields that tell a list's items apart. */
    bool is_set, is_atomic;

    const schema *fields;
    size_t field_count;
    bool is_open; /* Other fields are kept, unchecked. */
};

/* The schema of a whole object, or NULL if the kind has no file. The caller vouches for `version`:
 * api/rules.h knows which exist. */
const schema *schema_find(const char *kind, const char *version);

/* NULL if `object` has no such field. */
const schema *schema_field(const schema *object, const char *name);

/* Checks `value` against the schema. Nulls, unknown fields and values of the wrong type are
 * removed, so that later steps can trust the shape. */
void schema_check(const schema *shape, json_t *value, fault_list *faults);

/* Fills absent fields that have a default, in the objects that are present. */
void schema_fill_defaults(const schema *shape, json_t *value);

/* A new tree: OpenAPI as a CRD holds it, or JSON Schema that refuses unknown fields. */
json_t *schema_to_openapi(const schema *shape);
json_t *schema_to_json_schema(const schema *shape);

/* A top-level entry of the kind's file, such as "labels" or "scale", or NULL. Borrowed. */
json_t *schema_setting(const char *kind, const char *name);
