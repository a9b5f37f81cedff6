/* One exchange with a cloud, repeated with jittered back-off while that is safe and may help. */
#pragma once
#include "io/http.h"
#include "io/loop.h"

typedef struct retry retry;

typedef struct {
    loop *events;
    http_client *http;

    /* Whether a reply is a success. ERROR_THROTTLED is always tried again, as the request had no
     * effect; ERROR_UNCERTAIN only if it is idempotent; no other error is. */
    bool (*accept)(const http_response *response, GError **error);
    bool idempotent;
    int attempts; /* 0 means 4. */
} retry_policy;

/* Copies both arguments. `done` is called later, once, and the retry is gone by then. It gets the
 * last response, if there was one, also beside an error. A Retry-After of more than half a minute
 * is not waited for: the caller gets that reply, and decides what to hold back. */
retry *retry_send(const retry_policy *policy, const http_request *request, http_callback done,
                  void *data);

/* Cancels `*running` if it is set, with no callback, and clears it. */
void retry_cancel(retry **running);

/* What the Retry-After header asks for, up to an hour; 0 without one. `response` may be NULL. */
GTimeSpan retry_after(const http_response *response);
