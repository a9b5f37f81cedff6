#include "api/admission.h"

#include <string.h>

#include "api/convert.h"
#include "api/core/rules.h"
#include "api/examine.h"
#include "api/meta.h"
#include "api/names.h"
#include "schema/schema.h"

enum {
    ANNOTATIONS_LIMIT = 256 << 10
};

static const admission_context no_context;

static void check_metadata(const review *r, const json_t *metadata)
{
    if (tree_get(metadata, "name") == NULL && tree_get(metadata, "generateName") == NULL)
        faults_add(r->faults, FAULT_MISSING, "metadata.name", "is required");
    const char *namespace = tree_string(metadata, "namespace");
    if (namespace != NULL && !is_dns_label(namespace))
        review_reject(r, "metadata.namespace", "must be %s", format_named("dns-label")->wanted);

    size_t bytes = 0;
    tree_each_member(key, value, tree_get(metadata, "annotations"))
        bytes += strlen(key) + json_string_length(value);
    if (bytes > ANNOTATIONS_LIMIT)
        review_reject(r, "metadata.annotations", "must be at most %d KiB in all",
                      ANNOTATIONS_LIMIT >> 10);
}

/* A pool that lost the annotation, or got another name in it, would leave its group behind. */
static void check_imported(const review *r)
{
    const char *path = "metadata.annotations[" ANNOTATION_IMPORTED "]";
    const char *name = annotation_of(r->object, ANNOTATION_IMPORTED);
    const object_meta old = {.tree = (json_t *)r->old,
                             .name = tree_string(r->old, "metadata.name")};
    if (name != NULL && *name == '\0')
        review_reject(r, path, "must be the name that the group has in the cloud");
    else if (meta_has_finalizers(&old) && (name != NULL || is_imported(&old)) &&
             g_strcmp0(name, cloud_name_of(&old)) != 0)
        review_reject(r, path, "cannot be changed or removed: the pool's group is %.255s",
                      cloud_name_of(&old));
}

/* A stored reference has no namespace field, so a reference to another namespace is found among the
 * values that conversion set aside. */
static void check_reference_namespaces(const review *r, const char *own)
{
    json_auto_t *leftovers = own != NULL ? convert_leftovers(r->object) : NULL;
    tree_each_member(path, pair, leftovers) {
        const char *named = tree_string(json_array_get(pair, 1), "namespace");
        if (named == NULL || *named == '\0' || g_str_equal(named, own) ||
            !path_is_within(path, "spec") ||
            !tree_equal(path_get(r->object, path), json_array_get(pair, 0)))
            continue;
        g_autofree char *field = g_strconcat(path, ".namespace", NULL);
        review_reject(r, field, "must be the object's own namespace, \"%.63s\", not \"%.63s\"", own,
                      named);
    }
}

static void check_without_status(const schema *shape, json_t *object, fault_list *faults)
{
    json_t *status = json_incref(json_object_get(object, "status"));
    json_object_del(object, "status");
    schema_check(shape, object, faults);
    json_object_set_new_nocheck(object, "status", status);
}

static bool follows_from(const fault *later, const fault *earlier)
{
    if (earlier->class == FAULT_WARNING || *earlier->path == '\0')
        return false;
    if (path_is_within(later->path, earlier->path))
        return true;

    /* A value that was dropped makes its parent look incomplete, and shifts the rest of a list. */
    bool was_dropped = earlier->class == FAULT_TYPE || earlier->class == FAULT_UNKNOWN;
    const char *item = strrchr(earlier->path, '[');
    if (was_dropped && item != NULL && g_ascii_isdigit(item[1]) && strchr(item, '.') == NULL)
        return strncmp(later->path, earlier->path, (size_t)(item - earlier->path)) == 0;
    return (was_dropped || earlier->class == FAULT_MISSING) &&
           path_is_within(earlier->path, later->path);
}

void examine_add_faults(fault_list *faults, fault_list *found, const api_version *written)
{
    size_t earlier = faults->count;
    for (size_t i = 0; i < found->count; i++) {
        fault later = found->items[i];
        g_autofree char *path = later.path = convert_path_down(written, later.path);
        bool is_echo = false;
        for (size_t j = 0; j < earlier && !is_echo; j++)
            is_echo = follows_from(&later, &faults->items[j]);
        if (!is_echo)
            faults_add(faults, later.class, path, "%s", later.message);
    }
    faults_clear(found);
}

void examine(const kind_rules *rules, const api_version *written, bool is_checked, const review *r)
{
    const schema *shape = schema_find(rules->kind->name, rules->kind->version);
    fault_list found = {0};
    review stage = {r->object, r->old, r->context != NULL ? r->context : &no_context, &found,
                    r->links};

    schema_fill_defaults(shape, r->object);
    if (rules->fill_defaults != NULL)
        rules->fill_defaults(&stage);
    if (!is_checked)
        check_without_status(shape, r->object, &found);
    examine_add_faults(r->faults, &found, written);

    const json_t *metadata = tree_get(r->object, "metadata");
    check_metadata(&stage, metadata);
    check_reference_namespaces(&stage, tree_string(metadata, "namespace"));
    if (rules->pool != NULL)
        check_imported(&stage);
    if (rules->check != NULL)
        rules->check(&stage);
    if (rules->check_update != NULL && r->old != NULL)
        rules->check_update(&stage);
    size_t earlier = found.count;
    if (rules->check_served != NULL)
        rules->check_served(&stage);
    while ((r->links != NULL || stage.context->admits_unserved) && earlier < found.count)
        found.items[earlier++].class = FAULT_WARNING;
    examine_add_faults(r->faults, &found, written);
}

/* As on an API server, defaults come first: until then only the types have to be right. Unknown
 * fields are dropped: a store takes none, and a CRD that drover took over may have more. */
static void admit(const kind_rules *rules, const review *r)
{
    check_without_status(schema_find(rules->kind->name, rules->kind->version), r->object,
                         r->faults);
    for (size_t i = r->faults->count; i > 0; i--) {
        fault_class class = r->faults->items[i - 1].class;
        if (class != FAULT_TYPE)
            faults_remove(r->faults, i - 1);
    }
    examine(rules, rules_version(rules, rules->kind->version), false, r);
}

static bool has_fault(const fault_list *faults, const fault *wanted)
{
    for (size_t i = 0; i < faults->count; i++) {
        if (g_str_equal(faults->items[i].path, wanted->path) &&
            g_str_equal(faults->items[i].message, wanted->message))
            return true;
    }
    return false;
}

/* An object may have been stored under looser rules. It has to stay editable, or a finalizer could
 * never be taken off it. */
static void forgive_old_faults(const kind_rules *rules, const review *r)
{
    json_auto_t *old = tree_copy(r->old);
    g_auto(fault_list) old_faults = {0};
    admit(rules, &(review){old, NULL, r->context, &old_faults});
    for (size_t i = r->faults->count; i > 0; i--) {
        const fault *found = &r->faults->items[i - 1];
        if (has_fault(&old_faults, found) &&
            tree_equal(path_get(old, found->path), path_get(r->object, found->path)))
            faults_remove(r->faults, i - 1);
    }
}

bool api_admit(json_t *object, const json_t *old, const admission_context *context, GError **error)
{
    const api_kind *kind = kind_of_object(object);
    const kind_rules *rules = rules_of(kind);
    if (old == NULL && is_cluster_class(kind))
        return fail(error, ERROR_INVALID, CLUSTER_CLASS_REFUSAL);
    if (rules == NULL)
        return true;
    g_auto(fault_list) faults = {0};
    const review r = {object, old, context, &faults};
    admit(rules, &r);
    if (old != NULL && faults_errors(&faults) > 0)
        forgive_old_faults(rules, &r);
    return faults_pass(&faults, error);
}

bool api_admit_delete(const json_t *object, const admission_context *context, GError **error)
{
    const kind_rules *rules = rules_of(kind_of_object(object));
    g_auto(fault_list) faults = {0};
    bool ends_machines = !asks_to_orphan(&(object_meta){.tree = (json_t *)object});
    if (rules != NULL && rules->check_delete != NULL && ends_machines)
        rules->check_delete(
            &(review){(json_t *)object, NULL, context != NULL ? context : &no_context, &faults});
    return faults_pass(&faults, error);
}
