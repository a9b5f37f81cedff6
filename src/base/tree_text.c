/* Between JSON text and jansson's trees, by way of yajl: jansson takes two to three times as long.
 */
#include <string.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

#include "base/error.h"
#include "base/tree.h"

enum {
    DEEPEST = 2048
};

typedef struct {
    json_t **open; /* The first is an array that takes the root. */
    int depth;
    GString *key; /* Of the member that comes next. */
    bool is_too_deep;
} builder;

/* Each callback returns false to stop. jansson checks the UTF-8, as yajl is lax about it. */
static int add(builder *self, json_t *value)
{
    json_t *parent = self->open[self->depth];
    return json_is_array(parent) ? json_array_append_new(parent, value) == 0
                                 : json_object_set_new(parent, self->key->str, value) == 0;
}

static int enter(builder *self, json_t *container)
{
    self->is_too_deep = self->depth == DEEPEST;
    if (!add(self, container) || self->is_too_deep)
        return false;
    self->open[++self->depth] = container;
    return true;
}

static int on_null(void *self)
{
    return add(self, json_null());
}

static int on_boolean(void *self, int value)
{
    return add(self, json_boolean(value));
}

/* Go writes a large real number as bare digits, so one that is no int64 is taken as a real. */
static int on_number(void *self, const char *text, size_t length)
{
    g_autofree char *digits = g_strndup(text, length);
    gint64 whole = 0;
    bool is_whole = g_ascii_string_to_signed(digits, 10, G_MININT64, G_MAXINT64, &whole, NULL);
    return add(self, is_whole ? json_integer(whole) : json_real(g_ascii_strtod(digits, NULL)));
}

static int on_string(void *self, const unsigned char *text, size_t length)
{
    return add(self, json_stringn((const char *)text, length));
}

static int on_key(void *data, const unsigned char *text, size_t length)
{
    builder *self = data;
    g_string_append_len(g_string_truncate(self->key, 0), (const char *)text, (gssize)length);
    return strlen(self->key->str) == length;
}

static int on_object(void *self)
{
    return enter(self, json_object());
}

static int on_array(void *self)
{
    return enter(self, json_array());
}

static int on_end(void *self)
{
    ((builder *)self)->depth--;
    return true;
}

json_t *tree_parse(const char *text, size_t length, GError **error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    json_auto_t *holder = json_array();
    g_autoptr(GString) key = g_string_new(NULL);
    json_t *open[DEEPEST + 1];
    open[0] = holder;
    builder self = {.open = open, .key = key};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &self);
    yajl_config(parser, yajl_dont_validate_strings, true);
    bool is_sound = yajl_parse(parser, (const unsigned char *)text, length) == yajl_status_ok;
    size_t offset = yajl_get_bytes_consumed(parser);
    is_sound = is_sound && yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);

    if (is_sound)
        return json_incref(json_array_get(holder, 0));
    if (self.is_too_deep)
        fail(error, ERROR_LIMIT, "JSON nested deeper than the limit of %d levels", DEEPEST);
    else
        fail(error, ERROR_INVALID, "malformed JSON at byte %zu", offset);
    return NULL;
}

static void write_value(yajl_gen out, const json_t *value, int depth)
{
    bool has_room = depth + 1 < YAJL_MAX_DEPTH;
    if (json_is_string(value)) {
        yajl_gen_string(out, (const guchar *)json_string_value(value), json_string_length(value));
    } else if (json_is_object(value) && has_room) {
        yajl_gen_map_open(out);
        tree_each_member(key, member, value) {
            yajl_gen_string(out, (const guchar *)key, strlen(key));
            write_value(out, member, depth + 1);
        }
        yajl_gen_map_close(out);
    } else if (json_is_array(value) && has_room) {
        yajl_gen_array_open(out);
        tree_each(item, value)
            write_value(out, item, depth + 1);
        yajl_gen_array_close(out);
    } else if (json_is_integer(value)) {
        yajl_gen_integer(out, json_integer_value(value));
    } else if (json_is_boolean(value)) {
        yajl_gen_bool(out, json_is_true(value));
    } else { /* The rare ones, as text that yajl passes on unseen. */
        g_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
        yajl_gen_number(out, text, strlen(text));
    }
}

char *tree_dump(const json_t *tree)
{
    if (tree == NULL)
        return NULL;
    yajl_gen out = yajl_gen_alloc(NULL);
    write_value(out, tree, 0);
    const unsigned char *bytes = NULL;
    size_t length = 0;
    yajl_gen_get_buf(out, &bytes, &length);
    char *text = g_strndup((const char *)bytes, length);
    yajl_gen_free(out);
    return text;
}
