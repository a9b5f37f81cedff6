#include "app/apply.h"

#include "api/core/kinds.h"
#include "api/provider_table.h"
#include "app/converge.h"
#include "app/manager_limits.h"
#include "app/precheck.h"
#include "app/secret_files.h"
#include "app/selection.h"
#include "app/wait.h"
#include "engine/removal_limit.h"
#include "store/call.h"

typedef struct {
    change *wanted;
    apply_options options;
    const reporter *output;
    const char *path; /* Of the state file, */
    bool exists;      /* if it exists. */
    const char *cloud;
    json_t *allowances; /* By group title: how many machines the plan has shown ending. */
} target;

static target target_of(change *wanted, const apply_options *options)
{
    return (target){.wanted = wanted,
                    .options = *options,
                    .output = options->output,
                    .path = options->store.state_path};
}

static bool is_simulated(const target *self)
{
    return g_strcmp0(self->cloud, "simulated") == 0;
}

/* `file` may be NULL. */
static bool settle_cloud(target *self, const state_file *file, GError **error)
{
    const char *marked = file != NULL ? state_file_setting(file, SETTING_CLOUD) : NULL;
    const char *asked = self->options.cloud != NULL ? self->options.cloud : marked;
    self->exists = file != NULL;
    self->cloud = g_intern_string(asked != NULL ? asked : "real");
    if (marked != NULL && !g_str_equal(marked, self->cloud)) {
        return fail(error, ERROR_CONFLICT,
                    "state file %s belongs to the %s cloud; use another --state for the %s one",
                    self->path, marked, self->cloud);
    }
    if (is_simulated(self) && self->options.workload_kubeconfig != NULL)
        return fail(error, ERROR_INVALID,
                    "the machines of %s are simulated, and join no real cluster.\nLeave out "
                    "--workload-kubeconfig, or for real machines use another --state.",
                    self->path);
    self->wanted->store_name = arena_printf(
        self->wanted->memory, "state file %s (%s cloud)",
        file != NULL ? state_file_setting(file, SETTING_IDENTITY) : "that is new", self->cloud);
    g_autofree char *title = state_title(self->path, self->cloud);
    self->output->notice(NOTICE_CONTEXT, "Using %s%s", title,
                         self->exists ? "" : ", which does not exist yet");
    return true;
}

/* Only an apply can do without a state file. */
static bool open_if_present(const target *self, state_access access, state_file **file,
                            GError **error)
{
    g_autoptr(GError) problem = NULL;
    *file = state_file_open(self->path, access, &problem);
    if (*file != NULL ||
        (error_is(problem, ERROR_NOT_FOUND) && change_is(self->wanted, STEP_APPLY)))
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static state_file *copy_of(const target *self, GError **error)
{
    return self->exists ? state_file_open(self->path, STATE_COPY, error) : state_file_new();
}

static session_options options_for(const target *self)
{
    return (session_options){.simulated = is_simulated(self),
                             .watches = self->options.watch,
                             .secrets = secret_files(self->wanted),
                             .workload_kubeconfig = self->options.workload_kubeconfig,
                             .tolerates_outage =
                                 change_is(self->wanted, STEP_DELETE) && !self->wanted->orphans};
}

static session *open_copy(const target *self, GError **error)
{
    state_file *copy = copy_of(self, error);
    session_options options = options_for(self);
    options.only_reads = true;
    return copy != NULL ? session_open(copy, options, error) : NULL;
}

static bool has_clusters(const change *wanted, store *objects, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    array_each(const step, next, wanted->steps) {
        if (next->type != STEP_APPLY || !is_group_kind(next->kind))
            continue;
        const char *name = group_view_of(memory, next->body).cluster;
        if (arena_tree(memory, embedded_get(objects, &cluster_kind, next->namespace, name)) == NULL)
            return fail(error, ERROR_INVALID,
                        "%s:%d: %s belongs to Cluster %s, which is neither in the files nor in the "
                        "state file",
                        next->file, next->line, next->title, name);
    }
    return true;
}

/* Carries out --prune and --only. */
static bool select_groups(const target *self, loop *events, store *objects, GError **error)
{
    change *wanted = self->wanted;
    bool is_shared = self->options.store.kubeconfig != NULL;
    if (change_is(wanted, STEP_APPLY) && (is_shared || self->options.prune) &&
        !change_find_absent_groups(wanted, events, objects, is_shared, self->options.prune, error))
        return false;
    return self->options.only == NULL || change_select(wanted, self->options.only, error);
}

static change_plan *plan_on_state_file(const target *self, GError **error)
{
    change *wanted = self->wanted;
    secret_files_note(wanted);
    wanted->skips_preflight = self->options.skip_preflight;
    g_autoptr(session) copy = open_copy(self, error);
    if (copy == NULL || !select_groups(self, copy->events, copy->objects, error) ||
        !precheck_in_use(wanted, copy->events, copy->objects, error) ||
        !precheck_orphan(wanted, copy->events, copy->objects, error))
        return NULL;
    g_autoptr(change_plan) plan = plan_from_state(copy, wanted, !self->options.no_refresh, error);
    return plan != NULL && has_clusters(wanted, copy->objects, error) ? g_steal_pointer(&plan)
                                                                      : NULL;
}

static change_plan *plan_on_server(const target *self, GError **error)
{
    change *wanted = self->wanted;
    g_autoptr(connection) server = connection_open(self->options.store, false, error);
    if (server == NULL)
        return NULL;
    connection_announce(server, self->output);
    wanted->store_name = arena_copy(wanted->memory, server->title);
    change_find_foreign(wanted, server->events, server->objects);
    if (!select_groups(self, server->events, server->objects, error) ||
        !change_read_field_owners(wanted, server->events, server->objects, error) ||
        !precheck_verified(wanted, server->events, server->objects, error) ||
        !precheck_in_use(wanted, server->events, server->objects, error) ||
        !precheck_orphan(wanted, server->events, server->objects, error))
        return NULL;
    change_plan *plan = plan_from_server(server->events, server->objects, wanted, error);
    if (plan != NULL) /* Most objects on a server that the files lack are somebody else's. */
        plan->not_in_files = arena_tree(plan->memory, json_incref(wanted->absent_groups));
    return plan;
}

/* A state file must have been through settle_cloud. */
static change_plan *make_plan(const target *self, GError **error)
{
    g_autoptr(change_plan) plan = self->options.store.kubeconfig != NULL
                                      ? plan_on_server(self, error)
                                      : plan_on_state_file(self, error);
    if (plan == NULL)
        return NULL;
    array_each(const planned_group, group, plan->groups) {
        if (group->is_edited && !change_covers(self->wanted, group->key.title)) {
            fail(error, ERROR_CONFLICT,
                 "%s is made from an object that this would change; name it with --only too",
                 group->key.title);
            return NULL;
        }
    }
    return g_steal_pointer(&plan);
}

change_plan *change_predict(change *wanted, const apply_options *options, GError **error)
{
    target self = target_of(wanted, options);
    g_autoptr(state_file) file = NULL;
    if (options->store.kubeconfig == NULL &&
        (!open_if_present(&self, STATE_READ, &file, error) || !settle_cloud(&self, file, error)))
        return NULL;
    return make_plan(&self, error);
}

/* The part of a command that changes nothing. NULL if the change may not begin. */
static change_plan *approved_plan(const target *self, GError **error)
{
    g_autoptr(change_plan) plan = make_plan(self, error);
    bool is_approved =
        plan != NULL && !is_interrupted(NULL) && self->options.approve(self->wanted, plan, error);
    g_autoptr(GError) interruption = NULL;
    if (!is_interrupted(&interruption))
        return is_approved ? g_steal_pointer(&plan) : NULL;
    g_clear_error(error);
    fail(error, ERROR_FAILED, "%s; nothing was changed", interruption->message);
    return NULL;
}

static void report_warnings(const target *self, loop *events, store *objects)
{
    array_each(const step, each, self->wanted->steps) {
        const char *const *types = provider_kind_of(each->kind)->warning_conditions;
        if (types == NULL || each->type != STEP_APPLY)
            continue;
        store_request request = {STORE_GET, each->kind, each->namespace, each->name};
        json_auto_t *live = store_call(events, objects, &request, NULL);
        for (; *types != NULL; types++) {
            condition found = condition_get(&(object_meta){live}, CONDITIONS_OLD_FORM, *types);
            if (found.status == CONDITION_FALSE)
                self->output->notice(NOTICE_WARNING, "%s: %s: %s", each->title, found.reason,
                                     found.message);
        }
    }
}

static bool make_stage(const target *self, int stage, loop *events, store *objects, GError **error)
{
    if (!change_make(self->wanted, stage, events, objects, error))
        return false;
    self->output->stage_made(self->wanted, stage);
    return true;
}

/* After a failure the limits stay, and lapse by themselves. */
static bool apply_on_server(const target *self, GError **error)
{
    change *wanted = self->wanted;
    if (self->options.watch)
        return fail(error, ERROR_INVALID,
                    "--watch is for the embedded store; on Kubernetes the manager keeps watch");
    g_autoptr(connection) server = connection_open(self->options.store, true, error);
    if (server == NULL)
        return false;
    if (wanted->only_holds) {
        connection_announce(server, self->output);
        return make_stage(self, 0, server->events, server->objects, error);
    }
    g_autoptr(change_plan) plan = approved_plan(self, error);
    if (plan == NULL)
        return false;
    change_restore_foreign(wanted);
    GPtrArray *groups = manager_limits_of(wanted, plan);
    if (!manager_limits_place(server, groups, false, error) ||
        !make_stage(self, 0, server->events, server->objects, error) ||
        !manager_limits_place(server, groups, true, error) ||
        !wait_for_change(server, wanted, groups, self->output, error))
        return false;
    if (change_has_later_stage(wanted) &&
        (!make_stage(self, 1, server->events, server->objects, error) ||
         !wait_for_change(server, wanted, groups, self->output, error)))
        return false;
    manager_limits_lift(server, groups);
    report_warnings(self, server->events, server->objects);
    return true;
}

static session *open_for_good(const target *self, state_file *locked, GError **error)
{
    g_autoptr(state_file) file = locked ? locked : state_file_open(self->path, STATE_CREATE, error);
    if (file == NULL)
        return NULL;
    if (!self->exists && state_file_setting(file, SETTING_CLOUD) != NULL) {
        fail(error, ERROR_CONFLICT, "another apply has made %s meanwhile; nothing was changed",
             self->path);
        return NULL;
    }
    if (!state_file_set(file, SETTING_CLOUD, self->cloud, error))
        return NULL;
    return session_open(g_steal_pointer(&file), options_for(self), error);
}

static void report_done(const target *self, const session *run, GTimeSpan began)
{
    g_autoptr(GString) held = g_string_new(NULL);
    describe_unsettled(run->running, ALL_UNSETTLED, held);
    g_auto(GStrv) lines = g_strsplit(held->str, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (**line != '\0')
            self->output->notice(NOTICE_WARNING, "%s", *line);
    }
    int ready = progress_ready_machines(run->groups);
    const char *left = self->wanted->orphans ? "still managed" : "left";
    self->output->notice(NOTICE_SUCCESS, "Done in %s%s: %d machine%s %s.",
                         duration_format(loop_uptime(run->events) - began).text,
                         run->sim != NULL ? " of simulated time" : "", ready, ready == 1 ? "" : "s",
                         change_is(self->wanted, STEP_DELETE) ? left : "ready");
}

static int allowance_of(const void *data, const char *group)
{
    return (int)json_integer_value(json_object_get(((const target *)data)->allowances, group));
}

/* A group that is to be pruned must not hold up the others, however broken it is. */
static bool is_frozen(const void *data, const char *group)
{
    const change *wanted = ((const target *)data)->wanted;
    return !change_covers(wanted, group) || change_is_yet_to_delete(wanted, group);
}

/* Under --watch a pool's token is short, and from now on nothing rotates it. */
static void report_short_tokens(const target *self, const session *run)
{
    g_autoptr(arena) memory = arena_new();
    tree_each(pool, arena_tree(memory, embedded_list(run->objects, &machine_pool_kind, NULL))) {
        instant expires = pool_token_expiry(memory, run->objects, pool);
        if (expires != 0)
            self->output->notice(NOTICE_WARNING,
                                 "MachinePool %s: its join token ends %s; an apply without --watch "
                                 "makes it last 30 days",
                                 tree_string(pool, "metadata.name"), instant_format(expires).text);
    }
}

static bool keep_watch(const target *self, session *run, GError **error)
{
    g_autoptr(GError) ending = NULL;
    self->output->notice(NOTICE_CONTEXT, "Keeping the fleet healthy until interrupted.");
    engine_limit_removals(
        run->running,
        (removal_limits){.is_frozen = self->options.only ? is_frozen : NULL, .data = self});
    if (run->sim != NULL)
        virtual_loop_pace(run->events, 1);
    run_until_converged(run, (converge_options){.output = self->output, .for_ever = true}, &ending);
    report_short_tokens(self, run);
    return error_is(ending, ERROR_CANCELLED) || fail(error, ERROR_FAILED, "%s", ending->message);
}

static bool run_engine(const target *self, session *run, GError **error)
{
    GTimeSpan began = loop_uptime(run->events);
    g_autoptr(GError) problem = NULL;
    session_start(run);
    engine_limit_removals(
        run->running,
        (removal_limits){.allowance = allowance_of,
                         .is_frozen = self->options.only || self->options.prune ? is_frozen : NULL,
                         .data = self,
                         .allows_repairs = self->options.watch});
    if (resume_change(run, self->wanted, self->output, &problem)) {
        report_warnings(self, run->events, run->objects);
        report_done(self, run, began);
    } else if (error_is(problem, ERROR_CANCELLED)) {
        g_autoptr(GString) causes = g_string_new(NULL);
        describe_unsettled(run->running, ALL_UNSETTLED, causes);
        return fail(error, ERROR_FAILED, "%s; the same command carries on from here%s",
                    problem->message, causes->str);
    } else if (self->options.watch && !error_is(problem, ERROR_LIMIT)) {
        self->output->notice(NOTICE_PROBLEM, "%s", g_strdelimit(problem->message, "\n", ' '));
    } else {
        return fail(error, ERROR_FAILED, "%s", problem->message);
    }
    return !self->options.watch || keep_watch(self, run, error);
}

static bool note_allowances(target *self, GError **error)
{
    g_autoptr(change_plan) plan = approved_plan(self, error);
    self->allowances = arena_tree(self->wanted->memory, json_object());
    array_each(const planned_group, group, plan != NULL ? plan->groups : NULL)
        json_object_set_new(self->allowances, group->key.title,
                            json_integer(planned_group_removals(group)));
    return plan != NULL;
}

static bool apply_embedded(target *self, GError **error)
{
    change *wanted = self->wanted;
    g_autoptr(state_file) locked = NULL;
    if (!open_if_present(self, STATE_WRITE, &locked, error) || !settle_cloud(self, locked, error) ||
        (!wanted->only_holds && !note_allowances(self, error)))
        return false;
    g_autoptr(session) run = open_for_good(self, g_steal_pointer(&locked), error);
    if (run == NULL || !make_stage(self, 0, run->events, run->objects, error))
        return false;
    return wanted->only_holds || (session_check(run, error) && run_engine(self, run, error));
}

bool change_apply(change *wanted, const apply_options *options, GError **error)
{
    target self = target_of(wanted, options);
    return options->store.kubeconfig != NULL ? apply_on_server(&self, error)
                                             : apply_embedded(&self, error);
}
