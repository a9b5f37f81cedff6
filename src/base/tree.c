#include "base/tree.h"

#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/error.h"

enum {
    LONGEST_KEY = 255
};

/* Takes the first step off `path`, which becomes NULL after the last. */
static const char *take_step(const char **path, char buffer[static LONGEST_KEY + 1])
{
    const char *step = *path, *end = strchr(step, '.');
    *path = end != NULL ? end + 1 : NULL;
    if (end == NULL)
        return step;
    size_t length = (size_t)(end - step);
    g_assert(length <= LONGEST_KEY);
    memcpy(buffer, step, length);
    buffer[length] = '\0';
    return buffer;
}

json_t *tree_get(const json_t *root, const char *path)
{
    char buffer[LONGEST_KEY + 1];
    while (root != NULL && path != NULL && *path != '\0')
        root = json_object_get(root, take_step(&path, buffer));
    return json_is_null(root) ? NULL : (json_t *)root;
}

json_t *tree_read(tree_reader *self, const char *path)
{
    const char *dot = strrchr(path, '.');
    if (dot == NULL || self->root == NULL)
        return tree_get(self->root, path);
    size_t length = (size_t)(dot - path);
    if (length != self->parent_length || memcmp(path, self->parent_path, length) != 0) {
        char buffer[LONGEST_KEY + 1];
        *self = (tree_reader){self->root, self->root, path, length};
        for (const char *rest = path; self->parent != NULL && rest <= dot;)
            self->parent = json_object_get(self->parent, take_step(&rest, buffer));
    }
    return tree_get(self->parent, dot + 1);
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

static bool is_container(const json_t *value)
{
    return json_is_object(value) || json_is_array(value);
}

json_t *tree_draft(const json_t *tree)
{
    return json_copy((json_t *)tree);
}

json_t *tree_copy(const json_t *tree)
{
    if (!is_container(tree))
        return json_incref((json_t *)tree);
    json_t *copy = json_is_array(tree) ? json_array() : json_object();
    tree_each(item, tree)
        json_array_append_new(copy, tree_copy(item));
    tree_each_member(key, value, tree)
        json_object_set_new_nocheck(copy, key, tree_copy(value));
    return copy;
}

static bool is_shared(const json_t *value)
{
    return is_container(value) && value->refcount > 1;
}

json_t *tree_unshare_member(json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    if (is_shared(value))
        json_object_set_new_nocheck(object, key, value = tree_draft(value));
    return value;
}

json_t *tree_unshare_item(json_t *array, size_t index)
{
    json_t *item = json_array_get(array, index);
    if (is_shared(item))
        json_array_set_new(array, index, item = tree_draft(item));
    return item;
}

json_t *tree_unshare(json_t *root, const char *path)
{
    char buffer[LONGEST_KEY + 1];
    for (const char *rest = path; root != NULL && rest != NULL && *rest != '\0';)
        root = tree_unshare_member(root, take_step(&rest, buffer));
    return json_is_null(root) ? NULL : root;
}

static bool remove_field(json_t *root, const char *path)
{
    char buffer[LONGEST_KEY + 1];
    const char *key = take_step(&path, buffer);
    if (path == NULL)
        return json_object_del(root, key) == 0;

    json_t *child = tree_unshare_member(root, key);
    if (child == NULL || !remove_field(child, path))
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
    char buffer[LONGEST_KEY + 1];
    const char *key = take_step(&path, buffer);
    for (; path != NULL; key = take_step(&path, buffer))
        root = tree_ensure_object(root, key);
    json_object_set_new_nocheck(root, key, value);
}

void tree_set_string(json_t *root, const char *path, const char *text)
{
    tree_set(root, path, json_string(text));
}

void tree_keep_only(json_t *object, const char *const *keys)
{
    tree_each_member(key, value, object) {
        if (!g_strv_contains(keys, key))
            json_object_del(object, key);
    }
}

__attribute__((nonnull(2))) static json_t *ensure(json_t *root, const char *path, json_type type)
{
    json_t *found = tree_unshare(root, path);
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

int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool tree_contains_all(const json_t *array, const json_t *texts)
{
    tree_each(each, texts) {
        if (!tree_contains(array, json_string_value(each)))
            return false;
    }
    return true;
}

json_t *tree_set_of(const json_t *array, const char *path)
{
    json_t *set = json_object();
    tree_each(item, array)
        json_object_set_new(set, tree_string(item, path), json_true());
    return set;
}

json_t *tree_sorted_keys(const json_t *object)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    tree_each_member(key, value, object)
        g_ptr_array_add(keys, (char *)key);
    g_ptr_array_sort(keys, compare_strings);

    json_t *sorted = json_array();
    array_each(const char, key, keys)
        json_array_append_new(sorted, json_string_nocheck(key));
    return sorted;
}

json_t *tree_sorted_strings(const json_t *array)
{
    json_auto_t *set = tree_set_of(array, "");
    return tree_sorted_keys(set);
}

char *tree_join(const json_t *array, const char *separator)
{
    GString *text = g_string_new(NULL);
    tree_each(item, array) {
        if (json_is_string(item))
            g_string_append_printf(text, "%s%s", text->len > 0 ? separator : "",
                                   json_string_value(item));
    }
    return g_string_free(text, false);
}

bool tree_equal(const json_t *a, const json_t *b)
{
    return a == b || json_equal(a, b);
}

guint tree_hash(const json_t *tree)
{
    if (json_is_string(tree))
        return g_str_hash(json_string_value(tree));
    guint hash = json_typeof(tree) + 31 * (guint)json_integer_value(tree);
    tree_each(item, tree)
        hash = hash * 31 + tree_hash(item);
    tree_each_member(key, value, tree) /* A sum, as their order means nothing. */
        hash += (g_str_hash(key) | 1) * tree_hash(value);
    return hash;
}

char *tree_dump(const json_t *tree)
{
    return json_dumps(tree, JSON_COMPACT | JSON_ENCODE_ANY);
}

char *tree_dump_sorted(const json_t *tree)
{
    return json_dumps(tree, JSON_COMPACT | JSON_ENCODE_ANY | JSON_SORT_KEYS);
}

json_t *tree_number(double value)
{
    bool is_whole = value == trunc(value) && fabs(value) < (double)G_MAXINT64;
    return is_whole ? json_integer((json_int_t)value) : json_real(value);
}

void tree_settle_numbers(json_t *tree)
{
    for (size_t i = 0; i < json_array_size(tree); i++) {
        json_t *item = json_array_get(tree, i);
        tree_settle_numbers(item);
        if (json_is_real(item))
            json_array_set_new(tree, i, tree_number(json_real_value(item)));
    }
    tree_each_member(key, member, tree) {
        tree_settle_numbers(member);
        if (json_is_real(member))
            json_object_set_new_nocheck(tree, key, tree_number(json_real_value(member)));
    }
}

json_t *tree_parse(const char *text, size_t length, GError **error)
{
    json_error_t where;
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL;
    json_t *tree = json_loadb(text, length, flags, &where);
    /* An API server writes 1e19 in full, and one such object must not hide all of its kind. */
    if (tree == NULL && json_error_code(&where) == json_error_numeric_overflow) {
        tree = json_loadb(text, length, flags | JSON_DECODE_INT_AS_REAL, &where);
        tree_settle_numbers(tree);
    }
    if (tree == NULL && json_error_code(&where) == json_error_stack_overflow)
        fail(error, ERROR_LIMIT, "JSON nested deeper than the limit of %d levels",
             JSON_PARSER_MAX_DEPTH);
    else if (tree == NULL)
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
