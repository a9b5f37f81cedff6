#include "app/merge.h"

#include <string.h>

#include "api/admission.h"
#include "api/convert.h"
#include "api/edits.h"
#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "base/patch.h"
#include "store/call.h"

/* Controllers add to these lists, so replacing one could orphan a machine. */
static const char *const shared_lists[] = {"metadata.finalizers", "metadata.ownerReferences"};

json_t *merge_intent(const json_t *written)
{
    json_t *intent = json_object();
    patch_apply(intent, written);
    json_object_del(intent, "status");
    json_object_del(intent, "metadata");

    static const char *const kept[] = {"metadata.name", "metadata.namespace", "metadata.labels",
                                       "metadata.annotations"};
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        tree_set(intent, kept[i], tree_copy(tree_get(written, kept[i])));
    bool is_dump =
        tree_get(written, "metadata.uid") || tree_get(written, "metadata.resourceVersion");
    for (size_t i = 0; i < G_N_ELEMENTS(shared_lists) && !is_dump; i++)
        tree_set(intent, shared_lists[i], tree_copy(tree_get(written, shared_lists[i])));
    json_object_del(tree_get(intent, "metadata.annotations"), ANNOTATION_LAST_APPLIED);
    return intent;
}

const char *merge_version_of(const json_t *written)
{
    return g_intern_string(version_of_object(written));
}

/* A Secret's values have no place in an annotation, and a ConfigMap's may not fit into one. */
static bool is_only_data(const api_kind *kind)
{
    return kind == &secret_kind || kind == &config_map_kind;
}

static void remember(json_t *intent)
{
    if (is_only_data(kind_of_object(intent)))
        return;
    g_autofree char *text = tree_dump_sorted(intent);
    json_object_set_new(tree_ensure_object(intent, "metadata.annotations"), ANNOTATION_LAST_APPLIED,
                        json_string(text));
}

/* What was applied last time, at the version of `live`. All keys of data count as applied. */
static json_t *last_applied(const json_t *live)
{
    const api_kind *kind = kind_of_object(live);
    if (is_only_data(kind))
        return json_pack("{sO*}", "data", tree_get(live, "data"));
    const char *text = json_string_value(
        json_object_get(tree_get(live, "metadata.annotations"), ANNOTATION_LAST_APPLIED));
    json_auto_t *last = text != NULL ? tree_parse(text, strlen(text), NULL) : NULL;
    if (last == NULL || kind->version == NULL ||
        tree_is(last, "apiVersion", tree_string(live, "apiVersion")))
        return g_steal_pointer(&last);
    return api_convert(last, version_of_object(live), NULL, NULL);
}

/* The part of `live` that a FieldsV1 tree names. A list counts as a whole. */
static json_t *named_fields(const json_t *live, const json_t *fields)
{
    if (!json_is_object(live))
        return tree_copy(live);
    json_t *named = json_object();
    tree_each_member(field, inner, fields) {
        const json_t *value =
            g_str_has_prefix(field, "f:") ? json_object_get(live, field + 2) : NULL;
        if (value != NULL)
            json_object_set_new(named, field + 2, named_fields(value, inner));
    }
    return named;
}

/* These tools apply whole files. Other managers own fields that never were in one. */
static bool applies_files(const json_t *entry)
{
    static const char *const managers[] = {
        "kustomize-controller", "helm-controller", "argocd-controller", "helm", "kubectl", NULL};
    const char *manager = tree_string(entry, "manager");
    return tree_is(entry, "operation", "Apply") && tree_get(entry, "subresource") == NULL &&
           manager != NULL && g_strv_contains(managers, manager);
}

/* Of the metadata only settings are kept, as such tools add labels and annotations of their own. */
json_t *merge_managed_fields(const json_t *live, const json_t *entry)
{
    bool converts = !tree_is(live, "apiVersion", tree_string(entry, "apiVersion"));
    json_auto_t *as_applied = converts ? api_convert(live, version_of_object(entry), NULL, NULL)
                                       : json_incref((json_t *)live);
    if (as_applied == NULL)
        return NULL;
    json_auto_t *named = named_fields(as_applied, tree_get(entry, "fieldsV1"));
    json_auto_t *applied =
        json_pack("{sO sO sO*}", "apiVersion", tree_get(entry, "apiVersion"), "kind",
                  tree_get(live, "kind"), "spec", tree_get(named, "spec"));
    tree_each_member(key, value, tree_get(named, "metadata.annotations")) {
        if (g_str_has_prefix(key, ANNOTATION_PREFIX) || g_str_has_prefix(key, CLUSTER_GROUP "/"))
            annotate(applied, key, json_string_value(value));
    }
    return converts ? api_convert(applied, version_of_object(live), NULL, NULL)
                    : g_steal_pointer(&applied);
}

json_t *merge_applied_server_side(const json_t *live)
{
    json_t *all = json_object();
    tree_each(entry, tree_get(live, "metadata.managedFields")) {
        json_auto_t *applied = applies_files(entry) ? merge_managed_fields(live, entry) : NULL;
        json_object_update_recursive(all, applied);
    }
    return all;
}

static json_t *applied_fields(const json_t *live)
{
    json_t *all = merge_applied_server_side(live);
    json_auto_t *annotated = kind_of_object(live) != &secret_kind ? last_applied(live) : NULL;
    json_object_update_recursive(all, annotated);
    return all;
}

bool merge_was_applied(const json_t *live)
{
    json_auto_t *applied = applied_fields(live);
    return json_object_size(applied) > 0 || annotation_of(live, ANNOTATION_SECRET_SOURCE) != NULL;
}

static char *conflict_below(const char *path, const json_t *applied, const json_t *patch)
{
    if (applied == NULL || tree_equal(applied, patch))
        return NULL;
    if (!json_is_object(applied) || !json_is_object(patch)) {
        bool is_shown = json_is_number(applied) || json_is_boolean(applied);
        g_autofree char *value = is_shown ? tree_dump(applied) : NULL;
        return g_strjoin(": ", path, value, NULL);
    }
    tree_each_member(key, value, patch) {
        g_autofree char *inner = g_strconcat(path, *path != '\0' ? "." : "", key, NULL);
        char *found = conflict_below(inner, json_object_get(applied, key), value);
        if (found != NULL)
            return found;
    }
    return NULL;
}

char *merge_first_conflict(const json_t *live, const json_t *patch)
{
    json_auto_t *applied = applied_fields(live);
    return conflict_below("", applied, patch);
}

/* Whether `live` is `wanted` but for added fields, such as defaults in the items of a list. */
static bool fulfils(const json_t *live, const json_t *wanted)
{
    if (json_is_array(wanted) && json_array_size(live) == json_array_size(wanted)) {
        for (size_t i = 0; i < json_array_size(wanted); i++) {
            if (!fulfils(json_array_get(live, i), json_array_get(wanted, i)))
                return false;
        }
        return true;
    }
    if (!json_is_object(wanted) || !json_is_object(live))
        return tree_equal(live, wanted);
    tree_each_member(key, value, wanted) {
        if (!fulfils(json_object_get(live, key), value))
            return false;
    }
    return true;
}

static bool has_other_keys(const json_t *live, const json_t *last)
{
    tree_each_member(key, value, live) {
        const json_t *applied = json_object_get(last, key);
        if (applied == NULL || (json_is_object(value) && has_other_keys(value, applied)))
            return true;
    }
    return false;
}

static json_t *three_way(const json_t *last, const json_t *wanted, const json_t *live);

static void patch_member(json_t *patch, const char *key, const json_t *last, const json_t *wanted,
                         const json_t *live)
{
    /* A removed map keeps the keys that others have added, but a removed struct loses its defaults.
     */
    bool is_shared = g_str_equal(key, "metadata") || g_str_equal(key, "labels") ||
                     g_str_equal(key, "annotations") || g_str_equal(key, "spec");
    bool descends =
        wanted != NULL ? json_is_object(wanted) : is_shared && has_other_keys(live, last);
    if (descends && json_is_object(live)) {
        json_auto_t *inner = three_way(last, wanted, live);
        if (json_object_size(inner) > 0)
            json_object_set(patch, key, inner);
    } else if (wanted == NULL) {
        if (live != NULL)
            json_object_set_new(patch, key, json_null());
    } else if (tree_equal(last, wanted) ? !fulfils(live, wanted) : !tree_equal(live, wanted)) {
        json_object_set(patch, key, (json_t *)wanted);
    }
}

static json_t *three_way(const json_t *last, const json_t *wanted, const json_t *live)
{
    json_t *patch = json_object();
    tree_each_member(key, applied, last) {
        if (json_object_get(wanted, key) == NULL)
            patch_member(patch, key, applied, NULL, json_object_get(live, key));
    }
    tree_each_member(key, value, wanted)
        patch_member(patch, key, json_object_get(last, key), value, json_object_get(live, key));
    return patch;
}

/* A list, unlike a get, also finds a Secret whose values the embedded store cannot recall. */
static bool find_live(loop *events, store *objects, store_request request, json_t **live,
                      GError **error)
{
    g_autoptr(GError) problem = NULL;
    *live = store_call(events, objects, &request, &problem);
    if (request.kind == &secret_kind && error_is(problem, ERROR_FAILED)) {
        g_autofree char *selector = g_strconcat("metadata.name=", request.name, NULL);
        request = (store_request){STORE_LIST, &secret_kind, request.namespace,
                                  .field_selector = selector};
        json_auto_t *found = store_call(events, objects, &request, error);
        *live = json_incref(json_array_get(found, 0));
        return found != NULL;
    }
    if (problem == NULL || error_is(problem, ERROR_NOT_FOUND))
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

/* A file can be a dump, with what drover had recorded when the dump was made. A file may set the
 * fleet's cluster, account and identity on purpose, but leaving them out does not remove them. */
static void keep_records(json_t *patch)
{
    static const char *const controllers_own[] = {ANNOTATION_STATE_SERIAL,
                                                  ANNOTATION_CREDENTIALS,
                                                  ANNOTATION_CONTROL_PLANE_DELETED,
                                                  ANNOTATION_ROLLOUT_STATE,
                                                  ANNOTATION_REVISIONS,
                                                  ANNOTATION_PLANNED_REMOVALS,
                                                  ANNOTATION_COUNTED_REMOVALS,
                                                  ANNOTATION_BOOTSTRAP_STATE,
                                                  ANNOTATION_OBSERVED,
                                                  ANNOTATION_OPERATION,
                                                  ANNOTATION_APPLY_SET,
                                                  ANNOTATION_ORPHAN,
                                                  ANNOTATION_LAST_BATCH,
                                                  NULL};
    static const char *const lasting[] = {ANNOTATION_WORKLOAD_UID, ANNOTATION_CLOUD_ACCOUNT,
                                          ANNOTATION_STORE_IDENTITY, NULL};
    json_t *annotations = tree_unshare(patch, "metadata.annotations");
    tree_each_member(key, value, annotations) {
        if (g_strv_contains(controllers_own, key) ||
            (json_is_null(value) && g_strv_contains(lasting, key)))
            json_object_del(annotations, key);
    }
    if (json_is_object(annotations) && json_object_size(annotations) == 0)
        tree_set(patch, "metadata.annotations", NULL);
}

static json_t *patch_for(const json_t *intent, const json_t *live, const json_t *also_applied)
{
    json_auto_t *last = also_applied != NULL ? tree_copy(also_applied) : json_object();
    json_auto_t *annotated = last_applied(live);
    json_object_update_recursive(last, annotated);
    json_t *patch = three_way(last, intent, live);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_lists); i++)
        tree_set(patch, shared_lists[i], NULL);
    keep_records(patch);
    if (json_object_size(patch) > 0)
        tree_set_string(patch, "metadata.uid", tree_string(live, "metadata.uid"));
    return patch;
}

/* A state file notes in a Secret which file it is from, and that is no change to the Secret. */
static bool is_unchanged(const json_t *before, const json_t *after)
{
    if (object_version(before) == object_version(after))
        return true;
    g_autoptr(arena) memory = arena_new();
    return annotation_of(after, ANNOTATION_SECRET_DIGEST) != NULL &&
           edits_between(memory, before, after)->len == 0 &&
           tree_equal(tree_get(before, "type"), tree_get(after, "type")) &&
           tree_bool(before, "immutable") == tree_bool(after, "immutable");
}

bool merge_apply(loop *events, store *objects, const json_t *written, const json_t *also_applied,
                 merge_result *result, GError **error)
{
    json_auto_t *intent = merge_intent(written);
    remember(intent);
    store_request request = {STORE_GET, kind_of_object(intent),
                             tree_string(intent, "metadata.namespace"),
                             tree_string(intent, "metadata.name")};
    request.version = merge_version_of(intent);
    json_auto_t *live = NULL;
    if (!find_live(events, objects, request, &live, error))
        return false;
    if (tree_get(live, "metadata.deletionTimestamp") != NULL) {
        g_autofree char *title = object_title(request.kind, request.namespace, request.name);
        return fail(error, ERROR_CONFLICT, "%s is being deleted; let 'drover delete' finish first",
                    title);
    }

    json_auto_t *body = live != NULL ? patch_for(intent, live, also_applied) : json_incref(intent);
    request.verb = live != NULL ? STORE_PATCH : STORE_CREATE;
    request.body = body;
    json_auto_t *stored = json_object_size(body) > 0 ? store_call(events, objects, &request, error)
                                                     : json_incref(live);
    if (stored == NULL || result == NULL)
        return stored != NULL;
    *result = (merge_result){MERGE_CREATED, json_incref(live), json_incref(stored)};
    if (live != NULL)
        result->outcome = is_unchanged(live, stored) ? MERGE_UNCHANGED : MERGE_CHANGED;
    return true;
}
