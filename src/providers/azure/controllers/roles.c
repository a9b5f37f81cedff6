#include "providers/azure/controllers/roles.h"

#include <string.h>

#include "providers/azure/client/role_assignment.h"
#include "providers/azure/controllers/access.h"

typedef struct {
    reconcile_context *ctx;
    const azure_work *work;
    object_meta *obj;
    const azure_vm_identity *identity;
} role_scope;

static const char *given_name(const role_scope *s)
{
    return nonempty_or(s->identity->role_name, s->identity->old_role_name);
}

/* Returns an editable list. Release 0.1.0 recorded one assignment, as a sentence. */
static json_t *recorded_assignments(const role_scope *s)
{
    arena *memory = ctx_arena(s->ctx);
    const char *text = nonempty_or(meta_annotation(s->obj, ANNOTATION_AZURE_ROLE), "");
    g_auto(GStrv) parts = g_regex_split_simple("^AssignRole (\\S+) to (\\S+) on (.+)$", text, 0, 0);
    json_auto_t *listed = tree_parse(text, strlen(text), NULL);
    if (g_strv_length(parts) > 3) {
        role_assignment old = role_assignment_complete(memory, s->work->target,
                                                       (role_assignment){.name = given_name(s),
                                                                         .definition = parts[1],
                                                                         .principal = parts[2],
                                                                         .scope = parts[3],
                                                                         .confirmed = true});
        return arena_tree(memory, json_pack("[o]", record_to_tree(&role_assignment_record, &old)));
    }
    json_t *whole = arena_tree(memory, json_array());
    tree_each(entry, listed) {
        role_assignment each;
        record_read(&role_assignment_record, entry, &each);
        if (each.name && each.definition && each.principal && each.scope)
            json_array_append(whole, entry);
    }
    return whole;
}

static bool has_succeeded(const role_scope *s, azure_write write)
{
    return g_strcmp0(s->work->last, write.description) == 0;
}

static reconcile_result assign(const role_scope *s, role_assignment *wanted)
{
    azure_write write = role_assignment_create(ctx_arena(s->ctx), wanted);
    wanted->confirmed |= has_succeeded(s, write);
    if (wanted->confirmed)
        return result_settled();
    ctx_checkpoint(s->ctx);
    azure_work_start(s->work, write);
    return azure_work_result(s->work, "AssigningRole", "giving its identity a role");
}

/* A principal that may assign roles and not remove them must still be able to run its workers. So a
 * refusal is reported in `refusal` and tried again, and holds nothing up. */
static reconcile_result remove_assignment(const role_scope *s, const role_assignment *old,
                                          const char **refusal)
{
    azure_write write = role_assignment_delete(ctx_arena(s->ctx), old);
    bool is_refused = s->work->refused && g_strcmp0(s->work->sent, write.description) == 0;
    if (is_refused)
        *refusal = arena_printf(ctx_arena(s->ctx), "role assignment %s on %s is left in Azure: %s",
                                old->name, old->scope, s->work->problem);
    if (!is_refused || !s->obj->deleting)
        azure_work_start(s->work, write);
    return is_refused ? result_settled()
                      : azure_work_result(s->work, "RemovingRole",
                                          "removing a role that its identity no longer needs");
}

static void record_assignments(const role_scope *s, const json_t *old,
                               const role_assignment *wanted)
{
    json_auto_t *all = tree_copy(old);
    /* A name from the spec may be that of somebody else's assignment, until Azure accepts it. */
    if (wanted != NULL && (wanted->confirmed || !is_nonempty(given_name(s))))
        json_array_append_new(all, record_to_tree(&role_assignment_record, wanted));
    g_autofree char *text = json_array_size(all) > 0 ? tree_dump_sorted(all) : NULL;
    meta_set_annotation(s->obj, ANNOTATION_AZURE_ROLE, text);
}

/* The recorded assignments that are left to remove. One that matches `wanted` is not among them,
 * and overwrites `wanted`. */
static json_t *old_assignments(const role_scope *s, role_assignment *wanted)
{
    json_t *old = arena_tree(ctx_arena(s->ctx), json_array());
    tree_each(entry, recorded_assignments(s)) {
        role_assignment each;
        record_read(&role_assignment_record, entry, &each);
        if (wanted != NULL && role_assignments_match(&each, wanted))
            *wanted = each;
        else if (!has_succeeded(s, role_assignment_delete(ctx_arena(s->ctx), &each)))
            json_array_append(old, entry);
    }
    return old;
}

reconcile_result azure_sync_roles(const azure_work *work, object_meta *obj,
                                  const azure_vm_identity *identity, const char *principal)
{
    const role_scope *s =
        &(role_scope){.ctx = work->ctx, .work = work, .obj = obj, .identity = identity};
    role_assignment role = {.name = given_name(s),
                            .definition = identity->role_definition,
                            .principal = principal,
                            .scope = identity->role_scope},
                    *wanted = NULL;
    if (role.principal != NULL && g_strcmp0(identity->type, "SystemAssigned") != 0)
        return result_settled(); /* The instances keep their role while they have the identity. */
    if (role.principal != NULL) {
        role = role_assignment_complete(ctx_arena(s->ctx), s->work->target, role);
        wanted = &role;
    }
    json_t *old = old_assignments(s, wanted);
    record_assignments(s, old, wanted);

    /* The new role comes before the old one goes, unless it needs the old one's name. */
    json_t *namesake = wanted != NULL ? tree_find(old, "name", wanted->name) : NULL;
    reconcile_result state =
        wanted != NULL && namesake == NULL ? assign(s, wanted) : result_settled();
    const char *refusal = NULL;
    if (is_settled(state) && json_array_size(old) > 0) {
        role_assignment next;
        record_read(&role_assignment_record, namesake ? namesake : json_array_get(old, 0), &next);
        state = remove_assignment(s, &next, &refusal);
    }
    record_assignments(s, old, wanted);
    azure_report(s->ctx, s->obj,
                 (condition){.type = "OldRolesRemoved",
                             .status = refusal != NULL ? CONDITION_FALSE : CONDITION_ABSENT,
                             .reason = "AzureRefused",
                             .message = refusal,
                             .severity = "Warning"});
    if (refusal != NULL && obj->deleting) /* The condition goes with the object. */
        ctx_event(s->ctx, true, "RoleNotRemoved", "%s", refusal);
    return state;
}
