#include "api/status_notes.h"

#include "api/names.h"
#include "api/state_annotation.h"

status_notes status_notes_read(arena *memory, const object_meta *meta)
{
    const json_t *stored = state_annotation_read(memory, meta, ANNOTATION_STATUS_NOTES);
    return (status_notes){.image = tree_string(stored, "image"),
                          .notes = tree_get(stored, "notes")};
}

void status_notes_write(object_meta *meta, status_notes notes)
{
    json_auto_t *stored = json_pack("{ss* sO*}", "image", notes.image, "notes",
                                    json_array_size(notes.notes) > 0 ? notes.notes : NULL);
    state_annotation_write(meta, ANNOTATION_STATUS_NOTES, stored);
}
