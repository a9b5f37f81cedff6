#include "store/kube/watch_stream.h"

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

static bool fail_malformed(GError **error)
{
    return fail(error, ERROR_FAILED, "the API server sent a malformed watch event");
}

static bool dispatch(const watch_stream *self, const char *text, size_t length, GError **error)
{
    g_autoptr(GError) cause = NULL;
    json_auto_t *event = objects_parse(text, length, 1, &cause);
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
    return fail_malformed(error);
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

static bool end_event(watch_stream *self, const char *bytes, size_t length, GError **error)
{
    if (self->partial == NULL)
        return dispatch(self, bytes, length, error);
    bool understood = keep(self, bytes, length, error) &&
                      dispatch(self, self->partial->str, self->partial->len, error);
    watch_stream_reset(self);
    return understood;
}

/* The position after the brace that closes the event, or NULL if the event goes on past `end`. */
static const char *find_end_of_event(watch_stream *self, const char *at, const char *end)
{
    for (; at < end; at++) {
        if (self->escaped)
            self->escaped = false;
        else if (*at == '"')
            self->in_string = !self->in_string;
        else if (self->in_string)
            self->escaped = *at == '\\';
        else if (*at == '{')
            self->depth++;
        else if (*at == '}' && --self->depth == 0)
            return at + 1;
    }
    return NULL;
}

bool watch_stream_feed(watch_stream *self, const char *bytes, size_t length, GError **error)
{
    const char *end = bytes + length;
    while (bytes < end) {
        if (self->depth == 0 && *bytes != '{') {
            if (!g_ascii_isspace(*bytes++))
                return fail_malformed(error);
            continue;
        }
        const char *next = find_end_of_event(self, bytes, end);
        if (next == NULL)
            return keep(self, bytes, (size_t)(end - bytes), error);
        if (!end_event(self, bytes, (size_t)(next - bytes), error))
            return false;
        bytes = next;
    }
    return true;
}

void watch_stream_reset(watch_stream *self)
{
    if (self->partial != NULL)
        g_string_free(self->partial, true);
    *self = (watch_stream){self->on_event, self->data};
}
