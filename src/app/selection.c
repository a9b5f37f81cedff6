#include "app/selection.h"

#include <string.h>

#include "api/convert.h"
#include "api/core/kinds.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "app/group.h"
#include "base/digest.h"
#include "store/call.h"

/* --only */

static bool select_group(change *self, const char *typed, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(typed, "/", 2);
    const api_kind *kind = g_strv_length(parts) == 2 ? kind_by_alias(parts[0]) : NULL;
    if (kind == NULL || !is_group_kind(kind))
        return fail(error, ERROR_INVALID,
                    "--only takes a group, such as md/web or mp/batch, not '%s'", typed);
    bool is_found = false;
    array_each(const step, each, self->steps) {
        if (each->kind == kind && g_str_equal(each->name, parts[1])) {
            json_object_set_new(self->only, each->title, json_true());
            is_found = true;
        }
    }
    return is_found || fail(error, ERROR_INVALID, "--only %s: the files have no %s named '%s'",
                            typed, kind->name, parts[1]);
}

/* Adds the steps of what a group's machines are made from to the set `inputs`. */
static void add_inputs(const change *self, const step *group, GHashTable *inputs)
{
    provider_references found = references_of(group->body);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++)
        g_hash_table_add(inputs, (void *)change_find(self, found.items[i].kind, group->namespace,
                                                     found.items[i].name));
    const char *secret = tree_string(group->body, "spec.template.spec.bootstrap.dataSecretName");
    g_hash_table_add(inputs, (void *)change_find(self, &secret_kind, group->namespace, secret));
}

/* Manifests for the workload cluster belong to no group. */
static void add_with_sources(const change *self, const step *user, GHashTable *steps)
{
    g_hash_table_add(steps, (void *)user);
    tree_each(named, tree_get(user->body, provider_kind_of(user->kind)->sources_path)) {
        const api_kind *kind = kind_of_api_version("v1", tree_string(named, "kind"));
        g_hash_table_add(
            steps, (void *)change_find(self, kind, user->namespace, tree_string(named, "name")));
    }
}

bool change_select(change *self, char *const *groups, GError **error)
{
    self->only = arena_tree(self->memory, json_object());
    for (; *groups != NULL; groups++) {
        if (!select_group(self, *groups, error))
            return false;
    }
    json_array_clear(self->absent_groups);
    g_autoptr(GHashTable) ours = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) theirs = g_hash_table_new(NULL, NULL);
    array_each(const step, each, self->steps) {
        if (is_group_kind(each->kind) && each->type == STEP_APPLY)
            add_inputs(self, each, change_covers(self, each->title) ? ours : theirs);
        else if (provider_kind_of(each->kind)->sources_path != NULL)
            add_with_sources(self, each, theirs);
    }
    for (guint i = self->steps->len; i-- > 0;) {
        const step *each = self->steps->pdata[i];
        /* A health check or a drain rule would reach other groups' machines too. */
        bool is_kept =
            g_str_equal(each->kind->group, CLUSTER_GROUP)
                ? each->kind == &cluster_kind || change_covers(self, each->title)
                : g_hash_table_contains(ours, each) || !g_hash_table_contains(theirs, each);
        if (!is_kept) {
            g_hash_table_remove(self->by_title, each->title);
            g_ptr_array_remove_index(self->steps, i);
        }
    }
    return true;
}

/* --prune */

/* The groups with no owner: all of a state file's, or a server's in the files' namespaces. */
static json_t *list_groups(const change *self, loop *events, store *objects, bool is_shared,
                           GError **error)
{
    const api_kind *const kinds[] = {&machine_deployment_kind, &machine_pool_kind,
                                     &machine_set_kind};
    json_auto_t *namespaces = json_object();
    array_each(const step, each, self->steps) {
        if (!each->kind->cluster_scoped)
            json_object_set_new(namespaces, is_shared ? each->namespace : "", json_true());
    }
    json_t *groups = arena_tree(self->memory, json_array());
    tree_each_member(namespace, unused, namespaces) {
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
            json_auto_t *listed =
                store_list(events, objects, kinds[i], is_shared ? namespace : NULL, error);
            if (listed == NULL)
                return NULL;
            tree_each(group, listed) {
                if (meta_controller(&(object_meta){.tree = group}).kind == NULL)
                    json_array_append(groups, group);
            }
        }
    }
    return groups;
}

static const step *step_for(const change *self, const json_t *group)
{
    return change_find(self, kind_of_object(group), tree_string(group, "metadata.namespace"),
                       tree_string(group, "metadata.name"));
}

/* An apply set is named "PATHS/PLACE": a digest of the paths as they were typed, and one of the
 * host and folder of the first apply. Another checkout that types the same paths joins the set that
 * its groups are in, provided that they agree. */
static const char *apply_set_of(const change *self, const json_t *groups)
{
    const char *prefix = arena_printf(self->memory, "%.12s/", digest_of_text(self->source).text);
    json_auto_t *sets = json_object();
    tree_each(group, groups) {
        const char *name = annotation_of(group, ANNOTATION_APPLY_SET);
        if (name != NULL && g_str_has_prefix(name, prefix) && step_for(self, group) != NULL)
            json_object_set_new(sets, name, json_true());
    }
    if (json_object_size(sets) == 1)
        return arena_copy(self->memory, json_object_iter_key(json_object_iter(sets)));

    /* Nothing says where a pipe's text is from, so it starts a set of its own. */
    g_autofree char *folder = self->is_piped ? g_uuid_string_random() : g_get_current_dir();
    g_autofree char *place = g_strconcat(g_get_host_name(), ":", folder, NULL);
    return arena_printf(self->memory, "%s%.12s", prefix, digest_of_text(place).text);
}

bool change_find_absent_groups(change *self, loop *events, store *objects, bool is_shared,
                               bool prune, GError **error)
{
    const json_t *groups = list_groups(self, events, objects, is_shared, error);
    self->apply_set = is_shared ? apply_set_of(self, groups) : NULL;
    tree_each(tree, groups) {
        bool was_ours =
            is_shared ? g_strcmp0(annotation_of(tree, ANNOTATION_APPLY_SET), self->apply_set) == 0
                      : annotation_of(tree, ANNOTATION_LAST_APPLIED) != NULL;
        if (!was_ours || step_for(self, tree) != NULL)
            continue;
        step deletion = {.type = STEP_DELETE,
                         .kind = kind_of_object(tree),
                         .namespace = tree_string(tree, "metadata.namespace"),
                         .name = tree_string(tree, "metadata.name"),
                         .stage = 1};
        g_autofree char *title = object_title(deletion.kind, deletion.namespace, deletion.name);
        if (prune)
            change_add(self, deletion);
        else
            json_array_append_new(self->absent_groups, json_string(title));
    }
    return groups != NULL;
}
