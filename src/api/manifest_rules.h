/* The checks that api/manifest.c runs on what it has read. */
#pragma once
#include "api/links.h"

/* Fills in the kind, trees and faults of `m`, whose version, namespace and name are set.
 * Edits `tree`, and may keep it. */
void manifest_examine(manifest *m, json_t *tree, const manifest_options *options, links *notes);

/* Keeps only the faults that stand in the way of `purpose`. */
void manifest_drop_irrelevant_faults(manifest *m, manifest_purpose purpose);

/* Gives the object a namespace if it needs one. `namespace` may be NULL. */
void manifest_fill_namespace(json_t *tree, const char *namespace);

/* Runs each kind's survey. */
void manifests_survey(const GPtrArray *manifests);

/* For tables of manifests by kind and namespace. */
guint manifest_group_hash(const void *m);
gboolean manifest_group_equal(const void *a, const void *b);
