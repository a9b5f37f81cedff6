/* The history's entries for groups that kubectl, a GitOps tool or an autoscaler has edited. The API
 * server tells which tool wrote a field, and not which user. */
#pragma once
#include "app/history/writer.h"

typedef struct edit_recorder edit_recorder;

/* Borrows all three. Free `server` before the recorder, as that ends its requests. */
edit_recorder *edit_recorder_new(loop *events, store *server, history_writer *history);
void edit_recorder_free(edit_recorder *self);

/* For each change that an engine's observer sees. */
void edit_recorder_changed(edit_recorder *self, const api_kind *kind, const json_t *object,
                           bool gone);
