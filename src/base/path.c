#include "base/path.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_KEY_SHOWN = 320 /* The longest valid label key is a little shorter. */
};

void path_append_key(GString *path, const char *key)
{
    bool is_plain = *key != '\0' && strpbrk(key, ".[/ ") == NULL;
    if (!is_plain || path->len > 0)
        g_string_append_c(path, is_plain ? '.' : '[');
    g_string_append_len(path, key, (gssize)strnlen(key, LONGEST_KEY_SHOWN));
    if (!is_plain)
        g_string_append_c(path, ']');
}

static GString *spell(const tree_place *at)
{
    if (at->parent == NULL)
        return g_string_new(NULL);
    GString *path = spell(at->parent);
    if (at->key == NULL)
        g_string_append_printf(path, "[%zu]", at->index);
    else if (!at->is_dotted)
        path_append_key(path, at->key);
    else if (*at->key != '\0')
        g_string_append(g_string_append(path, path->len > 0 ? "." : ""), at->key);
    return path;
}

char *place_path(const tree_place *at)
{
    return g_string_free(spell(at), false);
}

bool path_is_within(const char *path, const char *parent)
{
    size_t length = strlen(parent);
    return length == 0 ||
           (strncmp(path, parent, length) == 0 && strchr(".[", path[length]) != NULL);
}

char *path_take_step(const char **path)
{
    bool is_bracketed = **path == '[';
    const char *start = *path + (is_bracketed || **path == '.');
    size_t length = strcspn(start, is_bracketed ? "]" : ".[");
    *path = start + length + (start[length] == ']');
    return g_strndup(start, length);
}

json_t *path_child(const json_t *container, const char *step)
{
    if (json_is_array(container) && g_ascii_isdigit(*step))
        return json_array_get(container, strtoul(step, NULL, 10));
    return json_object_get(container, step);
}

json_t *path_get(const json_t *root, const char *path)
{
    while (root != NULL && *path != '\0') {
        g_autofree char *step = path_take_step(&path);
        root = path_child(root, step);
    }
    return (json_t *)root;
}
