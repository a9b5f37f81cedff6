#include "base/arena.h"

#include "base/tree.h"

typedef struct {
    void *pointer;
    GDestroyNotify release;
} holding;

struct arena {
    GArray *holdings;
};

arena *arena_new(void)
{
    arena *memory = g_new(arena, 1);
    memory->holdings = g_array_sized_new(false, false, sizeof(holding), 32);
    return memory;
}

void arena_free(arena *memory)
{
    if (memory == NULL)
        return;
    for (guint i = memory->holdings->len; i-- > 0;) {
        holding held = g_array_index(memory->holdings, holding, i);
        held.release(held.pointer);
    }
    g_array_unref(memory->holdings);
    g_free(memory);
}

void *arena_own(arena *memory, void *pointer, GDestroyNotify release)
{
    if (pointer != NULL)
        g_array_append_vals(memory->holdings, &(holding){pointer, release}, 1);
    return pointer;
}

void *arena_alloc(arena *memory, size_t count, size_t size)
{
    return arena_own(memory, g_malloc0_n(MAX(count, 1), MAX(size, 1)), g_free);
}

GPtrArray *arena_list(arena *memory)
{
    return arena_own(memory, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

json_t *arena_tree(arena *memory, json_t *tree)
{
    return arena_own(memory, tree, tree_release);
}

char *arena_text(arena *memory, char *text)
{
    return arena_own(memory, text, g_free);
}

char *arena_copy(arena *memory, const char *text)
{
    return arena_text(memory, g_strdup(text));
}

char *arena_printf(arena *memory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_text(memory, text);
}
