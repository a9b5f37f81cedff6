/* The checks that api/manifest.c runs on what it has read. */
#pragma once
#include "api/manifest.h"

/* Fills in the kind, trees and faults of `m`, whose version is set. Edits `tree`, and keeps it. */
void manifest_examine(manifest *m, json_t *tree, const manifest_options *options);

/* Adds the faults that only show across objects. */
void manifests_compare(manifest *const *all, size_t count, const manifest_options *options);
