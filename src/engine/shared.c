#include "engine/shared.h"

static GHashTable *pool;

static guint hash_shared(const void *held)
{
    return ((const shared_tree *)held)->hash;
}

static gboolean same_shared(const void *a, const void *b)
{
    const shared_tree *first = a, *second = b;
    return first->type == second->type && tree_equal(first->tree, second->tree);
}

shared_tree *shared_hold(const json_t *tree, const record_type *type)
{
    if (tree == NULL)
        return NULL;
    if (pool == NULL)
        pool = g_hash_table_new(hash_shared, same_shared);

    shared_tree wanted = {.tree = (json_t *)tree, .type = type, .hash = tree_hash(tree)};
    shared_tree *held = g_hash_table_lookup(pool, &wanted);
    if (held == NULL) {
        held = g_memdup2(&wanted, sizeof wanted);
        held->tree = json_incref((json_t *)tree);
        if (type != NULL) {
            held->record = g_malloc0(type->size);
            record_read(type, held->tree, held->record);
        }
        g_hash_table_add(pool, held);
    }
    held->holders++;
    return held;
}

void shared_release(shared_tree *held)
{
    if (held == NULL || --held->holders > 0)
        return;
    g_hash_table_remove(pool, held);
    json_decref(held->tree);
    g_free(held->record);
    g_free(held);
}

const char *shared_text(const char *text)
{
    return text != NULL ? g_ref_string_new_intern(text) : NULL;
}

void shared_text_release(const char *held)
{
    if (held != NULL)
        g_ref_string_release((char *)held);
}
