/* A decision takes time in proportion to its members, and a rollout takes a few for each machine.
 * So machines that a decision cannot tell apart form a cohort, which it sees as one member. */
#include "rollout/projection.h"

#include <stdlib.h>

#include "rollout/internal.h"

#define JOIN_TIME MINUTES(2)
#define DRAIN_TIME SECONDS(30)

/* The creation time of launched machines: later than any other, and never past a maximum age. */
#define AGELESS (G_MAXINT64 / 2)

typedef struct {
    rollout_member member;
    bool is_launched; /* By the projection. */
    instant due;      /* When it becomes Ready, available or warm, or is gone; 0 for never. */
} model_machine;

typedef struct {
    arena *memory;
    rollout_input in;
    instant began;
    const char *window;
    instant open_until;
    bool forms_cohorts;

    GArray *cohorts; /* Each a GQueue of model_machine, the oldest first. */
    GArray *members; /* One for each cohort, as the last decision saw them. */

    int launched, ended;
    GPtrArray *ending;
    projection_step mix;
    int warming; /* Of the fresh ones in `mix`. */
    GArray *steps;
    rollout_projection out;
} model;

/* Cohorts */

static GQueue *cohort_at(const model *self, size_t index)
{
    return &g_array_index(self->cohorts, GQueue, index);
}

/* Ages and names only decide which of two equal machines goes first, so they change no count. Zones
 * change a count only in a rollout that goes zone by zone. */
static bool are_alike(const rollout_input *in, const model_machine *x, const model_machine *y)
{
    const rollout_member *a = &x->member, *b = &y->member;
    return x->due == y->due && x->is_launched == y->is_launched && a->leaving == b->leaving &&
           a->available == b->available && a->ready == b->ready && a->joined == b->joined &&
           a->unhealthy == b->unhealthy && a->marked == b->marked && a->protected == b->protected &&
           a->replace == b->replace && a->urgent == b->urgent && a->broken == b->broken &&
           (!in->policy.zone_by_zone || same_text(a->zone, b->zone)) &&
           a->revision_number == b->revision_number && same_text(a->revision, b->revision) &&
           (a->created < in->restarted) == (b->created < in->restarted) &&
           rollout_is_expired(in, a, in->now) == rollout_is_expired(in, b, in->now);
}

static void join_cohort(model *self, model_machine *added)
{
    GQueue *cohort = NULL;
    for (guint i = 0; self->forms_cohorts && cohort == NULL && i < self->cohorts->len; i++) {
        const model_machine *newest = g_queue_peek_tail(cohort_at(self, i));
        if (newest != NULL && are_alike(&self->in, newest, added))
            cohort = cohort_at(self, i);
    }
    if (cohort == NULL) {
        g_array_set_size(self->cohorts, self->cohorts->len + 1);
        cohort = cohort_at(self, self->cohorts->len - 1);
    }
    GList *older = cohort->tail;
    while (older != NULL && ((model_machine *)older->data)->member.created > added->member.created)
        older = older->prev;
    g_queue_insert_after(cohort, older, added);
}

static void list_members(model *self)
{
    g_array_set_size(self->members, 0);
    for (guint i = 0; i < self->cohorts->len;) {
        GQueue *cohort = cohort_at(self, i);
        if (g_queue_is_empty(cohort)) {
            g_array_remove_index_fast(self->cohorts, i);
            continue;
        }
        rollout_member all = ((model_machine *)g_queue_peek_head(cohort))->member;
        all.copies = (int)cohort->length - 1;
        g_array_append_val(self->members, all);
        i++;
    }
    self->in.members = (const rollout_member *)(void *)self->members->data;
    self->in.member_count = self->members->len;
}

/* Machines */

static void count_machine(model *self, const model_machine *counted, int by)
{
    if (!counted->member.available || counted->member.leaving) {
        self->mix.unavailable += by;
    } else if (counted->is_launched) {
        self->mix.fresh += by;
        self->warming += by * (counted->due != 0);
    } else {
        self->mix.old += by;
    }
}

/* Also makes it available if it has been Ready for long enough. */
static void schedule(model *self, model_machine *m)
{
    const rollout_input *in = &self->in;
    rollout_member *member = &m->member;
    instant available_at = member->ready_since + in->delays.min_ready;
    instant warm_at = member->ready_since + in->delays.warmup;
    member->available |= member->ready && available_at <= in->now;
    if (member->leaving)
        m->due = in->now + DRAIN_TIME;
    else if (!member->ready)
        m->due = member->joined && member->unhealthy ? 0 : in->now + JOIN_TIME;
    else if (!member->available)
        m->due = available_at;
    else
        m->due = warm_at > in->now ? warm_at : 0;
    count_machine(self, m, 1);
    join_cohort(self, m);
}

static void launch(model *self, const char *revision, const char *zone)
{
    model_machine *made = arena_array(self->memory, model_machine, 1);
    *made = (model_machine){
        .member = {.name = "", .revision = revision, .zone = zone, .created = AGELESS},
        .is_launched = true,
    };
    self->launched++;
    schedule(self, made);
}

static void note_ending(model *self, model_machine *m)
{
    m->member.leaving = true;
    self->ended++;
    if (!m->is_launched)
        g_ptr_array_add(self->ending, (void *)m->member.name);
}

static void finish_phase(model *self, model_machine *m)
{
    count_machine(self, m, -1);
    if (m->member.leaving)
        return;
    if (!m->member.ready) {
        m->member.ready = m->member.joined = true;
        m->member.unhealthy = false;
        m->member.ready_since = self->in.now;
    }
    schedule(self, m);
}

/* Time */

static void note_step(model *self)
{
    projection_step now = self->mix;
    projection_step *last = &g_array_index(self->steps, projection_step, self->steps->len - 1);
    now.after = self->in.now - self->began;
    self->out.peak = MAX(self->out.peak, now.old + now.fresh + now.unavailable);
    /* With other boot times, a machine that is warming up by now might not have joined yet. */
    self->out.least_available = MIN(self->out.least_available, now.old + now.fresh - self->warming);
    if (now.old == last->old && now.fresh == last->fresh && now.unavailable == last->unavailable)
        return;
    if (self->steps->len > 1 && last->after == now.after)
        *last = now;
    else
        g_array_append_val(self->steps, now);
}

static instant earlier_of(instant a, instant b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

/* When there is next something to decide, or 0 if the group is at rest or waits for a person. */
static instant next_event(const model *self, const rollout_decision *last)
{
    instant next = last->wait.until > self->in.now ? last->wait.until : 0;
    for (guint i = 0; i < self->cohorts->len; i++) {
        const model_machine *first = g_queue_peek_head(cohort_at(self, i));
        next = earlier_of(next, first != NULL ? first->due : 0);
    }
    return next;
}

static void advance(model *self, instant to)
{
    rollout_input *in = &self->in;
    g_autoptr(GPtrArray) due = g_ptr_array_new(), expired = g_ptr_array_new();
    for (guint i = 0; i < self->cohorts->len; i++) {
        GQueue *cohort = cohort_at(self, i);
        for (const model_machine *first; (first = g_queue_peek_head(cohort)) != NULL;) {
            if (first->due != 0 && first->due <= to)
                g_ptr_array_add(due, g_queue_pop_head(cohort));
            else if (rollout_is_expired(in, &first->member, to) &&
                     !rollout_is_expired(in, &first->member, in->now))
                g_ptr_array_add(expired, g_queue_pop_head(cohort));
            else
                break;
        }
    }
    in->now = to;
    array_each(model_machine, each, expired)
        join_cohort(self, each);
    array_each(model_machine, each, due)
        finish_phase(self, each);
    note_step(self);
}

/* Reading a window costs far more than a decision, so it is left out for as long as it is open. */
static void follow_window(model *self, const rollout_decision *last)
{
    rollout_input *in = &self->in;
    bool is_closed = last->wait.reason == WAIT_WINDOW && in->now < last->wait.until;
    if (in->now >= self->open_until && last->counts.outdated > 0 && !is_closed) {
        in->policy.window = self->window;
        rollout_wait window = rollout_window(&in->policy, in->now);
        self->open_until = window.reason == WAIT_NONE ? window.until : 0;
    }
    in->policy.window = in->now < self->open_until ? NULL : self->window;
}

/* Decisions */

static void add_machines(model *self, const rollout_decision *decision)
{
    for (int i = 0; i < decision->add; i++)
        launch(self, decision->revision,
               decision->add_zones != NULL ? decision->add_zones[i] : NULL);
    note_step(self);
}

static int oldest_first(const void *a, const void *b)
{
    instant first = ((const model_machine *)a)->member.created;
    instant second = ((const model_machine *)b)->member.created;
    return (first > second) - (first < second);
}

/* The first decision sees each member as it is, and so chooses by name whom a scale-down takes. */
static rollout_decision begin(model *self)
{
    const rollout_input *in = &self->in;
    rollout_decision decision = rollout_decide(self->memory, in);
    model_machine *all = arena_array(self->memory, model_machine, in->member_count);
    for (size_t i = 0; i < in->member_count; i++) {
        all[i].member = in->members[i];
        if (!all[i].member.available && all[i].member.ready_since == 0)
            all[i].member.ready_since = in->now;
        if (all[i].member.name != NULL)
            count_machine(self, &all[i], 1);
    }
    g_array_append_val(self->steps, self->mix);
    note_step(self);
    self->out.before = self->out.peak;
    self->mix = (projection_step){0};

    for (size_t i = 0; i < decision.remove_count; i++)
        all[decision.remove[i] - in->members].member.leaving = true;
    qsort(all, in->member_count, sizeof *all, oldest_first);
    for (model_machine *each = all; each < all + in->member_count; each++) {
        if (each->member.name != NULL && each->member.leaving)
            note_ending(self, each);
        if (each->member.name != NULL)
            schedule(self, each);
        else if (!each->member.leaving)
            launch(self, each->member.revision, NULL);
    }
    add_machines(self, &decision);
    return decision;
}

/* The result's arrays, and the member that it waits for, do not last. */
static rollout_decision decide_again(model *self, const rollout_decision *last)
{
    g_autoptr(arena) scratch = arena_new();
    self->in.state = last->state;
    self->in.spec_changed = false;
    follow_window(self, last);
    list_members(self);
    rollout_decision decision = rollout_decide(scratch, &self->in);
    for (size_t i = 0; i < decision.remove_count; i++) {
        size_t index = (size_t)(decision.remove[i] - self->in.members);
        model_machine *victim = g_queue_pop_head(cohort_at(self, index));
        count_machine(self, victim, -1);
        note_ending(self, victim);
        schedule(self, victim);
    }
    add_machines(self, &decision);
    return decision;
}

static rollout_decision run_to_the_end(model *self)
{
    rollout_decision last = begin(self);
    self->out.held_until = last.wait.reason == WAIT_WINDOW ? last.wait.until : 0;
    while (true) {
        last = decide_again(self, &last);
        if (last.add == 0 && last.remove_count == 0 && !last.rolls_back) {
            instant next = next_event(self, &last);
            /* Nominal times must not trip the deadline. Only a group that is stuck runs into it. */
            if (next != 0)
                self->in.running_since = next;
            else if (self->in.policy.auto_rollback && last.progress == PROGRESS_RUNNING)
                next = last.recheck_at;
            if (next == 0)
                return last;
            advance(self, next);
        }
    }
}

/* Results */

static projection_counts counts_of(int launched, int ended)
{
    int replaced = MIN(launched, ended);
    return (projection_counts){
        .create = launched - replaced, .replace = replaced, .remove = ended - replaced};
}

static void choose_steps(rollout_projection *out, const GArray *all)
{
    size_t count = out->step_count = MIN(all->len, PROJECTION_STEPS);
    for (size_t i = 0; i < count; i++)
        out->steps[i] =
            g_array_index(all, projection_step, count > 1 ? i * (all->len - 1) / (count - 1) : 0);
    out->duration = out->steps[count - 1].after;
}

rollout_projection rollout_project(arena *memory, const rollout_input *input)
{
    g_autoptr(arena) scratch = arena_new();
    g_autoptr(GArray) cohorts = g_array_new(false, true, sizeof(GQueue));
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(rollout_member));
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(projection_step));
    g_array_set_clear_func(cohorts, (GDestroyNotify)g_queue_clear);
    model self = {
        .memory = scratch,
        .in = *input,
        .began = input->now,
        .window = input->policy.window,
        .forms_cohorts =
            MAX(input->member_count, (size_t)input->limits.replicas) > PROJECTION_SMALL_GROUP,
        .cohorts = cohorts,
        .members = members,
        .ending = arena_list(memory),
        .steps = steps,
        .out.least_available = G_MAXINT,
    };
    self.in.awaits_groups = false;
    self.in.workloads = WORKLOADS_AVAILABLE;
    rollout_decision last = run_to_the_end(&self);

    rollout_projection *out = &self.out;
    out->counts = counts_of(self.launched, self.ended);
    out->after = out->before + self.launched - self.ended;
    choose_steps(out, steps);
    g_ptr_array_add(self.ending, NULL);
    out->ending = (const char **)self.ending->pdata;
    out->waits_for = last.wait.reason;
    out->awaited = last.wait.member != NULL ? last.wait.member->name : NULL;
    out->outdated = last.counts.outdated;
    return *out;
}

/* The cloud may resize before, during or after an upgrade, so the bounds hold for any order. */
rollout_projection rollout_project_managed(arena *memory, const managed_rollout *pool)
{
    rollout_limits limits = pool->limits;
    int kept = MIN(pool->nodes, limits.replicas), outdated = pool->upgrades ? kept : 0;
    rollout_projection out = {
        .counts = counts_of(limits.replicas, pool->nodes),
        .before = pool->nodes,
        .after = limits.replicas,
        .peak = MAX(pool->nodes, limits.replicas),
        .least_available = kept,
        .duration = limits.replicas > kept ? JOIN_TIME : (pool->nodes > kept) * DRAIN_TIME,
        .is_bound = true,
        .ending = arena_array(memory, const char *, 1),
    };
    out.counts.replace = pool->policy.paused ? 0 : outdated;
    out.outdated = outdated - out.counts.replace;
    out.waits_for = out.outdated > 0 ? WAIT_PAUSED : WAIT_NONE;
    if (out.counts.replace == 0)
        return out;

    rollout_wait window = rollout_window(&pool->policy, pool->now);
    int at_once = pool->batch > 0 ? pool->batch : MAX(limits.surge + limits.unavailable, 1);
    out.held_until = window.reason == WAIT_WINDOW ? window.until : 0;
    out.duration = MAX(out.duration, out.held_until - pool->now) +
                   (outdated + at_once - 1) / at_once * (JOIN_TIME + DRAIN_TIME);
    out.peak += limits.surge;
    out.least_available = MAX(kept - limits.unavailable, 0);
    return out;
}
