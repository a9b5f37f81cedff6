/* Instants and durations, and their text forms. Nothing here reads a clock. */
#pragma once
#include <glib.h>
#include <stdbool.h>

/* Microseconds since 1970; 0 means unset. Durations are GTimeSpan, in microseconds too. */
typedef gint64 instant;

#define MILLISECONDS(n) ((GTimeSpan)(n)*G_TIME_SPAN_MILLISECOND)
#define SECONDS(n) ((GTimeSpan)(n)*G_TIME_SPAN_SECOND)
#define MINUTES(n) ((GTimeSpan)(n)*G_TIME_SPAN_MINUTE)

typedef struct {
    char text[40];
} time_text;

/* RFC 3339. Returns 0 for NULL or anything else. */
instant instant_parse(const char *text);

/* RFC 3339 in UTC with whole seconds, as Kubernetes writes times. */
time_text instant_format(instant when);

/* Go's syntax: "300s", "1h30m", "-1.5h", "0". */
bool duration_parse(const char *text, GTimeSpan *duration);

/* Go's form in whole seconds: "0s", "1m30s", "1h0m0s". */
time_text duration_format(GTimeSpan duration);

/* `first`, doubled for each failure after the first, up to `limit`. */
GTimeSpan backoff_after(int failures, GTimeSpan first, GTimeSpan limit);
