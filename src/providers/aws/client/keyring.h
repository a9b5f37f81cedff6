/* Fetches signing keys from their sources (see key_source.h). */
#pragma once
#include "cloud/token_cache.h"
#include "providers/aws/client/link.h"

typedef struct {
    loop *events;
    aws_link *link;
    char **environment;
    token_cache *cache;
} keyring;

/* A token_fetcher for a keyring, which gives keys for aws_link_call. `access` is {region, source},
 * and roles are assumed in that region. */
void keyring_fetch(void *ring, token_entry *entry, json_t *access, arena *memory);
