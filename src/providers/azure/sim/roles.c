/* Role assignments. Each has a name that is unique in the tenant, and outlives its principal. */
#include <string.h>

#include "providers/azure/sim/state.h"

static void keep(sim_call *call, json_t *assignment)
{
    const char *name = sim_lower(call->memory, call->name);
    world_save(call->cloud->shared, arena_printf(call->memory, "azure/role/%s", name), assignment);
    if (assignment != NULL)
        json_object_set(call->cloud->roles, name, assignment);
    else
        json_object_del(call->cloud->roles, name);
}

/* Equal for assignments of one role to one principal on one scope. */
static const char *grant_of(sim_call *call, const json_t *assignment)
{
    const char *role = tree_string(assignment, "properties.roleDefinitionId");
    return sim_lower(call->memory, arena_printf(call->memory, "%s %s %s",
                                                arena_text(call->memory, g_path_get_basename(role)),
                                                tree_string(assignment, "properties.principalId"),
                                                tree_string(assignment, "properties.scope")));
}

static bool may_assign(sim_call *call, const json_t *wanted)
{
    tree_each_member(name, other, call->cloud->roles) {
        bool has_name = g_ascii_strcasecmp(name, call->name) == 0;
        bool has_grant = g_str_equal(grant_of(call, other), grant_of(call, wanted));
        if (has_name && !has_grant)
            return sim_refuse(call, 400, "RoleAssignmentUpdateNotPermitted",
                              "An assignment's principal, role and scope cannot be changed.");
        if (has_grant && !has_name)
            return sim_refuse(call, 409, "RoleAssignmentExists", "It exists under another name.");
    }
    return true;
}

void sim_assign_role(sim_call *call)
{
    if (tree_string(call->body, "properties.principalId") == NULL ||
        tree_string(call->body, "properties.roleDefinitionId") == NULL) {
        sim_refuse(call, 400, "InvalidRequestContent", "Name a principal and a role.");
        return;
    }
    const char *end = strcasestr(call->path, "/providers/Microsoft.Authorization/roleAssignments");
    tree_set_string(call->body, "id", call->path);
    tree_set_string(call->body, "name", call->name);
    tree_set(call->body, "properties.scope", json_stringn(call->path, (size_t)(end - call->path)));
    if (!may_assign(call, call->body))
        return;
    keep(call, call->body);
    sim_reply(call, 201, json_incref(call->body));
}

void sim_remove_role(sim_call *call)
{
    json_t *found = json_object_get(call->cloud->roles, sim_lower(call->memory, call->name));
    if (call->cloud->faults.role_removal_forbidden) {
        sim_refuse(call, 403, "AuthorizationFailed", "The role may not delete role assignments.");
    } else if (found == NULL || g_ascii_strcasecmp(tree_string(found, "id"), call->path) != 0) {
        sim_reply(call, 204, NULL);
    } else {
        sim_reply(call, 200, json_incref(found));
        keep(call, NULL);
    }
}

void sim_list_roles(sim_call *call)
{
    json_t *all = json_array();
    tree_each_member(name, assignment, call->cloud->roles)
        json_array_append(all, assignment);
    sim_reply_list(call, all);
}
