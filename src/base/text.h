/* Text as people write and save it. */
#pragma once
#include "base/error.h"

enum {
    TEXT_FILE_LIMIT = 128 << 20 /* Bytes. */
};

/* A file's text as UTF-8 without a byte-order mark, for g_free; "-" is standard input. UTF-16 is
 * known by its mark. The error names the file. */
char *text_read(const char *path, size_t *length, GError **error);

/* In the alphabet for URLs, with no padding. For g_free. */
char *text_base64url(const void *bytes, size_t length);

/* "s" unless `count` is 1. */
static inline const char *plural_ending(gint64 count)
{
    return count == 1 ? "" : "s";
}
