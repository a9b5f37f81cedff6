#include "app/kubernetes/move_set.h"

#include "api/convert.h"
#include "api/core/cluster.h"
#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/rules.h"
#include "app/kubernetes/installation.h"
#include "app/kubernetes/takeover.h"
#include "store/call.h"
#include "store/embedded/embedded.h"

/* A state file keeps few of a Secret's labels and annotations, so they come from its manifest. */
static void restore_metadata(json_t *secret, secret_source files)
{
    static const char *const maps[] = {"metadata.labels", "metadata.annotations"};
    json_auto_t *found = files.recall(files.data, secret);
    const json_t *written = json_is_array(found) ? json_array_get(found, 0) : found;
    for (size_t i = 0; i < G_N_ELEMENTS(maps); i++) {
        if (tree_get(written, maps[i]) != NULL)
            json_object_update_missing(tree_ensure_object(secret, maps[i]),
                                       tree_get(written, maps[i]));
    }
}

/* A new tree with the Secret's values, or NULL if they cannot be read and it is not moved. */
static json_t *read_secret(loop *events, store *embedded, secret_source files, const json_t *listed,
                           const reporter *output)
{
    g_autoptr(GError) error = NULL;
    store_request request = {STORE_GET, &secret_kind, tree_string(listed, "metadata.namespace"),
                             tree_string(listed, "metadata.name")};
    json_auto_t *whole = store_call(events, embedded, &request, &error);
    if (whole == NULL) {
        output->notice(NOTICE_CAUTION, "Not moved: %s", error->message);
        return NULL;
    }
    json_t *secret = tree_copy(whole);
    restore_metadata(secret, files);
    annotate(secret, ANNOTATION_SECRET_SOURCE, NULL);
    annotate(secret, ANNOTATION_LAST_APPLIED, NULL);
    return secret;
}

bool is_data_kind(const api_kind *kind)
{
    return kind == &secret_kind || kind == &config_map_kind;
}

/* It is merged into the cluster's own history, not copied. */
static bool is_history(const json_t *object)
{
    return kind_of_object(object) == &config_map_kind &&
           tree_is(object, "metadata.namespace", SYSTEM_NAMESPACE);
}

static json_t *read_all(loop *events, store *embedded, secret_source files, const reporter *output)
{
    json_t *objects = json_array();
    g_autoptr(GPtrArray) kinds = embedded_kinds(embedded);
    array_each(const api_kind, kind, kinds) {
        if (!is_data_kind(kind) && !g_str_has_suffix(kind->group, CLUSTER_GROUP))
            continue;
        json_auto_t *listed = embedded_list(embedded, kind, NULL);
        tree_each(object, listed) {
            if (kind == &secret_kind)
                json_array_append_new(objects,
                                      read_secret(events, embedded, files, object, output));
            else if (!is_history(object))
                json_array_append_new(objects, tree_copy(object));
        }
    }
    return objects;
}

/* Refuses a fleet with a deletion or a launch under way. A deletionTimestamp cannot be copied, and
 * a launch is safest finished by the process that began it. */
static bool check_at_rest(const json_t *objects, GError **error)
{
    g_autoptr(GString) busy = g_string_new(NULL);
    tree_each(object, objects) {
        g_autofree char *title = title_of_object(object);
        if (tree_get(object, "metadata.deletionTimestamp") != NULL)
            g_string_append_printf(busy, "\n%s is being deleted", title);
        else if (kind_of_object(object) == &machine_kind && !tree_get(object, "spec.providerID"))
            g_string_append_printf(busy, "\n%s has no instance yet", title);
    }
    return busy->len == 0 ||
           fail(error, ERROR_CONFLICT, "let `drover apply` finish first:%s", busy->str);
}

static bool check_supported(const json_t *objects, GError **error)
{
    g_autoptr(GString) obstacles = g_string_new(NULL);
    tree_each(object, objects)
        takeover_check_object(kind_of_object(object)->name, object, obstacles);
    return obstacles->len == 0 ||
           fail(error, ERROR_INVALID, "nothing was moved:%s", obstacles->str);
}

void mark_as_preexisting(json_t *provider, provider_role role)
{
    if (annotation_of(provider, ANNOTATION_MANAGED_BY) == NULL)
        annotate(provider, ANNOTATION_MANAGED_BY, "external");
    if (role == ROLE_CONTROL_PLANE) /* Control-plane providers ignore managed-by. */
        annotate(provider, ANNOTATION_PAUSED, "");
}

static void disown_providers(const json_t *cluster, const json_t *by_title)
{
    provider_references references = references_of(cluster);
    for (size_t i = 0; i < G_N_ELEMENTS(references.items); i++) {
        provider_reference to = references.items[i];
        const char *namespace = tree_string(cluster, "metadata.namespace");
        g_autofree char *title = to.kind ? object_title(to.kind, namespace, to.name) : NULL;
        json_t *provider = json_object_get(by_title, title);
        if (provider != NULL)
            mark_as_preexisting(provider, to.role);
    }
}

static void mark(json_t *objects, const char *identity)
{
    json_auto_t *by_title = json_object();
    tree_each(object, objects) {
        g_autofree char *title = title_of_object(object);
        json_object_set(by_title, title, object);
        annotate(object, ANNOTATION_STORE_IDENTITY, identity);
        /* drover's Cluster controller puts it back, and another would never take it off. */
        meta_remove_finalizer(&(object_meta){.tree = object}, FINALIZER_IN_USE);
        if (g_str_equal(kind_of_object(object)->group, INFRASTRUCTURE_GROUP))
            annotate(object, ANNOTATION_ORIGINAL_UID, tree_string(object, "metadata.uid"));
    }
    tree_each(object, objects) {
        if (kind_of_object(object) != &cluster_kind)
            continue;
        disown_providers(object, by_title);
        annotate(object, ANNOTATION_MOVING,
                 tree_bool(object, "spec.paused") ? "paused" : "running");
        tree_set(object, "spec.paused", json_true());
    }
}

/* The API server assigns new creation times. Objects are created in their old order, which decides
 * which machine is the oldest. */
static int compare_arrival(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    int by_kind =
        (kind_of_object(second) == &cluster_kind) - (kind_of_object(first) == &cluster_kind);
    return by_kind != 0 ? by_kind
                        : g_strcmp0(tree_string(first, "metadata.creationTimestamp"),
                                    tree_string(second, "metadata.creationTimestamp"));
}

static void place(json_t *ordered, json_t *unplaced, const char *uid)
{
    json_auto_t *object = json_incref(json_object_get(unplaced, uid));
    if (object == NULL)
        return;
    json_object_del(unplaced, uid);
    tree_each(owner, tree_get(object, "metadata.ownerReferences"))
        place(ordered, unplaced, tree_string(owner, "uid"));
    json_array_append(ordered, object);
}

static json_t *put_in_order(json_t *objects)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    json_auto_t *unplaced = json_object();
    tree_each(object, objects) {
        g_ptr_array_add(sorted, object);
        json_object_set(unplaced, tree_string(object, "metadata.uid"), object);
    }
    g_ptr_array_sort(sorted, compare_arrival);
    json_t *ordered = json_array();
    array_each(json_t, object, sorted)
        place(ordered, unplaced, tree_string(object, "metadata.uid"));
    return ordered;
}

json_t *move_set_load(loop *events, store *embedded, secret_source files, const char *identity,
                      const reporter *output, GError **error)
{
    json_auto_t *objects = read_all(events, embedded, files, output);
    if (tree_find(objects, "kind", cluster_kind.name) == NULL)
        return fail_null(error, ERROR_NOT_FOUND,
                         "the state file holds no Cluster, so there is nothing to move");
    if (!check_supported(objects, error) || !check_at_rest(objects, error))
        return NULL;
    mark(objects, identity);
    return put_in_order(objects);
}

json_t *move_set_unpack(const json_t *object, const json_t *new_uids)
{
    static const char *const dropped[] = {"metadata.uid", "metadata.resourceVersion",
                                          "metadata.generation", "metadata.creationTimestamp",
                                          "metadata.ownerReferences"};
    json_t *copy = tree_copy(object);
    for (size_t i = 0; i < G_N_ELEMENTS(dropped); i++)
        tree_set(copy, dropped[i], NULL);
    /* A reference to a UID that is not there would have the object collected as garbage. */
    tree_each(owner, tree_get(object, "metadata.ownerReferences")) {
        json_t *uid = json_object_get(new_uids, tree_string(owner, "uid"));
        if (uid == NULL)
            continue;
        json_t *renewed = json_copy(owner);
        json_object_set(renewed, "uid", uid);
        json_array_append_new(tree_ensure_array(copy, "metadata.ownerReferences"), renewed);
    }
    return copy;
}

json_t *move_set_open_crd(const json_t *object)
{
    const api_kind *kind = kind_of_object(object);
    if (kind_by_alias(kind->name) != kind || rules_of(kind) != NULL)
        return NULL;
    return installation_open_crd(kind, (const char *[]){version_of_object(object), NULL});
}

void warn_if_manager_cannot_reach(api_server *server, json_t *tree, const reporter *output)
{
    g_autoptr(arena) memory = arena_new();
    const capi_cluster *cluster = object_decode(memory, &cluster_kind, tree);
    if (provider_kind_of(ref_kind(cluster->control_plane))->has_native_login)
        return;
    const char *name = arena_printf(memory, "%s-kubeconfig", cluster->meta.name);
    g_autoptr(GString) path =
        kube_path((kube_resource){&secret_kind, "v1"}, cluster->meta.namespace, name, NULL);
    json_auto_t *secret = NULL;
    if (api_server_find(server, path->str, &secret, NULL) && secret == NULL)
        output->notice(NOTICE_CAUTION,
                       "The manager cannot see the Nodes until it has their cluster's kubeconfig: "
                       "kubectl -n %s create secret generic %s --from-file=value=FILE",
                       cluster->meta.namespace, name);
}
