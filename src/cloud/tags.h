/* Tags that drover shares with other writers. All maps are objects of strings, and may be NULL. */
#pragma once
#include "api/names.h"
#include "api/state_annotation.h"

/* The end of each refusal to take over a resource whose tags name another owner. Its arguments are
 * the kind and the name of the object that would adopt it. */
#define HOW_TO_ADOPT "annotate %s %s with " ANNOTATION_ADOPT ": \"true\""

/* A map of `base` with `overrides` on top. */
json_t *tags_merged(arena *memory, const json_t *base, const json_t *overrides);

typedef struct {
    json_t *set;    /* A map of what is missing or differs. */
    json_t *remove; /* A map of what was applied once, is no longer wanted, and is still there. */
} tag_changes;

/* What turns `actual` into `wanted`. Tags that are not in `last_applied` are never removed.
 * Keep `last_applied` in a state annotation, written only once the cloud shows it, or a crash would
 * lose a removal. */
tag_changes tags_compare(arena *memory, const json_t *actual, const json_t *wanted,
                         const json_t *last_applied);
bool tags_differ(tag_changes changes);
json_t *tags_changed(arena *memory, const json_t *actual, tag_changes changes);
