#include "app/wait.h"

#include "api/core/kinds.h"
#include "app/converge.h"
#include "app/group.h"
#include "store/call.h"

#define POLL_PERIOD MILLISECONDS(500)
#define PATIENCE MINUTES(2) /* For a manager to take notice. */

/* A pool's provider does not say which spec it has seen, and must first ask its cloud. */
#define PROVIDER_DELAY SECONDS(15)

bool check_group(progress *shown, json_t *group, bool *is_busy, GError **error)
{
    g_autoptr(arena) memory = arena_new();
    group_view view = group_view_of(memory, group);
    progress_note_object(shown, view.meta->kind, group, false);
    *is_busy |= !group_has_arrived(&view) && !view.is_held;
    if (view.failure.reason == NULL || !view.is_observed)
        return true;
    g_autofree char *title = object_title(view.meta->kind, view.meta->namespace, view.meta->name);
    return fail(error, ERROR_FAILED, "%s: %s: %s", title, view.failure.reason,
                view.failure.message);
}

typedef struct {
    connection *server;
    progress *shown;
    GTimeSpan began;
    json_t *generations; /* By title: each group's, when it was first looked at. */
    bool has_changed, is_busy;
} waiter;

/* Of the change, that is. A pool's spec changes again with each instance that comes or goes. */
static bool has_been_noticed(const waiter *self, const step *made, const group_view *group)
{
    if (json_object_get(self->generations, made->title) == NULL)
        json_object_set_new(self->generations, made->title, json_integer(group->meta->generation));
    return group->observed_generation >=
           json_integer_value(json_object_get(self->generations, made->title));
}

static bool look_at(waiter *self, const step *made, GError **error)
{
    g_autoptr(GError) problem = NULL;
    store_request request = {STORE_GET, made->kind, made->namespace, made->name};
    json_auto_t *live = store_call(self->server->events, self->server->objects, &request, &problem);
    if (error_is(problem, ERROR_NOT_FOUND) && made->type == STEP_DELETE)
        return true;
    if (live == NULL) {
        self->is_busy = true;
        return error_is(problem, ERROR_UNCERTAIN) || error_is(problem, ERROR_THROTTLED) ||
               fail(error, ERROR_FAILED, "%s", problem->message);
    }
    self->is_busy |= made->type == STEP_DELETE;
    if (!is_group_kind(made->kind))
        return true;

    g_autoptr(arena) memory = arena_new();
    GTimeSpan waited = loop_uptime(self->server->events) - self->began;
    if (made->kind == &machine_pool_kind && made->type != STEP_DELETE && self->has_changed &&
        waited < PROVIDER_DELAY) {
        self->is_busy = true;
        return true;
    }
    group_view view = group_view_of(memory, live);
    if (!has_been_noticed(self, made, &view) && waited > PATIENCE && !view.is_held &&
        made->type != STEP_DELETE)
        return fail(error, ERROR_FAILED, "no manager has taken notice of %s; is one running?",
                    made->title);
    return check_group(self->shown, live, &self->is_busy, error);
}

bool wait_for_change(connection *server, const change *made, int stage, const reporter *output,
                     GError **error)
{
    g_autoptr(progress) shown = progress_new();
    json_auto_t *generations = json_object();
    waiter self = {server, shown, loop_uptime(server->events), generations};
    for (guint i = 0; i < made->steps->len; i++)
        self.has_changed |= ((const step *)made->steps->pdata[i])->outcome != MERGE_UNCHANGED;
    bool is_sound = true;

    /* A status can be whole for a moment, before the machines' own have caught up with the spec. */
    for (int calm = 0; is_sound && calm < (stage == 0 ? 3 : 1);
         calm = self.is_busy ? 0 : calm + 1) {
        await_time(server->events, POLL_PERIOD);
        self.is_busy = false;
        for (guint i = 0; i < made->steps->len && is_sound; i++) {
            const step *next = made->steps->pdata[i];
            if (next->stage == stage && (next->type == STEP_DELETE || is_group_kind(next->kind)))
                is_sound = look_at(&self, next, error);
        }
        output->progress(shown, loop_uptime(server->events) - self.began, false);
        is_sound = is_sound && !is_interrupted(error);
    }
    output->progress(shown, loop_uptime(server->events) - self.began, true);
    return is_sound;
}
