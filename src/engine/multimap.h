/* Lists of pointers under hashed keys: the cache's indexes, and who waits for what. */
#pragma once
#include <glib.h>

/* A 64-bit hash that names something to index or to subscribe to. Pointers go into it, so nothing
 * may depend on its order. */
typedef guint64 watch_key;

/* Either string may be NULL. */
watch_key watch_key_of(const void *scope, gint64 number, const char *first, const char *second);

typedef struct {
    guint count, capacity;
    void *items[];
} bucket;

typedef struct multimap multimap;

multimap *multimap_new(void);
void multimap_free(multimap *map);

void multimap_add(multimap *map, watch_key key, void *item);
void multimap_remove(multimap *map, watch_key key, const void *item);

/* Never NULL. Good until that key is next added to or removed from. */
const bucket *multimap_get(const multimap *map, watch_key key);
