#include "app/session.h"

#include "app/interrupt.h"
#include "app/real_world.h"
#include "app/secret_files.h"
#include "io/real_loop.h"
#include "store/admitting_store.h"
#include "store/call.h"
#include "store/secret_fetching_store.h"

#define LONGEST_READING MINUTES(5)

static void on_reconciled(void *data, const object_meta *object, reconcile_result result)
{
    progress_note_result(((session *)data)->groups, object, result);
}

static void on_changed(void *data, const api_kind *kind, const json_t *object, bool gone)
{
    session *self = data;
    progress_note_object(self->groups, kind, object, gone);
    if (self->recorder != NULL)
        machine_recorder_changed(self->recorder, kind, object, gone);
}

static void on_noted(void *data, const machine_note *note)
{
    session *self = data;
    if (self->recorder != NULL)
        machine_recorder_noted(self->recorder, note);
}

static void open_history(session *self)
{
    self->history = self->file != NULL ? history_writer_new(self->events, self->objects, SECONDS(1))
                                       : self->server->history;
    self->recorder = machine_recorder_new(self->events, self->history);
}

static engine_observer observer_of(session *self)
{
    return (engine_observer){
        .reconciled = on_reconciled, .changed = on_changed, .noted = on_noted, .data = self};
}

static store *open_for_engines(const session *self, GError **error)
{
    if (self->server == NULL || self->file == NULL)
        return self->objects;
    store *original = connection_new_store(self->server, false, error);
    return original != NULL ? secret_fetching_store_new(self->objects, original) : NULL;
}

session *session_open(state_file *file, session_options options, GError **error)
{
    g_assert(file != NULL || options.server != NULL);
    g_autoptr(session) self = g_new0(session, 1);
    self->file = file;
    self->server = options.server;
    self->is_in_use = options.is_in_use;
    self->secrets = options.secrets;
    self->watches = options.watches;
    self->groups = progress_new();
    if (options.simulated) {
        simulation_options wanted = {.seed = g_random_int(),
                                     .start = state_now(file),
                                     .secrets = options.secrets,
                                     .observer = observer_of(self),
                                     .invents_logins = true,
                                     .one_shot = !options.watches};
        self->sim = simulation_new(file, &wanted, error);
        self->events = self->sim != NULL ? self->sim->events : NULL;
        self->objects = self->sim != NULL ? self->sim->objects : NULL;
    } else {
        self->events = options.server != NULL ? options.server->events : real_loop_new();
        self->real = real_world_new(self->events, options);
        self->objects = file != NULL ? embedded_store_new(file, self->events, SPACE_OBJECTS,
                                                          &options.secrets, error)
                                     : options.server->objects;
    }
    self->for_engines = self->objects != NULL ? open_for_engines(self, error) : NULL;
    if (self->for_engines != NULL && !options.only_reads)
        open_history(self);
    return self->for_engines != NULL ? g_steal_pointer(&self) : NULL;
}

state_file *session_release_file(session *self)
{
    session_stop(self);
    mailbox_close(self->requests);
    machine_recorder_free(self->recorder);
    if (self->file != NULL)
        history_writer_close(self->history);
    simulation_free(self->sim);
    real_world_free(self->real);
    if (self->for_engines != self->objects)
        store_free(self->for_engines);
    if (self->real != NULL && self->file != NULL)
        store_free(self->objects);
    if (self->real != NULL && self->server == NULL)
        loop_free(self->events);
    progress_free(self->groups);
    state_file *file = self->file;
    g_free(self);
    return file;
}

void session_close(session *self)
{
    if (self != NULL)
        state_file_close(session_release_file(self));
}

engine_options session_engine_options(session *self)
{
    if (self->sim != NULL)
        return simulation_engine_options(self->sim);
    engine_options options = {
        .events = self->events,
        .objects = self->for_engines,
        .store_identity = self->server != NULL ? self->server->identity
                                               : state_file_setting(self->file, SETTING_IDENTITY),
        .skips_serial = self->is_in_use,
        .standalone = true,
        .one_shot = !self->watches,
    };
    real_world_equip(self->real, &options);
    return options;
}

bool session_check(session *self, GError **error)
{
    return (self->real == NULL || real_world_check(self->real, self->for_engines, error)) &&
           (self->server != NULL ||
            secret_files_check(self->events, self->objects, self->secrets, error));
}

const GError *session_failure(const session *self)
{
    return self->file != NULL ? state_file_failure(self->file)
                              : admitting_store_failure(self->objects);
}

json_t *session_get(const session *self, const step *about, GError **error)
{
    if (self->file != NULL)
        return embedded_get(self->objects, about->kind, about->namespace, about->name);
    g_autoptr(GError) problem = NULL;
    store_request request = {STORE_GET, about->kind, about->namespace, about->name};
    json_t *found = store_call(self->events, self->objects, &request, &problem);
    if (found == NULL && !error_is(problem, ERROR_NOT_FOUND))
        g_propagate_error(error, g_steal_pointer(&problem));
    return found;
}

bool session_verify(session *self, GError **error)
{
    engine_options options = session_engine_options(self);
    g_autoptr(engine) checking = engine_new(&options);
    return await_quiet(checking, self->events, error) &&
           real_world_is_verified(self->real, self->objects, error);
}

bool await_reading(loop *events, bool (*is_read)(const void *data), const void *data,
                   const char *what, GTimeSpan limit, GError **error)
{
    GTimeSpan began = loop_uptime(events);
    while (!is_read(data)) {
        if (is_interrupted(error))
            return false;
        if (loop_uptime(events) - began > limit)
            return fail(error, ERROR_FAILED, "%s could not be read within %s", what,
                        duration_format(limit).text);
        await_time(events, MILLISECONDS(1));
    }
    return true;
}

static bool is_quiet(const void *running)
{
    return engine_get_stats(running).quiet;
}

bool await_quiet(const engine *running, loop *events, GError **error)
{
    return await_reading(events, is_quiet, running, "the fleet", LONGEST_READING, error);
}

void session_start(session *self)
{
    if (self->running != NULL)
        return;
    if (self->sim != NULL) {
        simulation_start(self->sim);
        self->running = self->sim->running;
        return;
    }
    engine_options options = session_engine_options(self);
    options.observer = observer_of(self);
    self->running = engine_new(&options);
}

void session_stop(session *self)
{
    if (self->sim != NULL)
        simulation_stop(self->sim);
    else
        engine_free(self->running);
    self->running = NULL;
}
