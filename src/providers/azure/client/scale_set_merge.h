/* Merges drover's model of a scale set with what other writers have put on the set.
 *
 * A part is something that a set may or may not have: an extension, a data disk, an interface, an
 * identity, an SSH key or a feature. The pool records the names of its own parts, and only those
 * are ever taken away. */
#pragma once
#include "providers/azure/client/scale_set_model.h"

/* An object whose keys name the parts of a model or of a set's resource. */
json_t *scale_set_parts(arena *memory, const json_t *body);

/* Completes the record of release 0.1.0, which lists only extensions: that release took all the
 * other parts of a set for its own. */
void scale_set_upgrade_parts(arena *memory, json_t *own_parts, const json_t *resource);

/* Turns `model` into the body of a PUT. `resource` is NULL for a set that does not exist yet. */
void scale_set_merge(arena *memory, json_t *model, const json_t *resource, const json_t *own_parts);

/* For an imported set, after scale_set_merge: adds every setting that the set has and the model
 * lacks. Where no field of a spec decides a setting, the set's value replaces drover's. */
void scale_set_keep_settings(json_t *model, const json_t *resource);
