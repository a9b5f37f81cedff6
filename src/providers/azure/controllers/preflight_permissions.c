/* The preflight's check of permissions: one list for each resource group. A role may also be
 * assigned on a single resource, so an action is missing only if the list there lacks it too. */
#include <string.h>

#include "base/nonempty.h"
#include "providers/azure/controllers/preflight.h"

void azure_add_action(json_t *actions, azure_need need, const char *action, const char *id,
                      const char *existing)
{
    json_array_append_new(actions, json_pack("{si ss ss ss*}", "need", need, "action", action, "id",
                                             id, "existing", existing));
}

static bool matches_any(const json_t *patterns, const char *action)
{
    g_autofree char *wanted = g_ascii_strdown(action, -1);
    tree_each(each, patterns) {
        g_autofree char *pattern = g_ascii_strdown(nonempty_or(json_string_value(each), ""), -1);
        if (g_pattern_match_simple(pattern, wanted))
            return true;
    }
    return false;
}

/* A role's notActions take away from that role alone. */
static bool allows(const json_t *permissions, const char *action)
{
    tree_each(role, permissions) {
        if (matches_any(tree_get(role, "actions"), action) &&
            !matches_any(tree_get(role, "notActions"), action))
            return true;
    }
    return false;
}

/* JSON false if the caller has no role there. */
static const json_t *permissions_at(const azure_check *self, const char *kind, const char *scope)
{
    arena *memory = ctx_arena(self->ctx);
    const char *id =
        arena_printf(memory, "%s/providers/Microsoft.Authorization/permissions", scope);
    return azure_check_read(self, CHECK_PERMISSIONS, kind,
                            (azure_call){.reading = READ_LIST,
                                         .path = azure_path(memory, id, AUTHORIZATION_API),
                                         .may_be_forbidden = true});
}

static void check_action(const azure_check *self, const json_t *entry, bool is_needed)
{
    const char *action = tree_string(entry, "action"), *id = tree_string(entry, "id");
    const char *existing = tree_string(entry, "existing"), *end = strcasestr(id, "/providers/");
    if (end == NULL)
        return;
    const char *scope = arena_printf(ctx_arena(self->ctx), "%.*s", (int)(end - id), id);
    preflight_field field = {.object = self->launch.object};
    const json_t *listed = permissions_at(self, "resource groups", scope);
    if (json_is_null(listed)) {
        preflight_fault(self->group, CHECK_CONFIGURATION, true, field, "%s does not exist", scope);
        return;
    }
    if (listed != NULL && !allows(listed, action) && existing != NULL) {
        scope = existing;
        listed = permissions_at(self, "resources with roles of their own", scope);
    }
    if (allows(listed, action))
        preflight_pass(self->group, CHECK_PERMISSIONS);
    else if (json_is_array(listed))
        preflight_fault(self->group, CHECK_PERMISSIONS, is_needed, field,
                        "the credentials lack %s on %s%s", action, scope,
                        is_needed ? "" : ", which a later change will need");
    else if (listed != NULL)
        preflight_skip(self->group, CHECK_PERMISSIONS, "Azure does not list those on %s", scope);
}

void azure_check_permissions(const azure_check *self)
{
    const bool is_needed[] = {[NEEDED_TO_CHANGE] = true,
                              [NEEDED_TO_LAUNCH] = self->group->launched > 0,
                              [NEEDED_TO_END] = self->group->ended > 0};
    tree_each(entry, self->launch.actions)
        check_action(self, entry, is_needed[tree_int(entry, "need", NEEDED_TO_CHANGE)]);
}
