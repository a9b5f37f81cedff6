/* A workload cluster's store that checks which cluster answered. An address can lead to another
 * cluster at any moment, so each read and each snapshot is held back until a later read of the
 * kube-system Namespace has shown the same UID. Writes need no check: they name a UID. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

/* When another cluster answers, `moved` is called, reads fail, and watches start again. */
store *identified_store_new(loop *events, store *target, bool owns_target,
                            void (*moved)(void *data), void *data);

/* The UID of the cluster that all results so far came from, or NULL before the first result. */
const char *identified_store_uid(const store *self);
