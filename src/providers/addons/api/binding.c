#include "providers/addons/api/binding.h"

#include <string.h>

#include "base/nonempty.h"
#include "providers/addons/api/resource_set.h"

const char *binding_key(arena *memory, const char *set_name, const json_t *source)
{
    return arena_printf(memory, "%s/%s/%s", set_name, nonempty_or(tree_string(source, "kind"), ""),
                        nonempty_or(tree_string(source, "name"), ""));
}

json_t *binding_failures(arena *memory, const resource_set_binding *binding)
{
    const char *text = meta_annotation(&binding->meta, ANNOTATION_APPLY_FAILURES);
    return text != NULL ? arena_tree(memory, tree_parse(text, strlen(text), NULL)) : NULL;
}

static const record_field fields[] = {
    FIELD(resource_set_binding, cluster_name, "spec.clusterName"),
    FIELD(resource_set_binding, sets, "spec.bindings"),
};

static const record_field indexed_fields[] = {
    INDEXED_FIELD(binding_indexed_fields, sets),
    INDEXED_FIELD(binding_indexed_fields, owners),
    INDEXED_FIELD(binding_indexed_fields, hashes),
    INDEXED_FIELD(binding_indexed_fields, failures),
};

static void summarize(arena *memory, const void *record, void *indexed)
{
    const resource_set_binding *binding = record;
    const json_t *owners = tree_get(binding->meta.tree, "metadata.ownerReferences");
    json_t *hashes = arena_tree(memory, json_object());
    tree_each(set, binding->sets) {
        const char *name = nonempty_or(tree_string(set, BINDING_SET_NAME), "");
        tree_each(source, tree_get(set, "resources")) {
            if (tree_bool(source, "applied"))
                json_object_set_new(hashes, binding_key(memory, name, source),
                                    json_string(nonempty_or(tree_string(source, "hash"), "")));
        }
    }
    *(binding_indexed_fields *)indexed = (binding_indexed_fields){
        .sets = arena_tree(memory, tree_set_of(binding->sets, BINDING_SET_NAME)),
        .owners = arena_tree(memory, tree_set_of(owners, "uid")),
        .hashes = hashes,
        .failures = binding_failures(memory, binding),
    };
}

const api_kind binding_kind = {
    ADDONS_GROUP,
    "ClusterResourceSetBinding",
    "clusterresourcesetbindings",
    "v1beta2",
    .record = &(const record_type)RECORD_TYPE(resource_set_binding, fields),
    .indexed = &(const record_type)RECORD_TYPE(binding_indexed_fields, indexed_fields),
    .summarize = summarize,
};

static void check_update(const review *r)
{
    review_immutable_once_set(r, "spec.clusterName");
}

const kind_rules binding_rules = {
    .kind = &binding_kind,
    .versions = {{"v1beta1"}, {"v1beta2"}},
    .check_update = check_update,
};
