/* drover rollout */
#include "api/core/machine_deployment.h"
#include "api/edits.h"
#include "api/names.h"
#include "api/references.h"
#include "base/patch.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/run/drive.h"
#include "cli/run/follow.h"
#include "cli/show/group.h"
#include "cli/show/plan.h"
#include "cli/show/progress.h"
#include "cli/show/terminal.h"
#include "store/call.h"
#include "store/embedded/lock.h"

static int to_revision;
static char **secret_paths;

typedef struct {
    arena *memory;
    connection *source;
    const api_kind *kind;
    const char *name;
    json_t *live;
    object_meta *edited; /* A copy of `live`, as its kind's record. */
    change *wanted;
} subject;

static void collect(void *matches, json_t *object)
{
    json_array_append(matches, object);
}

static bool find_subject(subject *self, GError **error)
{
    json_t *matches = arena_tree(self->memory, json_array());
    if (!connection_each(self->source, self->kind, self->name, collect, matches, error))
        return false;
    if (json_array_size(matches) == 0)
        return fail(error, ERROR_NOT_FOUND, "there is no %s named '%s'", self->kind->name,
                    self->name);
    if (json_array_size(matches) > 1)
        return fail(error, ERROR_INVALID,
                    "several namespaces have a %s named '%s'; choose one with -n", self->kind->name,
                    self->name);
    self->live = json_array_get(matches, 0);
    self->edited =
        object_decode(self->memory, self->kind, arena_tree(self->memory, tree_copy(self->live)));
    return true;
}

static void add_patch(const subject *self, const json_t *live, object_meta *edited)
{
    json_t *patch = patch_between(live, object_encode(edited));
    change_add(self->wanted,
               (step){STEP_PATCH, edited->kind, edited->namespace, edited->name,
                      arena_tree(self->memory, patch != NULL ? patch : json_object())});
}

static json_t *fetch(const subject *self, provider_reference ref, GError **error)
{
    store_request request = {STORE_GET, ref.kind, self->edited->namespace, ref.name};
    return arena_tree(self->memory,
                      store_call(self->source->events, self->source->objects, &request, error));
}

/* History */

static int revision_of(const machine_set *set)
{
    return (int)meta_int_annotation(&set->meta, ANNOTATION_REVISION, 0);
}

static int compare_revisions(const void *a, const void *b)
{
    int first = revision_of(*(const machine_set *const *)a),
        second = revision_of(*(const machine_set *const *)b);
    return (first > second) - (first < second);
}

/* Oldest first. */
static GPtrArray *sets_of(const subject *self, GError **error)
{
    json_t *all = store_list(self->source->events, self->source->objects, &machine_set_kind,
                             self->edited->namespace, error);
    if (all == NULL)
        return NULL;
    GPtrArray *sets = g_ptr_array_new();
    tree_each(tree, arena_tree(self->memory, all)) {
        machine_set *set = object_decode(self->memory, &machine_set_kind, tree);
        if (g_strcmp0(meta_controller(&set->meta).uid, self->edited->uid) == 0 &&
            !set->meta.deleting)
            g_ptr_array_add(sets, set);
    }
    g_ptr_array_sort(sets, compare_revisions);
    return sets;
}

static void add_revision(const subject *self, grid *rows, const machine_set *set,
                         const machine_set *previous)
{
    const GPtrArray *edits =
        previous ? template_edits_between(self->memory, previous->meta.tree, set->meta.tree)
                 : arena_list(self->memory);
    grid_add(rows, TONE_STRONG, "%d", revision_of(set));
    grid_add(rows, TONE_PLAIN, "%s", set->meta.name);
    grid_add(rows, TONE_PLAIN, "%d", set->status.replicas);
    grid_add(rows, TONE_PLAIN, "%s",
             age_format(state_now(self->source->file) - set->meta.created).text);
    if (edits->len == 0) {
        grid_add(rows, TONE_FAINT, "%s",
                 previous != NULL ? "(a restart)" : "(the oldest that is kept)");
        grid_end_row(rows);
    }
    for (size_t i = 0; i < edits->len; i++) {
        for (int column = 0; i > 0 && column < 4; column++)
            grid_add(rows, TONE_PLAIN, "%s", "");
        grid_add(rows, TONE_PLAIN, "%s", edit_format(self->memory, edits->pdata[i]));
        grid_end_row(rows);
    }
}

static bool show_history(subject *self, GError **error)
{
    g_autoptr(GPtrArray) sets = sets_of(self, error);
    if (sets == NULL)
        return false;
    g_autoptr(grid) rows = grid_new();
    grid_add_heading(rows, (const char *[]){"REVISION", "SET", "MACHINES", "AGE", "CHANGES", NULL});
    for (guint i = 0; i < sets->len; i++)
        add_revision(self, rows, sets->pdata[i], i > 0 ? sets->pdata[i - 1] : NULL);
    grid_print(rows, stdout);
    return true;
}

/* Changes */

static const machine_set *revision_to_restore(const machine_deployment *deployment,
                                              const GPtrArray *sets, GError **error)
{
    for (guint i = sets->len; i-- > 0;) {
        const machine_set *set = sets->pdata[i];
        bool differs = machine_spec_difference(&set->spec.template.spec,
                                               &deployment->spec.template.spec) != NULL;
        if (to_revision != 0 ? revision_of(set) == to_revision : differs)
            return set;
    }
    if (to_revision != 0)
        fail(error, ERROR_NOT_FOUND,
             "revision %d is not kept; 'drover rollout history' lists those that are", to_revision);
    else
        fail(error, ERROR_NOT_FOUND,
             "%s has no earlier template to go back to.\nTo keep some from now on, annotate it "
             "with " ANNOTATION_HISTORY_LIMIT
             ": \"3\" (before v1beta2: spec.revisionHistoryLimit).",
             deployment->meta.name);
    return NULL;
}

static bool undo(subject *self, GError **error)
{
    machine_deployment *deployment = (machine_deployment *)self->edited;
    g_autoptr(GPtrArray) sets = sets_of(self, error);
    const machine_set *set = sets != NULL ? revision_to_restore(deployment, sets, error) : NULL;
    if (set == NULL)
        return false;
    provider_references found = references_of(set->meta.tree);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        if (found.items[i].kind != NULL && fetch(self, found.items[i], error) == NULL) {
            g_prefix_error(error, "revision %d needs a template that must be applied again first: ",
                           revision_of(set));
            return false;
        }
    }
    deployment->spec.template = set->spec.template;
    deployment->spec.template.labels =
        arena_tree(self->memory, tree_copy(set->spec.template.labels));
    json_object_del(deployment->spec.template.labels, LABEL_TEMPLATE_HASH);
    if (deployment->rollout_after > set->meta.created)
        deployment->rollout_after = 0; /* It would rule the old set out. */
    add_patch(self, self->live, self->edited);

    say_line(stderr, TONE_PLAIN, "Going back to revision %d (%s).", revision_of(set),
             set->meta.name);
    if (self->source->file != NULL)
        say_line(stderr, TONE_BUSY,
                 "Your files still have the newer template: the next apply of them rolls forward "
                 "again.");
    return true;
}

static bool restart(subject *self, GError **error)
{
    machine_deployment *deployment = (machine_deployment *)self->edited;
    if (deployment->paused)
        return fail(error, ERROR_CONFLICT, "%s is paused; resume it first", self->name);
    deployment->rollout_after = state_now(self->source->file);
    add_patch(self, self->live, self->edited);
    return true;
}

/* A pool has no pause of its own: the annotation stops its provider, scaling included. */
static bool set_paused(subject *self, bool paused, GError **error)
{
    if (self->kind == &machine_deployment_kind) {
        ((machine_deployment *)self->edited)->paused = paused;
        add_patch(self, self->live, self->edited);
        return true;
    }
    provider_reference infrastructure = references_of(self->live).items[0];
    json_t *live = fetch(self, infrastructure, error);
    if (live == NULL)
        return false;
    object_meta *edited =
        object_decode(self->memory, infrastructure.kind, arena_tree(self->memory, tree_copy(live)));
    meta_set_annotation(edited, ANNOTATION_PAUSED, paused ? "true" : NULL);
    meta_set_annotation(self->edited, ANNOTATION_PAUSED, paused ? "true" : NULL);
    add_patch(self, live, edited);
    add_patch(self, self->live, self->edited);
    return true;
}

static bool pause_rollout(subject *self, GError **error)
{
    self->wanted->only_holds = true;
    return set_paused(self, true, error);
}

static bool resume_rollout(subject *self, GError **error)
{
    return set_paused(self, false, error);
}

/* Status */

/* A state file is a snapshot, so it is opened anew for each look. */
static bool look_again(const subject *first, progress *shown, bool *is_busy, GError **error)
{
    bool is_driven = first->source->file == NULL || lock_is_held(given_state_path());
    g_autoptr(arena) memory = arena_new();
    g_autoptr(connection) fresh =
        first->source->file != NULL ? connection_open(given_store(), false, error) : NULL;
    subject now = {memory, first->source->file != NULL ? fresh : first->source, first->kind,
                   first->name};
    if (now.source == NULL || !find_subject(&now, error) ||
        !follow_group(shown, now.live, is_busy, error))
        return false;
    return !*is_busy || is_driven ||
           fail(error, ERROR_FAILED,
                "the rollout is unfinished, and no apply is running; 'drover apply' carries on");
}

static bool await_rollout(subject *self, GError **error)
{
    g_autoptr(progress) shown = progress_new();
    GTimeSpan began = g_get_monotonic_time();
    bool is_sound = true;
    catch_interruptions(given.timeout);
    for (bool is_busy = true; is_sound && is_busy;) {
        is_busy = false;
        is_sound = look_again(self, shown, &is_busy, error) && !is_interrupted(error);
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
    bool (*run)(subject *self, GError **error);
    bool serves_pools, only_reads;
} actions[] = {
    {await_rollout, .serves_pools = true, .only_reads = true},
    {show_history, .only_reads = true},
    {undo},
    {pause_rollout, .serves_pools = true},
    {resume_rollout, .serves_pools = true},
    {restart},
};

/* The files lend their Secrets' values, and nothing of theirs is applied. */
static bool borrow_secrets(change *wanted, const char *namespace, GError **error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (char **path = secret_paths; path != NULL && *path != NULL; path++)
        g_ptr_array_add(paths, *path);
    if (paths->len == 0)
        return true;
    wanted->lender =
        arena_own(wanted->memory, change_from_files(paths, STEP_APPLY, namespace, error),
                  (GDestroyNotify)change_free);
    return wanted->lender != NULL;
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
    if (index < 0 || !given_options_agree(error))
        return STATUS_USAGE;
    if (to_revision != 0 && actions[index].run != undo)
        return usage_error(error, "--to-revision is for undo, not for %s", arguments[0]);
    const api_kind *kind = kind_by_alias(parts[0]);
    if (kind == &machine_pool_kind && !actions[index].serves_pools)
        return usage_error(error,
                           "a MachinePool has no revisions, so '%s' is for MachineDeployments.\nTo "
                           "take a pool back, apply its earlier manifests.",
                           arguments[0]);
    if (kind != &machine_deployment_kind && kind != &machine_pool_kind)
        return usage_error(error, "'%s' is neither a MachineDeployment (md) nor a MachinePool (mp)",
                           parts[0]);

    g_autoptr(change) wanted = change_new();
    g_autoptr(connection) source = connection_open(given_store(), false, error);
    subject self = {wanted->memory, source, kind, parts[1], .wanted = wanted};
    if (source != NULL && actions[index].only_reads)
        connection_announce(source, &console);
    if (source == NULL || !find_subject(&self, error) || !actions[index].run(&self, error) ||
        !borrow_secrets(wanted, self.edited->namespace, error))
        return STATUS_FAILED;
    g_clear_pointer(&source, connection_close);
    return wanted->steps->len > 0 ? carry_out(wanted, error) : STATUS_DONE;
}

static const GOptionEntry rollout_options[] = {
    {"to-revision", 0, 0, G_OPTION_ARG_INT, &to_revision,
     "For undo; by default the last other template", "N"},
    {"filename", 'f', 0, G_OPTION_ARG_FILENAME_ARRAY, &secret_paths,
     "Where Secrets are, if their files have moved", "PATH"},
    {NULL},
};

const command rollout_command = {
    .name = "rollout",
    .arguments = "status|history|undo|pause|resume|restart KIND/NAME",
    .summary = "Follow, undo, pause or restart a rollout",
    .examples = "drover rollout status md/web --timeout 20m\n"
                "drover rollout history md/web\n"
                "drover rollout undo md/web --to-revision 3\n"
                "drover rollout restart md/web --kubeconfig management.kubeconfig --yes",
    .options = {rollout_options, input_options, store_options, cloud_options, changing_options},
    .run = run_rollout,
};
