/* In-place edits that fit copies of a real fleet's objects for use in a simulation. */
#pragma once
#include "api/kind.h"

/* Removes what controllers have added, so that the simulated cloud builds the object anew. */
void sanitize_forget_history(json_t *object);

/* Removes the finalizers and unfinished conditions of a provider's object, as its real controller
 * does not run in the simulation. */
void sanitize_release(json_t *object);

/* Sets aside the identity that a cluster object signs in with, or puts it back. Returns whether
 * there was one. */
bool sanitize_set_identity_aside(json_t *object, bool aside);

/* A new, empty object with a UID, to stand for one that cannot be read. */
json_t *placeholder_new(const api_kind *kind, const char *namespace, const char *name);

/* Removes the recorded workload cluster, cloud account and state serial, none of which a simulation
 * would match. */
void sanitize_forget_place(json_t *object);
