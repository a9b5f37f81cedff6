/* status.longRunningOperationStates, in the form that upstream's controller resumes too. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *name, *group;
    const char *type; /* "PUT" or "DELETE". */
    json_t *token;    /* The operation's URLs. NULL if the entry cannot be decoded. */
} azure_future;

/* The entry for the object's own resource. Its `type` is NULL if there is none. */
azure_future azure_future_get(arena *memory, const object_meta *object);

/* Replaces that entry; without a token, removes it. */
void azure_future_set(object_meta *object, azure_future future);
