/* Lets a command that reads one object after another name its reads beforehand, so that they
 * overlap. A read that was named is sent once, and always has the same reply. Other reads pass. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

/* Borrows `server`. The store takes no writes and no watches. */
store *prefetching_store_new(loop *events, store *server);

/* For a get or a list, with no selector. */
void store_prefetch(store *prefetching, const store_request *request);
