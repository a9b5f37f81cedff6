/* The history's entries for changed objects. */
#pragma once
#include "app/history/writer.h"

/* A new object with the command, the user and the host of this process. If all of `files` are in
 * one Git checkout, it has the commit too. `files` ends in NULL. */
json_t *history_author(const char *command, const char *const *files);

typedef struct {
    const char *action; /* "created", "changed", "deleted" or "orphaned" */
    const api_kind *kind;
    const char *namespace, *name;
    const GPtrArray *edits; /* Of field_edit. May be NULL. */
} history_change;

void history_add_change(history_writer *history, const json_t *author, history_change made);
