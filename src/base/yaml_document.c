#include "base/yaml_document.h"

#include <string.h>
#include <yaml.h>

#include "base/tree.h"
#include "base/yaml_scalar.h"

enum {
    BYTES_PER_VALUE = 128 /* About what jansson spends on one, for the alias limit. */
};

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event; /* The one being looked at. */
    const yaml_document *document;
    yaml_stream *stream;
    json_t *anchors; /* NULL until there is one. */
    size_t values;
    text_position *where;
    GError **error;
} reader;

static text_position position_of(const reader *r, yaml_mark_t mark)
{
    return (text_position){r->document->line + (int)mark.line, (int)mark.column + 1};
}

int yaml_count_lines(const char *text, size_t length)
{
    int lines = 0;
    for (const char *at = text; (at = memchr(at, '\n', length - (size_t)(at - text))); at++)
        lines++;
    return lines;
}

/* Fails at the position of the current event. */
#define refuse(r, code, ...) \
    (*(r)->where = position_of(r, (r)->event.start_mark), fail((r)->error, code, __VA_ARGS__))
#define refuse_value(r, why) (refuse(r, ERROR_INVALID, why), NULL)

/* Leading spaces do not count. */
static bool line_starts_with(const yaml_document *document, size_t line, const char *text)
{
    const char *at = document->text, *end = at + document->length;
    for (; line > 0 && at < end; at++)
        line -= *at == '\n';
    while (at < end && *at == ' ')
        at++;
    return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

static bool explain_syntax_error(reader *r)
{
    const yaml_parser_t *parser = &r->parser;
    if (parser->error == YAML_READER_ERROR) {
        size_t offset = MIN(parser->problem_offset, r->document->length);
        *r->where =
            (text_position){r->document->line + yaml_count_lines(r->document->text, offset), 1};
        return fail(r->error, ERROR_INVALID, "%s; save the file as UTF-8 text", parser->problem);
    }
    *r->where = position_of(r, parser->problem_mark);
    if (line_starts_with(r->document, parser->problem_mark.line, "\t"))
        return fail(r->error, ERROR_INVALID, "this line is indented with a tab; use spaces");
    if (line_starts_with(r->document, parser->problem_mark.line, "```"))
        return fail(r->error, ERROR_INVALID, "this line is a Markdown fence; take it out");
    const char *no_break_space = memmem(r->document->text, r->document->length, "\u00a0", 2);
    int suspect =
        no_break_space == NULL
            ? -1
            : yaml_count_lines(r->document->text, (size_t)(no_break_space - r->document->text));
    if (suspect >= 0 && ABS((int)parser->problem_mark.line - suspect) <= 1)
        return fail(r->error, ERROR_INVALID, "%s; line %d has a no-break space", parser->problem,
                    r->document->line + suspect);
    if (parser->context == NULL)
        return fail(r->error, ERROR_INVALID, "%s", parser->problem);
    return fail(r->error, ERROR_INVALID, "%s (%s from line %d)", parser->problem, parser->context,
                position_of(r, parser->context_mark).line);
}

static bool advance(reader *r)
{
    yaml_event_delete(&r->event);
    return yaml_parser_parse(&r->parser, &r->event) || explain_syntax_error(r);
}

static bool is_within_limits(reader *r, int depth)
{
    if (depth > YAML_DEPTH_LIMIT)
        return refuse(r, ERROR_LIMIT, "nested deeper than the limit of %d levels",
                      YAML_DEPTH_LIMIT);
    if (++r->values > YAML_VALUE_LIMIT)
        return refuse(r, ERROR_LIMIT, "more than the limit of %d values in one document",
                      YAML_VALUE_LIMIT);
    return true;
}

static bool has_tag(const yaml_event_t *event, const char *tag)
{
    return event->data.scalar.tag != NULL && g_str_equal((char *)event->data.scalar.tag, tag);
}

static bool is_unquoted(const yaml_event_t *event)
{
    if (event->data.scalar.tag == NULL)
        return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    return has_tag(event, YAML_INT_TAG) || has_tag(event, YAML_FLOAT_TAG) ||
           has_tag(event, YAML_BOOL_TAG) || has_tag(event, YAML_NULL_TAG);
}

static json_t *read_binary(reader *r, const char *base64)
{
    gsize length = 0;
    g_autofree char *text = (char *)g_base64_decode(base64, &length);
    if (g_utf8_validate_len(text, length, NULL))
        return json_stringn_nocheck(text, length);
    return refuse_value(r, "a !!binary value must decode to text");
}

static json_t *read_scalar(reader *r)
{
    const char *text = (const char *)r->event.data.scalar.value;
    size_t length = r->event.data.scalar.length;
    if (r->event.data.scalar.style == YAML_DOUBLE_QUOTED_SCALAR_STYLE && strlen(text) != length)
        return refuse_value(r, "a string cannot hold a NUL character");
    if (has_tag(&r->event, "tag:yaml.org,2002:binary"))
        return read_binary(r, text);
    if (!is_unquoted(&r->event))
        return json_stringn_nocheck(text, length);
    if (yaml_scalar_is_not_finite(text))
        return refuse_value(r, "YAML reads this as infinity or not-a-number; quote it");
    json_t *resolved = yaml_scalar_resolve(text);
    return resolved != NULL ? resolved : json_stringn_nocheck(text, length);
}

/* Counts a copy of `tree` against the limits, before it is made. */
static bool charge_alias(reader *r, const json_t *tree, int depth)
{
    r->stream->alias_bytes += BYTES_PER_VALUE + json_string_length(tree);
    if (r->stream->alias_bytes > YAML_ALIAS_LIMIT)
        return refuse(r, ERROR_LIMIT, "aliases expand past the limit of %d MiB",
                      YAML_ALIAS_LIMIT >> 20);
    tree_each(item, tree) {
        if (!charge_alias(r, item, depth + 1))
            return false;
    }
    tree_each_member(key, member, tree) {
        r->stream->alias_bytes += strlen(key);
        if (!charge_alias(r, member, depth + 1))
            return false;
    }
    return is_within_limits(r, depth);
}

static json_t *read_alias(reader *r, int depth)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    const json_t *target = json_object_get(r->anchors, name);
    if (target == NULL)
        return refuse_value(r, "an alias with no anchor before it; quote text that starts with *");
    return charge_alias(r, target, depth) ? tree_copy(target) : NULL;
}

static json_t *read_value(reader *r, int depth);

static json_t *read_sequence(reader *r, int depth)
{
    json_auto_t *list = json_array();
    while (advance(r)) {
        if (r->event.type == YAML_SEQUENCE_END_EVENT)
            return g_steal_pointer(&list);
        if (json_array_append_new(list, read_value(r, depth + 1)) != 0)
            break;
    }
    return NULL;
}

/* Most keys are plain words, which can be taken without a copy. */
static bool is_plain_word(const yaml_event_t *event)
{
    if (event->type != YAML_SCALAR_EVENT || event->data.scalar.anchor != NULL ||
        event->data.scalar.tag != NULL || event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    const char *text = (const char *)event->data.scalar.value;
    return g_ascii_isalpha(*text) && yaml_scalar_resolve(text) == NULL;
}

/* Keys are resolved like values and then made text again, so `on:` is the key "true". */
static char *read_key(reader *r, int depth)
{
    const yaml_event_t *event = &r->event;
    if (is_plain_word(event))
        return (char *)g_steal_pointer(&r->event.data.scalar.value);
    if (event->type != YAML_SCALAR_EVENT && event->type != YAML_ALIAS_EVENT)
        return refuse_value(r, "a key must be text; is this a {{ template }} not yet rendered?");
    json_auto_t *key = read_value(r, depth);
    if (key == NULL)
        return NULL;
    if (json_is_string(key))
        return g_strdup(json_string_value(key));
    if (json_is_real(key))
        return g_strdup_printf("%g", json_real_value(key));
    if (json_is_integer(key) || json_is_boolean(key))
        return tree_dump(key);
    return refuse_value(r, "a key must be text, and YAML reads this one as none; quote it");
}

/* As in kubectl, `<<` overrides the keys above it, and the first of several mappings wins.
 * `inherited` gathers the keys that a later line may set without being a duplicate. */
static bool merge(reader *r, json_t *object, const json_t *source, json_t *inherited)
{
    for (size_t i = json_array_size(source); i > 0; i--) {
        if (!merge(r, object, json_array_get(source, i - 1), inherited))
            return false;
    }
    tree_each_member(key, value, source) {
        if (json_object_get(object, key) == NULL)
            json_object_set_new_nocheck(inherited, key, json_true());
        json_object_set_nocheck(object, key, value);
    }
    return json_is_object(source) || json_is_array(source) ||
           refuse(r, ERROR_INVALID, "<< takes a mapping or a list of mappings");
}

static bool read_member(reader *r, json_t *object, json_t **inherited, int depth)
{
    yaml_mark_t start = r->event.start_mark;
    bool may_merge = r->event.type == YAML_SCALAR_EVENT && is_unquoted(&r->event);
    g_autofree char *key = read_key(r, depth);
    json_auto_t *value = key != NULL && advance(r) ? read_value(r, depth) : NULL;
    if (value == NULL)
        return false;
    if (may_merge && *key == '<' && g_str_equal(key, "<<")) {
        if (*inherited == NULL)
            *inherited = json_object();
        return merge(r, object, value, *inherited);
    }
    size_t size = json_object_size(object);
    json_object_set_new_nocheck(object, key, g_steal_pointer(&value));
    if (json_object_size(object) > size || json_object_del(*inherited, key) == 0)
        return true;
    bool starts_object = depth == 1 && (g_str_equal(key, "apiVersion") || g_str_equal(key, "kind"));
    if (r->stream->allows_duplicates && !starts_object)
        return true;
    *r->where = position_of(r, start);
    return fail(r->error, ERROR_INVALID, "duplicate key \"%.80s\"%s", key,
                starts_object ? "; is a --- missing between two objects?" : "");
}

static json_t *read_mapping(reader *r, int depth)
{
    json_auto_t *object = json_object();
    json_auto_t *inherited = NULL;
    while (advance(r)) {
        if (r->event.type == YAML_MAPPING_END_EVENT)
            return g_steal_pointer(&object);
        if (!read_member(r, object, &inherited, depth + 1))
            break;
    }
    return NULL;
}

/* Reads from the current event up to the last one of the value that it starts. */
static json_t *read_value(reader *r, int depth)
{
    if (r->event.type == YAML_ALIAS_EVENT)
        return read_alias(r, depth);
    if (!is_within_limits(r, depth))
        return NULL;

    /* A container's event is gone by the time that its value is whole. */
    yaml_char_t *anchor = NULL;
    json_t *value = NULL;
    if (r->event.type == YAML_SCALAR_EVENT) {
        anchor = g_steal_pointer(&r->event.data.scalar.anchor);
        value = read_scalar(r);
    } else if (r->event.type == YAML_SEQUENCE_START_EVENT) {
        anchor = g_steal_pointer(&r->event.data.sequence_start.anchor);
        value = read_sequence(r, depth);
    } else {
        anchor = g_steal_pointer(&r->event.data.mapping_start.anchor);
        value = read_mapping(r, depth);
    }
    if (anchor != NULL) {
        r->anchors = r->anchors != NULL ? r->anchors : json_object();
        json_object_set_nocheck(r->anchors, (char *)anchor, value);
        g_free(anchor);
    }
    return value;
}

/* Steps over the stream's start or the document's end, which say nothing. */
static bool advance_past_marker(reader *r)
{
    bool is_at_marker = advance(r);
    return is_at_marker && advance(r);
}

static json_t *read_only_document(reader *r)
{
    if (!advance_past_marker(r))
        return NULL;
    if (r->event.type == YAML_STREAM_END_EVENT)
        return json_null();
    json_auto_t *tree = advance(r) ? read_value(r, 0) : NULL;
    if (tree == NULL || !advance_past_marker(r))
        return NULL;
    if (r->event.type == YAML_STREAM_END_EVENT)
        return g_steal_pointer(&tree);
    return refuse_value(r,
                        "another document must start with ---, and lines must end in LF or CRLF");
}

json_t *yaml_read_document(yaml_stream *stream, const yaml_document *document, text_position *where,
                           GError **error)
{
    reader r = {.document = document, .stream = stream, .where = where, .error = error};
    if (!yaml_parser_initialize(&r.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)document->text,
                                 document->length);
    json_t *tree = read_only_document(&r);
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    json_decref(r.anchors);
    stream->values += r.values;
    return tree;
}
