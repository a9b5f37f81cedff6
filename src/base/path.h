/* Field paths as people are shown them: "spec.taints[0].key", "metadata.labels[a.b/c]". Unlike the
 * dotted paths of base/tree.h, they reach into lists and may hold what users wrote. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

void path_append_key(GString *path, const char *key);

/* Where a walk of a tree is. It lives on the stack, and becomes text only when it has to. */
typedef struct tree_place {
    const struct tree_place *parent; /* NULL at the root. */
    const char *key;                 /* NULL for an item of a list. */
    size_t index;
    bool is_dotted; /* `key` is any number of steps, as in base/tree.h. */
} tree_place;

/* For g_free. */
char *place_path(const tree_place *at);

/* Whether `path` is `parent` or lies below it. */
bool path_is_within(const char *path, const char *parent);

/* Consumes the first step of a `path` that has one. Returns its key or index, for g_free. */
char *path_take_step(const char **path);

/* What one step, or a whole path, leads to; or NULL. Borrowed. */
json_t *path_child(const json_t *container, const char *step);
json_t *path_get(const json_t *root, const char *path);
