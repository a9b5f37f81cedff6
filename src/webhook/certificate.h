/* The webhooks' certificates. Each is self-signed and lasts a year. The API server trusts three at
 * a time: the last, the current and the next. So a replica can serve any of them while a rotation
 * spreads, and there is no long-lived key to guard. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

#define DEFAULT_ROTATION_PERIOD (90 * G_TIME_SPAN_DAY)
#define LONGEST_ROTATION_PERIOD (120 * G_TIME_SPAN_DAY)

/* PEM. */
typedef struct {
    char *certificate, *key;
} key_pair;

key_pair key_pair_issue(const char *host, instant now);
void key_pair_clear(key_pair *pair);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(key_pair, key_pair_clear)

typedef struct {
    key_pair current, next;
    char *last; /* A certificate, or NULL. */
} keyring;

/* What is missing or malformed in the Secret, which may be NULL, is left unset. */
keyring keyring_read(const json_t *secret);
void keyring_clear(keyring *ring);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(keyring, keyring_clear)

/* Replaces a ring that cannot serve `host` at `now`. Returns whether it did. */
bool keyring_repair(keyring *ring, const char *host, instant now);

/* These three need a ring that needs no repair. */
instant keyring_rotated_at(const keyring *ring);
instant keyring_expiry(const keyring *ring);
void keyring_rotate(keyring *ring, const char *host, instant now);

/* A new Secret that holds the ring. */
json_t *keyring_secret(const keyring *ring);

/* The value for a caBundle, for g_free. */
char *keyring_bundle(const keyring *ring);
