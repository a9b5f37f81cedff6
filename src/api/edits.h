/* How two versions of an object differ, and what that means for machines. */
#pragma once
#include "api/kind.h"

/* A new array of {path, old, new} for the spec, labels and annotations, in order of path. A side
 * that is absent is left out, and both are when they could be secret. */
json_t *edits_between(const json_t *before, const json_t *after);

/* The same for just the machine templates of two deployments or sets. */
json_t *template_edits_between(const json_t *before, const json_t *after);

/* For a deployment: whether an edit there replaces machines. For a pool, its infrastructure or its
 * bootstrap data, where the provider decides: whether it can. */
bool edit_may_replace(const api_kind *kind, const char *path);
