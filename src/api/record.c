#include "api/record.h"

#include <string.h>

static int int_of(const json_t *value)
{
    return (int)CLAMP(json_integer_value(value), G_MININT, G_MAXINT);
}

static void read_field(const record_field *field, json_t *value, void *member)
{
    switch (field->type) {
    case FIELD_STRING:
        *(const char **)member = json_string_value(value);
        break;
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        break;
    case FIELD_INT:
    case FIELD_COUNTER:
        *(int *)member = int_of(value);
        break;
    case FIELD_OPTIONAL_INT:
        *(optional_int *)member = (optional_int){json_is_integer(value), int_of(value)};
        break;
    case FIELD_INSTANT:
        *(instant *)member = instant_parse(json_string_value(value));
        break;
    case FIELD_TREE:
        *(json_t **)member = value;
        break;
    case FIELD_RECORD:
        record_read(field->nested, value, member);
        break;
    }
}

void record_read(const record_type *type, const json_t *tree, void *record)
{
    tree_reader reader = {.root = tree};
    for (size_t i = 0; i < type->field_count; i++) {
        const record_field *field = &type->fields[i];
        read_field(field, tree_read(&reader, field->path), (char *)record + field->offset);
    }
}

static bool is_stored(const record_field *field, const json_t *value, const void *member)
{
    const optional_int *optional = member;
    switch (field->type) {
    case FIELD_STRING:
        return g_strcmp0(*(const char *const *)member, json_string_value(value)) == 0;
    case FIELD_BOOL:
        return *(const bool *)member == json_is_true(value);
    case FIELD_INT:
    case FIELD_COUNTER:
        return *(const int *)member == int_of(value);
    case FIELD_OPTIONAL_INT:
        return optional->is_set == json_is_integer(value) && int_or(*optional, 0) == int_of(value);
    case FIELD_INSTANT:
        return *(const instant *)member == instant_parse(json_string_value(value));
    case FIELD_TREE:
        return tree_equal(*(json_t *const *)member, value);
    case FIELD_RECORD:
        break;
    }
    return false;
}

/* NULL for a member that is unset. */
static json_t *value_of(const record_field *field, const void *member)
{
    const optional_int *optional = member;
    const instant *when = member;
    switch (field->type) {
    case FIELD_STRING:
        return json_string(*(const char *const *)member);
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_INT:
    case FIELD_COUNTER:
        return json_integer(*(const int *)member);
    case FIELD_OPTIONAL_INT:
        return optional->is_set ? json_integer(optional->value) : NULL;
    case FIELD_INSTANT:
        return *when != 0 ? json_string(instant_format(*when).text) : NULL;
    case FIELD_TREE:
        return tree_copy(*(json_t *const *)member);
    case FIELD_RECORD:
        break;
    }
    return NULL;
}

typedef struct {
    char *path;
    json_t *value;
} field_change;

static bool is_untouched(const record_field *field, const void *member, const void *before)
{
    static const size_t sizes[] = {
        [FIELD_STRING] = sizeof(char *),   [FIELD_BOOL] = sizeof(bool),
        [FIELD_INT] = sizeof(int),         [FIELD_COUNTER] = sizeof(int),
        [FIELD_INSTANT] = sizeof(instant), [FIELD_OPTIONAL_INT] = sizeof(optional_int),
        [FIELD_TREE] = sizeof(json_t *),
    };
    size_t size = field->type == FIELD_RECORD ? field->nested->size : sizes[field->type];
    return before != NULL && memcmp(member, before, size) == 0;
}

static void collect_changes(const record_type *type, const char *record, const char *as_read,
                            const json_t *tree, const char *prefix, GArray *changes)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const record_field *field = &type->fields[i];
        const char *member = record + field->offset;
        const char *before = as_read != NULL ? as_read + field->offset : NULL;
        if (is_untouched(field, member, before))
            continue;
        const json_t *value = tree_get(tree, field->path);
        if (field->type == FIELD_RECORD) {
            g_autofree char *inner =
                g_strconcat(prefix, field->path, *field->path ? "." : "", NULL);
            collect_changes(field->nested, member, before, value, inner, changes);
        } else if (!is_stored(field, value, member)) {
            field_change found = {g_strconcat(prefix, field->path, NULL), value_of(field, member)};
            g_array_append_val(changes, found);
        }
    }
}

void record_write_edits(const record_type *type, const void *record, const void *as_read,
                        json_t *tree)
{
    /* All changes are collected before any is made, as a member may point into a value that another
     * member replaces. */
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(field_change));
    collect_changes(type, record, as_read, tree, "", changes);
    for (guint i = 0; i < changes->len; i++) {
        field_change *each = &g_array_index(changes, field_change, i);
        tree_set(tree, each->path, each->value);
        g_free(each->path);
    }
}

void record_write(const record_type *type, const void *record, json_t *tree)
{
    record_write_edits(type, record, NULL, tree);
}

static void add_counters(const record_type *type, json_t *tree, const char *prefix)
{
    for (size_t i = 0; i < type->field_count; i++) {
        const record_field *field = &type->fields[i];
        if (field->type != FIELD_COUNTER && field->type != FIELD_RECORD)
            continue;
        g_autofree char *path = g_strconcat(
            prefix, *prefix != '\0' && *field->path != '\0' ? "." : "", field->path, NULL);
        if (field->type == FIELD_RECORD)
            add_counters(field->nested, tree, path);
        else if (tree_get(tree, path) == NULL)
            tree_set(tree, path, json_integer(0));
    }
}

void record_add_counters(const record_type *type, json_t *tree)
{
    add_counters(type, tree, "");
}

json_t *record_to_tree(const record_type *type, const void *record)
{
    json_t *tree = json_object();
    record_write(type, record, tree);
    record_add_counters(type, tree);
    return tree;
}
