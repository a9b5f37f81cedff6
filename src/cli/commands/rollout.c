/* drover rollout */
#include "api/core/bootstrap_state.h"
#include "api/core/machine_deployment.h"
#include "api/core/policy.h"
#include "api/core/revision_history.h"
#include "api/edits.h"
#include "api/names.h"
#include "api/references.h"
#include "app/by_name.h"
#include "app/converge.h"
#include "app/wait.h"
#include "base/patch.h"
#include "cli/changes.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/show/plan.h"
#include "cli/show/progress.h"
#include "cli/show/terminal.h"
#include "store/call.h"

static int to_revision;

typedef struct {
    arena *memory;
    connection *source;
    const api_kind *kind;
    const char *name;
    json_t *live;
    object_meta *edited; /* A copy of `live`, as its kind's record. */
    change *wanted;
} rollout_target;

static bool find_target(rollout_target *self, GError **error)
{
    const object_meta *found =
        find_by_name(self->memory, self->source, self->kind, self->name, error);
    if (found == NULL)
        return false;
    self->live = found->tree;
    self->edited =
        object_decode(self->memory, self->kind, arena_tree(self->memory, tree_copy(self->live)));
    return true;
}

static void add_patch(const rollout_target *self, json_t *live, object_meta *edited)
{
    json_t *patch = patch_between(live, object_encode(edited));
    change_add_patch(self->wanted, object_decode(self->memory, edited->kind, live),
                     patch != NULL ? patch : json_object());
}

static json_t *fetch(const rollout_target *self, provider_reference ref, GError **error)
{
    store_request request = {STORE_GET, ref.kind, self->edited->namespace, ref.name};
    return arena_tree(self->memory,
                      store_call(self->source->events, self->source->objects, &request, error));
}

/* An editable copy of a pool's provider object, whose tree as it is stored is put in `live`. */
static object_meta *fetch_provider(const rollout_target *self, json_t **live, GError **error)
{
    provider_reference ref = references_of(self->live).items[0];
    *live = fetch(self, ref, error);
    return *live != NULL
               ? object_decode(self->memory, ref.kind, arena_tree(self->memory, tree_copy(*live)))
               : NULL;
}

/* NULL for a deployment, and for a pool of a provider that is not drover's. */
static const pool_capabilities *capabilities_of(const rollout_target *self)
{
    return pool_capabilities_of(references_of(self->live).items[0].kind);
}

static bool check_has_revisions(const rollout_target *self, GError **error)
{
    const pool_capabilities *can = capabilities_of(self);
    return self->kind == &machine_deployment_kind || (can != NULL && !can->managed) ||
           fail(error, ERROR_INVALID,
                "MachinePool %s has no revisions, as drover does not replace its machines itself",
                self->name);
}

/* History */

typedef struct {
    revision_entry entry;
    int machines; /* Of a deployment's revision. */
} revision;

typedef struct {
    GArray *revisions; /* Oldest first. */
    json_t *provider_live;
    object_meta *provider; /* NULL for a deployment. */
} history;

static int compare_revisions(const void *a, const void *b)
{
    int first = ((const revision *)a)->entry.number, second = ((const revision *)b)->entry.number;
    return (first > second) - (first < second);
}

/* A deployment's MachineSets count as revisions too, including those that are older than its
 * history annotation. */
static bool add_sets(const rollout_target *self, GArray *revisions, GError **error)
{
    json_t *all = store_list(self->source->events, self->source->objects, &machine_set_kind,
                             self->edited->namespace, error);
    tree_each(tree, arena_tree(self->memory, all)) {
        const machine_set *set = object_decode(self->memory, &machine_set_kind, tree);
        if (g_strcmp0(meta_controller(&set->meta).uid, self->edited->uid) != 0 ||
            set->meta.deleting)
            continue;
        revision found = {
            .entry = {.id = set->meta.name,
                      .number = (int)meta_int_annotation(&set->meta, ANNOTATION_REVISION, 0),
                      .created = set->meta.created,
                      .group_fields = revision_fields_of(self->memory, tree,
                                                         (const char *[]){"spec.template", NULL})},
            .machines = set->status.replicas,
        };
        g_array_append_val(revisions, found);
    }
    return all != NULL;
}

static bool read_history(const rollout_target *self, history *found, GError **error)
{
    GArray *revisions = arena_own(self->memory, g_array_new(false, false, sizeof(revision)),
                                  (GDestroyNotify)g_array_unref);
    *found = (history){.revisions = revisions};
    if (!check_has_revisions(self, error))
        return false;
    if (self->kind == &machine_pool_kind)
        found->provider = fetch_provider(self, &found->provider_live, error);
    if (self->kind == &machine_pool_kind ? found->provider == NULL
                                         : !add_sets(self, revisions, error))
        return false;

    revision_history kept =
        revision_history_read(self->memory, found->provider ? found->provider : self->edited);
    for (size_t i = 0; i < kept.count; i++) {
        bool has_set = false;
        for (guint k = 0; k < revisions->len; k++)
            has_set |= g_array_index(revisions, revision, k).entry.number == kept.entries[i].number;
        if (!has_set)
            g_array_append_vals(revisions, &(revision){.entry = kept.entries[i]}, 1);
    }
    g_array_sort(revisions, compare_revisions);
    return true;
}

static json_t *with_fields(const rollout_target *self, const json_t *object, const json_t *fields)
{
    json_t *copy = arena_tree(self->memory, tree_copy(object));
    revision_fields_restore(fields, copy);
    json_object_del(tree_unshare(copy, "spec.template.metadata.labels"), LABEL_TEMPLATE_HASH);
    return copy;
}

/* From revision `a`, or with NULL from the objects as they are, to `b`. */
static GPtrArray *edits_to(const rollout_target *self, const history *all, const revision_entry *a,
                           const revision_entry *b)
{
    GPtrArray *edits =
        edits_between(self->memory, with_fields(self, self->live, a ? a->group_fields : NULL),
                      with_fields(self, self->live, b->group_fields));
    const json_t *provider = all->provider_live;
    if (provider != NULL)
        g_ptr_array_extend(edits,
                           edits_between(self->memory,
                                         with_fields(self, provider, a ? a->provider_fields : NULL),
                                         with_fields(self, provider, b->provider_fields)),
                           NULL, NULL);
    return edits;
}

static void add_revision(const rollout_target *self, grid *rows, const history *all, guint index)
{
    const revision *shown = &g_array_index(all->revisions, revision, index);
    const GPtrArray *edits =
        index > 0 ? edits_to(self, all, &shown[-1].entry, &shown->entry) : arena_list(self->memory);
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
    history all;
    if (!read_history(self, &all, error))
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

/* Changes */

static bool would_replace(const rollout_target *self, const history *all,
                          const revision_entry *entry)
{
    array_each(field_edit, edit, edits_to(self, all, NULL, entry)) {
        if (all->provider != NULL || edit_may_replace(self->kind, edit->path))
            return true;
    }
    return false;
}

static const revision_entry *revision_to_restore(const rollout_target *self, const history *all,
                                                 GError **error)
{
    for (guint i = all->revisions->len; i-- > 0;) {
        const revision_entry *entry = &g_array_index(all->revisions, revision, i).entry;
        /* Restoring a pool's fields does not take back what a look-up has found since. */
        bool is_newest = i + 1 == all->revisions->len;
        if (all->provider != NULL && !is_newest &&
            (to_revision == 0 || entry->number == to_revision) && !would_replace(self, all, entry))
            return fail_null(
                error, ERROR_CONFLICT,
                "revision %d differs only in what undo cannot restore, such as the image that a "
                "look-up found; name that in the manifest",
                entry->number);
        if (to_revision != 0 ? entry->number == to_revision : would_replace(self, all, entry))
            return entry;
    }
    if (to_revision != 0)
        return fail_null(error, ERROR_NOT_FOUND,
                         "revision %d is not kept; 'drover rollout history' lists those that are",
                         to_revision);
    return fail_null(error, ERROR_NOT_FOUND, "%s has no earlier revision to go back to",
                     self->name);
}

/* drover keeps a pool's earlier bootstrap configs on the config itself. */
static bool restore_bootstrap(rollout_target *self, provider_reference ref,
                              const revision_entry *entry, GError **error)
{
    if (ref.kind == NULL)
        return true;
    json_t *live = fetch(self, ref, NULL);
    bootstrap_state state = bootstrap_state_read(self->memory, &(object_meta){.tree = live});
    for (size_t i = 0; i < state.count; i++) {
        const bootstrap_revision *kept = &state.revisions[i];
        if (kept->spec == NULL ||
            g_strcmp0(kept->secret_name, revision_data_secret_name(entry)) != 0)
            continue;
        json_t *restored = arena_tree(self->memory, tree_copy(live));
        tree_set(restored, "spec", json_incref(kept->spec));
        add_patch(self, live, object_decode(self->memory, ref.kind, restored));
        return true;
    }
    return state.count == 0 ||
           fail(error, ERROR_NOT_FOUND,
                "%s %s no longer has its spec of revision %d; apply that from your files",
                ref.kind->name, ref.name, entry->number);
}

static bool undo(rollout_target *self, GError **error)
{
    history all;
    const revision_entry *entry =
        read_history(self, &all, error) ? revision_to_restore(self, &all, error) : NULL;
    if (entry == NULL)
        return false;
    json_t *restored = with_fields(self, self->live, entry->group_fields);
    provider_references found = references_of(restored);
    for (size_t i = 0; i < G_N_ELEMENTS(found.items); i++) {
        if (found.items[i].kind != NULL && fetch(self, found.items[i], error) == NULL) {
            g_prefix_error(error, "revision %d needs an object that must be applied again first: ",
                           entry->number);
            return false;
        }
    }
    if (all.provider != NULL && !restore_bootstrap(self, found.items[1], entry, error))
        return false;
    /* A restart later than the revision would make its remaining machines outdated. */
    if (instant_parse(tree_string(restored, "spec.rollout.after")) > entry->created)
        tree_set(restored, "spec.rollout.after", NULL);
    meta_set_annotation(&(object_meta){.tree = restored}, ANNOTATION_RESTARTED_AT, NULL);
    if (all.provider != NULL)
        add_patch(self, all.provider_live,
                  object_decode(self->memory, all.provider->kind,
                                with_fields(self, all.provider_live, entry->provider_fields)));
    add_patch(self, self->live, object_decode(self->memory, self->kind, restored));

    say_line(stderr, TONE_PLAIN, "Going back to revision %d (%s).", entry->number, entry->id);
    if (self->wanted->remarks->len > 0) {
        g_ptr_array_set_size(self->wanted->remarks, 0);
        change_remark(self->wanted, "Your files still have the newer template: the next apply of "
                                    "them rolls forward again.");
    }
    return true;
}

static bool restart(rollout_target *self, GError **error)
{
    instant now = state_now(self->source->file);
    const pool_capabilities *can = capabilities_of(self);
    if ((can == NULL || !can->restarts) && !check_has_revisions(self, error))
        return false;
    if (tree_bool(self->live, "spec.paused") ||
        g_strcmp0(meta_annotation(self->edited, ANNOTATION_ROLLOUT_PAUSED), "true") == 0)
        return fail(error, ERROR_CONFLICT, "%s is paused; resume it first", self->name);
    if (self->kind == &machine_deployment_kind)
        ((machine_deployment *)self->edited)->rollout_after = now;
    else
        meta_set_annotation(self->edited, ANNOTATION_RESTARTED_AT, instant_format(now).text);
    add_patch(self, self->live, self->edited);
    return true;
}

/* Another provider's pool has only Cluster API's own pause, which also stops its scaling. */
static bool set_paused(rollout_target *self, bool paused, GError **error)
{
    const char *value = paused ? "true" : NULL;
    bool is_own_pool = capabilities_of(self) != NULL;
    if (self->kind == &machine_deployment_kind) {
        ((machine_deployment *)self->edited)->paused = paused;
    } else if (!is_own_pool || !paused) {
        json_t *live = NULL;
        object_meta *provider = fetch_provider(self, &live, error);
        if (provider == NULL)
            return false;
        meta_set_annotation(provider, ANNOTATION_PAUSED, value);
        meta_set_annotation(self->edited, ANNOTATION_PAUSED, value);
        add_patch(self, live, provider);
    }
    if (is_own_pool)
        meta_set_annotation(self->edited, ANNOTATION_ROLLOUT_PAUSED, value);
    add_patch(self, self->live, self->edited);
    return true;
}

static bool pause_rollout(rollout_target *self, GError **error)
{
    self->wanted->only_holds = true;
    return set_paused(self, true, error);
}

static bool resume_rollout(rollout_target *self, GError **error)
{
    self->wanted->shares_limit = true;
    return set_paused(self, false, error);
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
    if (now.source == NULL || !find_target(&now, error) ||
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
    {pause_rollout},
    {resume_rollout},
    {restart},
};

/* `words` are an action, a kind and a name, all of them checked. */
static bool build(change *wanted, connection *source, char **words, GError **error)
{
    const struct action *chosen = &actions[choice_of("", words[0], action_names, NULL)];
    rollout_target self = {wanted->memory, source, kind_by_alias(words[1]), words[2],
                           .wanted = wanted};
    if (chosen->only_reads)
        connection_announce(source, &console);
    return find_target(&self, error) && chosen->run(&self, error);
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
