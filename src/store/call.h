/* Waiting for asynchronous work, for commands. Never from a callback of the loop. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

/* Start from {.events = loop}, hand awaited_completion to the work, then call awaited_result. */
typedef struct {
    loop *events;
    bool finished;
    json_t *result;
    GError *error;
} awaited;

completion awaited_completion(awaited *self);

/* Runs the loop until the work ends. A new reference, JSON null if there is no result, or NULL
 * after a failure. */
json_t *awaited_result(awaited *self, GError **error);

/* Runs the loop for that long. */
void await_time(loop *events, GTimeSpan duration);

/* As awaited_result, for one request. Do not edit the result. */
json_t *store_call(loop *events, store *objects, const store_request *request, GError **error);

/* A new array of a kind's objects, of which a kind that is not served has none; or NULL. */
json_t *store_list(loop *events, store *objects, const api_kind *kind, const char *namespace,
                   GError **error);
