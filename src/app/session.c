#include "app/session.h"

#include "app/connection.h"
#include "app/real_world.h"
#include "app/secret_files.h"
#include "io/real_loop.h"
#include "providers/fake/fake.h"

static void on_reconciled(void *data, const object_meta *object, reconcile_result result)
{
    progress_note_result(((session *)data)->groups, object, result);
}

static void on_changed(void *data, const api_kind *kind, const json_t *object, bool gone)
{
    progress_note_object(((session *)data)->groups, kind, object, gone);
}

static void on_mutating(void *data, const summary *object, const char *service_name,
                        const char *action, const char *description)
{
    const session *self = data;
    if (self->on_mutation != NULL && !g_str_equal(service_name, FAKE_PROVIDER)) {
        g_autoptr(arena) memory = arena_new();
        cloud_call call = {.group = progress_group_of(self->groups, memory, object),
                           .action = action,
                           .description = description};
        self->on_mutation(self->mutation_data, &call);
    }
}

static engine_observer observer_of(session *self)
{
    return (engine_observer){on_reconciled, on_changed, on_mutating, self};
}

session *session_open(state_file *file, session_options options, GError **error)
{
    g_autoptr(session) self = g_new0(session, 1);
    self->file = file;
    self->secrets = options.secrets;
    self->groups = progress_new();
    if (options.simulated) {
        simulation_options wanted = {g_random_int(),
                                     options.start ? options.start : state_now(file),
                                     options.secrets,
                                     observer_of(self),
                                     options.projects_machines,
                                     .invents_logins = true};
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

static engine_options real_engine_options(session *self)
{
    engine_options options = {
        .events = self->events,
        .objects = self->objects,
        .store_identity = state_file_setting(self->file, SETTING_IDENTITY),
        .standalone = true,
        .observer = observer_of(self),
    };
    real_world_equip(self->real, &options);
    return options;
}

bool session_check(session *self, GError **error)
{
    if ((self->real != NULL && !real_world_check(self->real, self->objects, error)) ||
        !secret_files_check(self->events, self->objects, self->secrets, error))
        return false;
    if (self->real == NULL)
        return true;
    engine_options options = real_engine_options(self);
    return options.fencing != FENCING_READ_ONLY || real_world_verify(self->real, options, error);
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
    engine_options options = real_engine_options(self);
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
