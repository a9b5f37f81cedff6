#include "api/selector.h"

#include <string.h>

/* `value` is that of the expression's label, or NULL. */
static bool expression_allows(const json_t *expression, const char *value)
{
    bool listed = tree_contains(tree_get(expression, "values"), value);
    if (tree_is(expression, "operator", "In"))
        return listed;
    if (tree_is(expression, "operator", "NotIn"))
        return !listed;
    if (tree_is(expression, "operator", "Exists"))
        return value != NULL;
    return tree_is(expression, "operator", "DoesNotExist") && value == NULL;
}

bool selector_matches(const json_t *selector, const json_t *labels)
{
    tree_each_member(key, value, tree_get(selector, "matchLabels")) {
        if (!json_equal(value, json_object_get(labels, key)))
            return false;
    }
    tree_each(expression, tree_get(selector, "matchExpressions")) {
        const json_t *label = json_object_get(labels, tree_string(expression, "key"));
        if (!expression_allows(expression, json_string_value(label)))
            return false;
    }
    return true;
}

bool selector_allows(const json_t *selector, const char *key, const char *value)
{
    tree_each(expression, tree_get(selector, "matchExpressions")) {
        if (tree_is(expression, "key", key) && !expression_allows(expression, value))
            return false;
    }
    const json_t *wanted = json_object_get(tree_get(selector, "matchLabels"), key);
    return wanted == NULL || tree_is(wanted, "", value);
}

bool selector_is_empty(const json_t *selector)
{
    return json_object_size(tree_get(selector, "matchLabels")) == 0 &&
           json_array_size(tree_get(selector, "matchExpressions")) == 0;
}

static char *format_expression(const json_t *expression)
{
    const char *key = tree_string(expression, "key");
    if (tree_is(expression, "operator", "Exists"))
        return g_strdup(key);
    if (tree_is(expression, "operator", "DoesNotExist"))
        return g_strconcat("!", key, NULL);

    GString *text = g_string_new(key);
    g_string_append(text, tree_is(expression, "operator", "In") ? " in (" : " notin (");
    const char *separator = "";
    tree_each(value, tree_get(expression, "values")) {
        g_string_append_printf(text, "%s%s", separator, json_string_value(value));
        separator = ",";
    }
    return g_string_free(g_string_append_c(text, ')'), false);
}

static int compare_terms(const void *a, const void *b)
{
    const char *first = *(const char *const *)a, *second = *(const char *const *)b;
    return strcmp(first + (*first == '!'), second + (*second == '!'));
}

char *selector_format(const json_t *selector)
{
    g_autoptr(GPtrArray) terms = g_ptr_array_new_with_free_func(g_free);
    tree_each_member(key, value, tree_get(selector, "matchLabels"))
        g_ptr_array_add(terms, g_strconcat(key, "=", json_string_value(value), NULL));
    tree_each(expression, tree_get(selector, "matchExpressions")) {
        if (tree_string(expression, "key") != NULL)
            g_ptr_array_add(terms, format_expression(expression));
    }
    g_ptr_array_sort(terms, compare_terms);
    g_ptr_array_add(terms, NULL);
    return g_strjoinv(",", (char **)terms->pdata);
}

void selector_require(json_t *selector, const char *key, const char *value)
{
    json_object_set_new(tree_ensure_object(selector, "matchLabels"), key, json_string(value));
}
