#include "cli/show/progress.h"

#include <string.h>

#include "cli/show/group.h"
#include "cli/show/terminal.h"

#define FRAME_TIME MILLISECONDS(80)
#define REMINDER_TIME SECONDS(15) /* For a line that only has a new reason. */

enum {
    BAR_WIDTH = 20,
    STEPS_SHOWN = 10, /* Of a large group, where lines cannot be redrawn. */
};

typedef struct {
    char *title, *label, *uid;
    int desired, total, current, ready;
    bool is_pool, has_arrived, is_held, is_gone;

    bool has_verdict, is_failing;
    char *waiting; /* NULL when it waits for nothing. */

    bool is_stale;
    char *last_step, *last_waiting; /* As of its last line. */
    GTimeSpan last_line;
} row;

struct progress {
    GTree *rows;        /* By title. */
    GHashTable *by_uid; /* The same rows. */
    GQueue stale;
    bool is_live;
    int lines_drawn;
    int label_width;
    GTimeSpan last_frame;
};

static void free_row(void *data)
{
    row *group = data;
    g_free(group->title);
    g_free(group->label);
    g_free(group->uid);
    g_free(group->waiting);
    g_free(group->last_step);
    g_free(group->last_waiting);
    g_free(group);
}

static int compare_titles(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

progress *progress_new(void)
{
    progress *self = g_new(progress, 1);
    *self =
        (progress){g_tree_new_full(compare_titles, NULL, NULL, free_row),
                   g_hash_table_new(g_str_hash, g_str_equal), .is_live = terminal_is_live(stderr)};
    return self;
}

void progress_free(progress *self)
{
    if (self == NULL)
        return;
    g_queue_clear(&self->stale);
    g_hash_table_destroy(self->by_uid);
    g_tree_destroy(self->rows);
    g_free(self);
}

static void mark_stale(progress *self, row *group)
{
    if (!group->is_stale)
        g_queue_push_tail(&self->stale, group);
    group->is_stale = true;
}

static row *row_for(progress *self, const object_meta *meta)
{
    g_autofree char *title = object_title(meta->kind, meta->namespace, meta->name);
    row *group = g_tree_lookup(self->rows, title);
    if (group == NULL) {
        group = g_new(row, 1);
        *group = (row){g_steal_pointer(&title),
                       short_title(meta->kind, meta->namespace, meta->name), g_strdup(meta->uid)};
        g_tree_insert(self->rows, group->title, group);
        g_hash_table_insert(self->by_uid, group->uid, group);
        self->label_width = MAX(self->label_width, (int)strlen(group->label));
    }
    return group;
}

static void set_waiting(row *group, const char *text, bool is_failing)
{
    g_free(group->waiting);
    group->waiting = g_strdup(text);
    group->is_failing = is_failing;
}

void progress_note_object(progress *self, const api_kind *kind, const json_t *object, bool gone)
{
    if (!is_group_kind(kind))
        return;
    g_autoptr(arena) memory = arena_new();
    group_view view = group_view_of(memory, (json_t *)object);
    if (kind == &machine_set_kind && meta_controller(view.meta).kind != NULL)
        return;

    row *group = row_for(self, view.meta);
    group->desired = view.desired;
    group->total = gone ? 0 : view.total;
    group->current = gone ? 0 : view.current;
    group->ready = gone ? 0 : view.ready;
    group->has_arrived = group_has_arrived(&view);
    group->is_held = view.is_held;
    group->is_pool = kind == &machine_pool_kind;
    group->is_gone = gone;
    if (gone || !group->has_verdict)
        set_waiting(group, gone ? NULL : trouble_of(memory, view.meta),
                    !gone && view.failure.reason != NULL);
    mark_stale(self, group);
}

void progress_note_verdict(progress *self, const object_meta *object, verdict result)
{
    row *group =
        is_group_kind(object->kind) ? g_hash_table_lookup(self->by_uid, object->uid) : NULL;
    if (group == NULL || group->is_gone || result.state == VERDICT_PENDING)
        return;
    group->has_verdict = true;
    set_waiting(group, result.state == VERDICT_SETTLED ? NULL : result.message,
                result.state == VERDICT_FAILED);
    mark_stale(self, group);
}

char *progress_group_of(const progress *self, const summary *object)
{
    const row *group = g_hash_table_lookup(self->by_uid, object->uid);
    if (group == NULL && object->controller_uid != NULL)
        group = g_hash_table_lookup(self->by_uid, object->controller_uid);
    return group != NULL ? g_strdup(group->title)
                         : group_title_in_labels(object->namespace, object->labels);
}

bool progress_is_held(const progress *self, const char *title)
{
    const row *group = g_tree_lookup(self->rows, title);
    return group != NULL && group->is_held;
}

static bool is_done(const row *group)
{
    return group->is_gone || (group->has_arrived && group->waiting == NULL);
}

static const char *state_of(const row *group)
{
    if (group->waiting != NULL)
        return group->waiting;
    if (group->is_gone)
        return "deleted";
    if (group->is_held)
        return "old machines stay until they are deleted";
    return group->has_arrived ? "done" : "";
}

static tone tone_of(const row *group)
{
    if (group->is_failing)
        return TONE_BAD;
    return is_done(group) ? TONE_GOOD : TONE_BUSY;
}

static void add_row(grid *frame, const row *group)
{
    /* Status does not say which machines are the unready ones; mostly they are the new. */
    int unready = group->total - group->ready;
    int fresh = MAX(group->current - unready, 0);
    g_autofree char *bar = mix_bar((machine_mix){group->ready - fresh, fresh, unready},
                                   MAX(group->total, group->desired), BAR_WIDTH);
    grid_add(frame, TONE_STRONG, "%s", group->label);
    grid_add(frame, TONE_PLAIN, "%d", group->total);
    grid_add(frame, TONE_PLAIN, group->is_pool ? "-" : "%d", group->total - group->current);
    grid_add(frame, TONE_PLAIN, group->is_pool ? "-" : "%d", group->current);
    grid_add(frame, TONE_PLAIN, "%d/%d", group->ready, group->desired);
    int room = MIN(group->desired + 1, BAR_WIDTH) - (int)g_utf8_strlen(bar, -1);
    grid_add(frame, tone_of(group), "%s%*s", bar, MAX(room, 0), "");
    grid_add(frame, group->is_failing ? TONE_BAD : TONE_FAINT, "%s", state_of(group));
    grid_end_row(frame);
}

static void draw(progress *self, GTimeSpan elapsed)
{
    g_autoptr(grid) frame = grid_new();
    grid_add_heading(frame, (const char *[]){"GROUP", "ALL", "OLD", "NEW", "READY", "",
                                             duration_format(elapsed).text, NULL});
    /* The busy come first, as the window may not hold all. */
    for (int done = false; done <= true; done++) {
        for (GTreeNode *at = g_tree_node_first(self->rows); at != NULL; at = g_tree_node_next(at)) {
            if (is_done(g_tree_node_value(at)) == done)
                add_row(frame, g_tree_node_value(at));
        }
    }
    grid_redraw(frame, stderr, &self->lines_drawn);
}

static void print_line(const progress *self, row *group, GTimeSpan elapsed)
{
    int stride = MAX(MAX(group->desired, group->total) / STEPS_SHOWN, 1);
    g_autofree char *step = g_strdup_printf(
        "%d %d %d %d %d", (group->total - group->current) / stride, group->current / stride,
        stride > 1 ? 0 : group->ready, is_done(group), group->is_failing);
    GTimeSpan now = g_get_monotonic_time();
    bool has_new_reason = g_strcmp0(group->waiting, group->last_waiting) != 0;
    if (g_strcmp0(step, group->last_step) == 0 &&
        !(has_new_reason && now - group->last_line > REMINDER_TIME))
        return;

    g_autofree char *machines =
        group->is_pool
            ? g_strdup_printf("machines %d", group->total)
            : g_strdup_printf("old %d  new %d", group->total - group->current, group->current);
    say_line(stderr, TONE_PLAIN, "%9s  %-*s  %-12s  ready %d/%d  %s", duration_format(elapsed).text,
             self->label_width, group->label, machines, group->ready, group->desired,
             state_of(group));
    g_free(group->last_step);
    g_free(group->last_waiting);
    group->last_step = g_steal_pointer(&step);
    group->last_waiting = g_strdup(group->waiting);
    group->last_line = now;
}

void progress_show(progress *self, GTimeSpan elapsed)
{
    if (self->is_live) {
        GTimeSpan now = g_get_monotonic_time();
        if (now - self->last_frame >= FRAME_TIME && g_tree_nnodes(self->rows) > 0) {
            draw(self, elapsed);
            self->last_frame = now;
        }
        return;
    }
    for (row *group; (group = g_queue_pop_head(&self->stale)) != NULL; group->is_stale = false)
        print_line(self, group, elapsed);
}

void progress_finish(progress *self, GTimeSpan elapsed)
{
    self->last_frame = 0;
    progress_show(self, elapsed);
    self->lines_drawn = 0;
}

int progress_ready_machines(const progress *self)
{
    int ready = 0;
    for (GTreeNode *at = g_tree_node_first(self->rows); at != NULL; at = g_tree_node_next(at))
        ready += ((const row *)g_tree_node_value(at))->ready;
    return ready;
}
