/* What can go wrong between a client and a simulated server. All zero: nothing, and no delay. */
#pragma once
#include "io/loop.h"

typedef struct {
    GTimeSpan latency; /* Each way. */
    GTimeSpan jitter;  /* Up to this much more, so that requests overtake each other. */

    /* Percentages of requests. Only the last kind reaches the server. */
    int refused;
    int throttled;
    int server_errors;
    int lost_replies;
} faults;

typedef enum {
    FATE_ANSWERED,
    FATE_REFUSED,
    FATE_THROTTLED,
    FATE_SERVER_ERROR,
    FATE_REPLY_LOST,
} request_fate;

request_fate faults_draw_fate(const faults *odds, loop *events);
GTimeSpan faults_draw_delay(const faults *odds, loop *events);
