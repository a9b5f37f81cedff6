/* Appends entries to the history, in batches and in the background. Nothing waits for it: after a
 * failure it logs a warning, keeps a bounded number of entries, and tries again. */
#pragma once
#include "app/history/pages.h"

typedef struct history_writer history_writer;

/* Borrows `events` and `objects`. An entry waits for up to `delay`, so that others can join it. */
history_writer *history_writer_new(loop *events, store *objects, GTimeSpan delay);

/* For an API server, where each write costs. A process that is killed loses this much. */
#define HISTORY_DELAY_ON_SERVER SECONDS(5)

/* First runs the loop, for a few seconds at most, to write what is left. Never call it from a
 * callback of the loop. */
void history_writer_close(history_writer *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(history_writer, history_writer_close)

/* For a store whose present is ahead of the loop's, as a simulated fleet's can be. */
void history_writer_shift_clock(history_writer *self, GTimeSpan ahead);

/* Takes over `entry`, and adds its time and type. A change is sent at once. */
void history_add(history_writer *self, history_series series, json_t *entry);

/* Adds the entries of `source` that the writer's store lacks, and runs the loop to find them. */
void history_copy(history_writer *self, store *source);
