#include "schema/columns.h"

#include <string.h>

#include "schema/schema.h"
#include "schema/source.h"

enum {
    WIDE_PRIORITY = 10
};

static json_t *column_from(const char *heading, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    json_t *column = json_pack("{ss ss ss}", "name", heading, "type", "string", "jsonPath", *words);
    for (char **word = words + 1; *word != NULL; word++) {
        if (g_str_equal(*word, "wide"))
            tree_set(column, "priority", json_integer(WIDE_PRIORITY));
        else
            tree_set_string(column, "type", *word);
    }
    return column;
}

json_t *schema_columns(const char *kind, const char *version)
{
    json_t *columns = json_array();
    tree_each_member(key, line, schema_setting(kind, "columns")) {
        g_autofree char *heading = source_select(key, version);
        if (heading != NULL)
            json_array_append_new(columns, column_from(heading, json_string_value(line)));
    }
    return columns;
}

/* Paths have the form .a.b, or .a[?(@.key=="value")].b. */
json_t *column_value(const json_t *column, const json_t *object)
{
    g_auto(GStrv) halves = g_strsplit(tree_string(column, "jsonPath") + 1, "[?(@.", 2);
    json_t *found = tree_get(object, halves[0]);
    if (halves[1] == NULL)
        return found;

    g_auto(GStrv) filter = g_strsplit_set(halves[1], "\"'", 3);
    g_assert(g_strv_length(filter) == 3);
    filter[0][strcspn(filter[0], "=")] = '\0';
    return tree_get(tree_find(found, filter[0], filter[1]), filter[2] + strlen(")]."));
}
