/* A simulated cloud, as cli/run/simulation.c starts it. */
#pragma once
#include "io/http.h"
#include "sim/world.h"

typedef struct {
    const char *name;
    const char *hosts[8]; /* Patterns, such as "*.amazonaws.com". */

    /* Loads what the world kept of it, and returns what the other functions get as `cloud`. */
    void *(*start)(world *shared);
    http_handler handle;
    void (*free)(void *cloud);

    /* Optional. Called with each cluster or control-plane object that the stand-in provider serves,
     * of any provider, to fill in what a real one would have built, such as subnets. It edits
     * `object` in place, and must change nothing the second time. */
    void (*furnish)(void *cloud, json_t *object);

    /* Whether a request is for this cloud, on a server that has one address for all. */
    bool (*serves)(const http_request *request);
} simulated_cloud;
