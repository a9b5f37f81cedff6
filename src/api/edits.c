#include "api/edits.h"

#include <string.h>

#include "api/kubernetes/kinds.h"
#include "api/meta.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "base/path.h"

static bool is_bookkeeping(const char *key)
{
    static const char *const keys[] = {ANNOTATION_LAST_APPLIED,
                                       ANNOTATION_CONVERSION_DATA,
                                       ANNOTATION_SECRET_SOURCE,
                                       ANNOTATION_SECRET_DIGEST,
                                       ANNOTATION_ROLLOUT_STATE,
                                       ANNOTATION_REVISIONS,
                                       ANNOTATION_BOOTSTRAP_STATE,
                                       ANNOTATION_ADMITTED,
                                       ANNOTATION_LAST_BATCH,
                                       LABEL_TEMPLATE_HASH,
                                       NULL};
    return g_strv_contains(keys, key);
}

static bool sounds_secret(const char *text)
{
    static const char *const words[] = {"password",   "passphrase", "secret",
                                        "token",      "credential", "userdata",
                                        "customdata", "privatekey", "protectedsettings"};
    g_autofree char *lower = g_ascii_strdown(text, -1);
    if (g_str_has_suffix(lower, "secretname") || g_str_has_suffix(lower, "httptokens"))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strstr(lower, words[i]) != NULL)
            return true;
    }
    return false;
}

typedef struct {
    arena *memory;
    GPtrArray *edits;
    bool hides_values;
} comparison;

static void add_edit(const comparison *self, const char *path, json_t *old, json_t *value)
{
    json_auto_t *sides = json_pack("[O* O*]", old, value);
    g_autofree char *text = json_is_array(old) || json_is_array(value) ? tree_dump(sides) : NULL;
    field_edit *edit = arena_array(self->memory, field_edit, 1);
    edit->path = arena_copy(self->memory, path);
    if (!self->hides_values && !sounds_secret(path) && (text == NULL || !sounds_secret(text))) {
        edit->old = arena_tree(self->memory, json_incref(old));
        edit->value = arena_tree(self->memory, json_incref(value));
    }
    g_ptr_array_add(self->edits, edit);
}

static void compare(const comparison *self, const char *path, json_t *old, json_t *value)
{
    if (tree_equal(old, value))
        return;
    if ((old != NULL && !json_is_object(old)) || (value != NULL && !json_is_object(value))) {
        add_edit(self, path, old, value);
        return;
    }
    json_auto_t *both = json_object();
    json_object_update(both, old);
    json_object_update(both, value);
    json_auto_t *keys = tree_sorted_keys(both);
    tree_each(item, keys) {
        const char *key = json_string_value(item);
        g_autofree char *inner = g_strdup_printf(strchr(key, '.') ? "%s[%s]" : "%s.%s", path, key);
        if (!is_bookkeeping(key))
            compare(self, inner, json_object_get(old, key), json_object_get(value, key));
    }
}

static void compare_at(const comparison *self, const char *path, const json_t *before,
                       const json_t *after)
{
    compare(self, path, tree_get(before, path), tree_get(after, path));
}

/* A Secret in a state file has a digest, and may lack its values. */
static bool has_other_values(const json_t *before, const json_t *after)
{
    const char *old = annotation_of(before, ANNOTATION_SECRET_DIGEST),
               *digest = annotation_of(after, ANNOTATION_SECRET_DIGEST);
    return !tree_equal(tree_get(before, "data"), tree_get(after, "data")) &&
           (digest == NULL || g_strcmp0(old, digest) != 0);
}

GPtrArray *edits_between(arena *memory, const json_t *before, const json_t *after)
{
    /* Values are shown only for the core and infrastructure groups. Bootstrap and control-plane
     * kinds carry scripts and files, which may hold secrets. */
    const api_kind *kind = kind_of_object(after);
    comparison self = {.memory = memory,
                       .edits = arena_list(memory),
                       .hides_values = !g_str_equal(kind->group, CLUSTER_GROUP) &&
                                       !g_str_equal(kind->group, INFRASTRUCTURE_GROUP)};
    if (kind == &secret_kind && has_other_values(before, after))
        add_edit(&self, "data", NULL, NULL);
    if (kind == &config_map_kind)
        compare_at(&self, "data", before, after);
    compare_at(&self, "metadata.annotations", before, after);
    compare_at(&self, "metadata.labels", before, after);
    compare_at(&self, "spec", before, after);
    return self.edits;
}

GPtrArray *template_edits_between(arena *memory, const json_t *before, const json_t *after)
{
    comparison self = {.memory = memory, .edits = arena_list(memory)};
    compare_at(&self, "spec.template", before, after);
    return self.edits;
}

static bool is_under_any(const char *path, const char *const *parents)
{
    for (; parents != NULL && *parents != NULL; parents++) {
        if (path_is_within(path, *parents))
            return true;
    }
    return false;
}

bool edit_updates_machines(const api_kind *kind, const char *path)
{
    return is_under_any(path, provider_kind_of(kind)->updating_paths);
}

bool edit_may_replace(const api_kind *kind, const char *path)
{
    static const char *const never[] = {"metadata", "spec.providerIDList", NULL};
    const provider_kind *row = provider_kind_of(kind);
    if (row->replacing_paths != NULL)
        return is_under_any(path, row->replacing_paths);
    return !is_under_any(path, never) && !is_under_any(path, row->in_place_paths);
}
