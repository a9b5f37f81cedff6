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

static void test_huge_integer(void)
{
    json_auto_t *list = parse("{'items':[{'size':10000000000000000000},{'size':3}]}", 1);
    const json_t *items = tree_get(list, "items");
    g_assert_cmpfloat(json_real_value(tree_get(json_array_get(items, 0), "size")), ==, 1e19);
    g_assert_cmpint(tree_int(json_array_get(items, 1), "size", 0), ==, 3);
}

static GString *repeated(const char *start, const char *piece, int count)
{
    GString *text = g_string_new(start);
    for (int i = 0; i < count; i++)
        g_string_append(text, piece);
    return text;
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
    piece[0] = '{';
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
    g_test_add_func("/objects/an-integer-beyond-64-bits", test_huge_integer);
    g_test_add_func("/limits/json", test_json_limits);
    g_test_add_func("/limits/xml-elements", test_xml_element_limit);
    g_test_add_func("/limits/watch-event", test_watch_event_limit);
    return g_test_run();
}
