/* From a change to its end, on the store that the options name. */
#pragma once
#include "cli/command.h"
#include "cli/run/change.h"

/* Rehearses it, shows the plan and asks unless --yes, makes it, and waits for the machines. */
exit_status carry_out(change *wanted, GError **error);

/* Only the plan, as a new tree. */
json_t *foresee(change *wanted, GError **error);

/* The namespace for manifests that name none, for g_free; NULL with an error. */
char *default_namespace(GError **error);
