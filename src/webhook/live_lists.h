/* Lists that admission rules ask for, read live, as a replica that does not lead has no cache. */
#pragma once
#include "api/kind.h"
#include "store/kube/client.h"

typedef struct live_lists live_lists;

/* `answered` is called whenever a list has arrived. */
live_lists *live_lists_new(kube_client *client, timer_callback answered, void *data);
void live_lists_free(live_lists *self);

/* False while the list is being read for that review. Then `*items` is a new array, or NULL if the
 * read has failed. A `name` narrows the list to that object. */
bool live_lists_get(live_lists *self, const char *review_uid, const api_kind *kind,
                    const char *namespace, const char *name, json_t **items);
