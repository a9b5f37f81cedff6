#include "schema/describe.h"

static const struct {
    const char *name, *units;
} words[] = {
    [SCHEMA_ANY] = {"anything", ""},
    [SCHEMA_STRING] = {"string", " characters"},
    [SCHEMA_BOOL] = {"boolean", ""},
    [SCHEMA_INT32] = {"integer", ""},
    [SCHEMA_INT64] = {"integer", ""},
    [SCHEMA_NUMBER] = {"number", ""},
    [SCHEMA_INT_OR_STRING] = {"integer or string", ""},
    [SCHEMA_LIST] = {"list of ", " items"},
    [SCHEMA_MAP] = {"map of ", " entries"},
    [SCHEMA_OBJECT] = {"object", " fields"},
};

const schema *schema_innermost(const schema *shape)
{
    while (shape->items != NULL)
        shape = shape->items;
    return shape;
}

static void append_type(GString *text, const schema *shape)
{
    for (; shape->items != NULL; shape = shape->items)
        g_string_append(text, words[shape->type].name);
    if (shape->choices == NULL)
        g_string_append(text, shape->format ? shape->format->name : words[shape->type].name);
    for (size_t i = 0; i < json_array_size(shape->choices); i++) {
        const json_t *choice = json_array_get(shape->choices, i);
        g_autofree char *spelt = tree_dump(choice);
        g_string_append(text, i > 0 ? " | " : "");
        g_string_append(text, json_string_length(choice) > 0 ? json_string_value(choice) : spelt);
    }
}

static void append_bounds(GString *text, const schema *shape)
{
    const char *units = words[shape->type].units;
    bool has_least = *units != '\0' ? shape->least > 1 : shape->least > G_MININT64;
    bool has_most = shape->most < G_MAXINT64;
    if (has_least && has_most)
        g_string_append_printf(text, ", %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT "%s",
                               shape->least, shape->most, units);
    else if (has_least || has_most)
        g_string_append_printf(text, ", at %s %" G_GINT64_FORMAT "%s", has_least ? "least" : "most",
                               has_least ? shape->least : shape->most, units);
}

char *schema_describe(const schema *shape)
{
    GString *text = g_string_new(NULL);
    append_type(text, shape);
    append_bounds(text, shape);
    if (shape->fallback != NULL) {
        g_autofree char *spelt = tree_dump(shape->fallback);
        g_string_append_printf(text, ", default %s", spelt);
    } else if (shape->required) {
        g_string_append(text, ", required");
    }
    return g_string_free(text, false);
}
