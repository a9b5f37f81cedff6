/* Kubernetes' garbage collector, for the cascades that the embedded store does not have. */
#pragma once
#include "io/loop.h"
#include "store/store.h"

typedef enum {
    CASCADE_BACKGROUND,
    CASCADE_FOREGROUND, /* The dependents are deleted at once, and the owner waits for them. */
    CASCADE_ORPHAN,     /* The dependents lose their reference to the owner, and stay. */
} cascade;

typedef struct garbage_collector garbage_collector;

/* Borrows its arguments. `objects` is an embedded store. */
garbage_collector *garbage_collector_new(loop *events, store *objects);
void garbage_collector_free(garbage_collector *self);

/* An object that is already being deleted keeps the policy that it has. */
void garbage_collector_delete(garbage_collector *self, const json_t *object, cascade policy);

/* A new array of an embedded store's objects of all kinds. */
json_t *list_every_object(store *objects);
