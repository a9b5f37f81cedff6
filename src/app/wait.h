/* Waiting for a rollout that somebody else's engine carries out. */
#pragma once
#include "app/connection.h"

/* Notes the group in `shown`. Sets `*is_busy` while there is more to wait for, and fails once it
 * has failed. */
bool check_group(progress *shown, json_t *group, bool *is_busy, GError **error);

/* Shows progress until the stage's groups have arrived, or its objects are gone. */
bool wait_for_change(connection *server, const change *made, int stage, const reporter *output,
                     GError **error);
