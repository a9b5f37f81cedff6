#include <string.h>
#include <yaml.h>

#include "base/tree.h"
#include "base/yaml.h"
#include "base/yaml_scalar.h"

enum {
    WIDEST_FLOW = 90
};

static int append_output(void *text, unsigned char *bytes, size_t length)
{
    g_string_append_len(text, (char *)bytes, (gssize)length);
    return 1;
}

static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int initialized)
{
    if (!initialized || !yaml_emitter_emit(emitter, event))
        g_error("cannot write YAML: %s", emitter->problem ? emitter->problem : "bad text");
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, true, true,
                                      style));
}

/* Dates and "1:30" are strings to kubectl, but not to every reader of YAML. */
static bool needs_quotes(const char *text)
{
    json_auto_t *other_meaning = yaml_scalar_resolve(text);
    bool is_time = g_ascii_isdigit(*text) && text[strspn(text, "0123456789-+:.TZ ")] == '\0' &&
                   strpbrk(text, "-:") != NULL;
    return other_meaning != NULL || is_time || yaml_scalar_is_not_finite(text) ||
           g_str_equal(text, "<<") || g_str_equal(text, "=");
}

static void emit_string(yaml_emitter_t *emitter, const char *text)
{
    yaml_scalar_style_t style = YAML_ANY_SCALAR_STYLE;
    if (needs_quotes(text))
        style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    else if (strchr(text, '\n') != NULL)
        style = YAML_LITERAL_SCALAR_STYLE;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    emit_scalar(emitter, valid, style);
}

static bool is_one_line(const json_t *value)
{
    return !json_is_object(value) && !json_is_array(value) &&
           !(json_is_string(value) && strchr(json_string_value(value), '\n') != NULL);
}

static bool fits_line(const json_t *collection, size_t width)
{
    bool is_flat = width > 0 && !json_is_string(collection);
    tree_each_member(key, member, collection)
        is_flat &= is_one_line(member);
    tree_each(item, collection)
        is_flat &= is_one_line(item);
    return is_flat && json_dumpb(collection, NULL, 0, JSON_COMPACT) <= width;
}

/* A collection of plain values is in flow style if it takes at most `width` columns. */
static void emit_value(yaml_emitter_t *emitter, const json_t *value, size_t width)
{
    bool flows = fits_line(value, width);
    yaml_event_t event;
    if (json_is_object(value)) {
        emit(emitter, &event,
             yaml_mapping_start_event_initialize(&event, NULL, NULL, true,
                                                 flows ? YAML_FLOW_MAPPING_STYLE
                                                       : YAML_ANY_MAPPING_STYLE));
        tree_each_member(key, member, value) {
            emit_string(emitter, key);
            /* People add and remove annotations one at a time. */
            emit_value(emitter, member, g_str_equal(key, "annotations") ? 0 : width);
        }
        emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
    } else if (json_is_array(value)) {
        emit(emitter, &event,
             yaml_sequence_start_event_initialize(&event, NULL, NULL, true,
                                                  flows ? YAML_FLOW_SEQUENCE_STYLE
                                                        : YAML_ANY_SEQUENCE_STYLE));
        tree_each(item, value)
            emit_value(emitter, item, width);
        emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
    } else if (json_is_string(value)) {
        emit_string(emitter, json_string_value(value));
    } else {
        g_autofree char *text = tree_dump(value != NULL ? value : json_null());
        emit_scalar(emitter, text, YAML_PLAIN_SCALAR_STYLE);
    }
}

static char *dump(const json_t *tree, size_t width)
{
    GString *text = g_string_new(NULL);
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        g_error("out of memory");
    yaml_emitter_set_output(&emitter, append_output, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);

    yaml_event_t event;
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    emit_value(&emitter, tree, width);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, true));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);
    return g_string_free(text, false);
}

char *yaml_dump(const json_t *tree)
{
    return dump(tree, 0);
}

char *yaml_dump_compact(const json_t *tree)
{
    return dump(tree, WIDEST_FLOW);
}
