/* The one error domain. Codes are the classes that drive decisions; the message says the rest. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#define DROVER_ERROR (drover_error_quark())
GQuark drover_error_quark(void);

typedef enum {
    ERROR_FAILED,       /* None of the below; the request had no effect. */
    ERROR_INVALID,      /* Bad input: repeating it will not help. */
    ERROR_LIMIT,        /* Input past a stated limit. */
    ERROR_NOT_FOUND,    /* The object is absent. Never used for a missing kind. */
    ERROR_NO_SUCH_KIND, /* The kind is not served, so nothing is known of its objects. */
    ERROR_EXISTS,
    ERROR_CONFLICT, /* A precondition did not hold. */
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_THROTTLED, /* Also an eviction that a disruption budget refuses. */
    ERROR_UNCERTAIN, /* A timeout, a broken connection or a 5xx: a write may have happened. */
    ERROR_CANCELLED, /* Whoever was doing the work has been freed. */
} error_code;

/* Sets `error`, if it is wanted, and returns false. */
bool fail(GError **error, error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* The same, for a function that returns a pointer. */
#define fail_null(error, code, ...) (fail(error, code, __VA_ARGS__), NULL)

#define error_new(code, ...) g_error_new(DROVER_ERROR, code, __VA_ARGS__)

static inline GError *error_copy(const GError *error)
{
    return error != NULL ? g_error_copy(error) : NULL;
}

/* False for NULL. */
bool error_is(const GError *error, error_code code);

/* Ends asynchronous work. It is called exactly once, and never from inside the call that started
 * the work. Both arguments are borrowed; `result` may be NULL on success and set on failure. */
typedef struct {
    void (*call)(void *data, json_t *result, const GError *error);
    void *data;
} completion;

/* A completion that ignores the outcome. */
#define UNHEEDED ((completion){0})

static inline void complete(completion done, json_t *result, const GError *error)
{
    if (done.call != NULL)
        done.call(done.data, result, error);
}
