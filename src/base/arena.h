/* Memory that is released all at once. Allocation succeeds or ends the program. */
#pragma once
#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

typedef struct arena arena;

arena *arena_new(void);
void arena_free(arena *memory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(arena, arena_free)

/* Zeroed, and never NULL. */
void *arena_alloc(arena *memory, size_t count, size_t size) __attribute__((returns_nonnull));
#define arena_array(memory, type, count) ((type *)arena_alloc(memory, count, sizeof(type)))

/* Each of these takes over its argument, which may be NULL, and returns it. */
void *arena_own(arena *memory, void *pointer, GDestroyNotify release);
json_t *arena_tree(arena *memory, json_t *tree);
char *arena_text(arena *memory, char *text);

/* An empty array that lasts as long as the arena. It does not own its items. */
GPtrArray *arena_list(arena *memory);

/* Loops over a GPtrArray of `type *`. The array may be NULL, and is evaluated once. */
#define array_each(type, item, array)                                                           \
    for (array_cursor item##_at = {.items = (array)}; !item##_at.ended; item##_at.ended = true) \
        for (__typeof__(type) *(item); ((item) = array_cursor_next(&item##_at));)

typedef struct {
    const GPtrArray *items;
    guint index;
    bool ended;
} array_cursor;

static inline void *array_cursor_next(array_cursor *cursor)
{
    bool has_more = cursor->items != NULL && cursor->index < cursor->items->len;
    return has_more ? cursor->items->pdata[cursor->index++] : NULL;
}

/* The copy of NULL is NULL. */
char *arena_copy(arena *memory, const char *text);
char *arena_printf(arena *memory, const char *format, ...) G_GNUC_PRINTF(2, 3);
