/* In front of a copy of a server's objects, in an embedded store. Only a controller knows which
 * Secrets it needs, so each is copied when it is first asked for, and none is ever listed. */
#pragma once
#include "store/store.h"

/* Borrows `copy`, and takes over `server`. */
store *secret_fetching_store_new(store *copy, store *server);
