#include <string.h>

#include "base/suggest.h"
#include "schema/schema.h"

/* Where the walk is, and where its faults go. */
typedef struct {
    tree_place place;
    fault_list *faults;
} walk;

static walk member_of(const walk *at, const char *key)
{
    return (walk){{&at->place, key}, at->faults};
}

static walk item_of(const walk *at, size_t index)
{
    return (walk){{&at->place, NULL, index}, at->faults};
}

G_GNUC_PRINTF(3, 4) static void report(const walk *at, fault_class class, const char *format, ...)
{
    g_autofree char *path = place_path(&at->place);
    va_list arguments;
    va_start(arguments, format);
    faults_addv(at->faults, class, path, format, arguments);
    va_end(arguments);
}

static bool has_type(const schema *shape, const json_t *value)
{
    switch (shape->type) {
    case SCHEMA_STRING:
        return json_is_string(value);
    case SCHEMA_BOOL:
        return json_is_boolean(value);
    case SCHEMA_INT32:
    case SCHEMA_INT64:
        return json_is_integer(value);
    case SCHEMA_NUMBER:
        return json_is_number(value);
    case SCHEMA_INT_OR_STRING:
        return json_is_integer(value) || json_is_string(value);
    case SCHEMA_LIST:
        return json_is_array(value);
    case SCHEMA_MAP:
    case SCHEMA_OBJECT:
        return json_is_object(value);
    default:
        return true;
    }
}

static const char *type_hint(const schema *shape, const json_t *value)
{
    if (shape->type == SCHEMA_STRING && (json_is_number(value) || json_is_boolean(value)))
        return "; put it in quotes";
    if (shape->type == SCHEMA_INT_OR_STRING && json_is_real(value) && shape->format != NULL)
        return "; put it in quotes";
    const char *text = json_string_value(value);
    json_auto_t *unquoted = text != NULL ? yaml_parse(text, strnlen(text, 32), NULL) : NULL;
    bool is_scalar = json_is_number(unquoted) || json_is_boolean(unquoted);
    return is_scalar && has_type(shape, unquoted) ? "; take the quotes off" : "";
}

static void report_type(const walk *at, const schema *shape, const json_t *value)
{
    static const char *const wanted[] = {
        [SCHEMA_STRING] = "a string",  [SCHEMA_BOOL] = "true or false",
        [SCHEMA_INT32] = "an integer", [SCHEMA_INT64] = "an integer",
        [SCHEMA_NUMBER] = "a number",  [SCHEMA_INT_OR_STRING] = "an integer or a string",
        [SCHEMA_LIST] = "a list",      [SCHEMA_MAP] = "a mapping",
        [SCHEMA_OBJECT] = "a mapping",
    };
    static const char *const found[] = {
        [JSON_OBJECT] = "a mapping", [JSON_ARRAY] = "a list",    [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a fraction", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",  [JSON_NULL] = "empty",
    };
    bool needs_unit = shape->format == format_named("duration");
    report(at, FAULT_TYPE, "must be %s, not %s%s",
           needs_unit ? shape->format->wanted : wanted[shape->type], found[json_typeof(value)],
           needs_unit ? "" : type_hint(shape, value));
}

static void check_range(const walk *at, double number, gint64 least, gint64 most)
{
    if (number < (double)least)
        report(at, FAULT_VALUE, "must be %" G_GINT64_FORMAT " or more", least);
    else if (number > (double)most)
        report(at, FAULT_VALUE, "must be %" G_GINT64_FORMAT " or less", most);
}

static bool check_size(const walk *at, const schema *shape, size_t size, const char *units)
{
    if (size == 0 && shape->least > 0)
        report(at, FAULT_VALUE, "must not be empty");
    else if ((gint64)size < shape->least)
        report(at, FAULT_VALUE, "must have at least %" G_GINT64_FORMAT " %s", shape->least, units);
    else if ((gint64)size > shape->most)
        report(at, FAULT_VALUE, "must have at most %" G_GINT64_FORMAT " %s, not %zu", shape->most,
               units, size);
    else
        return true;
    return false;
}

static void check_choice(const walk *at, const schema *shape, const json_t *value)
{
    tree_each(choice, shape->choices) {
        if (json_equal(choice, value))
            return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    suggestion nearest = {.typed = json_string_value(value)};
    tree_each(choice, shape->choices) {
        g_autofree char *spelt = tree_dump(choice);
        g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "", spelt);
        if (nearest.typed != NULL && json_is_string(choice))
            suggestion_offer(&nearest, json_string_value(choice));
    }
    if (nearest.best != NULL)
        g_string_append_printf(text, "; did you mean \"%s\"?", nearest.best);
    report(at, FAULT_VALUE, "must be one of %s", text->str);
}

static void check_string(const walk *at, const schema *shape, const char *text)
{
    gint64 bytes = (gint64)strlen(text);
    bool surely_fits = bytes <= shape->most && MIN(bytes, 1) >= shape->least;
    if (shape->type == SCHEMA_STRING && !surely_fits &&
        !check_size(at, shape, (size_t)g_utf8_strlen(text, -1), "characters"))
        return;
    if (shape->format != NULL && !shape->format->accepts(text))
        report(at, FAULT_VALUE, "must be %s", shape->format->wanted);
    else if (shape->pattern != NULL && !pattern_matches(shape->pattern, text))
        report(at, FAULT_VALUE, "must match %s", shape->pattern);
}

static bool check_value(const walk *at, const schema *shape, json_t *value);

static char *identity_of(const schema *list, json_t *item)
{
    if (list->keys == NULL)
        return tree_dump_sorted(item);
    json_auto_t *values = json_array();
    tree_each(key, list->keys)
        json_array_append(values, json_object_get(item, json_string_value(key)));
    return tree_dump(values);
}

static void check_unique(const walk *at, const schema *shape, const json_t *list)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t i = 0; i < json_array_size(list); i++) {
        walk here = item_of(at, i);
        if (!g_hash_table_add(seen, identity_of(shape, json_array_get(list, i))))
            report(&here, FAULT_VALUE, "repeats an earlier item");
    }
}

static void check_list(const walk *at, const schema *shape, json_t *list)
{
    size_t count = json_array_size(list), kept = 0;
    check_size(at, shape, count, "items");
    for (size_t i = 0; i < count; i++) {
        json_t *item = json_array_get(list, i);
        walk here = item_of(at, i);
        if (check_value(&here, shape->items, item))
            json_array_set(list, kept++, item);
    }
    while (count > kept)
        json_array_remove(list, --count);
    if (count > 1 && (shape->keys != NULL || shape->is_set))
        check_unique(at, shape, list);
}

static void check_map(const walk *at, const schema *shape, json_t *map)
{
    tree_each_member(key, value, map) {
        walk here = member_of(at, key);
        if (shape->key_format != NULL && !shape->key_format->accepts(key))
            report(&here, FAULT_VALUE, "the key must be %s", shape->key_format->wanted);
        if (json_is_null(value) || !check_value(&here, shape->items, value))
            json_object_del(map, key);
    }
    check_size(at, shape, json_object_size(map), "entries");
}

static void report_unknown(const walk *at, const schema *object)
{
    if (at->faults->count >= FAULT_LIMIT)
        return;
    suggestion nearest = {.typed = at->place.key};
    const schema *owner = NULL;
    for (size_t i = 0; i < object->field_count; i++) {
        suggestion_offer(&nearest, object->fields[i].name);
        if (owner == NULL && schema_field(&object->fields[i], at->place.key) != NULL)
            owner = &object->fields[i];
    }
    if (nearest.best != NULL)
        report(at, FAULT_UNKNOWN, "unknown field; did you mean \"%s\"?", nearest.best);
    else if (owner != NULL)
        report(at, FAULT_UNKNOWN, "unknown field; does it belong under \"%s\"?", owner->name);
    else
        report(at, FAULT_UNKNOWN, "unknown field");
}

static bool is_absent(const json_t *value)
{
    return value == NULL || json_is_null(value);
}

static void check_object(const walk *at, const schema *shape, json_t *object)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        const schema *field = &shape->fields[i];
        if (field->required && field->fallback == NULL &&
            is_absent(json_object_get(object, field->name))) {
            walk here = member_of(at, field->name);
            report(&here, FAULT_MISSING, "is required");
        }
    }
    size_t faulty = 0;
    tree_each_member(key, value, object) {
        walk here = member_of(at, key);
        const schema *field = schema_field(shape, key);
        if (field == NULL && shape->is_open)
            continue;
        if (field == NULL)
            report_unknown(&here, shape);
        bool is_sound = field != NULL && (json_is_null(value) || check_value(&here, field, value));
        faulty += !is_sound;
        if (!is_sound || json_is_null(value))
            json_object_del(object, key);
    }
    check_size(at, shape, json_object_size(object) + faulty, "fields");
}

/* False if the value is of the wrong type. */
static bool check_value(const walk *at, const schema *shape, json_t *value)
{
    if (!has_type(shape, value)) {
        report_type(at, shape, value);
        return false;
    }
    if (shape->choices != NULL)
        check_choice(at, shape, value);
    else if (json_is_string(value))
        check_string(at, shape, json_string_value(value));
    else if (shape->type == SCHEMA_INT32 || (shape->type == SCHEMA_INT_OR_STRING && !shape->format))
        check_range(at, json_number_value(value), MAX(shape->least, G_MININT32),
                    MIN(shape->most, G_MAXINT32));
    else if (shape->type == SCHEMA_INT64 || shape->type == SCHEMA_NUMBER)
        check_range(at, json_number_value(value), shape->least, shape->most);
    else if (shape->type == SCHEMA_LIST)
        check_list(at, shape, value);
    else if (shape->type == SCHEMA_MAP)
        check_map(at, shape, value);
    else if (shape->type == SCHEMA_OBJECT)
        check_object(at, shape, value);
    return true;
}

void schema_check(const schema *shape, json_t *value, fault_list *faults)
{
    check_value(&(walk){.faults = faults}, shape, value);
}

void schema_fill_defaults(const schema *shape, json_t *value)
{
    if (!shape->has_defaults)
        return;
    if (shape->items != NULL) {
        tree_each(item, value)
            schema_fill_defaults(shape->items, item);
        tree_each_member(key, member, value)
            schema_fill_defaults(shape->items, member);
    }
    for (size_t i = 0; i < shape->field_count && json_is_object(value); i++) {
        const schema *field = &shape->fields[i];
        if (field->fallback != NULL && is_absent(json_object_get(value, field->name)))
            json_object_set_new(value, field->name, tree_copy(field->fallback));
        schema_fill_defaults(field, json_object_get(value, field->name));
    }
}
