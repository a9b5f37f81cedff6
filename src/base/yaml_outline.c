/* An outline mirrors its document. Each value is [line, column], followed by its children if it
 * has any. A member's position is that of its key. */
#include <yaml.h>

#include "base/path.h"
#include "base/yaml.h"

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    int first_line;
} outliner;

/* False at the end of a list or mapping, and of the text. */
static bool next_child(outliner *o)
{
    yaml_event_delete(&o->event);
    return yaml_parser_parse(&o->parser, &o->event) && o->event.type != YAML_NO_EVENT &&
           o->event.type != YAML_SEQUENCE_END_EVENT && o->event.type != YAML_MAPPING_END_EVENT;
}

static json_t *outline_value(outliner *o, yaml_mark_t mark);

static json_t *outline_items(outliner *o)
{
    json_t *items = json_array();
    while (next_child(o))
        json_array_append_new(items, outline_value(o, o->event.start_mark));
    return items;
}

static json_t *outline_members(outliner *o)
{
    json_t *members = json_object();
    while (next_child(o)) {
        yaml_mark_t mark = o->event.start_mark;
        bool is_text = o->event.type == YAML_SCALAR_EVENT;
        g_autofree char *key = g_strdup(is_text ? (char *)o->event.data.scalar.value : "");
        if (next_child(o))
            json_object_set_new_nocheck(members, key, outline_value(o, mark));
    }
    return members;
}

static json_t *outline_value(outliner *o, yaml_mark_t mark)
{
    json_t *children = NULL;
    if (o->event.type == YAML_SEQUENCE_START_EVENT)
        children = outline_items(o);
    else if (o->event.type == YAML_MAPPING_START_EVENT)
        children = outline_members(o);
    return json_pack("[iio*]", o->first_line + (int)mark.line, (int)mark.column + 1, children);
}

json_t *yaml_outline(const yaml_document *document)
{
    outliner o = {.first_line = document->line};
    if (!yaml_parser_initialize(&o.parser))
        g_error("out of memory");
    yaml_parser_set_input_string(&o.parser, (const unsigned char *)document->text,
                                 document->length);
    while (next_child(&o) && o.event.type <= YAML_DOCUMENT_START_EVENT)
        continue;
    json_t *outline = outline_value(&o, o.event.start_mark);
    yaml_event_delete(&o.event);
    yaml_parser_delete(&o.parser);
    return outline;
}

text_position yaml_locate(const json_t *outline, const char *path)
{
    for (const json_t *child; *path != '\0'; outline = child) {
        g_autofree char *step = path_take_step(&path);
        child = path_child(json_array_get(outline, 2), step);
        if (child == NULL)
            break;
    }
    return (text_position){(int)json_integer_value(json_array_get(outline, 0)),
                           (int)json_integer_value(json_array_get(outline, 1))};
}
