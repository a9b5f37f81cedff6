#include "api/kubernetes/secret.h"

#include <string.h>

#include "base/tree.h"

const char *secret_get(arena *memory, const json_t *secret, const char *key, size_t *length)
{
    const char *encoded = json_string_value(json_object_get(tree_get(secret, "data"), key));
    if (encoded == NULL)
        return NULL;
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &size);
    if (length != NULL)
        *length = size;
    return arena_text(memory, g_string_free(g_string_new_len((char *)bytes, (gssize)size), false));
}

void secret_set(json_t *secret, const char *key, const char *text)
{
    json_t *data = tree_ensure_object(secret, "data");
    if (text == NULL) {
        json_object_del(data, key);
        return;
    }
    g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
    json_object_set_new(data, key, json_string(encoded));
}
