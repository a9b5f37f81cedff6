#include "api/memo.h"

#include <string.h>

json_t *memo_read(arena *memory, const object_meta *meta, const char *annotation)
{
    const char *text = meta_annotation(meta, annotation);
    json_t *memo = text != NULL ? arena_tree(memory, tree_parse(text, strlen(text), NULL)) : NULL;
    return json_is_object(memo) ? memo : NULL;
}

void memo_write(object_meta *meta, const char *annotation, const json_t *memo)
{
    g_autofree char *text = memo != NULL ? tree_dump_sorted(memo) : g_strdup("{}");
    meta_set_annotation(meta, annotation, text);
}
