#include "sim/virtual_loop.h"

struct timer {
    GTimeSpan due;
    guint64 serial;
    timer_callback call;
    void *data;
    timer **slot; /* May be NULL. */
};

typedef struct {
    loop base;
    GTree *timers; /* In the order in which they run. */
    GRand *dice;
    GTimeSpan uptime;
    instant epoch; /* The wall clock at an uptime of 0. */
    guint64 next_serial;
    int speed;
    bool stopped;
} virtual_loop;

static virtual_loop *as_virtual(loop *base)
{
    return (virtual_loop *)base;
}

static int compare_timers(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    const timer *first = a, *second = b;
    if (first->due != second->due)
        return first->due < second->due ? -1 : 1;
    return (first->serial > second->serial) - (first->serial < second->serial);
}

static timer *next_timer(const virtual_loop *self)
{
    GTreeNode *first = g_tree_node_first(self->timers);
    return first != NULL ? g_tree_node_key(first) : NULL;
}

static void let_pass(virtual_loop *self, GTimeSpan duration)
{
    if (self->speed > 0 && duration >= self->speed)
        g_usleep((gulong)(duration / self->speed));
    self->uptime += duration;
}

bool virtual_loop_step(loop *base, GTimeSpan limit)
{
    virtual_loop *self = as_virtual(base);
    timer *next = next_timer(self);
    if (next == NULL || next->due - self->uptime > limit) {
        let_pass(self, limit);
        return false;
    }
    let_pass(self, next->due - self->uptime);
    timer due = *next;
    g_tree_remove(self->timers, next);
    if (due.slot != NULL)
        *due.slot = NULL;
    due.call(due.data);
    return true;
}

void virtual_loop_run_for(loop *base, GTimeSpan duration)
{
    virtual_loop *self = as_virtual(base);
    GTimeSpan end = self->uptime + duration;
    self->stopped = false;
    while (!self->stopped && virtual_loop_step(base, end - self->uptime))
        continue;
}

void virtual_loop_jump(loop *self, GTimeSpan by)
{
    as_virtual(self)->epoch += by;
}

void virtual_loop_pace(loop *self, int speed)
{
    as_virtual(self)->speed = speed;
}

static instant read_clock(loop *self)
{
    return as_virtual(self)->epoch + as_virtual(self)->uptime;
}

static GTimeSpan read_uptime(loop *self)
{
    return as_virtual(self)->uptime;
}

static guint32 roll_dice(loop *self)
{
    return g_rand_int(as_virtual(self)->dice);
}

static timer *set_timer(loop *base, timer **slot, GTimeSpan delay, timer_callback call, void *data)
{
    virtual_loop *self = as_virtual(base);
    timer *pending = g_new(timer, 1);
    *pending = (timer){self->uptime + MAX(delay, 0), self->next_serial++, call, data, slot};
    g_tree_insert(self->timers, pending, NULL);
    return pending;
}

static void cancel_timer(loop *self, timer *pending)
{
    g_tree_remove(as_virtual(self)->timers, pending);
}

static void run(loop *base)
{
    virtual_loop *self = as_virtual(base);
    self->stopped = false;
    while (!self->stopped && next_timer(self) != NULL)
        virtual_loop_step(base, G_MAXINT64);
}

static void stop(loop *self)
{
    as_virtual(self)->stopped = true;
}

static void free_loop(loop *base)
{
    virtual_loop *self = as_virtual(base);
    g_tree_destroy(self->timers);
    g_rand_free(self->dice);
    g_free(self);
}

loop *virtual_loop_new(guint32 seed, instant start)
{
    static const loop_methods methods = {read_clock,   read_uptime, roll_dice, set_timer,
                                         cancel_timer, run,         stop,      free_loop};
    virtual_loop *self = g_new(virtual_loop, 1);
    *self = (virtual_loop){
        .base = {&methods},
        .timers = g_tree_new_full(compare_timers, NULL, g_free, NULL),
        .dice = g_rand_new_with_seed(seed),
        .uptime = SECONDS(1),
        .epoch = start - SECONDS(1),
    };
    return &self->base;
}
