#include "store/call.h"

static void on_finished(void *data, json_t *result, const GError *error)
{
    awaited *self = data;
    self->finished = true;
    if (error != NULL)
        self->error = g_error_copy(error);
    else
        self->result = result != NULL ? json_incref(result) : json_null();
    loop_stop(self->events);
}

completion awaited_completion(awaited *self)
{
    return (completion){on_finished, self};
}

json_t *awaited_result(awaited *self, GError **error)
{
    while (!self->finished)
        loop_run(self->events);
    if (self->error != NULL)
        g_propagate_error(error, self->error);
    return self->result;
}

static void on_time_up(void *data)
{
    on_finished(data, NULL, NULL);
}

void await_time(loop *events, GTimeSpan duration)
{
    awaited time = {.events = events};
    loop_after(events, duration, on_time_up, &time);
    awaited_result(&time, NULL);
}

json_t *store_call(loop *events, store *objects, const store_request *request, GError **error)
{
    awaited reply = {.events = events};
    store_send(objects, request, awaited_completion(&reply));
    return awaited_result(&reply, error);
}

json_t *store_list(loop *events, store *objects, const api_kind *kind, const char *namespace,
                   GError **error)
{
    g_autoptr(GError) problem = NULL;
    store_request request = {STORE_LIST, kind, kind->cluster_scoped ? NULL : namespace};
    json_t *listed = store_call(events, objects, &request, &problem);
    if (error_is(problem, ERROR_NO_SUCH_KIND))
        return json_array();
    if (listed == NULL)
        g_propagate_error(error, g_steal_pointer(&problem));
    return listed;
}
