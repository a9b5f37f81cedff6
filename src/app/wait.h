/* Waiting for a rollout that another process carries out. */
#pragma once
#include "app/connection.h"

/* Notes the group in `shown`. Sets `*is_busy` while there is more to wait for, and fails once the
 * group has failed. */
bool check_group(progress *shown, json_t *group, bool *is_busy, GError **error);

/* As is_interrupted, with a line in the error for what each group was waiting for. */
bool is_wait_interrupted(const progress *shown, GError **error);

/* Shows progress until the groups have converged, and the objects that the change's latest stage
 * ends are gone. `groups` is from manager_limits_of, and their limits are kept up meanwhile.
 * It ends early if the connection comes to hold the Lease, as nobody else is then at work. If
 * the writer of a state file ends, it fails with ERROR_UNCERTAIN. */
bool wait_for_change(connection *server, const change *made, GPtrArray *groups,
                     const reporter *output, GError **error);
