/* From the notation of schemas/README.md to structs. A mistake in those files is ours, and ends
 * the program; the unit tests compile them all. */
#include <string.h>

#include "base/arena.h"
#include "schema/schema.h"
#include "schema/source.h"

typedef struct {
    const char *kind, *version;
    arena *memory;
} compiler;

static const schema unbounded = {.least = G_MININT64, .most = G_MAXINT64};

static schema compile(const compiler *c, const json_t *source);

static schema compile_named(const compiler *c, const char *name)
{
    const json_t *file = source_find(c->kind);
    const json_t *type = json_object_get(tree_get(file, "types"), name);
    tree_each(used, tree_get(file, "uses")) {
        if (type == NULL)
            type = json_object_get(schema_setting(json_string_value(used), "types"), name);
    }
    if (type == NULL)
        type = json_object_get(schema_setting("common", "types"), name);
    if (type == NULL)
        g_error("schemas/%s.yaml: no type is named %s", c->kind, name);
    return compile(c, type);
}

static json_t *parse_literal(const compiler *c, const schema *shape, const char *text)
{
    json_t *value =
        shape->type == SCHEMA_STRING ? json_string(text) : yaml_parse(text, strlen(text), NULL);
    if (value == NULL)
        g_error("schemas/%s.yaml: %s is no value", c->kind, text);
    return value;
}

static json_t *parse_list(const compiler *c, const schema *type, const char *text)
{
    json_t *list = arena_tree(c->memory, json_array());
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    for (char **part = parts; *part != NULL; part++)
        json_array_append_new(list, parse_literal(c, type, *part));
    return list;
}

static bool apply_setting(const compiler *c, schema *shape, const char *name, const char *value)
{
    if (g_str_equal(name, "enum")) {
        if (shape->type == SCHEMA_ANY)
            shape->type = SCHEMA_STRING;
        shape->choices = parse_list(c, shape, value);
    } else if (g_str_equal(name, "keys")) {
        shape->keys = parse_list(c, &(schema){.type = SCHEMA_STRING}, value);
    } else if (g_str_equal(name, "default")) {
        shape->fallback = arena_tree(c->memory, parse_literal(c, shape, value));
    } else if (g_str_equal(name, "pattern")) {
        shape->pattern = arena_copy(c->memory, value);
    } else {
        shape->key_format = format_named(value);
        return g_str_equal(name, "named") && shape->key_format != NULL;
    }
    return true;
}

static bool apply_bounds(schema *shape, const char *word)
{
    const char *dots = strstr(word, "..");
    if (dots != NULL && dots != word)
        shape->least = g_ascii_strtoll(word, NULL, 10);
    if (dots != NULL && dots[2] != '\0')
        shape->most = g_ascii_strtoll(dots + 2, NULL, 10);
    return dots != NULL;
}

static bool apply_type(schema *shape, const char *word)
{
    static const char *const names[] = {
        [SCHEMA_ANY] = "any",
        [SCHEMA_STRING] = "string",
        [SCHEMA_BOOL] = "bool",
        [SCHEMA_INT32] = "int32",
        [SCHEMA_INT64] = "int64",
        [SCHEMA_NUMBER] = "number",
        [SCHEMA_INT_OR_STRING] = "int-or-string",
        [SCHEMA_LIST] = "list",
        [SCHEMA_MAP] = "map",
        [SCHEMA_OBJECT] = "object",
    };
    for (size_t type = 0; type < G_N_ELEMENTS(names); type++) {
        if (g_str_equal(word, names[type])) {
            shape->type = (schema_type)type;
            return true;
        }
    }
    shape->format = format_named(word);
    shape->type = g_str_equal(word, "quantity") ? SCHEMA_INT_OR_STRING : SCHEMA_STRING;
    return shape->format != NULL;
}

static bool apply_word(const compiler *c, schema *shape, char *word)
{
    char *equals = strchr(word, '=');
    if (equals != NULL) {
        *equals = '\0';
        return apply_setting(c, shape, word, equals + 1);
    }
    if (g_ascii_isupper(*word))
        *shape = compile_named(c, word);
    else if (g_str_equal(word, "set"))
        shape->is_set = true;
    else if (g_str_equal(word, "atomic"))
        shape->is_atomic = true;
    else if (g_str_equal(word, "open"))
        shape->is_open = true;
    else
        return apply_bounds(shape, word) || apply_type(shape, word);
    return true;
}

/* Returns the schema that the last words were about: `shape`, or its innermost items. */
static schema *apply_words(const compiler *c, schema *shape, const char *text, size_t length)
{
    g_autofree char *copy = g_strndup(text, length);
    char *rest = NULL;
    for (char *next = strtok_r(copy, " ", &rest); next != NULL; next = strtok_r(NULL, " ", &rest)) {
        g_autofree char *word = source_select(next, c->version);
        if (g_strcmp0(word, "of") == 0) {
            schema *items = arena_array(c->memory, schema, 1);
            *items = unbounded;
            shape->items = items;
            shape = items;
        } else if (word != NULL && !apply_word(c, shape, word)) {
            g_error("schemas/%s.yaml: cannot read \"%s\" in: %s", c->kind, next, text);
        }
    }
    return shape;
}

/* A field takes the place of an earlier one of its name. */
static void put_field(schema *fields, size_t *count, schema field)
{
    size_t at = 0;
    while (at < *count && !g_str_equal(fields[at].name, field.name))
        at++;
    fields[at] = field;
    *count = MAX(*count, at + 1);
}

/* The fields of the types in `names`, which are separated by spaces; or with NULL, `object`. */
static schema inherited(const compiler *c, const schema *object, const char *names)
{
    if (names == NULL)
        return *object;
    g_auto(GStrv) parts = g_strsplit(names, " ", 2);
    schema first = compile_named(c, parts[0]), rest = inherited(c, &unbounded, parts[1]);
    schema *fields = arena_array(c->memory, schema, first.field_count + rest.field_count);
    for (size_t i = 0; i < first.field_count; i++)
        fields[i] = first.fields[i];
    for (size_t i = 0; i < rest.field_count; i++)
        put_field(fields, &first.field_count, rest.fields[i]);
    first.fields = fields;
    return first;
}

static void add_fields(const compiler *c, schema *object, const json_t *source)
{
    schema base = inherited(c, object, tree_string(source, "<"));
    schema *fields = arena_array(c->memory, schema, base.field_count + json_object_size(source));
    size_t count = 0;
    for (size_t i = 0; i < base.field_count; i++)
        put_field(fields, &count, base.fields[i]);

    tree_each_member(key, value, source) {
        bool is_field = !g_str_equal(key, ".") && !g_str_equal(key, "<");
        char *name = is_field ? arena_text(c->memory, source_select(key, c->version)) : NULL;
        if (name == NULL)
            continue;
        schema field = compile(c, value);
        field.required = g_str_has_suffix(name, "!");
        name[strcspn(name, "!")] = '\0';
        field.name = name;
        put_field(fields, &count, field);
    }
    object->type = SCHEMA_OBJECT;
    object->fields = fields;
    object->field_count = count;
    for (size_t i = 0; i < count; i++)
        object->has_defaults |= fields[i].fallback != NULL || fields[i].has_defaults;
    if (object->about == NULL)
        object->about = base.about;
}

static schema compile(const compiler *c, const json_t *source)
{
    bool is_object = json_is_object(source);
    const char *line = json_string_value(is_object ? json_object_get(source, ".") : source);
    if (line == NULL && !is_object)
        g_error("schemas/%s.yaml: a field is neither text nor a mapping", c->kind);

    const char *about = is_object ? line : NULL;
    size_t words = is_object ? 0 : strlen(line);
    const char *bar = line != NULL ? strstr(line, " | ") : NULL;
    if (bar != NULL) {
        about = bar + strlen(" | ");
        words = (size_t)(bar - line);
    }

    schema shape = unbounded;
    schema *innermost = words > 0 ? apply_words(c, &shape, line, words) : &shape;
    if (is_object)
        add_fields(c, innermost, source);
    for (schema *outer = &shape; outer != innermost; outer = (schema *)outer->items)
        outer->has_defaults = innermost->has_defaults;
    if (about != NULL)
        shape.about = about;
    else if (shape.about == NULL)
        shape.about = innermost->about;
    return shape;
}

const schema *schema_find(const char *kind, const char *version)
{
    static arena *memory;
    static GHashTable *compiled; /* By "kind/version". */
    if (memory == NULL) {
        memory = arena_new();
        compiled = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_autofree char *key = g_strconcat(kind, "/", version, NULL);
    schema *root = g_hash_table_lookup(compiled, key);
    if (root != NULL || schema_setting(kind, "fields") == NULL)
        return root;

    const compiler c = {.kind = kind, .version = version, .memory = memory};
    root = arena_array(memory, schema, 1);
    *root = compile_named(&c, "Resource");
    add_fields(&c, root, schema_setting(kind, "fields"));
    root->about = json_string_value(schema_setting(kind, "about"));
    g_hash_table_insert(compiled, g_steal_pointer(&key), root);
    return root;
}

const schema *schema_field(const schema *object, const char *name)
{
    for (size_t i = 0; object != NULL && i < object->field_count; i++) {
        const char *candidate = object->fields[i].name;
        if (*candidate == *name && g_str_equal(candidate, name))
            return &object->fields[i];
    }
    return NULL;
}
