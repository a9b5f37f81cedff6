/* drover rollout */
#include "api/core/kinds.h"
#include "api/edits.h"
#include "app/converge.h"
#include "app/rollout_actions.h"
#include "app/wait.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/show/plan.h"
#include "cli/show/progress.h"
#include "cli/show/terminal.h"

static int to_revision;

/* History */

static void add_revision(const rollout_target *self, grid *rows, const group_revisions *all,
                         guint index)
{
    const revision *shown = &g_array_index(all->revisions, revision, index);
    const GPtrArray *edits = index > 0
                                 ? edits_to_revision(self, all, &shown[-1].entry, &shown->entry)
                                 : arena_list(self->memory);
    bool is_pool = all->provider != NULL;
    grid_add(rows, TONE_STRONG, "%d", shown->entry.number);
    grid_add(rows, TONE_PLAIN, "%s", shown->entry.id);
    if (!is_pool)
        grid_add(rows, TONE_PLAIN, "%d", shown->machines);
    grid_add(rows, TONE_PLAIN, "%s",
             age_format(state_now(self->source->file) - shown->entry.created).text);
    if (edits->len == 0) {
        const char *cause = is_pool ? "(a new image, or new zones)" : "(a restart)";
        grid_add(rows, TONE_FAINT, "%s", index > 0 ? cause : "(the oldest that is kept)");
        grid_end_row(rows);
    }
    for (size_t i = 0; i < edits->len; i++) {
        for (int column = is_pool; i > 0 && column < 4; column++)
            grid_add(rows, TONE_PLAIN, "%s", "");
        grid_add(rows, TONE_PLAIN, "%s", edit_format(self->memory, edits->pdata[i]));
        grid_end_row(rows);
    }
}

static bool show_history(rollout_target *self, GError **error)
{
    group_revisions all;
    if (!read_revisions(self, &all, error))
        return false;
    g_autoptr(grid) rows = grid_new();
    grid_add_heading(rows,
                     all.provider != NULL
                         ? (const char *[]){"REVISION", "ID", "AGE", "CHANGES", NULL}
                         : (const char *[]){"REVISION", "SET", "MACHINES", "AGE", "CHANGES", NULL});
    for (guint i = 0; i < all.revisions->len; i++)
        add_revision(self, rows, &all, i);
    grid_print(rows, stdout);
    return true;
}

static bool undo(rollout_target *self, GError **error)
{
    const revision_entry *entry = rollout_undo(self, to_revision, error);
    if (entry != NULL)
        say_line(stderr, TONE_PLAIN, "Going back to revision %d (%s).", entry->number, entry->id);
    return entry != NULL;
}

/* Status */

/* A state file is a snapshot, so it is opened anew for each look. */
static bool look_again(const rollout_target *first, progress *shown, bool *is_busy, GError **error)
{
    bool is_driven = connection_is_driven(first->source);
    g_autoptr(arena) memory = arena_new();
    g_autoptr(connection) fresh =
        first->source->file != NULL ? connection_open(flags_store(), false, error) : NULL;
    rollout_target now = {memory, first->source->file != NULL ? fresh : first->source, first->kind,
                          first->name};
    if (now.source == NULL || !rollout_target_find(&now, error) ||
        !check_group(shown, now.live, is_busy, error))
        return false;
    return !*is_busy || is_driven ||
           fail(error, ERROR_FAILED,
                "the rollout is unfinished, and no apply is running; 'drover apply' carries on");
}

static bool await_rollout(rollout_target *self, GError **error)
{
    if (!connection_find_installation(self->source, error))
        return false;
    g_autoptr(progress) shown = progress_new();
    GTimeSpan began = g_get_monotonic_time();
    bool is_sound = true;
    catch_interruptions(flags.timeout);
    for (bool is_busy = true; is_sound && is_busy;) {
        is_busy = false;
        is_sound = look_again(self, shown, &is_busy, error) && !is_wait_interrupted(shown, error);
        progress_show(shown, g_get_monotonic_time() - began, false);
        g_usleep(is_sound && is_busy ? MILLISECONDS(500) : 0);
    }
    progress_show(shown, g_get_monotonic_time() - began, true);
    if (is_sound)
        say_line(stdout, TONE_GOOD, "%s %s has nothing left to wait for.", self->kind->name,
                 self->name);
    return is_sound;
}

static const char *const action_names[] = {"status", "history", "undo", "pause",
                                           "resume", "restart", NULL};
static const struct action {
    bool (*run)(rollout_target *self, GError **error);
    bool only_reads;
} actions[] = {
    {await_rollout, .only_reads = true},
    {show_history, .only_reads = true},
    {undo},
    {rollout_pause},
    {rollout_resume},
    {rollout_restart},
};

/* `words` are an action, a kind and a name, all of them checked. */
static bool build(change *wanted, connection *source, char **words, GError **error)
{
    const struct action *chosen = &actions[choice_of("", words[0], action_names, NULL)];
    rollout_target self = {wanted->memory, source, kind_by_alias(words[1]), words[2],
                           .wanted = wanted};
    if (chosen->only_reads)
        connection_announce(source, &console);
    return rollout_target_find(&self, error) && chosen->run(&self, error);
}

static exit_status run_rollout(char **arguments, GError **error)
{
    guint count = g_strv_length(arguments);
    g_autofree char *target = count >= 2 ? g_strjoinv("/", arguments + 1) : g_strdup("");
    g_auto(GStrv) parts = g_strsplit(target, "/", -1);
    if (g_strv_length(parts) != 2)
        return usage_error(error,
                           "name an action and a KIND/NAME, as in 'drover rollout status md/web'");
    int index = choice_of("the action", arguments[0], action_names, error);
    if (index < 0)
        return STATUS_USAGE;
    if (to_revision != 0 && actions[index].run != undo)
        return usage_error(error, "--to-revision is for undo, not for %s", arguments[0]);
    const api_kind *kind = kind_by_alias(parts[0]);
    if (kind != &machine_deployment_kind && kind != &machine_pool_kind)
        return usage_error(error, "'%s' is neither a MachineDeployment (md) nor a MachinePool (mp)",
                           parts[0]);
    return apply_by_name(build, (char *[]){arguments[0], parts[0], parts[1], NULL}, error);
}

static const GOptionEntry rollout_options[] = {
    {"to-revision", 0, 0, G_OPTION_ARG_INT, &to_revision,
     "For undo; by default the last that differs", "N"},
    {NULL},
};

const command rollout_command = {
    .name = "rollout",
    .arguments = "status|history|undo|pause|resume|restart KIND/NAME",
    .summary = "Follow, undo, pause or restart a rollout",
    .examples = "drover rollout status md/web --timeout 20m\n"
                "drover rollout history mp/batch\n"
                "drover rollout undo md/web --to-revision 3\n"
                "drover rollout restart md/web --kubeconfig management.kubeconfig --yes",
    .options = {rollout_options, secret_options, input_options, store_options, cloud_options,
                changing_options, preflight_options},
    .run = run_rollout,
};
