/* A plan in a file, to be carried out later. It holds digests in place of the manifests, so that it
 * has no Secret's value, and `apply` reads the manifests again. */
#pragma once
#include "app/plan/plan.h"

/* A new tree of all that must stay as it is for the plan to hold. */
json_t *saved_plan_new(const change *planned, const change_plan *plan);

/* Fails with ERROR_CONFLICT, and a line for each difference, unless the two agree. */
bool saved_plan_check(const json_t *saved, const json_t *present, GError **error);

/* The file's mode is 0600. */
bool saved_plan_write(const json_t *saved, const char *path, GError **error);
json_t *saved_plan_read(const char *path, GError **error);
