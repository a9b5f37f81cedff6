/* JSON merge patches (RFC 7386): null removes a key, and arrays are replaced whole. */
#pragma once
#include <jansson.h>
#include <stdbool.h>

/* The patch that turns the object `from` into the object `to`, or NULL when they are equal. It
 * shares values with `to`. */
json_t *patch_between(const json_t *from, const json_t *to);

/* Edits the object `target` in place. It comes to share values with `patch`. */
void patch_apply(json_t *target, const json_t *patch);

/* Whether `patch` replaces or removes an array of `target`, and so could undo another's edit. */
bool patch_touches_list(const json_t *target, const json_t *patch);
