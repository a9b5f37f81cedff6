#include "cloud/login.h"

#include "base/nonempty.h"

const char *login_variable(char **environment, const char *name)
{
    return nonempty_or(g_environ_getenv(environment, name), NULL);
}

void login_answer_all(GArray *waiting, json_t *result, const GError *error)
{
    gsize count = 0;
    g_autofree completion *due = g_array_steal(waiting, &count);
    for (gsize i = 0; i < count; i++)
        complete(due[i], result, error);
}
