/* A loop whose clock jumps to the next timer. With the same seed, a run repeats exactly. loop_run
 * also returns when no timer is left. */
#pragma once
#include "io/loop.h"

loop *virtual_loop_new(guint32 seed, instant start);

/* Calls the next timer if it is due within `limit`. Or lets `limit` pass, and returns false. */
bool virtual_loop_step(loop *base, GTimeSpan limit);

/* Runs until `duration` has passed, or until loop_stop. */
void virtual_loop_run_for(loop *base, GTimeSpan duration);

/* Sets the wall clock forward or back. Timers are not affected. */
void virtual_loop_jump(loop *self, GTimeSpan by);

/* Sleeps so that `speed` simulated seconds take a real one. With 0, the default, never. */
void virtual_loop_pace(loop *self, int speed);
