/* The loop on libevent and the system's clocks. */
#pragma once
#include "io/loop.h"

struct event_base;

/* From here on the program ignores SIGPIPE. */
loop *real_loop_new(void);

/* Calls from the loop each time the signal arrives, for as long as the loop lives. */
void real_loop_on_signal(loop *events, int signal_number, timer_callback call, void *data);

/* For the other real implementations in this folder. */
struct event_base *real_loop_base(loop *events);
