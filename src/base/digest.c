#include "base/digest.h"

#include <string.h>

hex_digest digest_of_bytes(const void *bytes, size_t length)
{
    hex_digest digest;
    g_autofree char *hex = g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes, length);
    g_strlcpy(digest.text, hex, sizeof digest.text);
    return digest;
}

hex_digest digest_of_text(const char *text)
{
    return digest_of_bytes(text, strlen(text));
}

hex_digest digest_of_tree(const json_t *tree)
{
    g_autofree char *text = tree_dump_sorted(tree);
    return digest_of_text(text != NULL ? text : "");
}

hex_digest digest_as_uuid(hex_digest digest)
{
    hex_digest uuid;
    const char *hex = digest.text;
    g_snprintf(uuid.text, sizeof uuid.text, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12,
               hex + 16, hex + 20);
    return uuid;
}

guint32 digest_fnv(const char *const *texts)
{
    guint32 hash = 2166136261U;
    for (; *texts != NULL; texts++) {
        for (const char *at = *texts; *at != '\0'; at++)
            hash = (hash ^ (guchar)*at) * 16777619U;
    }
    return hash;
}
