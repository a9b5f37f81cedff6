/* Labels and annotations that an object gets from its parent. The child remembers which those are,
 * so that a key the parent drops goes, while other writers' keys stay. */
#pragma once
#include "api/meta.h"

/* Either map may be NULL. */
void meta_inherit(object_meta *child, const json_t *labels, const json_t *annotations);

/* Whether meta_inherit would change nothing. */
bool meta_has_inherited(const object_meta *child, const json_t *labels, const json_t *annotations);

/* Replaces managedFields in an object's `metadata` with the little that meta_inherit needs of it:
 * the keys that upstream's controllers handed down. */
void metadata_condense(json_t *metadata);

/* Whether managedFields, as JSON text, names one of upstream's controllers that hand keys down. */
bool managed_fields_hand_down(const char *text, size_t length);
