/* The history's entries for machines. They follow from what an engine's observer sees, so they cost
 * no write to any Machine. */
#pragma once
#include "app/history/writer.h"
#include "engine/engine.h"

typedef struct machine_recorder machine_recorder;

/* Borrows both. */
machine_recorder *machine_recorder_new(loop *events, history_writer *history);
void machine_recorder_free(machine_recorder *self);

/* For what an engine's observer is told. */
void machine_recorder_changed(machine_recorder *self, const api_kind *kind, const json_t *object,
                              bool gone);
void machine_recorder_noted(machine_recorder *self, const machine_note *note);
