/* Bearer tokens for an API server, from a cloud's client. */
#pragma once
#include "base/error.h"

/* `fetch` completes later with the status of an ExecCredential: a token and its
 * expirationTimestamp. `provider` outlives whoever asks it. */
typedef struct {
    void (*fetch)(void *provider, json_t *request, completion done);
    void *provider;
    json_t *request;
} token_source;
