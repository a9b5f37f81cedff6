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

/* A plan that is uncertain matches every gate, and one with unread workloads matches "blocked". */
bool plan_matches_fail_on(const change_plan *plan);

/* As plan_passes_preflight, but the error does not repeat what the printed plan has said. */
bool check_printed_preflight(const change_plan *plan, GError **error);

/* A saved plan carries the flags that chose its objects, and loading it sets them again. */
bool save_plan(const change *wanted, const change_plan *plan, const char *path, GError **error);
bool load_plan(const char *path, GError **error);

/* Commands that name their objects */

extern const GOptionEntry secret_options[]; /* -f, only for the values of Secrets */

/* Whether the word has the form KIND/NAME; and the one object that such a word names. */
bool is_kind_and_name(const char *typed);
const object_meta *find_as_typed(arena *memory, connection *source, const char *typed,
                                 GError **error);

/* Has `build` read the store and add the steps, and applies them if there are any. */
typedef bool (*change_builder)(change *wanted, connection *source, char **arguments,
                               GError **error);
exit_status apply_by_name(change_builder build, char **arguments, GError **error);

/* Applies the change as the flags say: shows the plan, and asks unless --yes or --plan. */
exit_status apply_with_flags(change *wanted, GError **error);
