/* JSON and XML from the network: what is refused, and what is left unparsed. */
#include "base/message.h"

#include <string.h>

#include "api/object_text.h"
#include "base/tree.h"
#include "base/xml.h"
#include "store/kube/watch_stream.h"

#define FIELDS(manager) \
    "'managedFields':[{'manager':'" manager "','fieldsV1':{'k:{\\'a\\':\\']\\'}':{}}}]"
#define OBJECT(fields) "{'metadata':{" fields ",'name':'a'}}"
#define EMPTIED OBJECT("'managedFields':[]")

/* Written with ' for ". Without `want`, nothing is cut. */
static const struct cut_case {
    const char *name;
    int wrappers;
    const char *text, *want;
} cuts[] = {
    {"/objects/reply", 0, OBJECT(FIELDS("kubelet")), EMPTIED},
    {"/objects/each-item-of-a-list", 1,
     "{'items':[" OBJECT(FIELDS("a")) "," OBJECT(FIELDS("b")) "]}",
     "{'items':[" EMPTIED "," EMPTIED "]}"},
    {"/objects/brackets-in-strings", 0, "{'a':'{\\\\','metadata':{" FIELDS("}") "}}",
     "{'a':'{\\\\','metadata':{'managedFields':[]}}"},
    {"/objects/what-upstream-handed-down-stays", 0, OBJECT(FIELDS("capi-machineset"))},
    {"/objects/an-embedded-object-stays", 0, "{'spec':{'template':" OBJECT(FIELDS("a")) "}}"},
    {"/objects/a-quoted-object-stays", 0, OBJECT("'note':'{\\'managedFields\\':[1]}'")},
    {"/objects/a-longer-key-stays", 0, OBJECT("'a\\'managedFields':[1]")},
};

static json_t *parse(const char *quoted, int wrappers)
{
    g_autofree char *text = g_strdelimit(g_strdup(quoted), "'", '"');
    return wrappers < 0 ? tree_parse(text, strlen(text), NULL)
                        : objects_parse(text, strlen(text), wrappers, NULL);
}

static void test_cut(const void *row)
{
    const struct cut_case *c = row;
    json_auto_t *got = parse(c->text, c->wrappers);
    json_auto_t *want = parse(c->want != NULL ? c->want : c->text, -1);
    g_assert_true(json_equal(got, want));

    for (size_t length = 0; length < strlen(c->text); length++) {
        g_autofree char *start = g_strndup(c->text, length);
        g_assert_null(parse(start, c->wrappers));
    }
}

/* jansson is the judge. */
static void test_agrees_with_jansson(void)
{
    static const char *const texts[] = {
        "{\"a\":[1,-2.5e3,true,false,null,{}],\"\":{\"a\":1,\"a\":[]}}",
        " 7 ",
        "9223372036854775807",
        "\"\\u00e9\\ud83d\\ude00\\/\\n\\b\\f\\u001f\\u007f\\\"\\u0000 \xc3\xa9\"",
        "",
        " ",
        "{",
        "[1,]",
        "{} {}",
        "{\"a\"}",
        "01",
        "1e999",
        "-9223372036854775808",
        "\"\xff\"",
        "\"\xc0\x80\"",
        "\"\\udc00\"",
        "{\"\xff\":[1]}",
        "{\"a\\u0000\":1}",
        "\"\n\"",
        "/**/1",
        "nul",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        json_auto_t *got = tree_parse(texts[i], strlen(texts[i]), &error);
        json_auto_t *want = json_loads(texts[i], JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        g_autofree char *written = tree_dump(got);
        g_autofree char *wanted = json_dumps(want, JSON_COMPACT | JSON_ENCODE_ANY);
        g_assert_cmpstr(written, ==, wanted);
        if (!tree_equal(got, want) || (got == NULL) != error_is(error, ERROR_INVALID))
            g_test_fail_printf("they disagree on %s", texts[i]);
    }
    json_auto_t *large = tree_parse("10000000000000000000", 20, NULL);
    g_assert_cmpfloat(json_real_value(large), ==, 1e19);
}

static GString *repeated(const char *start, const char *piece, int count)
{
    GString *text = g_string_new(start);
    for (int i = 0; i < count; i++)
        g_string_append(text, piece);
    return text;
}

static void test_deep_tree_is_written_whole(void)
{
    g_autofree char *opening = g_strnfill(500, '['), *closing = g_strnfill(500, ']');
    g_autofree char *text = g_strconcat(opening, "1,2", closing, NULL);
    json_auto_t *tree = tree_parse(text, strlen(text), NULL);
    g_autofree char *written = tree_dump(tree);
    g_assert_cmpstr(written, ==, text);
}

static void test_json_limits(void)
{
    g_autoptr(GString) wide = repeated("[", "0,", MESSAGE_VALUE_LIMIT);
    g_autoptr(GString) deep = repeated("", "[", JSON_PARSER_MAX_DEPTH + 1);
    const GString *texts[] = {wide, deep};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(message_parse(texts[i]->str, texts[i]->len, &error));
        g_assert_error(error, DROVER_ERROR, ERROR_LIMIT);
    }
}

static void test_xml_element_limit(void)
{
    g_autoptr(GString) text = repeated("<a>", "<b/>", MESSAGE_VALUE_LIMIT);
    g_autoptr(GError) error = NULL;
    g_assert_null(xml_parse(text->str, text->len, (const char *const[]){NULL}, &error));
    g_assert_error(error, DROVER_ERROR, ERROR_LIMIT);
}

static void test_watch_event_limit(void)
{
    g_autofree char *piece = g_strnfill(WATCH_EVENT_LIMIT, ' ');
    g_autoptr(GError) error = NULL;
    watch_stream stream = {0};
    g_assert_true(watch_stream_feed(&stream, piece, WATCH_EVENT_LIMIT, NULL));
    g_assert_false(watch_stream_feed(&stream, piece, 1, &error));
    g_assert_error(error, DROVER_ERROR, ERROR_LIMIT);
    watch_stream_reset(&stream);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cuts); i++)
        g_test_add_data_func(cuts[i].name, &cuts[i], test_cut);
    g_test_add_func("/json/agrees-with-jansson", test_agrees_with_jansson);
    g_test_add_func("/json/deep-tree", test_deep_tree_is_written_whole);
    g_test_add_func("/limits/json", test_json_limits);
    g_test_add_func("/limits/xml-elements", test_xml_element_limit);
    g_test_add_func("/limits/watch-event", test_watch_event_limit);
    return g_test_run();
}
