/* Text as people write and save it. */
#pragma once
#include "base/error.h"

enum {
    TEXT_FILE_LIMIT = 128 << 20 /* Bytes. */
};

/* A file's text as UTF-8 without a byte-order mark, for g_free; "-" is standard input. UTF-16 is
 * known by its mark. The error names the file. */
char *text_read(const char *path, size_t *length, GError **error);

/* Finds the word that `typed` is most likely a slip for: offer each candidate, then read `best`,
 * which stays NULL if none is close. Start from {.typed = word}. */
typedef struct {
    const char *typed;
    const char *best;
    size_t distance;
} suggestion;

void suggestion_offer(suggestion *nearest, const char *candidate);
