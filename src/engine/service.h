/* The outside world, as the engine reaches it: a cloud's client is a service. It owns credentials,
 * batching, paging and retries; the engine owns caching and order. */
#pragma once
#include "base/error.h"

typedef struct service service;

struct service {
    const char *name;

    /* Requests and results are JSON of the service's own design. A read is whole or it fails.
     * Reads that come due together arrive in one turn of the loop, so a timer with a short delay
     * can batch them. Take a reference to keep `request`. */
    void (*read)(service *self, json_t *request, completion done);
    void (*mutate)(service *self, json_t *request, completion done);

    /* Completes open work with ERROR_CANCELLED. The engine is freed first. */
    void (*free)(service *self);

    /* Shifts the times of its periodic reads, so that not all services are read at once. */
    GTimeSpan offset;
};
