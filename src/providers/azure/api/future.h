/* status.longRunningOperationStates, in the form that upstream's controller resumes too. */
#pragma once
#include "api/meta.h"

typedef struct {
    const char *service, *name, *group;
    const char *type; /* "PUT" or "DELETE". */
    json_t *token;    /* The operation's URLs. NULL if the entry cannot be decoded. */
} azure_future;

#define FUTURE_OF_SET "scalesets"
#define FUTURE_OF_INSTANCE "scalesetvms"
#define FUTURE_OF_AGENT_POOL "agentpools"

/* The object's entry for that service. Its `type` is NULL if there is none. */
azure_future azure_future_get(arena *memory, const object_meta *object, const char *service);

/* Replaces the entry for the future's service; without a token, removes it. */
void azure_future_set(object_meta *object, azure_future future);
