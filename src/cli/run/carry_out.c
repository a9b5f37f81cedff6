#include "cli/run/carry_out.h"

#include <string.h>
#include <unistd.h>

#include "api/provider_table.h"
#include "cli/options.h"
#include "cli/plan/plan.h"
#include "cli/run/connection.h"
#include "cli/run/drive.h"
#include "cli/run/follow.h"
#include "cli/run/secret_files.h"
#include "cli/show/group.h"
#include "cli/show/terminal.h"
#include "store/call.h"
#include "store/kube/kubeconfig.h"

typedef struct {
    change *wanted;
    bool exists; /* The state file. */
    const char *cloud;
} target;

char *default_namespace(GError **error)
{
    if (given.namespace != NULL || given.kubeconfig == NULL)
        return g_strdup(given.namespace != NULL ? given.namespace : "default");
    g_autoptr(kubeconfig) config = kubeconfig_load(given.kubeconfig, error);
    return config != NULL ? g_strdup(config->namespace != NULL ? config->namespace : "default")
                          : NULL;
}

static bool is_simulated(const target *self)
{
    return g_str_equal(self->cloud, "simulated");
}

/* `file` may be NULL. */
static bool settle_cloud(target *self, const state_file *file, GError **error)
{
    const char *marked = file != NULL ? state_file_setting(file, SETTING_CLOUD) : NULL;
    const char *asked = given.cloud != NULL ? given.cloud : marked;
    self->exists = file != NULL;
    self->cloud = g_intern_string(asked != NULL ? asked : "real");
    if (marked != NULL && !g_str_equal(marked, self->cloud)) {
        return fail(error, ERROR_CONFLICT,
                    "state file %s belongs to the %s cloud; use another --state for the %s one",
                    given_state_path(), marked, self->cloud);
    }
    if (is_simulated(self) && given.workload_kubeconfig != NULL)
        return fail(error, ERROR_INVALID,
                    "the machines of %s are simulated, and join no real cluster.\nLeave out "
                    "--workload-kubeconfig, or for real machines use another --state.",
                    given_state_path());
    g_autofree char *title = state_title(given_state_path(), self->cloud);
    say_line(stderr, TONE_FAINT, "Using %s%s", title,
             self->exists ? "" : ", which does not exist yet");
    return true;
}

/* Only an apply can do without a state file. */
static bool open_if_present(const change *wanted, state_access access, state_file **file,
                            GError **error)
{
    g_autoptr(GError) problem = NULL;
    *file = state_file_open(given_state_path(), access, &problem);
    if (*file != NULL || (error_is(problem, ERROR_NOT_FOUND) && change_is(wanted, STEP_APPLY)))
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static state_file *copy_of(const target *self, GError **error)
{
    return self->exists ? state_file_open(given_state_path(), STATE_COPY, error) : state_file_new();
}

static session_options options_for(const target *self)
{
    return (session_options){.simulated = is_simulated(self),
                             .secrets = secret_files(self->wanted),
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
    for (guint i = 0; i < wanted->steps->len; i++) {
        const step *next = wanted->steps->pdata[i];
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

static bool make_and_check(session *copy, change *wanted, GError **error)
{
    return change_make(wanted, 0, copy->events, copy->objects, error) &&
           has_clusters(wanted, copy->objects, error) && session_check(copy, error);
}

/* A real cloud that is out of reach only costs the plan its exact first calls. */
static json_t *predict_embedded(const target *self, GError **error)
{
    change *wanted = self->wanted;
    if (is_simulated(self))
        return plan_predict((fleet){self->exists ? given_state_path() : NULL}, wanted, error);
    g_autoptr(session) real = open_copy(self, error);
    if (real == NULL)
        return NULL;
    fleet from = {.events = real->events, .objects = real->objects, .all_namespaces = true};
    json_t *plan = plan_predict(from, wanted, error);
    g_autoptr(GError) problem = NULL;
    if (plan == NULL)
        return NULL;
    if (make_and_check(real, wanted, &problem)) {
        plan_add_first_calls(plan, real);
    } else if (error_is(problem, ERROR_CONFLICT)) {
        g_propagate_error(error, g_steal_pointer(&problem));
        g_clear_pointer(&plan, tree_release);
    } else {
        g_prefix_error(&problem, "the real cloud was not read, and apply would refuse: ");
        plan_add_note(plan, problem->message);
    }
    return plan;
}

static json_t *predict_on_server(change *wanted, GError **error)
{
    g_autoptr(connection) server = connection_open(false, error);
    if (server == NULL)
        return NULL;
    connection_announce(server);
    return plan_predict((fleet){.events = server->events, .objects = server->objects}, wanted,
                        error);
}

static bool rehearse_on_server(change *wanted, GError **error)
{
    g_autoptr(connection) server = connection_open(false, error);
    if (server == NULL)
        return false;
    connection_announce(server);
    fleet from = {.events = server->events, .objects = server->objects, .only_changed = true};
    g_autoptr(origin) start = origin_open(from, wanted, error);
    return start != NULL &&
           change_make(wanted, 0, start->copy->events, start->copy->objects, error);
}

json_t *foresee(change *wanted, GError **error)
{
    if (given.kubeconfig != NULL)
        return predict_on_server(wanted, error);
    target self = {wanted};
    g_autoptr(state_file) file = NULL;
    if (!open_if_present(wanted, STATE_READ, &file, error) || !settle_cloud(&self, file, error))
        return NULL;
    secret_files_note(wanted);
    return predict_embedded(&self, error);
}

/* Takes over `plan`, which may be NULL after a failure. */
static bool approve(json_t *plan, GError **error)
{
    json_auto_t *shown = plan;
    if (shown == NULL || is_interrupted(error))
        return false;
    plan_print(shown, stdout);
    if (plan_removes_machines(shown)) {
        char reply[16] = "";
        say(stderr, TONE_STRONG, "Go ahead? [y/N] ");
        bool has_reply = await_input(STDIN_FILENO) && fgets(reply, sizeof reply, stdin) != NULL;
        if (!has_reply || !isatty(STDIN_FILENO))
            (void)fputc('\n', stderr);
        if (is_interrupted(error))
            return false;
        g_strstrip(reply);
        if (g_ascii_strcasecmp(reply, "y") != 0 && g_ascii_strcasecmp(reply, "yes") != 0)
            return fail(error, ERROR_FAILED, "nothing was changed%s",
                        has_reply ? "" : "; to go ahead unasked, give --yes");
    }
    (void)fputc('\n', stdout);
    return true;
}

static void print_warnings(const change *made, loop *events, store *objects)
{
    for (guint i = 0; i < made->steps->len; i++) {
        const step *each = made->steps->pdata[i];
        const char *type = provider_kind_of(each->kind)->warning_condition;
        if (type == NULL || each->type != STEP_APPLY)
            continue;
        store_request request = {STORE_GET, each->kind, each->namespace, each->name};
        json_auto_t *live = store_call(events, objects, &request, NULL);
        condition applied = condition_get(&(object_meta){live}, CONDITIONS_OLD_FORM, type);
        if (applied.status == TRUTH_FALSE)
            say_line(stdout, TONE_BUSY, "%s: %s: %s", each->title, applied.reason, applied.message);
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

static bool carry_out_on_server(change *wanted, GError **error)
{
    if (given.watch)
        return fail(error, ERROR_INVALID,
                    "--watch is for the embedded store; on Kubernetes the manager keeps watch");
    bool is_approved = given.yes || wanted->only_holds ? rehearse_on_server(wanted, error)
                                                       : approve(foresee(wanted, error), error);
    if (!may_begin(is_approved, error))
        return false;
    g_autoptr(connection) server = connection_open(true, error);
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        if (server == NULL || !change_make(wanted, stage, server->events, server->objects, error))
            return false;
        change_print(wanted, stage);
        if (!wanted->only_holds && !follow_change(server, wanted, stage, error))
            return false;
    }
    print_warnings(wanted, server->events, server->objects);
    return true;
}

static bool is_cleared(const target *self, GError **error)
{
    if (self->wanted->only_holds)
        return true;
    g_autoptr(session) copy = open_copy(self, error);
    if (copy == NULL || !make_and_check(copy, self->wanted, error))
        return false;
    g_clear_pointer(&copy, session_close);
    return given.yes || approve(predict_embedded(self, error), error);
}

static session *open_for_good(const target *self, state_file *locked, GError **error)
{
    g_autoptr(state_file) file =
        locked ? locked : state_file_open(given_state_path(), STATE_CREATE, error);
    if (file == NULL)
        return NULL;
    if (!self->exists && state_file_setting(file, SETTING_CLOUD) != NULL) {
        fail(error, ERROR_CONFLICT, "another apply has made %s meanwhile; nothing was changed",
             given_state_path());
        return NULL;
    }
    if (!state_file_set(file, SETTING_CLOUD, self->cloud, error))
        return NULL;
    return session_open(g_steal_pointer(&file), options_for(self), error);
}

static void print_absentees(const change *wanted, store *objects)
{
    json_auto_t *titles =
        given.yes && change_is(wanted, STEP_APPLY) ? change_absentees(wanted, objects) : NULL;
    tree_each(title, titles)
        say_line(stdout, TONE_FAINT, "%s is not in the files, and stays", json_string_value(title));
    (void)fflush(stdout);
}

static void report_done(const session *run, const change *made, GTimeSpan began)
{
    g_autoptr(GString) held = g_string_new(NULL);
    describe_unsettled(run->running, ALL_UNSETTLED, held);
    g_auto(GStrv) lines = g_strsplit(held->str, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (**line != '\0')
            say_line(stdout, TONE_BUSY, "%s", *line);
    }
    int ready = progress_ready_machines(run->groups);
    say_line(stdout, TONE_GOOD, "Done in %s%s: %d machine%s %s.",
             duration_format(loop_uptime(run->events) - began).text,
             run->sim != NULL ? " of simulated time" : "", ready, plural_ending(ready),
             change_is(made, STEP_DELETE) ? "left" : "ready");
    (void)fflush(stdout);
}

static bool keep_watch(session *run, GError **error)
{
    g_autoptr(GError) ending = NULL;
    say_line(stderr, TONE_FAINT, "Keeping the fleet healthy until interrupted.");
    if (run->sim != NULL)
        virtual_loop_pace(run->events, 1);
    drive(run, (drive_options){.shows_progress = true, .for_ever = true}, &ending);
    return error_is(ending, ERROR_CANCELLED) || fail(error, ERROR_FAILED, "%s", ending->message);
}

static bool run_engine(session *run, change *wanted, GError **error)
{
    GTimeSpan began = loop_uptime(run->events);
    g_autoptr(GError) problem = NULL;
    if (carry_on(run, wanted, (drive_options){.shows_progress = true}, &problem)) {
        print_warnings(wanted, run->events, run->objects);
        report_done(run, wanted, began);
    } else if (error_is(problem, ERROR_CANCELLED)) {
        return fail(error, ERROR_FAILED, "%s; the same command carries on from here",
                    problem->message);
    } else if (given.watch) {
        say_line(stderr, TONE_BAD, "%s", g_strdelimit(problem->message, "\n", ' '));
    } else {
        return fail(error, ERROR_FAILED, "%s", problem->message);
    }
    return !given.watch || keep_watch(run, error);
}

static bool carry_out_embedded(change *wanted, GError **error)
{
    target self = {wanted};
    g_autoptr(state_file) locked = NULL;
    secret_files_note(wanted);
    if (!open_if_present(wanted, STATE_WRITE, &locked, error) ||
        !settle_cloud(&self, locked, error) || !may_begin(is_cleared(&self, error), error))
        return false;

    g_autoptr(session) run = open_for_good(&self, g_steal_pointer(&locked), error);
    if (run == NULL || !change_make(wanted, 0, run->events, run->objects, error))
        return false;
    change_print(wanted, 0);
    print_absentees(wanted, run->objects);
    return wanted->only_holds || (session_check(run, error) && run_engine(run, wanted, error));
}

exit_status carry_out(change *wanted, GError **error)
{
    catch_interruptions();
    bool is_done =
        given.kubeconfig ? carry_out_on_server(wanted, error) : carry_out_embedded(wanted, error);
    return is_done ? STATUS_DONE : STATUS_FAILED;
}
