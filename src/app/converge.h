/* Running a session's engine until its work is done, or clearly will not be. */
#pragma once
#include "app/interrupt.h"
#include "app/reporter.h"
#include "app/session.h"

typedef struct {
    const reporter *output; /* NULL shows nothing. */
    bool for_ever;          /* Ends only when interrupted. */
    const change *until;    /* Optional: ends when the objects of its latest stage are gone. */
} converge_options;

/* Starts the engine if need be. The error is ERROR_CANCELLED after Ctrl-C, --timeout or a
 * request to reload, and otherwise names what failed or still waits. */
bool run_until_converged(session *self, converge_options options, GError **error);

/* For a change whose first stage has been made: runs until that has converged, then the next. */
bool resume_change(session *self, change *made, const reporter *output, GError **error);

typedef enum {
    ALL_UNSETTLED,
    FAILURES,
} unsettled_choice;

/* Appends a line for each of those objects, up to a few, and one for each further reason that a
 * cloud's objects give. */
void describe_unsettled(const engine *running, unsettled_choice which, GString *text);
