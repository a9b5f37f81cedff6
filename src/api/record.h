/* Typed views of JSON trees. One table per struct says where each member lives, and serves for
 * both reading and writing. Strings and subtrees are borrowed from the tree. */
#pragma once
#include <stddef.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/tree.h"

typedef struct {
    bool is_set;
    int value;
} optional_int;

typedef enum {
    FIELD_STRING,       /* const char *; NULL when absent. */
    FIELD_BOOL,         /* bool; false when absent. */
    FIELD_INT,          /* int; 0 when absent. */
    FIELD_COUNTER,      /* int; shown in a status even when it is 0. */
    FIELD_OPTIONAL_INT, /* optional_int */
    FIELD_INSTANT,      /* instant; 0 when absent. */
    FIELD_TREE,         /* json_t *; NULL when absent. */
    FIELD_RECORD,       /* Another struct, with a table of its own. */
} field_type;

typedef struct record_type record_type;

typedef struct {
    const char *path;
    size_t offset;
    field_type type;
    const record_type *nested;
} record_field;

struct record_type {
    size_t size;
    const record_field *fields;
    size_t field_count;
};

// clang-format off
#define FIELD(type, member, path) \
    {path, offsetof(type, member), _Generic(((type *)NULL)->member, \
        const char *: FIELD_STRING, bool: FIELD_BOOL, int: FIELD_INT, \
        optional_int: FIELD_OPTIONAL_INT, instant: FIELD_INSTANT, json_t *: FIELD_TREE), NULL}
#define INDEXED_FIELD(type, member) FIELD(type, member, #member)
#define COUNTER(type, member, path) {path, offsetof(type, member), FIELD_COUNTER, NULL}
#define NESTED(type, member, path, nested) {path, offsetof(type, member), FIELD_RECORD, nested}
#define RECORD_TYPE(type, fields) {sizeof(type), fields, G_N_ELEMENTS(fields)}
// clang-format on

/* Fills the members that the table lists. `tree` may be NULL. */
void record_read(const record_type *type, const json_t *tree, void *record);

/* Stores each member that differs from what `tree` reads as, and leaves all else alone. */
void record_write(const record_type *type, const void *record, json_t *tree);

/* As record_write, for only the members that differ from the record `as_read`. */
void record_write_edits(const record_type *type, const void *record, const void *as_read,
                        json_t *tree);

/* Stores 0 for each counter that is absent. Only the controller that owns the status calls it. */
void record_add_counters(const record_type *type, json_t *tree);

/* A new tree that holds just this record. */
json_t *record_to_tree(const record_type *type, const void *record);

static inline optional_int some_int(int value)
{
    return (optional_int){.is_set = true, .value = value};
}

static inline int int_or(optional_int number, int absent)
{
    return number.is_set ? number.value : absent;
}
