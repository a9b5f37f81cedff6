/* A store's lists come whole, but the snapshot with which a watch begins comes in pages. */
#include "app/interrupt.h"
#include "app/plan/workloads/internal.h"

#define LONGEST_SILENCE SECONDS(30)
#define POLL_PERIOD MILLISECONDS(100)

typedef struct {
    loop *events;
    const api_kind *kind;
    snapshot_visitor visit;
    void *data;
    timer *poll;
    GTimeSpan heard; /* Uptime. */
    bool has_begun, has_ended;
    GError *error;
} snapshot;

/* Takes over `error`, which may be NULL. */
static void end(snapshot *self, GError *error)
{
    if (!self->has_ended)
        self->error = g_steal_pointer(&error);
    g_clear_error(&error);
    self->has_ended = true;
    loop_stop(self->events);
}

static void on_listing(void *data)
{
    snapshot *self = data;
    if (self->has_begun)
        end(self, error_new(ERROR_FAILED, "the list broke off"));
    self->has_begun = true;
}

static void on_changed(void *data, json_t *object, bool gone)
{
    snapshot *self = data;
    if (gone || self->has_ended || tree_string(object, "metadata.name") == NULL)
        return;
    const object_meta *record = object_open(self->kind, object);
    self->visit(self->data, record);
    object_release(record);
    self->heard = loop_uptime(self->events);
}

static void on_synced(void *data, G_GNUC_UNUSED guint64 version,
                      G_GNUC_UNUSED provider_contract contract)
{
    end(data, NULL);
}

static void on_troubled(void *data, const GError *error)
{
    if (error != NULL)
        end(data, g_error_copy(error));
}

static void check_patience(void *data)
{
    snapshot *self = data;
    GError *interruption = NULL;
    if (is_interrupted(&interruption))
        end(self, interruption);
    else if (loop_uptime(self->events) - self->heard > LONGEST_SILENCE)
        end(self,
            error_new(ERROR_FAILED, "no answer within %s", duration_format(LONGEST_SILENCE).text));
    else
        loop_schedule(self->events, &self->poll, POLL_PERIOD, check_patience, self);
}

bool snapshot_each(loop *events, store *cluster, const api_kind *kind, snapshot_visitor visit,
                   void *data, GError **error)
{
    snapshot self = {
        .events = events, .kind = kind, .visit = visit, .data = data, .heard = loop_uptime(events)};
    store_watch *watch = store_start_watch(cluster, &(store_watcher){.kind = kind,
                                                                     .listing = on_listing,
                                                                     .changed = on_changed,
                                                                     .synced = on_synced,
                                                                     .troubled = on_troubled,
                                                                     .data = &self});
    loop_schedule(events, &self.poll, POLL_PERIOD, check_patience, &self);
    while (!self.has_ended)
        loop_run(events);
    loop_cancel(events, &self.poll);
    store_stop_watch(cluster, watch);
    if (self.error == NULL)
        return true;
    g_propagate_prefixed_error(error, self.error, "cannot list %s: ", kind->plural);
    return false;
}
