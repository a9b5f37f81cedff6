#include "api/meta.h"

#include "api/names.h"

#define FINALIZERS "metadata.finalizers"
#define OWNERS "metadata.ownerReferences"

const record_type bare_record = {.size = sizeof(object_meta)};

static const record_field meta_fields[] = {
    FIELD(object_meta, namespace, "namespace"),
    FIELD(object_meta, name, "name"),
    FIELD(object_meta, uid, "uid"),
    FIELD(object_meta, resource_version, "resourceVersion"),
    FIELD(object_meta, generation, "generation"),
    FIELD(object_meta, created, "creationTimestamp"),
    FIELD(object_meta, deleted, "deletionTimestamp"),
};
static const record_type meta_record = RECORD_TYPE(object_meta, meta_fields);

static void read_object(object_meta *meta)
{
    meta->api_version = tree_string(meta->tree, "apiVersion");
    record_read(&meta_record, tree_get(meta->tree, "metadata"), meta);
    record_read(meta->kind->record, meta->tree, meta);
    meta->deleting = meta->deleted != 0;
    if (meta->namespace == NULL)
        meta->namespace = "";
}

void *object_decode(arena *memory, const api_kind *kind, json_t *tree)
{
    object_meta *meta = arena_alloc(memory, 1, kind->record->size);
    meta->tree = tree;
    meta->kind = kind;
    read_object(meta);
    return meta;
}

void *object_draft(arena *memory, const void *record)
{
    const object_meta *original = record;
    object_meta *draft =
        arena_own(memory, g_memdup2(original, original->kind->record->size), g_free);
    draft->tree = arena_tree(memory, tree_draft(original->tree));
    return draft;
}

static void release_tree(void *record)
{
    json_decref(((object_meta *)record)->tree);
}

const object_meta *object_open(const api_kind *kind, json_t *tree)
{
    object_meta *meta = g_rc_box_alloc0(kind->record->size);
    *meta = (object_meta){json_incref(tree), kind};
    read_object(meta);
    return meta;
}

const object_meta *object_retain(const object_meta *opened)
{
    return g_rc_box_acquire((void *)opened);
}

void object_release(const void *opened)
{
    g_rc_box_release_full((void *)opened, release_tree);
}

json_t *object_encode(void *record)
{
    object_meta *meta = record;
    record_write(meta->kind->record, record, meta->tree);
    read_object(meta);
    return meta->tree;
}

void *object_new(arena *memory, const api_kind *kind, const char *namespace, const char *name)
{
    g_autofree char *api_version = kind->version ? kind_api_version(kind, kind->version) : NULL;
    json_t *tree =
        json_pack("{ss* ss s{ss ss*}}", "apiVersion", api_version, "kind", kind->name, "metadata",
                  "name", name, "namespace", kind->cluster_scoped ? NULL : namespace);
    return object_decode(memory, kind, arena_tree(memory, tree));
}

char *object_title(const api_kind *kind, const char *namespace, const char *name)
{
    if (namespace == NULL || *namespace == '\0')
        return g_strconcat(kind->name, " ", name, NULL);
    return g_strconcat(kind->name, " ", namespace, "/", name, NULL);
}

guint64 object_version(const json_t *object)
{
    const char *version = tree_string(object, "metadata.resourceVersion");
    return version != NULL ? g_ascii_strtoull(version, NULL, 10) : 0;
}

const char *annotation_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(tree_get(object, "metadata.annotations"), key));
}

void annotate(json_t *object, const char *key, const char *value)
{
    if (value != NULL) {
        json_object_set_new(tree_ensure_object(object, "metadata.annotations"), key,
                            json_string(value));
        return;
    }
    json_t *annotations = tree_get(object, "metadata.annotations");
    if (json_object_del(annotations, key) == 0 && json_object_size(annotations) == 0)
        json_object_del(tree_get(object, "metadata"), "annotations");
}

json_t *meta_labels(const object_meta *meta)
{
    return tree_get(meta->tree, "metadata.labels");
}

json_t *meta_annotations(const object_meta *meta)
{
    return tree_get(meta->tree, "metadata.annotations");
}

const char *meta_label(const object_meta *meta, const char *key)
{
    return json_string_value(json_object_get(meta_labels(meta), key));
}

const char *meta_annotation(const object_meta *meta, const char *key)
{
    return annotation_of(meta->tree, key);
}

static void set_in_map(json_t *tree, const char *path, const char *key, const char *value)
{
    const json_t *present = json_object_get(tree_get(tree, path), key);
    if (value == NULL && present != NULL)
        json_object_del(tree_unshare(tree, path), key);
    else if (value != NULL && !tree_is(present, "", value))
        json_object_set_new(tree_ensure_object(tree, path), key, json_string(value));
}

void meta_set_label(object_meta *meta, const char *key, const char *value)
{
    set_in_map(meta->tree, "metadata.labels", key, value);
}

void meta_set_annotation(object_meta *meta, const char *key, const char *value)
{
    set_in_map(meta->tree, "metadata.annotations", key, value);
}

gint64 meta_int_annotation(const object_meta *meta, const char *key, gint64 absent)
{
    const char *text = meta_annotation(meta, key);
    gint64 value = absent;
    if (text != NULL)
        g_ascii_string_to_signed(text, 10, G_MININT, G_MAXINT, &value, NULL);
    return value;
}

void meta_set_int_annotation(object_meta *meta, const char *key, gint64 value)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    meta_set_annotation(meta, key, text);
}

bool asks_to_orphan(const object_meta *meta)
{
    return g_strcmp0(meta_annotation(meta, ANNOTATION_ORPHAN), "true") == 0;
}

bool is_imported(const object_meta *meta)
{
    return meta_annotation(meta, ANNOTATION_IMPORTED) != NULL;
}

const char *cloud_name_of(const object_meta *meta)
{
    return is_imported(meta) ? meta_annotation(meta, ANNOTATION_IMPORTED) : meta->name;
}

void meta_drop_field_ownership(object_meta *meta)
{
    tree_set(meta->tree, "metadata.managedFields", json_pack("[{}]"));
}

bool meta_has_finalizers(const object_meta *meta)
{
    return json_array_size(tree_get(meta->tree, "metadata.finalizers")) > 0;
}

bool meta_has_finalizer(const object_meta *meta, const char *finalizer)
{
    return tree_contains(tree_get(meta->tree, FINALIZERS), finalizer);
}

void meta_add_finalizer(object_meta *meta, const char *finalizer)
{
    if (!meta_has_finalizer(meta, finalizer))
        json_array_append_new(tree_ensure_array(meta->tree, FINALIZERS), json_string(finalizer));
}

static size_t count_items(const object_meta *meta, const char *path)
{
    return json_array_size(tree_get(meta->tree, path));
}

static const json_t *item_at(const object_meta *meta, const char *path, size_t index)
{
    return json_array_get(tree_get(meta->tree, path), index);
}

static void remove_item(json_t *tree, const char *path, size_t index)
{
    json_t *list = tree_unshare(tree, path);
    json_array_remove(list, index);
    if (json_array_size(list) == 0)
        tree_set(tree, path, NULL);
}

void meta_remove_finalizer(object_meta *meta, const char *finalizer)
{
    for (size_t i = count_items(meta, FINALIZERS); i-- > 0;) {
        if (tree_is(item_at(meta, FINALIZERS, i), "", finalizer))
            remove_item(meta->tree, FINALIZERS, i);
    }
}

static owner_ref owner_ref_of(const json_t *reference)
{
    return (owner_ref){kind_of_object(reference), tree_string(reference, "name"),
                       tree_string(reference, "uid")};
}

owner_ref meta_controller(const object_meta *meta)
{
    tree_each(reference, tree_get(meta->tree, OWNERS)) {
        if (tree_bool(reference, "controller"))
            return owner_ref_of(reference);
    }
    return (owner_ref){0};
}

owner_ref meta_owner(const object_meta *meta, const api_kind *kind)
{
    tree_each(reference, tree_get(meta->tree, OWNERS)) {
        if (kind_of_object(reference) == kind)
            return owner_ref_of(reference);
    }
    return (owner_ref){0};
}

void meta_set_owner(object_meta *meta, const object_meta *owner, bool as_controller)
{
    const json_t *present = tree_find(tree_get(meta->tree, OWNERS), "uid", owner->uid);
    if (present != NULL && (!as_controller || tree_bool(present, "controller")))
        return;

    for (size_t i = count_items(meta, OWNERS); i-- > 0;) {
        const json_t *other = item_at(meta, OWNERS, i);
        bool is_same = kind_of_object(other) == owner->kind && tree_is(other, "name", owner->name);
        if (is_same || (as_controller && tree_bool(other, "controller")))
            remove_item(meta->tree, OWNERS, i);
    }
    json_t *reference = json_pack("{ss ss ss ss}", "apiVersion", owner->api_version, "kind",
                                  owner->kind->name, "name", owner->name, "uid", owner->uid);
    if (as_controller) {
        tree_set(reference, "controller", json_true());
        tree_set(reference, "blockOwnerDeletion", json_true());
    }
    json_array_append_new(tree_ensure_array(meta->tree, OWNERS), reference);
}

void meta_remove_owners(object_meta *meta, const api_kind *kind)
{
    for (size_t i = count_items(meta, OWNERS); i-- > 0;) {
        if (kind_of_object(item_at(meta, OWNERS, i)) == kind)
            remove_item(meta->tree, OWNERS, i);
    }
}
