/* A plan as a pull request's comment. Its body is shown in a fenced block, where nothing of a
 * user's is markup. No line of the body begins with a user's text, so none can close the fence. */
#include "base/log.h"
#include "cli/show/plan.h"
#include "cli/show/plan_page.h"

/* A code span, in which nothing is markup. A bar would still end a table's cell. */
static const char *as_code(const page *self, const char *text, bool is_in_table)
{
    char *plain = arena_text(self->memory, printable(text));
    g_strdelimit(plain, "`", '\'');
    if (is_in_table)
        g_strdelimit(plain, "|", '?');
    return arena_printf(self->memory, "`%s`", plain);
}

static void add_warning(const page *self, GString *warnings, const planned_group *group,
                        const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_string_append(warnings, "> -");
    if (group != NULL)
        g_string_append_printf(warnings, " %s:", as_code(self, group->key.title, false));
    for (char **line = lines; *line != NULL; line++) {
        if (*g_strstrip(*line) != '\0')
            g_string_append_printf(warnings, " %s", as_code(self, *line, false));
    }
    g_string_append_c(warnings, '\n');
}

/* The mildest findings are only among the details. */
static void add_workload_warnings(const page *self, GString *warnings,
                                  const workload_report *report)
{
    int count = 0;
    tree_each(cause, report->unread) {
        if (count++ < MOST_FINDINGS)
            add_warning(
                self, warnings, NULL,
                arena_printf(self->memory, "workloads unread: %s", json_string_value(cause)));
    }
    array_each(const workload_finding, found, report->findings) {
        if (found->type <= FINDING_BUDGET_BUSY && count++ < MOST_FINDINGS)
            add_warning(self, warnings, NULL,
                        arena_printf(self->memory, "%s: %s", workload_label(found),
                                     workload_text(self, found)));
    }
    if (count > MOST_FINDINGS)
        g_string_append_printf(warnings, "> - and %d more about workloads\n",
                               count - MOST_FINDINGS);
}

/* What a reviewer must see without unfolding anything. */
static void print_markdown_warnings(const page *self, const change_plan *plan)
{
    g_autoptr(GString) warnings = g_string_new(NULL);
    const char *problem = rest_of_problem(self, plan);
    if (problem != NULL)
        add_warning(self, warnings, NULL, problem);
    int findings = 0;
    array_each(const preflight_result, result, plan->preflight) {
        if (result->status <= PREFLIGHT_WARNING && findings++ < MOST_FINDINGS)
            add_warning(self, warnings, NULL,
                        arena_printf(self->memory, "preflight %s: %s", preflight_label(result),
                                     preflight_text(self, result)));
    }
    if (plan->workloads != NULL)
        add_workload_warnings(self, warnings, plan->workloads);
    array_each(const planned_group, group, plan->groups) {
        if (group->is_unread)
            add_warning(self, warnings, group, UNREAD_TEXT);
        if (group->waiting != NULL)
            add_warning(self, warnings, group,
                        arena_printf(self->memory, "stops at %s", group->waiting));
        array_each(const field_edit, found, group->drift)
            add_warning(self, warnings, group, drift_text(self, found));
        array_each(const field_edit, edit, group->unreached)
            add_warning(self, warnings, group, unreached_text(self, edit));
    }
    tree_each(note, plan->notes)
        add_warning(self, warnings, NULL, json_string_value(note));
    if (warnings->len > 0)
        (void)fprintf(self->out, "> [!WARNING]\n%s\n", warnings->str);
}

static void print_markdown_table(const page *self, const change_plan *plan)
{
    (void)fputs("| Group | Create | Replace | Delete | In place | Peak | Least available | "
                "Replaced because of |\n"
                "|---|--:|--:|--:|--:|--:|--:|---|\n",
                self->out);
    array_each(const planned_group, group, plan->groups) {
        machine_changes changes = planned_changes(group);
        (void)fprintf(self->out, "| %s | %d | %d | %d | %d | %d | %d |",
                      as_code(self, group->key.title, true), changes.create, changes.replace,
                      changes.remove, changes.update_in_place, group->machines.peak,
                      group->machines.least_available);
        array_each(const field_edit, cause, group->causes)
            (void)fprintf(self->out, " %s", as_code(self, cause->path, true));
        (void)fputs(" |\n", self->out);
    }
    (void)fputc('\n', self->out);
}

void plan_print_markdown(const change_plan *plan, bool verbose, FILE *out)
{
    g_autoptr(arena) memory = arena_new();
    const page self = {.out = out, .memory = memory, .verbose = verbose, .plan = plan};
    (void)fprintf(out, "### drover plan: %s\n\n", summary_text(&self, plan));
    print_markdown_warnings(&self, plan);
    if (plan->groups->len > 0)
        print_markdown_table(&self, plan);
    (void)fputs("<details><summary>Details</summary>\n\n```diff\n", out);
    print_body(&self, plan);
    (void)fputs("```\n\n</details>\n", out);
}
