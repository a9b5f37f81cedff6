#include "app/saved_plan.h"

#include <unistd.h>

#include "api/convert.h"
#include "api/names.h"
#include "base/digest.h"

#define FORMAT "drover/saved-plan/v1"

enum {
    DIFFERENCES_SHOWN = 20
};

static json_t *digests_of(const change *planned)
{
    json_t *digests = json_object();
    array_each(const step, each, planned->steps) {
        if (each->body == NULL)
            continue;
        json_auto_t *body = tree_copy(each->body);
        annotate(body, ANNOTATION_SECRET_SOURCE, NULL); /* The checkout may be another. */
        json_object_set_new(digests, each->title, json_string(digest_of_tree(body).text));
    }
    return digests;
}

/* Each of a plan's objects or groups by its title, with only those of its `fields` that it has. */
static json_t *excerpt(const json_t *items, const char *const *fields)
{
    json_t *by_title = json_object();
    tree_each(item, items) {
        json_t *kept = json_object();
        for (const char *const *field = fields; *field != NULL; field++)
            tree_set(kept, *field, json_incref(tree_get(item, *field)));
        const char *namespace = tree_string(item, "namespace");
        g_autofree char *title =
            g_strconcat(tree_string(item, "kind"), " ", namespace, *namespace ? "/" : "",
                        tree_string(item, "name"), NULL);
        json_object_set_new(by_title, title, kept);
    }
    return by_title;
}

json_t *saved_plan_new(const change *planned, const change_plan *plan)
{
    static const char *const of_objects[] = {"action", "changes", NULL};
    static const char *const of_groups[] = {"create",       "replace", "delete", "updateInPlace",
                                            "causeDetails", "drift",   NULL};
    json_auto_t *shown = plan_to_json(plan);
    json_t *groups = excerpt(tree_get(shown, "groups"), of_groups);
    array_each(const planned_group, group, plan->groups)
        json_object_update_new(json_object_get(groups, group->key.title),
                               json_pack("{si ss* so*}", "removalLimit",
                                         planned_group_removals(group), "image", group->image,
                                         "adopted", group->is_adopted ? json_true() : NULL));
    return json_pack("{ss ss so so so sb}", "format", FORMAT, "store", planned->store_name, "files",
                     digests_of(planned), "objects",
                     excerpt(tree_get(shown, "objects"), of_objects), "groups", groups, "uncertain",
                     plan->is_uncertain);
}

static char *text_of(const json_t *value)
{
    return value != NULL ? tree_dump_sorted(value) : g_strdup("none");
}

/* A new object with the keys of both. */
static json_t *both_of(const json_t *a, const json_t *b)
{
    json_t *both = json_object();
    json_object_update(both, (json_t *)a);
    json_object_update(both, (json_t *)b);
    return both;
}

static void compare_files(GPtrArray *lines, const json_t *saved, const json_t *present)
{
    json_auto_t *titles = both_of(saved, present);
    tree_each_member(title, digest, titles) {
        const json_t *then = json_object_get(saved, title), *now = json_object_get(present, title);
        const char *how = now == NULL ? "has left" : "has changed in";
        if (!tree_equal(then, now))
            g_ptr_array_add(
                lines, g_strdup_printf("%s %s the files", title, then == NULL ? "is new in" : how));
    }
}

static void compare_excerpts(GPtrArray *lines, const json_t *saved, const json_t *present)
{
    json_auto_t *titles = both_of(saved, present);
    tree_each_member(title, item, titles) {
        const json_t *then = json_object_get(saved, title), *now = json_object_get(present, title);
        json_auto_t *fields = both_of(then, now);
        tree_each_member(field, value, fields) {
            const json_t *old = json_object_get(then, field), *new = json_object_get(now, field);
            /* A group that only waits is in one plan and not in the next, with nothing to count. */
            bool is_empty = json_array_size(value) == 0 &&
                            (json_is_array(value) || tree_int(value, "", 1) == 0);
            if (tree_equal(old, new) || ((old == NULL || new == NULL) && is_empty))
                continue;
            g_autofree char *before = text_of(old), *after = text_of(new);
            g_ptr_array_add(lines, g_strdup_printf("%s: %s: %s in the plan, %s now", title, field,
                                                   before, after));
        }
    }
}

bool saved_plan_check(const json_t *saved, const json_t *present, GError **error)
{
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);
    if (!tree_is(saved, "store", tree_string(present, "store")))
        g_ptr_array_add(lines, g_strdup_printf("it was made for %s, and this is %s",
                                               tree_string(saved, "store"),
                                               tree_string(present, "store")));
    if (tree_bool(present, "uncertain"))
        g_ptr_array_add(lines, g_strdup("not everything could be read this time"));
    compare_files(lines, tree_get(saved, "files"), tree_get(present, "files"));
    compare_excerpts(lines, tree_get(saved, "groups"), tree_get(present, "groups"));
    compare_excerpts(lines, tree_get(saved, "objects"), tree_get(present, "objects"));
    if (lines->len == 0)
        return true;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < MIN(lines->len, DIFFERENCES_SHOWN); i++)
        g_string_append_printf(text, "\n  %s", (const char *)lines->pdata[i]);
    if (lines->len > DIFFERENCES_SHOWN)
        g_string_append_printf(text, "\n  and %u more", lines->len - DIFFERENCES_SHOWN);
    return fail(error, ERROR_CONFLICT, "the saved plan no longer holds, and nothing was changed:%s",
                text->str);
}

bool saved_plan_write(const json_t *saved, const char *path, GError **error)
{
    /* GLib would give the new file the mode of one that it replaces. */
    (void)unlink(path);
    g_autofree char *text = json_dumps(saved, JSON_INDENT(2) | JSON_SORT_KEYS);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

json_t *saved_plan_read(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    json_auto_t *saved = json_loadb(text, length, 0, NULL);
    if (tree_is(saved, "format", FORMAT) && tree_string(saved, "store") != NULL)
        return g_steal_pointer(&saved);
    fail(error, ERROR_INVALID, "%s is not a plan that 'drover plan --out' has saved", path);
    return NULL;
}
