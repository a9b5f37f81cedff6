/* Cuts the bytes of a watch into events, wherever the pieces happen to end. Events are JSON objects
 * with any white space in and between them. */
#pragma once
#include "base/error.h"

enum {
    WATCH_EVENT_LIMIT = 16 << 20
};

typedef enum {
    WATCH_CHANGED,
    WATCH_DELETED,
    WATCH_BOOKMARK,
} watch_event;

typedef struct {
    /* `object` is borrowed, and has a resource version. */
    void (*on_event)(void *data, watch_event event, json_t *object);
    void *data;
    GString *partial; /* The start of an event that has not ended. */
    size_t depth;     /* How many objects are open at the end of `partial`. */
    bool in_string, escaped;
} watch_stream;

/* Fails at an ERROR event, with that event's error, and at one that is malformed or too large. */
bool watch_stream_feed(watch_stream *self, const char *bytes, size_t length, GError **error);

/* Forgets an unfinished event. */
void watch_stream_reset(watch_stream *self);
