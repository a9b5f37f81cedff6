#include "cli/show/progress.h"

#include <string.h>

#include "base/nonempty.h"
#include "cli/show/terminal.h"

#define FRAME_TIME MILLISECONDS(80)
#define NEW_REASON_TIME SECONDS(15) /* Between lines that differ only in their reason. */
#define REMINDER_TIME MINUTES(1)    /* Between lines that do not differ. */
#define SURVEY_TIME SECONDS(1)

enum {
    BAR_WIDTH = 20,
    REMINDERS_SHOWN = 20, /* In a minute, however many groups wait. */
    STEPS_SHOWN = 10,     /* Of a large group, where lines cannot be redrawn. */
};

/* What the last line about a group said. */
typedef struct {
    char *step, *waiting;
    GTimeSpan when;
} last_line;

/* The state of standard error, which the process has only one of. */
static struct {
    int lines_drawn, label_width;
    GTimeSpan last_frame, reminders_since;
    int reminders;
    GHashTable *last_lines; /* By title. */
} screen;

char *mix_bar(machine_mix mix, int most, int width)
{
    static const char *const shades[] = {"█", "▒", "░"};
    const int counts[] = {mix.up_to_date, mix.old, mix.unavailable};
    GString *bar = g_string_new(NULL);
    gint64 machines = 0, cells = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        machines += MAX(counts[i], 0);
        gint64 end = most > width ? (machines * width + most - 1) / most : machines;
        for (; cells < MIN(end, width); cells++)
            g_string_append(bar, shades[i]);
    }
    return g_string_free(bar, false);
}

static bool is_done(const group_progress *group)
{
    return group->is_gone || (group->has_arrived && group->waiting == NULL);
}

static const char *state_of(const group_progress *group)
{
    if (group->waiting != NULL)
        return group->waiting;
    if (group->is_gone)
        return "deleted";
    if (group->is_held)
        return "old machines stay until they are deleted";
    return group->has_arrived ? "done" : "";
}

static tone tone_of(const group_progress *group)
{
    if (group->is_failing)
        return TONE_BAD;
    return is_done(group) ? TONE_GOOD : TONE_BUSY;
}

static void add_row(grid *frame, const group_progress *group)
{
    /* Status does not say which machines are the unready ones; mostly they are the new, or those
     * that drain. */
    int unready = group->total - group->ready;
    int ready_new = group->is_draining ? MIN(group->up_to_date, group->ready)
                                       : MAX(group->up_to_date - unready, 0);
    g_autofree char *bar = mix_bar((machine_mix){group->ready - ready_new, ready_new, unready},
                                   MAX(group->total, group->desired), BAR_WIDTH);
    grid_add(frame, TONE_STRONG, "%s", group->label);
    grid_add(frame, TONE_PLAIN, "%d", group->total);
    grid_add(frame, TONE_PLAIN, "%d", group->total - group->up_to_date);
    grid_add(frame, TONE_PLAIN, "%d", group->up_to_date);
    grid_add(frame, TONE_PLAIN, "%d/%d", group->ready, group->desired);
    int room = MIN(group->desired + 1, BAR_WIDTH) - (int)g_utf8_strlen(bar, -1);
    grid_add(frame, tone_of(group), "%s%*s", bar, MAX(room, 0), "");
    grid_add(frame, group->is_failing ? TONE_BAD : TONE_PLAIN, "%s", state_of(group));
    grid_wrap_row(frame, "  ");
    grid_end_row(frame);
}

static void draw(const GPtrArray *groups, GTimeSpan elapsed)
{
    g_autoptr(grid) frame = grid_new();
    grid_add_heading(frame, (const char *[]){"GROUP", "ALL", "OLD", "NEW", "READY", "",
                                             duration_format(elapsed).text, NULL});
    /* Unfinished groups come first, as the window may be too small for all. */
    for (int done = false; done <= true; done++) {
        array_each(const group_progress, group, groups) {
            if (is_done(group) == done)
                add_row(frame, group);
        }
    }
    grid_redraw(frame, stderr, &screen.lines_drawn);
}

static last_line *last_line_of(const group_progress *group)
{
    if (screen.last_lines == NULL)
        screen.last_lines = g_hash_table_new(g_str_hash, g_str_equal);
    if (!g_hash_table_contains(screen.last_lines, group->key.title))
        g_hash_table_insert(screen.last_lines, g_strdup(group->key.title), g_new0(last_line, 1));
    return g_hash_table_lookup(screen.last_lines, group->key.title);
}

static bool is_reminder_due(const group_progress *group, const last_line *last, GTimeSpan now)
{
    if (is_done(group) || group->is_held || now - last->when < REMINDER_TIME)
        return false;
    if (now - screen.reminders_since >= REMINDER_TIME) {
        screen.reminders_since = now;
        screen.reminders = 0;
    }
    return screen.reminders++ < REMINDERS_SHOWN;
}

static void print_line(const group_progress *group, GTimeSpan elapsed)
{
    int stride = MAX(MAX(group->desired, group->total) / STEPS_SHOWN, 1);
    g_autofree char *step = g_strdup_printf(
        "%d %d %d %d %d", (group->total - group->up_to_date) / stride, group->up_to_date / stride,
        stride > 1 ? 0 : group->ready, is_done(group), group->is_failing);
    GTimeSpan now = g_get_monotonic_time();
    last_line *last = last_line_of(group);
    bool has_new_reason = g_strcmp0(group->waiting, last->waiting) != 0;
    bool has_news =
        g_strcmp0(step, last->step) != 0 || (has_new_reason && now - last->when > NEW_REASON_TIME);
    if (!has_news && !is_reminder_due(group, last, now))
        return;

    g_autofree char *machines =
        g_strdup_printf("old %d  new %d", group->total - group->up_to_date, group->up_to_date);
    say_line(stderr, TONE_PLAIN, "%9s  %-*s  %-12s  ready %d/%d  %s%s",
             duration_format(elapsed).text, screen.label_width, group->label, machines,
             group->ready, group->desired, has_news ? "" : "still waiting: ",
             nonempty_or(state_of(group), has_news ? "" : "its status has not changed"));
    g_free(last->step);
    g_free(last->waiting);
    last->step = g_steal_pointer(&step);
    last->waiting = g_strdup(group->waiting);
    last->when = now;
}

void progress_show(progress *groups, GTimeSpan elapsed, bool is_final)
{
    static int is_live = -1;
    if (is_live < 0)
        is_live = terminal_is_live(stderr);
    GTimeSpan now = g_get_monotonic_time();
    if (!is_live) {
        g_autoptr(GPtrArray) changed = progress_take_changed(groups);
        array_each(const group_progress, group, changed)
            screen.label_width = MAX(screen.label_width, (int)strlen(group->label));
        array_each(const group_progress, group, changed)
            print_line(group, elapsed);
        if (now - screen.last_frame >= SURVEY_TIME) {
            g_autoptr(GPtrArray) all = progress_groups(groups);
            array_each(const group_progress, group, all)
                print_line(group, elapsed);
            screen.last_frame = now;
        }
    } else if (is_final || now - screen.last_frame >= FRAME_TIME) {
        g_autoptr(GPtrArray) all = progress_groups(groups);
        if (all->len > 0)
            draw(all, elapsed);
        screen.last_frame = now;
    }
    if (is_final)
        screen.lines_drawn = 0;
}
