/* One writer at a time for a state file. The kernel releases the lock when its holder dies. */
#pragma once
#include "base/error.h"

/* A descriptor that holds the lock until it is closed, or -1. ERROR_CONFLICT names the holder. */
int lock_take(const char *state_path, GError **error);

bool lock_is_held(const char *state_path);
