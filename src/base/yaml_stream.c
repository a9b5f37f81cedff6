/* Cuts a text into documents as kubectl does, and hands each to the reader of JSON or of YAML. */
#include <string.h>

#include "base/message.h"
#include "base/tree.h"
#include "base/yaml_document.h"

static int depth_of(const json_t *tree)
{
    int depth = 0;
    tree_each(item, tree) {
        int below = depth_of(item);
        depth = MAX(depth, below + 1);
    }
    tree_each_member(key, member, tree) {
        int below = depth_of(member);
        depth = MAX(depth, below + 1);
    }
    return depth;
}

typedef struct {
    const yaml_document *text;
    size_t offset;
    size_t values;
} json_source;

static size_t feed_json(void *buffer, size_t size, void *data)
{
    json_source *source = data;
    const char *from = source->text->text + source->offset;
    size = MIN(size, source->text->length - source->offset);
    source->values += message_count_values(from, size);
    if (source->values > YAML_VALUE_LIMIT || source->offset > YAML_DOCUMENT_LIMIT)
        return 0;
    memcpy(buffer, from, size);
    source->offset += size;
    return size;
}

/* JSON is nearly YAML, but objects may follow each other bare, and escapes differ. Whatever is
 * wrong with it is left for the YAML reader to explain. */
static json_t *read_json(yaml_stream *stream, size_t *length)
{
    json_source source = {.text = &stream->rest};
    json_error_t end;
    json_auto_t *tree = json_load_callback(feed_json, &source,
                                           JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &end);
    if (tree == NULL || depth_of(tree) > YAML_DEPTH_LIMIT)
        return NULL;
    tree_settle_numbers(tree);
    stream->values += source.values;
    *length = (size_t)end.position;
    return g_steal_pointer(&tree);
}

static yaml_document take(yaml_stream *stream, size_t length)
{
    yaml_document *rest = &stream->rest;
    yaml_document taken = {rest->text, length, rest->line};
    *rest = (yaml_document){rest->text + length, rest->length - length,
                            rest->line + yaml_count_lines(rest->text, length)};
    return taken;
}

static bool is_separator(const char *at, const char *end)
{
    return end - at >= 3 && memcmp(at, "---", 3) == 0 &&
           (at + 3 == end || g_ascii_isspace(at[3]) || at[3] == '#');
}

static yaml_document take_to_separator(yaml_stream *stream)
{
    const yaml_document whole = stream->rest;
    const char *at = whole.text, *end = at + whole.length;
    int line = whole.line;
    do {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        line += newline != NULL;
        at = newline != NULL ? newline + 1 : end;
    } while (at < end && !is_separator(at, end));
    stream->rest = (yaml_document){at, (size_t)(end - at), line};
    return (yaml_document){whole.text, (size_t)(at - whole.text), whole.line};
}

static size_t span(const yaml_document *text, const char *characters, bool wanted)
{
    size_t length = 0;
    while (length < text->length && text->text[length] != '\0' &&
           (strchr(characters, text->text[length]) != NULL) == wanted)
        length++;
    return length;
}

/* Consumes the separators that lead the stream. False if one has text after it. */
static bool skip_separators(yaml_stream *stream)
{
    const yaml_document *rest = &stream->rest;
    while (is_separator(rest->text, rest->text + rest->length)) {
        take(stream, strlen("---"));
        take(stream, span(rest, " \t", true));
        if (rest->length > 0 && !g_ascii_isspace(*rest->text) && *rest->text != '#')
            return false;
        take(stream, span(rest, "\r\n", false));
        take(stream, span(rest, "\r\n", true));
    }
    return true;
}

yaml_stream yaml_stream_of(const char *text, size_t length)
{
    return (yaml_stream){.rest = {text, length, 1}};
}

bool yaml_stream_ended(const yaml_stream *stream)
{
    return stream->rest.length == 0;
}

json_t *yaml_stream_next(yaml_stream *stream, yaml_document *document, text_position *where,
                         GError **error)
{
    bool is_separated = skip_separators(stream);
    size_t length = span(&stream->rest, " \t\r\n", true);
    if (is_separated && length < stream->rest.length && stream->rest.text[length] == '{') {
        json_t *tree = read_json(stream, &length);
        if (tree != NULL) {
            *document = take(stream, length);
            take(stream, span(&stream->rest, " \t\r\n", true));
            return tree;
        }
    }

    *document = take_to_separator(stream);
    *where = (text_position){document->line, 1};
    if (!is_separated)
        fail(error, ERROR_INVALID, "only a comment may follow --- on its line");
    else if (document->length > YAML_DOCUMENT_LIMIT)
        fail(error, ERROR_LIMIT, "larger than the limit of %d MiB for a document",
             YAML_DOCUMENT_LIMIT >> 20);
    else
        return yaml_read_document(stream, document, where, error);
    return NULL;
}

json_t *yaml_parse(const char *text, size_t length, GError **error)
{
    yaml_stream stream = yaml_stream_of(text, length);
    while (!yaml_stream_ended(&stream)) {
        yaml_document document;
        text_position where = {0};
        json_t *tree = yaml_stream_next(&stream, &document, &where, error);
        if (tree == NULL)
            g_prefix_error(error, "line %d, column %d: ", where.line, where.column);
        if (!json_is_null(tree))
            return tree;
    }
    return json_null();
}
