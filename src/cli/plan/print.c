/* A plan for people: in a terminal, or as a pull request's comment. */
#include <string.h>

#include "api/meta.h"
#include "base/log.h"
#include "cli/plan/plan.h"
#include "cli/show/group.h"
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

static int number(const json_t *tree, const char *path)
{
    return (int)tree_int(tree, path, 0);
}

static const char *title_of(const page *self, const json_t *entry)
{
    const char *namespace = tree_string(entry, "namespace");
    return arena_printf(self->memory, "%s %s%s%s", tree_string(entry, "kind"), namespace,
                        *namespace != '\0' ? "/" : "", tree_string(entry, "name"));
}

static const char *value_text(const page *self, const json_t *value)
{
    if (value == NULL)
        return "(none)";
    char *text = arena_text(self->memory, json_is_string(value) ? g_strdup(json_string_value(value))
                                                                : tree_dump(value));
    if (g_utf8_strlen(text, -1) <= LONGEST_VALUE)
        return text;
    return arena_printf(self->memory, "%.*s…",
                        (int)(g_utf8_offset_to_pointer(text, LONGEST_VALUE) - text), text);
}

char *edit_format(const json_t *edit)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {NULL, memory};
    const json_t *old = tree_get(edit, "old"), *value = tree_get(edit, "new");
    if (old == NULL && value == NULL)
        return g_strdup_printf("%s (values not shown)", tree_string(edit, "path"));
    return g_strdup_printf("%s: %s → %s", tree_string(edit, "path"), value_text(&self, old),
                           value_text(&self, value));
}

static const char *edit_text(const page *self, const json_t *edit)
{
    return arena_text(self->memory, edit_format(edit));
}

static const char *counts_text(const page *self, const json_t *counts)
{
    static const char *const words[][2] = {
        {"create", "to create"},
        {"replace", "to replace"},
        {"delete", "to delete"},
        {"updateInPlace", "to update in place"},
    };
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        int count = number(counts, words[i][0]);
        if (count > 0 && text->len > 0)
            g_string_append_printf(text, ", %d %s", count, words[i][1]);
        else if (count > 0)
            g_string_append_printf(text, "%d machine%s %s", count, plural_ending(count),
                                   words[i][1]);
    }
    if (text->len == 0)
        g_string_append(text, "no machine changes");
    return arena_text(self->memory, g_string_free(text, false));
}

static tone tone_of(const json_t *counts)
{
    if (number(counts, "delete") > 0)
        return TONE_BAD;
    return number(counts, "replace") > 0 ? TONE_BUSY : TONE_GOOD;
}

static void print_objects(const page *self, const json_t *plan)
{
    tree_each(object, tree_get(plan, "objects")) {
        if (tree_is(object, "action", "change"))
            say_line(self->out, TONE_BUSY, "~ %s", title_of(self, object));
        else if (tree_is(object, "action", "create"))
            say_line(self->out, TONE_GOOD, "+ %s", title_of(self, object));
        else
            say_line(self->out, TONE_BAD, "- %s", title_of(self, object));
        tree_each(edit, tree_get(object, "changes"))
            say_line(self->out, TONE_PLAIN, "    %s", edit_text(self, edit));
    }
    tree_each(title, tree_get(plan, "notInFiles"))
        say_line(self->out, TONE_FAINT, "  %s is not in the files, and stays",
                 json_string_value(title));
    tree_each(title, tree_get(plan, "ignored"))
        say_line(self->out, TONE_FAINT, "  %s is ignored: drover does not act on this kind",
                 json_string_value(title));
}

static void print_chart(const page *self, const json_t *group)
{
    g_autoptr(grid) chart = grid_new();
    grid_add_heading(chart,
                     (const char *[]){"     ", "TIME", "MACHINES", "AVAILABLE", MIX_LEGEND, NULL});
    tree_each(at, tree_get(group, "steps")) {
        machine_mix mix = {number(at, "old"), number(at, "new"), number(at, "unavailable")};
        g_autofree char *bar = mix_bar(mix, number(group, "peakMachines"), CHART_WIDTH);
        grid_add(chart, TONE_PLAIN, "%s", "");
        bool is_start = at == json_array_get(tree_get(group, "steps"), 0);
        grid_add(chart, TONE_FAINT, "%s",
                 is_start ? "before" : duration_format(SECONDS(number(at, "seconds"))).text);
        grid_add(chart, TONE_PLAIN, "%d", mix.old + mix.fresh + mix.unavailable);
        grid_add(chart, TONE_PLAIN, "%d", mix.old + mix.fresh);
        grid_add(chart, TONE_PLAIN, "%s", bar);
        grid_end_row(chart);
    }
    grid_print(chart, self->out);
}

static void print_edits_of(const page *self, const char *label, const char *group,
                           const json_t *edits)
{
    tree_each(edit, edits) {
        bool is_own = tree_is(edit, "object", group);
        say(self->out, TONE_FAINT, "    %-9s ", label);
        say_line(self->out, TONE_PLAIN, "%s%s%s", edit_text(self, edit), is_own ? "" : " in ",
                 is_own ? "" : tree_string(edit, "object"));
    }
}

static void print_calls(const page *self, const json_t *calls)
{
    const char *separator = "";
    say(self->out, TONE_FAINT, "    %-9s ", "calls");
    tree_each_member(action, count, calls) {
        say(self->out, TONE_PLAIN, "%s%s × %d", separator, action, number(count, ""));
        separator = ", ";
    }
    (void)fputc('\n', self->out);
}

static void print_group(const page *self, const json_t *group)
{
    const char *title = title_of(self, group);
    say(self->out, TONE_STRONG, "%s: ", title);
    say_line(self->out, tone_of(group), "%s", counts_text(self, group));
    print_edits_of(self, "because", title, tree_get(group, "causeDetails"));
    print_edits_of(self, "with", title, tree_get(group, "templateChanges"));
    tree_each(edit, tree_get(group, "reachesNoExistingMachine")) {
        say(self->out, TONE_FAINT, "    %-9s ", "note");
        say_line(self->out, TONE_BUSY, "%s in %s reaches no existing machine",
                 tree_string(edit, "path"), tree_string(edit, "object"));
    }
    if (tree_get(group, "waiting") != NULL) {
        say(self->out, TONE_FAINT, "    %-9s ", "stops at");
        say_line(self->out, TONE_BUSY, "%s", tree_string(group, "waiting"));
    }
    if (json_object_size(tree_get(group, "cloudCalls")) > 0)
        print_calls(self, tree_get(group, "cloudCalls"));
    if (json_array_size(tree_get(group, "steps")) < 2)
        return;
    say(self->out, TONE_FAINT, "    %-9s ", "machines");
    say_line(self->out, TONE_PLAIN, "%d → %d; at most %d, and at least %d available",
             number(group, "machinesBefore"), number(group, "machinesAfter"),
             number(group, "peakMachines"), number(group, "minAvailable"));
    if (number(group, "replace") > 0 && tree_bool(group, "pacedByCloud"))
        say_line(self->out, TONE_FAINT,
                 "    %-9s these are outer bounds: the cloud paces this pool's upgrade itself", "");
    else if (number(group, "replace") > 0)
        print_chart(self, group);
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

static void print_body(const page *self, const json_t *plan)
{
    print_objects(self, plan);
    tree_each(group, tree_get(plan, "groups")) {
        (void)fputc('\n', self->out);
        print_group(self, group);
    }
    (void)fputc('\n', self->out);
    if (tree_get(plan, "firstCloudCalls") != NULL)
        print_first_calls(self, tree_get(plan, "firstCloudCalls"));
    tree_each(note, tree_get(plan, "notes"))
        print_paragraph(self, TONE_BUSY, "Note: ", json_string_value(note));
    if (tree_get(plan, "problem") != NULL)
        print_paragraph(self, TONE_BAD, "In simulation: ", tree_string(plan, "problem"));
}

static const char *headline(const page *self, const json_t *plan)
{
    const char *counts =
        plan_changes_anything(plan) ? counts_text(self, tree_get(plan, "summary")) : "no changes";
    return arena_printf(self->memory, "%s%s", counts,
                        tree_bool(plan, "finishes") ? "" : "; it would not finish");
}

void plan_print(const json_t *plan, FILE *out)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {out, memory};
    print_body(&self, plan);
    say(out, TONE_STRONG, "Plan: ");
    say_line(out, tone_of(tree_get(plan, "summary")), "%s.", headline(&self, plan));
    (void)fflush(out);
}

/* For a code span in a table's cell. */
static const char *as_code(const page *self, const char *text)
{
    return g_strdelimit(arena_text(self->memory, printable(text)), "`|", '?');
}

static void print_markdown_row(const page *self, const json_t *group)
{
    (void)fprintf(self->out, "| `%s` | %d | %d | %d | %d | %d | %d |",
                  as_code(self, title_of(self, group)), number(group, "create"),
                  number(group, "replace"), number(group, "delete"), number(group, "updateInPlace"),
                  number(group, "peakMachines"), number(group, "minAvailable"));
    tree_each(cause, tree_get(group, "causes"))
        (void)fprintf(self->out, " `%s`", as_code(self, json_string_value(cause)));
    (void)fputs(" |\n", self->out);
}

void plan_print_markdown(const json_t *plan, FILE *out)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {out, memory};
    (void)fprintf(out, "### drover plan: %s\n\n", headline(&self, plan));
    if (json_array_size(tree_get(plan, "groups")) > 0) {
        (void)fputs("| Group | Create | Replace | Delete | In place | Peak | Least available | "
                    "Replaced because of |\n"
                    "|---|--:|--:|--:|--:|--:|--:|---|\n",
                    out);
        tree_each(group, tree_get(plan, "groups"))
            print_markdown_row(&self, group);
    }
    (void)fputs("\n<details><summary>Details</summary>\n\n```diff\n", out);
    print_body(&self, plan);
    (void)fputs("```\n\n</details>\n", out);
}
