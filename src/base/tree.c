#include "base/tree.h"

#include <string.h>

#include "base/error.h"

enum {
    LONGEST_KEY = 255
};

/* Copies the first step of `path` into `key`. Returns the rest, or NULL after the last step. */
static const char *split_path(const char *path, char key[static LONGEST_KEY + 1])
{
    const char *end = strchrnul(path, '.');
    size_t length = (size_t)(end - path);
    g_assert(length <= LONGEST_KEY);
    memcpy(key, path, length);
    key[length] = '\0';
    return *end == '.' ? end + 1 : NULL;
}

json_t *tree_get(const json_t *root, const char *path)
{
    char key[LONGEST_KEY + 1];
    while (root != NULL && path != NULL && *path != '\0') {
        path = split_path(path, key);
        root = json_object_get(root, key);
    }
    return json_is_null(root) ? NULL : (json_t *)root;
}

const char *tree_string(const json_t *root, const char *path)
{
    return json_string_value(tree_get(root, path));
}

gint64 tree_int(const json_t *root, const char *path, gint64 absent)
{
    const json_t *value = tree_get(root, path);
    return json_is_integer(value) ? json_integer_value(value) : absent;
}

bool tree_bool(const json_t *root, const char *path)
{
    const json_t *value = tree_get(root, path);
    return json_is_true(value);
}

bool tree_is(const json_t *root, const char *path, const char *text)
{
    const char *found = tree_string(root, path);
    return found != NULL && text != NULL && g_str_equal(found, text);
}

static bool remove_field(json_t *root, const char *path)
{
    char key[LONGEST_KEY + 1];
    const char *rest = split_path(path, key);
    if (rest == NULL)
        return json_object_del(root, key) == 0;

    json_t *child = json_object_get(root, key);
    if (child == NULL || !remove_field(child, rest))
        return false;
    if (json_object_size(child) == 0)
        json_object_del(root, key);
    return true;
}

void tree_set(json_t *root, const char *path, json_t *value)
{
    if (value == NULL) {
        remove_field(root, path);
        return;
    }
    char key[LONGEST_KEY + 1];
    while ((path = split_path(path, key)) != NULL)
        root = tree_ensure_object(root, key);
    json_object_set_new_nocheck(root, key, value);
}

void tree_set_string(json_t *root, const char *path, const char *text)
{
    tree_set(root, path, json_string(text));
}

static json_t *ensure(json_t *root, const char *path, json_type type)
{
    json_t *found = tree_get(root, path);
    if (found != NULL && json_typeof(found) == type)
        return found;
    json_t *made = type == JSON_ARRAY ? json_array() : json_object();
    tree_set(root, path, made);
    return made;
}

json_t *tree_ensure_object(json_t *root, const char *path)
{
    return ensure(root, path, JSON_OBJECT);
}

json_t *tree_ensure_array(json_t *root, const char *path)
{
    return ensure(root, path, JSON_ARRAY);
}

json_t *tree_find(const json_t *array, const char *path, const char *text)
{
    tree_each(item, array) {
        if (tree_is(item, path, text))
            return item;
    }
    return NULL;
}

bool tree_contains(const json_t *array, const char *text)
{
    return tree_find(array, "", text) != NULL;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

json_t *tree_sorted_keys(const json_t *object)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    tree_each_member(key, value, object)
        g_ptr_array_add(keys, (char *)key);
    g_ptr_array_sort(keys, compare_keys);

    json_t *sorted = json_array();
    for (guint i = 0; i < keys->len; i++)
        json_array_append_new(sorted, json_string_nocheck(keys->pdata[i]));
    return sorted;
}

bool tree_equal(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

char *tree_dump(const json_t *tree)
{
    return json_dumps(tree, JSON_COMPACT | JSON_ENCODE_ANY);
}

char *tree_dump_sorted(const json_t *tree)
{
    return json_dumps(tree, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
}

json_t *tree_parse(const char *text, size_t length, GError **error)
{
    json_error_t where;
    json_t *tree = json_loadb(text, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &where);
    if (tree == NULL)
        fail(error, ERROR_INVALID, "malformed JSON at line %d, column %d", where.line,
             where.column);
    return tree;
}

void tree_release(void *tree)
{
    json_decref(tree);
}

json_t *tree_cursor_next(tree_cursor *cursor, const char **key)
{
    json_t *object = (json_t *)cursor->container;
    void *current = cursor->index++ == 0 ? json_object_iter(object) : cursor->next;
    if (current == NULL)
        return NULL;
    cursor->next = json_object_iter_next(object, current);
    *key = json_object_iter_key(current);
    return json_object_iter_value(current);
}
