/* Signing keys: fetched (see key_source.h), shared, and renewed before they expire. */
#pragma once
#include "providers/aws/client/link.h"

typedef struct keyring keyring;

/* Borrows all three. */
keyring *keyring_new(loop *events, aws_link *link, char **environment);

/* Free the link first, which ends the fetches under way. */
void keyring_free(keyring *self);

/* Completes with keys for aws_link_call, at once if they are at hand. Roles are assumed in
 * `region`. */
void keyring_get(keyring *self, json_t *source, const char *region, completion done);

/* AWS has refused some keys: fetch all of them anew when they are next wanted. */
void keyring_distrust(keyring *self);
