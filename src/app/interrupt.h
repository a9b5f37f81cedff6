/* SIGINT, SIGTERM and --timeout. A command looks for them wherever it can stop in good order. One
 * that has not ended a few seconds later is ended where it stands, which the stores survive. */
#pragma once
#include "base/clock.h"
#include "base/error.h"
#include "io/loop.h"

/* Starts the timeout, unless it is 0. While nothing is open, an interruption just exits. */
void exit_on_interruption(GTimeSpan timeout);

/* From here on the command must ask is_interrupted. A second signal ends it at once. */
void catch_interruptions(GTimeSpan timeout);

/* Sets `error` to ERROR_CANCELLED if a signal or the timeout has come. */
bool is_interrupted(GError **error);

/* Waits until the descriptor can be read. False if interrupted. */
bool await_input(int descriptor);

/* Gives await_input a loop to keep running, or with NULL takes it away. */
void run_while_awaiting_input(loop *events);

/* Ends the process with that constant message after `delay`, unless this or cancel_exit is called
 * again first. The time counts while the process is stopped or the host is suspended, and a process
 * that wakes too late runs none of its own code. */
void exit_after(GTimeSpan delay, const char *message);
void cancel_exit(void);
