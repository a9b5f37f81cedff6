/* Lists of pointers under hashed keys: the cache's indexes, and who waits for what. */
#pragma once
#include <glib.h>

/* A 64-bit hash of what is meant. Pointers go into it, so nothing may depend on its order. */
typedef guint64 topic;

/* Either string may be NULL. */
topic topic_of(const void *scope, gint64 facet, const char *first, const char *second);

typedef struct {
    guint count, capacity;
    void *items[];
} bucket;

typedef struct multimap multimap;

multimap *multimap_new(void);
void multimap_free(multimap *map);

void multimap_add(multimap *map, topic key, void *item);
void multimap_remove(multimap *map, topic key, const void *item);

/* Never NULL. Good until that key is next added to or removed from. */
const bucket *multimap_get(const multimap *map, topic key);
