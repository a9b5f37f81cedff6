/* Drafts and merge patches: an edit must reach no tree but the one that it was made to. */
#include <string.h>

#include "base/patch.h"
#include "base/tree.h"
#include "base/yaml.h"

static json_t *parse(const char *yaml)
{
    return yaml != NULL ? yaml_parse(yaml, strlen(yaml), NULL) : NULL;
}

static void assert_same(const json_t *got, const json_t *wanted)
{
    g_autofree char *got_text = got != NULL ? tree_dump_sorted(got) : NULL;
    g_autofree char *wanted_text = wanted != NULL ? tree_dump_sorted(wanted) : NULL;
    g_assert_cmpstr(got_text, ==, wanted_text);
}

static void assert_is(const json_t *got, const char *yaml)
{
    json_auto_t *wanted = parse(yaml);
    assert_same(got, wanted);
}

static const struct patch_case {
    const char *name, *from, *to, *patch;
    bool touches_list;
} patch_cases[] = {
    {"/patch/equal-trees-need-none", "{a: {b: [1]}}", "{a: {b: [1]}}", NULL},
    {"/patch/only-the-difference", "{a: {b: 1, c: 2}}", "{a: {b: 1, c: 3}}", "{a: {c: 3}}"},
    {"/patch/null-removes", "{a: 1, b: {c: 2}}", "{a: 1}", "{b: null}"},
    {"/patch/a-scalar-becomes-an-object", "{a: 1}", "{a: {b: 2}}", "{a: {b: 2}}"},
    {"/patch/a-list-is-replaced-whole", "{a: [1, 2]}", "{a: [1, 3]}", "{a: [1, 3]}", true},
    {"/patch/a-list-is-removed", "{a: {b: [1]}}", "{a: {}}", "{a: {b: null}}", true},
    {"/patch/labels-go-one-by-one", "{labels: {x: a}}", "{}", "{labels: {x: null}}"},
};

static void test_patch(const void *row)
{
    const struct patch_case *c = row;
    json_auto_t *from = parse(c->from), *to = parse(c->to), *patch = patch_between(from, to);
    assert_is(patch, c->patch);
    g_assert_cmpint(patch_touches_list(from, patch), ==, c->touches_list);
}

static void test_unshare_copies_only_the_path(void)
{
    static const char original[] = "{a: {b: {c: 1}, beside: {d: 2}}, list: [{e: 3}, {f: 4}]}";
    json_auto_t *tree = parse(original), *draft = tree_draft(tree);
    json_t *inner = tree_unshare(draft, "a.b");
    json_object_set_new(inner, "c", json_integer(5));
    json_object_clear(tree_unshare_item(tree_unshare(draft, "list"), 0));

    assert_is(tree, original);
    assert_is(draft, "{a: {b: {c: 5}, beside: {d: 2}}, list: [{}, {f: 4}]}");
    g_assert_true(tree_get(draft, "a.beside") == tree_get(tree, "a.beside"));
    g_assert_true(tree_unshare(draft, "a.b") == inner);
    g_assert_null(tree_unshare(draft, "a.absent.c"));
}

static void test_removal_prunes_empty_parents(void)
{
    json_auto_t *tree = parse("{a: {b: {c: 1}}, d: {}}");
    tree_set(tree, "d.absent", NULL);
    tree_set(tree, "a.b.c", NULL);
    assert_is(tree, "{d: {}}");
}

static void edit_at_random(GRand *dice, json_t *tree)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (int depth = g_rand_int_range(dice, 1, 4); depth > 0; depth--)
        g_string_append_printf(path, "%c%s", g_rand_int_range(dice, 'a', 'd'),
                               depth > 1 ? "." : "");
    int number = g_rand_int_range(dice, 0, 3);
    switch (g_rand_int_range(dice, 0, 4)) {
    case 0:
        tree_set(tree, path->str, NULL);
        break;
    case 1:
        json_array_append_new(tree_ensure_array(tree, path->str), json_integer(number));
        break;
    case 2:
        tree_ensure_object(tree, path->str);
        break;
    default:
        tree_set(tree, path->str, json_integer(number));
    }
}

/* A deep copy, which shares nothing, is the model of what each draft must hold. */
static void test_random_edits(void)
{
    for (guint32 seed = 0; seed < 500; seed++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
        json_auto_t *tree = json_object();
        for (int i = 0; i < 12; i++)
            edit_at_random(dice, tree);
        json_auto_t *before = json_deep_copy(tree), *model = json_deep_copy(tree);
        json_auto_t *draft = tree_draft(tree);
        g_autoptr(GRand) same_dice = g_rand_copy(dice);
        for (int i = 0; i < 4; i++) {
            edit_at_random(dice, draft);
            edit_at_random(same_dice, model);
        }
        assert_same(draft, model);

        json_auto_t *patch = patch_between(tree, draft), *patched = tree_draft(tree);
        g_assert_cmpint(patch == NULL, ==, tree_equal(tree, draft));
        patch_apply(patched, patch);
        assert_same(patched, model);
        g_assert_cmpuint(tree_hash(patched), ==, tree_hash(model));

        edit_at_random(dice, patched);
        assert_same(draft, model);
        assert_same(tree, before);
    }
}

static void test_strings_are_sorted_and_joined(void)
{
    json_auto_t *zones = parse("[b, a, b]"), *sorted = tree_sorted_strings(zones);
    assert_is(sorted, "[a, b]");
    g_autofree char *text = tree_join(zones, ", "), *nothing = tree_join(NULL, ", ");
    g_assert_cmpstr(text, ==, "b, a, b");
    g_assert_cmpstr(nothing, ==, "");
}

static void test_reader(void)
{
    static const char *const paths[] = {"",      "a",     "a.a",   "a.b",  "b.a",
                                        "a.b.a", "a.b.c", "a.c.a", "c.c.c"};
    for (guint32 seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
        json_auto_t *tree = json_object();
        for (int i = 0; i < 12; i++)
            edit_at_random(dice, tree);
        tree_reader reader = {.root = tree};
        for (int i = 0; i < 30; i++) {
            const char *path = paths[g_rand_int_range(dice, 0, G_N_ELEMENTS(paths))];
            g_assert_true(tree_read(&reader, path) == tree_get(tree, path));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(patch_cases); i++)
        g_test_add_data_func(patch_cases[i].name, &patch_cases[i], test_patch);
    g_test_add_func("/draft/unshare-copies-only-the-path", test_unshare_copies_only_the_path);
    g_test_add_func("/draft/removal-prunes-empty-parents", test_removal_prunes_empty_parents);
    g_test_add_func("/draft/random-edits-and-their-patches", test_random_edits);
    g_test_add_func("/strings/sorted-and-joined", test_strings_are_sorted_and_joined);
    g_test_add_func("/reader/finds-what-get-finds", test_reader);
    return g_test_run();
}
