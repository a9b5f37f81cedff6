/* One writer at a time for a state file. The kernel releases the lock when its holder dies. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

typedef struct state_lock state_lock;

/* The state file must exist. ERROR_CONFLICT names the holder. */
state_lock *lock_take(const char *state_path, GError **error);

/* Close the database first: closing any descriptor of a file drops SQLite's own locks on it. */
void lock_release(state_lock *self);

bool lock_is_held(const char *state_path);

/* When it was last released, or taken by a process that then died; 0 if that is not known. */
instant lock_last_held(const char *state_path);

/* The path of a side file, for g_free. Each name of the state file leads to the same one. */
char *path_beside(const char *state_path, const char *suffix);

/* Locks on one byte of an open file. None of these waits, and the last sees only others' locks. */
bool byte_try_lock(int file, int byte);
void byte_unlock(int file, int byte);
bool byte_is_locked(int file, int byte);
