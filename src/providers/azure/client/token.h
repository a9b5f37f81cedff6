/* Access tokens for Azure Resource Manager: one for each identity, renewed before it ends. */
#pragma once
#include "providers/azure/client/credentials.h"
#include "providers/azure/client/service.h"

typedef struct azure_tokens azure_tokens;

/* Borrows `options`. */
azure_tokens *azure_tokens_new(const azure_options *options);

/* Those who still wait are dropped with no completion. */
void azure_tokens_free(azure_tokens *self);

/* Completes with the token as a string. Callers with equal credentials share one login. */
void azure_tokens_get(azure_tokens *self, const azure_credentials *credentials, completion done);

/* After Azure has refused the token. */
void azure_tokens_forget(azure_tokens *self, const azure_credentials *credentials);

/* The URL in a variable, or else `usual`, with no slash at the end. For g_free. */
char *azure_address(const azure_options *options, const char *variable, const char *usual);
