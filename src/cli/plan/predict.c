/* Running a change on a copy of the fleet, and telling from that what it does, and why. */
#include "api/core/machine_deployment.h"
#include "api/edits.h"
#include "api/kubernetes/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "api/references.h"
#include "cli/plan/plan.h"
#include "cli/plan/tally.h"
#include "cli/run/drive.h"
#include "cli/show/group.h"

static const char *const counts[] = {"create", "replace", "delete", "updateInPlace"};

typedef struct {
    arena *memory;
    store *objects;
    change *planned;
    json_t *plan;
    json_t *edits;  /* By title, of each object that changes. */
    json_t *groups; /* By title. */
    json_t *calls;  /* By group title, counts by action. */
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
    for (guint i = 0; i < self->planned->steps->len; i++) {
        const step *next = self->planned->steps->pdata[i];
        json_object_set(objects, next->title,
                        stored(self, next->kind, next->namespace, next->name));
    }
    return objects;
}

static void list_objects(prediction *self, const json_t *before)
{
    for (guint i = 0; i < self->planned->steps->len; i++) {
        const step *next = self->planned->steps->pdata[i];
        const json_t *old = json_object_get(before, next->title);
        json_auto_t *entry = plan_identity_of(next->title);
        json_auto_t *edits = json_array();
        if (next->type == STEP_DELETE) {
            tree_set_string(entry, "action", old != NULL ? "delete" : NULL);
        } else if (old == NULL) {
            tree_set_string(entry, "action", "create");
        } else {
            json_t *fresh = stored(self, next->kind, next->namespace, next->name);
            json_array_extend(edits, arena_tree(self->memory, edits_between(old, fresh)));
            tree_set_string(entry, "action", json_array_size(edits) > 0 ? "change" : NULL);
            json_object_set(entry, "changes", edits);
        }
        if (tree_get(entry, "action") != NULL) {
            json_array_append(tree_get(self->plan, "objects"), entry);
            json_object_set(self->edits, next->title, edits);
        }
    }
}

/* Groups */

static void add_causes(json_t *group, const char *title, const api_kind *kind, const json_t *edits)
{
    tree_each(edit, edits) {
        const char *path = tree_string(edit, "path");
        if (!edit_may_replace(kind, path) || tree_contains(tree_get(group, "causes"), path))
            continue;
        json_t *detail = json_pack("{ss}", "object", title);
        json_object_update(detail, edit);
        json_array_append_new(tree_get(group, "causes"), json_string(path));
        json_array_append_new(tree_get(group, "causeDetails"), detail);
    }
}

/* A new template's name says little: what differs inside it says more. */
static void add_template_edits(const prediction *self, json_t *group, const json_t *set,
                               const json_t *deployment)
{
    provider_references old = references_of(set), fresh = references_of(deployment);
    const char *namespace = tree_string(group, "namespace");
    for (size_t i = 0; i < G_N_ELEMENTS(old.items); i++) {
        const json_t *before = stored(self, old.items[i].kind, namespace, old.items[i].name);
        const json_t *after = stored(self, fresh.items[i].kind, namespace, fresh.items[i].name);
        if (before == NULL || after == NULL || old.items[i].kind != fresh.items[i].kind)
            continue;
        tree_each(edit, arena_tree(self->memory, edits_between(before, after))) {
            const char *path = tree_string(edit, "path");
            json_t *details = tree_ensure_array(group, "templateChanges");
            if (!g_str_has_prefix(path, "spec") || tree_find(details, "path", path) != NULL)
                continue;
            tree_set_string(edit, "object",
                            title_of(self, fresh.items[i].kind, namespace, fresh.items[i].name));
            json_array_append(details, edit);
        }
    }
}

static void note_unreached(const prediction *self, json_t *group, const char *title)
{
    tree_each(edit, json_object_get(self->edits, title)) {
        if (!g_str_has_prefix(tree_string(edit, "path"), "metadata"))
            json_array_append_new(
                tree_get(group, "reachesNoExistingMachine"),
                json_pack("{ss sO}", "object", title, "path", tree_get(edit, "path")));
    }
}

static json_t *group_for(const prediction *self, const char *title)
{
    if (json_object_get(self->groups, title) == NULL) {
        json_t *group = plan_identity_of(title);
        json_object_update_new(group, json_pack("{s[] s[] s[]}", "causes", "causeDetails",
                                                "reachesNoExistingMachine"));
        json_object_set_new(self->groups, title, group);
    }
    return json_object_get(self->groups, title);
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
    const char *title = title_of(self, &machine_deployment_kind, set.meta->namespace, name);
    json_t *group = group_for(self, title);
    add_causes(group, title, &machine_deployment_kind,
               arena_tree(self->memory, template_edits_between(tree, deployment)));
    add_template_edits(self, group, tree, deployment);
}

static void examine_group(void *data, json_t *tree)
{
    const prediction *self = data;
    group_view view = group_view_of(self->memory, tree);
    const object_meta *meta = view.meta;
    const char *title = title_of(self, meta->kind, meta->namespace, meta->name);
    json_t *group = group_for(self, title);
    add_causes(group, title, meta->kind, json_object_get(self->edits, title));

    provider_references found = references_of(tree);
    if (provider_kind_of(found.items[0].kind)->is_managed_pool)
        tree_set(group, "pacedByCloud", json_true());
    provider_reference inputs[] = {
        found.items[0], found.items[1], {&secret_kind, view.template->data_secret_name}};
    for (size_t i = 0; i < G_N_ELEMENTS(inputs); i++) {
        const char *input = title_of(self, inputs[i].kind, meta->namespace, inputs[i].name);
        if (meta->kind == &machine_pool_kind)
            add_causes(group, input, inputs[i].kind, json_object_get(self->edits, input));
        else
            note_unreached(self, group, input);
        if (json_object_get(self->edits, input) != NULL)
            tree_set(group, "edited", json_true());
    }
    if (json_object_get(self->edits, title) != NULL)
        tree_set(group, "edited", json_true());
}

static void count_call(void *data, const char *group, const char *description)
{
    const prediction *self = data;
    g_autofree char *action = plan_action_of(description);
    if (group == NULL)
        return;
    if (json_object_get(self->calls, group) == NULL)
        json_object_set_new(self->calls, group, json_object());
    json_t *calls = json_object_get(self->calls, group);
    json_object_set_new(calls, action,
                        json_integer(json_integer_value(json_object_get(calls, action)) + 1));
}

static void note_waiting(void *data, const summary *object, verdict last)
{
    const prediction *self = data;
    json_t *group = json_object_get(self->groups,
                                    title_of(self, object->kind, object->namespace, object->name));
    if (group != NULL)
        tree_set(group, "waiting", json_sprintf("%s: %s", last.reason, last.message));
}

/* What looked like a cause is none if the group came to rest with its old machines. */
static void drop_idle_causes(json_t *group)
{
    if (tree_int(group, "replace", 0) > 0) {
        json_array_clear(tree_get(group, "reachesNoExistingMachine"));
        return;
    }
    bool has_old = tree_int(group, "machinesBefore", 0) > tree_int(group, "delete", 0);
    if (has_old && tree_get(group, "waiting") != NULL)
        return;
    tree_each(cause, tree_get(group, "causeDetails")) {
        if (has_old && tree_int(group, "updateInPlace", 0) == 0)
            json_array_append(tree_get(group, "reachesNoExistingMachine"), cause);
    }
    if (!has_old)
        json_array_clear(tree_get(group, "reachesNoExistingMachine"));
    json_array_clear(tree_get(group, "causes"));
    json_array_clear(tree_get(group, "causeDetails"));
    json_object_del(group, "templateChanges");
}

static void finish_groups(const prediction *self, GHashTable *scores)
{
    json_auto_t *nothing =
        json_pack("{si si si si si si si si si s[]}", "create", 0, "replace", 0, "delete", 0,
                  "updateInPlace", 0, "machinesBefore", 0, "machinesAfter", 0, "peakMachines", 0,
                  "minAvailable", 0, "seconds", 0, "steps");
    GHashTableIter each;
    g_hash_table_iter_init(&each, scores);
    for (void *title, *scored; g_hash_table_iter_next(&each, &title, &scored);)
        json_object_update_new(group_for(self, title), score_describe(scored));
    tree_each(key, arena_tree(self->memory, tree_sorted_keys(self->groups))) {
        json_t *group = json_object_get(self->groups, json_string_value(key));
        json_t *calls = json_object_get(self->calls, json_string_value(key));
        bool is_affected = json_object_del(group, "edited") == 0;
        json_object_update_missing(group, nothing);
        json_object_set_new(group, "cloudCalls",
                            calls != NULL ? json_incref(calls) : json_object());
        if (!is_affected)
            tree_set(group, "updateInPlace", json_integer(0));
        if (!tree_bool(self->plan, "uncertain"))
            drop_idle_causes(group);

        json_t *sums = tree_get(self->plan, "summary");
        for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
            gint64 count = tree_int(group, counts[i], 0);
            tree_set(sums, counts[i], json_integer(tree_int(sums, counts[i], 0) + count));
            is_affected |= count > 0;
        }
        if (is_affected || tree_get(group, "waiting") != NULL)
            json_array_append(tree_get(self->plan, "groups"), group);
    }
}

static void examine_fleet(prediction *self, const json_t *before)
{
    list_objects(self, before);
    embedded_each(self->objects, &machine_set_kind, examine_set, self);
    embedded_each(self->objects, &machine_deployment_kind, examine_group, self);
    embedded_each(self->objects, &machine_pool_kind, examine_group, self);
    if (change_is(self->planned, STEP_APPLY))
        json_object_set_new(self->plan, "notInFiles",
                            change_absentees(self->planned, self->objects));
}

static bool run_to_the_end(prediction *self, origin *start, GError **error)
{
    session *copy = start->copy;
    g_autoptr(GError) problem = NULL;
    origin_set_identities_aside(start, true);
    copy->on_mutation = count_call;
    copy->mutation_data = self;
    bool finishes = carry_on(copy, self->planned, (drive_options){0}, &problem);
    copy->on_mutation = NULL;
    if (error_is(problem, ERROR_CANCELLED)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        return false;
    }
    tree_set(self->plan, "finishes", json_boolean(finishes));
    tree_set_string(self->plan, "problem", finishes ? NULL : problem->message);
    engine_each_unsettled(copy->running, note_waiting, self);
    return true;
}

/* NULL with no error if it went by samples, and they were not telling. */
static json_t *predict(fleet from, change *planned, GError **error)
{
    g_autoptr(origin) start = origin_open(from, planned, error);
    if (start == NULL)
        return NULL;
    miniatures_shrink(start->samples);
    g_autoptr(arena) memory = arena_new();
    session *copy = start->copy;
    json_auto_t *plan = json_pack("{s{si si si si} s[] s[] s[] sO sO}", "summary", counts[0], 0,
                                  counts[1], 0, counts[2], 0, counts[3], 0, "groups", "objects",
                                  "notInFiles", "ignored", planned->ignored, "notes", start->notes);
    prediction self = {memory,
                       copy->objects,
                       planned,
                       plan,
                       arena_tree(memory, json_object()),
                       arena_tree(memory, json_object()),
                       arena_tree(memory, json_object())};
    tree_set(plan, "uncertain", json_boolean(start->is_doubtful));
    g_autoptr(tally) counted = tally_new(copy->sim);
    const json_t *before = snapshot(&self);
    if (!change_make(planned, 0, copy->events, copy->objects, error) || !session_check(copy, error))
        return NULL;
    examine_fleet(&self, before);
    miniatures_follow_change(start->samples);
    if (!run_to_the_end(&self, start, error))
        return NULL;
    g_autoptr(GHashTable) scores = tally_result(counted);
    if (!miniatures_enlarge(start->samples, tree_bool(plan, "finishes") && !start->is_doubtful,
                            loop_now(copy->events), scores, self.calls))
        return NULL;
    finish_groups(&self, scores);
    return g_steal_pointer(&plan);
}

json_t *plan_predict(fleet from, change *planned, GError **error)
{
    GError *problem = NULL;
    json_t *plan = predict(from, planned, &problem);
    from.most_simulated = G_MAXINT;
    if (problem != NULL)
        g_propagate_error(error, problem);
    return plan != NULL || problem != NULL ? plan : predict(from, planned, error);
}
