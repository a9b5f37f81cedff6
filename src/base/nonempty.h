/* For settings, where an empty string means unset. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

static inline bool is_nonempty(const char *text)
{
    return text != NULL && *text != '\0';
}

static inline const char *nonempty_or(const char *text, const char *fallback)
{
    return is_nonempty(text) ? text : fallback;
}
