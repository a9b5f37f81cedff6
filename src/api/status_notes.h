/* What a provider's object has `drover status` say beside its conditions. None of it is a fault. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *image; /* What its machines run. */
    json_t *notes;     /* An array of phrases. */
} status_notes;

/* All zero if the object has none. */
status_notes status_notes_read(arena *memory, const object_meta *meta);
void status_notes_write(object_meta *meta, status_notes notes);
