#include "cli/show/plan.h"

#include <string.h>

#include "base/text.h"
#include "cli/show/plan_page.h"
#include "cli/show/progress.h"

enum {
    LONGEST_LINE = 100, /* An edit that is longer gets a line for each value. */
    CHART_WIDTH = 30,
    MOST_CALLS = 10,
    MOST_NAMES = 10,
    MOST_STAGES = 10,
};

/* Values */

static const char *value_text(arena *memory, const json_t *value)
{
    if (value == NULL || json_is_null(value))
        return "(none)";
    const char *text = json_string_value(value);
    if (text == NULL)
        return arena_text(memory, tree_dump(value));
    bool has_plain_ends = *text != '\0' && *text != ' ' && !g_str_has_suffix(text, " ");
    return has_plain_ends ? text : arena_printf(memory, "\"%s\"", text);
}

const char *edit_format(arena *memory, const field_edit *edit)
{
    if (edit->old == NULL && edit->value == NULL)
        return arena_printf(memory, "%s (values not shown)", edit->path);
    return arena_printf(memory, "%s: %s → %s", edit->path, value_text(memory, edit->old),
                        value_text(memory, edit->value));
}

const char *drift_text(const page *self, const field_edit *found)
{
    if (found->old == NULL && found->value == NULL)
        return arena_printf(self->memory, "%s: not as in the files", found->path);
    return arena_printf(self->memory, "%s: %s in the cloud, %s in the files", found->path,
                        value_text(self->memory, found->old),
                        value_text(self->memory, found->value));
}

const char *unreached_text(const page *self, const field_edit *edit)
{
    return arena_printf(self->memory, "%s in %s reaches no existing machine", edit->path,
                        edit->object);
}

/* Counts */

/* Machines that change hands, and go on running. */
typedef struct {
    int adopted, orphaned;
} handovers;

static handovers handovers_of(const planned_group *group)
{
    return (handovers){.adopted = group->is_adopted ? group->machines.before : 0,
                       .orphaned = group->is_orphaned ? group->machines.before : 0};
}

static const char *counts_text(const page *self, machine_changes changes, handovers moved)
{
    const struct {
        int count;
        const char *action;
    } parts[] = {{moved.adopted, "adopt"},   {moved.orphaned, "orphan"},
                 {changes.create, "create"}, {changes.replace, "replace"},
                 {changes.remove, "delete"}, {changes.update_in_place, "update in place"}};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        int count = parts[i].count;
        if (count > 0 && text->len > 0)
            g_string_append_printf(text, ", %d to %s", count, parts[i].action);
        else if (count > 0)
            g_string_append_printf(text, "%d machine%s to %s", count, plural_ending(count),
                                   parts[i].action);
    }
    if (text->len == 0)
        g_string_append(text, "no machine changes");
    return arena_text(self->memory, g_string_free(text, false));
}

static tone tone_of(machine_changes changes)
{
    if (changes.remove > 0)
        return TONE_BAD;
    return changes.replace > 0 ? TONE_BUSY : TONE_GOOD;
}

static const char *gibibytes(const page *self, gint64 mebibytes, bool has_sign)
{
    return arena_printf(self->memory, has_sign ? "%+.*f" : "%.*f", mebibytes % 1024 != 0,
                        (double)mebibytes / 1024);
}

/* What changes */

static void print_edit(const page *self, const field_edit *edit)
{
    const char *text = edit_format(self->memory, edit);
    if (g_utf8_strlen(text, -1) <= MIN(LONGEST_LINE, terminal_width(self->out) - 4) ||
        (edit->old == NULL && edit->value == NULL)) {
        say_wrapped(self->out, TONE_PLAIN, "    ", "%s", text);
        return;
    }
    say_line(self->out, TONE_PLAIN, "    %s:", edit->path);
    if (edit->old != NULL)
        say_line(self->out, TONE_BAD, "      - %s", value_text(self->memory, edit->old));
    if (edit->value != NULL)
        say_line(self->out, TONE_GOOD, "      + %s", value_text(self->memory, edit->value));
}

/* Returns whether there were any. */
static bool print_objects(const page *self, const change_plan *plan)
{
    static const struct {
        tone manner;
        char sign;
    } marks[] = {[PLAN_CREATE] = {TONE_GOOD, '+'},
                 [PLAN_CHANGE] = {TONE_BUSY, '~'},
                 [PLAN_DELETE] = {TONE_BAD, '-'}};
    array_each(const planned_object, object, plan->objects) {
        say_line(self->out, marks[object->action].manner, "%c %s", marks[object->action].sign,
                 object->key.title);
        array_each(const field_edit, edit, object->edits)
            print_edit(self, edit);
    }
    tree_each(title, plan->not_in_files)
        say_wrapped(self->out, TONE_FAINT, "  ", "%s is not in the files, and stays",
                    json_string_value(title));
    tree_each(title, plan->ignored)
        say_wrapped(self->out, TONE_FAINT, "  ", "%s is ignored: drover does not act on this kind",
                    json_string_value(title));
    return plan->objects->len + json_array_size(plan->not_in_files) +
               json_array_size(plan->ignored) >
           0;
}

/* What that does */

void print_fact(const page *self, const char *label, tone manner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    say_wrapped(self->out, manner, arena_printf(self->memory, "    %-9s ", label), "%s", text);
}

/* Whether the list of changed objects has shown the edit's values. */
static bool is_listed(const page *self, const char *title, const field_edit *edit)
{
    array_each(const planned_object, object, self->plan->objects) {
        array_each(const field_edit, listed,
                   g_str_equal(object->key.title, title) ? object->edits : NULL) {
            if (g_str_equal(listed->path, edit->path) && tree_equal(listed->old, edit->old))
                return true;
        }
    }
    return false;
}

static void print_causes(const page *self, const char *label, const planned_group *group,
                         const GPtrArray *edits)
{
    array_each(const field_edit, edit, edits) {
        bool is_elsewhere = edit->object != NULL && !g_str_equal(edit->object, group->key.title);
        bool is_known = is_listed(self, is_elsewhere ? edit->object : group->key.title, edit);
        print_fact(self, label, TONE_PLAIN, "%s%s%s",
                   is_known ? edit->path : edit_format(self->memory, edit),
                   is_elsewhere ? " in " : "", is_elsewhere ? edit->object : "");
    }
}

static void print_reasons(const page *self, const planned_group *group)
{
    if (group->is_adopted)
        print_fact(self, "adopts", TONE_BUSY, "a group that already exists in the cloud");
    if (group->is_orphaned)
        print_fact(self, "orphans", TONE_BUSY, "the machines go on running, without drover");
    else if (group->is_deleted)
        print_fact(self, "because", TONE_PLAIN, "the group is deleted");
    if (group->is_under_way)
        print_fact(self, "because", TONE_PLAIN, "a rollout is already under way");
    print_causes(self, "because", group, group->causes);
    print_causes(self, "with", group, group->template_edits);
    array_each(const field_edit, found, group->drift)
        print_fact(self, "drift", TONE_BUSY, "%s", drift_text(self, found));
    if (group->image != NULL)
        print_fact(self, "image", TONE_PLAIN, "%s, found by look-up", group->image);
}

static void print_capacity(const page *self, const planned_group *group)
{
    group_capacity before, after;
    if (!planned_capacity(group, &before, &after) ||
        (before.cpus == after.cpus && before.memory_mib == after.memory_mib))
        return;
    print_fact(self, "capacity", TONE_PLAIN,
               "%" G_GINT64_FORMAT " → %" G_GINT64_FORMAT " vCPUs, %s → %s GiB of memory",
               before.cpus, after.cpus, gibibytes(self, before.memory_mib, false),
               gibibytes(self, after.memory_mib, false));
}

static void print_ending(const page *self, const char *const *names)
{
    guint count = g_strv_length((char **)names);
    if (count == 0 || (count > MOST_NAMES && !self->verbose))
        return;
    g_autofree char *list = g_strjoinv(", ", (char **)names);
    print_fact(self, "ends", TONE_PLAIN, "%s", list);
}

static void print_chart(const page *self, const rollout_projection *machines)
{
    g_autoptr(grid) chart = grid_new();
    grid_add_heading(chart,
                     (const char *[]){"     ", "TIME", "MACHINES", "AVAILABLE", MIX_LEGEND, NULL});
    for (size_t i = 0; i < machines->step_count; i++) {
        projection_step at = machines->steps[i];
        g_autofree char *bar =
            mix_bar((machine_mix){at.old, at.fresh, at.unavailable}, machines->peak, CHART_WIDTH);
        grid_add(chart, TONE_PLAIN, "%s", "");
        grid_add(chart, TONE_FAINT, "%s", i == 0 ? "before" : duration_format(at.after).text);
        grid_add(chart, TONE_PLAIN, "%d", at.old + at.fresh + at.unavailable);
        grid_add(chart, TONE_PLAIN, "%d", at.old + at.fresh);
        grid_add(chart, TONE_PLAIN, "%s", bar);
        grid_end_row(chart);
    }
    grid_print(chart, self->out);
}

static void print_times(const page *self, const planned_group *group)
{
    const rollout_projection *machines = &group->machines;
    array_each(const char, title, group->stage > 0 ? group->after : NULL)
        print_fact(self, "after", TONE_PLAIN, "%s", title);
    if (group->starts_after != 0)
        print_fact(self, "starts", TONE_PLAIN, "in about %s", age_format(group->starts_after).text);
    else if (machines->held_until != 0)
        print_fact(self, "starts", TONE_BUSY, "when its window opens, at %s",
                   instant_format(machines->held_until).text);
    if (machines->counts.replace == 0)
        return;
    const char *soak = group->soak != 0
                           ? arena_printf(self->memory, ", with a soak of %s between batches",
                                          duration_format(group->soak).text)
                           : "";
    print_fact(self, "takes", TONE_PLAIN, "about %s%s%s", age_format(group->takes).text,
               group->is_zone_by_zone ? ", zone by zone" : "", soak);
}

static void print_effects(const page *self, const planned_group *group)
{
    const rollout_projection *machines = &group->machines;
    projection_counts counts = machines->counts;
    if (counts.replace > 0)
        print_fact(self, "machines", TONE_PLAIN, "%d → %d; at most %d, and at least %d available%s",
                   machines->before, machines->after, machines->peak, machines->least_available,
                   machines->is_bound ? ", by the cloud's upgrade settings" : "");
    else if (counts.create + counts.remove > 0)
        print_fact(self, "machines", TONE_PLAIN, "%d → %d", machines->before, machines->after);
    if (group->may_replace_more > 0)
        print_fact(self, "may also", TONE_BUSY, "replace up to %d more, to even the zones out",
                   group->may_replace_more);
    print_capacity(self, group);
    print_ending(self, machines->ending);
    print_times(self, group);
    if (self->verbose && machines->step_count > 1)
        print_chart(self, machines);
}

static void print_group(const page *self, const planned_group *group)
{
    machine_changes changes = planned_changes(group);
    say_titled(self->out, arena_printf(self->memory, "%s:", group->key.title), tone_of(changes),
               counts_text(self, changes, handovers_of(group)));
    print_reasons(self, group);
    print_effects(self, group);
    array_each(const field_edit, edit, group->unreached)
        print_fact(self, "note", TONE_BUSY, "%s", unreached_text(self, edit));
    if (group->waiting != NULL)
        print_fact(self, "stops at", TONE_BUSY, "%s", group->waiting);
    if (group->is_unread)
        print_fact(self, "warning", TONE_BAD, UNREAD_TEXT);
}

static void print_stage(const page *self, const change_plan *plan, int stage)
{
    g_autoptr(GString) names = g_string_new(NULL);
    int count = 0;
    array_each(const planned_group, group, plan->groups) {
        if (group->stage != stage || (count++ >= MOST_NAMES && !self->verbose))
            continue;
        g_autofree char *name = short_title(group->key.kind, group->key.namespace, group->key.name);
        g_string_append_printf(names, "%s%s", count > 1 ? ", " : "", name);
    }
    if (count > MOST_NAMES && !self->verbose)
        g_string_append_printf(names, " and %d more", count - MOST_NAMES);
    print_fact(self, arena_printf(self->memory, "stage %d", stage), TONE_PLAIN, "%s", names->str);
}

static int count_stages(const change_plan *plan)
{
    int stages = 0;
    array_each(const planned_group, group, plan->groups)
        stages = MAX(stages, group->stage);
    return stages;
}

/* Returns whether any group waits for another. */
static bool print_order(const page *self, const change_plan *plan)
{
    int stages = count_stages(plan), shown = self->verbose ? stages : MIN(stages, MOST_STAGES);
    if (stages < 2)
        return false;
    say_titled(self->out, "Order:", TONE_PLAIN, arena_printf(self->memory, "%d stages", stages));
    for (int stage = 1; stage <= shown; stage++)
        print_stage(self, plan, stage);
    if (stages > shown)
        say_line(self->out, TONE_FAINT, "    and %d more", stages - shown);
    return true;
}

static void print_first_calls(const page *self, const json_t *calls)
{
    size_t count = json_array_size(calls), shown = self->verbose ? count : MIN(count, MOST_CALLS);
    say_line(self->out, TONE_STRONG, "First calls to the real cloud:%s", count == 0 ? " none" : "");
    for (size_t i = 0; i < shown; i++)
        say_wrapped(self->out, TONE_PLAIN, "    ", "%s",
                    json_string_value(json_array_get(calls, i)));
    if (count > shown)
        say_line(self->out, TONE_FAINT, "    and %zu more", count - shown);
}

static const struct {
    const char *label;
    tone manner;
} statuses[] = {[PREFLIGHT_FAILED] = {"failed", TONE_BAD},
                [PREFLIGHT_WARNING] = {"warning", TONE_BUSY},
                [PREFLIGHT_NOT_MADE] = {"not made", TONE_PLAIN}};

const char *preflight_label(const preflight_result *result)
{
    return statuses[result->status].label;
}

const char *preflight_text(const page *self, const preflight_result *result)
{
    return arena_printf(self->memory, "%s: %s", result->check,
                        arena_text(self->memory, preflight_result_text(result)));
}

/* One line for all that passed, and one for each other result. */
static void print_preflight(const page *self, const GPtrArray *results)
{
    g_autoptr(GString) passed = g_string_new(NULL);
    array_each(const preflight_result, result, results) {
        if (result->status == PREFLIGHT_PASSED)
            g_string_append_printf(passed, "%s%s", passed->len > 0 ? ", " : "passed ",
                                   result->check);
    }
    say_titled(self->out, "Preflight:", TONE_GOOD, passed->str);
    int count = 0;
    array_each(const preflight_result, result, results) {
        if (result->status != PREFLIGHT_PASSED && (count++ < MOST_FINDINGS || self->verbose))
            print_fact(self, preflight_label(result), statuses[result->status].manner, "%s",
                       preflight_text(self, result));
    }
    if (count > MOST_FINDINGS && !self->verbose)
        say_line(self->out, TONE_FAINT, "    and %d more", count - MOST_FINDINGS);
}

void print_body(const page *self, const change_plan *plan)
{
    if (print_objects(self, plan))
        (void)fputc('\n', self->out);
    array_each(const planned_group, group, plan->groups) {
        print_group(self, group);
        (void)fputc('\n', self->out);
    }
    if (print_order(self, plan))
        (void)fputc('\n', self->out);
    if (print_workloads(self, plan->workloads))
        (void)fputc('\n', self->out);
    if (plan->first_calls != NULL) {
        print_first_calls(self, plan->first_calls);
        (void)fputc('\n', self->out);
    }
    if (plan->preflight != NULL && plan->preflight->len > 0) {
        print_preflight(self, plan->preflight);
        (void)fputc('\n', self->out);
    }
}

/* The summary line */

/* Empty unless the sizes of all machines that come or go are known. */
static const char *capacity_sentence(const page *self, const change_plan *plan)
{
    group_capacity more = {0};
    array_each(const planned_group, group, plan->groups) {
        group_capacity before, after;
        projection_counts counts = group->machines.counts;
        if (counts.create + counts.replace + counts.remove == 0)
            continue;
        if (!planned_capacity(group, &before, &after))
            return "";
        more.cpus += after.cpus - before.cpus;
        more.memory_mib += after.memory_mib - before.memory_mib;
    }
    if (more.cpus == 0 && more.memory_mib == 0)
        return "";
    return arena_printf(self->memory, " %+" G_GINT64_FORMAT " vCPUs, %s GiB of memory.", more.cpus,
                        gibibytes(self, more.memory_mib, true));
}

const char *summary_text(const page *self, const change_plan *plan)
{
    handovers moved = {0};
    int drifted = 0, rolling = 0;
    array_each(const planned_group, group, plan->groups) {
        moved.adopted += handovers_of(group).adopted;
        moved.orphaned += handovers_of(group).orphaned;
        rolling += group->stage > 0;
        drifted += group->drift->len > 0;
    }
    GString *text = g_string_new(NULL);
    const char *counts =
        plan_changes_anything(plan) ? counts_text(self, plan->summary, moved) : "no changes";
    if (plan->is_uncertain)
        g_string_printf(text, "incomplete; %s in what could be read.", counts);
    else
        g_string_printf(text, "%s%s.", counts, plan->problem ? "; it would not finish" : "");
    g_string_append(text, capacity_sentence(self, plan));
    if (rolling > 1 && plan->problem == NULL)
        g_string_append_printf(text, " About %s in all.", age_format(plan->duration).text);
    if (drifted > 0)
        g_string_append_printf(text, " Drift in %d group%s.", drifted, plural_ending(drifted));
    g_string_append(text, workloads_sentence(plan->workloads));
    if (!plan_passes_preflight(plan, NULL))
        g_string_append(text, " The preflight failed.");
    if (plan->basis == PLAN_FROM_STATE)
        g_string_append(text, " From the state alone: the cloud was not read.");
    return arena_text(self->memory, g_string_free(text, false));
}

const char *rest_of_problem(const page *self, const change_plan *plan)
{
    if (plan->problem == NULL || strchr(plan->problem, '\n') == NULL)
        return plan->problem;
    char *rest = arena_printf(self->memory, "%s\n", plan->problem);
    array_each(const planned_group, group, plan->groups) {
        if (group->waiting == NULL)
            continue;
        const char *line =
            arena_printf(self->memory, "\n%s: %s\n", group->key.title, group->waiting);
        char *found = strstr(rest, line);
        if (found != NULL)
            memmove(found + 1, found + strlen(line), strlen(found + strlen(line)) + 1);
    }
    return strchr(g_strchomp(rest), '\n') != NULL ? rest : NULL;
}

/* In a terminal */

static void print_paragraph(const page *self, tone manner, const char *label, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        say_wrapped(self->out, manner, line == lines ? "" : "    ", "%s%s",
                    line == lines ? label : "", *line);
}

void plan_print(const change_plan *plan, bool verbose, FILE *out)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {.out = out, .memory = memory, .verbose = verbose, .plan = plan};
    print_body(&self, plan);
    tree_each(note, plan->notes)
        print_paragraph(&self, TONE_BUSY, "Note: ", json_string_value(note));
    const char *problem = rest_of_problem(&self, plan);
    if (problem != NULL)
        print_paragraph(&self, TONE_BAD, "Problem: ", problem);
    bool finishes = plan->problem == NULL && plan_passes_preflight(plan, NULL) &&
                    workload_blockage(plan->workloads) != BLOCKS_SURELY;
    say_titled(out, "Plan:", finishes ? tone_of(plan->summary) : TONE_BAD,
               summary_text(&self, plan));
    (void)fflush(out);
}
