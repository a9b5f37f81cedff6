/* What an object must still know after a restart, as a JSON object in one of its annotations. */
#pragma once
#include "api/meta.h"

/* NULL if it is absent or unreadable. */
json_t *state_annotation_read(arena *memory, const object_meta *meta, const char *annotation);

/* NULL is written as an empty object. */
void state_annotation_write(object_meta *meta, const char *annotation, const json_t *state);
