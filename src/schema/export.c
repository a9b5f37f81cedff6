/* Schemas as OpenAPI for CRDs, and as JSON Schema for editors. */
#include "schema/schema.h"

typedef enum {
    OPENAPI,
    JSON_SCHEMA,
} dialect;

static const struct {
    const char *type, *format, *least, *most;
} spellings[] = {
    [SCHEMA_STRING] = {"string", NULL, "minLength", "maxLength"},
    [SCHEMA_BOOL] = {"boolean"},
    [SCHEMA_INT32] = {"integer", "int32", "minimum", "maximum"},
    [SCHEMA_INT64] = {"integer", "int64", "minimum", "maximum"},
    [SCHEMA_NUMBER] = {"number", NULL, "minimum", "maximum"},
    [SCHEMA_LIST] = {"array", NULL, "minItems", "maxItems"},
    [SCHEMA_MAP] = {"object", NULL, "minProperties", "maxProperties"},
    [SCHEMA_OBJECT] = {"object", NULL, "minProperties", "maxProperties"},
};

static json_t *export(const schema *shape, dialect form);

static void add_bounds(json_t *out, const schema *shape, dialect form)
{
    gint64 least = shape->least, most = shape->most;
    if (form == JSON_SCHEMA && shape->type == SCHEMA_INT32) {
        least = MAX(least, G_MININT32);
        most = MIN(most, G_MAXINT32);
    }
    if (spellings[shape->type].least != NULL && least > G_MININT64)
        tree_set(out, spellings[shape->type].least, json_integer(least));
    if (spellings[shape->type].most != NULL && most < G_MAXINT64)
        tree_set(out, spellings[shape->type].most, json_integer(most));
}

static void add_syntax(json_t *out, const schema *shape)
{
    const text_format *format = shape->format;
    if (format == format_named("time"))
        tree_set_string(out, "format", "date-time");
    if (format == format_named("base64"))
        tree_set_string(out, "format", "byte");
    tree_set_string(out, "pattern", format && !shape->pattern ? format->pattern : shape->pattern);
}

static void add_kubernetes_extensions(json_t *out, const schema *shape)
{
    if (shape->type == SCHEMA_INT_OR_STRING) {
        tree_set(out, "anyOf", json_pack("[{ss}{ss}]", "type", "integer", "type", "string"));
        tree_set(out, "x-kubernetes-int-or-string", json_true());
    }
    if (shape->type == SCHEMA_ANY || shape->is_open)
        tree_set(out, "x-kubernetes-preserve-unknown-fields", json_true());
    if (shape->keys != NULL || shape->is_set)
        tree_set_string(out, "x-kubernetes-list-type", shape->is_set ? "set" : "map");
    tree_set(out, "x-kubernetes-list-map-keys", tree_copy(shape->keys));
    if (shape->is_atomic)
        tree_set_string(
            out, shape->type == SCHEMA_LIST ? "x-kubernetes-list-type" : "x-kubernetes-map-type",
            "atomic");
}

/* The API server drops a null where a field is optional, so files may hold one. */
static void allow_null(json_t *out)
{
    json_array_append_new(tree_get(out, "type"), json_string("null"));
    json_array_append_new(tree_get(out, "enum"), json_null());
}

static void add_fields(json_t *out, const schema *object, dialect form)
{
    for (size_t i = 0; i < object->field_count; i++) {
        const schema *field = &object->fields[i];
        json_t *exported = export(field, form);
        json_object_set_new(tree_ensure_object(out, "properties"), field->name, exported);
        if (field->required && (form == OPENAPI || field->fallback == NULL))
            json_array_append_new(tree_ensure_array(out, "required"), json_string(field->name));
        else if (form == JSON_SCHEMA)
            allow_null(exported);
    }
    if (form == JSON_SCHEMA && !object->is_open)
        tree_set(out, "additionalProperties", json_false());
}

static json_t *export(const schema *shape, dialect form)
{
    json_t *out = json_object();
    const char *type = spellings[shape->type].type;
    tree_set_string(out, "description", shape->about);
    if (form == OPENAPI) {
        tree_set_string(out, "type", type);
        tree_set_string(out, "format", spellings[shape->type].format);
        add_kubernetes_extensions(out, shape);
    } else if (shape->type == SCHEMA_INT_OR_STRING) {
        tree_set(out, "type", json_pack("[ss]", "integer", "string"));
    } else if (type != NULL) {
        tree_set(out, "type", json_pack("[s]", type));
    }
    add_bounds(out, shape, form);
    add_syntax(out, shape);
    tree_set(out, "enum", tree_copy(shape->choices));
    tree_set(out, "default", tree_copy(shape->fallback));

    if (shape->items != NULL)
        tree_set(out, shape->type == SCHEMA_LIST ? "items" : "additionalProperties",
                 export(shape->items, form));
    if (shape->type == SCHEMA_OBJECT)
        add_fields(out, shape, form);
    return out;
}

json_t *schema_to_openapi(const schema *shape)
{
    return export(shape, OPENAPI);
}

json_t *schema_to_json_schema(const schema *shape)
{
    return export(shape, JSON_SCHEMA);
}
