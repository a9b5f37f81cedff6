#include "providers/addons/api/source.h"

#include "api/kubernetes/kinds.h"
#include "api/kubernetes/secret.h"
#include "base/digest.h"
#include "base/nonempty.h"
#include "base/yaml.h"
#include "providers/addons/api/resource_set.h"

#define SECRET_TYPE ADDONS_GROUP "/resource-set"

typedef struct {
    const char *field, *key, *text;
    size_t length;
} source_value;

static bool is_secret(const json_t *source)
{
    return tree_is(source, "kind", secret_kind.name);
}

/* By key. Only a file's Secret has stringData. */
static GPtrArray *values_of(arena *memory, const json_t *source)
{
    const char *plain_field = is_secret(source) ? "stringData" : "data";
    json_auto_t *all = json_object();
    json_object_update(all, tree_get(source, "data"));
    json_object_update(all, tree_get(source, plain_field));
    GPtrArray *values = arena_list(memory);
    tree_each(key, arena_tree(memory, tree_sorted_keys(all))) {
        const char *name = json_string_value(key);
        const json_t *plain = json_object_get(tree_get(source, plain_field), name);
        source_value *value = arena_array(memory, source_value, 1);
        *value =
            (source_value){plain_field, name, json_string_value(plain), json_string_length(plain)};
        if (plain == NULL) {
            value->field = "data";
            value->text = secret_get(memory, source, name, &value->length);
        }
        value->text = value->text != NULL ? value->text : "";
        g_ptr_array_add(values, value);
    }
    return values;
}

const char *source_hash(arena *memory, const json_t *source)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    array_each(const source_value, value, values_of(memory, source))
        g_checksum_update(sum, (const guchar *)value->text, (gssize)value->length);
    return arena_printf(memory, "sha256:%s", g_checksum_get_string(sum));
}

bool source_check_type(const json_t *source, GError **error)
{
    return !is_secret(source) || tree_is(source, "type", SECRET_TYPE) ||
           fail(error, ERROR_INVALID, "type: must be " SECRET_TYPE " for a ClusterResourceSet");
}

/* Takes the objects out of a JSON array or a List too. */
static bool add_objects(json_t *objects, json_t *tree, GError **error)
{
    static const char *const required[] = {"apiVersion", "kind", "metadata.name"};
    bool is_list = g_str_has_suffix(nonempty_or(tree_string(tree, "kind"), ""), "List");
    const json_t *items = is_list ? tree_get(tree, "items") : tree;
    tree_each(item, items) {
        if (!add_objects(objects, item, error))
            return false;
    }
    if (json_is_array(items) || json_is_null(tree))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(required); i++) {
        if (!is_nonempty(tree_string(tree, required[i])))
            return fail(error, ERROR_INVALID, "the document has no %s", required[i]);
    }
    return json_array_append(objects, tree) == 0;
}

static bool add_documents(json_t *objects, const source_value *value, GError **error)
{
    if (!g_utf8_validate_len(value->text, value->length, NULL))
        return fail(error, ERROR_INVALID, "is not UTF-8 text");
    yaml_stream stream = yaml_stream_of(value->text, value->length);
    stream.allows_duplicates = true;
    while (!yaml_stream_ended(&stream)) {
        yaml_document document;
        text_position at = {0};
        json_auto_t *tree = yaml_stream_next(&stream, &document, &at, error);
        if (tree == NULL || !add_objects(objects, tree, error)) {
            g_prefix_error(error, "line %d: ", tree == NULL ? at.line : document.line);
            return false;
        }
    }
    return true;
}

/* Objects of these kinds come first, as others refer to them. The rest keep their order. */
static json_t *in_order_of_creation(const json_t *objects)
{
    static const char *const first[] = {"Namespace",
                                        "CustomResourceDefinition",
                                        "StorageClass",
                                        "PersistentVolume",
                                        "PersistentVolumeClaim",
                                        "Secret",
                                        "ConfigMap",
                                        "ServiceAccount",
                                        "LimitRange",
                                        "Pod",
                                        "ReplicaSet",
                                        NULL};
    json_t *sorted = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(first); i++) {
        tree_each(object, objects) {
            const char *kind = tree_string(object, "kind");
            if (first[i] != NULL ? g_str_equal(kind, first[i]) : !g_strv_contains(first, kind))
                json_array_append(sorted, object);
        }
    }
    return sorted;
}

static json_t *parse(const GPtrArray *values, GError **error)
{
    if (values->len == 0)
        return fail_null(error, ERROR_INVALID, "data: holds no manifests");
    json_auto_t *objects = json_array();
    array_each(const source_value, value, values) {
        if (!add_documents(objects, value, error)) {
            g_prefix_error(error, "%s[%s]: ", value->field, value->key);
            return NULL;
        }
    }
    return in_order_of_creation(objects);
}

/* A source may be on its way to a thousand clusters at once, so they share one parsed copy. */
json_t *source_objects(const json_t *source, GError **error)
{
    static json_t *in_use;
    in_use = in_use != NULL ? in_use : json_object();
    json_auto_t *contents = json_pack("[O? O? O?]", tree_get(source, "kind"),
                                      tree_get(source, "data"), tree_get(source, "stringData"));
    hex_digest key = digest_of_tree(contents);
    json_t *objects = json_incref(json_object_get(in_use, key.text));
    tree_each_member(other, parsed, in_use) {
        if (parsed->refcount == 1)
            json_object_del(in_use, other);
    }
    if (objects == NULL) {
        g_autoptr(arena) memory = arena_new();
        objects = parse(values_of(memory, source), error);
        json_object_set(in_use, key.text, objects);
    }
    return objects;
}

bool source_check(const json_t *source, GError **error)
{
    json_auto_t *objects = source_check_type(source, error) ? source_objects(source, error) : NULL;
    return objects != NULL;
}
