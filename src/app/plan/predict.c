/* Running a change on a copy of the fleet, and telling from that what it does, and why. */
#include <string.h>

#include "api/core/machine_deployment.h"
#include "api/core/policy.h"
#include "api/kubernetes/kinds.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "app/converge.h"
#include "app/plan/machine_counter.h"
#include "app/plan/plan.h"

typedef struct {
    arena *memory; /* The plan's. */
    store *objects;
    change *planned;
    change_plan *plan;
    GHashTable *changed; /* Each planned_object, by title. */
    GTree *groups;       /* Every group, affected or not, by title. */
    json_t *calls;       /* By group title, counts by action. */
} prediction;

static json_t *stored(const prediction *self, const api_kind *kind, const char *namespace,
                      const char *name)
{
    return kind && name
               ? arena_tree(self->memory, embedded_get(self->objects, kind, namespace, name))
               : NULL;
}

static const char *title_of(const prediction *self, const api_kind *kind, const char *namespace,
                            const char *name)
{
    return kind && name ? arena_text(self->memory, object_title(kind, namespace, name)) : "";
}

/* Objects */

static json_t *snapshot(const prediction *self)
{
    json_t *objects = arena_tree(self->memory, json_object());
    array_each(const step, next, self->planned->steps)
        json_object_set(objects, next->title,
                        stored(self, next->kind, next->namespace, next->name));
    return objects;
}

static void list_object(const prediction *self, const step *made, const json_t *old)
{
    planned_object *object = arena_array(self->memory, planned_object, 1);
    if (made->type == STEP_DELETE) {
        object->action = PLAN_DELETE;
    } else if (old != NULL) {
        object->action = PLAN_CHANGE;
        object->edits =
            edits_between(self->memory, old, stored(self, made->kind, made->namespace, made->name));
    }
    if ((object->action == PLAN_DELETE && old == NULL) ||
        (object->action == PLAN_CHANGE && object->edits->len == 0))
        return;
    object->key = object_key_of(self->memory, made->kind, made->namespace, made->name);
    g_ptr_array_add(self->plan->objects, object);
    g_hash_table_insert(self->changed, (char *)object->key.title, object);
}

/* Groups */

static planned_group *group_for(const prediction *self, const api_kind *kind, const char *namespace,
                                const char *name)
{
    object_key key = object_key_of(self->memory, kind, namespace, name);
    planned_group *group = g_tree_lookup(self->groups, key.title);
    if (group == NULL) {
        group = arena_array(self->memory, planned_group, 1);
        *group = (planned_group){
            .key = key, .causes = arena_list(self->memory), .unreached = arena_list(self->memory)};
        g_tree_insert(self->groups, (char *)key.title, group);
    }
    return group;
}

static bool has_edit_at(const GPtrArray *edits, const char *path)
{
    bool found = false;
    array_each(const field_edit, edit, edits)
        found |= g_str_equal(edit->path, path);
    return found;
}

static void add_edit(const prediction *self, GPtrArray *edits, field_edit edit, const char *object)
{
    field_edit *added = arena_array(self->memory, field_edit, 1);
    *added = edit;
    added->object = object;
    g_ptr_array_add(edits, added);
}

static void add_causes(const prediction *self, planned_group *group, object_key edited,
                       const GPtrArray *edits)
{
    array_each(const field_edit, edit, edits) {
        if (edit_may_replace(edited.kind, edit->path) && !has_edit_at(group->causes, edit->path))
            add_edit(self, group->causes, *edit, edited.title);
    }
}

/* A new template's name says little: what differs inside it says more. */
static void add_template_edits(const prediction *self, planned_group *group, const json_t *set,
                               const json_t *deployment)
{
    provider_references old = references_of(set), fresh = references_of(deployment);
    const char *namespace = group->key.namespace;
    for (size_t i = 0; i < G_N_ELEMENTS(old.items); i++) {
        provider_reference now = fresh.items[i];
        const json_t *before = stored(self, old.items[i].kind, namespace, old.items[i].name);
        const json_t *after = stored(self, now.kind, namespace, now.name);
        if (before == NULL || after == NULL || old.items[i].kind != now.kind)
            continue;
        array_each(const field_edit, edit, edits_between(self->memory, before, after)) {
            if (group->template_edits == NULL)
                group->template_edits = arena_list(self->memory);
            if (g_str_has_prefix(edit->path, "spec") &&
                !has_edit_at(group->template_edits, edit->path))
                add_edit(self, group->template_edits, *edit,
                         title_of(self, now.kind, namespace, now.name));
        }
    }
}

/* Each set that has machines is compared, which also explains a rollout that is under way. */
static void examine_set(void *data, json_t *tree)
{
    const prediction *self = data;
    group_view set = group_view_of(self->memory, tree);
    const char *name = meta_owner(set.meta, &machine_deployment_kind).name;
    json_t *deployment = stored(self, &machine_deployment_kind, set.meta->namespace, name);
    if (deployment == NULL || set.total == 0 ||
        machine_spec_difference(set.template, group_view_of(self->memory, deployment).template) ==
            NULL)
        return;
    planned_group *group = group_for(self, &machine_deployment_kind, set.meta->namespace, name);
    add_causes(self, group, group->key, template_edits_between(self->memory, tree, deployment));
    add_template_edits(self, group, tree, deployment);
}

/* A pool follows an edit of what its machines are made from. A deployment does not. */
static void examine_input(const prediction *self, planned_group *group, const char *title)
{
    const planned_object *input = g_hash_table_lookup(self->changed, title);
    if (input == NULL)
        return;
    group->is_edited = true;
    if (group->key.kind == &machine_pool_kind || input->key.kind == group->key.kind) {
        add_causes(self, group, input->key, input->edits);
        return;
    }
    array_each(const field_edit, edit, input->edits) {
        if (!g_str_has_prefix(edit->path, "metadata"))
            add_edit(self, group->unreached, (field_edit){.path = edit->path}, input->key.title);
    }
}

static void examine_group(void *data, json_t *tree)
{
    const prediction *self = data;
    group_view view = group_view_of(self->memory, tree);
    const char *namespace = view.meta->namespace;
    planned_group *group = group_for(self, view.meta->kind, namespace, view.meta->name);
    provider_references found = references_of(tree);
    const pool_capabilities *can = pool_capabilities_of(found.items[0].kind);
    group->is_paced_by_cloud = can != NULL && can->managed;

    examine_input(self, group, group->key.title);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++)
        examine_input(self, group,
                      title_of(self, found.items[i].kind, namespace, found.items[i].name));
    examine_input(self, group,
                  title_of(self, &secret_kind, namespace, view.template->data_secret_name));
}

static json_t *calls_of(const prediction *self, const char *title)
{
    if (json_object_get(self->calls, title) == NULL)
        json_object_set_new(self->calls, title, json_object());
    return json_object_get(self->calls, title);
}

static void count_call(void *data, const cloud_call *call)
{
    if (call->group.kind == NULL)
        return;
    json_t *calls = calls_of(data, call->group.title);
    json_int_t count = json_integer_value(json_object_get(calls, call->action));
    json_object_set_new(calls, call->action, json_integer(count + 1));
}

static void note_waiting(void *data, const summary *object, reconcile_result last)
{
    const prediction *self = data;
    g_autofree char *title = object_title(object->kind, object->namespace, object->name);
    planned_group *group = g_tree_lookup(self->groups, title);
    if (group != NULL)
        group->waiting = arena_printf(self->memory, "%s: %s", last.reason, last.message);
}

/* What looked like a cause is none if the group came to rest with its old machines. */
static void drop_idle_causes(planned_group *group)
{
    machine_changes changes = group->machines.changes;
    bool keeps_old = group->machines.before > changes.remove;
    if (changes.replace > 0 || !keeps_old)
        g_ptr_array_set_size(group->unreached, 0);
    if (changes.replace > 0 || (keeps_old && group->waiting != NULL))
        return;
    if (keeps_old && changes.update_in_place == 0)
        g_ptr_array_extend(group->unreached, group->causes, NULL, NULL);
    g_ptr_array_set_size(group->causes, 0);
    group->template_edits = NULL;
}

static void finish_group(const prediction *self, planned_group *group)
{
    machine_changes *changes = &group->machines.changes, *sums = &self->plan->summary;
    group->calls = calls_of(self, group->key.title);
    if (!group->is_edited)
        changes->update_in_place = 0;
    if (!self->plan->is_uncertain)
        drop_idle_causes(group);

    sums->create += changes->create;
    sums->replace += changes->replace;
    sums->remove += changes->remove;
    sums->update_in_place += changes->update_in_place;
    if (group->is_edited || machine_changes_any(*changes) || group->waiting != NULL)
        g_ptr_array_add(self->plan->groups, group);
}

static void finish_groups(const prediction *self, GHashTable *by_group)
{
    g_autoptr(GList) all = g_hash_table_get_values(by_group);
    for (const GList *link = all; link != NULL; link = link->next) {
        object_key key = ((const change_counts *)link->data)->group;
        group_for(self, key.kind, key.namespace, key.name)->machines =
            change_counts_forecast(link->data);
    }
    for (GTreeNode *at = g_tree_node_first(self->groups); at != NULL; at = g_tree_node_next(at))
        finish_group(self, g_tree_node_value(at));
}

static void examine_fleet(prediction *self, const json_t *before)
{
    array_each(const step, made, self->planned->steps)
        list_object(self, made, json_object_get(before, made->title));
    embedded_each(self->objects, &machine_set_kind, examine_set, self);
    embedded_each(self->objects, &machine_deployment_kind, examine_group, self);
    embedded_each(self->objects, &machine_pool_kind, examine_group, self);
    self->plan->not_in_files =
        arena_tree(self->memory, change_is(self->planned, STEP_APPLY)
                                     ? change_absentees(self->planned, self->objects)
                                     : json_array());
}

static bool run_to_the_end(prediction *self, baseline *start, GError **error)
{
    session *copy = start->copy;
    g_autoptr(GError) problem = NULL;
    baseline_set_identities_aside(start, true);
    copy->on_mutation = count_call;
    copy->mutation_data = self;
    bool finishes = resume_change(copy, self->planned, NULL, &problem);
    copy->on_mutation = NULL;
    if (error_is(problem, ERROR_CANCELLED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    self->plan->problem = finishes ? NULL : arena_copy(self->memory, problem->message);
    engine_each_unsettled(copy->running, note_waiting, self);
    return true;
}

static change_plan *plan_new(const change *planned, const baseline *start)
{
    arena *memory = arena_new();
    change_plan *plan = arena_array(memory, change_plan, 1);
    *plan = (change_plan){
        .memory = memory,
        .objects = arena_list(memory),
        .groups = arena_list(memory),
        .is_uncertain = start->is_uncertain,
        .ignored = arena_tree(memory, json_incref(planned->ignored)),
        .notes = arena_tree(memory, json_incref(start->notes)),
    };
    return plan;
}

/* NULL with no error if it went by samples, and they were not telling. */
static change_plan *predict(fleet from, change *planned, GError **error)
{
    g_autoptr(baseline) start = baseline_open(from, planned, error);
    if (start == NULL)
        return NULL;
    sample_set_shrink(start->samples);
    session *copy = start->copy;
    g_autoptr(change_plan) plan = plan_new(planned, start);
    g_autoptr(GHashTable) changed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GTree) groups = g_tree_new((GCompareFunc)strcmp);
    prediction self = {.memory = plan->memory,
                       .objects = copy->objects,
                       .planned = planned,
                       .plan = plan,
                       .changed = changed,
                       .groups = groups,
                       .calls = arena_tree(plan->memory, json_object())};
    g_autoptr(machine_counter) counted = machine_counter_new(copy->sim);
    const json_t *before = snapshot(&self);
    if (!change_make(planned, 0, copy->events, copy->objects, error) || !session_check(copy, error))
        return NULL;
    examine_fleet(&self, before);
    sample_set_follow_change(start->samples);
    if (!run_to_the_end(&self, start, error))
        return NULL;
    g_autoptr(GHashTable) by_group = machine_counter_result(counted);
    if (!sample_set_extrapolate(start->samples, plan->problem == NULL && !plan->is_uncertain,
                                loop_now(copy->events), by_group, self.calls))
        return NULL;
    finish_groups(&self, by_group);
    return g_steal_pointer(&plan);
}

change_plan *plan_predict(fleet from, change *planned, GError **error)
{
    GError *problem = NULL;
    change_plan *plan = predict(from, planned, &problem);
    from.most_simulated = G_MAXINT;
    if (problem != NULL)
        g_propagate_error(error, problem);
    return plan != NULL || problem != NULL ? plan : predict(from, planned, error);
}
