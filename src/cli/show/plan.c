#include "cli/show/plan.h"

#include "base/log.h"
#include "cli/show/progress.h"
#include "cli/show/terminal.h"

enum {
    LONGEST_VALUE = 60,
    CHART_WIDTH = 30,
    MOST_CALLS = 10,
};

/* Markdown shows the body in a fenced block, where nothing of a user's is markup. No line of the
 * body begins with a user's text, so none can close the fence. */
typedef struct {
    FILE *out;
    arena *memory;
} page;

static const char *value_text(arena *memory, const json_t *value)
{
    if (value == NULL || json_is_null(value))
        return "(none)";
    char *text = arena_text(memory, json_is_string(value) ? g_strdup(json_string_value(value))
                                                          : tree_dump(value));
    if (g_utf8_strlen(text, -1) <= LONGEST_VALUE)
        return text;
    return arena_printf(memory, "%.*s…",
                        (int)(g_utf8_offset_to_pointer(text, LONGEST_VALUE) - text), text);
}

const char *edit_format(arena *memory, const field_edit *edit)
{
    if (edit->old == NULL && edit->value == NULL)
        return arena_printf(memory, "%s (values not shown)", edit->path);
    return arena_printf(memory, "%s: %s → %s", edit->path, value_text(memory, edit->old),
                        value_text(memory, edit->value));
}

static const char *counts_text(const page *self, machine_changes changes)
{
    static const char *const words[] = {"to create", "to replace", "to delete",
                                        "to update in place"};
    const int counts[] = {changes.create, changes.replace, changes.remove, changes.update_in_place};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        int count = counts[i];
        if (count > 0 && text->len > 0)
            g_string_append_printf(text, ", %d %s", count, words[i]);
        else if (count > 0)
            g_string_append_printf(text, "%d machine%s %s", count, plural_ending(count), words[i]);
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

static void print_objects(const page *self, const change_plan *plan)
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
            say_line(self->out, TONE_PLAIN, "    %s", edit_format(self->memory, edit));
    }
    tree_each(title, plan->not_in_files)
        say_line(self->out, TONE_FAINT, "  %s is not in the files, and stays",
                 json_string_value(title));
    tree_each(title, plan->ignored)
        say_line(self->out, TONE_FAINT, "  %s is ignored: drover does not act on this kind",
                 json_string_value(title));
}

static void print_chart(const page *self, const rollout_projection *machines)
{
    g_autoptr(grid) chart = grid_new();
    grid_add_heading(chart,
                     (const char *[]){"     ", "TIME", "MACHINES", "AVAILABLE", MIX_LEGEND, NULL});
    for (const projection_step *at = machines->steps; at < machines->steps + machines->step_count;
         at++) {
        machine_mix mix = {at->old, at->fresh, at->unavailable};
        g_autofree char *bar = mix_bar(mix, machines->peak, CHART_WIDTH);
        grid_add(chart, TONE_PLAIN, "%s", "");
        bool is_start = at == machines->steps;
        grid_add(chart, TONE_FAINT, "%s", is_start ? "before" : duration_format(at->after).text);
        grid_add(chart, TONE_PLAIN, "%d", mix.old + mix.up_to_date + mix.unavailable);
        grid_add(chart, TONE_PLAIN, "%d", mix.old + mix.up_to_date);
        grid_add(chart, TONE_PLAIN, "%s", bar);
        grid_end_row(chart);
    }
    grid_print(chart, self->out);
}

static void print_edits_of(const page *self, const char *label, const char *group,
                           const GPtrArray *edits)
{
    array_each(const field_edit, edit, edits) {
        bool is_own = g_str_equal(edit->object, group);
        say(self->out, TONE_FAINT, "    %-9s ", label);
        say_line(self->out, TONE_PLAIN, "%s%s%s", edit_format(self->memory, edit),
                 is_own ? "" : " in ", is_own ? "" : edit->object);
    }
}

static void print_group(const page *self, const planned_group *group)
{
    const char *title = group->key.title;
    const rollout_projection *machines = &group->machines;
    say(self->out, TONE_STRONG, "%s: ", title);
    say_line(self->out, tone_of(planned_changes(group)), "%s",
             counts_text(self, planned_changes(group)));
    print_edits_of(self, "because", title, group->causes);
    print_edits_of(self, "with", title, group->template_edits);
    array_each(const field_edit, edit, group->unreached) {
        say(self->out, TONE_FAINT, "    %-9s ", "note");
        say_line(self->out, TONE_BUSY, "%s in %s reaches no existing machine", edit->path,
                 edit->object);
    }
    if (group->waiting != NULL) {
        say(self->out, TONE_FAINT, "    %-9s ", "stops at");
        say_line(self->out, TONE_BUSY, "%s", group->waiting);
    }
    array_each(const field_edit, found, group->drift) {
        say(self->out, TONE_FAINT, "    %-9s ", "drift");
        say_line(self->out, TONE_BUSY, "%s: %s in the cloud, %s in the files", found->path,
                 value_text(self->memory, found->old), value_text(self->memory, found->value));
    }
    if (machines->counts.create + machines->counts.replace + machines->counts.remove == 0)
        return;
    say(self->out, TONE_FAINT, "    %-9s ", "machines");
    say_line(self->out, TONE_PLAIN, "%d → %d; at most %d, and at least %d available",
             machines->before, machines->after, machines->peak, machines->least_available);
    if (machines->counts.replace > 0 && group->is_paced_by_cloud)
        say_line(self->out, TONE_FAINT,
                 "    %-9s these are outer bounds: the cloud paces this pool's upgrade itself", "");
    else if (machines->counts.replace > 0)
        print_chart(self, machines);
}

static void print_paragraph(const page *self, tone manner, const char *label, const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line != NULL; line++)
        say_line(self->out, manner, "%s%s", line == lines ? label : "    ", *line);
}

static void print_first_calls(const page *self, const json_t *calls)
{
    size_t count = json_array_size(calls);
    say_line(self->out, TONE_STRONG, "First calls to the real cloud:%s", count == 0 ? " none" : "");
    for (size_t i = 0; i < MIN(count, MOST_CALLS); i++)
        say_line(self->out, TONE_PLAIN, "    %s", json_string_value(json_array_get(calls, i)));
    if (count > MOST_CALLS)
        say_line(self->out, TONE_FAINT, "    and %zu more", count - MOST_CALLS);
}

static void print_body(const page *self, const change_plan *plan)
{
    print_objects(self, plan);
    array_each(const planned_group, group, plan->groups) {
        (void)fputc('\n', self->out);
        print_group(self, group);
    }
    (void)fputc('\n', self->out);
    if (plan->first_calls != NULL)
        print_first_calls(self, plan->first_calls);
    tree_each(note, plan->notes)
        print_paragraph(self, TONE_BUSY, "Note: ", json_string_value(note));
    if (plan->problem != NULL)
        print_paragraph(self, TONE_BAD, "Problem: ", plan->problem);
}

static const char *headline(const page *self, const change_plan *plan)
{
    const char *counts =
        plan_changes_anything(plan) ? counts_text(self, plan->summary) : "no changes";
    return arena_printf(self->memory, "%s%s", counts,
                        plan->problem == NULL ? "" : "; it would not finish");
}

void plan_print(const change_plan *plan, FILE *out)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {out, memory};
    print_body(&self, plan);
    say(out, TONE_STRONG, "Plan: ");
    say_line(out, tone_of(plan->summary), "%s.", headline(&self, plan));
    (void)fflush(out);
}

/* For a code span in a table's cell. */
static const char *as_code(const page *self, const char *text)
{
    return g_strdelimit(arena_text(self->memory, printable(text)), "`|", '?');
}

static void print_markdown_row(const page *self, const planned_group *group)
{
    const rollout_projection *machines = &group->machines;
    (void)fprintf(self->out, "| `%s` | %d | %d | %d | %d | %d | %d |",
                  as_code(self, group->key.title), machines->counts.create,
                  machines->counts.replace, machines->counts.remove, group->update_in_place,
                  machines->peak, machines->least_available);
    array_each(const field_edit, cause, group->causes)
        (void)fprintf(self->out, " `%s`", as_code(self, cause->path));
    (void)fputs(" |\n", self->out);
}

void plan_print_markdown(const change_plan *plan, FILE *out)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {out, memory};
    (void)fprintf(out, "### drover plan: %s\n\n", headline(&self, plan));
    if (plan->groups->len > 0) {
        (void)fputs("| Group | Create | Replace | Delete | In place | Peak | Least available | "
                    "Replaced because of |\n"
                    "|---|--:|--:|--:|--:|--:|--:|---|\n",
                    out);
        array_each(const planned_group, group, plan->groups)
            print_markdown_row(&self, group);
    }
    (void)fputs("\n<details><summary>Details</summary>\n\n```diff\n", out);
    print_body(&self, plan);
    (void)fputs("```\n\n</details>\n", out);
}
