/* drover status */
#include <string.h>

#include "api/core/kinds.h"
#include "app/converge.h"
#include "app/status.h"
#include "cli/changes.h"
#include "cli/command.h"
#include "cli/options.h"
#include "cli/show/terminal.h"

enum {
    PROBLEMS_SHOWN = 5,
    MACHINES_SHOWN = 10 /* Of each state under one parent, unless it was asked for by name. */
};

static char *output;

typedef struct {
    arena *memory;
    const connection *source;
    bool shows_all; /* Every machine. */
    grid *rows;
} printer;

/* A group repeats the trouble of what it waits for, so that is said once, at the top. Machines
 * that only have the same trouble each say it. */
static bool is_said_above(const branch *shown)
{
    for (const branch *above = shown->parent; above != NULL; above = above->parent) {
        const char *said = above->why.message;
        if (said != NULL && shown->why.message != NULL &&
            strstr(said, shown->why.message) != NULL &&
            (shown->kind != &machine_kind || strstr(said, shown->name) != NULL))
            return true;
    }
    return false;
}

static void add_state(const printer *self, bool is_ready, bool is_unchecked, const char *figures)
{
    if (!is_ready)
        grid_add(self->rows, TONE_BUSY, "✗ %s", figures);
    else if (is_unchecked)
        grid_add(self->rows, TONE_FAINT, "? %s", figures);
    else
        grid_add(self->rows, TONE_GOOD, "✓ %s", figures);
}

/* `lead` is the tree before the row, and `indent` the tree below it. */
static void add_row(const printer *self, const branch *shown, const char *lead, const char *indent)
{
    grid_add(self->rows, shown->kind == &machine_kind ? TONE_PLAIN : TONE_STRONG, "%s%s", lead,
             shown->label);
    add_state(self, shown->is_ready, shown->is_unchecked,
              is_group_kind(shown->kind)
                  ? arena_printf(self->memory, "%d%s", shown->ready, shown->figures)
                  : shown->figures);
    grid_add(self->rows, TONE_FAINT, "%s",
             age_format(state_now(self->source->file) - shown->created).text);
    const char *why = is_said_above(shown) ? "" : trouble_text(self->memory, shown->why);
    if (why != NULL)
        grid_add(self->rows, TONE_BUSY, "%s", why);
    else
        grid_add(self->rows, TONE_PLAIN, "%s", shown->notes != NULL ? shown->notes : "");
    grid_wrap_row(self->rows, arena_printf(self->memory, "%s%s", indent,
                                           shown->children->len > 0 ? "│  " : "   "));
    grid_end_row(self->rows);
}

static void add_children(const printer *self, const branch *parent, const char *indent)
{
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    int machines[2] = {0}; /* By whether they are ready. */
    array_each(branch, child, parent->children) {
        if (child->kind != &machine_kind || self->shows_all ||
            ++machines[child->is_ready] <= MACHINES_SHOWN)
            g_ptr_array_add(shown, child);
    }
    int more_ready = MAX(machines[true] - MACHINES_SHOWN, 0),
        more_unready = MAX(machines[false] - MACHINES_SHOWN, 0);
    for (guint i = 0; i < shown->len; i++) {
        bool is_last = i + 1 == shown->len && more_ready + more_unready == 0;
        g_autofree char *lead = g_strconcat(indent, is_last ? "└─ " : "├─ ", NULL);
        g_autofree char *deeper = g_strconcat(indent, is_last ? "   " : "│  ", NULL);
        add_row(self, shown->pdata[i], lead, deeper);
        add_children(self, shown->pdata[i], deeper);
    }
    if (more_ready + more_unready > 0) {
        grid_add(self->rows, TONE_FAINT, "%s└─ and %d more", indent, more_ready + more_unready);
        add_state(self, more_unready == 0, parent->is_unchecked,
                  arena_printf(self->memory, "%d ready", more_ready));
        grid_wrap_row(self->rows, arena_printf(self->memory, "%s   ", indent));
        grid_end_row(self->rows);
    }
}

static void print_trees(const printer *self, const GPtrArray *roots, int *lines_drawn)
{
    grid_add_heading(self->rows, (const char *[]){"NAME", "STATE", "AGE", NULL});
    array_each(const branch, root, roots) {
        add_row(self, root, "", "");
        add_children(self, root, "");
    }
    if (roots->len == 0) {
        grid_add(self->rows, TONE_FAINT, "(none%s)",
                 self->source->namespace != NULL ? " in this namespace; -A looks in all" : "");
        grid_end_row(self->rows);
    }
    if (flags.watch && terminal_is_live(stdout))
        grid_redraw(self->rows, stdout, lines_drawn);
    else
        grid_print(self->rows, stdout);
}

static json_t *branches_to_json(const GPtrArray *branches)
{
    json_t *items = json_array();
    array_each(const branch, each, branches) {
        json_t *item = json_pack("{ss ss ss sb ss* ss* ss}", "kind", each->kind->name, "namespace",
                                 each->namespace, "name", each->name, "ready", each->is_ready,
                                 "reason", each->why.reason, "message", each->why.message,
                                 "created", instant_format(each->created).text);
        if (each->is_ready && each->is_unchecked)
            json_object_set_new(item, "ready", json_null());
        json_object_update(item, each->facts);
        if (each->children->len > 0)
            json_object_set_new(item, "children", branches_to_json(each->children));
        json_array_append_new(items, item);
    }
    return items;
}

/* What lasts from one look to the next. */
typedef struct {
    int count, lines_drawn;
    instant idle_since;
    guint unread;
    GTimeSpan pause;
} looks;

static void tell_age(const connection *source, instant idle_since, const GPtrArray *unread,
                     looks *so_far)
{
    if (idle_since == so_far->idle_since && unread->len == so_far->unread)
        return;
    so_far->idle_since = idle_since;
    so_far->unread = unread->len;
    so_far->lines_drawn = 0;
    if (idle_since == 0) {
        say_line(stderr, TONE_FAINT, "The controllers are running now.");
        return;
    }
    say_wrapped(stderr, unread->len > 0 ? TONE_BUSY : TONE_FAINT, "",
                "No controller runs, so these facts are at least %s old (%s). %s",
                age_format(state_now(source->file) - idle_since).text,
                instant_format(idle_since).text,
                unread->len > 0 ? "A ? marks what was ready then, and could not be checked now."
                                : "Whether the Nodes are Ready was checked just now.");
    for (guint i = 0; i < MIN(unread->len, PROBLEMS_SHOWN); i++)
        say_wrapped(stderr, TONE_BUSY, "", "%s", (const char *)unread->pdata[i]);
}

static bool show_status(const char *name, looks *so_far, GError **error)
{
    g_autoptr(connection) source = connection_open(flags_store(), false, error);
    if (source == NULL)
        return false;
    if (so_far->count++ == 0)
        connection_announce(source, &console);
    g_autoptr(arena) memory = arena_new();
    instant idle_since = connection_idle_since(source);
    bool is_json = g_strcmp0(output, "json") == 0;
    status_options wanted = {.name = name,
                             .lists_facts = is_json,
                             .checks_nodes = idle_since != 0,
                             .workload_kubeconfig = flags.workload_kubeconfig};
    fleet_status status = {0};
    if (!status_read(memory, source, wanted, &status, error))
        return false;
    so_far->pause = wanted.checks_nodes ? SECONDS(10) : SECONDS(2);
    if (is_json) {
        json_auto_t *tree = json_pack("{ss* so}", "idleSince",
                                      idle_since != 0 ? instant_format(idle_since).text : NULL,
                                      "items", branches_to_json(status.roots));
        array_each(const char, problem, status.unread)
            json_array_append_new(tree_ensure_array(tree, "unread"), json_sprintf("%s", problem));
        print_json(tree);
        return true;
    }
    g_autoptr(grid) rows = grid_new();
    tell_age(source, idle_since, status.unread, so_far);
    print_trees(&(printer){memory, source, name != NULL, rows}, status.roots, &so_far->lines_drawn);
    return true;
}

static void pause_unless_interrupted(GTimeSpan pause)
{
    for (; pause > 0 && !is_interrupted(NULL); pause -= MILLISECONDS(100))
        g_usleep(MILLISECONDS(100));
}

static exit_status run_status(char **arguments, GError **error)
{
    if (g_strv_length(arguments) > 1)
        return usage_error(error, "name at most one Cluster, group or Machine");
    if (choice_of("--output", output, (const char *[]){"text", "json", NULL}, error) < 0 ||
        !flags_agree(error))
        return STATUS_USAGE;
    const char *slash = arguments[0] != NULL ? strrchr(arguments[0], '/') : NULL;
    if (flags.watch)
        catch_interruptions(flags.timeout);
    for (looks so_far = {0}; !is_interrupted(NULL); pause_unless_interrupted(so_far.pause)) {
        if (!show_status(slash != NULL ? slash + 1 : arguments[0], &so_far, error))
            return STATUS_FAILED;
        if (!flags.watch || fflush(stdout) != 0)
            break;
    }
    return STATUS_DONE;
}

static const GOptionEntry own_options[] = {
    {"watch", 'w', 0, G_OPTION_ARG_NONE, &flags.watch, "Look again every few seconds"},
    {"output", 'o', 0, G_OPTION_ARG_STRING, &output, "text or json", "FORMAT"},
    {"workload-kubeconfig", 0, 0, G_OPTION_ARG_FILENAME, &flags.workload_kubeconfig,
     "How to reach the Nodes, while no controller runs", "FILE"},
    {NULL},
};

const command status_command = {
    .name = "status",
    .arguments = "[NAME]",
    .summary = "Show the fleet as a tree, and why anything is not ready",
    .examples = "drover status\n"
                "drover status web --watch\n"
                "drover status -A --kubeconfig management.kubeconfig",
    .options = {own_options, store_options, listing_options},
    .run = run_status,
};
