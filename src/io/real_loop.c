#include "io/real_loop.h"

#include <event2/event.h>
#include <openssl/rand.h>
#include <signal.h>

typedef struct {
    loop base;
    struct event_base *events;
    struct event *turn; /* Runs `immediate` after the next poll for I/O. */
    GQueue immediate, delayed, signals;
    guint64 turns;
} real_loop;

struct timer {
    GList link;
    GQueue *queue;
    struct event *event; /* NULL without a delay. */
    guint64 turn;
    timer **slot; /* May be NULL. */
    timer_callback call;
    void *data;
};

static timer *timer_new(GQueue *queue, timer_callback call, void *data)
{
    timer *made = g_new(timer, 1);
    *made = (timer){.link.data = made, .queue = queue, .call = call, .data = data};
    g_queue_push_tail_link(queue, &made->link);
    return made;
}

static void timer_free(timer *pending)
{
    g_queue_unlink(pending->queue, &pending->link);
    g_clear_pointer(&pending->event, event_free);
    g_free(pending);
}

static void fire(timer *due)
{
    timer fired = *due;
    timer_free(due);
    if (fired.slot != NULL)
        *fired.slot = NULL;
    fired.call(fired.data);
}

static void schedule_turn(real_loop *self)
{
    if (!g_queue_is_empty(&self->immediate) && !evtimer_pending(self->turn, NULL))
        evtimer_add(self->turn, &(struct timeval){0});
}

/* Timers that are set during a turn wait for the next, so that I/O gets in between. */
static void on_turn(G_GNUC_UNUSED evutil_socket_t socket, G_GNUC_UNUSED short what, void *data)
{
    real_loop *self = data;
    guint64 current = self->turns++;
    timer *next = NULL;
    while ((next = g_queue_peek_head(&self->immediate)) != NULL && next->turn <= current &&
           !event_base_got_break(self->events))
        fire(next);
    schedule_turn(self);
}

static void on_delay_over(G_GNUC_UNUSED evutil_socket_t socket, G_GNUC_UNUSED short what,
                          void *data)
{
    fire(data);
}

static void on_signal(G_GNUC_UNUSED evutil_socket_t number, G_GNUC_UNUSED short what, void *data)
{
    const timer *hook = data;
    hook->call(hook->data);
}

static instant real_now(G_GNUC_UNUSED loop *base)
{
    return g_get_real_time();
}

static GTimeSpan real_uptime(G_GNUC_UNUSED loop *base)
{
    return g_get_monotonic_time();
}

/* Tokens are made from it, so it must not be predictable. */
static guint32 real_random(G_GNUC_UNUSED loop *base)
{
    guint32 value = 0;
    if (RAND_bytes((unsigned char *)&value, sizeof value) != 1)
        g_error("the system has no randomness");
    return value;
}

static timer *real_after(loop *base, timer **slot, GTimeSpan delay, timer_callback call, void *data)
{
    real_loop *self = (real_loop *)base;
    timer *made = timer_new(delay > 0 ? &self->delayed : &self->immediate, call, data);
    made->slot = slot;
    if (delay > 0) {
        made->event = evtimer_new(self->events, on_delay_over, made);
        struct timeval span = {delay / SECONDS(1), delay % SECONDS(1)};
        evtimer_add(made->event, &span);
    } else {
        made->turn = self->turns;
        schedule_turn(self);
    }
    return made;
}

static void real_cancel(G_GNUC_UNUSED loop *base, timer *pending)
{
    timer_free(pending);
}

static void real_run(loop *base)
{
    event_base_loop(real_loop_base(base), EVLOOP_NO_EXIT_ON_EMPTY);
}

static void real_stop(loop *base)
{
    event_base_loopbreak(real_loop_base(base));
}

static void drop_all(GQueue *timers)
{
    while (!g_queue_is_empty(timers))
        timer_free(g_queue_peek_head(timers));
}

static void real_free(loop *base)
{
    real_loop *self = (real_loop *)base;
    drop_all(&self->immediate);
    drop_all(&self->delayed);
    drop_all(&self->signals);
    event_free(self->turn);
    /* A connection that was closed mid-request is let go only by its deferred callback. */
    event_base_loop(self->events, EVLOOP_NONBLOCK);
    event_base_free(self->events);
    g_free(self);
}

static const loop_methods methods = {real_now,    real_uptime, real_random, real_after,
                                     real_cancel, real_run,    real_stop,   real_free};

loop *real_loop_new(void)
{
    (void)signal(SIGPIPE, SIG_IGN);

    /* With libevent's coarse or cached time, a timer could fire before loop_uptime says so. */
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    /* A request turns its socket's events on and off several times; only the last counts. */
    event_config_set_flag(config, EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    real_loop *self = g_new0(real_loop, 1);
    self->base.methods = &methods;
    self->events = event_base_new_with_config(config);
    event_config_free(config);
    if (self->events == NULL)
        g_error("cannot create an event loop");
    self->turn = evtimer_new(self->events, on_turn, self);
    return &self->base;
}

void real_loop_on_signal(loop *events, int signal_number, timer_callback call, void *data)
{
    timer *hook = timer_new(&((real_loop *)events)->signals, call, data);
    hook->event = evsignal_new(real_loop_base(events), signal_number, on_signal, hook);
    evsignal_add(hook->event, NULL);
}

struct event_base *real_loop_base(loop *events)
{
    g_assert(events->methods == &methods);
    return ((real_loop *)events)->events;
}
