/* Field paths as people are shown them: "spec.taints[0].key", "metadata.labels[a.b/c]". Unlike the
 * dotted paths of base/tree.h, they reach into lists and may hold what users wrote. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

void path_append_key(GString *path, const char *key);

/* Whether `path` is `parent` or lies below it. */
bool path_is_within(const char *path, const char *parent);

/* Consumes the first step of `path`, which is not empty, and returns its key or index, for g_free.
 */
char *path_take_step(const char **path);

/* What one step, or a whole path, leads to; or NULL. Borrowed. */
json_t *path_child(const json_t *container, const char *step);
json_t *path_get(const json_t *root, const char *path);
