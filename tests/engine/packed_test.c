#include "engine/packed.h"

#include "base/tree.h"

static json_t *random_tree(GRand *dice, int depth)
{
    static const char texts[] = "\0\x7f\x01True\u00e9";
    switch (g_rand_int_range(dice, 0, depth > 0 ? 8 : 5)) {
    case 0:
        return json_stringn_nocheck(texts, (size_t)g_rand_int_range(dice, 0, sizeof texts));
    case 1:
        return json_integer(G_MININT64 / g_rand_int_range(dice, 1, G_MAXINT32));
    case 2:
        return json_real(g_rand_double(dice));
    case 3:
        return json_boolean(g_rand_boolean(dice));
    case 4:
        return json_null();
    default:
        break;
    }
    json_t *tree = g_rand_boolean(dice) ? json_array() : json_object();
    for (int i = g_rand_int_range(dice, 0, 6); i > 0; i--) {
        const char *key = (const char *[]){"", "\x7f", "a", "spec", "a.b"}[i - 1];
        if (json_is_array(tree))
            json_array_append_new(tree, random_tree(dice, depth - 1));
        else
            json_object_set_new(tree, key, random_tree(dice, depth - 1));
    }
    return tree;
}

/* They are too unlike for one dictionary, so the early ones outlast several. */
static void test_round_trip(void)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func((GDestroyNotify)packed_free);
    json_auto_t *trees = json_array();
    for (int i = 0; i < 1000; i++) {
        json_t *tree = json_pack("[ooo]", random_tree(dice, 7), random_tree(dice, 7), json_null());
        g_ptr_array_add(all, pack(kind_of("test.example", "Widget"), tree));
        json_array_append_new(trees, tree);
    }
    for (guint i = 0; i < all->len; i++) {
        json_auto_t *again = unpack(all->pdata[i]);
        g_assert_true(tree_equal(again, json_array_get(trees, i)));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/packed/any-tree-comes-back-equal", test_round_trip);
    return g_test_run();
}
