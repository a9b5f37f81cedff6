/* Credentials that expire, by their source: fetched once for all who wait, shared, and renewed in
 * time. While a renewal fails, the old ones are used until they expire. */
#pragma once
#include "base/arena.h"
#include "base/error.h"
#include "io/loop.h"

typedef struct token_cache token_cache;
typedef struct token_entry token_entry;

/* Starts to get the credentials of `source`, and leads to one token_cache_fill. `memory` lasts
 * until the entry is next fetched or is freed, so whatever cancels the fetch can be left to it. */
typedef void (*token_fetcher)(void *data, token_entry *entry, json_t *source, arena *memory);

/* Credentials are renewed `margin` before they expire, or halfway through a shorter life. */
token_cache *token_cache_new(loop *events, GTimeSpan margin, token_fetcher fetch, void *data);

/* Callers that still wait are dropped with no completion. */
void token_cache_free(token_cache *self);

/* Completes with the credentials, at once if they are at hand. */
void token_cache_get(token_cache *self, json_t *source, completion done);

/* Ends a fetch with a `token` or an `error`. The fetch's memory may be gone when it returns. */
void token_cache_fill(token_entry *entry, json_t *token, GTimeSpan lifetime, const GError *error);

/* The credentials of `source` must not be used again. */
void token_cache_forget(token_cache *self, const json_t *source);

/* Has all credentials fetched anew when they are next wanted. */
void token_cache_renew_all(token_cache *self);
