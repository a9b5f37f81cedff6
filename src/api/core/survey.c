#include "api/core/survey.h"

#include "api/core/kinds.h"
#include "api/selector.h"
#include "base/suggest.h"

enum {
    MOST_NAMES_COMPARED = 100, /* Past this, looking for a near name would take quadratic time. */
    MOST_RIVALS_COMPARED = 1000,
};

/* The names of the input's objects in one namespace, gathered by kind when first asked for. */
typedef struct {
    const admission_context *context;
    const char *namespace;
    GHashTable *by_kind;
} name_index;

static const json_t *names_of(name_index *index, const api_kind *kind)
{
    json_t *names = g_hash_table_lookup(index->by_kind, kind);
    if (names != NULL)
        return names;
    names = json_object();
    json_auto_t *objects = index->context->list(index->context->data, kind, index->namespace);
    tree_each(object, objects)
        json_object_set_new_nocheck(names, tree_string(object, "metadata.name"), json_true());
    g_hash_table_insert(index->by_kind, (void *)kind, names);
    return names;
}

static void warn_if_absent(const review *r, const char *path, const api_kind *kind,
                           const char *name, const json_t *names)
{
    if (json_object_get(names, name) != NULL)
        return;
    suggestion nearest = {.typed = name};
    if (json_object_size(names) <= MOST_NAMES_COMPARED) {
        tree_each_member(other, unused, names)
            suggestion_offer(&nearest, other);
    }
    g_autofree char *hint =
        nearest.best != NULL ? g_strdup_printf("; did you mean \"%s\"?", nearest.best) : NULL;
    review_warn(r, path, "%.63s \"%.253s\" is not in the input%s", kind->name, name,
                hint != NULL ? hint : "");
}

static void survey_object(const review *r, name_index *index)
{
    static const char *const references[] = {
        "spec.infrastructureRef",
        "spec.controlPlaneRef",
        "spec.bootstrap.configRef",
        "spec.template.spec.infrastructureRef",
        "spec.template.spec.bootstrap.configRef",
    };
    const char *cluster = tree_string(r->object, "spec.clusterName");
    const json_t *clusters = names_of(index, &cluster_kind);
    if (cluster != NULL && json_object_size(clusters) > 0)
        warn_if_absent(r, "spec.clusterName", &cluster_kind, cluster, clusters);
    bool looks_whole = cluster != NULL && json_object_get(clusters, cluster) != NULL;

    for (size_t i = 0; i < G_N_ELEMENTS(references); i++) {
        const json_t *reference = tree_get(r->object, references[i]);
        const char *group = tree_string(reference, "apiGroup");
        const char *kind_name = tree_string(reference, "kind");
        const char *name = tree_string(reference, "name");
        if (group == NULL || kind_name == NULL || name == NULL)
            continue;
        const api_kind *kind = kind_of(group, kind_name);
        const json_t *names = names_of(index, kind);
        if (looks_whole || json_object_size(names) > 0)
            warn_if_absent(r, references[i], kind, name, names);
    }
}

void survey_references(const review *group, size_t count)
{
    g_autoptr(GHashTable) by_kind = g_hash_table_new_full(NULL, NULL, NULL, tree_release);
    name_index index = {group->context, tree_string(group->object, "metadata.namespace"), by_kind};
    for (size_t i = 0; i < count; i++)
        survey_object(&group[i], &index);
}

static json_t *machine_labels(const json_t *deployment)
{
    return tree_get(deployment, "spec.template.metadata.labels");
}

/* The deployments whose machines carry the rarest of the labels that `selector` wants. */
static const json_t *likely_matches(const json_t *by_label, const json_t *selector)
{
    const json_t *fewest = NULL;
    tree_each_member(key, value, tree_get(selector, "matchLabels")) {
        const json_t *carriers =
            json_object_get(json_object_get(by_label, key), json_string_value(value));
        if (fewest == NULL || json_array_size(carriers) < json_array_size(fewest))
            fewest = carriers;
    }
    return fewest;
}

static json_t *child_of(json_t *parent, const char *key, json_t *(*make)(void))
{
    if (json_object_get(parent, key) == NULL)
        json_object_set_new_nocheck(parent, key, make());
    return json_object_get(parent, key);
}

static void warn_of_rival(const review *r, const json_t *by_label)
{
    const json_t *selector = tree_get(r->object, "spec.selector");
    const json_t *rivals = likely_matches(by_label, selector);
    for (size_t i = 0; i < MIN(json_array_size(rivals), MOST_RIVALS_COMPARED); i++) {
        const json_t *rival = json_array_get(rivals, i);
        const char *name = tree_string(rival, "metadata.name");
        if (name != NULL && !tree_is(r->object, "metadata.name", name) &&
            selector_matches(selector, machine_labels(rival))) {
            review_warn(r, "spec.selector", "also matches the machines of %.63s", name);
            return;
        }
    }
}

void survey_selectors(const review *group, size_t count)
{
    json_auto_t *by_label = json_object();
    for (size_t i = 0; i < count; i++) {
        tree_each_member(key, value, machine_labels(group[i].object)) {
            json_t *by_value = child_of(by_label, key, json_object);
            json_array_append(child_of(by_value, json_string_value(value), json_array),
                              group[i].object);
        }
    }
    for (size_t i = 0; i < count; i++)
        warn_of_rival(&group[i], by_label);
}
