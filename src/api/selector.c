#include "api/selector.h"

#include <string.h>

bool selector_expression_allows(const json_t *expression, const char *value)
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
        if (!selector_expression_allows(expression, json_string_value(label)))
            return false;
    }
    return true;
}

bool selector_allows(const json_t *selector, const char *key, const char *value)
{
    tree_each(expression, tree_get(selector, "matchExpressions")) {
        if (tree_is(expression, "key", key) && !selector_expression_allows(expression, value))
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

/* One term and what ends it. The groups are: "!" and a key; or a key with "=", "==" or "!=" and a
 * value, or with "in" or "notin" and a list. */
#define TERM_PATTERN                                                       \
    "\\G\\s*(?:!\\s*([\\w./-]+)|([\\w./-]+)(?:\\s*(==?|!=)\\s*([\\w.-]*)|" \
    "\\s+(in|notin)\\s*\\((\\s*[\\w.-]*\\s*(?:,\\s*[\\w.-]*\\s*)*)\\))?)\\s*(?:,(?=.)|$)"

static json_t *expression_of(const GMatchInfo *term)
{
    g_auto(GStrv) parts = g_match_info_fetch_all(term);
    guint count = g_strv_length(parts); /* Groups at the end that did not match are left out. */
    if (count <= 3)
        return json_pack("{ss ss}", "key", parts[count - 1], "operator",
                         count == 2 ? "DoesNotExist" : "Exists");
    const char *relation = parts[count - 2];
    bool negates = g_str_equal(relation, "!=") || g_str_equal(relation, "notin");
    g_auto(GStrv) words = g_strsplit(*parts[count - 1] != '\0' ? parts[count - 1] : " ", ",", -1);
    json_t *values = json_array();
    for (char **word = words; *word != NULL; word++)
        json_array_append_new(values, json_string(g_strstrip(*word)));
    return json_pack("{ss ss so}", "key", parts[2], "operator", negates ? "NotIn" : "In", "values",
                     values);
}

json_t *selector_parse(const char *text, GError **error)
{
    g_autoptr(GRegex) pattern = g_regex_new(TERM_PATTERN, G_REGEX_RAW, 0, NULL);
    json_auto_t *selector = json_object();
    for (int at = 0; text[at] != '\0';) {
        g_autoptr(GMatchInfo) term = NULL;
        if (!g_regex_match_full(pattern, text, -1, at, 0, &term, NULL))
            return fail_null(error, ERROR_INVALID,
                             "expected terms such as a=b, a!=b, a in (b,c), a or !a at '%s'",
                             text + at);
        json_array_append_new(tree_ensure_array(selector, "matchExpressions"), expression_of(term));
        g_match_info_fetch_pos(term, 0, NULL, &at);
    }
    return g_steal_pointer(&selector);
}

void selector_require(json_t *selector, const char *key, const char *value)
{
    json_object_set_new(tree_ensure_object(selector, "matchLabels"), key, json_string(value));
}
