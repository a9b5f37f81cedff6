#include "app/apply.h"

#include "api/provider_table.h"
#include "app/converge.h"
#include "app/precheck.h"
#include "app/secret_files.h"
#include "app/wait.h"
#include "store/call.h"

typedef struct {
    change *wanted;
    apply_options options;
    const reporter *output;
    const char *path; /* Of the state file, */
    bool exists;      /* if it exists. */
    const char *cloud;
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
    return g_str_equal(self->cloud, "simulated");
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
                             .secrets = secret_files(self->wanted),
                             .workload_kubeconfig = self->options.workload_kubeconfig,
                             .tolerates_outage = change_is(self->wanted, STEP_DELETE)};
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

static change_plan *predict_embedded(const target *self, GError **error)
{
    change *wanted = self->wanted;
    g_autoptr(session) copy = open_copy(self, error);
    if (copy == NULL || !precheck_in_use(wanted, copy->events, copy->objects, error))
        return NULL;
    g_autoptr(change_plan) plan = plan_from_state(copy, wanted, true, error);
    return plan != NULL && has_clusters(wanted, copy->objects, error) ? g_steal_pointer(&plan)
                                                                      : NULL;
}

/* To read only. NULL if the change is refused at once. */
static connection *open_checked(const target *self, GError **error)
{
    g_autoptr(connection) server = connection_open(self->options.store, false, error);
    if (server == NULL)
        return NULL;
    connection_announce(server, self->output);
    bool passes = precheck_verified(self->wanted, server->events, server->objects, error) &&
                  precheck_in_use(self->wanted, server->events, server->objects, error);
    return passes ? g_steal_pointer(&server) : NULL;
}

static change_plan *predict_on_server(const target *self, GError **error)
{
    g_autoptr(connection) server = open_checked(self, error);
    return server != NULL ? plan_from_server(server->events, server->objects, self->wanted, error)
                          : NULL;
}

change_plan *change_predict(change *wanted, const apply_options *options, GError **error)
{
    target self = target_of(wanted, options);
    if (options->store.kubeconfig != NULL)
        return predict_on_server(&self, error);
    g_autoptr(state_file) file = NULL;
    if (!open_if_present(&self, STATE_READ, &file, error) || !settle_cloud(&self, file, error))
        return NULL;
    secret_files_note(wanted);
    return predict_embedded(&self, error);
}

/* Takes over `plan`, which may be NULL after a failure. */
static bool approve(const target *self, change_plan *plan, GError **error)
{
    g_autoptr(change_plan) shown = plan;
    return shown != NULL && !is_interrupted(error) &&
           (self->options.approve == NULL || self->wanted->only_holds ||
            self->options.approve(shown, error));
}

static void report_warnings(const target *self, loop *events, store *objects)
{
    array_each(const step, each, self->wanted->steps) {
        const char *type = provider_kind_of(each->kind)->warning_condition;
        if (type == NULL || each->type != STEP_APPLY)
            continue;
        store_request request = {STORE_GET, each->kind, each->namespace, each->name};
        json_auto_t *live = store_call(events, objects, &request, NULL);
        condition applied = condition_get(&(object_meta){live}, CONDITIONS_OLD_FORM, type);
        if (applied.status == CONDITION_FALSE)
            self->output->notice(NOTICE_WARNING, "%s: %s: %s", each->title, applied.reason,
                                 applied.message);
    }
}

/* Ends the part of a command that changes nothing, which `has_passed` or has set `error`. */
static bool may_begin(bool has_passed, GError **error)
{
    if (has_passed && !is_interrupted(error))
        return true;
    g_autoptr(GError) interruption = NULL;
    if (is_interrupted(&interruption)) {
        g_clear_error(error);
        fail(error, ERROR_FAILED, "%s; nothing was changed", interruption->message);
    }
    return false;
}

static bool apply_on_server(const target *self, GError **error)
{
    change *wanted = self->wanted;
    if (self->options.watch)
        return fail(error, ERROR_INVALID,
                    "--watch is for the embedded store; on Kubernetes the manager keeps watch");
    if (!may_begin(approve(self, predict_on_server(self, error), error), error))
        return false;
    g_autoptr(connection) server = connection_open(self->options.store, true, error);
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (server == NULL || !change_make(wanted, stage, server->events, server->objects, error))
            return false;
        self->output->stage_made(wanted, stage);
        if (!wanted->only_holds && !wait_for_change(server, wanted, stage, self->output, error))
            return false;
    }
    report_warnings(self, server->events, server->objects);
    return true;
}

static bool is_cleared(const target *self, GError **error)
{
    return self->wanted->only_holds || approve(self, predict_embedded(self, error), error);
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

static void report_absentees(const target *self, store *objects)
{
    change *wanted = self->wanted;
    json_auto_t *titles = self->options.approve == NULL && change_is(wanted, STEP_APPLY)
                              ? change_absentees(wanted, objects)
                              : NULL;
    tree_each(title, titles)
        self->output->notice(NOTICE_DETAIL, "%s is not in the files, and stays",
                             json_string_value(title));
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
    self->output->notice(NOTICE_SUCCESS, "Done in %s%s: %d machine%s %s.",
                         duration_format(loop_uptime(run->events) - began).text,
                         run->sim != NULL ? " of simulated time" : "", ready, ready == 1 ? "" : "s",
                         change_is(self->wanted, STEP_DELETE) ? "left" : "ready");
}

static bool keep_watch(const target *self, session *run, GError **error)
{
    g_autoptr(GError) ending = NULL;
    self->output->notice(NOTICE_CONTEXT, "Keeping the fleet healthy until interrupted.");
    if (run->sim != NULL)
        virtual_loop_pace(run->events, 1);
    run_until_converged(run, (converge_options){.output = self->output, .for_ever = true}, &ending);
    return error_is(ending, ERROR_CANCELLED) || fail(error, ERROR_FAILED, "%s", ending->message);
}

static bool run_engine(const target *self, session *run, GError **error)
{
    GTimeSpan began = loop_uptime(run->events);
    g_autoptr(GError) problem = NULL;
    if (resume_change(run, self->wanted, self->output, &problem)) {
        report_warnings(self, run->events, run->objects);
        report_done(self, run, began);
    } else if (error_is(problem, ERROR_CANCELLED)) {
        return fail(error, ERROR_FAILED, "%s; the same command carries on from here",
                    problem->message);
    } else if (self->options.watch) {
        self->output->notice(NOTICE_PROBLEM, "%s", g_strdelimit(problem->message, "\n", ' '));
    } else {
        return fail(error, ERROR_FAILED, "%s", problem->message);
    }
    return !self->options.watch || keep_watch(self, run, error);
}

static bool apply_embedded(target *self, GError **error)
{
    change *wanted = self->wanted;
    g_autoptr(state_file) locked = NULL;
    secret_files_note(wanted);
    if (!open_if_present(self, STATE_WRITE, &locked, error) || !settle_cloud(self, locked, error) ||
        !may_begin(is_cleared(self, error), error))
        return false;

    g_autoptr(session) run = open_for_good(self, g_steal_pointer(&locked), error);
    if (run == NULL || !change_make(wanted, 0, run->events, run->objects, error))
        return false;
    self->output->stage_made(wanted, 0);
    report_absentees(self, run->objects);
    return wanted->only_holds || (session_check(run, error) && run_engine(self, run, error));
}

bool change_apply(change *wanted, const apply_options *options, GError **error)
{
    target self = target_of(wanted, options);
    return options->store.kubeconfig != NULL ? apply_on_server(&self, error)
                                             : apply_embedded(&self, error);
}
