#include "engine/packed.h"

#include <string.h>
#include <zstd.h>

#include "base/tree.h"

enum {
    DICTIONARY_BYTES = 8 * 1024,
    MISFITS_BEFORE_RELEARNING = 64,
};

struct packed {
    GBytes *dictionary;
    guint32 size, text_size;
    char bytes[];
};

void packer_clear(packer *self)
{
    g_clear_pointer(&self->dictionary, g_bytes_unref);
}

/* The dictionary is the latest samples, as objects look different at each stage of life. */
static void learn(packer *self, const char *text, size_t length)
{
    GByteArray *samples =
        self->dictionary != NULL ? g_bytes_unref_to_array(self->dictionary) : g_byte_array_new();
    g_byte_array_append(samples, (const guint8 *)text, (guint)length);
    size_t kept = MIN(samples->len, DICTIONARY_BYTES);
    self->dictionary = g_bytes_new(samples->data + samples->len - kept, kept);
    self->misfits = 0;
    g_byte_array_unref(samples);
}

packed *pack(packer *self, const json_t *tree)
{
    static ZSTD_CCtx *context;
    if (context == NULL)
        context = ZSTD_createCCtx();

    g_autofree char *text = tree_dump(tree);
    size_t length = strlen(text);
    if (self->dictionary == NULL || self->misfits >= MISFITS_BEFORE_RELEARNING)
        learn(self, text, length);

    gsize dictionary_size = 0;
    const void *dictionary = g_bytes_get_data(self->dictionary, &dictionary_size);
    size_t room = ZSTD_compressBound(length);
    g_autofree char *bytes = g_malloc(room);
    size_t size =
        ZSTD_compress_usingDict(context, bytes, room, text, length, dictionary, dictionary_size, 1);
    g_assert(!ZSTD_isError(size));
    self->misfits += size > 200 + length / 16;

    packed *result = g_malloc(sizeof *result + size);
    *result = (packed){g_bytes_ref(self->dictionary), (guint32)size, (guint32)length};
    memcpy(result->bytes, bytes, size);
    return result;
}

json_t *unpack(const packed *text)
{
    static ZSTD_DCtx *context;
    if (context == NULL)
        context = ZSTD_createDCtx();

    gsize dictionary_size = 0;
    const void *dictionary = g_bytes_get_data(text->dictionary, &dictionary_size);
    g_autofree char *plain = g_malloc(text->text_size);
    size_t length = ZSTD_decompress_usingDict(context, plain, text->text_size, text->bytes,
                                              text->size, dictionary, dictionary_size);
    g_assert(length == text->text_size);
    return tree_parse(plain, length, NULL);
}

void packed_free(packed *text)
{
    if (text != NULL)
        g_bytes_unref(text->dictionary);
    g_free(text);
}
