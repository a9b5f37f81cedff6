#include "schema/source.h"

#include <string.h>

#include "base/embedded.h"
#include "base/yaml.h"
#include "schema/schema.h"

extern const embedded_file schema_files[];

json_t *source_find(const char *name)
{
    static json_t *parsed;
    if (parsed == NULL)
        parsed = json_object();
    if (json_object_get(parsed, name) != NULL)
        return json_object_get(parsed, name);

    g_autofree char *file_name = g_strconcat(name, ".yaml", NULL);
    for (const embedded_file *file = schema_files; file->name != NULL; file++) {
        if (!g_str_equal(file->name, file_name))
            continue;
        g_autoptr(GError) error = NULL;
        json_t *tree = yaml_parse(file->text, strlen(file->text), &error);
        if (tree == NULL)
            g_error("schemas/%s: %s", file_name, error->message);
        json_object_set_new(parsed, name, tree);
        return tree;
    }
    return NULL;
}

char *source_select(const char *text, const char *version)
{
    const char *mark = g_strrstr(text, "@v");
    if (mark == NULL)
        return g_strdup(text);

    /* Alphabetical order is also the order of release: v1alpha4, v1beta1, v1beta2. */
    size_t length = strcspn(mark + 1, "+-");
    char reach = mark[1 + length];
    int order = strncmp(version, mark + 1, length);
    bool applies = order == 0 || reach == (order > 0 ? '+' : '-');
    return applies ? g_strndup(text, (size_t)(mark - text)) : NULL;
}

json_t *schema_setting(const char *kind, const char *name)
{
    return json_object_get(source_find(kind), name);
}
