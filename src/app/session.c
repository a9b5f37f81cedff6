#include "app/session.h"

#include "app/connection.h"
#include "app/interrupt.h"
#include "app/real_world.h"
#include "app/secret_files.h"
#include "io/real_loop.h"
#include "store/call.h"

#define LONGEST_READING MINUTES(5)

static void on_reconciled(void *data, const object_meta *object, reconcile_result result)
{
    progress_note_result(((session *)data)->groups, object, result);
}

static void on_changed(void *data, const api_kind *kind, const json_t *object, bool gone)
{
    progress_note_object(((session *)data)->groups, kind, object, gone);
}

static engine_observer observer_of(session *self)
{
    return (engine_observer){.reconciled = on_reconciled, .changed = on_changed, .data = self};
}

session *session_open(state_file *file, session_options options, GError **error)
{
    g_autoptr(session) self = g_new0(session, 1);
    self->file = file;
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
        self->events = real_loop_new();
        self->real = real_world_new(self->events, options);
        self->objects =
            embedded_store_new(file, self->events, SPACE_OBJECTS, &options.secrets, error);
    }
    return self->objects != NULL ? g_steal_pointer(&self) : NULL;
}

void session_close(session *self)
{
    if (self == NULL)
        return;
    session_stop(self);
    simulation_free(self->sim);
    if (self->real != NULL) {
        real_world_free(self->real);
        store_free(self->objects);
        loop_free(self->events);
    }
    progress_free(self->groups);
    state_file_close(self->file);
    g_free(self);
}

engine_options session_engine_options(session *self)
{
    if (self->sim != NULL)
        return simulation_engine_options(self->sim);
    engine_options options = {
        .events = self->events,
        .objects = self->objects,
        .store_identity = state_file_setting(self->file, SETTING_IDENTITY),
        .standalone = true,
        .one_shot = !self->watches,
    };
    real_world_equip(self->real, &options);
    return options;
}

bool session_check(session *self, GError **error)
{
    return (self->real == NULL || real_world_check(self->real, self->objects, error)) &&
           secret_files_check(self->events, self->objects, self->secrets, error);
}

bool session_verify(session *self, GError **error)
{
    engine_options options = session_engine_options(self);
    g_autoptr(engine) checking = engine_new(&options);
    return await_quiet(checking, self->events, error) &&
           real_world_is_verified(self->real, self->objects, error);
}

bool await_quiet(const engine *running, loop *events, GError **error)
{
    GTimeSpan began = loop_uptime(events);
    while (!engine_get_stats(running).quiet) {
        if (is_interrupted(error))
            return false;
        if (loop_uptime(events) - began > LONGEST_READING)
            return fail(error, ERROR_FAILED, "the fleet could not be read within %s",
                        duration_format(LONGEST_READING).text);
        await_time(events, MILLISECONDS(1));
    }
    return true;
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
