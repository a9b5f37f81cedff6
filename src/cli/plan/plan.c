/* The parts of a plan, and the questions that it answers. */
#include "cli/plan/plan.h"

#include <string.h>

json_t *plan_identity_of(const char *title)
{
    const char *space = strchr(title, ' '), *slash = strchr(space, '/');
    return json_pack("{ss% ss% ss}", "kind", title, (size_t)(space - title), "namespace", space + 1,
                     slash != NULL ? (size_t)(slash - space - 1) : 0, "name",
                     (slash ? slash : space) + 1);
}

char *plan_action_of(const char *description)
{
    return g_strndup(description, strcspn(description, " "));
}

void plan_add_note(json_t *plan, const char *text)
{
    json_array_append_new(tree_get(plan, "notes"), json_string(text));
}

bool plan_replaces_machines(const json_t *plan)
{
    tree_each(group, tree_get(plan, "groups")) {
        if (json_array_size(tree_get(group, "causes")) > 0)
            return true;
    }
    return tree_int(plan, "summary.replace", 0) > 0;
}

bool plan_removes_machines(const json_t *plan)
{
    tree_each(group, tree_get(plan, "groups")) {
        if (tree_get(group, "waiting") != NULL && tree_int(group, "machinesBefore", 0) > 0 &&
            !tree_bool(plan, "finishes"))
            return true;
    }
    return plan_replaces_machines(plan) || tree_bool(plan, "uncertain") ||
           tree_int(plan, "summary.delete", 0) > 0 ||
           tree_find(tree_get(plan, "objects"), "action", "delete") != NULL;
}

bool plan_changes_anything(const json_t *plan)
{
    bool changes = json_array_size(tree_get(plan, "objects")) > 0 ||
                   json_array_size(tree_get(plan, "firstCloudCalls")) > 0;
    tree_each_member(name, count, tree_get(plan, "summary"))
        changes |= json_integer_value(count) > 0;
    return changes;
}
