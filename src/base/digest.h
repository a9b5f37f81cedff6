/* Digests, as values that need no freeing. */
#pragma once
#include "base/tree.h"

/* SHA-256 in lower-case hex. */
typedef struct {
    char text[65];
} hex_digest;

hex_digest digest_of_bytes(const void *bytes, size_t length);
hex_digest digest_of_text(const char *text);

/* Equal for equal trees, whatever the order of their keys. `tree` may be NULL. */
hex_digest digest_of_tree(const json_t *tree);

/* Its first 32 digits, in the form of a UUID. */
hex_digest digest_as_uuid(hex_digest digest);

/* 32-bit FNV-1a of the texts, joined. They end in NULL. */
guint32 digest_fnv(const char *const *texts);
