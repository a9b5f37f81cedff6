#include "app/secret_files.h"

#include <sys/stat.h>

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "app/group.h"
#include "store/call.h"

/* Adds a file's Secrets to `found` by name, each as a list of the candidates. The digest decides,
 * so faults elsewhere in the file, such as an unset variable, do not matter. */
static void read_secrets(json_t *found, const char *path, manifest_options options)
{
    g_autoptr(manifest_set) set = manifests_new(options);
    manifests_load(set, path);
    for (size_t i = 0; i < manifests_count(set); i++) {
        const manifest *each = manifests_get(set, i);
        if (each->kind != &secret_kind || !g_str_equal(each->namespace, options.namespace))
            continue;
        if (json_object_get(found, each->name) == NULL)
            json_object_set_new(found, each->name, json_array());
        json_array_append(json_object_get(found, each->name), each->written);
    }
}

/* A file may hold hundreds of Secrets, so it is read once for as long as it stays the same. */
static json_t *read_again(const object_meta *secret, const char *path)
{
    static json_t *files;
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return NULL;
    g_autofree char *key =
        g_strdup_printf("%s %lld.%ld %s", secret->namespace, (long long)facts.st_ctim.tv_sec,
                        facts.st_ctim.tv_nsec, path);
    files = files != NULL ? files : json_object();
    if (json_object_get(files, key) == NULL) {
        json_t *found = json_object();
        manifest_options options = {.purpose = MANIFESTS_TO_DELETE, .namespace = secret->namespace};
        read_secrets(found, path, options);
        options.no_substitution = true;
        read_secrets(found, path, options);
        json_object_set_new_nocheck(files, key, found);
    }
    return json_incref(json_object_get(json_object_get(files, key), secret->name));
}

static json_t *recall(void *at_hand, const json_t *tree)
{
    g_autoptr(arena) memory = arena_new();
    const object_meta *secret = object_decode(memory, &secret_kind, (json_t *)tree);
    const step *found =
        at_hand ? change_find(at_hand, &secret_kind, secret->namespace, secret->name) : NULL;
    if (found != NULL)
        return json_incref(found->body);

    const char *path = meta_annotation(secret, ANNOTATION_SECRET_SOURCE);
    return path != NULL ? read_again(secret, path) : NULL;
}

secret_source secret_files(const change *at_hand)
{
    return (secret_source){recall,
                           (void *)(at_hand && at_hand->lender ? at_hand->lender : at_hand)};
}

void secret_files_note(change *applied)
{
    array_each(const step, next, applied->steps) {
        if (next->kind != &secret_kind || next->type != STEP_APPLY || g_str_equal(next->file, "-"))
            continue;
        g_autofree char *path = g_canonicalize_filename(next->file, NULL);
        meta_set_annotation(&(object_meta){next->body}, ANNOTATION_SECRET_SOURCE, path);
    }
}

static void collect_strings(json_t *strings, const json_t *tree, const char *skipped_key)
{
    if (json_is_string(tree))
        json_object_set_new(strings, json_string_value(tree), json_true());
    tree_each(item, tree)
        collect_strings(strings, item, skipped_key);
    tree_each_member(key, value, tree) {
        if (g_strcmp0(key, skipped_key) != 0)
            collect_strings(strings, value, skipped_key);
    }
}

/* Whether the object is of a group that --prune deletes, or that --only leaves out. */
static bool makes_no_machines(const change *at_hand, json_t *object)
{
    if (at_hand == NULL)
        return false;
    g_autoptr(arena) memory = arena_new();
    const char *namespace = tree_string(object, "metadata.namespace");
    object_key group = group_in_labels(memory, namespace, tree_get(object, "metadata.labels"));
    if (group.kind == NULL)
        group = object_key_of(memory, kind_of_object(object), namespace,
                              tree_string(object, "metadata.name"));
    return is_group_kind(group.kind) &&
           (!change_covers(at_hand, group.title) ||
            (change_is(at_hand, STEP_APPLY) && change_deletion_of(at_hand, group.title)));
}

/* A new set of every string that could name a Secret which the controllers will read. */
static json_t *mentioned_names(store *embedded, const change *at_hand)
{
    bool only_deletes = at_hand != NULL && change_only_removes(at_hand);
    json_t *names = json_object();
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        /* No machine needs these kinds' Secrets. Their controllers report one that they lack. */
        if (provider_table_of((*rules)->kind)->comes_with_core)
            continue;
        json_auto_t *objects = embedded_list(embedded, (*rules)->kind, NULL);
        tree_each(object, objects) {
            if (!makes_no_machines(at_hand, object))
                collect_strings(names, tree_get(object, "spec"),
                                only_deletes ? "dataSecretName" : NULL);
        }
    }
    return names;
}

bool secret_files_check(loop *events, store *embedded, secret_source files, GError **error)
{
    json_auto_t *secrets = embedded_list(embedded, &secret_kind, NULL), *mentioned = NULL;
    tree_each(tree, secrets) {
        g_autoptr(GError) problem = NULL;
        store_request request = {STORE_GET, &secret_kind, tree_string(tree, "metadata.namespace"),
                                 tree_string(tree, "metadata.name")};
        json_auto_t *whole = store_call(events, embedded, &request, &problem);
        if (whole != NULL)
            continue;
        mentioned = mentioned != NULL ? mentioned : mentioned_names(embedded, files.data);
        if (json_object_get(mentioned, request.name) != NULL)
            return fail(error, ERROR_FAILED, "%s", problem->message);
    }
    return true;
}
