/* Reading and editing JSON trees by dotted path, such as "spec.template.spec". The empty path is
 * the root. Every reader accepts a NULL root, and treats null or the wrong type as absent.
 *
 * Trees share subtrees. Each editor here first copies what is shared on its way down, so it changes
 * no tree but the root that it was given. jansson's own editors do not: see tree_unshare. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

/* Borrowed. */
json_t *tree_get(const json_t *root, const char *path);
const char *tree_string(const json_t *root, const char *path);
gint64 tree_int(const json_t *root, const char *path, gint64 absent);
bool tree_bool(const json_t *root, const char *path);
bool tree_is(const json_t *root, const char *path, const char *text);

/* For reading many paths of a tree that does not change meanwhile. Start from {.root = tree}. */
typedef struct {
    const json_t *root, *parent;
    const char *parent_path;
    size_t parent_length;
} tree_reader;

/* As tree_get, and quicker if the last path, which must still exist, had the same parent. */
json_t *tree_read(tree_reader *self, const char *path);

/* A new root that shares all that is below it with `tree`. */
json_t *tree_draft(const json_t *tree);

/* A new tree that shares only strings and numbers, and so may be edited anywhere, by any means. */
json_t *tree_copy(const json_t *tree);

/* As tree_get, json_object_get and json_array_get, for an object or array that is to be edited. */
json_t *tree_unshare(json_t *root, const char *path);
json_t *tree_unshare_member(json_t *object, const char *key);
json_t *tree_unshare_item(json_t *array, size_t index);

/* Takes over `value`, and makes the objects on the way. NULL removes the field, and with it each
 * parent that this leaves empty. */
void tree_set(json_t *root, const char *path, json_t *value);
void tree_set_string(json_t *root, const char *path, const char *text);

/* Removes the members of an unshared object whose keys are not in `keys`, which ends in NULL. */
void tree_keep_only(json_t *object, const char *const *keys);

/* The object or array at `path`, unshared, or made if absent. Borrowed. */
json_t *tree_ensure_object(json_t *root, const char *path);
json_t *tree_ensure_array(json_t *root, const char *path);

/* The first item of `array` whose field at `path` is `text`, or NULL. Borrowed. */
json_t *tree_find(const json_t *array, const char *path, const char *text);
bool tree_contains(const json_t *array, const char *text);
bool tree_contains_all(const json_t *array, const json_t *texts);

/* A new object whose keys are the strings at `path` in the items of `array`. */
json_t *tree_set_of(const json_t *array, const char *path);

/* The keys of an object in ascending order, as a new array. */
json_t *tree_sorted_keys(const json_t *object);

/* The distinct strings of an array in ascending order, as a new array. */
json_t *tree_sorted_strings(const json_t *array);

/* The strings of an array with `separator` between them, for g_free. */
char *tree_join(const json_t *array, const char *separator);

/* For g_ptr_array_sort of strings. */
int compare_strings(const void *a, const void *b);

/* Unlike json_equal, two NULLs are equal. */
bool tree_equal(const json_t *a, const json_t *b);

/* The same for equal trees. `tree` is not NULL. */
guint tree_hash(const json_t *tree);

/* Compact text, for g_free. With sorted keys, equal trees give equal text. */
char *tree_dump(const json_t *tree);
char *tree_dump_sorted(const json_t *tree);

/* A new number: an integer if `value` is whole, since Kubernetes' tools send 1.0 as 1. */
json_t *tree_number(double value);

/* Gives each number inside a tree that shares nothing the form that tree_number would. */
void tree_settle_numbers(json_t *tree);

/* A new tree, or NULL with ERROR_INVALID or ERROR_LIMIT. The error quotes none of the text. */
json_t *tree_parse(const char *text, size_t length, GError **error);

/* json_decref as a GDestroyNotify. */
void tree_release(void *tree);

/* Loops that declare their own variables. The container may be NULL, and is evaluated once. */
#define tree_each(item, array)                                                                     \
    for (tree_cursor item##_at = {.container = (array)}; !item##_at.ended; item##_at.ended = true) \
        for (json_t * (item); ((item) = json_array_get(item##_at.container, item##_at.index++));)

#define tree_each_member(key, value, object)                                                     \
    for (tree_cursor key##_at = {.container = (object)}; !key##_at.ended; key##_at.ended = true) \
        for (const char *(key) = NULL; !key##_at.ended; key##_at.ended = true)                   \
            for (json_t * (value); ((value) = tree_cursor_next(&key##_at, &(key)));)

typedef struct {
    const json_t *container;
    size_t index;
    void *next;
    bool ended;
} tree_cursor;

/* The member that it returns may be deleted before the next call. */
json_t *tree_cursor_next(tree_cursor *cursor, const char **key);
