#include "cli/run/secret_files.h"

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "api/rules.h"
#include "store/call.h"

static json_t *read_again(const object_meta *secret, const char *path, bool no_substitution)
{
    g_autoptr(manifest_set) set = manifests_new(
        (manifest_options){.namespace = secret->namespace, .no_substitution = no_substitution});
    manifests_load(set, path);
    size_t count = manifests_check(set) ? manifests_count(set) : 0;
    for (size_t i = 0; i < count; i++) {
        const manifest *found = manifests_get(set, i);
        if (found->kind == &secret_kind && g_str_equal(found->name, secret->name) &&
            g_str_equal(found->namespace, secret->namespace))
            return json_incref(found->written);
    }
    return NULL;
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
    if (path == NULL || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    json_t *substituted = read_again(secret, path, false);
    return substituted != NULL ? substituted : read_again(secret, path, true);
}

secret_source secret_files(const change *at_hand)
{
    return (secret_source){recall,
                           (void *)(at_hand && at_hand->lender ? at_hand->lender : at_hand)};
}

void secret_files_note(change *applied)
{
    for (guint i = 0; i < applied->steps->len; i++) {
        const step *next = applied->steps->pdata[i];
        if (next->kind != &secret_kind || next->type != STEP_APPLY || g_str_equal(next->file, "-"))
            continue;
        g_autofree char *path = g_canonicalize_filename(next->file, NULL);
        meta_set_annotation(&(object_meta){next->body}, ANNOTATION_SECRET_SOURCE, path);
    }
}

static bool mentions(const json_t *tree, const char *name)
{
    tree_each(item, tree) {
        if (mentions(item, name))
            return true;
    }
    tree_each_member(key, value, tree) {
        if (mentions(value, name))
            return true;
    }
    return tree_is(tree, "", name);
}

static bool is_mentioned(store *embedded, const char *name)
{
    for (const kind_rules *const *rules = rules_list(); *rules != NULL; rules++) {
        json_auto_t *objects = embedded_list(embedded, (*rules)->kind, NULL);
        tree_each(object, objects) {
            if (mentions(tree_get(object, "spec"), name))
                return true;
        }
    }
    return false;
}

bool secret_files_check(loop *events, store *embedded, GError **error)
{
    json_auto_t *secrets = embedded_list(embedded, &secret_kind, NULL);
    tree_each(tree, secrets) {
        g_autoptr(arena) memory = arena_new();
        g_autoptr(GError) problem = NULL;
        const object_meta *secret = object_decode(memory, &secret_kind, tree);
        store_request request = {STORE_GET, &secret_kind, secret->namespace, secret->name};
        json_auto_t *whole = store_call(events, embedded, &request, &problem);
        if (whole == NULL && is_mentioned(embedded, secret->name))
            return fail(error, ERROR_FAILED, "%s", problem->message);
    }
    return true;
}
