/* What the commands that change a fleet share: reading the files, asking, and reporting. */
#pragma once
#include "app/apply.h"
#include "cli/command.h"

/* Reports on standard output and standard error. */
extern const reporter console;

/* The namespace for manifests that name none, for g_free; NULL with an error. */
char *default_namespace(GError **error);

/* Reads and checks `paths`, and prints their faults. `namespace` is for objects that name none. */
change *change_from_files(const GPtrArray *paths, step_type type, const char *namespace,
                          GError **error);

/* As the flags set them. */
apply_options flags_apply_options(void);

/* A plan that is uncertain matches every gate. */
bool plan_matches_fail_on(const change_plan *plan);

/* A saved plan carries the flags that chose its objects, and loading it sets them again. */
bool save_plan(const change *wanted, const change_plan *plan, const char *path, GError **error);
bool load_plan(const char *path, GError **error);

/* Applies the change as the flags say: shows the plan, and asks unless --yes or --plan. */
exit_status apply_with_flags(change *wanted, GError **error);
