/* A controller's state that must survive a restart, kept as a JSON object in an annotation. */
#pragma once
#include "api/meta.h"

/* NULL if it is absent or unreadable. */
json_t *state_annotation_read(arena *memory, const object_meta *meta, const char *annotation);

/* NULL is written as an empty object. */
void state_annotation_write(object_meta *meta, const char *annotation, const json_t *state);
