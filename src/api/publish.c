#include "api/publish.h"

#include "api/rules.h"
#include "schema/columns.h"
#include "schema/schema.h"

static json_t *crd_version(const api_kind *kind, const char *name)
{
    const schema *shape = schema_find(kind->name, name);
    json_t *openapi = schema_to_openapi(shape);
    tree_set(openapi, "properties.metadata", json_pack("{ss}", "type", "object"));

    bool is_stored = g_str_equal(name, kind->version);
    json_t *version = json_pack("{ss sb sb s{so}}", "name", name, "served", true, "storage",
                                is_stored, "schema", "openAPIV3Schema", openapi);
    if (!is_stored)
        tree_set(version, "deprecated", json_true());
    if (schema_field(shape, "status") != NULL)
        tree_set(version, "subresources.status", json_object());
    tree_set(version, "subresources.scale", tree_copy(schema_setting(kind->name, "scale")));
    if (schema_setting(kind->name, "columns") != NULL)
        tree_set(version, "additionalPrinterColumns", schema_columns(kind->name, name));
    return version;
}

static json_t *crd_names(const api_kind *kind)
{
    g_autofree char *singular = g_ascii_strdown(kind->name, -1);
    json_t *names =
        json_pack("{ss ss+ ss ss s[s]}", "kind", kind->name, "listKind", kind->name, "List",
                  "plural", kind->plural, "singular", singular, "categories", "cluster-api");
    for (size_t i = 0; i < G_N_ELEMENTS(kind->short_names) && kind->short_names[i] != NULL; i++)
        json_array_append_new(tree_ensure_array(names, "shortNames"),
                              json_string(kind->short_names[i]));
    return names;
}

json_t *schema_crd(const api_kind *kind)
{
    const kind_rules *rules = rules_of(kind);
    if (rules == NULL)
        return NULL;
    json_t *versions = json_array();
    for (const api_version *version = rules->versions; version->name != NULL; version++) {
        if (!version->file_only)
            json_array_append_new(versions, crd_version(kind, version->name));
    }
    json_t *crd =
        json_pack("{ss ss s{ss++} s{ss so ss so}}", "apiVersion", "apiextensions.k8s.io/v1", "kind",
                  "CustomResourceDefinition", "metadata", "name", kind->plural, ".", kind->group,
                  "spec", "group", kind->group, "names", crd_names(kind), "scope",
                  kind->cluster_scoped ? "Cluster" : "Namespaced", "versions", versions);
    tree_set(crd, "metadata.labels", tree_copy(schema_setting(kind->name, "labels")));
    return crd;
}

json_t *schema_json(const api_kind *kind, const char *version)
{
    g_autofree char *api_version_text = kind_api_version(kind, version);
    json_t *document = json_pack("{ss ss++}", "$schema", "http://json-schema.org/draft-07/schema#",
                                 "title", kind->name, " ", version);
    json_object_update_new(document, schema_to_json_schema(schema_find(kind->name, version)));
    tree_set(document, "properties.apiVersion.enum", json_pack("[s]", api_version_text));
    tree_set(document, "properties.kind.enum", json_pack("[s]", kind->name));
    json_auto_t *identity = json_pack("[sss]", "apiVersion", "kind", "metadata");
    json_array_extend(tree_ensure_array(document, "required"), identity);
    return document;
}
