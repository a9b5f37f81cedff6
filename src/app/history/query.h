/* Reading the history. */
#pragma once
#include "app/connection.h"

/* An entry must match all that is set. The namespace is the connection's. */
typedef struct {
    const api_kind *kind;
    const char *name; /* Without a kind, it may also be a Machine's, a Node's or an instance's. */
    instant since, until;
    const char *type, *user, *reason;
    size_t limit; /* The latest so many; 0 for all. */
} history_query;

typedef struct {
    GPtrArray *entries; /* Of json_t, oldest first. */
    bool has_earlier;   /* More match than the limit lets through. */
    int damaged;        /* Pages and entries that could not be read. */
} history_result;

/* A machine that has ended has no entry "leaving": its end has that entry's reason and time. */
bool history_read(arena *memory, connection *source, const history_query *query,
                  history_result *result, GError **error);
