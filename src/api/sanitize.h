/* Likenesses of a real fleet's objects, edited in place so that a simulation can take them on. */
#pragma once
#include "api/kind.h"

/* As it was before any controller saw it, so that the simulated cloud builds it anew. */
void sanitize_forget_history(json_t *object);

/* Frees a provider's object from its real controller, which will not be there to finish it. */
void sanitize_release(json_t *object);

/* Sets aside the identity that a cluster object signs in with, or puts it back. Returns whether
 * there was one. */
bool sanitize_set_identity_aside(json_t *object, bool aside);

/* A new, empty object with a UID, to stand for one that cannot be read. */
json_t *placeholder_new(const api_kind *kind, const char *namespace, const char *name);

/* A copy is in the simulated world, and not where the real object has recorded. */
void sanitize_forget_place(json_t *object);
