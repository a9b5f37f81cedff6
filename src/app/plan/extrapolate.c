#include "app/plan/extrapolate.h"

/* Machines that were there at the start were made at 0, long before. */
#define START G_TIME_SPAN_DAY

typedef struct {
    const char *name;
    int joining, available, leaving;
    instant ready_since; /* Of the first to become available. */
} revision;

/* Machines that were made, or deleted, together. */
typedef struct {
    GTimeSpan due;
    revision *of;
    int joining, leaving;
} batch;

typedef struct {
    const change_counts *sample;
    full_size group;
    change_counts *course;
    revision old, new;
    GQueue batches; /* The first that is due comes first. */
    GTimeSpan now;
} projection;

static int compare_batches(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return ((const batch *)a)->due <= ((const batch *)b)->due ? -1 : 1;
}

static void expect(projection *self, batch next)
{
    g_queue_insert_sorted(&self->batches, g_memdup2(&next, sizeof next), compare_batches, NULL);
}

static void list_members(GArray *members, const revision *of, int available)
{
    for (int i = 0; i < available + of->joining + of->leaving; i++) {
        rollout_member each = {
            .name = of->name,
            .revision = of->name,
            .ready_since = of->ready_since,
            .ready = i < available,
            .available = i < available,
            .leaving = i >= available + of->joining,
        };
        g_array_append_val(members, each);
    }
}

/* The limits are numbers of machines, so the decision is the same if available machines that it
 * cannot reach are left out of both the members and the size. That keeps each step short. */
static rollout_decision decide(const projection *self, arena *memory)
{
    rollout_limits limits = self->group.limits;
    int live = self->old.available + self->new.available + self->new.joining;
    gint64 reach = 1LL + limits.surge + limits.unavailable + MAX(live - limits.replicas, 0);
    int old = (int)MIN(self->old.available, reach), new = (int)MIN(self->new.available, reach);
    limits.replicas -= self->old.available - old + self->new.available - new;

    GArray *members = arena_own(memory, g_array_new(false, false, sizeof(rollout_member)),
                                (GDestroyNotify)g_array_unref);
    list_members(members, &self->old, old);
    list_members(members, &self->new, new);
    rollout_input input = {
        .now = START + self->now,
        .policy.canary = self->group.canary,
        .limits = limits,
        .target = self->new.name,
        .trusts_target = true,
        .members = (const rollout_member *)(void *)members->data,
        .member_count = members->len,
    };
    return rollout_decide(memory, &input);
}

/* Those that go were all there at the start. */
static void resize(projection *self, int add, int remove)
{
    revision *first = self->group.replaces ? &self->old : &self->new;
    if (remove > 0) {
        first->available -= remove;
        first->leaving += remove;
        self->course->removed += remove;
        change_counts_move(self->course, self->now,
                           (machine_mix){.old = -remove, .unavailable = remove});
        expect(self,
               (batch){.due = self->now + self->sample->leaving, .of = first, .leaving = remove});
    }
    if (add > 0) {
        self->new.joining += add;
        self->course->added += add;
        change_counts_move(self->course, self->now, (machine_mix){.unavailable = add});
        expect(self,
               (batch){.due = self->now + self->sample->joining, .of = &self->new, .joining = add});
    }
}

static void finish(projection *self, const batch *due)
{
    self->now = due->due;
    if (due->of->available == 0)
        due->of->ready_since = START + self->now;
    due->of->joining -= due->joining;
    due->of->available += due->joining;
    due->of->leaving -= due->leaving;
    change_counts_move(
        self->course, self->now,
        (machine_mix){.up_to_date = due->joining, .unavailable = -due->joining - due->leaving});
}

change_counts *change_counts_extrapolate(const change_counts *sample, full_size group)
{
    projection self = {
        .sample = sample,
        .group = group,
        .course = change_counts_new(),
        .old = {.name = "old", .available = group.replaces ? group.before : 0},
        .new = {.name = "new", .available = group.replaces ? 0 : group.before},
    };
    change_counts_start(self.course, (machine_mix){.old = group.before});
    self.course->before = group.before;
    while (true) {
        g_autoptr(arena) memory = arena_new();
        rollout_decision decision = decide(&self, memory);
        resize(&self, decision.add, (int)decision.remove_count);
        if (g_queue_is_empty(&self.batches) && decision.wait.reason == WAIT_CANARY_TRIAL)
            expect(&self, (batch){.due = decision.wait.until - START, .of = &self.new});
        g_autofree batch *due = g_queue_pop_head(&self.batches);
        if (due == NULL)
            break;
        finish(&self, due);
    }
    self.course->touched = sample->touched > 0 ? group.before - self.course->removed : 0;
    return self.course;
}
