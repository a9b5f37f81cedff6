#include "providers/aws/sim/protocol.h"

#include <string.h>

#include "base/tree.h"

#define REQUEST_ID "00000000-0000-4000-8000-000000000000"

enum {
    DEEPEST_NAME = 12,
    LONGEST_LIST = 1000,
};

const char *protocol_content_type(aws_protocol protocol)
{
    if (protocol == PROTOCOL_REST)
        return "application/json";
    return protocol == PROTOCOL_JSON ? "application/x-amz-json-1.1" : "text/xml";
}

static bool is_index(const char *step, guint64 *index)
{
    return g_ascii_string_to_unsigned(step, 10, 1, LONGEST_LIST, index, NULL);
}

/* Takes over `fresh`, and returns what is then at `step`; NULL if `parent` cannot hold it. */
static json_t *child_of(json_t *parent, const char *step, json_t *fresh)
{
    json_auto_t *offered = fresh;
    guint64 index = 0;
    if (json_is_array(parent) && is_index(step, &index)) {
        while (json_array_size(parent) < index)
            json_array_append_new(parent, json_null());
        if (json_is_null(json_array_get(parent, index - 1)))
            json_array_set(parent, index - 1, offered);
        return json_array_get(parent, index - 1);
    }
    if (json_object_get(parent, step) == NULL)
        json_object_set(parent, step, offered);
    return json_object_get(parent, step);
}

static bool add_param(json_t *params, const char *name, const char *value)
{
    g_auto(GStrv) steps = g_strsplit(name, ".", DEEPEST_NAME);
    json_t *place = params;
    for (char **step = steps; *step != NULL && place != NULL; step++) {
        const char *next = step[1];
        if (next == NULL)
            place = child_of(place, *step, json_string(value));
        else if (!g_str_equal(*step, "member"))
            place = child_of(place, *step,
                             is_index(next, NULL) || g_str_equal(next, "member") ? json_array()
                                                                                 : json_object());
    }
    return json_is_string(place);
}

json_t *protocol_read_form(const char *body, size_t length)
{
    json_auto_t *params = json_object();
    g_autoptr(GError) error = NULL;
    GUriParamsIter each;
    g_uri_params_iter_init(&each, body, (gssize)length, "&", G_URI_PARAMS_WWW_FORM);
    for (;;) {
        g_autofree char *name = NULL, *value = NULL;
        if (!g_uri_params_iter_next(&each, &name, &value, &error))
            return error == NULL ? g_steal_pointer(&params) : NULL;
        if (!add_param(params, name, value))
            return NULL;
    }
}

static void write_element(GString *body, const char *name, const json_t *value, const char *item);

static void write_content(GString *body, const json_t *value, const char *item)
{
    tree_each_member(key, member, value) {
        if (g_ascii_isalpha(*key))
            write_element(body, key, member, item);
    }
    tree_each(entry, value)
        write_element(body, item, entry, item);
    if (json_is_object(value) || json_is_array(value))
        return;
    g_autofree char *text = json_is_string(value)
                                ? g_markup_escape_text(json_string_value(value), -1)
                                : tree_dump(value);
    g_string_append(body, text);
}

static void write_element(GString *body, const char *name, const json_t *value, const char *item)
{
    g_string_append_c(g_string_append(g_string_append_c(body, '<'), name), '>');
    bool lists_ids = json_is_string(json_array_get(value, 0)) && g_str_equal(name, "groupSet");
    write_content(body, value, lists_ids ? "groupId" : item);
    g_string_append_c(g_string_append(g_string_append(body, "</"), name), '>');
}

static void write_document(GString *body, aws_protocol protocol, const char *root, json_t *content)
{
    if (protocol == PROTOCOL_JSON || protocol == PROTOCOL_REST) {
        g_autofree char *text = tree_dump(content);
        g_string_append(body, text);
    } else {
        g_string_append(body, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        write_element(body, root, content, protocol == PROTOCOL_EC2 ? "item" : "member");
    }
    json_decref(content);
}

void protocol_write_reply(GString *body, aws_protocol protocol, const char *action,
                          const json_t *reply)
{
    g_autofree char *root = g_strconcat(action, "Response", NULL);
    g_autofree char *wrapper = g_strconcat(action, "Result", NULL);
    json_t *content =
        protocol == PROTOCOL_QUERY
            ? json_pack("{sO s{ss}}", wrapper, reply, "ResponseMetadata", "RequestId", REQUEST_ID)
            : json_copy((json_t *)reply);
    if (protocol == PROTOCOL_EC2)
        tree_set_string(content, "requestId", REQUEST_ID);
    write_document(body, protocol, root, content);
}

void protocol_write_refusal(GString *body, aws_protocol protocol, const char *code,
                            const char *message)
{
    if (protocol == PROTOCOL_REST)
        write_document(body, protocol, NULL, json_pack("{ss}", "message", message));
    else if (protocol == PROTOCOL_JSON)
        write_document(body, protocol, NULL,
                       json_pack("{ssss}", "__type", code, "Message", message));
    else if (protocol == PROTOCOL_EC2)
        write_document(body, protocol, "Response",
                       json_pack("{s{s{ssss}} ss}", "Errors", "Error", "Code", code, "Message",
                                 message, "RequestID", REQUEST_ID));
    else
        write_document(body, protocol, "ErrorResponse",
                       json_pack("{s{ssssss} ss}", "Error", "Type", "Sender", "Code", code,
                                 "Message", message, "RequestId", REQUEST_ID));
}
