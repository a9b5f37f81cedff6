/* The values of a Secret's tree. */
#pragma once
#include "base/arena.h"

/* The decoded value, with a NUL after it; NULL if the Secret or the key is absent. `length` may be
 * NULL. */
const char *secret_get(arena *memory, const json_t *secret, const char *key, size_t *length);

/* NULL removes the key. */
void secret_set(json_t *secret, const char *key, const char *text);
