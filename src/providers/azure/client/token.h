/* Access tokens for Azure: one for each identity and audience, renewed before it ends. */
#pragma once
#include "cloud/token_cache.h"
#include "providers/azure/client/credentials.h"
#include "providers/azure/client/service.h"

/* Borrows `options`. A source is an azure_credentials record, and a token is a string. */
token_cache *azure_tokens_new(const azure_options *options);

/* The URL in a variable, or else `usual`, with no slash at the end. For g_free. */
char *azure_address(const azure_options *options, const char *variable, const char *usual);
