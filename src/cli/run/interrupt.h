/* SIGINT, SIGTERM and --timeout. A command looks for them wherever it can stop in good order. One
 * that has not ended a few seconds later is ended where it stands, which the stores survive. */
#pragma once
#include "base/error.h"

/* Starts the clock of --timeout. For as long as nothing is open, an interruption just exits. */
void exit_on_interruption(void);

/* From here on the command must ask is_interrupted. A second signal ends it at once. */
void catch_interruptions(void);

/* Sets `error` to ERROR_CANCELLED if a signal or the timeout has come. */
bool is_interrupted(GError **error);

/* Waits until the descriptor can be read. False if interrupted. */
bool await_input(int descriptor);
