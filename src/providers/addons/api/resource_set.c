#include "providers/addons/api/resource_set.h"

#include "api/core/shared_rules.h"
#include "api/core/versions.h"
#include "api/names.h"
#include "api/selector.h"

static const record_field spec_fields[] = {
    FIELD(resource_set_spec, selector, "clusterSelector"),
    FIELD(resource_set_spec, sources, "resources"),
    FIELD(resource_set_spec, strategy, "strategy"),
};
static const record_type spec_record = RECORD_TYPE(resource_set_spec, spec_fields);

static const record_field fields[] = {
    NESTED(resource_set, spec, "spec", &spec_record),
    FIELD(resource_set, observed_generation, "status.observedGeneration"),
};

static const record_field indexed_fields[] = {
    NESTED(resource_set_indexed_fields, spec, "spec", &spec_record),
    INDEXED_FIELD(resource_set_indexed_fields, paused),
};

static void summarize(G_GNUC_UNUSED arena *memory, const void *record, void *indexed)
{
    const resource_set *set = record;
    *(resource_set_indexed_fields *)indexed = (resource_set_indexed_fields){
        .spec = set->spec, .paused = meta_annotation(&set->meta, ANNOTATION_PAUSED) != NULL};
}

const api_kind resource_set_kind = {
    ADDONS_GROUP,
    "ClusterResourceSet",
    "clusterresourcesets",
    "v1beta2",
    .record = &(const record_type)RECORD_TYPE(resource_set, fields),
    .indexed = &(const record_type)RECORD_TYPE(resource_set_indexed_fields, indexed_fields),
    .summarize = summarize,
};

bool resource_set_selects(const resource_set_spec *spec, const json_t *cluster_labels)
{
    return !selector_is_empty(spec->selector) && selector_matches(spec->selector, cluster_labels);
}

bool resource_set_reconciles(const resource_set_spec *spec)
{
    return g_strcmp0(spec->strategy, "Reconcile") == 0;
}

/* Rules */

#define SELECTOR "spec.clusterSelector"

static void fill_defaults(const review *r)
{
    if (tree_get(r->object, "spec") != NULL)
        review_default(r, "spec.strategy", json_string("ApplyOnce"));
}

static void check(const review *r)
{
    const json_t *selector = tree_get(r->object, SELECTOR);
    if (check_selector(r, selector, SELECTOR) && selector != NULL && selector_is_empty(selector))
        review_reject(r, SELECTOR, "must not be empty, as it would select no Cluster");
}

static void check_update(const review *r)
{
    g_autofree char *before = selector_format(tree_get(r->old, SELECTOR));
    g_autofree char *after = selector_format(tree_get(r->object, SELECTOR));
    if (!g_str_equal(before, after))
        review_reject(r, SELECTOR, "cannot be changed");
    review_immutable_once_set(r, "spec.strategy");
}

const kind_rules resource_set_rules = {
    .kind = &resource_set_kind,
    .versions = {{"v1alpha3", true, status_moves},
                 {"v1alpha4", true, status_moves},
                 {"v1beta1", false, status_moves},
                 {"v1beta2"}},
    .fill_defaults = fill_defaults,
    .check = check,
    .check_update = check_update,
};
