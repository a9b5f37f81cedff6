/* Does the work of the admission webhook in this process, in front of an API server that calls
 * none. Writes get their defaults and are checked. So is what is read: see api/admitted.h. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

/* Takes over `server`. */
store *admitting_store_new(loop *events, store *server);

/* Gets and lists return objects that have faults. These are they, by title, as they are stored. */
const json_t *admitting_store_faulty(const store *self);

/* A watch never reports an object that has a fault. From the first such object on, watches report
 * nothing and writes fail. This is the reason, or NULL. */
const GError *admitting_store_failure(const store *self);

/* Fails, naming the object and how to mend it, if `stored` has a fault. */
bool check_stored_object(const json_t *stored, GError **error);
