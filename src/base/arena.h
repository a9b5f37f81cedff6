/* Memory that is released all at once. Allocation succeeds or ends the program. */
#pragma once
#include <glib.h>
#include <jansson.h>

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

/* NULL for NULL. */
char *arena_copy(arena *memory, const char *text);
char *arena_printf(arena *memory, const char *format, ...) G_GNUC_PRINTF(2, 3);
