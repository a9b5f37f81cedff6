/* How two versions of an object differ, and what that means for machines. */
#pragma once
#include "api/kind.h"

typedef struct {
    const char *path;
    json_t *old, *value; /* NULL for a side that is absent, and for both if they could be secret. */
    const char *object;  /* Optional: the title of the edited object. */
} field_edit;

/* An array of field_edit in `memory`, for the spec, labels and annotations, in order of path. */
GPtrArray *edits_between(arena *memory, const json_t *before, const json_t *after);

/* The same for just the machine templates of two deployments or sets. */
GPtrArray *template_edits_between(arena *memory, const json_t *before, const json_t *after);

/* For a MachineDeployment: whether an edit at `path` replaces machines. For a pool, its
 * infrastructure or its bootstrap data, the provider decides, so: whether it might. */
bool edit_may_replace(const api_kind *kind, const char *path);

/* For a group or a pool's infrastructure: whether an edit there reaches machines in place. */
bool edit_updates_machines(const api_kind *kind, const char *path);
