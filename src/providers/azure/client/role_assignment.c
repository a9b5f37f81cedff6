#include "providers/azure/client/role_assignment.h"

#include <string.h>

#include "base/digest.h"

#define CONTRIBUTOR "b24988ac-6180-42a0-ab88-20f7382dd24c"

static const record_field assignment_fields[] = {
    FIELD(role_assignment, name, "name"),
    FIELD(role_assignment, definition, "definition"),
    FIELD(role_assignment, principal, "principal"),
    FIELD(role_assignment, scope, "scope"),
    FIELD(role_assignment, confirmed, "confirmed"),
};
const record_type role_assignment_record = RECORD_TYPE(role_assignment, assignment_fields);

/* Default names are made from this text, so it must stay the same from one release to the next. */
static const char *describe(arena *memory, const role_assignment *assignment)
{
    return arena_printf(memory, "%s to %s on %s", assignment->definition, assignment->principal,
                        assignment->scope);
}

role_assignment role_assignment_complete(arena *memory, const azure_target *target,
                                         role_assignment given)
{
    const char *subscription = arena_printf(memory, "/subscriptions/%s", target->at.subscription);
    if (!is_nonempty(given.scope))
        given.scope = arena_printf(memory, "%s/resourceGroups/%s", subscription, target->at.group);
    if (!is_nonempty(given.definition))
        given.definition = arena_printf(
            memory, "%s/providers/Microsoft.Authorization/roleDefinitions/" CONTRIBUTOR,
            subscription);
    if (!is_nonempty(given.name))
        given.name =
            arena_copy(memory, digest_as_uuid(digest_of_text(describe(memory, &given))).text);
    return given;
}

static int scope_length(const role_assignment *assignment)
{
    return (int)strlen(assignment->scope) - g_str_has_suffix(assignment->scope, "/");
}

bool role_assignments_match(const role_assignment *a, const role_assignment *b)
{
    g_autofree char *role_a = g_path_get_basename(a->definition);
    g_autofree char *role_b = g_path_get_basename(b->definition);
    return g_ascii_strcasecmp(role_a, role_b) == 0 &&
           g_ascii_strcasecmp(a->principal, b->principal) == 0 &&
           scope_length(a) == scope_length(b) &&
           g_ascii_strncasecmp(a->scope, b->scope, (gsize)scope_length(a)) == 0;
}

static const char *path_of(arena *memory, const role_assignment *assignment)
{
    return azure_path(memory,
                      arena_printf(memory,
                                   "%.*s/providers/Microsoft.Authorization/roleAssignments/%s",
                                   scope_length(assignment), assignment->scope, assignment->name),
                      AUTHORIZATION_API);
}

azure_write role_assignment_create(arena *memory, const role_assignment *assignment)
{
    json_t *body =
        json_pack("{s{ss ss ss}}", "properties", "principalId", assignment->principal,
                  "roleDefinitionId", assignment->definition, "principalType", "ServicePrincipal");
    azure_call call = {
        .method = "PUT", .path = path_of(memory, assignment), .body = arena_tree(memory, body)};
    return azure_write_of(memory, "AssignRole", describe(memory, assignment), call);
}

azure_write role_assignment_delete(arena *memory, const role_assignment *assignment)
{
    azure_call call = {.method = "DELETE", .path = path_of(memory, assignment)};
    return azure_write_of(memory, "RemoveRole", describe(memory, assignment), call);
}

json_t *role_assignments_of(reconcile_context *ctx, const azure_target *target,
                            const char *principal)
{
    arena *memory = ctx_arena(ctx);
    const char *all =
        arena_printf(memory, "/subscriptions/%s/providers/Microsoft.Authorization/roleAssignments",
                     target->at.subscription);
    const char *query =
        arena_printf(memory, AUTHORIZATION_API "&$filter=principalId%%20eq%%20%%27%s%%27",
                     azure_escaped(memory, principal));
    azure_call list = {
        .reading = READ_LIST, .path = azure_path(memory, all, query), .may_be_forbidden = true};
    json_t *found = arena_tree(memory, json_array());
    tree_each(item, azure_query(ctx, target, list, azure_sweep_period(0, false))) {
        role_assignment each = {.name = tree_string(item, "name"),
                                .definition = tree_string(item, "properties.roleDefinitionId"),
                                .principal = principal,
                                .scope = tree_string(item, "properties.scope")};
        if (tree_is(item, "properties.principalId", principal) && each.name && each.definition &&
            each.scope)
            json_array_append_new(found, record_to_tree(&role_assignment_record, &each));
    }
    return found;
}
