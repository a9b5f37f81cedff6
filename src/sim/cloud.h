/* A provider's simulated cloud, and the set of all of them. */
#pragma once
#include "io/http.h"
#include "sim/world.h"

typedef struct simulated_cloud {
    const char *name;
    const char *hosts[8]; /* Patterns, such as "*.example.com". */

    /* Loads what the world kept of it, and returns what the other functions get as `cloud`. */
    void *(*start)(world *shared);
    http_handler handle;
    void (*free)(void *cloud);

    /* Optional. Called with each cluster or control-plane object that the fake provider serves,
     * of any provider, to fill in what a real one would have built, such as subnets. It edits
     * `object` in place, and must change nothing the second time. */
    void (*populate)(void *cloud, json_t *object);

    /* Whether a request is for this cloud, on a server that has one address for all. */
    bool (*serves)(const http_request *request);

    /* Whether the API server of a managed cluster in this cloud would accept a bearer token. */
    bool (*authenticates)(void *cloud, const char *token);
} simulated_cloud;

typedef struct cloud_set cloud_set;

/* Starts each provider's simulator. */
cloud_set *cloud_set_new(world *shared);
void cloud_set_free(cloud_set *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cloud_set, cloud_set_free)

/* What that cloud's `start` returned. */
void *cloud_set_state(const cloud_set *self, const simulated_cloud *cloud);

/* Gives each cloud its hosts on a simulated network. */
void cloud_set_route(cloud_set *self, http_client *network);

/* An http_handler for a server that has one address for all clouds. At /simulator/token-review it
 * is also an API server's authentication webhook, which takes the clouds' tokens for the user
 * "drover-simulator". */
void cloud_set_handle(void *self, const http_request *request, http_response *response);

void cloud_set_populate(cloud_set *self, json_t *object);
