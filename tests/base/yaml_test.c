#include "base/yaml.h"

#include <string.h>

#include "base/substitute.h"
#include "base/tree.h"

static const struct reading {
    const char *name, *text;
    const char *want; /* Compact JSON, or part of the error after a "!". */
} readings[] = {
    {"booleans", "[y, No, on, OFF, true, oN]", "[true,false,true,false,true,\"oN\"]"},
    {"nulls", "{a: ~, b: , c: null, d: ''}", "{\"a\":null,\"b\":null,\"c\":null,\"d\":\"\"}"},
    {"integers", "[0755, 0o17, 0x1F, 089, 1_000, 1e3, -0b11, +7, 2.0]",
     "[493,15,31,89,1000,1000,-3,7,2]"},
    {"fractions", "[1.50, .5]", "[1.5,0.5]"},
    {"still-strings", "[1.30.0, 2030-01-02, 1:30, 25%, -, 1e999, 0x]",
     "[\"1.30.0\",\"2030-01-02\",\"1:30\",\"25%\",\"-\",\"1e999\",\"0x\"]"},
    {"tags", "[!!str 1, !!int '2', !!binary aGk=]", "[\"1\",2,\"hi\"]"},
    {"keys-are-resolved", "{on: 1, 0x10: 2, 'no': 3}", "{\"true\":1,\"16\":2,\"no\":3}"},
    {"merge", "[&a {p: 1, q: 1}, {<<: *a, q: 2}]", "[{\"p\":1,\"q\":1},{\"p\":1,\"q\":2}]"},
    {"merge-overrides-what-is-above", "{p: 1, <<: {p: 2}}", "{\"p\":2}"},
    {"first-merged-wins", "<<: [{p: 1}, {p: 2}]", "{\"p\":1}"},
    {"leading-empty-documents", "---\n# none\n--- # still none\r\na: 1\r\n", "{\"a\":1}"},
    {"json-escapes", "{\"a\":\t\"\\ud83d\\ude00\", \"b\": 1.0}", "{\"a\":\"\U0001F600\",\"b\":1}"},
    {"duplicate", "a: 1\nb: 2\na: 3", "!line 3, column 1: duplicate key \"a\""},
    {"duplicate-in-json", "{\"a\": 1,\n\"a\": 2}", "!line 2, column 1: duplicate key"},
    {"duplicate-after-merge", "{<<: {p: 1}, p: 2, p: 3}", "!duplicate key"},
    {"tab", "a:\n\tb: 1", "!line 2, column 1: this line is indented with a tab"},
    {"fence", "```yaml\na: 1\n```", "!line 1, column 1: this line is a Markdown fence"},
    {"carriage-returns", "a: 1\r---\rb: 2\r",
     "!line 2, column 1: another document must start with ---, and lines must end in LF"},
    {"no-break-space", "a:\u00a01\nb: 2", "!line 1 has a no-break space"},
    {"text-after-separator", "--- a: 1", "!only a comment may follow"},
    {"unrendered-template", "a: {{ .Values.a }}", "!not yet rendered"},
    {"alias-to-itself", "&a [*a]", "!no anchor"},
    {"nul", "a: \"b\\0c\"", "!NUL"},
    {"infinity", "a: .inf", "!quote it"},
    {"latin-1", "a: 1\nb: caf\xe9 au lait", "!line 2"},
};

static void test_reading(const void *row)
{
    const struct reading *c = row;
    g_autoptr(GError) error = NULL;
    json_auto_t *tree = yaml_parse(c->text, strlen(c->text), &error);
    if (*c->want == '!') {
        g_assert_nonnull(error);
        if (strstr(error->message, c->want + 1) == NULL)
            g_assert_cmpstr(error->message, ==, c->want + 1);
        return;
    }
    g_assert_no_error(error);
    g_autofree char *got = tree_dump(tree);
    g_assert_cmpstr(got, ==, c->want);

    g_autofree char *written = yaml_dump(tree);
    json_auto_t *again = yaml_parse(written, strlen(written), NULL);
    g_assert_true(json_equal(again, tree));
}

static void test_dump_keeps_strings_strings(void)
{
    json_auto_t *tree = json_pack("{s[ssssssssss] s{}}", "on", "yes", "1.30", "", "<<", " a\n",
                                  "a\n\n", "---", "a: b", "\033[2J", ".nan", "<<");
    g_autofree char *written = yaml_dump(tree);
    json_auto_t *again = yaml_parse(written, strlen(written), NULL);
    g_assert_true(json_equal(again, tree));
    g_assert_null(strchr(written, '\033'));
}

static void test_positions(void)
{
    const char *text = "bad: [\n---\nspec:\n  list:\n  - a.b/c: 1\n  - key: 2\n";
    yaml_stream stream = yaml_stream_of(text, strlen(text));
    yaml_document document;
    text_position at;
    g_assert_null(yaml_stream_next(&stream, &document, &at, NULL));
    json_auto_t *tree = yaml_stream_next(&stream, &document, &at, NULL);
    g_assert_nonnull(tree_get(tree, "spec.list"));

    json_auto_t *outline = yaml_outline(&document);
    at = yaml_locate(outline, "spec.list[0][a.b/c]");
    g_assert_true(at.line == 5 && at.column == 5);
    g_assert_cmpint(yaml_locate(outline, "spec.list[1].key").line, ==, 6);
    g_assert_cmpint(yaml_locate(outline, "spec.absent.deeper").line, ==, 3);
}

static char *variables[] = {"V=ab-ab", "K=v1.33.5",     "URL=https://a/b",
                            "EMPTY=",  "LINES=1\n2\n3", NULL};

static const struct reading fillings[] = {
    {"plain", "${V} ${ V }", "ab-ab ab-ab"},
    {"defaults", "${U:=a} ${U=b} ${EMPTY:-c} ${V:=d} ${U:=\"\"}", "a b c ab-ab \"\""},
    {"nested", "${U:=${V}-x} ${V:=${U}}", "ab-ab-x ab-ab"},
    {"empty-is-set", "[${EMPTY}]", "[]"},
    {"left-alone", "$V $(date) {{ a }} 5$", "$V $(date) {{ a }} 5$"},
    {"escaped", "$${U} $$", "${U} $"},
    {"case", "${V^^} ${V^} ${V,,}", "AB-AB Ab-ab ab-ab"},
    {"replace", "${V/ab/x} ${V//ab/x} ${V/-}", "x-ab x-x abab"},
    {"parts", "${V#ab} ${V%ab} ${V:3} ${V:1:2} ${#V}", "-ab ab- ab b- 5"},
    {"shortest-match", "${K%.*} ${K#*.} ${URL#*/} ${K#*} ${K%.?}", "v1.33 33.5 /a/b v1.33.5 v1.33"},
    {"longest-match", "${K%%.*} ${K##*.} ${URL##*/} ${K##[a-z]}", "v1 5 b 1.33.5"},
    {"no-match", "${K%-*} ${K##*-} ${K#[} ${K%}", "v1.33.5 v1.33.5 v1.33.5 v1.33.5"},
    {"anchored", "${V/#ab/x} ${V/%ab/x} ${V/#b/x} ${K/#v/} ${V/%/!}",
     "x-ab ab-x ab-ab 1.33.5 ab-ab!"},
    {"unset", "a\n ${U} ${U}",
     "!2:2 ${U} is not set, and has no default; to leave it as it is, write $${U} or use "
     "--no-substitution"},
    {"unclosed", "${V:=a\n}", "!1:1 a malformed placeholder on line 1; write $${ for a literal ${"},
};

static void test_filling(const void *row)
{
    const struct reading *c = row;
    g_auto(substitution) result = substitute(c->text, strlen(c->text), variables, 0, NULL);
    g_assert_cmpuint(result.faults->len, ==, *c->want == '!');
    if (*c->want != '!') {
        g_assert_cmpstr(result.text->str, ==, c->want);
        return;
    }
    placeholder_fault found = g_array_index(result.faults, placeholder_fault, 0);
    g_autofree char *got =
        g_strdup_printf("!%d:%d %s", found.position.line, found.position.column, found.message);
    g_assert_cmpstr(got, ==, c->want);
}

static void test_lines_survive_filling(void)
{
    const char *text = "a\n${LINES}\nb\n${LINES}\nc";
    g_auto(substitution) result = substitute(text, strlen(text), variables, 0, NULL);
    const int want[] = {1, 2, 2, 2, 3, 4, 4, 4, 5};
    for (int line = 1; line <= (int)G_N_ELEMENTS(want); line++)
        g_assert_cmpint(substitution_source_line(&result, line), ==, want[line - 1]);
}

static void add_rows(const char *group, const struct reading *rows, size_t count,
                     GTestDataFunc test)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name = g_strconcat(group, rows[i].name, NULL);
        g_test_add_data_func(name, &rows[i], test);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_rows("/yaml/read/", readings, G_N_ELEMENTS(readings), test_reading);
    add_rows("/substitute/", fillings, G_N_ELEMENTS(fillings), test_filling);
    g_test_add_func("/yaml/dump-keeps-strings-strings", test_dump_keeps_strings_strings);
    g_test_add_func("/yaml/positions", test_positions);
    g_test_add_func("/substitute/lines-survive", test_lines_survive_filling);
    return g_test_run();
}
