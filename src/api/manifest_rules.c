#include "api/manifest_rules.h"

#include "api/convert.h"
#include "api/empty_values.h"
#include "api/examine.h"
#include "api/kubernetes/kinds.h"
#include "api/references.h"
#include "base/suggest.h"
#include "schema/schema.h"

static bool is_an_object(const json_t *tree, fault_list *faults)
{
    if (!json_is_object(tree)) {
        faults_add(faults, FAULT_SYNTAX, "", "must be a mapping with apiVersion and kind%s",
                   json_is_array(tree) ? "; put a list of objects under the items of a List" : "");
        return false;
    }
    static const char *const keys[] = {"apiVersion", "kind"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (json_string_length(tree_get(tree, keys[i])) == 0)
            faults_add(faults, FAULT_MISSING, keys[i], "is required, as a string");
    }
    const text_format *kind_name = format_named("kind-name");
    if (faults->count == 0 && !kind_name->accepts(tree_string(tree, "kind")))
        faults_add(faults, FAULT_VALUE, "kind", "must be %s", kind_name->wanted);
    return faults->count == 0;
}

/* A slip in the kind or group would otherwise have the object skipped in silence. All of the core
 * group's kinds are known, but a near name elsewhere may be another provider's. */
static void suspect_misspelling(manifest *m, const json_t *tree)
{
    bool lacks_version = g_str_has_suffix(m->version, CLUSTER_GROUP);
    const char *group = lacks_version ? m->version : m->kind->group;
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        const api_kind *known = (*rules)->kind;
        if (g_str_equal(m->kind->name, known->name) &&
            (*group == '\0' || g_str_has_suffix(group, CLUSTER_GROUP) ||
             is_slip_for(group, known->group))) {
            faults_add(&m->faults, FAULT_UNKNOWN, "apiVersion",
                       "\"%.80s\" has no such kind; did you mean \"%s/%s\"?",
                       tree_string(tree, "apiVersion"), known->group, known->version);
            return;
        }
        if (g_str_equal(group, known->group) && is_slip_for(m->kind->name, known->name)) {
            faults_add(&m->faults,
                       g_str_equal(group, CLUSTER_GROUP) ? FAULT_UNKNOWN : FAULT_WARNING, "kind",
                       "unknown kind; did you mean \"%s\"?", known->name);
            return;
        }
    }
}

void manifest_fill_namespace(json_t *tree, const char *namespace)
{
    json_t *metadata = tree_get(tree, "metadata");
    if (!json_is_object(metadata))
        return;
    /* kustomize gives a namespace to every kind that it does not know, and a server drops it. */
    const api_kind *kind = kind_of_object(tree);
    const json_t *given = tree_get(metadata, "namespace");
    if (kind != NULL && kind->cluster_scoped && json_is_string(given))
        tree_set(metadata, "namespace", NULL);
    else if ((kind == NULL || !kind->cluster_scoped) && (given == NULL || tree_is(given, "", "")))
        tree_set_string(metadata, "namespace", namespace);
}

/* No store takes a status from a file, so only its shape has to be right. */
static void soften_status_faults(fault_list *faults)
{
    for (size_t i = 0; i < faults->count; i++) {
        fault *found = &faults->items[i];
        if ((found->class == FAULT_VALUE || found->class == FAULT_MISSING) &&
            path_is_within(found->path, "status"))
            found->class = FAULT_WARNING;
    }
}

static bool is_surveyed(const api_kind *kind)
{
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        if ((*rules)->survey != NULL && (kind == (*rules)->kind || kind == (*rules)->surveyed_with))
            return true;
    }
    return false;
}

/* A Secret that SOPS has encrypted is valid in a repository, though it cannot be applied. */
static void check_secret(json_t *tree, manifest_purpose purpose, fault_list *faults)
{
    if (purpose == MANIFESTS_TO_CONVERT ||
        (purpose == MANIFESTS_TO_VALIDATE && json_object_get(tree, "sops") != NULL))
        return;
    json_auto_t *checked = tree_copy(tree);
    schema_check(schema_find(secret_kind.name, secret_kind.version), checked, faults);
}

static bool is_irrelevant(const fault *found, manifest_purpose purpose)
{
    static const char *const contents[] = {"spec",       "status",          "data",
                                           "stringData", "metadata.labels", "metadata.annotations"};
    for (size_t i = 0; purpose == MANIFESTS_TO_DELETE && i < G_N_ELEMENTS(contents); i++) {
        if (path_is_within(found->path, contents[i]))
            return true;
    }
    return false;
}

void manifest_drop_irrelevant_faults(manifest *m, manifest_purpose purpose)
{
    for (size_t i = m->faults.count; i > 0; i--) {
        if (is_irrelevant(&m->faults.items[i - 1], purpose))
            faults_remove(&m->faults, i - 1);
    }
}

void manifest_examine(manifest *m, json_t *tree, const manifest_options *options, links *notes)
{
    if (!is_an_object(tree, &m->faults))
        return;
    const kind_rules *rules = rules_of_object(tree);
    const api_version *version = rules != NULL ? rules_version(rules, m->version) : NULL;
    m->has_schema = rules != NULL;
    m->kind = rules != NULL ? rules->kind : kind_of_object(tree);
    links_begin(notes, m);

    if (m->kind == &secret_kind) {
        check_secret(tree, options->purpose, &m->faults);
    } else if (rules == NULL) {
        suspect_misspelling(m, tree);
    } else if (version == NULL) {
        g_autofree char *known = rules_version_names(rules);
        faults_add(&m->faults, FAULT_UNKNOWN, "apiVersion", "unknown version; use one of %s",
                   known);
        return;
    } else {
        const schema *shape = schema_find(m->kind->name, version->name);
        check_null_fields(tree, shape, &m->faults);
        schema_check(shape, tree, &m->faults);
        soften_status_faults(&m->faults);
        convert_up(tree, rules, version, options->context);
    }
    if (options->purpose != MANIFESTS_TO_VALIDATE)
        m->written = tree_copy(tree);
    if (rules != NULL)
        examine(rules, version, g_str_equal(version->name, m->kind->version),
                &(review){tree, NULL, options->context, &m->faults, notes});
    if (options->purpose == MANIFESTS_TO_VALIDATE && faults_errors(&m->faults) == 0) {
        m->unreconciled = json_object();
        references_add_unreconciled(m->unreconciled, tree);
    }
    if (options->purpose != MANIFESTS_TO_VALIDATE || is_surveyed(m->kind))
        m->object = json_incref(tree);

    bool needs_name =
        options->purpose == MANIFESTS_TO_APPLY || options->purpose == MANIFESTS_TO_DELETE;
    manifest_drop_irrelevant_faults(m, options->purpose);
    if (needs_name && faults_errors(&m->faults) == 0 && *m->name == '\0')
        faults_add(&m->faults, FAULT_MISSING, "metadata.name", "is required");
}

guint manifest_group_hash(const void *m)
{
    return g_direct_hash(((const manifest *)m)->kind) ^
           g_str_hash(((const manifest *)m)->namespace);
}

gboolean manifest_group_equal(const void *a, const void *b)
{
    const manifest *first = a, *second = b;
    return first->kind == second->kind && g_str_equal(first->namespace, second->namespace);
}

static json_t *list_group(void *groups, const api_kind *kind, const char *namespace)
{
    const manifest key = {.kind = kind, .namespace = namespace != NULL ? namespace : ""};
    json_t *objects = json_array();
    array_each(manifest, m, g_hash_table_lookup(groups, &key))
        json_array_append(objects, m->object);
    return objects;
}

static void survey_group(void *first, void *manifests, void *context)
{
    const GPtrArray *group = manifests;
    const kind_rules *rules = rules_of(((manifest *)first)->kind);
    if (rules == NULL || rules->survey == NULL)
        return;
    g_autofree fault_list *found = g_new0(fault_list, group->len);
    g_autofree review *reviews = g_new(review, group->len);
    for (guint i = 0; i < group->len; i++)
        reviews[i] = (review){((manifest *)group->pdata[i])->object, NULL, context, &found[i]};
    rules->survey(reviews, group->len);
    for (guint i = 0; i < group->len; i++) {
        manifest *m = group->pdata[i];
        examine_add_faults(&m->faults, &found[i], rules_version(rules, m->version));
    }
}

void manifests_survey(const GPtrArray *manifests)
{
    g_autoptr(GHashTable) groups = g_hash_table_new_full(manifest_group_hash, manifest_group_equal,
                                                         NULL, (GDestroyNotify)g_ptr_array_unref);
    array_each(manifest, m, manifests) {
        if (m->object == NULL || !is_surveyed(m->kind))
            continue;
        if (!g_hash_table_contains(groups, m))
            g_hash_table_insert(groups, m, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(groups, m), m);
    }
    g_hash_table_foreach(groups, survey_group,
                         &(admission_context){.list = list_group, .data = groups});
}
