/* The questions that a plan answers, and its JSON form. */
#include "app/plan/plan.h"

enum {
    FAILURES_SHOWN = 8
};

void plan_free(change_plan *plan)
{
    if (plan != NULL)
        arena_free(plan->memory);
}

machine_changes planned_changes(const planned_group *group)
{
    projection_counts counts = group->machines.counts;
    return (machine_changes){.create = counts.create,
                             .replace = counts.replace,
                             .remove = counts.remove,
                             .update_in_place = group->update_in_place};
}

static bool add_capacity(group_capacity *sum, int machines, machine_size size)
{
    sum->cpus += (gint64)machines * size.cpus;
    sum->memory_mib += (gint64)machines * size.memory_mib;
    return machines == 0 || size.cpus > 0;
}

/* Machines that are not replaced keep their size. */
bool planned_capacity(const planned_group *group, group_capacity *before, group_capacity *after)
{
    const rollout_projection *machines = &group->machines;
    int kept = MAX(machines->before - machines->counts.replace - machines->counts.remove, 0);
    *before = *after = (group_capacity){0};
    return add_capacity(before, machines->before, group->size_before) &&
           add_capacity(after, kept, group->size_before) &&
           add_capacity(after, machines->after - kept, group->size_after);
}

bool plan_replaces_machines(const change_plan *plan)
{
    bool replaces = plan->summary.replace > 0;
    array_each(const planned_group, group, plan->groups)
        replaces |= group->causes->len > 0;
    return replaces;
}

bool plan_needs_consent(const change_plan *plan, bool repairs)
{
    bool removes = plan->is_uncertain;
    array_each(const planned_group, group, plan->groups) {
        projection_counts counts = group->machines.counts;
        int excused = group->leaving + (repairs ? group->failed : 0);
        removes |= group->causes->len > 0 || counts.replace + counts.remove > excused ||
                   (group->waiting != NULL && group->machines.before > 0 && plan->problem != NULL);
    }
    array_each(const planned_object, object, plan->objects)
        removes |= object->action == PLAN_DELETE;
    return removes;
}

bool plan_changes_anything(const change_plan *plan)
{
    machine_changes sums = plan->summary;
    bool changes = plan->objects->len > 0 || json_array_size(plan->first_calls) > 0 ||
                   sums.create + sums.replace + sums.remove + sums.update_in_place > 0;
    array_each(const planned_group, group, plan->groups)
        changes |= group->drift->len > 0 || group->is_adopted || group->is_orphaned;
    return changes;
}

char *preflight_result_text(const preflight_result *result)
{
    GString *text = g_string_new(result->field.object);
    if (result->others > 0)
        g_string_append_printf(text, " and %d more", result->others);
    if (result->field.path != NULL)
        g_string_append_printf(text, ": %s", result->field.path);
    g_string_append_printf(text, "%s%s", text->len > 0 ? ": " : "", result->message);
    return g_string_free(text, false);
}

bool plan_passes_preflight(const change_plan *plan, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    int count = 0;
    array_each(const preflight_result, result, plan->preflight) {
        if (result->status != PREFLIGHT_FAILED || count++ >= FAILURES_SHOWN)
            continue;
        g_autofree char *text = preflight_result_text(result);
        g_string_append_printf(lines, "\n%s", text);
    }
    if (count > FAILURES_SHOWN)
        g_string_append_printf(lines, "\nand %d more", count - FAILURES_SHOWN);
    return count == 0 || fail(error, ERROR_FAILED,
                              "the preflight failed, and nothing was changed:%s", lines->str);
}

static json_t *preflight_to_json(const GPtrArray *results)
{
    static const char *const statuses[] = {[PREFLIGHT_FAILED] = "failed",
                                           [PREFLIGHT_WARNING] = "warning",
                                           [PREFLIGHT_NOT_MADE] = "notMade",
                                           [PREFLIGHT_PASSED] = "passed"};
    json_t *list = json_array();
    array_each(const preflight_result, result, results)
        json_array_append_new(
            list, json_pack("{ss ss ss* ss* ss* so*}", "check", result->check, "status",
                            statuses[result->status], "object", result->field.object, "field",
                            result->field.path, "message", result->message, "otherObjects",
                            result->others > 0 ? json_integer(result->others) : NULL));
    return list;
}

static json_t *key_to_json(object_key key)
{
    return json_pack("{ss ss ss}", "kind", key.kind->name, "namespace", key.namespace, "name",
                     key.name);
}

/* NULL for NULL. */
static json_t *edits_to_json(const GPtrArray *edits)
{
    json_t *list = edits != NULL ? json_array() : NULL;
    array_each(const field_edit, edit, edits)
        json_array_append_new(list, json_pack("{ss* ss sO* sO*}", "object", edit->object, "path",
                                              edit->path, "old", edit->old, "new", edit->value));
    return list;
}

static json_t *changes_to_json(machine_changes changes)
{
    return json_pack("{si si si si}", "create", changes.create, "replace", changes.replace,
                     "delete", changes.remove, "updateInPlace", changes.update_in_place);
}

/* NULL if it is not known. */
static json_t *capacity_to_json(const planned_group *group)
{
    group_capacity before, after;
    if (!planned_capacity(group, &before, &after))
        return NULL;
    return json_pack("{sI sI sI sI}", "vcpusBefore", (json_int_t)before.cpus, "vcpusAfter",
                     (json_int_t)after.cpus, "memoryMiBBefore", (json_int_t)before.memory_mib,
                     "memoryMiBAfter", (json_int_t)after.memory_mib);
}

static json_t *order_to_json(const planned_group *group)
{
    json_t *after = json_array();
    array_each(const char, title, group->after)
        json_array_append_new(after, json_string(title));
    return json_pack("{si so sI}", "stage", group->stage, "after", after, "startsAfterSeconds",
                     (json_int_t)(group->starts_after / SECONDS(1)));
}

static json_t *group_to_json(const planned_group *group)
{
    const rollout_projection *machines = &group->machines;
    json_t *tree = key_to_json(group->key), *causes = json_array(), *steps = json_array();
    array_each(const field_edit, cause, group->causes)
        json_array_append_new(causes, json_string(cause->path));
    for (const projection_step *at = machines->steps; at < machines->steps + machines->step_count;
         at++)
        json_array_append_new(steps, json_pack("{si si si si}", "seconds",
                                               (int)(at->after / SECONDS(1)), "old", at->old, "new",
                                               at->fresh, "unavailable", at->unavailable));
    json_object_update_new(
        tree, json_pack("{so so so so* so* ss*}", "causes", causes, "causeDetails",
                        edits_to_json(group->causes), "reachesNoExistingMachine",
                        edits_to_json(group->unreached), "templateChanges",
                        edits_to_json(group->template_edits), "pacedByCloud",
                        group->is_paced_by_cloud ? json_true() : NULL, "waiting", group->waiting));
    json_object_update_new(tree, changes_to_json(planned_changes(group)));
    json_object_update_new(
        tree, json_pack("{si si si si si so so}", "machinesBefore", machines->before,
                        "machinesAfter", machines->after, "peakMachines", machines->peak,
                        "minAvailable", machines->least_available, "seconds",
                        (int)((group->stage > 0 ? group->takes : machines->duration) / SECONDS(1)),
                        "steps", steps, "drift", edits_to_json(group->drift)));
    json_t *ending = json_array();
    for (const char **name = machines->ending; *name != NULL; name++)
        json_array_append_new(ending, json_string(*name));
    json_object_update_new(tree, json_pack("{so si so* ss* so*}", "ending", ending,
                                           "mayReplaceMore", group->may_replace_more, "capacity",
                                           capacity_to_json(group), "image", group->image,
                                           "adopted", group->is_adopted ? json_true() : NULL));
    if (group->stage > 0)
        json_object_update_new(tree, order_to_json(group));
    tree_set(tree, "orphaned", group->is_orphaned ? json_true() : NULL);
    return tree;
}

json_t *plan_to_json(const change_plan *plan)
{
    static const char *const actions[] = {
        [PLAN_CREATE] = "create", [PLAN_CHANGE] = "change", [PLAN_DELETE] = "delete"};
    json_t *groups = json_array(), *objects = json_array();
    array_each(const planned_group, group, plan->groups)
        json_array_append_new(groups, group_to_json(group));
    array_each(const planned_object, object, plan->objects) {
        json_t *tree = key_to_json(object->key);
        tree_set_string(tree, "action", actions[object->action]);
        tree_set(tree, "changes", edits_to_json(object->edits));
        json_array_append_new(objects, tree);
    }
    return json_pack("{so so so sO sO sO sb sb ss* sO* sb so so sI}", "summary",
                     changes_to_json(plan->summary), "groups", groups, "objects", objects,
                     "notInFiles", plan->not_in_files, "ignored", plan->ignored, "notes",
                     plan->notes, "uncertain", plan->is_uncertain, "finishes",
                     plan->problem == NULL && plan_passes_preflight(plan, NULL), "problem",
                     plan->problem, "firstCloudCalls", plan->first_calls, "refreshed",
                     plan->basis == PLAN_REFRESHED, "preflight", preflight_to_json(plan->preflight),
                     "workloads", workload_report_to_json(plan->workloads), "seconds",
                     (json_int_t)(plan->duration / SECONDS(1)));
}
