#include "store/kube/watch_stream.h"

#include <string.h>

#include "api/object_text.h"
#include "base/tree.h"
#include "store/kube/status.h"

static const struct {
    const char *type;
    watch_event event;
} event_types[] = {
    {"MODIFIED", WATCH_CHANGED},
    {"ADDED", WATCH_CHANGED},
    {"DELETED", WATCH_DELETED},
    {"BOOKMARK", WATCH_BOOKMARK},
};

static bool dispatch(const watch_stream *self, const char *line, size_t length, GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_auto_t *event = objects_parse(line, length, 1, &cause);
    if (error_is(cause, ERROR_LIMIT))
        return fail(error, ERROR_LIMIT, "a watch event: %s", cause->message);
    json_t *object = tree_get(event, "object");
    if (tree_is(event, "type", "ERROR"))
        return kube_status_fail(error, (int)tree_int(object, "code", 500), object);

    for (size_t i = 0; i < G_N_ELEMENTS(event_types); i++) {
        bool named = event_types[i].event == WATCH_BOOKMARK || tree_string(object, "metadata.name");
        if (tree_is(event, "type", event_types[i].type) && named &&
            tree_string(object, "metadata.resourceVersion") != NULL) {
            self->on_event(self->data, event_types[i].event, object);
            return true;
        }
    }
    return fail(error, ERROR_FAILED, "the API server sent a malformed watch event");
}

static bool keep(watch_stream *self, const char *bytes, size_t length, GError **error)
{
    if (self->partial == NULL)
        self->partial = g_string_new(NULL);
    if (self->partial->len + length > WATCH_EVENT_LIMIT)
        return fail(error, ERROR_LIMIT, "a watch event is larger than the limit of %d MiB",
                    WATCH_EVENT_LIMIT >> 20);
    g_string_append_len(self->partial, bytes, (gssize)length);
    return true;
}

static bool end_line(watch_stream *self, const char *bytes, size_t length, GError **error)
{
    if (self->partial == NULL)
        return length == 0 || dispatch(self, bytes, length, error);
    bool understood = keep(self, bytes, length, error) &&
                      dispatch(self, self->partial->str, self->partial->len, error);
    watch_stream_reset(self);
    return understood;
}

bool watch_stream_feed(watch_stream *self, const char *bytes, size_t length, GError **error)
{
    const char *end = bytes + length;
    for (const char *newline = NULL; (newline = memchr(bytes, '\n', (size_t)(end - bytes)));
         bytes = newline + 1) {
        if (!end_line(self, bytes, (size_t)(newline - bytes), error))
            return false;
    }
    return bytes == end || keep(self, bytes, (size_t)(end - bytes), error);
}

void watch_stream_reset(watch_stream *self)
{
    if (self->partial != NULL)
        g_string_free(g_steal_pointer(&self->partial), true);
}
