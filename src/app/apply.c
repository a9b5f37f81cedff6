#include "app/apply.h"

#include "api/core/kinds.h"
#include "api/names.h"
#include "api/provider_table.h"
#include "app/converge.h"
#include "app/manager_limits.h"
#include "app/precheck.h"
#include "app/real_world.h"
#include "app/reload.h"
#include "app/secret_files.h"
#include "app/selection.h"
#include "app/wait.h"
#include "engine/removal_limit.h"
#include "store/call.h"
#include "store/embedded/lock.h"

#define TIME_TO_EXTEND_TOKENS SECONDS(2) /* Well within the grace of an interruption. */

typedef struct {
    change *wanted;
    apply_options options;
    const reporter *output;

    /* The store: a server, or else a state file. */
    connection *server;
    bool is_in_use; /* Another command may be running the controllers on it. */
    const char *path;
    state_file *file;   /* Until a session takes it over. */
    connection *writer; /* To the command that has the file, if this one has joined it. */
    bool exists;
    const char *cloud;

    change_plan *plan;  /* Once it is approved, */
    GPtrArray *groups;  /* with the limits that it gives a server's groups, */
    json_t *allowances; /* and by group title, how many machines it has yet to see ending. */
    bool is_made;       /* Its first stage. */

    /* After SIGHUP: the files that `wanted` is from, and those that are approved to follow them. */
    change *reloaded, *next;
    change_plan *next_plan;
} target;

static target target_of(change *wanted, const apply_options *options)
{
    return (target){.wanted = wanted,
                    .options = *options,
                    .output = options->output,
                    .path = options->store.state_path};
}

static void target_clear(target *self)
{
    plan_free(self->plan);
    state_file_close(self->file);
    connection_close(self->writer);
    connection_close(self->server);
    change_free(self->reloaded);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(target, target_clear)

static bool has_manager(const target *self)
{
    return self->server != NULL && !self->server->has_no_manager;
}

static bool is_simulated(const target *self)
{
    return g_strcmp0(self->cloud, "simulated") == 0;
}

/* Opening the store */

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

/* Files describe whole groups, so their commands take turns, and so do deletions. An edit such as
 * `scale` or `rollout undo` is urgent, and joins the run that is under way. */
static bool joins_other_command(const target *self)
{
    return change_is(self->wanted, STEP_PATCH) && !self->options.waits_for_turn;
}

/* Sets `file`, or else `writer`. The command that has the file answers only while it runs the
 * controllers, and so not before it has made its own change. */
static bool take_or_join_file(target *self, GError **error)
{
    enum {
        SILENT_TRIES = 10
    };
    g_clear_pointer(&self->writer, connection_close);
    for (int tries = 0; !is_interrupted(error); tries++) {
        g_autoptr(GError) refusal = NULL, silence = NULL;
        self->file = state_file_open(self->path, STATE_WRITE, &refusal);
        self->is_in_use = error_is(refusal, ERROR_CONFLICT);
        if (!self->is_in_use)
            return self->file != NULL || fail(error, ERROR_FAILED, "%s", refusal->message);
        self->writer = connection_open_to_writer(self->path, &silence);
        if (self->writer != NULL) {
            self->output->notice(NOTICE_CONTEXT, "%s, which runs the controllers.",
                                 refusal->message);
            return true;
        }
        if (!error_is(silence, ERROR_UNCERTAIN))
            return fail(error, ERROR_FAILED, "%s: %s", refusal->message, silence->message);
        if (tries == SILENT_TRIES)
            self->output->notice(NOTICE_CAUTION,
                                 "%s. Waiting until it runs the controllers, or ends.",
                                 refusal->message);
        g_usleep(MILLISECONDS(100));
    }
    return false;
}

static bool open_file_for_edit(target *self, GError **error)
{
    if (!take_or_join_file(self, error))
        return false;
    if (self->file != NULL)
        return settle_cloud(self, self->file, error);
    g_autoptr(state_file) snapshot = state_file_open(self->path, STATE_READ, error);
    return snapshot != NULL && settle_cloud(self, snapshot, error);
}

/* Only an apply can do without a state file. */
static bool open_file(target *self, bool writes, GError **error)
{
    if (writes && joins_other_command(self))
        return open_file_for_edit(self, error);
    if (writes && self->options.waits_for_turn && lock_is_held(self->path)) {
        self->output->notice(NOTICE_CAUTION, "Waiting for the command that has %s.", self->path);
        while (lock_is_held(self->path) && !is_interrupted(NULL))
            g_usleep(MILLISECONDS(100));
    }
    g_autoptr(GError) problem = NULL;
    self->file = state_file_open(self->path, writes ? STATE_WRITE : STATE_READ, &problem);
    if (self->file != NULL ||
        (error_is(problem, ERROR_NOT_FOUND) && change_is(self->wanted, STEP_APPLY)))
        return settle_cloud(self, self->file, error);
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static bool take_lease(target *self, GError **error)
{
    connection *server = self->server;
    when_held choice = self->options.waits_for_turn ? WHEN_HELD_WAIT
                       : joins_other_command(self)  ? WHEN_HELD_STAND_BY
                                                    : WHEN_HELD_FAIL;
    server->lease = command_lease_take(server->events, server->http, server->kubeconfig, choice,
                                       self->output, error);
    self->is_in_use = !command_lease_is_held(server->lease);
    return server->lease != NULL && connection_still_has_no_manager(server, error);
}

static void note_lease_holder(target *self)
{
    g_autofree char *holder = command_lease_holder(self->server->events, self->server->objects);
    self->is_in_use = holder != NULL;
    if (holder != NULL)
        self->output->notice(NOTICE_CAUTION, "%s, so the fleet may be changing.", holder);
}

static bool open_server(target *self, bool writes, GError **error)
{
    connection *server = self->server = connection_open(self->options.store, writes, error);
    if (server == NULL || !connection_find_installation(server, error))
        return false;
    if (has_manager(self) && (self->options.watch || self->options.workload_kubeconfig != NULL))
        return fail(error, ERROR_INVALID,
                    "%s is for a store with no manager; here the manager keeps watch, and reaches "
                    "the workload clusters",
                    self->options.watch ? "--watch" : "--workload-kubeconfig");
    connection_announce(server, self->output);
    if (writes)
        server->history =
            history_writer_new(server->events, server->objects, HISTORY_DELAY_ON_SERVER);

    /* One user may plan and another apply, each with a kubeconfig of their own. */
    arena *memory = self->wanted->memory;
    self->wanted->store_name = has_manager(self)
                                   ? arena_copy(memory, server->title)
                                   : arena_printf(memory, "cluster %s", server->identity);
    if (has_manager(self) || self->wanted->only_holds)
        return true;
    if (writes)
        return take_lease(self, error);
    note_lease_holder(self);
    return true;
}

static bool open_store(target *self, bool writes, GError **error)
{
    return self->options.store.kubeconfig != NULL ? open_server(self, writes, error)
                                                  : open_file(self, writes, error);
}

static session_options options_for(const target *self)
{
    return (session_options){.simulated = is_simulated(self),
                             .server = self->server,
                             .is_in_use = self->is_in_use,
                             .watches = self->options.watch,
                             .secrets = secret_files(self->wanted),
                             .workload_kubeconfig = self->options.workload_kubeconfig,
                             .tolerates_outage =
                                 change_only_removes(self->wanted) && !self->wanted->orphans};
}

/* Planning */

static session *open_copy(const target *self, GError **error)
{
    state_file *file =
        self->exists ? state_file_open(self->path, STATE_COPY, error) : state_file_new();
    session_options options = options_for(self);
    options.only_reads = true;
    g_autoptr(session) copy = file != NULL ? session_open(file, options, error) : NULL;
    if (copy == NULL || (self->server != NULL && !plan_copy_server(copy, self->wanted, error)))
        return NULL;
    return g_steal_pointer(&copy);
}

static bool has_clusters(const target *self, store *objects, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    array_each(const step, next, self->wanted->steps) {
        if (next->type != STEP_APPLY || !is_group_kind(next->kind))
            continue;
        const char *name = group_view_of(memory, next->body).cluster;
        if (arena_tree(memory, embedded_get(objects, &cluster_kind, next->namespace, name)) == NULL)
            return fail(error, ERROR_INVALID,
                        "%s:%d: %s belongs to Cluster %s, which is neither in the files nor in the "
                        "%s",
                        next->file, next->line, next->title, name,
                        self->server != NULL ? "cluster" : "state file");
    }
    return true;
}

/* Carries out --prune and --only, and refuses what could only get stuck. */
static bool prepare_change(const target *self, loop *events, store *objects, GError **error)
{
    change *wanted = self->wanted;
    bool is_shared = self->server != NULL;
    if (change_is(wanted, STEP_APPLY) && (is_shared || self->options.prune) &&
        !change_find_absent_groups(wanted, events, objects, is_shared, self->options.prune, error))
        return false;
    return (self->options.only == NULL || change_select(wanted, self->options.only, error)) &&
           (!is_shared || change_read_field_owners(wanted, events, self->server->objects, error)) &&
           (!has_manager(self) || precheck_verified(wanted, events, objects, error)) &&
           precheck_in_use(wanted, events, objects, error) &&
           precheck_orphan(wanted, events, objects, error);
}

/* With the cloud and the Nodes as they are now. */
static change_plan *plan_on_copy(const target *self, GError **error)
{
    change *wanted = self->wanted;
    if (self->server == NULL)
        secret_files_note(wanted);
    wanted->skips_preflight = self->options.skip_preflight;
    g_autoptr(session) copy = open_copy(self, error);
    if (copy == NULL || !prepare_change(self, copy->events, copy->objects, error))
        return NULL;
    g_autoptr(change_plan) plan = plan_from_state(copy, wanted, !self->options.no_refresh, error);
    const char *assumed = copy->real != NULL ? real_world_assumed_cluster(copy->real) : NULL;
    if (assumed != NULL)
        self->output->notice(NOTICE_CAUTION,
                             "Cluster %s is taken to be this same cluster. If its machines join "
                             "another, give --workload-kubeconfig.",
                             assumed);
    return plan != NULL && has_clusters(self, copy->objects, error) ? g_steal_pointer(&plan) : NULL;
}

/* With what the manager has recorded of them. */
static change_plan *plan_for_manager(const target *self, GError **error)
{
    connection *server = self->server;
    change_find_foreign(self->wanted, server->events, server->objects);
    if (!prepare_change(self, server->events, server->objects, error))
        return NULL;
    change_plan *plan = plan_from_server(server->events, server->objects, self->wanted, error);
    change_restore_foreign(self->wanted);
    return plan;
}

static change_plan *make_plan(const target *self, GError **error)
{
    g_autoptr(change_plan) plan =
        has_manager(self) ? plan_for_manager(self, error) : plan_on_copy(self, error);
    if (plan == NULL)
        return NULL;
    if (self->server != NULL) /* Most objects on a server that the files lack are others'. */
        plan->not_in_files = arena_tree(plan->memory, json_incref(self->wanted->absent_groups));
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
    g_auto(target) self = target_of(wanted, options);
    return open_store(&self, false, error) ? make_plan(&self, error) : NULL;
}

/* The part of a command that changes nothing. False if the change may not begin. */
static bool approve_plan(target *self, GError **error)
{
    self->plan = make_plan(self, error);
    bool is_approved = self->plan != NULL && !is_interrupted(NULL) &&
                       self->options.approve(self->wanted, self->plan, error);
    g_autoptr(GError) interruption = NULL;
    if (!is_interrupted(&interruption))
        return is_approved;
    g_clear_error(error);
    fail(error, ERROR_FAILED, "%s; nothing was changed", interruption->message);
    return false;
}

/* Making the change */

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

static bool make_stage(target *self, int stage, loop *events, store *objects, GError **error)
{
    if (!change_make(self->wanted, stage, events, objects, error))
        return false;
    self->output->stage_made(self->wanted, stage);
    array_each(const char, remark, self->is_made ? NULL : self->wanted->remarks)
        self->output->notice(NOTICE_CAUTION, "%s", remark);
    self->is_made = true;
    return true;
}

/* Running the controllers in this process */

static session *open_for_good(target *self, GError **error)
{
    self->is_in_use = false;
    if (self->server != NULL)
        return session_open(NULL, options_for(self), error);
    g_autoptr(state_file) file = self->exists ? g_steal_pointer(&self->file)
                                              : state_file_open(self->path, STATE_CREATE, error);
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
                         change_only_removes(self->wanted) ? left : "ready");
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

/* A new object: the end of each pool's token that has less than a day left, by the pool's name. */
static json_t *short_tokens(const session *run)
{
    g_autoptr(arena) memory = arena_new();
    json_t *found = json_object();
    tree_each(pool, arena_tree(memory, store_list(run->events, run->objects, &machine_pool_kind,
                                                  NULL, NULL))) {
        instant expires = pool_token_expiry(memory, run->events, run->objects, pool);
        if (expires != 0 && expires < loop_now(run->events) + G_TIME_SPAN_DAY)
            json_object_set_new(found, tree_string(pool, "metadata.name"),
                                json_string(instant_format(expires).text));
    }
    return found;
}

/* Nothing will rotate the pools' tokens any more, so they get the lifetime of a plain apply's. */
static void extend_tokens(const target *self, const session *run)
{
    json_t *left = short_tokens(run);
    if (json_object_size(left) == 0) {
        json_decref(left);
        return;
    }
    engine_make_one_shot(run->running);
    GTimeSpan deadline = loop_uptime(run->events) + TIME_TO_EXTEND_TOKENS;
    while (json_object_size(left) > 0 && loop_uptime(run->events) < deadline) {
        await_time(run->events, MILLISECONDS(200));
        json_decref(left);
        left = short_tokens(run);
    }
    tree_each_member(pool, expires, left)
        self->output->notice(NOTICE_WARNING,
                             "MachinePool %s: its join token ends %s; an apply without --watch "
                             "makes it last 30 days",
                             pool, json_string_value(expires));
    json_decref(left);
}

static void answer_other_commands(const target *self, session *run)
{
    g_autoptr(GError) problem = NULL;
    if (self->server == NULL)
        run->requests = mailbox_open(self->path, run->events, run->objects, &problem);
    if (problem != NULL)
        self->output->notice(NOTICE_CAUTION, "Other commands must wait for this one: %s",
                             problem->message);
}

/* Sets `next` if the files are sound and their plan is approved. Until then the controllers keep
 * to what they have, and no edit joins that the plan would not know of. */
static void reload(target *self, session *run)
{
    clear_reload_request();
    g_clear_pointer(&run->requests, mailbox_close);
    self->output->notice(NOTICE_CONTEXT, "Reading the files again.");
    g_autoptr(GError) problem = NULL;
    g_autoptr(change) edited = self->options.read_again(&problem);
    target trial = *self;
    trial.wanted = edited;
    trial.plan = NULL;
    trial.exists = self->server == NULL;
    trial.is_in_use = true;
    if (edited != NULL && approve_plan(&trial, &problem)) {
        self->next = g_steal_pointer(&edited);
        self->next_plan = trial.plan;
        return;
    }
    plan_free(trial.plan);
    self->output->notice(NOTICE_PROBLEM, "%s", g_strdelimit(problem->message, "\n", ' '));
    self->output->notice(NOTICE_CAUTION, "Carrying on with the files as they were last applied.");
    answer_other_commands(self, run);
}

/* For a run that has ended. True, with `ending` cleared, if that was for a reload that failed. */
static bool goes_on_after_reload(target *self, session *run, GError **ending)
{
    if (!error_is(*ending, ERROR_CANCELLED) || is_interrupted(NULL))
        return false;
    reload(self, run);
    if (self->next == NULL)
        g_clear_error(ending);
    return self->next == NULL;
}

static bool keep_watch(target *self, session *run, GError **error)
{
    g_autoptr(GError) ending = NULL;
    self->output->notice(NOTICE_CONTEXT, "Keeping the fleet healthy until interrupted.");
    engine_limit_removals(
        run->running,
        (removal_limits){.is_frozen = self->options.only ? is_frozen : NULL, .data = self});
    if (run->sim != NULL)
        virtual_loop_pace(run->events, 1);
    converge_options for_ever = {.output = self->output, .for_ever = true};
    while (!run_until_converged(run, for_ever, &ending) && goes_on_after_reload(self, run, &ending))
        continue;
    if (error_is(ending, ERROR_CANCELLED) && self->next == NULL)
        extend_tokens(self, run);
    return error_is(ending, ERROR_CANCELLED) || fail(error, ERROR_FAILED, "%s", ending->message);
}

/* A group can come to rest with a Machine that was to go, as when its cloud may end none. */
static bool check_machines_have_gone(const target *self, const session *run, GError **error)
{
    array_each(const step, each, self->wanted->steps) {
        if (each->kind != &machine_kind || !step_ends_object(each))
            continue;
        json_auto_t *left = session_get(run, each, error);
        if (*error != NULL || left != NULL)
            return left != NULL &&
                   fail(error, ERROR_FAILED, "%s is still there, and its group has come to rest",
                        each->title);
    }
    return true;
}

static bool run_engine(target *self, session *run, GError **error)
{
    GTimeSpan began = loop_uptime(run->events);
    g_autoptr(GError) problem = NULL;
    session_start(run);
    engine_limit_removals(
        run->running,
        (removal_limits){.allowance = allowance_of,
                         .is_frozen = self->wanted->only || self->options.prune ? is_frozen : NULL,
                         .data = self,
                         .allows_repairs = self->options.watch});
    answer_other_commands(self, run);
    while (!resume_change(run, self->wanted, self->output, &problem) &&
           goes_on_after_reload(self, run, &problem))
        continue;
    if (self->next != NULL)
        return true;
    if (problem == NULL && check_machines_have_gone(self, run, &problem)) {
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

static void note_allowances(target *self)
{
    self->allowances = arena_tree(self->wanted->memory, json_object());
    array_each(const planned_group, group, self->plan->groups)
        json_object_set_new(self->allowances, group->key.title,
                            json_integer(planned_group_removals(group)));
    array_each(const limited_group, group, self->groups)
        json_object_set_new(self->allowances, group->key.title,
                            json_integer(group->limit.allowed - group->limit.counted));
}

/* The limits of commands that had joined a run, and may have been killed, give way to this plan. */
static void lift_limits(const target *self, const session *run)
{
    if (self->server != NULL) {
        manager_limits_lift(self->server, self->groups);
        return;
    }
    g_autoptr(GPtrArray) limited = g_ptr_array_new();
    array_each(limited_group, group, self->groups) {
        object_key key = group->key;
        json_auto_t *live = embedded_get(run->objects, key.kind, key.namespace, key.name);
        if (annotation_of(live, ANNOTATION_PLANNED_REMOVALS) != NULL)
            g_ptr_array_add(limited, group);
    }
    manager_limits_lift(&(connection){.events = run->events, .objects = run->objects}, limited);
}

/* The session that ran the earlier files is closed. */
static void take_up_next(target *self, state_file *file)
{
    plan_free(self->plan);
    self->next->command = self->wanted->command;
    change_free(self->reloaded);
    self->wanted = self->reloaded = g_steal_pointer(&self->next);
    self->plan = g_steal_pointer(&self->next_plan);
    self->groups = manager_limits_of(self->wanted, self->plan);
    self->file = file;
    self->exists = file != NULL;
    self->is_made = false;
}

/* For the holder of the store. A pause has no plan, and needs no controllers. */
static bool carry_out(target *self, GError **error)
{
    while (true) {
        g_autoptr(session) run = open_for_good(self, error);
        if (run == NULL)
            return false;
        self->wanted->history = run->history;
        if (!self->is_made && !make_stage(self, 0, run->events, run->objects, error))
            return false;
        if (self->plan == NULL)
            return true;
        note_allowances(self);
        lift_limits(self, run);
        if (!session_check(run, error) || !run_engine(self, run, error))
            return false;
        if (self->next == NULL)
            return true;
        take_up_next(self, session_release_file(g_steal_pointer(&run)));
    }
}

/* Following a manager, or the command that holds the Lease or the file */

static bool hand_over(target *self, connection *to, GError **error)
{
    return manager_limits_place(to, self->groups, false, error) &&
           make_stage(self, 0, to->events, to->objects, error) &&
           manager_limits_place(to, self->groups, true, error);
}

/* After a failure the limits stay, and lapse by themselves. It ends early, and well, if this
 * command comes to hold the Lease. */
static bool follow(target *self, connection *other, GError **error)
{
    change *wanted = self->wanted;
    wanted->history = other->history;
    if (!self->is_made && !hand_over(self, other, error))
        return false;
    if (wanted->only_holds)
        return true;
    if (!wait_for_change(other, wanted, self->groups, self->output, error))
        return false;
    if (!command_lease_is_held(other->lease) && change_has_later_stage(wanted) &&
        (!make_stage(self, 1, other->events, other->objects, error) ||
         !wait_for_change(other, wanted, self->groups, self->output, error)))
        return false;
    if (!command_lease_is_held(other->lease)) {
        manager_limits_lift(other, self->groups);
        report_warnings(self, other->events, other->objects);
    }
    return true;
}

static bool take_over(target *self, GError **error)
{
    self->output->notice(NOTICE_CONTEXT, "The other command has ended; this one carries on.");
    return carry_out(self, error);
}

static bool follow_on_server(target *self, GError **error)
{
    connection *server = self->server;
    return follow(self, server, error) &&
           (!command_lease_is_held(server->lease) ||
            (connection_still_has_no_manager(server, error) && take_over(self, error)));
}

/* A request that the writer has not answered may have been carried out. Each is a patch that does
 * no harm when it is made again. */
static bool follow_on_file(target *self, GError **error)
{
    while (self->writer != NULL) {
        g_autoptr(GError) problem = NULL;
        if (follow(self, self->writer, &problem))
            return true;
        if (!error_is(problem, ERROR_UNCERTAIN))
            return fail(error, ERROR_FAILED, "%s", problem->message);
        if (!take_or_join_file(self, error))
            return false;
    }
    return take_over(self, error);
}

bool change_apply(change *wanted, const apply_options *options, GError **error)
{
    g_auto(target) self = target_of(wanted, options);
    if (!open_store(&self, true, error) || !(wanted->only_holds || approve_plan(&self, error)))
        return false;
    if (!wanted->only_holds)
        self.groups = manager_limits_of(wanted, self.plan);
    if (self.writer != NULL)
        return follow_on_file(&self, error);
    if (self.server != NULL && (has_manager(&self) || self.is_in_use || wanted->only_holds))
        return follow_on_server(&self, error);
    return carry_out(&self, error);
}
