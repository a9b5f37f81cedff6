/* What the cloud clients share to get credentials. */
#pragma once
#include "base/error.h"

/* A variable of an environment from g_get_environ; NULL if it is unset or empty. */
const char *login_variable(char **environment, const char *name);

/* Completes and removes each of an array of completions. They may add more, which stay. */
void login_answer_all(GArray *waiting, json_t *result, const GError *error);
