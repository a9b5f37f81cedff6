/* SIGINT, SIGTERM and --timeout. A command looks for them wherever it can stop in good order. One
 * that has not ended a few seconds later is ended where it stands, which the stores survive. */
#pragma once
#include "base/error.h"

/* Starts the clock of --timeout; later calls do nothing. A second signal ends the program at once.
 */
void catch_interruptions(void);

/* Sets `error` to ERROR_CANCELLED if a signal or the timeout has come. */
bool is_interrupted(GError **error);

/* Waits until the descriptor can be read. False if interrupted. */
bool await_input(int descriptor);
