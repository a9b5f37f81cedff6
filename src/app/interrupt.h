/* SIGINT, SIGTERM and --timeout. A command looks for them wherever it can stop in good order. One
 * that has not ended a few seconds later is ended where it stands, which the stores survive. */
#pragma once
#include "base/clock.h"
#include "base/error.h"

/* Starts the timeout, unless it is 0. While nothing is open, an interruption just exits. */
void exit_on_interruption(GTimeSpan timeout);

/* From here on the command must ask is_interrupted. A second signal ends it at once. */
void catch_interruptions(GTimeSpan timeout);

/* Sets `error` to ERROR_CANCELLED if a signal or the timeout has come. */
bool is_interrupted(GError **error);

/* Waits until the descriptor can be read. False if interrupted. */
bool await_input(int descriptor);
