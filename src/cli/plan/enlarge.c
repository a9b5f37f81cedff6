#include "cli/plan/enlarge.h"

/* Machines that were made, or deleted, together. */
typedef struct {
    GTimeSpan due;
    generation *set;
    int joining, leaving;
} batch;

typedef struct {
    const score *sample;
    score *course;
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

/* As a set's reconciler does. Those that go were all there at the start. */
static void resize(projection *self, generation *set)
{
    int surplus = set->live - set->want, missing = set->want - set->have;
    if (surplus > 0) {
        set->live -= surplus;
        set->available -= surplus;
        self->course->removed += surplus;
        score_move(self->course, self->now, (machine_mix){.old = -surplus, .unavailable = surplus});
        expect(self, (batch){self->now + self->sample->leaving, set, .leaving = surplus});
    } else if (missing > 0) {
        set->live += missing;
        set->have += missing;
        self->course->added += missing;
        score_move(self->course, self->now, (machine_mix){.unavailable = missing});
        expect(self, (batch){self->now + self->sample->joining, set, .joining = missing});
    }
}

static void finish(projection *self, const batch *due)
{
    self->now = due->due;
    due->set->available += due->joining;
    due->set->have -= due->leaving;
    score_move(self->course, self->now,
               (machine_mix){.fresh = due->joining, .unavailable = -due->joining - due->leaving});
}

score *score_enlarge(const score *sample, full_size group)
{
    projection self = {sample, score_new()};
    generation sets[2] = {0}, *current = &sets[1];
    sets[group.replaces ? 0 : 1] =
        (generation){group.before, group.before, group.before, group.before};
    score_start(self.course, (machine_mix){.old = group.before});
    self.course->before = group.before;

    GTimeSpan trial_end = group.replaces && group.canary > 0 ? G_MAXINT64 : 0;
    while (true) {
        rollout_step(group.limits, self.now < trial_end ? PACE_CANARY : PACE_FULL, sets,
                     G_N_ELEMENTS(sets));
        resize(&self, &sets[0]);
        resize(&self, current);
        g_autofree batch *due = g_queue_pop_head(&self.batches);
        if (due == NULL)
            break;
        finish(&self, due);
        if (trial_end == G_MAXINT64 && current->available > 0) {
            trial_end = self.now + group.canary;
            expect(&self, (batch){trial_end, current});
        }
    }
    self.course->touched = sample->touched > 0 ? group.before - self.course->removed : 0;
    return self.course;
}
