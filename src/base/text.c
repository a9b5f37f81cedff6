#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool read_all(FILE *file, GString *bytes, GError **error)
{
    char block[1 << 16];
    while (!feof(file) && !ferror(file)) {
        g_string_append_len(bytes, block, (gssize)fread(block, 1, sizeof block, file));
        if (bytes->len > TEXT_FILE_LIMIT)
            return fail(error, ERROR_LIMIT, "larger than the limit of %d MiB for a file",
                        TEXT_FILE_LIMIT >> 20);
    }
    return !ferror(file) || fail(error, ERROR_FAILED, "%s", g_strerror(errno));
}

static bool read_path(const char *path, GString *bytes, GError **error)
{
    if (g_str_equal(path, "-"))
        return read_all(stdin, bytes, error);
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return fail(error, errno == ENOENT ? ERROR_NOT_FOUND : ERROR_FAILED, "%s",
                    g_strerror(errno));
    bool read = read_all(file, bytes, error);
    (void)fclose(file);
    return read;
}

char *text_read(const char *path, size_t *length, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    if (!read_path(path, bytes, error)) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff")) {
        char *text =
            g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, length, error);
        g_prefix_error(error, "%s: as UTF-16: ", path);
        return text;
    }
    if (g_str_has_prefix(bytes->str, "\xef\xbb\xbf"))
        g_string_erase(bytes, 0, 3);
    *length = bytes->len;
    return g_string_free(g_steal_pointer(&bytes), false);
}

char *text_base64url(const void *bytes, size_t length)
{
    char *text = g_strdelimit(g_strdelimit(g_base64_encode(bytes, length), "+", '-'), "/", '_');
    *strchrnul(text, '=') = '\0';
    return text;
}
