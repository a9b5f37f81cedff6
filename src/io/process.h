/* Runs a credential helper without blocking the loop. Needs the real loop. */
#pragma once
#include "base/error.h"
#include "io/loop.h"

typedef struct process process;

/* Runs `argv` from PATH with no shell and no input, with `environment` (an object of strings, or
 * NULL) added to ours, and completes with its standard output parsed as JSON. Errors never quote
 * that output. It is killed after `timeout`. */
process *process_run_json(loop *events, const char *const *argv, const json_t *environment,
                          GTimeSpan timeout, completion done);

/* Kills `*running` if it is set, with no completion, and clears it. */
void process_cancel(process **running);
