/* Making a plan: the change on a copy, a rehearsal of the controllers, and the sums. */
#include <string.h>

#include "api/core/kinds.h"
#include "api/references.h"
#include "app/plan/internal.h"

enum {
    PROBLEMS_SHOWN = 8
};

/* For a group that no controller has counted: it is paused, or has gone, or is a lone Machine. */
static void count_as_stored(const planner *self, group_record *group)
{
    planned_group *shown = &group->shown;
    int before = group->stored_count, after = shown->key.kind == &machine_kind ? 1 : before;
    after = shown->is_deleted ? 0 : after;
    shown->machines = (rollout_projection){
        .counts = {.create = MAX(after - before, 0), .remove = MAX(before - after, 0)},
        .before = before,
        .after = after,
        .peak = MAX(before, after),
        .least_available = MIN(before, after),
        .ending = arena_array(self->memory, const char *, 1),
    };
}

/* What looked like a cause is none if the group comes to rest with its old machines. */
static void drop_idle_causes(planned_group *group)
{
    projection_counts counts = group->machines.counts;
    bool keeps_old = group->machines.before > counts.remove;
    if (counts.replace > 0 || !keeps_old)
        g_ptr_array_set_size(group->unreached, 0);
    if (counts.replace > 0 || (keeps_old && group->waiting != NULL))
        return;
    if (keeps_old && group->update_in_place == 0)
        g_ptr_array_extend(group->unreached, group->causes, NULL, NULL);
    g_ptr_array_set_size(group->causes, 0);
    group->template_edits = NULL;
}

/* An autoscaler's size stays, whatever the files say. */
static void drop_size_edit(const planner *self, planned_group *group)
{
    planned_object *object = g_hash_table_lookup(self->changed, group->key.title);
    if (object == NULL || object->action != PLAN_CHANGE)
        return;
    for (guint i = object->edits->len; i-- > 0;) {
        if (g_str_equal(((const field_edit *)object->edits->pdata[i])->path, "spec.replicas"))
            g_ptr_array_remove_index(object->edits, i);
    }
    if (object->edits->len > 0)
        return;
    g_ptr_array_remove(self->plan->objects, object);
    group->is_edited = group->causes->len + group->unreached->len > 0;
}

/* The projection has launched a machine for each instance that is adopted. */
static void count_adopted(planned_group *group, int adopted)
{
    rollout_projection *machines = &group->machines;
    adopted = MIN(adopted, machines->counts.create);
    machines->counts.create -= adopted;
    machines->before += adopted;
    group->is_adopted |= adopted > 0;
}

static void finish_group(const planner *self, group_record *group)
{
    planned_group *shown = &group->shown;
    if (!shown->is_edited && !change_covers(self->planned, shown->key.title))
        return;
    if (!group->is_counted || stops_at_ownership(group))
        count_as_stored(self, group);
    count_adopted(shown, group->adopted);
    projection_counts counts = shown->machines.counts;
    if (group->updates_machines && group->is_counted)
        shown->update_in_place = MAX(shown->machines.before - counts.replace - counts.remove, 0);
    if (group->is_sized_externally && group->existed)
        drop_size_edit(self, shown);
    drop_idle_causes(shown);

    machine_changes *sums = &self->plan->summary;
    sums->create += counts.create;
    sums->replace += counts.replace;
    sums->remove += counts.remove;
    sums->update_in_place += shown->update_in_place;
    self->plan->is_uncertain |= shown->is_unread;
    group->is_shown = shown->is_edited || shown->is_adopted || shown->waiting != NULL ||
                      shown->drift->len > 0 ||
                      counts.create + counts.replace + counts.remove + shown->update_in_place > 0;
    if (group->is_shown)
        g_ptr_array_add(self->plan->groups, shown);
}

/* On a server, `apply` waits only for the groups that the change touches. */
static const char *describe_problems(const planner *self)
{
    g_autoptr(GString) text =
        g_string_new(self->plan->is_uncertain ? "the plan is incomplete:" : "cannot finish:");
    int count = 0;
    each_record(group, self) {
        bool matters = self->plan->basis != PLAN_FROM_SERVER || group->shown.is_edited ||
                       group->shown.is_unread;
        if (group->obstacle != NULL && matters && count++ < PROBLEMS_SHOWN)
            g_string_append_printf(text, "\n%s: %s", group->shown.key.title, group->obstacle);
    }
    if (count > PROBLEMS_SHOWN)
        g_string_append_printf(text, "\nand %d more", count - PROBLEMS_SHOWN);
    return count > 0 ? arena_copy(self->memory, text->str) : NULL;
}

static bool has_uncounted_groups(const planner *self)
{
    bool found = false;
    each_record(group, self)
        found |= !group->is_counted && group->shown.key.kind != &machine_kind;
    return found;
}

/* Making such a change would record a workload cluster that is probably the wrong one. */
static bool check_nodes_are_found(const planner *self, GError **error)
{
    each_record(group, self) {
        if (group->misses_nodes)
            return fail(error, ERROR_CONFLICT, "%s: %s", group->shown.key.title, group->obstacle);
    }
    return true;
}

static instant token_expiry(const planner *self, object_key group)
{
    store *objects = self->copy->objects;
    json_auto_t *pool = group.kind == &machine_pool_kind
                            ? embedded_get(objects, group.kind, group.namespace, group.name)
                            : NULL;
    return pool != NULL ? pool_token_expiry(self->memory, self->copy->events, objects, pool) : 0;
}

static void note_token(const planner *self, const group_record *group)
{
    instant before = group->token_expiry, after = token_expiry(self, group->shown.key);
    if (after == 0 || group->shown.is_deleted)
        return;
    g_autoptr(GString) note = g_string_new(group->shown.key.title);
    if (before == 0)
        g_string_append(note, " gets a join token that lasts until ");
    else
        g_string_append_printf(note, ": its join token %s %s",
                               before > loop_now(self->copy->events) ? "ends" : "ended",
                               instant_format(before).text);
    if (after != before)
        g_string_append_printf(note, "%s%s", before != 0 ? "; applying renews it until " : "",
                               instant_format(after).text);
    json_array_append_new(self->plan->notes, json_string(note->str));
}

/* On an API server, other providers' controllers can be expected. */
static void note_unreconciled(change_plan *plan, const change *planned)
{
    json_auto_t *kinds = json_object();
    array_each(const step, each, planned->steps) {
        if (each->type == STEP_APPLY && plan->basis != PLAN_FROM_SERVER)
            references_add_unreconciled(kinds, each->body);
    }
    g_autofree char *note = describe_unreconciled(kinds);
    if (note != NULL)
        json_array_append_new(plan->notes, json_string(note));
}

/* What a refresh leaves uncounted, such as another provider's pool or a group whose cloud is out of
 * reach, is counted from the objects alone. */
static bool fill_plan(change_plan *plan, session *copy, change *planned, GError **error)
{
    g_autoptr(GHashTable) changed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GTree) groups = g_tree_new((GCompareFunc)strcmp);
    planner self = {.memory = plan->memory,
                    .plan = plan,
                    .planned = planned,
                    .copy = copy,
                    .changed = changed,
                    .groups = groups};
    if (!explain_change(&self, error) ||
        (copy->server != NULL && !plan_check_unadmitted(copy, error)))
        return false;
    each_record(group, &self)
        self.machine_count += group->stored_count;
    each_record(group, &self)
        group->token_expiry = token_expiry(&self, group->shown.key);
    if (plan->basis == PLAN_REFRESHED &&
        !(session_check(copy, error) && rehearse(&self, true, error) &&
          check_nodes_are_found(&self, error)))
        return false;
    each_record(group, &self)
        group->shown.is_unread |= !group->is_counted && group->obstacle != NULL;
    if (has_uncounted_groups(&self) && !rehearse(&self, false, error))
        return false;
    each_record(group, &self)
        finish_group(&self, group);
    each_record(group, &self)
        note_token(&self, group);
    order_groups(&self);
    note_unreconciled(plan, planned);
    plan->problem = describe_problems(&self);
    if (plan->basis == PLAN_REFRESHED || plan->basis == PLAN_FROM_SERVER)
        list_changing_clusters(&self);
    if (plan->basis != PLAN_REFRESHED)
        return true;
    plan_check_workloads(plan, copy);
    return planned->skips_preflight || run_preflight(&self, error);
}

static change_plan *plan_new(plan_basis basis, const change *planned)
{
    arena *memory = arena_new();
    change_plan *plan = arena_array(memory, change_plan, 1);
    *plan = (change_plan){
        .memory = memory,
        .basis = basis,
        .objects = arena_list(memory),
        .groups = arena_list(memory),
        .ignored = arena_tree(memory, json_incref(planned->ignored)),
        .notes = arena_tree(memory, json_array()),
    };
    return plan;
}

change_plan *plan_from_state(session *copy, change *planned, bool refresh, GError **error)
{
    g_autoptr(change_plan) plan = plan_new(refresh ? PLAN_REFRESHED : PLAN_FROM_STATE, planned);
    return fill_plan(plan, copy, planned, error) ? g_steal_pointer(&plan) : NULL;
}

change_plan *plan_from_server(loop *events, store *server, change *planned, GError **error)
{
    g_autoptr(change_plan) plan = plan_new(PLAN_FROM_SERVER, planned);
    g_autoptr(session) copy = baseline_of_server(events, server, planned, error);
    return copy != NULL && fill_plan(plan, copy, planned, error) ? g_steal_pointer(&plan) : NULL;
}

change_plan *plan_from_files(change *earlier, change *planned, bool prune, GError **error)
{
    g_autoptr(change_plan) plan = plan_new(PLAN_FROM_FILES, planned);
    array_each(const step, old, earlier->steps) {
        if (prune && is_group_kind(old->kind) &&
            change_find(planned, old->kind, old->namespace, old->name) == NULL)
            change_add(planned, (step){.type = STEP_DELETE,
                                       .kind = old->kind,
                                       .namespace = arena_copy(planned->memory, old->namespace),
                                       .name = arena_copy(planned->memory, old->name)});
    }
    g_autoptr(session) copy = baseline_of_files(earlier, planned, plan->notes, error);
    return copy != NULL && fill_plan(plan, copy, planned, error) ? g_steal_pointer(&plan) : NULL;
}
