#include "engine/multimap.h"

G_STATIC_ASSERT(sizeof(void *) >= sizeof(watch_key));

struct multimap {
    GHashTable *buckets;
};

static watch_key mix(watch_key hash, guint64 value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static watch_key mix_text(watch_key hash, const char *text)
{
    for (; text != NULL && *text != '\0'; text++)
        hash = mix(hash, (guchar)*text);
    return mix(hash, 0x100);
}

watch_key watch_key_of(const void *scope, gint64 number, const char *first, const char *second)
{
    return mix_text(mix_text(mix(mix(1, (guintptr)scope), (guint64)number), first), second);
}

static void *key_of(watch_key key)
{
    return GSIZE_TO_POINTER(key); // NOLINT(performance-no-int-to-ptr): never dereferenced.
}

multimap *multimap_new(void)
{
    multimap *map = g_new(multimap, 1);
    map->buckets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return map;
}

void multimap_free(multimap *map)
{
    g_hash_table_unref(map->buckets);
    g_free(map);
}

void multimap_add(multimap *map, watch_key key, void *item)
{
    bucket *list = g_hash_table_lookup(map->buckets, key_of(key));
    guint count = list != NULL ? list->count : 0;
    if (list == NULL || count == list->capacity) {
        guint capacity = MAX(count * 2, 2);
        g_hash_table_steal(map->buckets, key_of(key));
        list = g_realloc(list, sizeof *list + capacity * sizeof(void *));
        list->capacity = capacity;
        g_hash_table_insert(map->buckets, key_of(key), list);
    }
    list->items[count] = item;
    list->count = count + 1;
}

void multimap_remove(multimap *map, watch_key key, const void *item)
{
    bucket *list = g_hash_table_lookup(map->buckets, key_of(key));
    g_assert(list != NULL);
    guint at = 0;
    while (at < list->count && list->items[at] != item)
        at++;
    g_assert(at < list->count);
    list->items[at] = list->items[--list->count];
    if (list->count == 0)
        g_hash_table_remove(map->buckets, key_of(key));
}

const bucket *multimap_get(const multimap *map, watch_key key)
{
    static const bucket empty;
    const bucket *list = g_hash_table_lookup(map->buckets, key_of(key));
    return list != NULL ? list : &empty;
}
