#include "io/process.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/tree.h"
#include "io/real_loop.h"

enum {
    OUTPUT_LIMIT = 1 << 20
};

struct process {
    loop *events;
    char *name;
    GPid pid; /* 0 once it has been reaped. */
    int output_pipe;
    struct event *readable;
    GString *output;
    timer *deadline, *next_step;
    GError *error;
    completion done;
};

static void process_free(process *self)
{
    if (self->pid != 0) {
        kill(self->pid, SIGKILL);
        waitpid(self->pid, NULL, 0);
    }
    g_clear_pointer(&self->readable, event_free);
    if (self->output_pipe >= 0)
        close(self->output_pipe);
    loop_cancel(self->events, &self->deadline);
    loop_cancel(self->events, &self->next_step);
    g_string_free(self->output, true);
    g_clear_error(&self->error);
    g_free(self->name);
    g_free(self);
}

static void finish(process *self)
{
    json_auto_t *result = NULL;
    g_autoptr(GError) error = g_steal_pointer(&self->error);
    if (error == NULL)
        result = tree_parse(self->output->str, self->output->len, &error);
    g_prefix_error(&error, "%s: ", self->name);
    completion done = self->done;
    process_free(self);
    complete(done, result, error);
}

static void on_deadline(void *data)
{
    process *self = data;
    if (self->error == NULL)
        fail(&self->error, ERROR_FAILED, "did not finish in time");
    finish(self);
}

/* A process closes its output a moment before it can be reaped. */
static void await_exit(void *data)
{
    process *self = data;
    int status = 0;
    if (waitpid(self->pid, &status, WNOHANG) == 0) {
        loop_schedule(self->events, &self->next_step, MILLISECONDS(5), await_exit, self);
        return;
    }
    self->pid = 0;
    if (WIFSIGNALED(status))
        fail(&self->error, ERROR_FAILED, "was ended by signal %d", WTERMSIG(status));
    else if (WEXITSTATUS(status) != 0)
        fail(&self->error, ERROR_FAILED, "exited with status %d", WEXITSTATUS(status));
    finish(self);
}

static void on_readable(evutil_socket_t descriptor, G_GNUC_UNUSED short what, void *data)
{
    process *self = data;
    char piece[4096];
    ssize_t length = read(descriptor, piece, sizeof piece);
    if (length > 0 && self->output->len + (size_t)length > OUTPUT_LIMIT) {
        fail(&self->error, ERROR_LIMIT, "wrote more than the limit of %d bytes", OUTPUT_LIMIT);
        finish(self);
    } else if (length > 0) {
        g_string_append_len(self->output, piece, length);
    } else if (length == 0 || errno != EINTR) {
        event_del(self->readable);
        await_exit(self);
    }
}

process *process_run_json(loop *events, const char *const *argv, const json_t *environment,
                          GTimeSpan timeout, completion done)
{
    process *self = g_new(process, 1);
    *self = (process){.events = events,
                      .name = g_strdup(argv[0]),
                      .output_pipe = -1,
                      .output = g_string_new(NULL),
                      .done = done};
    g_auto(GStrv) variables = g_get_environ();
    tree_each_member(name, value, environment) {
        if (json_is_string(value) && strchr(name, '=') == NULL)
            variables = g_environ_setenv(variables, name, json_string_value(value), true);
    }

    g_autoptr(GError) cause = NULL;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES;
    if (g_spawn_async_with_pipes(NULL, (char **)argv, variables, flags, NULL, NULL, &self->pid,
                                 NULL, &self->output_pipe, NULL, &cause)) {
        self->readable = event_new(real_loop_base(events), self->output_pipe, EV_READ | EV_PERSIST,
                                   on_readable, self);
        event_add(self->readable, NULL);
    } else {
        fail(&self->error, ERROR_FAILED, "%s", cause->message);
        timeout = 0;
    }
    loop_schedule(events, &self->deadline, timeout, on_deadline, self);
    return self;
}

void process_cancel(process **running)
{
    g_clear_pointer(running, process_free);
}
