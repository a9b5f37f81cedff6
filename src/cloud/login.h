/* What the cloud clients share to get credentials. */
#pragma once
#include <glib.h>

#include "base/nonempty.h"

/* A variable of an environment from g_get_environ; NULL if it is unset or empty. */
static inline const char *login_variable(char **environment, const char *name)
{
    return nonempty_or(g_environ_getenv(environment, name), NULL);
}

/* Whether the variable is "true", in any case. */
static inline bool login_switch(char **environment, const char *name)
{
    return g_ascii_strcasecmp(nonempty_or(login_variable(environment, name), ""), "true") == 0;
}
