/* How the objects of one input relate: their names, references and selectors. These are noted as
 * flat text while each object is checked, so that a large input need not be kept as trees. */
#pragma once
#include "api/core/policy.h"
#include "api/manifest.h"

typedef struct links links;

links *links_new(arena *memory);

/* Makes `m` the current object. It must outlive `self`, as must each `path`. */
void links_begin(links *self, manifest *m);

/* Records that the current object refers to another in its namespace. */
void links_note_reference(links *self, const char *path, const api_kind *kind, const char *name);

/* Records that the current object's rollouts come after those of another group. */
void links_note_order(links *self, const char *path, const group_ref *earlier);

/* The object picks machines with the selector at `path`, and gives its own these labels, which
 * the selector must match. */
void links_note_selector(links *self, const char *path, const json_t *selector,
                         const json_t *labels);

/* Adds a fault of class `for_repeats` to an object that is given twice, refuses groups that come
 * after each other in a circle, and warns of overlapping selectors and of references that lead
 * nowhere. Fragments are normal, so a reference is only suspect when the input has other objects of
 * its kind, or the referring object's Cluster. */
void links_report(links *self, fault_class for_repeats);
