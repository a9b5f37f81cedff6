/* Status conditions, in the current form and in the older one with a severity. */
#pragma once
#include "api/meta.h"

typedef enum {
    CONDITION_ABSENT,
    CONDITION_UNKNOWN,
    CONDITION_FALSE,
    CONDITION_TRUE,
} condition_status;

static inline condition_status condition_status_of(bool value)
{
    return value ? CONDITION_TRUE : CONDITION_FALSE;
}

/* "True", "False" or "Unknown". */
const char *condition_status_text(condition_status value);
condition_status condition_status_parse(const char *text);

typedef enum {
    CONDITIONS,            /* status.conditions, in the current form. */
    CONDITIONS_DEPRECATED, /* What a v1beta2 object keeps for v1beta1 clients. */
    CONDITIONS_OLD_FORM,   /* status.conditions of the providers' kinds. */
} condition_list;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order of its initialisers.
typedef struct {
    const char *type;
    condition_status status;
    const char *reason;   /* NULL: the type when true, "Not<type>" when false. */
    const char *message;  /* May be NULL. */
    const char *severity; /* Older form only, when false; NULL means "Info". */
    instant since;        /* When `status` last changed. Filled when reading. */
    bool restarts;        /* When writing: `since` becomes now, even if the status stays. */
} condition;

/* `status` is CONDITION_ABSENT when there is none. */
condition condition_get(const object_meta *meta, condition_list list, const char *type);

/* The status of a condition in status.conditions, in either form. */
condition_status condition_get_status(const object_meta *meta, const char *type);

/* Leaves other conditions alone, and the transition time unless the status changes.
 * CONDITION_ABSENT removes it. */
void condition_set(object_meta *meta, condition_list list, condition wanted, instant now);
