#include "api/state_annotation.h"

#include <string.h>

json_t *state_annotation_read(arena *memory, const object_meta *meta, const char *annotation)
{
    const char *text = meta_annotation(meta, annotation);
    json_t *state = text != NULL ? arena_tree(memory, tree_parse(text, strlen(text), NULL)) : NULL;
    return json_is_object(state) ? state : NULL;
}

void state_annotation_write(object_meta *meta, const char *annotation, const json_t *state)
{
    g_autofree char *text = state != NULL ? tree_dump_sorted(state) : g_strdup("{}");
    meta_set_annotation(meta, annotation, text);
}
