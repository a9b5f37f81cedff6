#include "base/recycle.h"

#include <glib.h>
#include <jansson.h>
#include <malloc.h>

#ifdef __SANITIZE_ADDRESS__
#define IS_SANITIZED 1
#else
#define IS_SANITIZED 0
#endif

/* The blocks on shelf n have room for SMALLEST + n * STEP bytes, which are glibc's own sizes. */
enum {
    SMALLEST = 24,
    STEP = 16,
    SHELVES = 8,
    BLOCKS_ON_A_SHELF = 1024,
};

static struct {
    size_t count;
    void *blocks[BLOCKS_ON_A_SHELF];
} shelves[SHELVES];

static void *take(size_t size)
{
    size_t n = (MAX(size, SMALLEST) - SMALLEST + STEP - 1) / STEP;
    if (n < SHELVES && shelves[n].count > 0)
        return shelves[n].blocks[--shelves[n].count];
    return g_malloc(SMALLEST + n * STEP);
}

static void put_back(void *block)
{
    size_t n = (malloc_usable_size(block) - SMALLEST) / STEP;
    if (n < SHELVES && shelves[n].count < BLOCKS_ON_A_SHELF)
        shelves[n].blocks[shelves[n].count++] = block;
    else
        g_free(block);
}

void recycle_tree_blocks(void)
{
    if (IS_SANITIZED) /* The sanitizer has to see each free. */
        return;
    json_set_alloc_funcs(take, put_back);
    mallopt(M_MXFAST, 0); /* Otherwise each large allocation first sweeps the fast bins. */
}
