/* The event loop, and with it the only source of time and randomness. The real one is in
 * io/real_loop.h and the virtual one in sim/virtual_loop.h. */
#pragma once
#include "base/clock.h"

typedef struct loop loop;
typedef struct timer timer;
typedef void (*timer_callback)(void *data);

typedef struct {
    instant (*now)(loop *self);
    GTimeSpan (*uptime)(loop *self);
    guint32 (*random)(loop *self);
    timer *(*after)(loop *self, timer **slot, GTimeSpan delay, timer_callback call, void *data);
    void (*cancel)(loop *self, timer *pending);
    void (*run)(loop *self);
    void (*stop)(loop *self);
    void (*free)(loop *self);
} loop_methods;

struct loop {
    const loop_methods *methods;
};

/* The wall clock, which can jump. */
static inline instant loop_now(loop *self)
{
    return self->methods->now(self);
}

/* The steady clock that timers run on. Always above 0. */
static inline GTimeSpan loop_uptime(loop *self)
{
    return self->methods->uptime(self);
}

static inline guint32 loop_random(loop *self)
{
    return self->methods->random(self);
}

/* Calls once. The timer that it returns is gone by then. Timers with no delay run in the order in
 * which they were set, and do not starve I/O. */
static inline timer *loop_after(loop *self, GTimeSpan delay, timer_callback call, void *data)
{
    return self->methods->after(self, NULL, delay, call, data);
}

/* Cancels `*pending` if it is set, and clears it. */
static inline void loop_cancel(loop *self, timer **pending)
{
    if (*pending != NULL)
        self->methods->cancel(self, g_steal_pointer(pending));
}

/* As loop_after, replacing the timer in `*slot`. The slot is cleared before the call, and must
 * not move until then. */
static inline void loop_schedule(loop *self, timer **slot, GTimeSpan delay, timer_callback call,
                                 void *data)
{
    loop_cancel(self, slot);
    *slot = self->methods->after(self, slot, delay, call, data);
}

/* As loop_schedule, but a timer that is already in `*slot` stands. */
static inline void loop_ensure(loop *self, timer **slot, GTimeSpan delay, timer_callback call,
                               void *data)
{
    if (*slot == NULL)
        loop_schedule(self, slot, delay, call, data);
}

/* Runs until loop_stop. It can be run again afterwards. */
static inline void loop_run(loop *self)
{
    self->methods->run(self);
}

static inline void loop_stop(loop *self)
{
    self->methods->stop(self);
}

/* Drops the timers that are left without calling them. */
static inline void loop_free(loop *self)
{
    if (self != NULL)
        self->methods->free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loop, loop_free)
