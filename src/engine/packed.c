#include "engine/packed.h"

#include <string.h>
#include <zstd.h>

#include "base/tree.h"

enum {
    DICTIONARY_BYTES = 8 * 1024,
    MISFITS_BEFORE_RELEARNING = 64,
    END = 0x7f, /* Closes an object or an array, where the type of its next value would be. */
};

struct packed {
    GBytes *dictionary;
    guint32 size, flat_size;
    char bytes[];
};

/* Flattening. JSON text would take five times as long to write, and twice as long to read. */

static void put(GString *flat, const void *bytes, size_t size)
{
    g_string_append_len(flat, bytes, (gssize)size);
}

static void take(const char **flat, void *bytes, size_t size)
{
    memcpy(bytes, *flat, size);
    *flat += size;
}

/* A value is its type and then its contents. A member of an object is followed by its key. */
static void flatten(GString *flat, const json_t *tree)
{
    g_string_append_c(flat, (char)json_typeof(tree));
    if (json_is_string(tree)) {
        guint32 length = (guint32)json_string_length(tree);
        put(flat, &length, sizeof length);
        put(flat, json_string_value(tree), length);
    } else if (json_is_integer(tree)) {
        put(flat, &(json_int_t){json_integer_value(tree)}, sizeof(json_int_t));
    } else if (json_is_real(tree)) {
        put(flat, &(double){json_real_value(tree)}, sizeof(double));
    } else if (json_is_array(tree)) {
        tree_each(item, tree)
            flatten(flat, item);
        g_string_append_c(flat, END);
    } else if (json_is_object(tree)) {
        tree_each_member(key, value, tree) {
            flatten(flat, value);
            put(flat, key, strlen(key) + 1);
        }
        g_string_append_c(flat, END);
    }
}

/* Moves `flat` past one value. NULL at the end of an object or an array. */
static json_t *rebuild(const char **flat)
{
    json_t *tree = NULL;
    guint32 length = 0;
    json_int_t integer = 0;
    double real = 0;
    switch (*(*flat)++) {
    case JSON_STRING:
        take(flat, &length, sizeof length);
        *flat += length;
        return json_stringn_nocheck(*flat - length, length);
    case JSON_INTEGER:
        take(flat, &integer, sizeof integer);
        return json_integer(integer);
    case JSON_REAL:
        take(flat, &real, sizeof real);
        return json_real(real);
    case JSON_ARRAY:
        tree = json_array();
        for (json_t *item; (item = rebuild(flat)) != NULL;)
            json_array_append_new(tree, item);
        return tree;
    case JSON_OBJECT:
        tree = json_object();
        for (json_t *value; (value = rebuild(flat)) != NULL; *flat += strlen(*flat) + 1)
            json_object_set_new_nocheck(tree, *flat, value);
        return tree;
    case JSON_TRUE:
        return json_true();
    case JSON_FALSE:
        return json_false();
    case JSON_NULL:
        return json_null();
    default:
        return NULL;
    }
}

/* Compressing */

typedef struct {
    GBytes *dictionary;
    ZSTD_CDict *digested;
    guint misfits;
} packer;

/* One serves all clusters, as a thousand dictionaries would outweigh what they save. */
static packer *packer_of(const api_kind *kind)
{
    static GHashTable *by_kind;
    if (by_kind == NULL)
        by_kind = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(by_kind, kind))
        g_hash_table_insert(by_kind, (void *)kind, g_new0(packer, 1));
    return g_hash_table_lookup(by_kind, kind);
}

/* The dictionary is the latest samples, as objects look different at each stage of life. */
static void learn(packer *self, const GString *sample)
{
    GByteArray *samples =
        self->dictionary != NULL ? g_bytes_unref_to_array(self->dictionary) : g_byte_array_new();
    g_byte_array_append(samples, (const guint8 *)sample->str, (guint)sample->len);
    size_t kept = MIN(samples->len, DICTIONARY_BYTES);
    self->dictionary = g_bytes_new(samples->data + samples->len - kept, kept);
    ZSTD_freeCDict(self->digested);
    self->digested = ZSTD_createCDict(g_bytes_get_data(self->dictionary, NULL), kept, 1);
    self->misfits = 0;
    g_byte_array_unref(samples);
}

packed *pack(const api_kind *kind, const json_t *tree)
{
    static ZSTD_CCtx *context;
    if (context == NULL)
        context = ZSTD_createCCtx();

    g_autoptr(GString) flat = g_string_sized_new(DICTIONARY_BYTES / 2);
    flatten(flat, tree);
    packer *self = packer_of(kind);
    if (self->dictionary == NULL || self->misfits >= MISFITS_BEFORE_RELEARNING)
        learn(self, flat);

    size_t room = ZSTD_compressBound(flat->len);
    g_autofree char *bytes = g_malloc(room);
    size_t size =
        ZSTD_compress_usingCDict(context, bytes, room, flat->str, flat->len, self->digested);
    g_assert(!ZSTD_isError(size));
    self->misfits += size > 200 + flat->len / 16;

    packed *result = g_malloc(sizeof *result + size);
    *result = (packed){g_bytes_ref(self->dictionary), (guint32)size, (guint32)flat->len};
    memcpy(result->bytes, bytes, size);
    return result;
}

json_t *unpack(const packed *object)
{
    static ZSTD_DCtx *context;
    if (context == NULL)
        context = ZSTD_createDCtx();

    gsize dictionary_size = 0;
    const void *dictionary = g_bytes_get_data(object->dictionary, &dictionary_size);
    g_autofree char *flat = g_malloc(object->flat_size);
    size_t length = ZSTD_decompress_usingDict(context, flat, object->flat_size, object->bytes,
                                              object->size, dictionary, dictionary_size);
    g_assert(length == object->flat_size);
    return rebuild(&(const char *){flat});
}

void packed_free(packed *object)
{
    if (object != NULL)
        g_bytes_unref(object->dictionary);
    g_free(object);
}
