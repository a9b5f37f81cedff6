/* Maintenance windows, such as "Mon-Fri 22:00-04:00 Europe/Berlin; Sat,Sun 00:00-24:00". The days
 * are those on which a window opens, and default to all; the time zone defaults to UTC. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

typedef struct {
    bool open;
    instant until; /* When to look again. */
} window_state;

/* False, with ERROR_INVALID, if `text` is malformed. */
bool window_at(const char *text, instant now, window_state *state, GError **error);
