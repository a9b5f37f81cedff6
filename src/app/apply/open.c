/* Opening the store, and taking it or joining the command that has it. */
#include "app/apply/internal.h"
#include "app/interrupt.h"
#include "app/secret_files.h"
#include "store/embedded/lock.h"

static bool is_simulated(const target *self)
{
    return g_strcmp0(self->cloud, "simulated") == 0;
}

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

bool target_take_or_join_file(target *self, GError **error)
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
    if (!target_take_or_join_file(self, error))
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
    if (has_manager(self) && self->options.watch)
        return fail(error, ERROR_INVALID,
                    "--watch is for a store with no manager; here the manager keeps watch");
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

bool target_open(target *self, bool writes, GError **error)
{
    return self->options.store.kubeconfig != NULL ? open_server(self, writes, error)
                                                  : open_file(self, writes, error);
}

session_options target_session_options(const target *self)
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
